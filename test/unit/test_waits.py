"""Each rule about waits: lint finds the fault, and `insert_waits` adds exactly the stated wait."""

import pytest
from support import function_of

from mirtools.check.lint.waits import check_waits
from mirtools.mir import MirError
from mirtools.passes.lower.waits import drop_replay_waits, insert_waits
from mirtools.target.assembly import parse_code
from mirtools.target.issued import IssuedCode

EXPERT = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"
WRITE, OTHER, EXP = "v_mov_b32 v2, 0", "v_mov_b32 v9, 0", "v_exp_f32 v12, v13"
WMMA = "v_wmma_f32_16x16x32_f16 v[32:39], v[16:23], v[24:31], v[32:39]"
SCALED = "v_wmma_scale_f32_16x16x128_f8f6f4 v[40:47], v[48:63], v[64:79], v[40:47], v80, v81"
COPY = "global_load_async_to_lds_b32 v2, v[0:1], off"
TENSOR = "tensor_load_to_lds s[0:3], s[4:11]"
LOAD, STORE = "global_load_b32 v3, v2, s[0:1]", "global_store_b32 v4, v5, s[2:3]"
READ, PUT = "ds_load_b32 v6, v2", "ds_store_b32 v7, v8"
BARRIER = "s_barrier_signal -1; s_barrier_wait -1"
DMA = "buffer_load_dword v0, s[0:3], 0 offen lds"
LOAD_9, STORE_9 = "global_load_dword v3, v2, s[0:1]", "global_store_dword v4, v5, s[2:3]"

# `[counter n]` stands where a wait is missing.
GFX1250 = [
    ("expert-wait", f"{EXPERT}; {WRITE}; [va_vdst 0]; {READ}"),
    ("expert-wait", f"{EXPERT}; {WRITE}; {OTHER}; {EXP}; [va_vdst 1]; {READ}"),
    ("expert-wait", f"{EXPERT}; {WRITE}; {f'{OTHER}; ' * 20}[va_vdst 14]; {READ}"),
    ("expert-wait", f"{EXPERT}; {WMMA}; {OTHER}; [va_vdst 0]; ds_load_b32 v16, v2"),
    ("expert-wait", f"{EXPERT}; {WMMA}; {SCALED}; [va_vdst 2]; ds_store_b32 v2, v32"),
    (
        "expert-wait",
        f"{EXPERT}; {WMMA}; v_mov_b32 v32, 0; {OTHER}; [va_vdst 1]; ds_load_b32 v6, v32",
    ),
    ("expert-wait", f"{EXPERT}; {READ}; {PUT}; {STORE}; [vm_vsrc 1]; {WRITE}"),
    ("copy-wait", f"{EXPERT}; {WRITE}; {TENSOR}; [va_vdst 0]; {COPY}; s_wait_asynccnt 0"),
    ("copy-wait", f"{EXPERT}; {COPY}; [vm_vsrc 0]; {WRITE}"),
    ("", f"{WRITE}; {READ}; {WRITE}"),
    ("", f"{EXPERT}; {READ}; s_wait_dscnt 0; {WRITE}; v_mov_b32 v3, v2"),
    ("", f"{EXPERT}; {COPY}; s_wait_asynccnt 0; {WRITE}"),
    ("replay-wait", f"{LOAD}; {STORE}; [xcnt 1]; {WRITE}"),
    ("replay-wait", f"{STORE}; [xcnt 0]; s_mov_b32 exec_lo, 0"),
    (
        "replay-wait",
        "s_load_b32 s4, s[0:1], 0; s_load_b32 s5, s[2:3], 0; [xcnt 0]; s_mov_b32 s0, 0",
    ),
    ("replay-wait", f"{LOAD}; [xcnt 0]; global_atomic_add_u32 v4, v5, s[2:3]"),
    ("", f"{LOAD}; s_wait_loadcnt 0; {WRITE}"),
    ("", f"{LOAD}; s_set_vgpr_msb 0; {WRITE}"),
    ("", f"{LOAD}; {BARRIER}; {WRITE}"),
    ("", f"{LOAD}; s_load_b32 s4, s[2:3], 0; {WRITE}"),
    ("load-wait", "s_barrier_signal_isfirst -1; [kmcnt 0]; s_cselect_b32 s0, 1, 0"),
    ("", "s_barrier_signal_isfirst -1; s_barrier_wait -1; s_cselect_b32 s0, 1, 0"),
    ("tensor-wait", f"{TENSOR}; [tensorcnt 10]; {TENSOR}"),
    ("tensor-wait", f".L1:; [tensorcnt 10]; {TENSOR}; s_cbranch_scc1 .L1"),
    ("", f"{TENSOR}; s_wait_tensorcnt 3; {TENSOR}"),
    ("cache-wait", f"global_inv scope:SCOPE_DEV; [loadcnt 0]; {LOAD}"),
    ("cache-wait", f"{STORE}; [storecnt 0]; global_wb scope:SCOPE_SYS; s_wait_storecnt 0"),
    ("cache-wait", f"global_wb scope:SCOPE_DEV; [storecnt 0]; {STORE}"),
    ("", f"global_inv scope:SCOPE_SE; {LOAD}"),
    ("lds-copy-wait", f"{COPY}; [asynccnt 0]; {READ}"),
    ("lds-copy-wait", f"{TENSOR}; [tensorcnt 0]; {BARRIER}; {READ}"),
    ("", f"{COPY}; {COPY}; s_wait_asynccnt 1; {READ}"),
    ("", f"s_cbranch_execz .L1; {COPY}; .L1:; s_wait_asynccnt 0; {BARRIER}; {COPY}; {READ}"),
    ("barrier-wait", f"{PUT}; [dscnt 0]; {BARRIER}; {READ}"),
]
GFX9 = [
    ("load-wait", f"{LOAD_9}; buffer_inv sc1; [vmcnt 0]; v_mov_b32 v0, v3"),
    ("load-wait", f"{LOAD_9}; {DMA}; {STORE_9}; [vmcnt 2]; v_mov_b32 v0, v3"),
    ("load-wait", f"{LOAD_9}; flat_store_dword v[0:1], v2; [vmcnt 0]; v_mov_b32 v0, v3"),
    ("cache-wait", f"buffer_wbl2 sc1; [vmcnt 0]; {STORE_9}"),
    ("lds-copy-wait", f"{DMA}; [vmcnt 0]; ds_read_b32 v1, v2"),
    (
        "barrier-wait",
        ".L1:; [lgkmcnt 0]; s_barrier; ds_read_b32 v1, v2; s_waitcnt lgkmcnt(0); s_barrier;"
        " ds_write_b32 v2, v1; s_cbranch_scc1 .L1",
    ),
]


