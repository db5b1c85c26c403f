"""Each kind of fault is reported with its lines, and its near miss is not."""

import pytest
from handwritten import outcome

from mirtools.execute import RunOptions

STORE = "global_store_dword v1, v2, s[6:7]"
WMMA_STORE = "global_store_b32 v1, v2, s[6:7]"
LOAD = "global_load_dword v{}, v1, s[4:5]".format
WRITE, WAIT, BARRIER = "ds_write_b32 v1, v0", "s_waitcnt lgkmcnt(0)", "s_barrier"
READ_OTHER = "v_xor_b32 v3, 256, v1\nds_read_b32 v2, v3"
DMA = "v_readfirstlane_b32 s12, v1\ns_mov_b32 m0, s12\nglobal_load_lds_dword v1, s[4:5]"


def faults(*lines, **shape):
    """The kind of each, and its lines, counted from the first of those given."""
    result = outcome("\n".join(lines), **{"waves": 2, "lds": 512, **shape})
    assert result.status == ("fault" if result.faults else "clean"), result.doubt
    return [
        (fault.kind, *[place.line - 6 for place in (fault.place, fault.other) if place])
        for fault in result.faults
    ]


def test_a_register_is_used_while_its_load_is_in_flight():
    assert faults(LOAD(2), LOAD(3), "s_waitcnt vmcnt(1)", STORE) == []
    assert faults(LOAD(3), LOAD(2), "s_waitcnt vmcnt(1)", STORE) == [("load-in-flight", 4, 2)]
    assert faults(LOAD(2), "v_mov_b32 v2, 0", "s_waitcnt 0", STORE) == [("load-in-flight", 2, 1)]
    assert faults(LOAD(2), LOAD(2), "s_waitcnt vmcnt(0)", STORE) == []


def test_only_a_wait_for_zero_finishes_a_scalar_load():
    loads, use = "s_load_dword s12, s[4:5], 0\ns_load_dword s13, s[4:5], 4", "v_mov_b32 v2, s12"
    assert faults(loads, "s_waitcnt lgkmcnt(1)", use, STORE) == [("load-in-flight", 4, 1)]
    assert faults(loads, WAIT, use, STORE) == []


def test_waves_race_unless_a_wait_and_a_barrier_separate_them():
    assert faults(WRITE, WAIT, BARRIER, READ_OTHER, WAIT, STORE) == []
    assert faults(WRITE, "s_nop 0", BARRIER, READ_OTHER, WAIT, STORE) == [("lds-race", 5, 1)]
    assert faults(WRITE, WAIT, "s_nop 0", READ_OTHER, WAIT, STORE) == [("lds-race", 5, 1)]


def test_a_read_in_flight_at_a_barrier_races_with_the_next_write():
    start = WRITE, WAIT, BARRIER, READ_OTHER
    assert faults(*start, WAIT, BARRIER, WRITE, STORE) == []
    assert faults(*start, BARRIER, WRITE, WAIT, STORE) == [("lds-race", 7, 5)]


def test_waves_may_write_the_same_value_to_one_place():
    start = "v_and_b32 v3, 255, v1\nv_mov_b32 v2, 0"
    assert faults(start, "ds_write_b32 v3, v3", STORE) == []
    assert faults(start, "ds_write_b32 v3, v0", STORE) == [("lds-race", 3, 3)]


def test_a_copy_races_with_its_own_wave_until_it_is_waited_for():
    read = "ds_read_b32 v2, v1"
    assert faults(DMA, "s_waitcnt vmcnt(0)", read, WAIT, STORE) == []
    assert faults(DMA, WAIT, read, WAIT, STORE) == [("lds-race", 5, 3)]


def test_what_lies_between_a_signal_and_its_wait_is_on_both_sides():
    write, read = "ds_store_b32 v1, v0\ns_wait_dscnt 0", "v_xor_b32 v3, 128, v1\nds_load_b32 v2, v3"
    signal, wait, end = "s_barrier_signal -1", "s_barrier_wait -1", f"s_wait_dscnt 0\n{WMMA_STORE}"
    assert faults(write, signal, wait, read, end, cpu="gfx1250") == []
    assert faults(signal, write, wait, read, end, cpu="gfx1250") == [("lds-race", 6, 2)]
    assert faults(write, signal, read, wait, end, cpu="gfx1250") == [("lds-race", 5, 1)]


def test_lds_has_its_static_size_and_what_the_launch_adds():
    body = f"v_mov_b32 v2, 0\n{WRITE} offset:4", STORE
    assert faults(*body) == [("out-of-bounds", 2)]
    assert faults(*body, options=RunOptions(lds_bytes=4)) == []


def test_registers_and_scratch_end_where_the_descriptor_says():
    assert faults("v_mov_b32 v63, 0\nv_mov_b32 v2, 0", STORE) == []
    for beyond in ("v_mov_b32 v64, 0", "s_mov_b32 s40, 0", "v_accvgpr_write_b32 a0, 0"):
        assert faults(beyond, STORE) == [("descriptor", 1)]
    spill = "scratch_store_dword off, v0, off offset:8\nv_mov_b32 v2, 0"
    assert faults(spill, STORE, scratch=12) == []
    assert faults(spill, STORE, scratch=8) == [("descriptor", 1)]


def test_a_wait_for_a_barrier_that_nobody_signals_is_a_deadlock():
    assert faults("s_barrier_wait -1", WMMA_STORE, cpu="gfx1250") == [("deadlock", 1)]


def test_a_wave_that_polls_lds_lets_the_others_run():
    poll = f"""
        v_mov_b32 v3, 0\nv_mov_b32 v4, 1\nds_write_b32 v3, v3\n{WAIT}\n{BARRIER}\nds_add_u32 v3, v4
        s_mov_b64 exec, 1
        1:\nds_add_rtn_u32 v2, v3, v3\n{WAIT}\nv_cmp_gt_u32 vcc, {{}}, v2\ns_cbranch_vccnz 1b"""
    assert faults(poll.format(128), STORE) == []
    assert [kind for kind, _ in faults(poll.format(129), STORE)] == ["deadlock"]


def test_what_was_never_written_may_not_reach_a_store_or_an_address():
    assert faults(STORE) == [("unstable", 1)]
    assert faults("global_store_dword v[4:5], v0, off") == [("out-of-bounds", 1)]


@pytest.mark.parametrize(
    ("cpu", "shift", "read", "ways"),
    [
        ("gfx950", 4, "ds_read_b128 v[4:7]", 1),
        ("gfx950", 8, "ds_read_b128 v[4:7]", 16),
        ("gfx942", 8, "ds_read_b128 v[4:7]", 8),
        ("gfx942", 3, "ds_read_b32 v4", 2),
        ("gfx942", 31, "ds_read_b32 v4", 1),
        ("gfx1250", 3, "ds_load_b32 v4", 1),
        ("gfx1250", 5, "ds_load_b128 v[4:7]", 2),
    ],
)
def test_bank_conflicts_follow_from_the_addresses(cpu, shift, read, ways):
    body = f"v_lshlrev_b32 v3, {shift}, v0\nv_and_b32 v3, 0xffff, v3\n{read}, v3"
    (measured,) = outcome(body, cpu=cpu).bank_conflicts[0]
    assert (measured.place.line, measured.ways, measured.factor) == (9, ways, ways)
