"""Find instructions that follow another too closely, on any path, and pad them with nops.

`hazard_rules` has the distances. llc 22 pads most of these hazards itself, but not all.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mirtools.mir import Imm, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target.copy_waits import add_missing_waits
from mirtools.target.description import Target
from mirtools.target.footprint import spell_registers
from mirtools.target.hazard_rules import (
    Access,
    Guard,
    Unit,
    accessed,
    chained_gap,
    guards_of,
    slots_filled,
    unit_of,
)
from mirtools.target.issued import Issued, IssuedCode

_MAX_NOP_WAIT_STATES = 8


class Hazard(NamedTuple):
    """`second` breaks a guard of `first`, with only `distance` slots filled by those `between`."""

    first: Issued
    second: Issued
    guard: Guard  # cut down to the registers that the two share
    distance: int
    between: tuple[MachineInstr, ...]

    @property
    def missing(self) -> int:
        return self.guard.gap - self.distance

    def describe(self, target: Target) -> str:
        guard, first = self.guard, self.first
        kind = "a WMMA" if first.desc.is_wmma else "an MFMA" if first.desc.is_mfma else "a VALU"
        if "TRANS" in first.desc.flags:
            kind = "a transcendental"
        slot = "vector instruction" if target.hardware.has_wmma else "wait state"
        return (
            f"{guard.access.value} {spell_registers(guard.registers)}, {guard.role} of {kind}, "
            f"after {self.distance} of the {guard.gap} {slot}{'s' * (guard.gap > 1)} "
            "that must lie between"
        )


class _Step(NamedTuple):
    item: Issued
    unit: Unit
    slots: int
    touched: int


def find_hazards(code: IssuedCode) -> dict[MachineInstr, list[Hazard]]:
    """The hazards of each instruction that has any."""
    target = code.target
    blocks = [
        [
            _Step(item, unit_of(item.desc), slots, item.reads | item.writes)
            for item in block
            if (slots := slots_filled(item, target)) or "Call" in item.desc.flags
        ]
        for block in code.blocks
    ]
    found = defaultdict(list)
    for place, steps in enumerate(blocks):
        for index, step in enumerate(steps):
            if guards := guards_of(step.item, target):
                for hazard in _follow(code, blocks, place, index, guards):
                    found[hazard.second.instr].append(hazard)
    return dict(found)


def _follow(
    code: IssuedCode, blocks: list[list[_Step]], place: int, index: int, guards: list[Guard]
) -> Iterator[Hazard]:
    """Walk every path from an instruction for as far as its guards reach."""
    first = blocks[place][index].item
    reach = max(guard.gap for guard in guards)
    is_matrix = first.desc.is_matrix
    seen = set()
    paths: list[tuple[int, int, int, int, tuple[MachineInstr, ...]]]
    paths = [(place, index + 1, 0, first.reads | first.writes, ())]
    while paths:
        place, start, distance, watched, between = paths.pop()
        for item, unit, slots, touched in blocks[place][start : start + reach]:
            if touched & watched:
                for guard in guards:
                    if unit in guard.units and distance < guard.gap:
                        broken = _break(first, item, guard, watched, code.target)
                        if broken and distance < broken.gap:
                            yield Hazard(first, item, broken, distance, between)
                if is_matrix and unit is unit_of(first.desc):
                    watched &= ~_taken_over(first, item)
            distance += slots
            if distance >= reach or "Call" in item.desc.flags:
                break
            between += (item.instr,)
        else:
            for successor in code.successors[place]:
                if (successor, distance, watched) not in seen:
                    seen.add((successor, distance, watched))
                    paths.append((successor, 0, distance, watched, between))


def _break(first: Issued, item: Issued, guard: Guard, watched: int, target: Target) -> Guard | None:
    registers = accessed(item, guard.access)
    shared = registers & guard.registers & watched
    if not shared:
        return None
    if guard.access is Access.ACCUMULATE and registers == first.writes:
        guard = guard._replace(gap=chained_gap(first, item, target))
    return guard._replace(registers=shared)


def _taken_over(first: Issued, later: Issued) -> int:
    """Matrix instructions run in order, so a later one's guards replace an earlier one's."""
    read = later.registers("src2") if later.desc.is_mfma else later.reads
    return later.writes | read & ~first.writes


def pad_hazards(function: MachineFunction, target: Target) -> list[tuple[MachineInstr, str]]:
    """Put nops or a wait before each instruction that has a hazard. Returns those, and why."""
    padded = add_missing_waits(function, target)
    # Of equally short paths through a block only one is reported, so a second round may find more.
    while hazards := find_hazards(IssuedCode(function, target)):
        added: dict[MachineInstr, int] = {}
        for block in function.blocks:
            for instr in [instr for instr in block.walk() if instr in hazards]:
                missing, worst = max(
                    ((_still_missing(hazard, added), hazard) for hazard in hazards[instr]),
                    key=lambda pair: pair[0],
                )
                if missing > 0:
                    added[instr] = missing
                    block.insert_before(instr, *_nops(instr, missing, target))
                    padded.append((instr, worst.describe(target)))
    return padded


def _still_missing(hazard: Hazard, added: dict[MachineInstr, int]) -> int:
    return hazard.missing - sum(added.get(instr, 0) for instr in hazard.between)


def _nops(anchor: MachineInstr, slots: int, target: Target) -> list[MachineInstr]:
    if target.hardware.has_wmma:
        nops = [anchor.derive("V_NOP_e32", [Reg("$exec", RegFlag.IMPLICIT)]) for _ in range(slots)]
    else:
        nops = [
            anchor.derive("S_NOP", [Imm(min(left, _MAX_NOP_WAIT_STATES) - 1)])
            for left in range(slots, 0, -_MAX_NOP_WAIT_STATES)
        ]
    for nop in nops:
        nop.flags = ()
    return nops
