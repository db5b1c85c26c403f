"""The registers of an instruction's operands, as numbered dwords."""

from typing import NamedTuple

from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target import Target
from mirtools.target.footprint import VECTOR_REGISTERS, Numbering


class Place(NamedTuple):
    """The registers of the operand at `position`."""

    position: int
    dwords: range
    is_vector: bool


class Operands(NamedTuple):
    """Explicit ones, and M0: the other implicit ones, such as SCC and EXEC, never stall."""

    reads: list[Place]
    writes: list[Place]


class Locator:
    def __init__(self, function: MachineFunction, target: Target) -> None:
        self._function = function
        self._target = target
        self._numbering = Numbering(function, target)
        self._located: dict[tuple[str, str], tuple[range, bool]] = {}

    def operands(self, instr: MachineInstr) -> Operands:
        found = Operands([], [])
        for position, operand in enumerate(instr.operands):
            if type(operand) is not Reg:
                continue
            flags = operand.flags
            if flags & RegFlag.IMPLICIT and operand.name != "$m0":
                continue
            dwords, is_vector = self.locate(operand)
            if dwords and flags & RegFlag.DEF:
                found.writes.append(Place(position, dwords, is_vector))
            elif dwords and not flags & RegFlag.UNDEF:
                found.reads.append(Place(position, dwords, is_vector))
        return found

    def locate(self, operand: Reg) -> tuple[range, bool]:
        """The dwords of a register, and whether they are vector registers."""
        key = operand.name, operand.subreg
        if key not in self._located:
            units = self._numbering.registers([Reg(operand.name, subreg=operand.subreg)])
            is_vector = bool(units & VECTOR_REGISTERS)
            if operand.is_virtual:
                reg_class = self._target.reg_class(self._function.reg_class(operand.name))
                is_vector = not (reg_class and reg_class.is_scalar)
            first = max((units & -units).bit_length() - 1, 0) // 2
            self._located[key] = range(first, (units.bit_length() + 1) // 2), is_vector
        return self._located[key]