def read(text, cpu):
    lines = [line for line in text.split("; ") if line[0] != "["]
    code = parse_code("\n".join([*lines, "s_endpgm"]), cpu=cpu)
    return code.module.functions[0], code.target


def findings(function, target):
    return [(fault.severity, fault.rule) for fault in check_waits(IssuedCode(function, target))]


def outline(function, target):
    counts = map(target.hardware.counters.counts, function.walk())
    return [" ".join(f"{counter} {n}" for counter, n in wait.items()) for wait in counts]


@pytest.mark.parametrize(
    ("cpu", "rule", "text"),
    [("gfx1250", *case) for case in GFX1250]
    + [(cpu, *case) for cpu in ("gfx942", "gfx950") for case in GFX9],
)
def test_a_missing_wait_is_found_and_added(cpu, rule, text):
    function, target = read(text, cpu)
    assert findings(function, target) == ([("error", rule)] if rule else [])
    expected = outline(function, target)
    for place, line in enumerate(line for line in text.split("; ") if line[-1] != ":"):
        if line[0] == "[":
            expected.insert(place, line[1:-1])
    insert_waits(function, target)
    assert outline(function, target) == expected
    assert findings(function, target) == []
    assert insert_waits(function, target) == []


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("expert-wait", f"{EXPERT}; {WRITE}; {EXP}; s_wait_alu depctr_va_vdst(1); {READ}"),
        ("barrier-wait", f"{READ}; {BARRIER}; {PUT}"),
        ("barrier-wait", f"{PUT}; {BARRIER}"),
        ("lds-copy-wait", f"{COPY}; s_cbranch_scc1 .L1; s_wait_asynccnt 0; .L1:; {READ}"),
    ],
)
def test_a_doubt_is_a_warning(rule, text):
    assert findings(*read(text, "gfx1250")) == [("warning", rule)]


