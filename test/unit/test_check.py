"""The checker on values, lanes and control flow: what it sees through, and near misses."""

import pytest
from check_pairs import ADD, PROVED, REFUTED, UNDECIDED, edited, status, swapped, verdict


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("v9 = V_ADD_F32_e32 v0, v1 @FP; END v9", PROVED),
        ("v2 = V_ADD_F32_e32 v1, v0 @FP; END v2", PROVED),
        ("v2 = V_ADD_F32_e64 0, v1, 0, v0, 0, 0 @FP; END v2", PROVED),
        ("v5 = COPY v0; v0 = V_ADD_F32_e32 v5, v1 @FP; END v0", PROVED),
        ("v7 = V_MOV_B32_e32 1 @X; S_NOP 3; " + ADD, PROVED),
        ("v2 = V_ADD_F32_e32 v0, v3 @FP; END v2", REFUTED),
        ("v2 = V_ADD_F32_e32 v0, undef v1 @FP; END v2", REFUTED),
        ("v2 = V_SUB_F32_e32 v0, v1 @FP; END v2", REFUTED),
        ("v2 = V_ADD_F32_e64 1, v0, 0, v1, 0, 0 @FP; END v2", REFUTED),
        ("v2 = V_ADD_F32_e64 0, v0, 0, v1, 1, 0 @FP; END v2", REFUTED),
        ("v1 = V_MOV_B32_e32 1 @X; " + ADD, REFUTED),
        ("v1 = IMPLICIT_DEF; " + ADD, REFUTED),
        ("END v2", REFUTED),
    ],
)
def test_values_are_followed_through_registers(after, expected):
    assert status(ADD, after) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("V_SUB_F32_e32 v0, v1 @FP", "V_SUBREV_F32_e32 v1, v0 @FP", PROVED),
        ("V_SUB_F32_e32 v0, v1 @FP", "V_SUB_F32_e32 v1, v0 @FP", REFUTED),
        ("V_SUB_F32_e32 v0, v1 @FP", "V_SUBREV_F32_e32 v0, v1 @FP", REFUTED),
        ("V_LSHLREV_B32_e32 v0, v1 @X", "V_LSHLREV_B32_e32 v1, v0 @X", REFUTED),
        ("V_MUL_F32_e64 1, v0, 2, v1, 0, 0 @FP", "V_MUL_F32_e64 2, v1, 1, v0, 0, 0 @FP", PROVED),
        ("V_MUL_F32_e64 1, v0, 2, v1, 0, 0 @FP", "V_MUL_F32_e64 1, v1, 2, v0, 0, 0 @FP", REFUTED),
        ("V_MAD_U32_e64 v0, v1, v3 @X", "V_MAD_U32_e64 v0, v3, v1 @X", REFUTED),
        ("V_ADD_U32_e32 v0, v0 @X", "V_LSHLREV_B32_e32 1, v0 @X", UNDECIDED),
        ("V_ADD_U32_e32 v0, v0 @X", "V_LSHLREV_B32_e32 2, v0 @X", REFUTED),
        ("V_ADD_F32_e32 v0, v0 @FP", "V_MUL_F32_e32 1073741824, v0 @FP", UNDECIDED),
    ],
)
def test_only_symmetric_operands_commute(first, second, expected):
    assert status(f"v2 = {first}; END v2", f"v2 = {second}; END v2") == expected


def test_a_comparison_commutes_into_its_mirror_image():
    before = "s0 = V_CMP_LT_I32_e64 v0, v1 @X; END s0"
    assert edited(before, "LT_I32_e64 v0, v1", "GT_I32_e64 v1, v0") == PROVED
    assert edited(before, "LT_I32_e64 v0, v1", "GE_I32_e64 v1, v0") == REFUTED
    assert edited(before, "v0, v1", "v1, v0") == REFUTED


