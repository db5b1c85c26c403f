"""The load-wait rule, with llc's wait insertion as the oracle."""

import random

import pytest
from support import llc, mir_text

from mirtools.check.lint import lint_code, lint_function
from mirtools.target.assembly import parse_code

EXEC = "implicit $exec"
ADDRESS = "$vgpr20_vgpr21, 0, 0, implicit $exec"


def random_function(rng):
    def instruction():
        a, b = (f"$vgpr{rng.randrange(8)}" for _ in range(2))
        scalar = f"$sgpr{rng.randrange(4, 6)}"
        return rng.choice(
            [
                f"{a} = GLOBAL_LOAD_DWORD {ADDRESS}",
                f"{a} = GLOBAL_LOAD_DWORD {ADDRESS}",
                f"$vgpr2_vgpr3 = GLOBAL_LOAD_DWORDX2 {ADDRESS}",
                f"GLOBAL_STORE_DWORD $vgpr20_vgpr21, {a}, 0, 0, {EXEC}",
                f"{a} = GLOBAL_ATOMIC_ADD_RTN $vgpr20_vgpr21, {b}, 0, 1, {EXEC}",
                f"{a} = DS_READ_B32_gfx9 {b}, 0, 0, {EXEC}",
                f"{a} = DS_READ_B32_gfx9 $vgpr20, 0, 0, {EXEC}",
                f"DS_WRITE_B32_gfx9 $vgpr20, {a}, 0, 0, {EXEC}",
                f"{a} = V_MOV_B32_e32 {b}, {EXEC}",
                f"{a} = V_MOV_B32_e32 {scalar}, {EXEC}",
                f"{scalar} = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0",
                f"{a} = FLAT_LOAD_DWORD {ADDRESS}, implicit $flat_scr",
            ]
        )

    lines = []
    for number in range(3):
        lines += [f"bb.{number}:", *("  " + instruction() for _ in range(rng.randrange(7)))]
        lines.append(f"  S_CBRANCH_SCC1 %bb.{rng.randrange(1, 4)}, implicit $scc")
    return "\n".join([*lines, "bb.3:", "  S_ENDPGM 0"])


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_llc_waits_enough_and_most_of_its_waits_are_missed_when_removed(cpu):
    rng = random.Random(3)
    header = "machineFunctionInfo:\n  isEntryFunction: true\n"
    text = "".join(mir_text(random_function(rng), f"f{n}", header) for n in range(150))
    code = parse_code(llc(text, cpu, "-x=mir", "-run-pass=si-insert-waitcnts"), cpu=cpu)
    assert lint_code(code) == []
    waits = noticed = 0
    for function in code.module.functions:
        for block in function.blocks:
            whole = block.instructions
            for wait in whole:
                if wait.opcode.startswith("S_WAIT") and wait.opcode != "S_WAIT_XCNT":
                    block.instructions = [instr for instr in whole if instr is not wait]
                    waits += 1
                    noticed += bool(lint_function(function, code.target))
            block.instructions = whole
    # llc also waits between two LDS loads of one register, and twice where a loop needs once.
    assert waits > 250
    assert noticed > 0.8 * waits


def findings(text, cpu):
    return [
        (finding.severity, finding.instr.line, finding.message)
        for finding in lint_code(parse_code(text.replace("; ", "\n"), cpu=cpu))
    ]


LOAD = "global_load_b32 v{}, v[8:9], off"
LOAD_950 = "global_load_dword v{}, v[8:9], off"
USE = "v_mov_b32 v7, v0"


@pytest.mark.parametrize(
    ("cpu", "load", "later", "counter", "count"),
    [
        ("gfx1250", LOAD.format(0), LOAD.format(1), "loadcnt", 1),
        ("gfx1250", LOAD.format(0), "global_store_b32 v[8:9], v1, off", "loadcnt", 0),
        ("gfx1250", LOAD.format(0), "global_load_async_to_lds_b32 v1, v[8:9], off", "loadcnt", 0),
        ("gfx1250", "ds_load_b32 v0, v8", "ds_store_b32 v8, v9", "dscnt", 1),
        ("gfx950", LOAD_950.format(0), "global_store_dword v[8:9], v1, off", "vmcnt", 1),
        ("gfx950", "ds_read_b32 v0, v8", "s_load_dword s4, s[0:1], 0", "lgkmcnt", 0),
        ("gfx950", LOAD_950.format(0), "; ".join([LOAD_950.format(1)] * 20), "vmcnt", 20),
    ],
)
def test_the_count_that_is_needed(cpu, load, later, counter, count):
    wait = f"s_wait_{counter} {{}}" if cpu == "gfx1250" else f"s_waitcnt {counter}({{}})"
    text = f"{load}; {later}; {wait}; {USE}"
    assert findings(text.format(count), cpu) == []
    [(severity, _, message)] = findings(text.format(count + 1), cpu)
    assert severity == "error"
    assert (
        message == f"reads v0 while a load of it may be in flight; wait for {counter} {count} first"
    )


def test_scalar_loads_finish_in_any_order():
    text = "s_load_b32 s4, s[0:1], 0; s_load_b32 s5, s[0:1], 4; s_wait_kmcnt {}; s_mov_b32 s4, 0"
    assert findings(text.format(0), "gfx1250") == []
    assert "overwrites s4" in findings(text.format(1), "gfx1250")[0][2]


def test_only_gfx950_may_load_a_register_twice_without_a_wait():
    assert findings(f"{LOAD_950.format(0)}; {LOAD_950.format(0)}", "gfx950") == []
    assert "overwrites v0" in findings(f"{LOAD.format(0)}; {LOAD.format(0)}", "gfx1250")[0][2]


def test_a_load_of_the_previous_iteration_is_in_flight():
    text = f".L1:; {USE}; {LOAD.format(0)}; s_cbranch_scc1 .L1; s_endpgm"
    assert [line for _, line, _ in findings(text, "gfx1250")] == [2]


def test_a_wait_on_one_path_is_not_enough():
    text = f"{LOAD.format(0)}; s_cbranch_scc1 .L1; s_wait_loadcnt 0; .L1:; {USE}"
    assert [line for _, line, _ in findings(text, "gfx1250")] == [5]


@pytest.mark.parametrize(
    ("wait", "severities"),
    [("s_wait_loadcnt_dscnt 0", []), ("s_wait_loadcnt 0", ["warning"]), ("s_nop 0", ["error"])],
)
def test_a_flat_load_is_in_two_queues(wait, severities):
    found = findings(f"flat_load_b32 v0, v[8:9]; {wait}; {USE}", "gfx1250")
    assert [severity for severity, _, _ in found] == severities
