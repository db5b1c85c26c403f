"""What code relies on, though neither its operands nor LLVM's tables say so."""

import re

import numpy as np
import pytest
from check_pairs import PROVED, REFUTED, UNDECIDED, assembly_edited, assembly_status, file_verdict
from handwritten import kernel_text

from mirtools import CompileOptions, compile_text, run_kernel
from mirtools.analysis import ordering
from mirtools.check.lint import lint_code
from mirtools.driver.assembly import compile_assembly
from mirtools.execute import run_codes
from mirtools.passes.lower import lift
from mirtools.target.assembly import parse_assembly

SHOW = "s_waitcnt vmcnt(0) lgkmcnt(0); global_store_dword v0, v4, s[4:5]"
ACCUMULATING = [
    "v_pk_fmac_f16 v4, v2, v2",
    "v_cvt_pkaccum_u8_f32 v4, v2, 1",
    "v_cvt_scalef32_sr_pk_fp4_f32 v4, v[2:3], v2, v2 op_sel:[0,0,1,0]",
    "v_cvt_f16_f32_e64 v4, v2 half_of_the_future:1",
]


def compiled(text, passes):
    result = compile_assembly(text, CompileOptions(passes=passes))
    return result.output.decode(), [remark.message for remark in result.remarks]


def lifted(body):
    code = parse_assembly(kernel_text(body.replace(";", "\n")))
    lift(function := code.module.functions[0], code.target)
    return list(function.walk()), code.target


@pytest.mark.parametrize("line", [*ACCUMULATING, "buffer_load_format_d16_hi_x v4, off, s[0:3], 0"])
def test_the_old_value_of_a_result_counts_without_a_tied_operand(line):
    code = f"v_mov_b32 v2, v0; v_mov_b32 v3, v0; v_mov_b32 v4, 1; {line}; {SHOW}"
    assert assembly_edited(code, "v4, 1", "v4, 2") == REFUTED
    assert assembly_edited(code, "v4", "v5") == PROVED


def test_hazards_know_that_such_an_old_value_is_read():
    def rules(line):
        code = parse_assembly(kernel_text(f"v_exp_f16 v4, v0\n{line}"))
        return [item.severity for item in lint_code(code)]

    assert rules("v_pk_fmac_f16 v4, v0, v0") == ["error"]
    assert rules("v_pk_mul_f16 v4, v0, v0") == []


def loop_around(line):
    return kernel_text(f"""
        v_mov_b32 v2, 0x3c003c00
        v_mov_b32 v3, 0
        v_mov_b32 v4, 0
        s_mov_b32 s9, 3
        .Lloop:
        {line}
        s_sub_u32 s9, s9, 1
        s_cmp_lg_u32 s9, 0
        s_cbranch_scc1 .Lloop
        global_store_dword v1, v4, s[6:7]""")


def test_an_accumulation_of_invariants_stays_in_its_loop():
    text = loop_around(ACCUMULATING[0])
    output, remarks = compiled(text, ["amdgpu-hoist-invariants"])
    assert output.index(".Lloop:") < output.index("v_pk_fmac_f16")
    assert not any("refuted" in remark for remark in remarks)
    assert run_codes(parse_assembly(text), parse_assembly(output))[0].is_equal
    output, _ = compiled(loop_around("v_pk_mul_f16 v4, v2, v2"), ["amdgpu-hoist-invariants"])
    assert output.index(".Lloop:") > output.index("v_pk_mul_f16")


@pytest.mark.parametrize("access", ["global_store_dword v0, v0", "global_load_dword v4, v0"])
@pytest.mark.parametrize(
    ("store", "is_flag"), [("ds_write_b32 v0, v0", True), ("ds_write2_b32 v0, v0, v0", False)]
)
def test_a_store_that_may_release_stays_below_global_accesses(access, store, is_flag):
    first, second = f"{access}, s[4:5]; {store}; {SHOW}", f"{store}; {access}, s[4:5]; {SHOW}"
    assert assembly_status(first, second) == (REFUTED if is_flag else PROVED)
    assert assembly_status(second, first) == PROVED
    for body, is_ordered in ((first, is_flag), (second, False)):
        code, target = lifted(body)
        accesses = [instr for instr in code if instr.opcode.startswith(("DS_", "GLOBAL_"))][:2]
        order = ordering.memory_order([ordering.reach_of(instr, target) for instr in accesses])
        assert list(order) == [(0, 1)] * is_ordered


@pytest.mark.parametrize(
    ("before_wait", "after_wait", "is_acquire"),
    [
        ("ds_read_u8 v5, v0", "", True),
        ("ds_read_b32 v5, v0; v_add_u32 v6, 4, v0", "", True),
        ("ds_read_b32 v5, v0; ds_read_b128 v[8:11], v0", "v_add_u32 v6, 4, v0", True),
        ("ds_read_b32 v5, v0; v_add_u32 v6, 4, v0", "v_add_u32 v6, 4, v5", False),
        ("ds_read_b128 v[8:11], v0", "", False),
    ],
)
def test_a_wait_that_may_be_an_acquire_stays(before_wait, after_wait, is_acquire):
    load, wait = "ds_read_b32 v4, v0 offset:64", "s_waitcnt lgkmcnt(0)"
    code = f"{before_wait}; {wait}; {after_wait}; {load}; {SHOW}"
    early = f"{load}; {before_wait}; {wait}; {after_wait}; {SHOW}"
    assert assembly_status(code, early) == (REFUTED if is_acquire else PROVED)
    opcodes = [instr.opcode for instr in lifted(code)[0]]
    reads = [place for place, opcode in enumerate(opcodes) if opcode.startswith("DS_READ")]
    assert ("S_WAITCNT" in opcodes[reads[0] : reads[-1]]) == is_acquire