def test_a_refutation_names_the_operand_and_both_origins():
    before = "v3 = V_EXP_F32_e32 v0 @FP; v2 = V_SUB_F32_e32 v1, v3 @FP; END v2"
    reason = verdict(before, before.replace("v1, v3", "v1, v4")).reason
    assert reason.splitlines() == [
        "bb.0: '$vgpr2 = V_SUB_F32_e32 $vgpr1, $vgpr4' (line 6) "
        "reads another value in src1, $vgpr4",
        "  before: the result of '$vgpr3 = V_EXP_F32_e32 $vgpr0' (line 5)",
        "  after:  what $vgpr4 held on entry",
    ]


PACKED = "v[0:1] = V_PK_ADD_F32 9, v[2:3], 6, v[0:1], 0, 0, 0, 0, 0 @FP; END v[0:1]"


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ("1, v2, 0, v1", "0, v3, 1, v9", PROVED),
        ("1, v2, 0, v1", "0, v3, 1, v0", REFUTED),
        ("0, v2, 0, v1", "0, v3, 1, v9", REFUTED),
        ("1, v2, 0, v1", "0, v3, 0, v9", REFUTED),
        ("1, v3, 0, v1", "0, v2, 1, v9", REFUTED),
    ],
)
def test_packed_halves_keep_their_sources_and_signs(low, high, expected):
    halves = f"v0 = V_ADD_F32_e64 {low}, 0, 0 @FP; v1 = V_ADD_F32_e64 {high}, 0, 0 @FP"
    assert status(PACKED, f"v9 = COPY v0; {halves}; END v[0:1]", "gfx950") == expected


def test_packed_words_are_followed_apart():
    before = "v0 = V_PK_ADD_F16 8, v1, 4, v2, 0, 0, 0, 0, 0 @FP; END v0"
    after = """v0 = V_ADD_F16_sdwa 0, v1, 0, v2, 0, 0, 6, 0, 4, 5 @FP
        v0 = V_ADD_F16_sdwa 0, v1, 0, v2, 0, 0, 5, 2, 5, 4 @FP, implicit v0(tied-def 0); END v0"""
    assert status(before, after, "gfx950") == PROVED
    assert status(before, after.replace("5, 2, 5, 4", "5, 2, 5, 5"), "gfx950") == REFUTED
    assert status(before, after.replace("5, 2, 5, 4", "4, 2, 5, 4"), "gfx950") == REFUTED


def test_a_write_of_one_half_keeps_the_other():
    low, high = "$vgpr0_lo16 = COPY $vgpr1_hi16", "$vgpr0_hi16 = COPY $vgpr2_lo16"
    assert swapped("{}; END v0", low, high) == PROVED
    assert status(f"{low}; END v0", f"v0 = COPY v3; {low}; END v0") == REFUTED


def test_a_vopd_is_its_two_halves_at_once():
    pair = "v0, v1 = V_DUAL_MOV_B32_e32_X_ADD_U32_e32_gfx1250 v2, v0, v3 @X; END v0 v1"
    move, add = "v0 = V_MOV_B32_e32 v2 @X", "v1 = V_ADD_U32_e32 v0, v3 @X"
    assert status(f"{add}; {move}; END v0 v1", pair) == PROVED
    assert status(f"{move}; {add}; END v0 v1", pair) == REFUTED


def test_an_undef_write_discards_the_rest_of_its_register():
    low, high = "undef %0.sub0:vreg_64 = COPY v0", "%0.sub1:vreg_64 = COPY v1"
    assert swapped("{}; END %0", low, high) == REFUTED
    assert status(f"{low}; {high}; END %0", f"undef {high}; {low[6:]}; END %0") == PROVED


def test_an_undefined_part_of_a_tuple_may_be_any_register():
    before = "bb.0:; liveins: v0; v2 = COPY v0; v[4:5] = V_ADD_U64_e32 0, v[2:3] @X; END v4"
    after = before.replace("v2", "v6").replace("v[2:3]", "v[6:7]")
    assert status(before, after, header="tracksRegLiveness: true\n") == PROVED
    assert status(before, after) == REFUTED
    assert edited(ADD, "v0, v1", "v0, v3", header="tracksRegLiveness: true\n") == REFUTED


