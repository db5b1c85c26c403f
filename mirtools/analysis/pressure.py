"""Register pressure: how many 32-bit registers of each bank hold a live lane."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mirtools.analysis.lanes import LaneSet, RegisterLanes, count_dwords
from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag


class Pressure(NamedTuple):
    """A number of registers per bank. Special registers such as VCC are not counted."""

    vgpr: int = 0
    agpr: int = 0
    sgpr: int = 0

    @property
    def vector(self) -> int:
        return self.vgpr + self.agpr


def peak_of(pressures: Iterable[Pressure]) -> Pressure:
    """The highest pressure of each bank, wherever it occurs."""
    return Pressure(*map(max, zip(Pressure(), *pressures, strict=True)))


def pressure_of(live: LaneSet, lanes: RegisterLanes) -> Pressure:
    return _Counter(live, lanes).pressure()


def pressure_curve(
    instructions: Sequence[MachineInstr], live_after: LaneSet, lanes: RegisterLanes
) -> list[Pressure]:
    """The pressure at each instruction of a straight line, given what is live after the last.

    It is the larger of the pressures before and after the instruction. A result counts even if
    it is dead, and an early-clobber result counts together with the inputs.
    """
    counter = _Counter(live_after, lanes)
    curve = []
    for instr in reversed(instructions):
        reads, writes, discards = lanes.effects(instr)
        inputs = () if instr.opcode == "PHI" else reads
        for key, mask, _, _ in writes + inputs if _clobbers_early(instr) else writes:
            counter.change(key, add=mask)
        after = counter.pressure()
        for key, mask, _, _ in writes + discards:
            counter.change(key, remove=mask)
        for key, mask, _, _ in inputs:
            counter.change(key, add=mask)
        curve.append(Pressure(*map(max, after, counter.pressure())))
    return curve[::-1]


def allocated_registers(function: MachineFunction, lanes: RegisterLanes) -> Pressure:
    """One more than the highest physical register that is named, for each bank."""
    named = dict.fromkeys(Pressure._fields, 0)
    for instr in function.walk():
        for operand in instr.operands:
            if type(operand) is Reg and (part := lanes.of(operand.name)) and part.key in named:
                named[part.key] = max(named[part.key], (part.stop + 1) // 2)
    return Pressure(**named)


def _clobbers_early(instr: MachineInstr) -> bool:
    first = instr.operands[0] if instr.operands else None
    return type(first) is Reg and first.flags & RegFlag.EARLY_CLOBBER != 0


class _Counter:
    def __init__(self, live: LaneSet, lanes: RegisterLanes) -> None:
        self.bank = lanes.bank
        self.live: LaneSet = {}
        self.dwords = dict.fromkeys(("vgpr", "agpr", "sgpr", "ttmp", "special"), 0)
        for key, mask in live.items():
            self.change(key, add=mask)

    def change(self, key: str, add: int = 0, remove: int = 0) -> None:
        old = self.live.get(key, 0)
        new = old & ~remove | add
        if new != old:
            self.live[key] = new
            self.dwords[self.bank(key)] += count_dwords(new) - count_dwords(old)

    def pressure(self) -> Pressure:
        return Pressure(self.dwords["vgpr"], self.dwords["agpr"], self.dwords["sgpr"])
