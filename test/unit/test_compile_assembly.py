"""`compile` on assembly: what it rewrites, mends, leaves alone and refuses."""

import random
from dataclasses import dataclass

import pytest
from support import ROOT, SHARED, kernel, llc
from test_assembly import llvm_mc

from mirtools import CompileError, CompileOptions, Imm, MirError, Pass, Stage, parse_instruction
from mirtools.check.lint import lint_code
from mirtools.driver.assembly import compile_assembly
from mirtools.execute import RunOptions, run_codes
from mirtools.target.assembly import parse_assembly

LOWER = ["amdgpu-lower"]
UNWAITED = "ds_read_b64 v[2:3], v0\nv_add_u32 v1, v2, v3\nds_write_b32 v0, v1\n"


def compiled(text, passes=None, cpu="gfx950", **options):
    result = compile_assembly(text, CompileOptions(cpu=cpu, passes=passes, **options))
    return result.output.decode(), result


def mnemonics(text):
    return [line.split()[0] for line in text.splitlines() if line.strip()]


def said(result, words):
    return [remark.kind for remark in result.remarks if words in remark.message]


@pytest.mark.parametrize(
    ("name", "lds_bytes"),
    [("gfx950/attn_bf16_128x64_d64_w4_s1", 16384), ("gfx1250/gemm_f16_64x64x128_w4_s2", 69600)],
)
def test_the_default_assembles_and_stores_what_the_input_does(
    name, lds_bytes, monkeypatch, tmp_path
):
    cpu = name.partition("/")[0]
    text = llc(kernel(name).read_text(), cpu)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.setenv("MIRTOOLS_LLC", "/nowhere")
        output, result = compiled(text, cpu=cpu, lds_bytes=lds_bytes)
    assert output != text
    assert llvm_mc(output, cpu, "-filetype=obj", "-o", tmp_path / "a.o").returncode == 0
    assert [item for item in lint_code(parse_assembly(output)) if item.severity == "error"] == []
    options = RunOptions(lds_bytes=lds_bytes)
    assert run_codes(parse_assembly(text), parse_assembly(output), options=options)[0].is_equal
    assert result.functions[0].plan.startswith("all passes")


def test_no_passes_keep_the_bytes_and_warn_of_faults():
    text = f"k:\r\n{UNWAITED}s_endpgm"
    output, result = compiled(text, [])
    assert output == text
    assert said(result, "WRONG CODE in the input") == ["warning"]


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ("s_setpc_b64 s[30:31]", "it is not a kernel"),
        ("s_swappc_b64 s[30:31], s[4:5]\ns_endpgm", "it makes a call"),
    ],
)
def test_code_that_cannot_be_lifted_is_still_mended(ending, reason):
    output, result = compiled(f"k:\ns_waitcnt 0\n{UNWAITED}{ending}\n", LOWER)
    assert mnemonics(output)[2:5] == ["ds_read_b64", "s_waitcnt", "v_add_u32"]
    assert said(result, reason) == ["missed"]
    assert said(result, "mended a fault of the input") == ["applied"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (".long 0xbf820001", "data among its instructions"),
        ("s_getpc_b64 s[0:1]\ns_add_u32 s0, s0, 24", "an address from its own layout"),
        (".globl other\nother:", "may enter it at other"),
        ("s_cbranch_future k", "may be a branch"),
        (";;#ASMSTART\n.rept 2\ns_nop 0\n.endr\n;;#ASMEND", "only an assembler can expand"),
    ],
)
def test_code_that_cannot_be_touched_is_kept_if_clean_and_else_refused(line, reason):
    clean = f"k:\n{line}\ns_endpgm\n"
    output, result = compiled(clean)
    assert output == clean
    assert said(result, reason) == ["missed"]
    with pytest.raises(CompileError, match=reason) as caught:
        compiled(f"k:\n{UNWAITED}{line}\ns_endpgm\n")
    assert caught.value.position.line == 3


def test_each_function_is_decided_by_itself():
    frozen = ".type a,@function\na:\n  .long 0xbf800000 ; kept\n  s_endpgm\n"
    output, _ = compiled(f"{frozen}.type b,@function\nb:\n{UNWAITED}s_endpgm\n")
    assert output.startswith(frozen)
    assert "s_waitcnt" in output


@dataclass(frozen=True)
class Prepend(Pass):
    name = "prepend"
    stage = Stage.POST_RA

    def run(self, function, context):
        move = parse_instruction("$vgpr9 = V_MOV_B32_e32 7, implicit $exec")
        function.blocks[0].instructions.insert(0, move)


def test_a_pass_never_sees_the_header_that_preloading_firmware_skips():
    header = "k:\ns_load_dword s8, s[4:5], 0x0\ns_waitcnt lgkmcnt(0)\ns_branch .LBB0_0\n"
    output, _ = compiled(f"{header}.p2align 8\n; %bb.2:\n.LBB0_0:\ns_endpgm\n", [Prepend()])
    assert mnemonics(output) == [
        *mnemonics(header),
        *(".p2align", ";", ".LBB0_0:", "v_mov_b32_e32", "s_endpgm"),
    ]


@dataclass(frozen=True)
class Corrupt(Pass):
    name = "corrupt"
    stage = Stage.PRE_EMIT

    def run(self, function, context):
        for instr in function.walk():
            if instr.opcode.startswith("DS_WRITE"):
                instr.set_operand(2, Imm(4))


def test_a_wrong_pass_is_dropped():
    output, result = compiled(f"k:\n{UNWAITED}s_endpgm\n", [Corrupt(), Prepend()])
    assert "offset" not in output
    assert "v9, 7" in output
    assert said(result, "rewrite dropped") == ["warning"]


