"""What an opcode demands of its register operands, and its other forms for other banks."""

import re
from functools import cache
from typing import Final, NamedTuple

from mirtools.mir import MachineInstr, Reg, RegFlag
from mirtools.passes.vgpr_encoding.demands import slots_of
from mirtools.target import InstrDesc, Target
from mirtools.target.footprint import ties_of
from mirtools.target.msb import GROUP_SIZE, GROUPS
from mirtools.target.opaque import is_opaque
from mirtools.target.packed import READS_HIGH, SDWA_PRESERVE, VOP3_WRITE_HIGH
from mirtools.target.unstated import keeps_high_half, keeps_result

# A set of banks has these bits.
VGPR, AGPR, SGPR = 1, 2, 4
VECTOR: Final = VGPR | AGPR
ALL: Final = VECTOR | SGPR
BANKS: Final = {"vgpr": VGPR, "agpr": AGPR, "sgpr": SGPR}
VGPRS: Final = GROUPS * GROUP_SIZE

# The move of one dword, by the bank of its result and whether its source is an AGPR.
MOVES: Final = {
    (VGPR, False): "V_MOV_B32_e32",
    (VGPR, True): "V_ACCVGPR_READ_B32_e64",
    (AGPR, False): "V_ACCVGPR_WRITE_B32_e64",
    (AGPR, True): "V_ACCVGPR_MOV_B32",
}
VECTOR_MOVES: Final = frozenset(MOVES.values())

_PACKED_F32 = re.compile(r"V_PK_(ADD|MUL|FMA)_F32|V_PK_MOV_B32")


class Limits(NamedTuple):
    """Of one explicit operand."""

    banks: int  # the vector banks that it may lie in
    ceiling: int  # as a VGPR, it must lie below this


class Demands(NamedTuple):
    """Of one opcode."""

    operands: tuple[Limits, ...]
    ties: dict[int, int]  # the result that each tied source shares its register with
    accumulator: tuple[int, int] | None  # the places of a matrix instruction's result and addend
    clobbers_early: bool
    keeps_names: bool  # whether something outside the function relies on its register names
    selected: dict[int, int]  # for each packed F32 source, the place of its modifiers


@cache
def demands_of(desc: InstrDesc, target: Target) -> Demands:
    flags, index = desc.flags, desc.index
    accumulator = (index["vdst"], index["src2"]) if desc.is_matrix and "src2" in index else None
    sources = ("src0", "src1", "src2") if _PACKED_F32.match(desc.name) else ()
    return Demands(
        tuple(_limits(desc, place, target) for place in range(len(desc.operands))),
        dict(ties_of(desc)),
        accumulator,
        # A scalar load may be replayed after a page fault, and needs its address then.
        any(operand.early_clobber for operand in desc.operands) or "SMRD" in flags,
        # A formed VOPD pair is left alone because its halves' banks are already paired.
        desc.name.startswith("INLINEASM") or not flags.isdisjoint(("Call", "Return", "VOPD")),
        {index[name]: index[f"{name}_modifiers"] for name in sources if name in index},
    )


def _limits(desc: InstrDesc, place: int, target: Target) -> Limits:
    operand = desc.operands[place]
    reg_class = target.reg_class(operand.reg_class)
    runs = reg_class.runs if reg_class else ()
    ceiling = max((run.last + run.dwords for run in runs if run.bank == "vgpr"), default=VGPRS)
    is_encoded = "Meta" not in desc.flags and operand.tied_to is None
    if is_encoded and not any(place in places for places in slots_of(desc)):
        ceiling = min(ceiling, GROUP_SIZE)
    banks = sum({BANKS.get(run.bank, 0) for run in runs}) & VECTOR
    if operand.name in ("vdst", "src2") and other_accumulator_form(desc, target):
        banks = VECTOR
    return Limits(banks, ceiling)


@cache
def other_accumulator_form(desc: InstrDesc, target: Target) -> str:
    """The same MFMA with its result and addend in the other bank, or ''."""
    if not desc.is_mfma:
        return ""
    name = desc.name
    other = name.replace("_vgprcd", "") if "_vgprcd" in name else name[:-4] + "_vgprcd_e64"
    return "" if target.opcode(other).is_unknown else other


def clobbers_sources(instr: MachineInstr, target: Target) -> bool:
    """Whether a result needs registers beside those of the sources that die."""
    desc = target.desc(instr)
    demands = demands_of(desc, target)
    result, addend = (desc.reg(instr, name) for name in ("vdst", "src2"))
    if (
        demands.accumulator
        and result
        and addend
        and not addend.is_undef
        and (result.name, result.subreg) == (addend.name, addend.subreg)
    ):
        return False
    flagged = any(result.flags & RegFlag.EARLY_CLOBBER for result in instr.defs())
    return flagged or demands.clobbers_early


def is_bankless_move(instr: MachineInstr) -> bool:
    """Whether this move of a dword has a form for each bank of its result and of its source."""
    if instr.opcode not in VECTOR_MOVES:
        return False
    if any(type(extra) is not Reg or extra.name != "$exec" for extra in instr.operands[2:]):
        return False
    source = instr.operands[1]
    return type(source) is Reg or -16 <= getattr(source, "value", 99) <= 64


def selected_dwords(desc: InstrDesc, modifiers: int) -> int:
    """Which of its two registers a packed F32 source reads, as a set of 16-bit halves."""
    selectors = READS_HIGH[:1] if desc.name == "V_PK_MOV_B32" else READS_HIGH
    return sum({0b1100 if modifiers & high else 0b0011 for high in selectors})


def keeps_old_bits(instr: MachineInstr, desc: InstrDesc) -> bool:
    """Whether a part of the result's register survives, though no operand may say so."""
    if keeps_result(desc.name) or keeps_high_half(desc.name):
        return True
    if any(map(is_opaque, instr.operands[len(desc.operands) :])):
        return True
    if "SDWA" in desc.flags:
        return desc.imm(instr, "dst_unused") == SDWA_PRESERVE
    if "VOP3_OPSEL" in desc.flags:
        return bool((desc.imm(instr, "src0_modifiers") or 0) & VOP3_WRITE_HIGH)
    return False
