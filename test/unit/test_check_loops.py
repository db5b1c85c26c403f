"""The checker on loops that are peeled, unrolled or pipelined, and on sums and spills."""

import pytest
from check_pairs import PROVED, REFUTED, assembly_edited, assembly_status


def fetch(registers):
    return f"s_barrier; ds_read_b64 {registers}, v0; v_add_u32 v0, 64, v0; s_waitcnt lgkmcnt(0)"


def multiply(registers):
    return f"v_mfma_f32_16x16x16_f16 v[8:11], {registers}, {registers}, v[8:11]"


X, Y = "v[2:3]", "v[4:5]"
START = "v_mov_b64 v[8:9], 0; v_mov_b64 v[10:11], 0; s_cmp_lt_i32 s4, 1; s_cbranch_scc1 .LBB0_9"
COUNT = "s_add_i32 s4, s4, -1; s_cmp_lg_u32 s4, 0"
END = ".LBB0_9:; global_store_dwordx4 v0, v[8:11], s[0:1]"
LOOP = f"{START}; .LBB0_1:; {fetch(X)}; {multiply(X)}; {COUNT}; s_cbranch_scc1 .LBB0_1; {END}"
PEELED = f"""{START}; {fetch(Y)}; {multiply(Y)}; {COUNT}; s_cbranch_scc0 .LBB0_9
    .LBB0_1:; {fetch(X)}; {multiply(X)}; {COUNT}; s_cbranch_scc1 .LBB0_1; {END}"""
UNROLLED = f"""{START}; .LBB0_1:; {fetch(Y)}; {multiply(Y)}; {COUNT}; s_cbranch_scc0 .LBB0_9
    {fetch(X)}; {multiply(X)}; {COUNT}; s_cbranch_scc1 .LBB0_1; {END}"""
ROTATED = f"""{START}; s_branch .LBB0_2; .LBB0_1:; {multiply(X)}
    .LBB0_2:; {fetch(X)}; {COUNT}; s_cbranch_scc1 .LBB0_1; {multiply(X)}; {END}"""
PIPELINED = f"""{START}; {fetch(X)}; {COUNT}; s_cbranch_scc0 .LBB0_2
    .LBB0_1:; {fetch(Y)}; {multiply(X)}; v_mov_b64 {X}, {Y}; {COUNT}; s_cbranch_scc1 .LBB0_1
    .LBB0_2:; {multiply(X)}; {END}"""
ALTERNATING = f"""{START}; {fetch(X)}; {COUNT}; s_cbranch_scc0 .LBB0_2
    .LBB0_1:; {fetch(Y)}; {multiply(X)}; {COUNT}; s_cbranch_scc0 .LBB0_3
    {fetch(X)}; {multiply(Y)}; {COUNT}; s_cbranch_scc1 .LBB0_1
    .LBB0_2:; {multiply(X)}; s_branch .LBB0_9; .LBB0_3:; {multiply(Y)}; {END}"""
TWO_STAGES = f"""{START}; {fetch(X)}; {COUNT}; s_cbranch_scc0 .LBB0_3
    {fetch(Y)}; {COUNT}; s_cbranch_scc0 .LBB0_2
    .LBB0_1:; {multiply(X)}; v_mov_b64 {X}, {Y}; {fetch(Y)}; {COUNT}; s_cbranch_scc1 .LBB0_1
    .LBB0_2:; {multiply(X)}; v_mov_b64 {X}, {Y}; .LBB0_3:; {multiply(X)}; {END}"""
SHAPES = {
    "peeled": PEELED,
    "unrolled": UNROLLED,
    "rotated": ROTATED,
    "pipelined": PIPELINED,
    "alternating": ALTERNATING,
    "two stages": TWO_STAGES,
}
DIVERGENT = """v_cmp_lt_u32 vcc, 5, v0; s_and_saveexec_b64 s[20:21], vcc; s_cbranch_execz .LBB0_7
    v_not_b32 v0, v0; .LBB0_7:; s_or_b64 exec, exec, s[20:21]; {}"""
NESTED = """.LBB0_7:; s_mov_b32 s4, s5; {}
    s_add_i32 s5, s5, -1; s_cmp_lg_u32 s5, 0; s_cbranch_scc1 .LBB0_7"""
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


@each_shape
@pytest.mark.parametrize("around", ["{}", DIVERGENT, NESTED], ids=["alone", "masks", "nested"])
def test_a_loop_may_change_its_shape(shape, around):
    assert assembly_status(around.format(LOOP), around.format(shape)) == PROVED
    assert assembly_status(around.format(shape), around.format(LOOP)) == PROVED


