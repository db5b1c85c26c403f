"""Make a BF16 source get the constant that was meant. `target.errata` has the rule."""

from mirtools.mir import Imm, MachineInstr, Reg, Symbolic
from mirtools.target import InstrDesc
from mirtools.target.constant_bus import INLINE_INTEGERS
from mirtools.target.errata import INLINE_BF16, SELECTS_UPPER, bf16_constants, bf16_sources
from mirtools.target.footprint import VECTOR_REGISTERS, register_set

_NEGATE, _ABSOLUTE, _SIGN = 1, 2, 0x8000
_SCALAR_SOURCES = 2  # SGPRs and literals


def mend_bf16_constants(instr: MachineInstr, desc: InstrDesc, expects_low: bool) -> MachineInstr:
    """The instruction itself if it is right, or cannot be mended."""
    mended = instr.derive(instr.opcode, instr.operands)
    for constant in bf16_constants(instr, desc):
        meant = constant.meant(expects_low)
        if meant == constant.supplied():
            continue
        place, bits = desc.index[constant.source], f"{constant.source}_modifiers"
        modifiers = desc.imm(instr, bits) or 0
        if "VOP3P" in desc.flags:
            for half in range(len(meant)):
                modifiers ^= SELECTS_UPPER[half]
            if 0 in meant:
                # As a literal it reads the same to everyone, so that mending twice changes nothing.
                mended.set_operand(place, Imm(constant.value << 16))
        else:
            # LLVM 22 cannot assemble `op_sel` on these, and newer ones refuse them without it.
            value = constant.value & ~(_SIGN if modifiers & _ABSOLUTE else 0)
            value ^= _SIGN if modifiers & _NEGATE else 0
            modifiers &= ~(_NEGATE | _ABSOLUTE)
            mended.set_operand(place, Symbolic("other", f"lit({value:#x})"))
        if bits in desc.index:
            mended.set_operand(desc.index[bits], Imm(modifiers))
    return mended if mended.operands != instr.operands and _fits(mended, desc) else instr


def _fits(instr: MachineInstr, desc: InstrDesc) -> bool:
    scalars, literals = set(), set()
    for source in (instr.operands[desc.index[name]] for name in bf16_sources(desc)):
        if type(source) is Reg:
            scalars |= set() if register_set(source.name) & VECTOR_REGISTERS else {source.name}
        elif not (type(source) is Imm and _is_inline(source.value)):
            literals.add(source)
    return len(literals) <= 1 and len(literals) + len(scalars) <= _SCALAR_SOURCES


def _is_inline(value: int) -> bool:
    return value in INLINE_INTEGERS or value in INLINE_BF16
