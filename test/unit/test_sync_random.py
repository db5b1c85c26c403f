"""Lift, reorder at random and lower: nothing may finish later than it could be seen to.

The judge runs both versions along the same path, with every access as late as its waits allow.
"""

import random

import pytest

from mirtools.analysis import Analyses
from mirtools.check.lint.waits import check_waits
from mirtools.passes.lower.accesses import describe_accesses
from mirtools.passes.lower.waits import insert_waits, lift_waits
from mirtools.target.assembly import parse_code
from mirtools.target.issued import IssuedCode

# For each kind of access: its text and its counter.
KINDS = {
    "gfx950": {
        "load": ("global_load_dwordx4 v[{r}:{r}+3], v[100:101], off offset:{n}", "vmcnt"),
        "store": ("global_store_dword v[100:101], v{r}, off offset:{n}", "vmcnt"),
        "copy": ("buffer_load_dword v100, s[0:3], 0 offen offset:{n} lds", "vmcnt"),
        "read": ("ds_read_b128 v[{r}:{r}+3], v100 offset:{n}", "lgkmcnt"),
        "write": ("ds_write_b32 v100, v{r} offset:{n}", "lgkmcnt"),
        "barrier": ("s_barrier", ""),
    },
    "gfx1250": {
        "load": ("global_load_b128 v[{r}:{r}+3], v[100:101], off offset:{n}", "loadcnt"),
        "store": ("global_store_b32 v[100:101], v{r}, off offset:{n}", "storecnt"),
        "copy": ("global_load_async_to_lds_b32 v102, v[100:101], off offset:{n}", "asynccnt"),
        "read": ("ds_load_b128 v[{r}:{r}+3], v100 offset:{n}", "dscnt"),
        "write": ("ds_store_b32 v100, v{r} offset:{n}", "dscnt"),
        "barrier": ("s_barrier_signal -1", ""),
    },
}
# What each kind of instruction could tell has not finished.
SEES = {
    "load": {"store"},
    "read": {"copy"},
    "write": {"load", "store", "copy"},
    **{kind: {"load", "store", "copy", "read", "write"} for kind in ("store", "copy", "barrier")},
}
BLOCKS = 4


def program(rng, cpu):
    """Its text, and the kind of the access on each line."""
    lines, kinds = [], {}
    for number in range(BLOCKS):
        lines.append(f".L{number}:")
        for _ in range(rng.randrange(12)):
            kind = rng.choice([*KINDS[cpu], "load", "load", "read", "read", "use"])
            register = 4 * rng.randrange(16)
            if kind == "use":
                lines.append(f"v_mov_b32 v{rng.randrange(70, 90)}, v{register}")
                continue
            text, counter = KINDS[cpu][kind]
            lines.append(text.format(r=register, n=len(lines)))
            kinds[len(lines)] = kind
            if counter and rng.random() < 0.4:
                wait = f"s_waitcnt {counter}({{}})" if cpu == "gfx950" else f"s_wait_{counter} {{}}"
                lines.append(wait.format(rng.choice([0, 1, 1, 2, 3])))
        lines.append(f"s_cbranch_scc1 .L{rng.randrange(1, BLOCKS + 1)}")
    return "\n".join([*lines, f".L{BLOCKS}:", "s_endpgm"]), kinds


def finished_at_each_access(function, target, kinds, seed):
    """An access is its line and the number of blocks run before it."""
    rng, code = random.Random(seed), IssuedCode(function, target)
    queues, finished, seen = {}, set(), {}
    place = 0
    for step in range(10):
        for item in code.blocks[place]:
            for counter, count in target.hardware.counters.counts(item.instr).items():
                queue = queues.get(counter, [])
                while len(queue) > count:
                    finished.add(queue.pop(0))
            kind = kinds.get(item.instr.line)
            if kind and not item.desc.name.startswith("S_WAIT"):
                seen[item.instr.line, step] = {x for x in finished if kinds[x[0]] in SEES[kind]}
                queues.setdefault(KINDS[target.cpu][kind][1], []).append((item.instr.line, step))
        if not code.successors[place]:
            break
        place = rng.choice(code.successors[place])
    return seen


def shuffle(function, target, rng):
    analyses = Analyses(function, target)
    for block in function.blocks:
        for region in analyses.regions(block):
            graph, order = analyses.dependences(region), []
            while len(order) < len(graph):
                ready = [
                    node
                    for node, edges in enumerate(graph.predecessors)
                    if node not in order and all(edge.before in order for edge in edges)
                ]
                order.append(rng.choice([ready[-1], rng.choice(ready)]))
            analyses.reorder(region, order)


@pytest.mark.parametrize("cpu", KINDS)
def test_what_had_finished_still_has(cpu):
    rng, moved = random.Random(5), 0
    for _ in range(60):
        text, kinds = program(rng, cpu)
        code = parse_code(text, cpu=cpu)
        before, target = code.module.functions[0], code.target
        after = before.clone()
        describe_accesses(after, target)
        lift_waits(after, target)
        shuffle(after, target, rng)
        insert_waits(after, target)
        faults = check_waits(IssuedCode(after, target))
        assert {f.rule for f in faults if f.severity == "error"} <= {"lds-copy-wait"}, text
        for seed in range(8):
            was, now = (finished_at_each_access(f, target, kinds, seed) for f in (before, after))
            assert all(was[access] <= now[access] for access in was), text
        moved += list(was) != list(now)
    assert moved > 20


def test_a_wait_finishes_on_one_path_what_it_leaves_on_the_other():
    copy, load = (KINDS["gfx950"][kind][0].format(r=0, n=0) for kind in ("copy", "load"))
    paths = ["s_cbranch_scc1 .L1", copy, load, load, "s_branch .L2", ".L1:", copy, copy, ".L2:"]
    code = parse_code("\n".join([*paths, "s_waitcnt vmcnt(2)", "s_barrier"]), cpu="gfx950")
    [function] = code.module.functions
    lift_waits(function, code.target)
    assert "SYNC .copies, 0" in map(str, function.walk())
