"""Physical registers, register classes and sub-registers.

A register is an offset and a width. Overlap is decided in *units*: the 16-bit halves of all
registers, numbered so that the two halves of a dword are 2k and 2k + 1.
"""

import re
from functools import cache
from typing import Any, Final, NamedTuple

# Where each bank's units start, in dwords, and how many registers it has.
BANK_START: Final = {"vgpr": 0, "agpr": 1024, "sgpr": 1280, "ttmp": 1392, "special": 1408}
_BANK_SIZE: Final = {"vgpr": 1024, "agpr": 256, "sgpr": 106, "ttmp": 16}

_NUMBERED = re.compile(
    r"\$(vgpr|agpr|sgpr|ttmp)(\d{1,4})(?:_(lo16|hi16)|(?:_\1\d{1,4})*)", re.ASCII
)


class PhysReg(NamedTuple):
    """`dwords` registers of a bank from number `first`, or the `lo16` or `hi16` half of one.

    The bank is vgpr, agpr, sgpr, ttmp, or special (`$vcc`, `$exec`, `$scc`, `$m0` and so on).
    """

    bank: str
    first: int
    dwords: int = 1
    half: str = ""

    @property
    def name(self) -> str:
        """The MIR name of a register that is not special."""
        assert self.bank != "special"
        parts = [f"{self.bank}{number}" for number in range(self.first, self.first + self.dwords)]
        return "$" + "_".join([*parts, self.half] if self.half else parts)

    @property
    def units(self) -> range:
        start = 2 * (BANK_START[self.bank] + self.first)
        if self.half:
            start += self.half == "hi16"
            return range(start, start + 1)
        return range(start, start + 2 * self.dwords)

    @property
    def is_vector(self) -> bool:
        return self.bank in ("vgpr", "agpr")

    def overlaps(self, other: "PhysReg") -> bool:
        mine, theirs = self.units, other.units
        return mine.start < theirs.stop and theirs.start < mine.stop


@cache
def numbered_register(name: str) -> PhysReg | None:
    """The VGPR, AGPR, SGPR or TTMP register with this MIR name, if there is one."""
    match = _NUMBERED.fullmatch(name)
    if match is None:
        return None
    register = PhysReg(match[1], int(match[2]), name.count(match[1]), match[3] or "")
    exists = register.first + register.dwords <= _BANK_SIZE[register.bank]
    return register if exists and register.name == name else None


def special_registers(llvm_units: dict[str, list[int]]) -> dict[str, PhysReg]:
    """Lay out the special registers so that two overlap exactly when LLVM's units do."""
    dword_of: dict[int, int] = {}
    registers = {}
    for name, units in sorted(llvm_units.items(), key=lambda item: -len(item[1])):
        if name.startswith("ttmp") or name.endswith(("_lo16", "_hi16", "_ci", "_vi")):
            continue
        low_halves = units[::2]
        for unit in low_halves:
            dword_of.setdefault(unit, len(dword_of))
        registers["$" + name] = PhysReg("special", dword_of[low_halves[0]], len(low_halves))
    return registers


class Run(NamedTuple):
    """Registers of one shape that start at `first`, `first + stride`, ... `last`."""

    bank: str
    dwords: int
    half: str
    first: int
    last: int
    stride: int


class RegClass(NamedTuple):
    """A register class, under its lower-case MIR name. `banks` holds vgpr, agpr or sgpr."""

    name: str
    bits: int
    banks: tuple[str, ...]
    allocatable: bool
    runs: tuple[Run, ...]
    special: frozenset[str]

    @classmethod
    def from_record(cls, name: str, record: dict[str, Any]) -> "RegClass":
        runs = tuple(Run(*run) for run in record["runs"])
        banks, special = tuple(record["banks"]), frozenset(record["special"])
        return cls(name, record["bits"], banks, record["allocatable"], runs, special)

    @property
    def dwords(self) -> int:
        return (self.bits + 31) // 32

    @property
    def is_scalar(self) -> bool:
        return self.banks == ("sgpr",)

    def contains(self, name: str) -> bool:
        """Whether the physical register with this MIR name is a member."""
        register = numbered_register(name)
        if register is None or name in self.special:
            return name in self.special
        return any(
            (run.bank, run.dwords, run.half) == (register.bank, register.dwords, register.half)
            and register.first in range(run.first, run.last + 1, run.stride)
            for run in self.runs
        )


class SubReg(NamedTuple):
    """The bits of a register that a sub-register index selects."""

    offset: int
    bits: int

    @property
    def halves(self) -> range:
        """The 16-bit halves, counted from the start of the whole register."""
        return range(self.offset // 16, (self.offset + self.bits) // 16)


def subreg_name(first_dword: int, dwords: int = 1) -> str:
    """The sub-register index for whole dwords, such as `sub2_sub3`."""
    return "_".join(f"sub{dword}" for dword in range(first_dword, first_dword + dwords))