@each_shape
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (multiply(X), "s_nop 0"),
        (multiply(X), f"{multiply(X)}; {multiply(X)}"),
        (multiply(X), multiply(Y)),
        ("s_barrier", "s_nop 0"),
        ("64, v0", "32, v0"),
        ("s4, s4, -1", "s4, s4, -2"),
        ("s_waitcnt lgkmcnt(0)", "s_nop 0"),
        ("s_cbranch_scc0", "s_cbranch_scc1"),
        ("s_cbranch_scc1", "s_cbranch_scc0"),
        ("s_cbranch_scc0", "s_nop 0 //"),
        ("scc0 .LBB0_2", "scc0 .LBB0_9"),
    ],
)
def test_no_copy_of_the_body_may_be_wrong(shape, old, new):
    parts = shape.split(old)
    for at in range(1, len(parts)):
        mutant = old.join(parts[:at]) + new + old.join(parts[at:])
        assert assembly_status(LOOP, mutant) != PROVED, at


def test_a_recipe_that_fits_two_trips_is_not_believed():
    stale = PIPELINED.replace(f"v_mov_b64 {X}, {Y};", f"v_mov_b64 {X}, {Y}; v_mov_b32 v8, v20;")
    keeps = stale.replace(f".LBB0_1:; {fetch(Y)}", f".LBB0_1:; {fetch(Y)}; v_mov_b32 v20, v8")
    assert assembly_status(LOOP, keeps) == REFUTED


def test_a_load_may_not_pass_the_test_that_guards_it():
    read = "ds_read_b32 v2, v0; s_waitcnt lgkmcnt(0); v_add_u32 v0, v2, v0"
    before = f".LBB0_1:; {read}; {COUNT}; s_cbranch_scc1 .LBB0_1; ds_write_b32 v0, v0"
    early = "ds_read_b32 v2, v0; s_waitcnt lgkmcnt(0)"
    after = f"""{early}; .LBB0_1:; v_add_u32 v0, v2, v0; {early}; {COUNT}; s_cbranch_scc1 .LBB0_1
        ds_write_b32 v0, v0"""
    assert assembly_status(before, after) != PROVED


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("s_add_i32 s9, s2, s1; v_add3_u32 v1, v0, s9, 7", PROVED),
        (
            "s_add_i32 s9, s2, 9; s_addk_i32 s9, -2; v_add_u32 v1, s1, v0; v_add_u32 v1, s9, v1",
            PROVED,
        ),
        (
            "s_sub_i32 s9, -7, s1; s_sub_i32 s9, s9, s2; v_subrev_u32 v1, s9, v0",
            PROVED,
        ),
        ("s_add_i32 s9, s2, s2; v_add3_u32 v1, v0, s9, 7", REFUTED),
        ("s_add_i32 s9, s2, s1; v_add3_u32 v1, v0, s9, 8", REFUTED),
        ("s_sub_i32 s9, s2, s1; v_add3_u32 v1, v0, s9, 7", REFUTED),
        ("s_add_i32 s9, s2, s1; v_add_u32 v1, 7, v0; v_add_u32_e64 v1, s9, v1 clamp", REFUTED),
    ],
)
def test_sums_may_be_grouped_in_any_way(after, expected):
    before = "v_add_u32 v1, s1, v0; v_add_u32 v1, 7, v1; v_add_u32 v1, s2, v1"
    assert assembly_status(*(f"{x}; ds_write_b32 v0, v1" for x in (before, after))) == expected


def test_shifts_and_carries_are_not_sums():
    show = "; ds_write_b32 v0, v1"
    parts = "v_lshlrev_b32 v1, 2, v0; v_add_u32 v1, s1, v1" + show
    assert assembly_status("v_lshl_add_u32 v1, v0, 2, s1" + show, parts) == PROVED
    assert assembly_status("v_add_lshl_u32 v1, v0, s1, 2" + show, parts) == REFUTED
    carry = (
        "s_add_u32 s9, s1, s2; s_add_u32 s9, s9, s3; s_addc_u32 s9, 0, 0; v_mov_b32 v1, s9" + show
    )
    assert assembly_edited(carry, "s1, s2", "s2, s1") == PROVED
    assert assembly_edited(carry, "s2; s_add_u32 s9, s9, s3", "s3; s_add_u32 s9, s9, s2") != PROVED


