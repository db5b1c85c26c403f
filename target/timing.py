"""How long an arithmetic instruction takes, in cycles, and how wide a memory access is.

`cpus/timing.py` has the figures of the compute unit, and names the sources that are cited here.
"""

import re
from typing import Final, NamedTuple

from mirtools.mir import Imm, MachineInstr, Reg
from mirtools.target.constant_bus import INLINE_F32, INLINE_INTEGERS
from mirtools.target.description import Target
from mirtools.target.opcodes import InstrDesc
from mirtools.target.packed import never_coissued

# The simulator counts a vector result in va_vdst for this many times its latency.
WRITEBACK_FACTOR: Final = 4

# A compare's lane mask is forwarded to the next vector instruction (LLVM's delay insertion).
LANE_MASK_LATENCY: Final = 1


class AluTiming(NamedTuple):
    """`window` has a letter per cycle of a matrix instruction, for what may issue beside it.

    `0`: nothing. `s`: scalar instructions. `E` and `V`: memory accesses too. `I` and `S`: vector
    instructions too. An `exclusive` instruction waits until the window has closed.
    """

    latency: int
    busy: int = 1
    exclusive: bool = False
    window: str = ""
    recovery: int = 0  # cycles after `busy` in which the matrix unit takes no other instruction
    matrix_delay: int = 0  # cycles from its issue until a matrix instruction can follow


# LLVM's co-execution tables (AMDGPUCoExecInfo.h): a pattern of the opcode, busy cycles, window.
_WMMA_WINDOWS: Final = (
    ("SWMMAC.*IU8", 16, "0" + "I" * 16),
    ("SWMMAC", 8, "0" + "I" * 8),
    ("16X16X64_IU8", 16, "0EIIEEIIEEIIEEIIV"),
    ("16X16X64_[FB]|F8F6F4_f4_f4", 4, "0EEIVV"),
    ("32X16X128", 8, "0EEIEIEIVV"),
    ("16X16X128", 8, "0EEIEEIIVV"),
    ("16X16X32_B?F16", 8, "0EIIEEIIV"),
    ("", 8, "0" + "I" * 8),
)

# Vector instructions by their latency in LLVM 22, with the latency and repeat rate that the
# simulator's newer scheduling model gives them: 64-bit integers, multiplies and F64.
_GFX1250_VALU: Final = {7: (6, 2), 11: (8, 4), 32: (37, 32)}
_GFX1250_BY_NAME: Final = (
    ("V_(LSHL|LSHR|ASHR)REV_[BI]64", 6, 1),
    ("V_LSHL_ADD_U64", 5, 2),
    ("V_CVT_SCALE.*_PK8_", 5, 4),
    ("V_CVT_SCALE.*_PK16_", 5, 8),
    (".*_dpp|V_SWAP|V_PERMLANE16_SWAP", 5, 2),
)
_GFX1250_PACKED_TO_WMMA: Final = 3  # roofline: packed F32 holds up a WMMA two clocks longer
_GFX1250_TRANS: Final = AluTiming(8, 2)
_GFX1250_TRANS_F64: Final = AluTiming(38, 32)


def alu_timing(target: Target, instr: MachineInstr) -> AluTiming | None:
    """The timing of a scalar, vector or matrix instruction; None if LLVM has none either."""
    desc = target.desc(instr)
    sched = target.sched(instr)
    if sched is None:
        return None
    if "VALU" not in desc.flags:
        return AluTiming(sched.latency)
    busy = sched.resources.get("HWVALU", 1)
    if target.hardware.has_mfma:
        if desc.is_mfma:
            return _mfma_timing(target, desc, sched.latency)
        if "TRANS" in desc.flags and "F64" not in desc.name:
            timing = target.hardware.timing
            busy = timing.transcendental // timing.cycle
            return AluTiming(busy, busy)
        # In the traces, nothing that is narrower than F64 holds up its reader.
        busy = max(busy, sched.latency) if "F64" in desc.name else busy
        return AluTiming(busy, busy, never_coissued(desc))
    if "XDLWMMA" in desc.flags:
        busy, window = next(row[1:] for row in _WMMA_WINDOWS if re.search(row[0], desc.name))
        return AluTiming(busy, busy, window=window)
    if "TRANS" in desc.flags:
        return _GFX1250_TRANS_F64 if "F64" in desc.name else _GFX1250_TRANS
    named = (row[1:] for row in _GFX1250_BY_NAME if re.match(row[0], desc.name))
    latency, busy = next(named, _GFX1250_VALU.get(sched.latency, (sched.latency, busy)))
    delay = _GFX1250_PACKED_TO_WMMA if "PackedFP32" in desc.flags else 0
    return AluTiming(latency, busy, exclusive=busy > 1, matrix_delay=delay)


def _mfma_timing(target: Target, desc: InstrDesc, passes: int) -> AluTiming:
    """When each class may follow an MFMA: as in the traces, or else LLVM's co-execution tables."""
    source = target.reg_class(desc.operands[desc.index["src0"]].reg_class)
    is_wide_fp8 = "F8F6F4" in desc.name and passes > (8 if "32X32" in desc.name else 4)
    if "DGEMM" in desc.flags:
        opening = "0" + "E" * passes
    elif desc.name.startswith("V_SMFMAC") and "32X32" in desc.name:
        opening = "0sss"
    elif is_wide_fp8:
        opening = "0sE"
    else:
        opening = "0s" if source and source.dwords > 2 else "0"
    window = opening.ljust(passes, "I")[:passes]
    return AluTiming(passes, passes, False, window, int(is_wide_fp8 and "SCALE" in desc.name))


_WIDTH: Final = re.compile(r"DWORDX(\d+)|_A?[ABFIUV](\d+)")
_TWO_ADDRESSES: Final = re.compile("READ2|WRITE2|WRXCHG2")


def access_widths(desc: InstrDesc) -> list[int]:
    """The dwords a thread, at most four, of each piece in which the hardware serves an access."""
    dwords = 2 if "_X2" in desc.name else 1
    for stated, bits in _WIDTH.findall(desc.name):
        dwords = max(dwords, int(stated or 0), int(bits or 0) // 32)
    pieces = [min(dwords - first, 4) for first in range(0, dwords, 4)]
    return pieces * 2 if _TWO_ADDRESSES.search(desc.name) else pieces


# What llc's VOPD formation joins, on gfx1250.
PAIRABLE: Final = re.compile(
    "V_((ADD|SUB|SUBREV|MUL|MAX|MIN|FMA|FMAC|FMAAK|FMAMK)_F32|(ADD|SUB)_U32|(MAX|MIN|ASHRREV)_I32"
    "|(MOV|CNDMASK|LSHLREV|LSHRREV|AND|OR|XOR)_B32)(_e32|_e64)?"
)


def encoded_size(target: Target, instr: MachineInstr) -> int:
    """The bytes of an instruction, with its literal, on a CPU without VOP3 literals."""
    desc = target.desc(instr)
    if desc.size != 4:
        return desc.size or 4 * ("Meta" not in desc.flags and desc.name != "BUNDLE")
    for declared, operand in zip(desc.operands, instr.operands, strict=False):
        if declared.takes_literal and type(operand) is not Reg:
            value = operand.value if type(operand) is Imm else 1 << 20
            if value not in INLINE_INTEGERS and value & 0xFFFFFFFF not in INLINE_F32:
                return 8
    return 4
