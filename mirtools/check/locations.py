"""Number the dwords of registers, and the constants, that instructions read and write.

A location is odd if it is a vector register, and negative if it is a constant.
"""

from collections.abc import Hashable
from typing import Final, NamedTuple

from mirtools.check.values import UNDEFINED, Value, Values
from mirtools.mir import MachineFunction, Reg, RegFlag
from mirtools.target import Target
from mirtools.target.registers import BANK_START

Location = int

FIRST_TEMPORARY: Final = 1 << 13
FIRST_SLOT: Final = 1 << 16
FIRST_VIRTUAL: Final = 1 << 20


def holding(value: Value) -> Location:
    """The location that always holds a constant."""
    return -2 - 2 * value


def held_by(location: Location) -> Value:
    return (-2 - location) // 2


NOTHING: Final = holding(UNDEFINED)


def physical(bank: str, number: int) -> Location:
    return 2 * (BANK_START[bank] + number) + (bank in ("vgpr", "agpr"))


class Place(NamedTuple):
    """What an operand names: whole dwords, or the `half` (0 or 1) of one.

    `register` has every dword of a virtual register.
    """

    dwords: tuple[Location, ...]
    half: int | None = None
    register: tuple[Location, ...] = ()


class Locations:
    """A virtual register has the same locations in both functions if it has the same shape."""

    def __init__(self, target: Target, values: Values) -> None:
        self.target, self.values = target, values
        self._virtual: dict[tuple[str, int, bool], tuple[Location, ...]] = {}
        self._next = FIRST_VIRTUAL
        self._slots: dict[Hashable, Location] = {}
        self.exec = self.implicit("$exec")
        self.mode = self.implicit("$mode")
        self.scc = self.implicit("$scc")

    def constant(self, description: Hashable) -> Location:
        return holding(self.values.constant(description))

    def slot(self, name: Hashable, is_vector: bool) -> Location:
        """A place for a spilled dword."""
        return self._slots.setdefault(name, FIRST_SLOT + 2 * len(self._slots) + is_vector)

    def implicit(self, name: str) -> tuple[Location, ...]:
        """A register that an opcode names by itself. In wave32 a mask is only its low dword."""
        dwords = self.of_physical(name).dwords
        return dwords[: self.target.wave_size // 32] if name in ("$exec", "$vcc") else dwords

    def of_physical(self, name: str) -> Place:
        register = self.target.register(name)
        if register is None:
            return Place(())
        first = physical(register.bank, register.first)
        half = ("lo16", "hi16").index(register.half) if register.half else None
        return Place(tuple(range(first, first + 2 * register.dwords, 2)), half)

    def of(self, operand: Reg, function: MachineFunction) -> Place:
        if operand.name[0] != "%":
            return self.of_physical(operand.name)
        reg_class = self.target.reg_class(function.reg_class(operand.name))
        if reg_class is None:
            raise function.error(None, f"{operand.name} has no register class")
        shape = operand.name, reg_class.dwords, reg_class.banks not in (("sgpr",), ())
        register = self._virtual.get(shape)
        if register is None:
            first, self._next = self._next + shape[2], self._next + 2 * shape[1]
            register = self._virtual[shape] = tuple(range(first, self._next, 2))
        if operand.subreg:
            return self.part(Place(register, None, register), operand.subreg)
        return Place(register, 0 if reg_class.bits == 16 else None, register)

    def part(self, whole: Place, subreg: str) -> Place:
        """A sub-register; nothing if there is no such part."""
        offset, bits = self.target.subreg(subreg) or (0, 0)
        dwords = whole.dwords[offset // 32 : (offset + bits + 31) // 32]
        return Place(dwords, offset // 16 % 2 if bits == 16 else None, whole.register)


def is_read(operand: Reg) -> bool:
    return not operand.flags & (RegFlag.DEF | RegFlag.UNDEF | RegFlag.DEBUG)
