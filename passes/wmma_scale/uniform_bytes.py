"""Prove that all bytes of a scalar value are equal.

Such a scale means the same whether the hardware applies its low byte to every block of K, as
AMD's emulator does for an SGPR, or one byte to each block, as it does for a VGPR.
"""

from mirtools.analysis import Analyses
from mirtools.mir import Imm, MachineInstr, Operand, Reg, Symbolic

_SPLAT = 0x01010101
_MOVES = ("COPY", "S_MOV_B32", "S_MOV_B64", "S_MOV_B64_IMM_PSEUDO", "V_READFIRSTLANE_B32")
_SELECTS = ("PHI", "S_CSELECT_B32", "S_CSELECT_B64")
_BYTE_LOADS = ("S_LOAD_U8", "S_BUFFER_LOAD_U8")


def has_uniform_bytes(value: Reg, size: int, analyses: Analyses) -> bool:
    """Whether the `size` bytes of an SSA value are known to be equal."""
    pending: list[tuple[Operand, int]] = [(value, 0)]  # each with the offset of the bytes
    seen = set()
    while pending:
        operand, offset = pending.pop()
        if isinstance(operand, Imm):
            if not _is_splat(operand.value >> 8 * offset, size):
                return False
            continue
        instr = _definition(operand, analyses)
        if instr is None or not isinstance(operand, Reg):
            return False
        part = analyses.target.subreg(operand.subreg)
        offset += part.offset // 8 if part else 0
        if (instr, offset) in seen:
            continue
        seen.add((instr, offset))
        origins = _origins(instr, offset, size, analyses)
        if origins is None:
            return False
        pending += origins
    return True


def _origins(
    instr: MachineInstr, offset: int, size: int, analyses: Analyses
) -> list[tuple[Operand, int]] | None:
    """The values whose uniformity would prove that of the result; None if nothing would."""
    name, inputs = analyses.target.desc(instr).name, instr.explicit_operands()[1:]
    if name in _MOVES or name in _SELECTS:
        return [(value, offset) for value in (inputs[::2] if name == "PHI" else inputs)]
    if name == "REG_SEQUENCE":
        return _sequence_origins(inputs, offset, size, analyses)
    if size == 4 and _splats_a_byte(name, inputs, analyses):
        return []
    return None


def _sequence_origins(
    inputs: list[Operand], offset: int, size: int, analyses: Analyses
) -> list[tuple[Operand, int]] | None:
    pieces = []
    for value, index in zip(inputs[::2], inputs[1::2], strict=False):
        name = index.text.removeprefix("%subreg.") if isinstance(index, Symbolic) else ""
        part = analyses.target.subreg(name)
        if part is None:
            return None
        start, stop = part.offset // 8, (part.offset + part.bits) // 8
        if start <= offset and offset + size <= stop:
            return [(value, offset - start)]
        if offset <= start and stop <= offset + size:
            pieces.append((value, stop - start))
    # Two uniform dwords make a uniform pair only if they are the same.
    if [width for _, width in pieces] != [4, 4]:
        return None
    low, high = (_resolved(value, analyses) for value, _ in pieces)
    if isinstance(low, Imm):
        return [] if low == high and _is_splat(low.value, 4) else None
    return (
        [] if isinstance(low, Reg) and low == high and has_uniform_bytes(low, 4, analyses) else None
    )


def _splats_a_byte(name: str, inputs: list[Operand], analyses: Analyses) -> bool:
    if name != "S_MUL_I32":
        return False
    left, right = (_resolved(value, analyses) for value in inputs)
    return any(
        factor == Imm(_SPLAT) and _is_one_byte(value, analyses)
        for value, factor in ((left, right), (right, left))
    )


def _is_one_byte(value: Operand, analyses: Analyses) -> bool:
    instr = _definition(value, analyses)
    if instr is None:
        return False
    name = analyses.target.desc(instr).name
    inputs = [_resolved(operand, analyses) for operand in instr.explicit_operands()[1:]]
    if name == "S_AND_B32":
        return any(isinstance(mask, Imm) and 0 <= mask.value <= 0xFF for mask in inputs)
    if name == "S_LSHR_B32":
        return isinstance(inputs[1], Imm) and inputs[1].value % 32 >= 24
    return name.startswith(_BYTE_LOADS)


def _resolved(value: Operand, analyses: Analyses) -> Operand:
    """A dword without its flags, or the constant that was moved into it."""
    if not isinstance(value, Reg) or value.is_undef:
        return value
    instr = _definition(value, analyses)
    if instr and instr.opcode == "S_MOV_B32" and isinstance(instr.operands[1], Imm):
        return instr.operands[1]
    return Reg(value.name, subreg=value.subreg)


def _definition(value: Operand, analyses: Analyses) -> MachineInstr | None:
    if not isinstance(value, Reg) or not value.is_virtual or value.is_undef:
        return None
    site = analyses.def_use.only_def(value.name)
    return site.instr if site and site.place == 0 else None


def _is_splat(value: int, size: int) -> bool:
    return len({value >> 8 * place & 0xFF for place in range(size)}) == 1
