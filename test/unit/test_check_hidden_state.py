"""Verdicts that turn on what no operand says: encodings, calling conventions, modes and waits."""

import pytest
from check_pairs import PROVED, REFUTED, UNDECIDED, edited, expand, status, swapped, verdict
from support import function_of, mir_text

from mirtools.analysis import Analyses
from mirtools.check.equivalence import check_modules
from mirtools.mir import parse_mir

GLOBAL = "@X :: (load (s32), addrspace 1)"
SLOT = "s32, 0, 0 @X, implicit $flat_scr :: ({} (s32), addrspace 5)"
RETURN = "S_SETPC_B64_return s[30:31]"
CHAIN = "v2 = V_ADD_U32_e32 v0, v1 @X; v3 = V_NOT_B32_e32 v2 @X; END v3"
SCALAR_CHAIN = "s2 = S_NOT_B32 s1 @SCC; v3 = V_NOT_B32_e32 s2 @X; END v3"
PAIR = "v[2:3] = GLOBAL_LOAD_DWORDX2 v[0:1], 0, 0 @X :: (load (s64), addrspace 1); END v[2:3]"
HALF = "v2 = V_ADD_F16_fake16_e32 v0, v1 @FP; END v2"


def with_ir(definition, before, after):
    ir = f"--- |\n  define {definition} {{\n    unreachable\n  }}\n...\n"
    modules = [parse_mir(ir + mir_text(expand(body))) for body in (before, after)]
    return check_modules(*modules, "gfx1250")[0].status


@pytest.mark.parametrize(
    ("cpu", "before", "old", "legal", "illegal", "why"),
    [
        ("gfx1250", CHAIN, "v2", "v300", "s2", "cannot encode $sgpr2 in vdst"),
        ("gfx950", CHAIN, "v2", "v255", "$agpr2", "cannot encode $agpr2 in vdst"),
        ("gfx950", CHAIN, "v2", "v255", "v256", "which gfx950 does not have"),
        ("gfx950", SCALAR_CHAIN, "s2", "s101", "s102", "which gfx950 does not have"),
        ("gfx1250", SCALAR_CHAIN, "s2", "s105", "$ttmp3", "which is reserved"),
        ("gfx1250", PAIR, "v[2:3]", "v[4:5]", "v[3:4]", "a vreg_64_align2 operand"),
        ("gfx1250", HALF, "v2", "v127", "v128", "a vgpr_32_lo128 operand"),
    ],
)
def test_a_register_must_be_one_that_the_operand_takes(cpu, before, old, legal, illegal, why):
    assert edited(before, old, legal, cpu=cpu) == PROVED
    _, found, reason = verdict(before, before.replace(old, illegal), cpu)
    assert found == REFUTED
    assert why in reason


def test_a_virtual_register_must_be_of_a_class_that_the_operand_takes():
    before = (
        "%0:vreg_128_align2 = COPY v[0:3]; %1:vreg_64_align2 = COPY %0.PART;"
        "%2:vreg_64_align2 = V_ADD_U64_e32 1, %1 @X; END %2"
    )
    for part, expected in (("sub2_sub3", PROVED), ("sub1_sub2", REFUTED)):
        assert edited(before.replace("PART", part), "1, %1", f"1, %0.{part}") == expected


def test_commuting_may_not_put_a_scalar_in_the_short_second_source():
    assert edited("v2 = V_ADD_F32_e32 s0, v1 @FP; END v2", "s0, v1", "v1, s0") == REFUTED
    long = "v2 = V_ADD_F32_e64 0, s0, 0, v1, 0, 0 @FP; END v2"
    assert edited(long, "s0, 0, v1", "v1, 0, s0") == PROVED


@pytest.mark.parametrize(
    ("first", "folded", "on_gfx950", "on_gfx1250"),
    [
        ("v0", "s1", PROVED, PROVED),
        ("s1", "s1", PROVED, PROVED),
        ("s0", "s1", REFUTED, PROVED),
        ("s0", "1065353216", PROVED, PROVED),
        ("v0", "1234", REFUTED, PROVED),
    ],
)
def test_folding_respects_literals_and_the_constant_bus(first, folded, on_gfx950, on_gfx1250):
    before = (
        f"v1 = V_MOV_B32_e32 {folded} @X; v2 = V_ADD_F32_e64 0, {first}, 0, v1, 0, 0 @FP; END v2"
    )
    found = [edited(before, "0, v1,", f"0, {folded},", cpu=cpu) for cpu in ("gfx950", "gfx1250")]
    assert found == [on_gfx950, on_gfx1250]


