"""How long instructions take: the constants of the cycle model, each with its source.

None was measured on hardware. "The simulator" is AMD's static simulator for gfx1250
(AMDGPUStaticSimulator in LLVM, as built into Triton 3.9). gfx950 has no such reference, so its
figures are those of LLVM's scheduling model, whose cycle is the 4 clocks of one wave64 issue.
"""

import re
from typing import Final, NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target.description import Target
from mirtools.target.opcodes import InstrDesc
from mirtools.target.packed import never_coissued

# The simulator counts a vector result in va_vdst for this many times its latency.
WRITEBACK_FACTOR: Final = 4

# The simulator charges a barrier its issue cycles only: one wave has nobody to wait for.
BARRIER_LATENCY: Final = 1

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
            return _mfma_timing(desc, sched.latency)
        return AluTiming(sched.latency, busy, never_coissued(desc))
    if "XDLWMMA" in desc.flags:
        busy, window = next(row[1:] for row in _WMMA_WINDOWS if re.search(row[0], desc.name))
        return AluTiming(busy, busy, window=window)
    if "TRANS" in desc.flags:
        return _GFX1250_TRANS_F64 if "F64" in desc.name else _GFX1250_TRANS
    named = (row[1:] for row in _GFX1250_BY_NAME if re.match(row[0], desc.name))
    latency, busy = next(named, _GFX1250_VALU.get(sched.latency, (sched.latency, busy)))
    return AluTiming(latency, busy, exclusive=busy > 1)


def _mfma_timing(desc: InstrDesc, passes: int) -> AluTiming:
    """The first cycles at which LLVM's co-execution scheduler lets each class follow an MFMA."""
    if "DGEMM" in desc.flags:
        opening = "0" + "E" * passes
    elif desc.name.startswith("V_SMFMAC") and "32X32" in desc.name:
        opening = "0sss"
    elif "F8F6F4" in desc.name and "_f8" in desc.name:
        opening = "0sE"
    else:
        opening = "0s"
    return AluTiming(passes, passes, window=opening.ljust(passes, "I")[:passes])


# What llc's VOPD formation joins, on gfx1250.
PAIRABLE: Final = re.compile(
    "V_((ADD|SUB|SUBREV|MUL|MAX|MIN|FMA|FMAC|FMAAK|FMAMK)_F32|(ADD|SUB)_U32|(MAX|MIN|ASHRREV)_I32"
    "|(MOV|CNDMASK|LSHLREV|LSHRREV|AND|OR|XOR)_B32)(_e32|_e64)?"
)
