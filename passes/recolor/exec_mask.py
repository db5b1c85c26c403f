"""Where EXEC may hold fewer lanes than on entry, and where it may grow.

EXEC is known to be full again only once a copy of the full mask has been moved or ORed back.
"""

import re
from functools import cache
from typing import NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.mir import Imm, Reg
from mirtools.passes.recolor.accesses import Step, Stretch
from mirtools.target import InstrDesc, Target

_EXEC = "$exec_lo"
_NARROWS = re.compile(r"V_CMPX_|S_AND_SAVEEXEC_|S_AND_B\d|S_ANDN2_B\d")
_COPIES = re.compile(r"COPY$|S_MOV_B32|S_OR_B32")
_CROSSES_LANES = re.compile(r"PERMLANE|PERMUTE|SWIZZLE|READLANE|_dpp")


class ExecFacts(NamedTuple):
    """The times of the instructions of each kind."""

    partial: set[int]  # those that may run with some lanes off
    widening: set[int]  # those that may turn lanes on
    whole_wave: set[int]  # those that run in lanes which the program itself has off


@cache
def reads_across_lanes(desc: InstrDesc) -> bool:
    is_opaque = desc.name.startswith("INLINEASM")
    return is_opaque or desc.is_wmma or _CROSSES_LANES.search(desc.name) is not None


def find_exec_facts(timeline: list[Stretch], flow: ControlFlow, target: Target) -> ExecFacts:
    facts = ExecFacts(set(), set(), set())
    for stretch in timeline:
        _note_writes(stretch, facts)
    if not any(_writes_exec(step) for stretch in timeline for step in stretch.steps):
        return facts
    stretches = {stretch.block.number: stretch for stretch in timeline}
    full_in = {flow.order[0]: frozenset([_EXEC])}
    pending = [flow.order[0]]
    while pending:
        number = pending.pop()
        full = full_in[number]
        for step in stretches[number].steps:
            if _EXEC not in full:
                facts.partial.add(step.time)
            full = _full_after(step, full, target)
        for successor in flow.successors[number]:
            common = full & full_in.get(successor, full)
            if common != full_in.get(successor):
                full_in[successor] = common
                pending.append(successor)
    return facts


def _writes_exec(step: Step) -> bool:
    return any(result.name.startswith("$exec") for result in step.instr.defs())


def _note_writes(stretch: Stretch, facts: ExecFacts) -> None:
    is_forced = False
    for step in stretch.steps:
        if is_forced:
            facts.whole_wave.add(step.time)
        if _writes_exec(step) and not _narrows(step):
            facts.widening.add(step.time)
            has_constant = any(type(operand) is Imm for operand in step.instr.operands)
            is_forced = has_constant or step.desc.name.startswith("S_NOT_")


def _narrows(step: Step) -> bool:
    name = step.desc.name
    if not _NARROWS.match(name):
        return False
    if name.startswith(("V_CMPX_", "S_AND_SAVEEXEC_")):
        return True
    masks = step.instr.operands[1:2] if "ANDN2" in name else step.instr.operands[1:3]
    return any(type(mask) is Reg and mask.name == _EXEC for mask in masks)


def _full_after(step: Step, full: frozenset[str], target: Target) -> frozenset[str]:
    """The registers that hold the full mask after an instruction, given those before it."""
    if "Call" in step.desc.flags:
        return full & {_EXEC}
    results = step.instr.defs()
    after = full
    for result in results:
        written = target.register(result.name)
        if written and not written.is_vector:
            after -= {name for name in after if written.overlaps(target.register(name) or written)}
    if not results or results[0].name.startswith("$vgpr"):
        return after
    if "_SAVEEXEC_B32" in step.desc.name and _EXEC in full:
        return after | {results[0].name}
    if _COPIES.match(step.desc.name) and _reads_any(step, full):
        return after | {results[0].name}
    return after


def _reads_any(step: Step, names: frozenset[str]) -> bool:
    return any(use.name in names and not use.is_implicit for use in step.instr.uses())
