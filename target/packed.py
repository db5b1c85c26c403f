"""gfx950's packed instructions, and what may issue beside an MFMA.

The set that never co-issues is that of LLVM PR #151704, as llc 22 applies it. The modifier bits
are LLVM's `SISrcMods`, and the selectors its `SdwaSel` and `DstUnused`.
"""

import re
from enum import Enum
from functools import cache
from typing import Final, NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target.description import Target
from mirtools.target.opcodes import InstrDesc

# The bits of `srcN_modifiers`, indexed by the half of the result: low, then high.
NEGATES: Final = (1, 2)
READS_HIGH: Final = (4, 8)

# The same operand in a VOP3 instruction, where 2 would mean the absolute value.
VOP3_NEGATE: Final = 1
VOP3_READ_HIGH: Final = 4
VOP3_WRITE_HIGH: Final = 8  # in `src0_modifiers` only

SDWA_WORD: Final = (4, 5)
SDWA_DWORD: Final = 6
SDWA_PAD: Final = 0
SDWA_PRESERVE: Final = 2

_NEVER_COISSUED: Final = re.compile(r"V_PK_(?!MINIMUM3|MAXIMUM3)|V_CVT_PK_[FB][PF]8_F32|V_M?QSAD")


class Halves(Enum):
    """How an ordinary instruction names one half of a packed operand."""

    DWORDS = "as a register of its own"
    SDWA = "by an SDWA selector"
    OP_SEL = "by an op_sel bit"


class Unpacked(NamedTuple):
    """The opcode that computes one half of a packed instruction, bit for bit."""

    opcode: str
    halves: Halves
    is_float: bool = False
    clamps: bool = False  # whether `clamp` means the same in both


UNPACKED: Final = {
    "V_PK_ADD_F32": Unpacked("V_ADD_F32_e64", Halves.DWORDS, is_float=True, clamps=True),
    "V_PK_MUL_F32": Unpacked("V_MUL_F32_e64", Halves.DWORDS, is_float=True, clamps=True),
    "V_PK_FMA_F32": Unpacked("V_FMA_F32_e64", Halves.DWORDS, is_float=True, clamps=True),
    "V_PK_ADD_F16": Unpacked("V_ADD_F16_sdwa", Halves.SDWA, is_float=True, clamps=True),
    "V_PK_MUL_F16": Unpacked("V_MUL_F16_sdwa", Halves.SDWA, is_float=True, clamps=True),
    "V_PK_MIN_F16": Unpacked("V_MIN_F16_sdwa", Halves.SDWA, is_float=True, clamps=True),
    "V_PK_MAX_F16": Unpacked("V_MAX_F16_sdwa", Halves.SDWA, is_float=True, clamps=True),
    "V_PK_FMA_F16": Unpacked("V_FMA_F16_gfx9_e64", Halves.OP_SEL, is_float=True, clamps=True),
    "V_PK_ADD_U16": Unpacked("V_ADD_U16_sdwa", Halves.SDWA, clamps=True),
    "V_PK_SUB_U16": Unpacked("V_SUB_U16_sdwa", Halves.SDWA, clamps=True),
    "V_PK_ADD_I16": Unpacked("V_ADD_U16_sdwa", Halves.SDWA),
    "V_PK_SUB_I16": Unpacked("V_SUB_U16_sdwa", Halves.SDWA),
    "V_PK_MUL_LO_U16": Unpacked("V_MUL_LO_U16_sdwa", Halves.SDWA),
    "V_PK_MIN_U16": Unpacked("V_MIN_U16_sdwa", Halves.SDWA),
    "V_PK_MAX_U16": Unpacked("V_MAX_U16_sdwa", Halves.SDWA),
    "V_PK_MIN_I16": Unpacked("V_MIN_I16_sdwa", Halves.SDWA),
    "V_PK_MAX_I16": Unpacked("V_MAX_I16_sdwa", Halves.SDWA),
    "V_PK_LSHLREV_B16": Unpacked("V_LSHLREV_B16_sdwa", Halves.SDWA),
    "V_PK_LSHRREV_B16": Unpacked("V_LSHRREV_B16_sdwa", Halves.SDWA),
    "V_PK_ASHRREV_I16": Unpacked("V_ASHRREV_I16_sdwa", Halves.SDWA),
    "V_PK_MAD_U16": Unpacked("V_MAD_U16_gfx9_e64", Halves.OP_SEL),
    "V_PK_MAD_I16": Unpacked("V_MAD_I16_gfx9_e64", Halves.OP_SEL),
}


@cache
def never_coissued(desc: InstrDesc) -> bool:
    """Whether this waits for a running MFMA to finish, where other instructions need not."""
    if "VALU" not in desc.flags:
        return False
    special_unit = "TRANS" in desc.flags or "IsDOT" in desc.flags or desc.is_mfma
    return special_unit or _NEVER_COISSUED.match(desc.name) is not None


def mfma_passes(instr: MachineInstr, target: Target) -> int:
    """For how many issue slots an MFMA runs. It takes the first; the rest are its shadow."""
    sched = target.sched(instr)
    return max(sched.resources.values(), default=1) if sched else 1
