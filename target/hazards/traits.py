"""The classes of instruction that the spacing rules tell apart."""

import re
from functools import cache
from typing import Final

from mirtools.mir import MachineInstr, Reg
from mirtools.target.opcodes import InstrDesc


class Trait:
    """Bits, of which an instruction has several. Plain integers, as `enum.IntFlag` is slow."""

    ISSUED: Final = 1 << 0  # every instruction
    UNKNOWN: Final = 1 << 1  # an unknown opcode, or MIR's inline assembly: its class is a guess
    SALU: Final = 1 << 2
    SMEM: Final = 1 << 3
    VMEM: Final = 1 << 4
    DS: Final = 1 << 5
    COPY: Final = 1 << 6  # between LDS and global memory; LLVM flags these as VALU too
    STORE: Final = 1 << 7

    # A vector ALU instruction is exactly one of these seven.
    PLAIN: Final = 1 << 8
    V_NOP: Final = 1 << 9
    TRANS: Final = 1 << 10
    DOT: Final = 1 << 11
    XDL: Final = 1 << 12  # runs on the matrix unit
    SGEMM: Final = 1 << 13  # an F32 matrix instruction, which runs on the VALU
    DGEMM: Final = 1 << 14  # an F64 one
    MATRIX: Final = XDL | SGEMM | DGEMM
    ALU: Final = PLAIN | V_NOP | TRANS | DOT
    VALU: Final = ALU | MATRIX

    # An XDL WMMA is exactly one of these four. Stepping B0 runs the last two faster than A0.
    DENSE: Final = 1 << 15
    SPARSE: Final = 1 << 16
    B0_FOUR_CYCLES: Final = 1 << 17
    B0_EIGHT_CYCLES: Final = 1 << 18

    DGEMM_4X4: Final = 1 << 19
    FMA_F64: Final = 1 << 20
    DPP: Final = 1 << 21
    PERMLANE: Final = 1 << 22
    READ_LANE: Final = 1 << 23
    WRITE_LANE: Final = 1 << 24
    DIV_FMAS: Final = 1 << 25
    COMPARE: Final = 1 << 26
    PARTIAL_WRITE: Final = 1 << 27
    MIX_HALF: Final = 1 << 28
    WIDE_STORE: Final = 1 << 29  # of more than 64 bits
    WIDE_STORE_SOFFSET: Final = 1 << 30  # the same, with an SGPR as its offset
    NEEDS_M0: Final = 1 << 31
    SETREG: Final = 1 << 32
    GETREG: Final = 1 << 33
    RETURN_FROM_TRAP: Final = 1 << 34
    SWITCH: Final = 1 << 35  # s_set_vgpr_msb
    SETS_MODE: Final = 1 << 36
    SETS_MODE_BIT_0: Final = 1 << 37
    GETS_STATUS: Final = 1 << 38
    ASYNC_ARRIVE: Final = 1 << 39
    PERM_PK16: Final = 1 << 40
    BAD_AFTER_PERM_PK16: Final = 1 << 41
    READS_ZERO_FLAG: Final = 1 << 42  # VCCZ or EXECZ as a source of a VALU
    READS_SCRATCH_BASE: Final = 1 << 43
    F64_ARITHMETIC: Final = 1 << 44
    SETS_VSKIP: Final = 1 << 45  # by s_setreg
    SETVSKIP: Final = 1 << 46
    GETS_MODE: Final = 1 << 47


# Hardware registers, as `s_getreg` and `s_setreg` number them.
HW_MODE: Final = 1
HW_TRAPSTS: Final = 3
HW_SCRATCH_BASE: Final = (20, 21)
_VSKIP_BIT = 28  # of MODE
_HW_STATUS = (2, 4, 17, 18)  # STATUS, STATE_PRIV, EXCP_FLAG_PRIV, EXCP_FLAG_USER