def test_flags_and_mode_are_values():
    select = "S_CMP_EQ_U32 s0, 0 @SCC; {}; END s1 s2"
    assert swapped(select, "s1 = S_CSELECT_B32 1, 2, implicit $scc", "s2 = S_MOV_B32 0") == PROVED
    add = "s2 = S_ADD_I32 s2, 1 @SCC"
    assert swapped(select, "s1 = S_CSELECT_B32 1, 2, implicit $scc", add) == REFUTED
    compare = "V_CMP_EQ_U32_e32 0, v0, implicit-def $vcc @X"
    choose = "v1 = V_CNDMASK_B32_e32 0, v2, implicit $vcc @X"
    assert swapped("{}; END v1", compare, choose) == REFUTED
    rounding = "S_SETREG_IMM32_B32 3, 2049, implicit-def $mode, implicit $mode"
    assert swapped("{}; END v2", rounding, "v2 = V_ADD_F32_e32 v0, v1 @FP") == REFUTED
    assert swapped("{}; END v2", rounding, "v2 = V_ADD_U32_e32 v0, v1 @X") == PROVED


NARROW, RESTORE = "s9 = S_AND_SAVEEXEC_B32 s8 @SAVE", "$exec_lo = S_OR_B32 $exec_lo, s9 @SCC"


def test_a_masked_write_keeps_the_old_lanes():
    before = f"v1 = COPY v0; {NARROW}; v1 = V_NOT_B32_e32 v2 @X; {RESTORE}; END v1"
    assert edited(before, "v1", "v7") == PROVED
    assert edited(before, "v1 = COPY v0", "v7 = COPY v0") == REFUTED
    assert edited(before, "v1 = COPY v0", "v1 = COPY v3") == REFUTED


def test_old_lanes_that_nothing_reads_do_not_count():
    body = "v3 = V_NOT_B32_e32 v2 @X; v1 = V_NOT_B32_e32 v3 @X"
    assert edited(f"{NARROW}; {body}; {RESTORE}; END v1", "v3", "v7") == PROVED


def test_a_copy_serves_only_the_lanes_that_it_wrote():
    before = f"{{}}; {NARROW}; {{}}; {RESTORE}; v1 = V_NOT_B32_e32 {{}} @X; END v1"
    original = before.format("", "", "s0")
    assert status(original, before.format("v5 = COPY s0", "", "v5")) == PROVED
    assert status(original, before.format("", "v5 = COPY s0", "v5")) == REFUTED
    assert swapped("{}; " + RESTORE + "; END v1", "v1 = V_NOT_B32_e32 v0 @X", NARROW) == REFUTED


def test_lanes_that_leave_a_loop_early_keep_their_last_value():
    loop = """bb.0:; s9 = COPY $exec_lo
        bb.1:; $exec_lo = S_AND_B32 $exec_lo, s0 @SCC; s0 = S_MUL_I32 s0, s1; {}
        S_CBRANCH_SCC1 %bb.1, implicit $scc; bb.2:; {}; $exec_lo = COPY s9; END %0"""
    inside = loop.format("%0:vgpr_32 = COPY s0", "")
    assert edited(inside, "%0", "%1") == PROVED
    assert status(inside, loop.format("", "%0:vgpr_32 = COPY s0")) == REFUTED


def test_both_dwords_of_a_wide_mask_count():
    before = """v1 = COPY s0; s[8:9] = S_AND_SAVEEXEC_B64 s[4:5] @SAVE; v2 = V_NOT_B32_e32 s0 @X
        $exec = S_OR_B64 $exec, s[8:9] @SCC; END v2"""
    assert edited(before, "e32 s0", "e32 v1", cpu="gfx950") == PROVED
    assert edited(before, "v1 = COPY s0", "s5 = COPY s0", cpu="gfx950") == REFUTED


def test_whole_wave_lanes_outlive_an_ordinary_write():
    whole, back = "s9 = S_OR_SAVEEXEC_B32 -1 @SAVE", "$exec_lo = S_MOV_B32 s9"
    before = f"""{whole}; v1 = V_MOV_B32_e32 0 @X; {back}; v1 = COPY v0
        s0 = V_READLANE_B32 v1, 31; END s0"""
    assert edited(before, "v1", "v2") == PROVED
    assert edited(before, "v1 = V_MOV", "v2 = V_MOV") == REFUTED
    assert edited(before, "e32 0", "e32 1") == REFUTED


