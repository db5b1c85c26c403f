"""What one instruction may not be, on the CPUs that list the erratum. VOPD's are in `vopd`."""

import re
from collections.abc import Iterator
from enum import Enum
from functools import cache
from typing import Final, NamedTuple

from mirtools.mir import Imm, MachineInstr
from mirtools.target.footprint import Footprint
from mirtools.target.opcodes import InstrDesc


class Erratum(Enum):
    """Each with its source. A number is a pull request of llvm/llvm-project."""

    ENTRY_SEQUENCE = "#208467, #210874"
    BF16_CONSTANT = "#209861, #183487, #223035"
    ADD_PC = "#175644"
    ENDLESS_SLEEP = "FeatureNoSleepForever"
    STEPPING_A0 = "FeatureISAVersion12_50_STRICT, #222434"
    CONVERT_OVERLAP = "#188809"
    PACKED_OP_SEL = "fixPkF32InvalidOpSel, in a fork; ROCm/rocMLIR #2459"


ADD_PC: Final = "S_ADD_PC_I64"
LONGEST_SLEEP: Final = 127  # what LLVM puts in the place of an endless one

# The bits of a source's modifiers that choose its upper half, for the low and the high result.
SELECTS_UPPER: Final = (4, 8)

# 0.5, 1, 2 and 4 with either sign, and 1 / (2 pi).
INLINE_BF16: Final = frozenset(
    {sign | value for sign in (0, 0x8000) for value in (0x3F00, 0x3F80, 0x4000, 0x4080)} | {0x3E22}
)

_SLEEPS_FOR_EVER = 0x8000
_BF16_SOURCES = re.compile(
    r"V_PK_\w+_BF16|V_FMA_MIX\w+_BF16|V_(CVT_F32|RCP|SQRT|RSQ|LOG|EXP|SIN|COS|TANH)_BF16"
)
_MISSING_ON_A0 = re.compile(
    r"V_WMMA_(\w+16X16X128_[FB][PF]8|\w+32X16X128_F4|F32_16X16X128_F8F6F4|SCALE16)"
)
_E5M3_BY_CLAMP = re.compile(r"V_CVT_((PK|SR)_FP8_F32|F32_FP8)")


class Bf16Constant(NamedTuple):
    """A float inline constant in a BF16 source.

    Hardware supplies the F32 pattern, so `value` is in its upper half and the lower half is 0.
    `selects_upper` has an entry for each half of the result that the instruction computes.
    """

    source: str
    value: int
    selects_upper: tuple[bool, ...]

    def meant(self, expects_low: bool) -> tuple[int, ...]:
        """What its author meant each half of the result to be computed from.

        A compiler that `expects_low` has the halves of the constant the wrong way round. Whoever
        selects only the lower half does too, and whoever selects only the upper half does not.
        """
        if len(set(self.selects_upper)) == 1:
            return (self.value,) * len(self.selects_upper)
        return tuple(self.value * (upper != expects_low) for upper in self.selects_upper)

    def supplied(self) -> tuple[int, ...]:
        return tuple(self.value * upper for upper in self.selects_upper)


@cache
def bf16_sources(desc: InstrDesc) -> tuple[str, ...]:
    if not _BF16_SOURCES.match(desc.name):
        return ()
    return tuple(name for name in ("src0", "src1", "src2") if name in desc.index)


def bf16_constants(instr: MachineInstr, desc: InstrDesc) -> Iterator[Bf16Constant]:
    for source in bf16_sources(desc):
        value, modifiers = desc.imm(instr, source), desc.imm(instr, f"{source}_modifiers") or 0
        low, high = (bool(modifiers & bit) for bit in SELECTS_UPPER)
        if value is None or ("_MIX" in desc.name and not high):
            continue  # for a mix, that bit says that the source is BF16 and not F32
        if desc.name.startswith("V_PK_"):
            if value in INLINE_BF16:
                yield Bf16Constant(source, value, (low, high))
        elif value & 0xFFFF in INLINE_BF16:
            yield Bf16Constant(source, value & 0xFFFF, (low,))


def sleeps_for_ever(instr: MachineInstr) -> bool:
    time = instr.operands[0] if instr.opcode == "S_MONITOR_SLEEP" else None
    return type(time) is Imm and time.value & _SLEEPS_FOR_EVER != 0


def missing_on_a0(instr: MachineInstr, desc: InstrDesc) -> str:
    """What the instruction needs that gfx1250's first stepping lacks; '' if nothing."""
    if desc.is_wmma:
        return "this WMMA" if _MISSING_ON_A0.match(desc.name) else ""
    if "scale_sel" in desc.index:
        selectors = 8 if re.search("_[FB][PF]8_", desc.name) else 4
        return "block-16 scales" if (desc.imm(instr, "scale_sel") or 0) >= selectors else ""
    is_e5m3 = desc.imm(instr, "clamp") and _E5M3_BY_CLAMP.match(desc.name)
    return "E5M3 conversions" if is_e5m3 else ""


def converts_onto_source(instr: MachineInstr, desc: InstrDesc) -> int:
    """The registers that a conversion to FP6 writes before it has read them."""
    if "_2XPK16_" not in desc.name:
        return 0
    reads, writes = Footprint.of(instr)
    return reads & writes


def has_bad_op_sel(instr: MachineInstr, desc: InstrDesc) -> bool:
    """Whether a packed F32 operation may get its low half wrong."""
    if desc.name not in ("V_PK_ADD_F32", "V_PK_MUL_F32", "V_PK_FMA_F32"):
        return False
    first, second, third = (
        bool((desc.imm(instr, f"src{number}_modifiers") or 0) & SELECTS_UPPER[0])
        for number in range(3)
    )
    return second or third if desc.name == "V_PK_FMA_F32" else second and not first