_BY_FLAG = {
    "SALU": Trait.SALU,
    "SMRD": Trait.SMEM,
    "VMEM": Trait.VMEM,
    "DS": Trait.DS,
    "MayStore": Trait.STORE,
    "DPP": Trait.DPP,
    "Compare": Trait.COMPARE,
    "GWS": Trait.NEEDS_M0,
}
_BY_NAME = {
    "V_MFMA_F64_4X4X4": Trait.DGEMM_4X4,
    "V_FMAC?_F64_": Trait.FMA_F64,
    "V_(DUAL_)?(ADD|MUL|FMA\\w*|M[AI][XN]\\w*)_F64": Trait.F64_ARITHMETIC,
    "V_PERMLANE": Trait.PERMLANE,
    "V_READ(FIRST)?LANE": Trait.READ_LANE,
    "V_WRITELANE": Trait.WRITE_LANE,
    "V_DIV_FMAS": Trait.DIV_FMAS,
    "V_CVT_SCALEF32_SR_PK_FP4": Trait.PARTIAL_WRITE,
    "V_(FMA|MAD)_MIX(LO|HI)": Trait.MIX_HALF,
    "S_MOVREL|DS_(READ|WRITE)_ADDTID|S_SENDMSG(HALT)?$|S_TTRACEDATA$": Trait.NEEDS_M0,
    "S_SETREG": Trait.SETREG,
    "S_SETVSKIP": Trait.SETVSKIP,
    "S_GETREG": Trait.GETREG,
    "S_RFE_B64": Trait.RETURN_FROM_TRAP,
    "S_SET_VGPR_MSB": Trait.SWITCH,
    "DS_ATOMIC_ASYNC_BARRIER_ARRIVE": Trait.ASYNC_ARRIVE,
    "V_PERM_PK16": Trait.PERM_PK16,
}
_BY_SOURCE = {
    "$src_vccz": Trait.READS_ZERO_FLAG,
    "$src_execz": Trait.READS_ZERO_FLAG,
    "$lds_direct": Trait.NEEDS_M0,
    "$src_flat_scratch_base": Trait.READS_SCRATCH_BASE,
    "$src_flat_scratch_base_lo": Trait.READS_SCRATCH_BASE,
    "$src_flat_scratch_base_hi": Trait.READS_SCRATCH_BASE,
}

# ROCm/llvm-project PR #3197
_FOUR_CYCLES = re.compile(r"V_WMMA_\w+(16X16X64_[FB][PF]8|F8F6F4_f4_f4)")
_EIGHT_CYCLES = re.compile(r"V_WMMA_\w+F8F6F4")
# Conversions that choose the byte which they write by the `op_sel` bit of a third source.
_SELECTS_BYTE = re.compile(r"V_CVT_(SCALEF32_)?SR_[BF][PF]8_|V_CVT_SCALEF32_PK_FP4_")
# What may take the VALU for more than one cycle, or does not enter its pipe at all.
_SEVERAL_CYCLES = re.compile(
    r".*(64(?!_dpp|$)|_dpp|_PK(8|16|32)_|LANE|SWAP|MOVREL|MUL_(LO|HI)_[IU]32|QSAD|^V_S_|V_PK_.*F32)"
)
_OP_SEL, _RESULT_OP_SEL = 4, 8  # bits of a source's modifiers
_WHOLE_DWORD = 6  # SDWA's dst_sel
_NOT_WIDE = re.compile(r"\w+_(16|32|64)(_\w+)?")  # a register class


