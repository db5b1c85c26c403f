"""The constant bus, over which a vector instruction reads scalar registers and literals.

Inline constants are part of the encoding and are free.
"""

from collections.abc import Iterable
from typing import Final

from mirtools.mir import MachineFunction, Operand, Reg
from mirtools.target.description import Target

INLINE_INTEGERS: Final = range(-16, 65)

# 0.5, 1, 2 and 4 with either sign, and 1 / (2 pi).
INLINE_F16: Final = frozenset(
    {0x3800, 0xB800, 0x3C00, 0xBC00, 0x4000, 0xC000, 0x4400, 0xC400, 0x3118}
)
INLINE_F32: Final = frozenset(
    {sign | value << 20 for sign in (0, 1 << 31) for value in (0x3F0, 0x3F8, 0x400, 0x408)}
    | {0x3E22F983}
)


def is_scalar(operand: Operand | None, function: MachineFunction, target: Target) -> bool:
    """Whether an operand is a scalar register, virtual or physical."""
    if not isinstance(operand, Reg):
        return False
    if operand.is_virtual:
        reg_class = target.reg_class(function.reg_class(operand.name))
        return reg_class is not None and reg_class.is_scalar
    register = target.register(operand.name)
    return register is not None and not register.is_vector


def fits_constant_bus(
    sources: Iterable[Operand], function: MachineFunction, target: Target
) -> bool:
    """Whether one instruction can read these registers and inline constants."""
    scalars = {
        (source.name, source.subreg)
        for source in sources
        if isinstance(source, Reg) and is_scalar(source, function, target)
    }
    return len(scalars) <= target.hardware.constant_bus_limit
