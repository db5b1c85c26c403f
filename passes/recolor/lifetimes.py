"""Which halves of which VGPRs are live, counting the lanes that a write leaves alone.

A write under a partial EXEC keeps the old value in the inactive lanes. That matters only if those
lanes are read later: after EXEC may have grown, or by an instruction that reads across lanes. So
beside the live halves we track the *wide* ones, whose inactive lanes are live too. Only a write
under a full EXEC ends those.
"""

from typing import NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.passes.recolor.accesses import Access, Stretch, whole_dwords
from mirtools.passes.recolor.exec_mask import ExecFacts, reads_across_lanes


class Lifetimes(NamedTuple):
    live_in: dict[int, int]  # by block number
    kept: dict[Access, int]  # for each write, the halves of its registers that outlive it


def find_lifetimes(timeline: list[Stretch], flow: ControlFlow, facts: ExecFacts) -> Lifetimes:
    stretches = {stretch.block.number: stretch for stretch in timeline}
    live_in = dict.fromkeys(stretches, 0)
    wide_in = dict.fromkeys(stretches, 0)
    kept: dict[Access, int] = {}
    pending = dict.fromkeys(stretches)
    while pending:
        number, _ = pending.popitem()
        live = wide = 0
        for successor in flow.successors[number]:
            live |= live_in[successor]
            wide |= wide_in[successor]
        entering = _scan(stretches[number], live, wide, facts, kept)
        if entering != (live_in[number], wide_in[number]):
            live_in[number], wide_in[number] = entering
            pending.update(dict.fromkeys(flow.predecessors[number]))
    return Lifetimes(live_in, kept)


def _scan(
    stretch: Stretch, live: int, wide: int, facts: ExecFacts, kept: dict[Access, int]
) -> tuple[int, int]:
    """The live and the wide halves at the top of a block, given those at its end."""
    for step in reversed(stretch.steps):
        if step.time in facts.widening:
            wide = live
        is_partial = step.time in facts.partial
        read = replaced = 0
        for access in step.accesses:
            if access.reads:
                read |= access.halves
            elif access.replaces:
                replaced |= access.halves
        if replaced:
            if not is_partial or step.desc.name == "IMPLICIT_DEF":
                wide &= ~replaced
            live = live & ~replaced | wide
        for access in step.accesses:
            if access.writes:
                kept[access] = live & whole_dwords(access.halves)
        live |= read
        if is_partial and reads_across_lanes(step.desc):
            wide |= read
    return live, wide
