"""The registers that an instruction reads and writes, as numbered dwords."""

from typing import Final, NamedTuple

from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target import Target
from mirtools.target.registers import BANK_START

Dwords = tuple[int, ...]


class Access(NamedTuple):
    index: int  # type: ignore[assignment]  # of the operand
    dwords: Dwords
    is_vector: bool


class Footprint(NamedTuple):
    """Explicit operands only: implicit ones, such as SCC and EXEC, never stall in the model."""

    reads: list[Access]
    writes: list[Access]


class Numbering:
    """Numbers a physical dword as the target does, and virtual ones above those."""

    FIRST_VIRTUAL: Final = 1 << 12

    def __init__(self, function: MachineFunction, target: Target) -> None:
        self._function = function
        self._target = target
        self._located: dict[tuple[str, str], tuple[Dwords, bool]] = {}
        self._virtual_starts: dict[str, int] = {}
        self._next = self.FIRST_VIRTUAL

    def footprint(self, instr: MachineInstr) -> Footprint:
        footprint = Footprint([], [])
        for index, operand in enumerate(instr.operands):
            if type(operand) is Reg and not operand.flags & RegFlag.IMPLICIT:
                dwords, is_vector = self.locate(operand.name, operand.subreg)
                if dwords and operand.flags & RegFlag.DEF:
                    footprint.writes.append(Access(index, dwords, is_vector))
                elif dwords and not operand.flags & RegFlag.UNDEF:
                    footprint.reads.append(Access(index, dwords, is_vector))
        return footprint

    def locate(self, name: str, subreg: str = "") -> tuple[Dwords, bool]:
        """The dwords of a register, and whether they are vector registers."""
        found = self._located.get((name, subreg))
        if found is None:
            found = self._virtual(name, subreg) if name[0] == "%" else self._physical(name)
            self._located[name, subreg] = found
        return found

    def fresh(self, count: int) -> int:
        """The first of `count` numbers that no register has."""
        self._next += count
        return self._next - count

    def _physical(self, name: str) -> tuple[Dwords, bool]:
        register = self._target.register(name)
        if register is None or "null" in name:
            return (), False
        first = BANK_START[register.bank] + register.first
        return tuple(range(first, first + register.dwords)), register.is_vector

    def _virtual(self, name: str, subreg: str) -> tuple[Dwords, bool]:
        reg_class = self._target.reg_class(self._function.reg_class(name))
        size = reg_class.dwords if reg_class else 1
        if name not in self._virtual_starts:
            self._virtual_starts[name] = self.fresh(size)
        part = self._target.subreg(subreg)
        lanes = (
            range(part.offset // 32, (part.offset + part.bits + 31) // 32) if part else range(size)
        )
        start = self._virtual_starts[name]
        return tuple(start + lane for lane in lanes), not (reg_class and reg_class.is_scalar)
