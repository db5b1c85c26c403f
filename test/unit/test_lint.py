"""The lint command, and what it finds in the corpus."""

import gzip
import importlib
import json

import pytest
from support import CORPUS, KERNELS, ROOT, kernel, llc, mir_text, mirtools

from mirtools import lint_file
from mirtools.check.lint import lint_code
from mirtools.mir import MirError
from mirtools.target.assembly import parse_assembly, parse_code

FAULTY = ROOT / "test" / "lint" / "mfma.s"
MISCOMPILED = {
    "attn_bf16_128x128_d128_w4_s2_causal",
    "attn_f16_128x64_d128_w4_s2",
    "gated_bf16_128x128x64_w4_s2",
    "gemm_bf16_128x128x128_w4_s2",
    "gemm_bf16_128x256x64_w4_s3_relu",
    "gemm_bf8_256x256x64_w8_s3",
    "gemm_f16_256x256x32_w2_s2_spill",
    "gemm_fp8_256x128x128_w4_s2",
}


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("lint")


def test_json_names_the_rule_and_both_instructions():
    done = mirtools("lint", "-mcpu=gfx950", "--json", FAULTY)
    report = json.loads(done.stdout)
    assert (done.returncode, report["version"], len(report["findings"])) == (1, 1, 3)
    first = report["findings"][0]
    assert (first["rule"], first["function"], first["line"]) == ("mfma-spacing", "one_short", 7)
    assert first["instruction"] == "v_accvgpr_read_b32 v8, a0"
    assert first["cause"]["line"] == 5
    assert report["findings"] == [item.to_json() for item in lint_file(FAULTY, "gfx950")]


def test_a_bad_file_does_not_stop_the_others(tmp_path):
    (tmp_path / "empty.s").touch()
    done = mirtools("lint", "-mcpu=gfx950", tmp_path / "missing.s", tmp_path / "empty.s", FAULTY)
    assert done.returncode == 2
    assert "cannot read the file" in done.stderr
    assert "holds no machine code" in done.stderr
    assert "3 errors" in done.stdout


def test_virtual_registers_are_refused():
    code = parse_code(mir_text("%0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec"), cpu="gfx950")
    with pytest.raises(MirError, match="lint needs final code"):
        lint_code(code)


def test_mir_without_switches_gets_one_error():
    body = "$vgpr256 = V_MOV_B32_e32 0, implicit $exec\n" * 3
    [finding] = lint_code(parse_code(mir_text(body), cpu="gfx1250"))
    assert (finding.severity, finding.rule) == ("error", "vgpr-group")
    assert "amdgpu-lower-vgpr-encoding" in finding.message


def test_triton_makes_no_error(benchmark):
    paths = sorted(CORPUS.glob("*/*.s.gz"))
    assert len(paths) >= 60
    for path in paths:
        assert not benchmark.errors(gzip.decompress(path.read_bytes()).decode()), path.name


def test_lint_and_the_disassembler_see_llc_miscompile_and_us_not(benchmark):
    item = benchmark.Kernel(kernel("gfx1250/gemm_bf8_256x256x64_w8_s3"))
    flags = ["-passes=amdgpu-lower-vgpr-encoding"]
    theirs, triton, ours = benchmark.measure(item, flags)
    assert (theirs["vgpr-group"], theirs[benchmark.MISREAD], theirs["entry-sequence"]) == (2, 2, 1)
    assert not triton
    assert not ours


@pytest.mark.corpus
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_corpus(path, benchmark, tmp_path):
    findings = lint_code(parse_assembly(llc(path.read_text(), path.parent.name)))
    is_miscompiled = path.parent.name == "gfx1250" and path.stem in MISCOMPILED
    assert any(finding.rule == "vgpr-group" for finding in findings) == is_miscompiled
    assembly, code_object = benchmark.by_mirtools(benchmark.Kernel(path), tmp_path)
    assert not benchmark.errors(assembly)
    assert benchmark.misread(assembly, code_object) == 0


@pytest.mark.parametrize(
    ("second", "rules"),
    [
        ("global_load_b32 v2, v0, s[2:3]", []),
        ("s_nop 0", []),
        ("s_wait_loadcnt 0", ["clause"]),
        ("s_barrier_signal -1", ["clause"]),
        ("s_load_b32 s4, s[2:3], 0", ["clause"]),
    ],
)
def test_a_clause_holds_one_kind_of_instruction(second, rules):
    text = f"s_clause 1\nglobal_load_b32 v1, v0, s[0:1]\n{second}\ns_endpgm"
    assert [item.rule for item in lint_code(parse_assembly(text, cpu="gfx1250"))] == rules
