"""The load-wait rule."""

import pytest

from mirtools.check.lint import lint_code
from mirtools.target.assembly import parse_code


def findings(text, cpu):
    return [
        (finding.severity, finding.instr.line, finding.message)
        for finding in lint_code(parse_code(text.replace("; ", "\n"), cpu=cpu))
        if finding.rule == "load-wait"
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
