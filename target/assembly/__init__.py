"""Read assembly into the objects that MIR is read into, so that every tool handles both.

Instructions get llc's pseudo opcodes, named and implicit operands, and full VGPR numbers. There
are no bundles, register states or memory operands. An unknown mnemonic is its own opcode.
Nothing is dropped: what no named operand can hold becomes an opaque one (`target.opaque`).
"""

from mirtools.target.assembly.code import INLINE_ASM, Code, Location, Resources
from mirtools.target.assembly.reader import parse_assembly, parse_code, read_assembly, read_code

__all__ = [
    "INLINE_ASM",
    "Code",
    "Location",
    "Resources",
    "parse_assembly",
    "parse_code",
    "read_assembly",
    "read_code",
]
