"""Rewrites that keep every wait and every value, yet take something out of a wait's cover."""

import pytest
from check_pairs import PROVED, REFUTED, UNDECIDED, edited, status, swapped

LOAD = "v3 = GLOBAL_LOAD_DWORD v[0:1], 0, 0 @X"
STORE = "GLOBAL_STORE_DWORD v[20:21], v2, 0, 0 @X"
ALL_RESULTS, ALL_BUT_ONE = "S_WAITCNT_DEPCTR 3999", "S_WAITCNT_DEPCTR 8095"
ZERO, ONE = "v2 = V_MOV_B32_e32 0 @X", "v9 = V_MOV_B32_e32 1 @X"
SCRATCH = "s32, 0, 0 @X, implicit $flat_scr :: ({} (s32), addrspace 5)"
BARRIER = "S_BARRIER_SIGNAL_IMM -1; S_BARRIER_WAIT -1"


@pytest.mark.parametrize("other", [ONE, "v9 = V_MOV_B32_e32 0 @X", "v9 = V_MOV_B32_e64 0 @X"])
def test_moves_do_not_change_sides_of_a_wait_for_the_alu(other):
    code = "{}; " + ALL_RESULTS + "; {}; " + STORE + "; END v9"
    assert status(code.format(ZERO, other), code.format(other, ZERO)) == UNDECIDED


def test_a_counted_wait_for_the_alu_goes_on_covering_its_result():
    assert swapped(f"{{}}; {ALL_RESULTS}; {STORE}; END v9", ZERO, ONE) == PROVED
    assert swapped(f"{{}}; {ALL_BUT_ONE}; {STORE}; END v9", ZERO, ONE) == UNDECIDED
    code = f"{ZERO}; {ONE}; {ALL_BUT_ONE}; {STORE}; S_ENDPGM 0"
    assert edited(code, f"{ONE}; ", "") == UNDECIDED


def test_the_address_of_a_scalar_load_survives_until_its_wait():
    code = "s0 = S_LOAD_DWORD_IMM s[4:5], 0, 0; {}; S_WAIT_KMCNT 0; END s0 s4"
    assert swapped(code, "S_WAIT_XCNT 0", "s4 = S_MOV_B32 0") == REFUTED
    assert swapped(code, "S_WAIT_XCNT 0", "s6 = S_MOV_B32 0") == PROVED


@pytest.mark.parametrize(
    ("accesses", "expected"),
    [
        (f"{LOAD}; {STORE}; S_WAIT_LOADCNT 0", REFUTED),
        (f"{STORE}; {LOAD}; S_WAIT_LOADCNT 0", PROVED),
        (f"{LOAD}; {STORE}; S_WAIT_LOADCNT 0; S_WAIT_STORECNT 0", PROVED),
    ],
)
def test_the_data_of_a_store_survive_until_it_has_read_them(accesses, expected):
    assert swapped(accesses + "; {}; END v2 v3", "S_WAIT_XCNT 0", ZERO) == expected


@pytest.mark.parametrize(
    ("producer", "wait", "user"),
    [
        ("s0 = S_SENDMSG_RTN_B32 128", "S_WAIT_KMCNT 0", "s1 = S_NOT_B32 s0 @SCC"),
        (
            "S_BARRIER_SIGNAL_ISFIRST_IMM -1 @SCC, implicit $scc",
            "S_WAIT_KMCNT 0",
            "s1 = S_CSELECT_B32 1, 0, implicit $scc",
        ),
        (
            f"{LOAD}; $m0 = S_MOV_B32 s0",
            "S_WAIT_LOADCNT 0",
            "v8 = V_MOVRELS_B32_e32 v2, implicit $m0 @X, implicit v[2:5]",
        ),
    ],
    ids=["message", "barrier", "indexed"],
)
def test_a_late_result_is_read_after_its_wait(producer, wait, user):
    assert swapped(producer + "; {}; END s1 v8", wait, user) == REFUTED


