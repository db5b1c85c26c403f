"""Whole kernels, executed: ours against NumPy and against their input, and known wrong code."""

import csv
import functools
import gzip
import os
import subprocess
import sys

import pytest
from corpus_references import error_of
from support import CORPUS, INPUTS, KERNELS, ROOT, SHARED, TIME_LIMIT, kernel, llc

import mirtools
from mirtools.execute import RunOptions, run_codes
from mirtools.target.assembly import parse_assembly, read_assembly

NAMES = [f"{path.parent.name}/{path.stem}" for path in KERNELS]
# llc 22 puts a VGPR of these in the wrong group.
MISCOMPILED = [
    "gfx1250/attn_bf16_128x128_d128_w4_s2_causal",
    "gfx1250/attn_f16_128x64_d128_w4_s2",
    "gfx1250/gated_bf16_128x128x64_w4_s2",
    "gfx1250/gemm_bf16_128x128x128_w4_s2",
    "gfx1250/gemm_bf16_128x256x64_w4_s3_relu",
    "gfx1250/gemm_bf8_256x256x64_w8_s3",
    "gfx1250/gemm_f16_256x256x32_w2_s2_spill",
    "gfx1250/gemm_fp8_256x128x128_w4_s2",
]
# It leaves LDS stores of these in flight at a barrier.
RACY = [name for name in NAMES if name.startswith("gfx950/blockscale")]
QUICK = ["gfx950/attn_f16_128x32_d64_w4_s1_dbg", "gfx1250/lds_prefetch_chain_2x2x4"]


def sampled(names, quick):
    return [
        each if each in quick else pytest.param(each, marks=pytest.mark.corpus) for each in names
    ]


@functools.cache
def ours(name):
    options = mirtools.CompileOptions(cpu=name.split("/")[0])
    return mirtools.compile_file(kernel(name), options).output.decode()


@functools.cache
def llcs(name):
    return llc(kernel(name).read_text(), name.split("/")[0])


def assert_equal_and_no_new_fault(before, after, lds_bytes=None):
    codes = parse_assembly(before, "before"), parse_assembly(after, "after")
    (outcome,) = run_codes(*codes, options=RunOptions(lds_bytes=lds_bytes))
    assert (outcome.is_equal, outcome.difference, outcome.doubt) == (True, None, "")
    return outcome, [fault for fault in outcome.faults if fault.path == "after"]


@pytest.mark.parametrize("name", sampled(NAMES, QUICK))
def test_our_code_matches_numpy_and_its_input(name):
    assert [trips for trips in (0, 1, 3) if not error_of(name, ours(name), trips) < 1] == []
    reference = ours(name) if name in MISCOMPILED else llcs(name)
    outcome, faults = assert_equal_and_no_new_fault(reference, ours(name))
    assert (faults, outcome.open_barriers[1]) == ([], [])


@pytest.mark.parametrize("name", sampled(MISCOMPILED + RACY, [MISCOMPILED[3], RACY[0]]))
def test_llcs_wrong_code_is_seen_to_fail(name):
    try:
        assert error_of(name, llcs(name), 3) > 1
    except mirtools.KernelFault as error:
        assert (error.faults[0].kind == "lds-race") or name not in RACY


def test_the_race_that_an_earlier_scheduler_exposed_is_seen():
    """The input is the output of commit 1bae99e, which sank stores below an unrelated wait."""
    code = read_assembly(INPUTS / "execute" / "stores_in_flight_at_barrier.gfx950.s")
    (outcome,) = run_codes(code)
    assert {fault.kind for fault in outcome.faults} == {"lds-race"}
    assert all("ds_write" in fault.other.text for fault in outcome.faults)
    assert outcome.open_barriers[0]


@pytest.mark.corpus
@pytest.mark.parametrize(
    "path",
    sorted(CORPUS.glob("*/*.default.s.gz")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_tritons_rewritten_assembly_matches_its_input(path):
    before = gzip.decompress(path.read_bytes()).decode()
    after = mirtools.compile_text(before, mirtools.CompileOptions(language="asm")).output.decode()
    assert assert_equal_and_no_new_fault(before, after)[1] == []


# The blocks of seed 301's loop run in another order than they are laid out.
@pytest.mark.parametrize("seeds", ["--count=4", "--first=301 --count=1"])
def test_a_few_random_kernels_compile_to_equal_code(seeds):
    command = [sys.executable, ROOT / "benchmarks" / "fuzz_execute.py", *seeds.split()]
    guarded = os.environ | {"PYTHONMALLOC": "debug"}  # sees compiled code write past an array
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIME_LIMIT, env=guarded)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "AssertionError" not in done.stdout


@pytest.mark.outside
@pytest.mark.parametrize(
    "name", ["gfx942/vllm_unified_attn", "gfx950/vllm_fused_moe", "gfx1250/sglang_lora_a"]
)
def test_a_real_kernel_needs_no_recipe_and_survives_its_rewrite(name):
    with (SHARED / "real" / "index.tsv").open() as index:
        rows = {f"{row['cpu']}/{row['name']}": row for row in csv.DictReader(index, delimiter="\t")}
    path, lds_bytes = SHARED / "real" / f"{name}.s", int(rows[name]["lds_bytes"])
    after = mirtools.compile_file(path, mirtools.CompileOptions(lds_bytes=lds_bytes)).output
    outcome, _ = assert_equal_and_no_new_fault(path.read_text(), after.decode(), lds_bytes)
    assert outcome.status == "clean"
