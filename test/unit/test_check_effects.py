"""The checker on memory, waits, switches and calls: what it accepts, and near misses."""

import pytest
from check_pairs import ADD, PROVED, REFUTED, UNDECIDED, edited, expand, status, swapped, verdict
from support import mir_text

from mirtools.check.equivalence import check_modules
from mirtools.mir import MirError, parse_mir


def lds_load(result, place="", address="v0", offset=0):
    return (
        f"{result} = DS_READ_B32_gfx9 {address}, {offset}, 0 @X :: (load (s32){place}, addrspace 3)"
    )


def lds_store(place="", address="v1", offset=0):
    return f"DS_WRITE_B32_gfx9 {address}, v2, {offset}, 0 @X :: (store (s32){place}, addrspace 3)"


GLOBAL_STORE = "GLOBAL_STORE_DWORD v[6:7], v2, 0, 0 @X :: (store (s32), addrspace 1)"
ASYNC_COPY = """GLOBAL_LOAD_ASYNC_TO_LDS_B32 v1, v[6:7], 0, 0, implicit-def $asynccnt @X, \
implicit $asynccnt :: (load store (s32), addrspace 3)"""
COPY_WAIT = "S_WAIT_ASYNCCNT 0, implicit-def $asynccnt, implicit $asynccnt"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (lds_load("v4"), lds_load("v5", address="v1"), PROVED),
        (lds_load("v4"), GLOBAL_STORE, PROVED),
        (lds_load("v4", " from %ir.p"), lds_store(" into %ir.p + 4"), PROVED),
        (lds_load("v4", " from %ir.p"), lds_store(" into %ir.p + 2"), REFUTED),
        (lds_load("v4", " from %ir.p"), lds_store(" into %ir.q + 4"), REFUTED),
        (lds_load("v4"), lds_store(address="v0", offset=4), UNDECIDED),
        (lds_load("v4"), lds_store(), REFUTED),
        (lds_store(address="v0"), lds_store(), REFUTED),
        (lds_load("v4"), "ATOMIC_FENCE 4, 2", REFUTED),
        (GLOBAL_STORE, "S_BARRIER_WAIT -1", REFUTED),
        ("v4 = V_NOT_B32_e32 v0 @X", "S_BARRIER_WAIT -1", PROVED),
        (lds_load("v4").split(" ::")[0], GLOBAL_STORE, REFUTED),
        (lds_load("v4").replace("(load", "(volatile load"), lds_load("v5"), REFUTED),
        (ASYNC_COPY, lds_load("v4"), REFUTED),
        (ASYNC_COPY, GLOBAL_STORE, REFUTED),
    ],
)
def test_accesses_keep_their_order_unless_apart(first, second, expected):
    assert swapped("{}; END v4 v5", first, second) == expected
    assert swapped("{}; END v4 v5", second, first) == expected


def test_loads_are_told_apart_by_the_stores_between_them():
    twice = f"{lds_load('v4')}; {{}}; {lds_load('v5')}; END v4 v5"
    once = f"{lds_load('v4')}; {{}}; END v4 v4"
    assert status(twice.format(GLOBAL_STORE), once.format(GLOBAL_STORE)) == PROVED
    assert status(twice.format(lds_store()), once.format(lds_store())) == REFUTED


def test_effects_may_not_come_or_go():
    assert status(f"{GLOBAL_STORE}; END v0", "END v0") == REFUTED
    assert status("END v0", f"{GLOBAL_STORE}; END v0") == REFUTED
    assert status(f"{lds_load('v4')}; END v0", "END v0") == PROVED
    assert status("END v0", f"{lds_load('v4')}; END v0") == UNDECIDED


