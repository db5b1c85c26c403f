"""The registers that an instruction reads and writes.

A set of registers is an integer with a bit for each unit, the 16-bit half of a register (see
`registers`), so `&` is overlap.
"""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Final, NamedTuple

from mirtools.mir import MachineFunction, MachineInstr, Operand, Reg, RegFlag
from mirtools.target.opcodes import InstrDesc
from mirtools.target.registers import BANK_START, numbered_register

if TYPE_CHECKING:  # the tables of a `Cpu` use this module
    from mirtools.target.description import Target

_PREFIXES = {"vgpr": "v", "agpr": "a", "sgpr": "s", "ttmp": "ttmp"}
# Each has two dwords, named by `_lo` and `_hi`.
_SPECIAL = ("vcc", "exec", "scc", "m0", "mode", "flat_scr", "xnack_mask")
_VIEWS = {"$src_vccz": "$vcc", "$src_execz": "$exec", "$src_scc": "$scc"}
_FIRST_SPECIAL_UNIT = 2 * BANK_START["special"]
_FIRST_VIRTUAL_UNIT = _FIRST_SPECIAL_UNIT + 4 * len(_SPECIAL)


@cache
def register_set(name: str) -> int:
    """The units of a physical register. Constants such as `$sgpr_null` have none."""
    if register := numbered_register(name):
        return (1 << len(register.units)) - 1 << register.units.start
    name = _VIEWS.get(name, name)[1:]
    whole = name.removesuffix("_lo").removesuffix("_hi")
    if whole not in _SPECIAL:
        return 0
    units = {"_lo": 0b11, "_hi": 0b1100}.get(name[len(whole) :], 0b1111)
    return units << _FIRST_SPECIAL_UNIT + 4 * _SPECIAL.index(whole)


VGPRS: Final = (1 << 2 * BANK_START["agpr"]) - 1
VECTOR_REGISTERS: Final = (1 << 2 * BANK_START["sgpr"]) - 1
NUMBERED_REGISTERS: Final = (1 << _FIRST_SPECIAL_UNIT) - 1
VCC: Final = register_set("$vcc")
EXEC: Final = register_set("$exec")
SCC: Final = register_set("$scc")
M0: Final = register_set("$m0")
MODE: Final = register_set("$mode")


def spell_registers(registers: int) -> str:
    """The lowest run of registers in a set, as assembly writes it."""
    first = last = ((registers & -registers).bit_length() - 1) // 2
    bank = [bank for bank, start in BANK_START.items() if start <= first][-1]
    if bank == "special":
        return _SPECIAL[(first - BANK_START[bank]) // 2]
    while registers >> 2 * (last + 1) & 3 and last + 1 not in BANK_START.values():
        last += 1
    first, last = first - BANK_START[bank], last - BANK_START[bank]
    return _PREFIXES[bank] + (str(first) if first == last else f"[{first}:{last}]")


class Footprint(NamedTuple):
    """EXEC, VCC, SCC, M0 and MODE are registers like any other."""

    reads: int
    writes: int

    @classmethod
    def of(cls, instr: MachineInstr) -> "Footprint":
        """What the hardware touches. LLVM's other implicit operands only keep tuples alive."""
        reads = writes = 0
        for operand in instr.operands:
            if type(operand) is Reg:
                registers = register_set(operand.name)
                if operand.flags & RegFlag.IMPLICIT and registers <= NUMBERED_REGISTERS:
                    continue
                if operand.flags & RegFlag.DEF:
                    writes |= registers
                else:
                    reads |= registers
        return cls(reads, writes)

    def conflicts(self, other: "Footprint") -> bool:
        """Whether the order of two instructions matters to their registers."""
        return bool(self.writes & (other.reads | other.writes) or self.reads & other.writes)


@cache
def ties_of(desc: InstrDesc) -> tuple[tuple[int, int], ...]:
    """The index of each source that must lie in a result's register, and that of the result."""
    tied = ((place, operand.tied_to) for place, operand in enumerate(desc.operands))
    return tuple((place, result) for place, result in tied if result is not None)


class Numbering:
    """Sets of registers for one function, whose virtual registers get units as they are met."""

    def __init__(self, function: MachineFunction, target: "Target") -> None:
        self._function = function
        self._target = target
        self._starts: dict[str, int] = {}
        self._next = _FIRST_VIRTUAL_UNIT

    def registers(self, operands: Iterable[Operand | None]) -> int:
        """The registers among `operands`."""
        found = 0
        for operand in operands:
            if type(operand) is Reg:
                found |= (
                    self._virtual(operand) if operand.is_virtual else register_set(operand.name)
                )
        return found

    def footprint(self, instr: MachineInstr) -> Footprint:
        """What LLVM takes an instruction to touch: every implicit operand counts."""
        return Footprint(self.registers(instr.uses()), self.registers(instr.defs()))

    def _virtual(self, operand: Reg) -> int:
        reg_class = self._target.reg_class(self._function.reg_class(operand.name))
        size = 2 * reg_class.dwords if reg_class else 2
        if operand.name not in self._starts:
            self._starts[operand.name] = self._next
            self._next += size
        # An `undef` write to a part discards the rest of the register too.
        part = None if operand.is_def and operand.is_undef else self._target.subreg(operand.subreg)
        halves = part.halves if part else range(size)
        return (1 << len(halves)) - 1 << self._starts[operand.name] + halves.start