def test_an_instruction_has_one_literal():
    before = "s1 = S_MOV_B32 1234; s2 = S_MUL_I32 FIRST, s1; END s2"
    for first, expected in (("1234", PROVED), ("4321", REFUTED)):
        assert edited(before.replace("FIRST", first), ", s1", ", 1234") == expected


def test_a_fault_of_the_original_is_not_the_rewrites():
    assert edited("v2 = V_ADD_F32_e32 v1, s0 @FP; END v2", "v2", "v3") == PROVED


def test_registers_stay_within_what_the_workgroup_leaves():
    kernel = 'amdgpu_kernel void @f() "amdgpu-flat-work-group-size"="1024,1024"'
    assert with_ir(kernel, CHAIN, CHAIN.replace("v2", "v127")) == PROVED
    assert with_ir(kernel, CHAIN, CHAIN.replace("v2", "v128")) == UNDECIDED


def test_a_call_reads_the_stack_pointer():
    before = "s32 = S_MOV_B32 64; s[30:31] = SI_CALL s[4:5], 0, csr_amdgpu; S_ENDPGM 0"
    assert edited(before, "s32 = S_MOV_B32 64", "s32 = S_MOVK_I32 64") == PROVED
    assert edited(before, "s32 = S_MOV_B32 64;", "") == REFUTED


def test_the_graphics_convention_saves_more_scalars():
    clobbering = f"s8 = S_MOV_B32 0; {RETURN}"
    assert with_ir("void @f()", RETURN, clobbering) == PROVED
    assert with_ir("amdgpu_gfx void @f()", RETURN, clobbering) == REFUTED


def test_a_callee_keeps_the_lanes_that_its_caller_had_off():
    whole_wave = "s4 = S_XOR_SAVEEXEC_B32 -1 @SAVE; {}; $exec_lo = S_MOV_B32 s4"
    save = whole_wave.format("SCRATCH_STORE_DWORD_SADDR v1, " + SLOT.format("store"))
    restore = whole_wave.format("v1 = SCRATCH_LOAD_DWORD_SADDR " + SLOT.format("load"))
    spill = "v1 = V_WRITELANE_B32 s5, 3, undef v1; s6 = V_READLANE_B32 v1, 3"
    before = f"{save}; {spill}; v2 = COPY s6; v0 = COPY v2; {restore}; {RETURN}, implicit v0"
    assert edited(before, "v2", "v3") == PROVED
    assert edited(before, spill, spill.replace("v1", "v3")) == REFUTED
    _, found, reason = verdict(before, before.replace(restore + ";", ""))
    assert found == REFUTED
    assert "the lanes that its caller had off" in reason


def test_a_whole_wave_copy_writes_the_inactive_lanes():
    before = (
        "v1 = V_NOT_B32_e32 v0 @X; s4 = S_AND_SAVEEXEC_B32 s0 @SAVE; v5 = WWM_COPY v9;"
        "v1 = V_MOV_B32_e32 0 @X; $exec_lo = S_MOV_B32 s4; END v1"
    )
    assert edited(before, "v5 = WWM_COPY", "v1 = COPY") == PROVED
    assert edited(before, "v5 = WWM_COPY", "v1 = WWM_COPY") == REFUTED


def test_a_scalar_minimum_commutes_only_if_its_flag_is_unused():
    minimum = "s2 = S_MIN_I32 s0, s1 @SCC; s3 = S_CSELECT_B32 1, 0, implicit $scc;"
    assert edited(minimum + "END s2", "s0, s1", "s1, s0") == PROVED
    assert edited(minimum + "END s3", "s0, s1", "s1, s0") == REFUTED


def test_an_accumulating_fma_is_an_fma():
    before = "v2 = V_FMAC_F32_e32 v0, v1, v2 @FP; END v2"
    fma = "v3 = V_FMA_F32_e64 0, {}, 0, {}, 0, {}, 0, 0 @FP; END v3"
    assert status(before, fma.format("v1", "v0", "v2")) == PROVED
    assert status(before, fma.format("v0", "v2", "v1")) == REFUTED