def test_async_copies_sink_only_by_assumption():
    assumed = {"assumptions": ["async-copies-may-sink"]}
    for passed in ("S_BARRIER_WAIT -1", lds_load("v4")):
        assert swapped("{}; END v4", ASYNC_COPY, passed) == REFUTED
        assert swapped("{}; END v4", ASYNC_COPY, passed, **assumed) == PROVED
        assert swapped("{}; END v4", passed, ASYNC_COPY, **assumed) == REFUTED
    assert swapped("{}; END v4", ASYNC_COPY, COPY_WAIT, **assumed) == REFUTED
    with pytest.raises(MirError, match="not an assumption"):
        verdict(ADD, ADD, assumptions=["anything-goes"])


@pytest.mark.parametrize(
    ("cpu", "one", "zero"),
    [
        ("gfx1250", "S_WAIT_DSCNT 1", "S_WAIT_DSCNT 0"),
        ("gfx950", "S_WAITCNT 49535", "S_WAITCNT 49279"),
    ],
)
def test_waits_go_on_protecting_their_registers(cpu, one, zero):
    first, second, use = lds_load("v4"), lds_load("v5", offset=4), "v6 = V_NOT_B32_e32 v4 @X"
    before = f"{first}; {second}; {one}; {use}; {zero}; END v5 v6"
    for old, new, expected in [
        (f"{use}; {zero}", f"{zero}; {use}", PROVED),
        (f"{second}; {one}", f"{one}; {second}; {one}", PROVED),
        (f"{one}; {use}", f"{use}; {one}", REFUTED),
        (f"{first}; {second}", f"{second}; {first}", REFUTED),
        (f"{one}; ", "", REFUTED),
        (f"{use}", f"{use}; v5 = COPY v0", REFUTED),
    ]:
        assert edited(before, old, new, cpu=cpu) == expected, new


def test_an_address_survives_until_its_wait():
    template = GLOBAL_STORE + "; {}; END v6"
    assert swapped(template, "S_WAIT_XCNT 0", "v6 = V_MOV_B32_e32 0 @X") == REFUTED
    assert swapped(template, "S_WAIT_XCNT 0", "v8 = V_MOV_B32_e32 0 @X") == PROVED


def test_nops_may_be_merged_but_not_lost():
    before = "v1 = V_NOT_B32_e32 v0 @X; S_NOP 1; S_NOP 2; v2 = V_NOT_B32_e32 v1 @X; END v2"
    assert edited(before, "S_NOP 1; S_NOP 2", "S_NOP 4") == PROVED
    assert edited(before, "S_NOP 1; S_NOP 2", "S_NOP 3") == REFUTED
    assert status(before, "S_NOP 1; " + before.replace("S_NOP 1; ", "")) == UNDECIDED


def switch(mode):
    return f"S_SET_VGPR_MSB {mode}, implicit-def $mode"


def test_switches_must_reach_the_registers_that_are_named():
    move = "v300 = V_MOV_B32_e32 v600 @X"
    before = f"{move}; END v300"
    assert status(before, f"{switch(0x42)}; {before}") == PROVED
    assert status(before, f"{switch(0x41)}; {before}") == REFUTED
    assert status(f"{switch(0x42)}; {before}", before) == REFUTED
    setreg = "S_SETREG_IMM32_B32 {}, 2049, implicit-def $mode, implicit $mode; " + before
    lowered = f"{switch(0x42)}; {setreg}"
    assert status(setreg.format(3), lowered.format(3 | 0x9000)) == PROVED
    assert status(setreg.format(3), lowered.format(3)) == REFUTED
    assert status(setreg.format(3), lowered.format(2 | 0x9000)) == REFUTED


def test_the_mode_is_followed_around_a_loop():
    loop = """bb.0:; v1 = V_NOT_B32_e32 v1 @X; {}; v300 = V_NOT_B32_e32 v1 @X; {}
        S_CBRANCH_SCC1 %bb.0, implicit $scc; bb.1:; END v300"""
    assert status(loop.format("", ""), loop.format(switch(0x40), switch(0x4000))) == PROVED
    assert status(loop.format("", ""), loop.format(switch(0x40), "")) == REFUTED


