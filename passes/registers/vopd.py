"""Neighbours that llc can fuse into one VOPD instruction if their registers allow it."""

import struct
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from mirtools.mir import Imm, Reg
from mirtools.passes.registers.accesses import Access, Step
from mirtools.passes.registers.operands import VGPR
from mirtools.target import InstrDesc, Target

_BANKS = 4
_PARITIES = 2
_SCALAR_OPERANDS = 2  # that a pair may have, literals included
_INLINE = {value % (1 << 32) for value in range(-16, 65)} | {
    int.from_bytes(struct.pack(">f", value))
    for value in (0.5, 1, 2, 4, -0.5, -1, -2, -4, 0.15915494)
}
_TWO_INPUT_LOGIC = ("V_OR_B32_e32", "V_XOR_B32_e32", "V_XNOR_B32_e32")


class Apart(NamedTuple):
    """Two operands whose register numbers must differ modulo `period`."""

    one: Access
    other: Access
    period: int


class Pair(NamedTuple):
    first: Step
    second: Step
    rules: list[Apart]


def find_pairs(steps: list[Step], target: Target) -> list[Pair]:
    """Like llc, take each pair as soon as it is met."""
    pairs: list[Pair] = []
    for first, second in pairwise(steps):
        if pairs and pairs[-1].second is first:
            continue
        rules = _rules(first, second, target)
        if rules is not None and all(map(_can_hold, rules)):
            pairs.append(Pair(first, second, rules))
    return pairs


def _rules(first: Step, second: Step, target: Target) -> list[Apart] | None:
    """What pairing asks of the registers; None if no choice of registers would do."""
    has_short, has_long = _forms(first.desc, second.desc, target)
    if not (has_short or has_long) or _depends(second, first):
        return None
    literals, scalars = _scalar_operands((first, second))
    if len(literals) > 1 or len(literals) + len(scalars) > _SCALAR_OPERANDS:
        return None
    if has_long and not literals:
        periods = {"src0": _BANKS, "src1": _BANKS, "src2": _BANKS}
    elif not has_short:
        return None
    elif first.desc.name == second.desc.name == "V_MOV_B32_e32":
        periods = {"vdst": _PARITIES}
    else:
        periods = {"vdst": _PARITIES, "src0": _BANKS, "src1": _BANKS, "src2": _PARITIES}
    rules = []
    for name, period in periods.items():
        one, other = (step.access_at(step.desc.index.get(name, -1)) for step in (first, second))
        if (
            one
            and other
            and one.bank == other.bank == VGPR
            and (one.web, one.first) != (other.web, other.first)
        ):
            rules.append(Apart(one, other, period))
    return rules


def _can_hold(rule: Apart) -> bool:
    return rule.one.web != rule.other.web or (rule.one.first - rule.other.first) % rule.period != 0


@cache
def _forms(first: InstrDesc, second: InstrDesc, target: Target) -> tuple[bool, bool]:
    """Whether the opcodes pair, in either order, as VOPD and as VOPD3."""

    def exists(one: str, other: str, suffix: str) -> bool:
        names = (f"V_DUAL_{x[2:]}_X_{y[2:]}{suffix}" for x, y in ((one, other), (other, one)))
        return any(not target.opcode(name).is_unknown for name in names)

    return (
        exists(first.name, second.name, "_gfx1250"),
        exists(_long_half(first), _long_half(second), "_e96_gfx1250"),
    )


def _long_half(desc: InstrDesc) -> str:
    name = desc.related.get("e32", desc.name)
    return "V_AND_B32_e32" if name in _TWO_INPUT_LOGIC else name


def _depends(later: Step, earlier: Step) -> bool:
    return any(
        read.overlaps(written)
        for written in earlier.accesses
        if written.writes
        for read in later.accesses
        if read.reads
    )


def _scalar_operands(steps: tuple[Step, Step]) -> tuple[set[int], set[str]]:
    literals, scalars = set(), set()
    for step in steps:
        for operand, described in zip(step.instr.operands, step.desc.operands, strict=False):
            if type(operand) is Reg and not operand.name.startswith("$vgpr"):
                scalars.add(operand.name)
            elif type(operand) is Imm and _is_literal(operand.value, described.name):
                literals.add(operand.value)
        if step.desc.name == "V_CNDMASK_B32_e32":
            scalars.add("$vcc_lo")
    return literals, scalars


def _is_literal(value: int, operand_name: str) -> bool:
    is_source = operand_name in ("src0", "src1", "src2")
    return operand_name == "imm" or (is_source and value % (1 << 32) not in _INLINE)
