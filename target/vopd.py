"""Which registers the two halves of a gfx1250 VOPD may use. Source: what llvm-mc 22 accepts."""

from collections.abc import Sequence

from mirtools.mir import Imm, Operand, Reg
from mirtools.target.constant_bus import CONSTANT_BUS_LIMIT, INLINE_F32, INLINE_INTEGERS
from mirtools.target.opcodes import InstrDesc
from mirtools.target.registers import PhysReg, numbered_register

_BANKS = 4


def register_conflict(desc: InstrDesc, operands: Sequence[Operand]) -> str:
    """Why the VGPRs of the two halves cannot be encoded together; '' if they can."""
    is_vopd3 = "VOPD3" in desc.flags
    *sources, (dst_x, dst_y) = zip(
        _half_registers(desc, operands, "X"), _half_registers(desc, operands, "Y"), strict=True
    )
    if dst_x and dst_y and dst_x.overlaps(dst_y):
        return f"both halves write v{max(dst_x.first, dst_y.first)}"
    if dst_x and dst_y and not is_vopd3 and dst_x.first % 2 == dst_y.first % 2:
        return f"the results v{dst_x.first} and v{dst_y.first} must be one even and one odd"
    if all(half == "V_MOV_B32_e32" for half in desc.vopd_halves):
        return ""
    for place, (x, y) in enumerate(sources):
        banks = 2 if place == 2 and not is_vopd3 else _BANKS
        if x and y and x != y and _banks_of(x, banks) & _banks_of(y, banks):
            need = "one even and one odd" if banks == 2 else "in different banks (number mod 4)"
            return f"the src{place} operands v{x.first} and v{y.first} must be {need}"
    return ""


def scalar_conflict(desc: InstrDesc, operands: Sequence[Operand]) -> str:
    """Why the literals and SGPRs of the two halves cannot be encoded together; '' if they can."""
    literals, scalars = set(), set()
    for declared, operand in zip(desc.operands, operands, strict=False):
        if type(operand) is Reg:
            if operand.name.startswith(("$sgpr", "$ttmp")) and "null" not in operand.name:
                scalars.add(operand.name)
        elif type(operand) is Imm and declared.takes_literal and "VOPD3" not in desc.flags:
            value = operand.value & 0xFFFFFFFF
            is_inline = operand.value in INLINE_INTEGERS or value in INLINE_F32
            if not (is_inline and declared.reg_class):
                literals.add(value)
    if len(literals) > 1:
        return "the halves must share one literal"
    if len(literals) + len(scalars) > CONSTANT_BUS_LIMIT["gfx1250"]:
        return "the halves may read only two SGPRs and literals between them"
    return ""


def _banks_of(register: PhysReg, banks: int) -> set[int]:
    return {(register.first + dword) % banks for dword in range(register.dwords)}


def _half_registers(
    desc: InstrDesc, operands: Sequence[Operand], half: str
) -> list[PhysReg | None]:
    """The VGPRs that a half has in the places src0, src1, src2 and dst."""
    accumulator = f"src2{half}" if f"src2{half}" in desc.index else f"vsrc2{half}"
    names = [f"src0{half}", f"vsrc1{half}", accumulator, f"vdst{half}"]
    if "FMAMK" in desc.vopd_halves[half == "Y"]:
        names[1:3] = "", names[1]
    registers = []
    for name in names:
        operand = operands[desc.index[name]] if name in desc.index else None
        register = numbered_register(operand.name) if isinstance(operand, Reg) else None
        registers.append(register if register and register.bank == "vgpr" else None)
    return registers