def traits_of(instr: MachineInstr, desc: InstrDesc) -> int:
    traits = _opcode_traits(desc)
    for operand in instr.operands:
        if type(operand) is Reg and operand.name in _BY_SOURCE:
            traits |= _BY_SOURCE[operand.name]
    if traits & Trait.ALU and _writes_part(instr, desc):
        traits |= Trait.PARTIAL_WRITE
    elif traits & Trait.WIDE_STORE and desc.reg(instr, "soffset"):
        traits ^= Trait.WIDE_STORE | Trait.WIDE_STORE_SOFFSET
    elif traits & Trait.SETREG and hardware_register(instr, desc) == HW_MODE:
        selector = desc.imm(instr, "simm16") or 0
        lowest, more = selector >> 6 & 31, selector >> 11 & 31
        traits |= Trait.SETS_MODE | Trait.SETS_MODE_BIT_0 * (selector == HW_MODE)
        traits |= Trait.SETS_VSKIP * (lowest <= _VSKIP_BIT <= lowest + more)
    elif traits & Trait.GETREG:
        register = hardware_register(instr, desc)
        traits |= Trait.GETS_MODE * (register == HW_MODE)
        traits |= Trait.GETS_STATUS * (register in _HW_STATUS)
        traits |= Trait.READS_SCRATCH_BASE * (register in HW_SCRATCH_BASE)
    return traits


def hardware_register(instr: MachineInstr, desc: InstrDesc) -> int:
    return (desc.imm(instr, "simm16") or 0) & 63


@cache
def _opcode_traits(desc: InstrDesc) -> int:
    traits = Trait.ISSUED | Trait.BAD_AFTER_PERM_PK16
    if desc.name.startswith("INLINEASM"):
        return traits | Trait.UNKNOWN | Trait.PLAIN | Trait.PARTIAL_WRITE
    if desc.is_unknown:
        guesses = {"v_": Trait.PLAIN, "s_": Trait.SALU}
        return traits | Trait.UNKNOWN | guesses.get(desc.name[:2].lower(), Trait.DS)
    flags = desc.flags
    for flag, trait in _BY_FLAG.items():
        traits |= trait * (flag in flags)
    for pattern, trait in _BY_NAME.items():
        traits |= trait * bool(re.match(pattern, desc.name))
    if "VALU" in flags and not flags.isdisjoint(("VMEM", "TENSOR_CNT")):
        traits |= Trait.COPY | Trait.NEEDS_M0
    elif "VALU" in flags:
        traits |= _vector_traits(desc)
        if traits & (Trait.MATRIX | Trait.DOT) or not _SEVERAL_CYCLES.match(desc.name):
            traits &= ~Trait.BAD_AFTER_PERM_PK16
    elif "VMEM" in flags and "MayStore" in flags and "vdata" in desc.index:
        data = desc.operands[desc.index["vdata"]].reg_class
        traits |= 0 if _NOT_WIDE.fullmatch(data) else Trait.WIDE_STORE
    return traits


def _vector_traits(desc: InstrDesc) -> int:
    flags, name = desc.flags, desc.name
    if not desc.is_matrix:
        if name.startswith("V_NOP"):
            return Trait.V_NOP
        return Trait.TRANS if "TRANS" in flags else Trait.DOT if "IsDOT" in flags else Trait.PLAIN
    if "XDL" not in flags:
        return Trait.DGEMM if "DGEMM" in flags else Trait.SGEMM
    if _FOUR_CYCLES.match(name):
        return Trait.XDL | Trait.B0_FOUR_CYCLES
    if _EIGHT_CYCLES.match(name):
        return Trait.XDL | Trait.B0_EIGHT_CYCLES
    return Trait.XDL | (Trait.SPARSE if "IsSWMMAC" in flags else Trait.DENSE)


def _writes_part(instr: MachineInstr, desc: InstrDesc) -> bool:
    """Whether the result is shifted into place, and so is not forwarded.

    A packed instruction keeps its first `op_sel_hi` in the bit that others have for the result's
    `op_sel`. LLVM does not tell them apart, and so neither do we.
    """
    if "dst_sel" in desc.index:
        return desc.imm(instr, "dst_sel") != _WHOLE_DWORD
    if "op_sel" not in desc.index:
        return False
    if (desc.imm(instr, "src0_modifiers") or 0) & _RESULT_OP_SEL:
        return True
    selects_high = (desc.imm(instr, "src2_modifiers") or 0) & _OP_SEL
    return bool(selects_high and _SELECTS_BYTE.match(desc.name))