def test_a_write_to_half_of_vcc_leaves_vccz_stale():
    halves = "s_mov_b32 vcc_lo, s0; s_mov_b32 vcc_hi, s1"
    rest = f"v_mov_b32 v4, 0; s_cbranch_vccz .Lend; {SHOW}; .Lend:"
    code = f"{halves}; s_mov_b64 vcc, vcc; {rest}"
    assert assembly_edited(code, "s_mov_b64 vcc, vcc;", "") == REFUTED
    assert assembly_status(f"s_mov_b64 vcc, s[0:1]; {rest}", f"{halves}; {rest}") == REFUTED


HEADER = "s_load_dwordx2 s[2:3], s[0:1], 0\ns_waitcnt lgkmcnt(0)\n"
SAVE = "s_mov_b64 s[20:21], s[2:3]\n"


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (f"{HEADER}s_branch .Lin\n.p2align 8\n.Lin:\n{SAVE}", PROVED),
        (f"{HEADER}{SAVE}s_branch .Lin\n.p2align 8\n{SAVE}.Lin:\n", UNDECIDED),
        (f"{HEADER}{SAVE}s_branch .Lin\n" + "s_nop 0\n" * 59 + f"{SAVE}.Lin:\n", UNDECIDED),
        ("s_nop 0\n" * 64 + SAVE, UNDECIDED),
    ],
    ids=["llc", "own code", "counted", "nops"],
)
def test_only_a_known_header_says_where_preloading_firmware_enters(start, expected):
    text = loop_around("v_add_u32 v4, s20, v2").replace("k:\n", f"k:\n{start}", 1)
    text = text.replace(".end_amdhsa", ".amdhsa_user_sgpr_kernarg_preload_length 2\n.end_amdhsa")
    assert file_verdict(text, text.replace("v2,", "v8,").replace(", v2", ", v8")).status == expected
    assert file_verdict(text, text).status == PROVED
    output, _ = compiled(text, ["amdgpu-hoist-invariants"])
    assert (output == text) == (expected == UNDECIDED)


def test_a_subroutine_within_a_kernel_is_not_overlooked():
    code = f"s_call_b64 s[30:31], .Lsub; {SHOW}; s_endpgm; .Lsub:; v_mov_b32 v4, 1"
    assert assembly_edited(f"{code}; s_setpc_b64 s[30:31]", "v4, 1", "v4, 2") == UNDECIDED


@pytest.mark.parametrize(
    "pair",
    [
        "ds_gws_barrier v2 gds\ns_waitcnt 0",
        "v_mfma_ld_scale_b32 v2, v3\nv_mfma_f32_16x16x128_f8f6f4 v[8:11], v[16:23], v[16:23], 0",
    ],
)
def test_nothing_comes_between_a_pair_that_hardware_takes_as_one(pair):
    text = loop_around(f"v_mov_b32 v30, 1\n{pair}")
    output, remarks = compiled(text, ["amdgpu-hoist-invariants"])
    assert output == text
    assert any("the next must follow at once" in remark for remark in remarks)
    parted = loop_around(pair.replace("\n", "\nv_mov_b32 v30, 1\n"))
    assert file_verdict(text, parted).status == UNDECIDED


STOCHASTIC = """
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %p, <2 x float> %a, <2 x float> %b) {
  %old = load i32, ptr addrspace(1) %p
  %1 = call i32 @llvm.amdgcn.cvt.scalef32.sr.pk.fp4.f32(i32 %old, <2 x float> %a, SEED, i32 0)
  %2 = tail call i32 @llvm.amdgcn.cvt.scalef32.sr.pk.fp4.f32(i32 %1, <2 x float> %b, SEED, i32 2)
  store i32 %2, ptr addrspace(1) %p
  ret void
}
""".replace("SEED", "i32 0, float 1.0")


def test_a_stochastic_conversion_to_fp4_keeps_the_other_bytes():
    assembly = compile_text(STOCHASTIC, CompileOptions(cpu="gfx950")).output.decode()
    # In place of each, what it may leave in its result: its byte, and three that the register held.
    assembly, count = re.subn(
        r"v_cvt_scalef32_sr\w+ (v\d+).*", r"v_mov_b32 \1, 0x11223344", assembly
    )
    word = np.array([0xAABBCCDD], np.uint32)
    run_kernel(assembly, (1,), [word, np.uint64(0), np.uint64(0)], workgroup=(1,))
    assert (count, hex(word[0])) == (2, "0xaa22cc44")
