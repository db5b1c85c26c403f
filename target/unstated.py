"""What an instruction depends on, though LLVM 22's tables do not say so."""

import re
from functools import cache

from mirtools.target.opcodes import InstrDesc

_KEEPS_RESULT = re.compile(
    r"S_CMOV|V_PK_FMAC_|V_CVT_PKACCUM_|V_CVT_SCALEF32_SR_PK_FP4_"
    r"|\w+_LOAD_BLOCK|T?BUFFER_LOAD_FORMAT_D16_(?:HI_X|X|XYZ)(?:_|$)"
)
# On gfx9 these keep the high half of their result's register, and other 16-bit operations clear it
# (`zeroesHigh16BitsOfDest` in LLVM's GCNSubtarget.cpp).
_KEEPS_HIGH_HALF = re.compile(
    r"V_(?:(?:MAD|MADAK|MADMK|FMA|DIV_FIXUP|MIN3|MAX3|MED3|BITOP3)_[BFIU]16|(?:ADD|SUB)_I16"
    r"|ASHR_PK_[IU]8_I32)(?:_|$)"
)
# On gfx1250 all do. The `_fake16` forms name the whole register, and these have a 32-bit result.
_HAS_WIDE_RESULT = re.compile(r"V_(?:CMP|PACK|CVT_PKNORM|CVT_PK_F(?:16|32)|[A-Z]+_[BFIU]32)")
_OBEYS_MODE = re.compile(r"V_(?:CVT_|(?:PK_)?M(?:AX|IN)IMUM|(?:WMMA|SWMMAC)_B?F16)")
# A scale is the first half of the matrix instruction after it, and `ds_gws` needs its wait at once.
_BINDS_NEXT = ("V_MFMA_LD_SCALE", "V_WMMA_LD_SCALE", "DS_GWS")
_MAY_BE_ATOMIC = re.compile(
    r"DS_(?:READ|WRITE)_[BIU](?:8|16|32|64)(?:_D16)?(?:_HI)?(?:_gfx9)?"
    r"|(?:GLOBAL|FLAT)_LOAD_(?:[US]?(?:BYTE|SHORT)(?:_D16)?(?:_HI)?|DWORD(?:X2)?)(?:_SADDR)?"
)


@cache
def keeps_high_half(opcode: str) -> bool:
    """Whether it names a whole register as its result, and writes only the low half.

    LLVM takes the other half to be lost, but code that is written by hand may rely on it.
    """
    if "_fake16" in opcode:
        return not _HAS_WIDE_RESULT.match(opcode)
    return "_t16" not in opcode and _KEEPS_HIGH_HALF.match(opcode) is not None


@cache
def hides_mode(desc: InstrDesc) -> bool:
    """Whether MODE's rounding, denormals or FP16_OVFL may decide its result, with no operand."""
    return "$mode" not in desc.implicit_uses and _OBEYS_MODE.match(desc.name) is not None


@cache
def keeps_result(opcode: str) -> bool:
    """Whether it reads its result's register, or leaves a part of it, with no tied operand."""
    return _KEEPS_RESULT.match(opcode) is not None


def binds_next(opcode: str) -> bool:
    """Whether nothing may come between it and the next instruction."""
    return opcode.startswith(_BINDS_NEXT)


@cache
def may_load_flag(desc: InstrDesc) -> bool:
    """Whether it may be an atomic load: within a workgroup, assembly does not mark one."""
    return desc.num_defs > 0 and _MAY_BE_ATOMIC.fullmatch(desc.name) is not None


@cache
def may_store_flag(desc: InstrDesc) -> bool:
    """Whether it may be an atomic store to LDS, which releases the global accesses before it.

    A compute unit runs its waves' global accesses in order, so on gfx942 and gfx950 LLVM puts no
    wait before such a store. Its place is all that is left of the release.
    """
    return desc.num_defs == 0 and _MAY_BE_ATOMIC.fullmatch(desc.name) is not None