def test_a_wait_that_is_too_loose_is_tightened():
    text = f"{EXPERT}; {WRITE}; {EXP}; s_wait_alu depctr_va_vdst(1) depctr_sa_sdst(0); {READ}"
    function, target = read(text, "gfx1250")
    insert_waits(function, target)
    assert str(function.blocks[0].instructions[3]) == f"S_WAITCNT_DEPCTR {0x0F9E}"


def test_a_load_from_before_a_loop_is_waited_for_once():
    loop = f".L1:; {STORE_9}; v_add_u32 v5, v5, v3; s_cbranch_scc1 .L1"
    function, target = read(f"{LOAD_9}; {loop}", "gfx950")
    insert_waits(function, target)
    assert outline(function, target) == ["", "vmcnt 0", "", "", "", ""]


@pytest.mark.parametrize(
    ("members", "opcodes"),
    [
        ([LOAD, STORE], "WAIT CLAUSE LOAD STORE"),
        ([STORE, LOAD], "STORE WAIT LOAD"),
        ([STORE, STORE, LOAD], "CLAUSE STORE STORE WAIT LOAD"),
    ],
)
def test_no_wait_lands_in_a_clause(members, opcodes):
    clause = "; ".join([f"s_clause {len(members) - 1}", *members])
    function, target = read(f"{EXPERT}; {WRITE}; {clause}", "gfx1250")
    insert_waits(function, target)
    code = function.blocks[0].instructions[2:-1]
    assert [instr.opcode.split("_")[1].removesuffix("CNT") for instr in code] == opcodes.split()
    assert [str(instr) for instr in code if "CLAUSE" in instr.opcode] in ([], ["S_CLAUSE 1"])


@pytest.mark.parametrize(
    ("text", "stays"),
    [
        (f"{LOAD}; s_wait_xcnt 0; s_set_vgpr_msb 0; {WRITE}", False),
        (f"{LOAD}; s_set_vgpr_msb 0; {STORE}; s_wait_xcnt 1; {WRITE}", False),
        (f"{LOAD}; s_wait_xcnt 0; s_set_vgpr_msb 0; {STORE} scope:SCOPE_SYS", True),
        (f"s_set_vgpr_msb 0; {LOAD}; s_wait_xcnt 0; {WRITE}; s_set_vgpr_msb 0", True),
    ],
)
def test_a_switch_stands_in_for_a_wait_for_replay(text, stays):
    function, target = read(text, "gfx1250")
    drop_replay_waits(function, target)
    assert any(outline(function, target)) == stays
    assert findings(function, target) == []


def test_a_soft_wait_stays_where_the_back_edge_needs_it():
    body = """
        bb.0:
          S_WAITCNT_soft 112
        bb.1:
          S_WAITCNT_soft 112
          S_BARRIER
          GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec
          S_CBRANCH_SCC1 %bb.1, implicit $scc
    """
    function, target = function_of(body, "gfx950")
    insert_waits(function, target)
    assert outline(function, target) == ["vmcnt 0", "", "", ""]


def test_a_callee_waits_as_it_starts_and_before_it_returns():
    body = """
        $vgpr0 = DS_READ_B32_gfx9 $vgpr1, 0, 0, implicit $exec
        S_SETPC_B64_return $sgpr30_sgpr31
    """
    function, target = function_of(
        body, "gfx950", "machineFunctionInfo: {isEntryFunction: false}\n"
    )
    insert_waits(function, target)
    assert outline(function, target) == ["vmcnt 0 lgkmcnt 0", "", "lgkmcnt 0", ""]


def test_nothing_is_in_flight_around_an_unknown_access():
    function, target = read(f"{LOAD}; global_load_novel v9, v[0:1]; {OTHER}", "gfx1250")
    insert_waits(function, target)
    waits = " ".join(outline(function, target))
    assert waits.count("loadcnt 0") == 2
    assert "dscnt 0" in waits


def test_a_sync_that_names_no_traffic_is_refused():
    with pytest.raises(MirError, match="this SYNC names no traffic"):
        insert_waits(*function_of("SYNC .reads, 0"))