def test_an_implicit_def_keeps_inactive_lanes_in_finished_code():
    before = f"S_WAIT_DSCNT 0; v1 = COPY v0; {NARROW}; v1 = IMPLICIT_DEF; {RESTORE}; END v1"
    assert edited(before, "COPY v0", "COPY v2") == REFUTED


LOOP = """bb.0:; v1 = V_MOV_B32_e32 0 @X; v2 = V_MOV_B32_e32 0 @X; v3 = V_MOV_B32_e32 0 @X
    bb.1:; v3 = COPY v2; v2 = COPY v1; v1 = V_ADD_U32_e32 v0, v1 @X
    s0 = S_ADD_I32 s0, -1 @SCC; S_CBRANCH_SCC1 %bb.1, implicit $scc
    bb.2:; END v3"""


def test_loops_are_followed_to_a_fixed_point():
    assert edited(LOOP, "v2", "v9") == PROVED
    # These agree in the first iteration, and the second pair in the first two.
    assert edited(LOOP, "v0, v1", "v0, v3") == REFUTED
    assert edited(LOOP, "v3 = COPY v2", "v3 = V_MOV_B32_e32 0 @X") == REFUTED


def test_an_invariant_may_leave_its_loop():
    loop = """bb.0:; {}; bb.1:; {}; v1 = V_ADD_U32_e32 v5, v1 @X
        S_CBRANCH_SCC1 %bb.1, implicit $scc; bb.2:; END v1"""
    for source, expected in (("v0", PROVED), ("v1", REFUTED)):
        value = f"v5 = V_NOT_B32_e32 {source} @X"
        assert status(loop.format("", value), loop.format(value, "")) == expected


def test_a_loop_with_two_entries():
    before = """bb.0:; S_CBRANCH_SCC1 %bb.2, implicit $scc
        bb.1:; v2 = V_NOT_B32_e32 v0 @X; v0 = COPY v2
        bb.2:; v1 = V_ADD_U32_e32 v0, v1 @X; S_CBRANCH_VCCZ %bb.1, implicit $vcc; bb.3:; END v1"""
    assert edited(before, "v2", "v9") == PROVED
    assert edited(before, "v0 = COPY v2", "v3 = COPY v2") == REFUTED


def test_phis_choose_by_edge():
    before = """bb.0:; %0:vgpr_32 = COPY v0; S_CBRANCH_SCC1 %bb.2, implicit $scc
        bb.1:; %1:vgpr_32 = COPY v1
        bb.2:; %2:vgpr_32 = PHI %0, %bb.0, %1, %bb.1; END %2"""
    assert edited(before, "%0, %bb.0, %1, %bb.1", "%1, %bb.1, %0, %bb.0") == PROVED
    assert edited(before, "%1, %bb.1", "%0, %bb.1") == REFUTED


def test_branches_keep_their_conditions_and_targets():
    before = """bb.0:; v1 = COPY v0; S_CBRANCH_SCC1 %bb.2, implicit $scc; S_BRANCH %bb.1
        bb.1:; END v0; bb.2:; END v1"""
    assert edited(before, "; S_BRANCH %bb.1", "") == PROVED
    assert edited(before, "SCC1", "SCC0") == REFUTED
    assert edited(before, "S_BRANCH %bb.1", "S_BRANCH %bb.2") == REFUTED
    sunk = before.replace("v1 = COPY v0; ", "").replace("S_BRANCH", "v1 = COPY v0; S_BRANCH")
    assert status(before, sunk) == REFUTED
    inverted = "SCC0 %bb.1, implicit $scc; S_BRANCH %bb.2"
    assert edited(before, "SCC1 %bb.2, implicit $scc; S_BRANCH %bb.1", inverted) == UNDECIDED
    assert edited(before, "END v1", "S_BRANCH %bb.3; bb.3:; END v1") == PROVED
    assert edited(before, "END v1", "S_BRANCH %bb.3; bb.3:; END v2") == REFUTED