def test_tied_and_early_results_keep_their_registers():
    before = "v2 = V_FMAC_F32_e32 v0, v1, v2 @FP; END v2"
    assert status(before, "v3 = V_FMAC_F32_e32 v0, v1, v2 @FP; END v3") == REFUTED
    wmma = "V_WMMA_F32_16X16X32_F16_w32_threeaddr 8, v[0:7], 8, v[8:15], 8, 0, 0, 0, 0, 0 @X"
    before = f"early-clobber v[16:23] = {wmma}; END v[16:23]"
    assert edited(before, "v[16:23]", "v[24:31]") == PROVED
    assert edited(before, "v[16:23]", "v[8:15]") == REFUTED


def test_wmmas_that_reuse_a_matrix_keep_their_order():
    wmma = (
        "{0} = V_WMMA_F32_16X16X32_F16_w32_twoaddr 8, v[0:7], 8, v[8:15], 8, {0}, {1}, 0, 0, 0 @X"
    )
    for reuse, expected in ((0, PROVED), (1, UNDECIDED)):
        pair = wmma.format("v[16:23]", reuse), wmma.format("v[24:31]", 0)
        assert swapped("{}; END v16 v24", *pair) == expected


def test_finished_code_without_switches_stays_in_group_zero():
    before = "S_DELAY_ALU 0; v1 = V_NOT_B32_e32 v0 @X; END v1"
    assert edited(before, "v1", "v2") == PROVED
    assert edited(before, "v1", "v257") == REFUTED
    setreg = "S_SETREG_IMM32_B32 3, 2049, implicit-def $mode, implicit $mode; "
    assert edited(setreg + ADD, "B32 3,", f"B32 {3 | 0x1000},") == REFUTED


def test_an_indexed_operand_keeps_its_place_in_its_tuple():
    read = "v20 = V_MOVRELS_B32_e32 {}, implicit $m0 @X, implicit {}; END v20"
    before = read.format("v0", "v[0:3]")
    assert status(before, "v[4:7] = COPY v[0:3]; " + read.format("v4", "v[4:7]")) == PROVED
    assert status(before, "v1 = COPY v9; " + before) == REFUTED
    assert edited(before, ", implicit v[0:3]", "") == UNDECIDED


def test_nothing_crosses_an_unknown_opcode():
    unknown, other = "v1 = V_FUTURE 0, v0", "v2 = V_NOT_B32_e32 v3 @X"
    assert swapped("{}; END v1 v2", unknown, other) == UNDECIDED
    assert swapped(unknown + "; {}; END v1 v2 v4", other, "v4 = COPY v0") == PROVED
    assert edited(f"{unknown}; END v1", "0, v0", "v0, 0") == REFUTED


def test_calls_and_returns_use_registers_by_name():
    call = "s[30:31] = SI_CALL s[4:5], 0, csr_amdgpu, implicit v0"
    before = (
        f"v40 = COPY v1; v2 = COPY v3; v0 = COPY v2; {call}; v0 = COPY v40; SI_RETURN implicit v0"
    )
    assert edited(before, "v2", "v9") == PROVED
    assert edited(before, "v40", "v9") == REFUTED
    assert edited(before, "v0", "v9") == REFUTED
    assert edited(before, "v2", "v41") == REFUTED


def test_a_fragment_is_judged_by_the_registers_that_it_leaves():
    assert swapped("{}", "v1 = COPY v0", "v2 = COPY v0") == PROVED
    assert swapped("{}", "v1 = COPY v0", "v2 = COPY v1") == REFUTED


def test_modules_are_compared_by_name_and_frame():
    def module(*functions):
        return parse_mir("".join(mir_text(expand(ADD), *function) for function in functions))

    frame = "stack:\n  - {{ id: 0, size: {} }}\n"
    before = module(("a", ""), ("b", ""), ("c", frame.format(4)))
    after = module(("c", frame.format(8)), ("a", ""), ("d", ""))
    assert [item[:2] for item in check_modules(before, after, "gfx950")] == [
        ("a", PROVED),
        ("b", REFUTED),
        ("c", UNDECIDED),
        ("d", UNDECIDED),
    ]
