"""Which operands the two halves of a gfx1250 VOPD may use.

The conflicts are what llvm-mc 22 refuses. `wide_pair_fault` has what it accepts, but should not.
"""

from collections.abc import Sequence

from mirtools.mir import Imm, Operand, Reg
from mirtools.target.constant_bus import INLINE_F32, INLINE_INTEGERS
from mirtools.target.opcodes import InstrDesc, OperandDesc
from mirtools.target.registers import PhysReg, numbered_register

# For each operand of an ordinary instruction, what half X or Y may call it.
HALF_OPERANDS = {
    "vdst": ("vdst{}",),
    "src0": ("src0{}",),
    "src1": ("vsrc1{}",),
    "src2": ("src2{}", "vsrc2{}"),
    "imm": ("imm{}", "imm"),
    "src0_modifiers": ("src0{}_modifiers",),
    "src1_modifiers": ("vsrc1{}_modifiers",),
    "src2_modifiers": ("vsrc2{}_modifiers",),
}
# What llc gives `v_dual_bitop2_b32` for each operation that it stands for.
TRUTH_TABLES = {
    "V_AND_B32_e32": 0x40,
    "V_OR_B32_e32": 0x54,
    "V_XOR_B32_e32": 0x14,
    "V_XNOR_B32_e32": 0x41,
}

_BANKS = 4
_GRANULE = 16  # of VGPRs
_SCALAR_SOURCES = 2  # for both halves
_SCALARS = ("$sgpr", "$ttmp", "$vcc")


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
    scalars = {
        operand.name.replace("$vcc_lo", "$vcc")
        for operand in operands
        if type(operand) is Reg and operand.name.startswith(_SCALARS) and "null" not in operand.name
    }
    literals = {
        operand.value & 0xFFFFFFFF
        for declared, operand in zip(desc.operands, operands, strict=False)
        if type(operand) is Imm and _is_literal(desc, declared, operand.value)
    }
    if literals and "VOPD3" in desc.flags:
        return "this pair needs the VOPD3 encoding, which has no room for a literal"
    if len(literals) > 1:
        return "the halves must share one literal"
    if len(literals) + len(scalars) > _SCALAR_SOURCES:
        return "the halves may read only two SGPRs and literals between them"
    return ""


def wide_pair_fault(desc: InstrDesc, operands: Sequence[Operand]) -> str:
    """Why a pair whose X half has 64 bits may compute a wrong Y; '' if it is sound."""
    result = _half_registers(desc, operands, "X")[-1]
    if result is None or result.dwords == 1:
        return ""
    for source in filter(None, _half_registers(desc, operands, "Y")[:-1]):
        if source.first % _GRANULE == _GRANULE - 1:  # LLVM PR #224741
            return f"beside a 64-bit X, Y misreads v{source.first} if that is the wave's last VGPR"
        if source.overlaps(result):  # PR #178772; #191264 confirms only that a 32-bit X may
            return f"a 64-bit X may overwrite v{source.first} before Y has read it"
    return ""


def _is_literal(desc: InstrDesc, declared: OperandDesc, value: int) -> bool:
    """The inline constants of F64 and packed operands are not told from literals."""
    if not declared.reg_class:
        return declared.takes_literal
    is_inline = value in INLINE_INTEGERS or value & 0xFFFFFFFF in INLINE_F32
    return not is_inline and abs(value) < 1 << 32 and "DOT2" not in desc.name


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
