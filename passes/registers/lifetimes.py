"""Which halves of which registers are live, counting the lanes that a write leaves alone.

A write under a partial EXEC keeps the old value in the inactive lanes. That matters only if those
lanes are read later: after EXEC may have grown, or by an instruction that reads across lanes. So
beside the live halves we track the *wide* ones, whose inactive lanes are live too. Only a write
under a full EXEC ends those.
"""

from mirtools.analysis.control_flow import ControlFlow
from mirtools.passes.registers.accesses import Stretch
from mirtools.passes.registers.exec_mask import ExecFacts, reads_across_lanes
from mirtools.passes.registers.operands import SGPR

Halves = dict[int, int]  # by origin; none is empty


def find_live_ins(
    timeline: list[Stretch], flow: ControlFlow, facts: ExecFacts
) -> dict[int, list[int]]:
    """The registers that are live into each block. This tells each write what it has `kept`."""
    stretches = {stretch.block.number: stretch for stretch in timeline}
    entering: dict[int, tuple[Halves, Halves]] = {number: ({}, {}) for number in stretches}
    leaving: dict[int, tuple[Halves, Halves]] = {}
    pending = list(stretches)
    while pending:
        stale: set[int] = set()
        for number in reversed(pending):
            live: Halves = {}
            wide: Halves = {}
            for successor in flow.successors[number]:
                _add(live, entering[successor][0])
                _add(wide, entering[successor][1])
            if leaving.get(number) != (live, wide):
                leaving[number] = live, wide
                entering[number] = _scan(stretches[number], dict(live), dict(wide), facts)
                stale.update(flow.predecessors[number])
        pending = list(stretches) if stale else []
    return {number: _registers_in(live) for number, (live, _) in entering.items()}


def _add(halves: Halves, more: Halves) -> None:
    for origin, mask in more.items():
        halves[origin] = halves.get(origin, 0) | mask


def _scan(stretch: Stretch, live: Halves, wide: Halves, facts: ExecFacts) -> tuple[Halves, Halves]:
    """The live and the wide halves at the top of a block, given those at its end."""
    for step in reversed(stretch.steps):
        if step.time in facts.widening:
            wide = dict(live)
        is_partial = step.time in facts.partial and step.desc.name != "IMPLICIT_DEF"
        for access in step.accesses:
            if access.replaces and (origin := access.origin) in live:
                ended = access.halves
                if origin in wide and is_partial and access.bank != SGPR:
                    ended &= ~wide[origin]
                elif origin in wide:
                    _remove(wide, origin, ended)
                _remove(live, origin, ended)
        for access in step.accesses:
            if access.writes:
                surviving = live.get(access.origin, 0) >> 2 * (access.first - access.origin)
                access.kept = surviving and surviving & (1 << 2 * access.width) - 1
        is_wide = is_partial and reads_across_lanes(step.desc)
        for access in step.accesses:
            if access.reads:
                live[access.origin] = live.get(access.origin, 0) | access.halves
                if is_wide:
                    wide[access.origin] = wide.get(access.origin, 0) | access.halves
    return live, wide


def _remove(halves: Halves, origin: int, mask: int) -> None:
    if rest := halves[origin] & ~mask:
        halves[origin] = rest
    else:
        del halves[origin]


def _registers_in(live: Halves) -> list[int]:
    """Those of which at least one half is in the set."""
    return [
        register
        for origin, mask in sorted(live.items())
        for register, digit in enumerate(f"{mask | mask >> 1:b}"[::-2], origin)
        if digit == "1"
    ]
