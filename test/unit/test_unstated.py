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
from mirtools.target.kernel import Kernel, state_unmarked_atomics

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


SHOW_GFX1250 = "s_wait_loadcnt_dscnt 0; v_nop; global_store_b32 v0, v4, s[4:5]"


@pytest.mark.parametrize(
    ("cpu", "line", "expected"),
    [
        ("gfx942", "v_fma_f16 v4, v0, v0, v0", REFUTED),
        ("gfx942", "v_med3_i16 v4, v0, v0, v0", REFUTED),
        ("gfx950", "v_ashr_pk_i8_i32 v4, v0, v0, v0", REFUTED),
        ("gfx950", "v_add_f16 v4, v0, v0", PROVED),
        ("gfx950", "v_mad_u32_u16 v4, v0, v0, v0", PROVED),
        ("gfx1250", "v_add_f16 v4, v0, v0", REFUTED),
        ("gfx1250", "v_cvt_pk_fp8_f16 v4, v0", REFUTED),
        ("gfx1250", "v_cvt_f32_f16 v4, v0", PROVED),
    ],
)
def test_the_old_high_half_counts_where_a_16_bit_result_keeps_it(cpu, line, expected):
    code = f"v_mov_b32 v4, 0x10000; {line}; {SHOW_GFX1250 if cpu == 'gfx1250' else SHOW}"
    assert assembly_edited(code, "0x10000", "0x20000", cpu) == expected
    assert assembly_edited(code, "v4", "v5", cpu) == PROVED


def test_a_result_is_not_parted_from_the_high_half_that_it_keeps():
    text = loop_around("v_lshlrev_b32 v5, 16, s9\nv_fma_f16 v5, v2, v2, v2\nv_add_u32 v4, v4, v5")
    output, remarks = compiled(text, ["amdgpu-hoist-invariants"])
    assert run_codes(parse_assembly(text), parse_assembly(output))[0].is_equal
    assert not any("refuted" in remark for remark in remarks)


ROUND = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 2, 2), {}"


@pytest.mark.parametrize(
    ("cpu", "line"),
    [
        ("gfx950", "v_cvt_pk_f16_f32 v4, v0, v0"),
        ("gfx950", "v_maximum3_f32 v4, v0, v0, v0"),
        ("gfx1250", "v_cvt_sr_pk_f16_f32 v4, v0, v0, v0"),
    ],
)
def test_mode_counts_though_the_opcode_does_not_name_it(cpu, line):
    show = SHOW_GFX1250 if cpu == "gfx1250" else SHOW
    before, after = f"{ROUND.format(3)}; {line}; {show}", f"{line}; {ROUND.format(3)}; {show}"
    assert assembly_status(before, after, cpu) == REFUTED


def test_a_conversion_stays_under_its_rounding_mode():
    def is_hoisted(*lines):
        text = loop_around("\n".join([*lines, "v_add_u32 v4, v4, v5"]))
        output, remarks = compiled(text, ["amdgpu-hoist-invariants"])
        assert not any("refuted" in remark for remark in remarks)
        return output.index("v_cvt_pk_f16_f32") < output.index(".Lloop:")

    assert not is_hoisted(ROUND.format(3), "v_cvt_pk_f16_f32 v5, v2, v0", ROUND.format(0))
    assert is_hoisted("v_cvt_pk_f16_f32 v5, v2, v0")


def test_a_transposing_load_reads_the_addresses_of_inactive_lanes():
    code = "v_mov_b32 v6, 0; s_mov_b64 exec, 1; v_mov_b32 v6, v1; ds_read_b64_tr_b16 v[4:5], v6"
    assert assembly_edited(f"{code}; {SHOW}", "v6, 0", "v6, 8") == REFUTED
    assert assembly_edited(f"{code}; {SHOW}".replace("_tr_b16", ""), "v6, 0", "v6, 8") == PROVED


def test_wave32_has_no_second_half_of_exec_to_keep_a_value_in():
    code = f"s_mov_b32 s20, s8; v_mov_b32 v4, s20; {SHOW_GFX1250}"
    assert assembly_edited(code, "s20", "exec_hi", "gfx1250") == REFUTED


# The fence's wait stands before the first use of the flag, just where a register wait would.
ACQUIRING = """
target triple = "amdgcn-amd-amdhsa"
@flags = addrspace(3) global [512 x i32] poison
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n) #0 {
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %flag.at = getelementptr i32, ptr addrspace(3) @flags, i32 %t
  %data.at = getelementptr i32, ptr addrspace(1) %in, i32 %t
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi i32 [0, %entry], [%new, %loop]
  %flag = load atomic i32, ptr addrspace(3) %flag.at syncscope("workgroup") monotonic, align 4
  %a = mul i32 %sum, %sum
  fence syncscope("workgroup") acquire
  %b = mul i32 %a, %flag
  %c = mul i32 %b, %b
  %data = load i32, ptr addrspace(1) %data.at
  %new = xor i32 %c, %data
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  store i32 %new, ptr addrspace(1) %out
  ret void
}
attributes #0 = { "target-cpu"="gfx950" }
"""


def waits_for_the_flag(result):
    loop = result.output.decode().partition("ds_read_b32")[2]
    return "lgkmcnt(0)" in loop[: loop.index("global_load_dword")]


def test_an_acquire_that_only_the_ir_shows_orders_later_loads():
    assert waits_for_the_flag(compile_text(ACQUIRING, CompileOptions()))
    straight = compile_text(ACQUIRING, CompileOptions(passes=[])).output.decode()
    assert waits_for_the_flag(compile_assembly(straight, CompileOptions(), ir=ACQUIRING))


@pytest.mark.parametrize(
    ("load", "is_unmarked"),
    [
        ("load atomic i32, ptr addrspace(3) %p monotonic, align 4", True),
        ('load atomic i32, ptr %p syncscope("workgroup-one-as") acquire, align 4', True),
        ('atomicrmw or ptr addrspace(1) %p, i32 0 syncscope("workgroup") acquire', True),
        ("load volatile i32, ptr addrspace(3) %p", True),
        ('load atomic i32, ptr addrspace(1) %p syncscope("agent") acquire, align 4', False),
        ("atomicrmw add ptr addrspace(3) %p, i32 1 monotonic", False),
        ("load i32, ptr addrspace(3) %p", False),
    ],
)
@pytest.mark.parametrize("holder", ["amdgpu_kernel void @k", "amdgpu_kernel void @j", "void @j"])
def test_which_loads_only_the_ir_shows_to_be_ordered(load, is_unmarked, holder):
    code = parse_assembly(kernel_text(""))
    state_unmarked_atomics(code.module.functions, f"define {holder}() {{\n  %x = {load}\n}}")
    kernel = Kernel.of(code.module.functions[0], code.target)
    assert kernel.has_unmarked_atomics == (is_unmarked and holder != "amdgpu_kernel void @j")