def test_nothing_enters_a_span_of_indexed_registers():
    on = (
        "S_SET_GPR_IDX_ON s2, 1, implicit-def $m0, implicit-def $mode, implicit $m0, implicit $mode"
    )
    code = "{}; S_SET_GPR_IDX_OFF implicit-def $mode, implicit $mode; END v9"
    assert swapped(code, "s9 = S_MOV_B32 1", on, cpu="gfx950") == PROVED
    assert swapped(code, "v9 = V_MOV_B32_e32 v1 @X", on, cpu="gfx950") == REFUTED


def test_an_indexed_write_of_a_virtual_tuple_is_followed():
    before = (
        "%0:vreg_128_align2 = COPY v[0:3]; %1:vreg_128_align2 ="
        " V_INDIRECT_REG_WRITE_MOVREL_B32_V4 %0, v8, 3, implicit $m0 @X; END %1"
    )
    assert edited(before, "%1", "%2") == PROVED
    assert edited(before, "; %1", "; $m0 = S_MOV_B32 0; %1") == REFUTED


def test_an_address_from_the_program_counter_may_pass_a_load():
    address = (
        "BUNDLE implicit-def s[0:1] {; s[0:1] = S_GETPC_B64;"
        "s0 = S_ADD_U32 internal s0, target-flags(amdgpu-rel32-lo) &g + 4 @SCC; }"
    )
    load = f"v2 = GLOBAL_LOAD_DWORD v[0:1], 0, 0 {GLOBAL}"
    assert swapped("{}; END s0 v2", address, load) == PROVED
    assert edited(f"{address}; END s0", "B64;", "B64; S_NOP 0;") == REFUTED


def test_a_stack_object_is_used_only_within_its_lifetime():
    store = f"SCRATCH_STORE_DWORD_SADDR v0, {SLOT.format('store')}"
    assert swapped("{}; S_ENDPGM 0", "LIFETIME_START 0", store) == REFUTED


def test_nothing_crosses_a_wait_for_the_alu():
    code = "s0 = V_CMP_LT_I32_e64 v0, v1 @X; {}; END s1"
    assert swapped(code, "S_WAITCNT_DEPCTR 61951", "s1 = S_NOT_B32 s0 @SCC") == UNDECIDED
    around = "{} = V_NOT_B32_e32 {} @X; S_WAITCNT_DEPCTR 61951; {} = V_NOT_B32_e32 {} @X; END {} {}"
    before = around.format("v2", "v0", "v3", "v1", "v2", "v3")
    assert status(before, around.format("v3", "v1", "v2", "v0", "v2", "v3")) == UNDECIDED
    assert status(before, f"S_WAITCNT_DEPCTR 61951; {before}") == PROVED
    twice = around.format("v2", "v0", "v3", "v0", "v2", "v3")
    assert status(twice, around.format("v3", "v0", "v2", "v0", "v3", "v2")) == PROVED


@pytest.mark.parametrize(
    ("cpu", "wait", "longer", "other"),
    [
        ("gfx1250", "S_WAIT_STORECNT 2", "S_WAIT_STORECNT 0", "S_WAIT_STORECNT 3"),
        ("gfx1250", "S_WAIT_STORECNT 2", "S_WAIT_STORECNT 1", "S_WAIT_DSCNT 0"),
        ("gfx950", "S_WAITCNT 258", "S_WAITCNT 1", "S_WAITCNT 3"),
        ("gfx950", "S_WAITCNT 258", "S_WAITCNT 2", "S_WAITCNT 16384"),
    ],
)
def test_a_wait_may_become_longer_on_every_counter(cpu, wait, longer, other):
    assert edited(f"{wait}; S_ENDPGM 0", wait, longer, cpu=cpu) == PROVED
    assert edited(f"{wait}; S_ENDPGM 0", wait, other, cpu=cpu) == REFUTED


def test_a_priority_may_be_added():
    assert status(CHAIN, f"S_SETPRIO 1; {CHAIN}") == PROVED