SPILLING = f"""v_not_b32 v1, v0; v_bfrev_b32 v2, v0; {{}}; .LBB0_1:; {{}}; v_xor_b32 v0, v3, v0
    {COUNT}; s_cbranch_scc1 .LBB0_1; ds_write_b32 v0, v0"""
RELOAD = "scratch_load_dword v3, off, off offset:{}; s_waitcnt vmcnt(0)"


def test_a_scratch_slot_is_a_register():
    spill = "v_mov_b32 v4, v1; v_mov_b32 v5, v2; scratch_store_dwordx2 off, v[4:5], off offset:8"
    before = SPILLING.format(spill, RELOAD.format(12))
    assert assembly_status(before, SPILLING.format("", "v_mov_b32 v3, v2")) == PROVED
    assert assembly_status(before, SPILLING.format("", "v_mov_b32 v3, v1")) == REFUTED
    assert assembly_edited(before, "offset:12", "offset:8") == REFUTED
    assert assembly_edited(before, "s_waitcnt vmcnt(0)", "") == REFUTED
    for other in ("scratch_store_dword v0, v0, off", "flat_store_dword v[0:1], v0"):
        kept = SPILLING.format(other, "v_mov_b32 v3, v2")
        assert assembly_status(before.replace(spill, f"{spill}; {other}"), kept) == REFUTED


def test_a_slot_keeps_the_lanes_that_were_off():
    narrow, widen = "s_and_saveexec_b64 s[20:21], s[0:1]", "s_or_b64 exec, exec, s[20:21]"
    store = "scratch_store_dword off, {}, off"
    spill = f"{store.format('v1')}; {narrow}; {store.format('v2')}; {widen}"
    before = SPILLING.format(spill, RELOAD.format(0))
    kept = f"{narrow}; v_mov_b32 v1, v2; {widen}"
    assert assembly_status(before, SPILLING.format(kept, "v_mov_b32 v3, v1")) == PROVED
    assert assembly_status(before, SPILLING.format("", "v_mov_b32 v3, v2")) == REFUTED


def test_a_lane_of_a_vgpr_is_a_register():
    reload = "v_readlane_b32 s9, v9, 1; v_mov_b32 v3, s9; v_writelane_b32 v9, s4, 1"
    before = SPILLING.format("v_writelane_b32 v9, s1, 0; v_writelane_b32 v9, s2, 1", reload)
    after = SPILLING.format("s_mov_b32 s30, s2", "v_mov_b32 v3, s30; s_mov_b32 s30, s4")
    assert assembly_status(before, after) == PROVED
    assert assembly_status(before, after.replace("s30, s2", "s30, s1")) == REFUTED
    assert assembly_status(before, after.replace("s30, s4", "s31, s4")) == REFUTED
    assert assembly_edited(before, "v9, s4, 1", "v9, s4, 1; v_mov_b32 v9, 0") == REFUTED


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("v_perm", "v_perm", PROVED),
        ("0x7fff0000", "0x7fff", REFUTED),
        ("v7, v2, vcc", "v2, v7, vcc", REFUTED),
        ("0x7060302", "0x7060100", REFUTED),
        ("0x7060302", "0x7060301", REFUTED),
        ("v4, v4, v3", "v4, v3, v4", REFUTED),
        ("_d16_hi", "", REFUTED),
    ],
)
def test_a_high_half_may_be_chosen_where_it_lies(old, new, expected):
    start = "v_not_b32 v1, v0; v_bfrev_b32 v2, v0; v_cmp_o_f32 vcc, v0, v0"
    choose = """v_cndmask_b32 v3, v7, v1, vcc; v_cndmask_b32 v4, v7, v2, vcc
        v_perm_b32 v4, v4, v3, s9; ds_write_b32 v0, v4"""
    before = f"""{start}; v_mov_b32 v7, 0x7fff; s_mov_b32 s9, 0x5040100
        v_lshrrev_b32 v1, 16, v1; v_lshrrev_b32 v2, 16, v2; {choose}; ds_write_b16 v0, v3"""
    after = f"""{start}; v_mov_b32 v7, 0x7fff0000; s_mov_b32 s9, 0x7060302
        {choose}; ds_write_b16_d16_hi v0, v3"""
    assert assembly_status(before, after.replace(old, new), "gfx942") == expected
    assert assembly_status(before.replace("16, v1", "15, v1"), after, "gfx942") == REFUTED