def test_a_wrong_built_in_pass_is_found_in_the_printed_code_and_dropped(monkeypatch):
    monkeypatch.setattr("mirtools.passes.unpack.UnpackMfmaShadow.run", Corrupt.run)
    passes = ["amdgpu-unpack-mfma-shadow", Prepend()]
    output, result = compiled(f"k:\n{UNWAITED}s_endpgm\n", passes)
    assert "offset" not in output
    assert "v9, 7" in output
    assert said(result, "rewrite dropped") == ["warning"]


def test_a_wrong_printer_is_caught(monkeypatch):
    from mirtools.driver.assembly import version

    real = version.format_assembly
    monkeypatch.setattr(version, "format_assembly", lambda *a: real(*a).replace("v0, v1", "v0, v2"))
    with pytest.raises(CompileError, match="its check is refuted"):
        compiled(f"k:\n{UNWAITED}s_endpgm\n")


def test_what_no_rule_explains_stays():
    text = "k:\nv_mov_b32 v0, 0\ns_nop 5\nv_mov_b32 v1, 0\nv_future v1, 3\ns_endpgm\n"
    assert compiled(text, LOWER)[0] == text


def test_a_pass_for_virtual_registers_is_refused():
    with pytest.raises(MirError, match="assembly has its registers already"):
        compiled("k:\ns_endpgm\n", ["amdgpu-vgpr-msb-affinity"], "gfx1250")


@pytest.mark.outside
def test_a_sample_of_public_kernels_holds_every_claim(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from real import judge, listed_samples

    samples = [item for item in listed_samples(SHARED / "real/index.tsv") if len(item.text) < 70000]
    for cpu in ("gfx942", "gfx950", "gfx1250"):
        sample = random.Random(16).choice([item for item in samples if item.cpu == cpu])
        assert judge(sample).failures == [], sample.name


@pytest.mark.outside
@pytest.mark.parametrize("path", sorted(SHARED.glob("real/*/vllm_[bsw]*.s")), ids=str)
def test_public_kernels_are_proved_after_lifting_and_lowering(path):
    _, result = compiled(path.read_text(), LOWER, None)
    doubts = [str(remark) for remark in result.remarks if remark.kind in ("warning", "missed")]
    assert [doubt for doubt in doubts if "[stepping]" not in doubt] == []


# Lowering alone makes this loop faster, by pairing its additions.
UNPAIRED = (
    "k:\ns_mov_b32 s0, 9\nloop:\n"
    + "".join(f"v_add_f32 v{number}, 1.0, v{number}\n" for number in range(16))
    + "s_sub_co_u32 s0, s0, 1\ns_cbranch_scc0 loop\n"
    + "".join(f"ds_store_b128 v20, v[{first}:{first + 3}]\n" for first in range(0, 16, 4))
    + "s_endpgm\n"
)


def slow_down(self, function, context):
    function.blocks[1].instructions[:0] = [parse_instruction("S_NOP 15") for _ in range(20)]


def fail(self, function, context):
    raise ValueError("broken")


@pytest.mark.parametrize(
    ("run", "plan"), [(slow_down, "all passes but amdgpu-vgpr-recolor"), (fail, "all passes")]
)
def test_a_built_in_pass_that_harms_or_fails_costs_only_its_own_gain(run, plan, monkeypatch):
    monkeypatch.setattr("mirtools.passes.recolor.VgprRecolor.run", run)
    output, result = compiled(UNPAIRED, cpu="gfx1250")
    assert [function.plan for function in result.functions] == [plan]
    assert "s_nop 15" not in output
    assert said(result, "left out a pass that failed") == ["warning"] * (run is fail)


@pytest.mark.parametrize(
    "name", ["gfx950/attn_f16_128x32_d64_w4_s1_dbg", "gfx1250/gemm_f16_64x64x128_w4_s2"]
)
def test_lowering_again_pads_no_more_than_llc_and_its_mends(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from relowering import relower

    counts = relower(llc(kernel(name).read_text(), name.partition("/")[0]))
    assert counts.lowered["memory waits"] > 10
    assert counts.lowered <= counts.mended


def test_the_entry_sequence_comes_between_a_write_of_mode_and_the_first_switch():
    text = """k:
        s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
        s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x1001
        v_and_b32_e32 v1 /*v257*/, 31, v0
        s_endpgm
    .amdhsa_kernel k
        .amdhsa_next_free_vgpr 258
        .amdhsa_next_free_sgpr 2
    .end_amdhsa_kernel"""
    output, _ = compiled(text, cpu="gfx1250")
    assert output.splitlines()[1] == "\ts_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1"
    assert mnemonics(output)[2:7] == [
        *("s_mov_b64", "v_nop", "global_prefetch_b8"),
        *("s_setreg_imm32_b32", "s_set_vgpr_msb"),
    ]


def test_a_fault_that_shows_only_in_the_final_code_costs_only_the_last_pass(monkeypatch):
    from mirtools.driver.assembly.version import Version

    def mark(self, function, context):
        function.blocks[-1].instructions.insert(0, parse_instruction("S_NOP 13"))

    real = Version._first_fault
    monkeypatch.setattr("mirtools.passes.recolor.VgprRecolor.run", mark)
    monkeypatch.setattr(
        Version, "_first_fault", lambda v, *a: "marked" if "s_nop 13" in v.text else real(v, *a)
    )
    _, result = compiled(UNPAIRED, cpu="gfx1250")
    assert result.functions[0].plan.startswith("all passes but amdgpu-vgpr-recolor")
    assert "warning" in said(result, "gave up the code from all passes: marked")
