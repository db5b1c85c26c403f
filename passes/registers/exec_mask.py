"""Where EXEC may hold fewer lanes than on entry, and where it may grow.

A *cover* is a few scalar registers that between them hold every lane that was on at entry. EXEC is
full where it is a cover by itself. That follows saved masks and the two sides of a branch.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.mir import Imm, Operand, Reg, RegFlag
from mirtools.passes.registers.accesses import Locator, Step, Stretch
from mirtools.passes.registers.operands import SGPR
from mirtools.target import InstrDesc

_NARROWS = re.compile(r"V_CMPX_|S_AND_SAVEEXEC_|S_AND_B\d|S_ANDN2_B\d")
_MASK_OPERATION = re.compile(r"COPY$|S_(MOV|OR|XOR|ANDN2|\w+_SAVEEXEC)_B(32|64)")
_CROSSES_LANES = re.compile(r"PERMLANE|PERMUTE|SWIZZLE|READLANE|_dpp|_TR\d*_")
_LARGEST_COVER = 3
_MOST_COVERS = 16

Mask = range  # the dwords of a register
Covers = frozenset[frozenset[Mask]]

# EXEC and VCC get numbers that no other register has.
_SPECIAL = {
    f"${name}{suffix}": range(first + low, first + high)
    for name, first in (("exec", -2), ("vcc", -4))
    for suffix, low, high in (("", 0, 2), ("_lo", 0, 1), ("_hi", 1, 2))
}


class ExecFacts(NamedTuple):
    """The times of the instructions of each kind."""

    partial: set[int]  # those that may run with some lanes off
    writers: set[int]  # those that write EXEC
    widening: set[int]  # those that may turn lanes on
    whole_wave: set[int]  # those that run in lanes which the program itself has off


@cache
def reads_across_lanes(desc: InstrDesc) -> bool:
    is_opaque = desc.name.startswith("INLINEASM")
    return is_opaque or desc.is_matrix or _CROSSES_LANES.search(desc.name) is not None


def find_exec_facts(
    timeline: list[Stretch], flow: ControlFlow, scalars: Locator, wave_size: int
) -> ExecFacts:
    facts = ExecFacts(set(), set(), set(), set())
    for stretch in timeline:
        _note_writes(stretch, facts)
    if not facts.writers:
        return facts
    tracker = _Tracker(scalars, _SPECIAL["$exec" if wave_size == 64 else "$exec_lo"])
    full = frozenset([tracker.exec])
    stretches = {stretch.block.number: stretch for stretch in timeline}
    entering = {flow.order[0]: frozenset([full])}
    stale = {flow.order[0]}
    while stale:
        for number in flow.order:
            if number not in stale:
                continue
            stale.remove(number)
            covers = entering[number]
            for step in stretches[number].steps:
                if full not in covers:
                    facts.partial.add(step.time)
                covers = tracker.after(step, covers, step.time in facts.writers)
            for successor in flow.successors[number]:
                common = covers & entering.get(successor, covers)
                if common != entering.get(successor):
                    entering[successor] = common
                    stale.add(successor)
    return facts


def _note_writes(stretch: Stretch, facts: ExecFacts) -> None:
    is_forced = False
    for step in stretch.steps:
        if is_forced:
            facts.whole_wave.add(step.time)
        for result in step.instr.operands:
            if type(result) is Reg and result.flags & RegFlag.DEF and result.name[:5] == "$exec":
                break
        else:
            continue
        facts.writers.add(step.time)
        if not _narrows(step):
            facts.widening.add(step.time)
            has_constant = any(type(operand) is Imm for operand in step.instr.operands)
            is_forced = has_constant or step.desc.name.startswith("S_NOT_")


def _narrows(step: Step) -> bool:
    name = step.desc.name
    if not _NARROWS.match(name):
        return False
    if name.startswith(("V_CMPX_", "S_AND_SAVEEXEC_")):
        return True
    result, *masks = step.instr.operands[: 2 if "ANDN2" in name else 3]
    return any(type(mask) is Reg and mask.name == getattr(result, "name", "") for mask in masks)


def _least(covers: Iterable[frozenset[Mask]]) -> Covers:
    """Without those that are large, or that contain another."""
    small = {cover for cover in covers if len(cover) <= _LARGEST_COVER}
    least = [cover for cover in small if not any(other < cover for other in small)]
    least.sort(key=lambda cover: (len(cover), sorted((mask.start, mask.stop) for mask in cover)))
    return frozenset(least[:_MOST_COVERS])


class _Tracker:
    def __init__(self, scalars: Locator, exec_mask: Mask) -> None:
        self._scalars = scalars
        self.exec = exec_mask

    def after(self, step: Step, covers: Covers, writes_exec: bool) -> Covers:
        """The covers after an instruction, given those before it."""
        if "Call" in step.desc.flags:
            return covers & {frozenset([self.exec])}
        is_operation = _MASK_OPERATION.match(step.desc.name) is not None
        if not (is_operation or writes_exec) and covers == {frozenset([self.exec])}:
            return covers
        written = [mask for mask in map(self._mask, step.instr.defs()) if mask]
        if not written:
            return covers

        def survive(masks: Iterable[Mask]) -> bool:
            return not any(a.start < b.stop and b.start < a.stop for a in masks for b in written)

        found = [cover for cover in covers if survive(cover)]
        for sources, results, beside in self._transfers(step) if is_operation else ():
            for cover in covers:
                rest = cover.difference(sources).union(beside)
                if not cover.isdisjoint(sources) and survive(rest):
                    found.append(rest.union(results))
        return frozenset(found) if not is_operation else _least(found)

    def _transfers(self, step: Step) -> list[tuple[list[Mask], list[Mask], list[Mask]]]:
        """Sources whose lanes are all in some results, or else in a source beside them."""
        name, operands = step.desc.name, step.instr.explicit_operands()
        result, *masks = map(self._mask, operands)
        sources = [mask for mask in masks if mask]
        if not result or len(result) != len(self.exec):
            return []
        if "SAVEEXEC" in name:
            transfers: list[tuple[list[Mask], list[Mask], list[Mask]]] = [
                ([self.exec], [result], [])
            ]
            if name.startswith("S_OR_"):
                transfers.append(([self.exec, *sources], [self.exec], []))
            elif name.startswith("S_ANDN2_"):
                transfers.append(([self.exec, *sources], [self.exec, result], []))
            return transfers
        if name.startswith(("COPY", "S_MOV_", "S_OR_")):
            return [(sources, [result], [])]
        if len(sources) < 2:
            return []
        one, other = sources
        mirrored = [([other], [result], [one])] if name.startswith("S_XOR_") else []
        return [([one], [result], [other]), *mirrored]

    def _mask(self, operand: Operand) -> Mask | None:
        if type(operand) is not Reg:
            return None
        span = self._scalars.span(operand)
        if span and span.bank == SGPR:
            return range(span.first, span.stop)
        return _SPECIAL.get(operand.name)