@pytest.mark.parametrize(
    ("cpu", "store", "other", "all_done", "one_left"),
    [
        (
            "gfx1250",
            "DS_WRITE_B32_gfx9 v0, v1, 0, 0 @X :: (store (s32), addrspace 3)",
            "v3 = DS_READ_B32_gfx9 v2, 0, 0 @X :: (dereferenceable invariant load (s32))",
            "S_WAIT_DSCNT 0",
            "S_WAIT_DSCNT 1",
        ),
        (
            "gfx1250",
            f"{STORE} :: (store (s32), addrspace 1)",
            "SCRATCH_STORE_DWORD_SADDR v0, " + SCRATCH.format("store"),
            "S_WAIT_STORECNT 0",
            "S_WAIT_STORECNT 1",
        ),
        (
            "gfx950",
            f"{STORE} :: (store (s32), addrspace 1)",
            "v3 = SCRATCH_LOAD_DWORD_SADDR " + SCRATCH.format("load"),
            "S_WAITCNT 3952",
            "S_WAITCNT 3953",
        ),
    ],
    ids=["lds", "two stores", "gfx950"],
)
def test_a_store_still_ends_before_a_barrier(cpu, store, other, all_done, one_left):
    barrier = BARRIER if cpu == "gfx1250" else "S_BARRIER"
    for wait, expected in ((all_done, PROVED), (one_left, REFUTED)):
        code = f"{{}}; {wait}; {barrier}; {all_done}; END v3"
        assert swapped(code, store, other, cpu=cpu) == expected


def test_a_count_beyond_its_field_is_no_longer_wait():
    assert edited("S_WAIT_STORECNT 1; S_ENDPGM 0", "CNT 1", "CNT 0") == PROVED
    assert edited("S_WAIT_STORECNT 1; S_ENDPGM 0", "CNT 1", "CNT 64") == REFUTED


def read(result, offset):
    return f"{result} = DS_READ_B32_gfx9 v3, {offset}, 0 @X :: (load (s32), addrspace 3)"


@pytest.mark.parametrize("cpu", ["gfx942", "gfx950"])
@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("S_BARRIER", REFUTED),
        ("ATOMIC_FENCE 5, 2", REFUTED),
        (
            "GLOBAL_LOAD_LDS_DWORD v[0:1], 0, 0, implicit $m0 @X :: (store (s32), addrspace 3)",
            REFUTED,
        ),
        ("DS_WRITE_B32_gfx9 v2, v6, 0, 0 @X :: (store (s32), addrspace 3)", PROVED),
    ],
    ids=["barrier", "fence", "copy", "lds store"],
)
def test_a_load_still_ends_before_what_may_overwrite_its_memory(cpu, event, expected):
    code = f"{{}}; S_WAITCNT 49535; {event}; S_WAITCNT 49279; END v4 v5"
    assert swapped(code, read("v4", 0), read("v5", 512), cpu=cpu) == expected


def test_a_fault_of_the_original_excuses_no_other():
    fault = f"{LOAD}; v9 = V_NOT_B32_e32 v3 @X"
    code = f"{fault}; {read('v4', 0)}; {{}}; END v6 v9"
    assert swapped(code, "S_WAIT_DSCNT 0", "v6 = V_NOT_B32_e32 v4 @X") == REFUTED
    assert swapped(code, "S_WAIT_DSCNT 0", "v6 = V_NOT_B32_e32 v8 @X") == PROVED


def test_code_that_needed_no_wait_may_not_come_to_need_one():
    code = f"{LOAD}; v5 = V_NOT_B32_e32 v8 @X; END v5"
    assert edited(code, "v5", "v6") == PROVED
    assert edited(code, "v5", "v3") == REFUTED
    assert edited(code, "v5", "v3", assumptions=["waits-come-later"]) == PROVED


def test_a_sync_goes_on_covering_its_accesses():
    first, second = read("v4", 0), read("v5", 512)
    code = f"{first}; {second}; SYNC .lds_reads, 1; S_BARRIER; END v4 v5"
    for old, new, expected in [
        (".lds_reads, 1", ".lds_reads, 0", PROVED),
        (f"{second}; SYNC .lds_reads, 1", f"SYNC .lds_reads, 0; {second}", PROVED),
        ("SYNC .lds_reads, 1", "S_WAITCNT 49535; SYNC .loads", PROVED),
        (".lds_reads, 1", ".lds_reads, 2", REFUTED),
        (".lds_reads, 1", ".loads, 0", REFUTED),
        ("SYNC .lds_reads, 1;", "", REFUTED),
        (f"{first}; {second}", f"{second}; {first}", REFUTED),
    ]:
        assert edited(code, old, new, cpu="gfx950") == expected, new
