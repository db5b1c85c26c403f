"""What the two co-issue passes leave in the corpus, as `benchmarks/coissue.py` counts it."""

import subprocess
import sys

import pytest
from support import ROOT, TIME_LIMIT, kernel

from mirtools import CompileOptions, compile_file

pytestmark = pytest.mark.corpus


def benchmark(pattern):
    """By kernel: llc's count and ours, the same for spills, and 'same' or 'changed'."""
    command = [sys.executable, ROOT / "benchmarks" / "coissue.py", pattern]
    text = subprocess.check_output(command, text=True, timeout=TIME_LIMIT)
    rows = [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("| ")]
    return {
        name: [*([int(n) for n in cell.split(" / ")[:2]] for cell in (left, spills)), *rest[:1]]
        for name, left, _, _, spills, *rest in rows[1:]
    }


def test_few_sgpr_scales_remain_and_nothing_spills():
    rows = benchmark("mx_")
    (before, after), spills = rows["total"]
    assert before == 96 and after <= 8 and spills == [0, 0]
    assert rows["gfx1250/mx_fp8_unpaired_2x2"][0] == [4, 4]


def test_few_packed_operations_remain_in_shadows_and_each_has_a_remark():
    rows = benchmark("gfx950")
    (before, after), _ = rows.pop("total")
    assert before == 28 and after <= 14
    options = CompileOptions(cpu="gfx950", passes=["amdgpu-unpack-mfma-shadow"])
    for name, ((_, left), _, code) in rows.items():
        assert (code == "same") == ("gemm" in name or "gated" in name)
        remarks = compile_file(kernel(name), options).remarks
        assert sum(remark.kind == "missed" for remark in remarks) >= left
