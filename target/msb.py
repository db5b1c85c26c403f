"""gfx1250's VGPR addressing mode, and the instructions that write it.

Register fields have 8 bits. The *group* of a VGPR (its number // 256) comes from one of four
2-bit *slots* of a mode byte: src0, src1, src2 and dst, from the low bits up.

A set of modes is an integer with bit `m` set for each mode `m`, so `&` intersects two.
"""

from functools import cache
from typing import Final, NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target.opcodes import InstrDesc
from mirtools.target.registers import numbered_register

GROUP_SIZE: Final = 256
GROUPS: Final = 4
SLOTS: Final = ("src0", "src1", "src2", "dst")
SWITCH: Final = "S_SET_VGPR_MSB"

ANY_MODE: Final = (1 << 256) - 1
ZERO_MODE: Final = 1
NO_MODE: Final = 0

# The groups are bits 19:12 of the MODE register, dst first (LLVM PR #174681).
_MODE_REGISTER = 1
_GROUP_BITS = range(12, 20)
_GROUP_MASK = 0xFF << _GROUP_BITS.start


@cache
def group_of(name: str) -> int | None:
    """The group of a physical VGPR, which for a tuple is that of its first; else None."""
    register = numbered_register(name)
    return register.first // GROUP_SIZE if register and register.bank == "vgpr" else None


@cache
def modes_with(slot: int, group: int) -> int:
    """The set of modes that have `group` in `slot`."""
    return sum(1 << mode for mode in range(256) if mode >> 2 * slot & 3 == group)


def lowest_mode(modes: int) -> int:
    return (modes & -modes).bit_length() - 1


def describe_mode(mode: int) -> str:
    return " ".join(f"{name}={mode >> 2 * slot & 3}" for slot, name in enumerate(SLOTS))


class ModeField(NamedTuple):
    """The bits of the MODE register that an `s_setreg` or `s_getreg` names."""

    offset: int
    size: int

    @property
    def covers_groups(self) -> bool:
        return self.offset < _GROUP_BITS.stop and self.offset + self.size > _GROUP_BITS.start

    @property
    def has_spare_bits(self) -> bool:
        """Whether bits 19:12 of the written value lie outside the field."""
        return self.size <= _GROUP_BITS.start


def mode_field(instr: MachineInstr, desc: InstrDesc) -> ModeField | None:
    """The field that an `s_setreg` or `s_getreg` names; None if it is of another register."""
    selector = desc.imm(instr, "simm16")
    if selector is None:
        return ModeField(0, 32)
    if selector & 63 != _MODE_REGISTER:
        return None
    return ModeField(selector >> 6 & 31, (selector >> 11 & 31) + 1)


def modes_kept_by(field: ModeField, value: int | None) -> int:
    """The modes that survive a write of `value` (None if unknown) to a field of MODE.

    gfx1250 copies the groups from bits 19:12 of the value whatever the field. That is a fault,
    so a mode is kept only if it would also be by hardware that writes just the field. Spare
    bits of the value are taken to be filled in by `with_mode`.
    """
    if value is None:
        return NO_MODE
    if field.has_spare_bits:
        return NO_MODE if field.covers_groups else ANY_MODE
    written = ((1 << field.size) - 1) << field.offset & _GROUP_MASK
    if (value << field.offset ^ value) & written:
        return NO_MODE
    rotated = (value & _GROUP_MASK) >> _GROUP_BITS.start
    return 1 << (rotated >> 2 | (rotated & 3) << 6)


def with_mode(value: int, mode: int) -> int:
    """A value for MODE whose bits 19:12 hold `mode`."""
    rotated = (mode << 2 | mode >> 6) & 0xFF
    return value & ~_GROUP_MASK | rotated << _GROUP_BITS.start