def test_a_counted_wait_goes_on_covering_a_copy_to_lds():
    copy = "GLOBAL_LOAD_LDS_DWORD v[0:1], 0, 0, implicit $m0 @X :: (store (s32), addrspace 3)"
    reload = f"v5 = SCRATCH_LOAD_DWORD_SADDR {SLOT.format('load')}"
    read = "v6 = DS_READ_B32_gfx9 v4, 0, 0 @X :: (load (s32), addrspace 3); S_WAITCNT 0; END v5 v6"
    assert swapped("{}; S_WAITCNT 3952; " + read, copy, reload, cpu="gfx950") == PROVED
    assert swapped("{}; S_WAITCNT 3953; " + read, copy, reload, cpu="gfx950") == REFUTED


def test_a_scalar_address_survives_until_its_wait():
    before = (
        f"v2 = GLOBAL_LOAD_DWORD_SADDR s[0:1], v0, 0, 0 {GLOBAL}; s4 = S_MOV_B32 0;"
        "S_WAIT_LOADCNT 0; END v2 s4"
    )
    assert edited(before, "s4", "s5") == PROVED
    assert edited(before, "s4", "s0") == REFUTED


@pytest.mark.parametrize(
    "inner",
    [
        "s5 = S_AND_SAVEEXEC_B32 s1 @SAVE; S_CBRANCH_EXECZ %bb.2, implicit $exec; bb.1:;"
        "v1 = V_NOT_B32_e32 v1 @X; bb.2:; $exec_lo = S_OR_B32 $exec_lo, s5 @SCC",
        "s5 = S_MOV_B32 0; bb.1:; v1 = V_NOT_B32_e32 v1 @X; s6 = V_CMP_LT_I32_e64 v1, v0 @X;"
        "s5 = S_OR_B32 s6, s5 @SCC; $exec_lo = S_ANDN2_B32 $exec_lo, s5 @SCC;"
        "S_CBRANCH_EXECNZ %bb.1, implicit $exec; bb.2:; $exec_lo = S_OR_B32 $exec_lo, s5 @SCC",
    ],
    ids=["branch", "loop"],
)
def test_lanes_outside_a_region_do_not_count_within_it(inner):
    start = "bb.0:; v1 = V_MOV_B32_e32 7 @X; s4 = S_AND_SAVEEXEC_B32 s0 @SAVE; v1 = COPY v0"
    assert edited(f"{start}; {inner}; END v1", "7 @X", "8 @X") == PROVED
    assert edited(f"{start}; {inner}; END v1", "COPY v0", "COPY v2") == REFUTED
    leave = "$exec_lo = S_OR_B32 $exec_lo, s4 @SCC"
    assert edited(f"{start}; {inner}; {leave}; END v1", "7 @X", "8 @X") == REFUTED


def test_a_temporary_that_its_region_overwrites_does_not_count_after_it():
    before = (
        "bb.0:; s4 = S_AND_SAVEEXEC_B32 s0 @SAVE; v1 = V_MOV_B32_e32 7 @X;"
        "S_CBRANCH_SCC1 %bb.2, implicit $scc; bb.1:; v1 = V_NOT_B32_e32 v1 @X;"
        "bb.2:; v1 = COPY v0; $exec_lo = S_OR_B32 $exec_lo, s4 @SCC; END v1"
    )
    assert edited(before, "7 @X", "8 @X") == PROVED
    assert edited(before.replace("v1 = COPY v0;", ""), "7 @X", "8 @X") == REFUTED


@pytest.mark.parametrize(("mark", "expected"), [("", PROVED), ('"amdgpu-last-use" ', REFUTED)])
def test_no_load_may_follow_the_last_use_of_its_memory(mark, expected):
    first = f"v1 = SCRATCH_LOAD_DWORD_SADDR {SLOT.format('load')}"
    last = f"v2 = SCRATCH_LOAD_DWORD_SADDR {SLOT.format(mark + 'load')}"
    assert swapped("{}; END v1 v2", first, last) == expected
    function, target = function_of(expand(f"{first}; {last}"))
    analyses = Analyses.of(function, target)
    (region,) = analyses.regions(function.blocks[0])
    assert bool(analyses.dependences(region).predecessors[1]) == (expected == REFUTED)
