"""Which parts of which registers an instruction reads and writes."""

from collections.abc import Iterable
from typing import NamedTuple

from mirtools.mir import MachineFunction, MachineInstr, Operand, Reg
from mirtools.target import Target

# A 16-bit half of a virtual register, or under the name '' of the physical register file.
Unit = tuple[str, int]


def units_of(
    operands: Iterable[Operand | None], function: MachineFunction, target: Target
) -> set[Unit]:
    """The units of the registers among `operands`."""
    units: set[Unit] = set()
    for operand in operands:
        if not isinstance(operand, Reg):
            continue
        if register := target.register(operand.name):
            units.update(("", unit) for unit in register.units)
        elif reg_class := operand.is_virtual and target.reg_class(function.reg_class(operand.name)):
            # An `undef` write to a part discards the rest of the register too.
            part = None if operand.is_def and operand.is_undef else target.subreg(operand.subreg)
            halves = part.halves if part else range(2 * reg_class.dwords)
            units.update((operand.name, half) for half in halves)
    return units


class Access(NamedTuple):
    reads: set[Unit]
    writes: set[Unit]

    @classmethod
    def of(cls, instr: MachineInstr, function: MachineFunction, target: Target) -> "Access":
        return cls(
            units_of(instr.uses(), function, target), units_of(instr.defs(), function, target)
        )

    def conflicts(self, other: "Access") -> bool:
        """Whether the order of two instructions matters to their registers."""
        return bool(self.writes & (other.reads | other.writes) or self.reads & other.writes)
