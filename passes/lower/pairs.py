"""Split each VOPD into its two instructions, and pair neighbours again.

Both halves of a VOPD read their sources before either writes. One whose halves exchange two
registers has no order that does the same, so it stays whole.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from mirtools.mir import Imm, MachineFunction, MachineInstr, Operand, Reg, RegFlag
from mirtools.passes.vgpr_encoding.commute import commute, is_commutable
from mirtools.target import InstrDesc, Target
from mirtools.target.assembly import INLINE_ASM
from mirtools.target.assembly.fields import NEG
from mirtools.target.assembly.forms import implicit_operands
from mirtools.target.footprint import Footprint, register_set
from mirtools.target.msb import group_of
from mirtools.target.opaque import opaque_words
from mirtools.target.vopd import (
    HALF_OPERANDS,
    TRUTH_TABLES,
    register_conflict,
    scalar_conflict,
    wide_pair_fault,
)

# `v_dual_bitop2_b32` is listed as an AND, and takes the truth table of its operation.
_BIT_OPERATION, _BIT_OPERATION_HALF = "V_AND_B32_e32", "BITOP2_B32_e64"
_MOVE = "V_MOV_B32_e32"
_SELECT = "V_CNDMASK_B32_e32"
_VCC = "$vcc_lo"
_ZERO = Imm(0)


class _Half(NamedTuple):
    """An instruction under the name of its short form, with the operands that are not 0."""

    opcode: str
    operands: dict[str, Operand]
    instr: MachineInstr


def split_pairs(function: MachineFunction, target: Target) -> None:
    for block in function.blocks:
        block.instructions = [part for instr in block for part in split_pair(instr, target)]


def split_pair(pair: MachineInstr, target: Target) -> list[MachineInstr]:
    desc = target.desc(pair)
    if not desc.vopd_halves or pair.bundled or opaque_words(pair):
        return [pair]
    x, y = (_extract(pair, desc, letter, target) for letter in "XY")
    if x is None or y is None:
        return [pair]
    for first, second in ((x, y), (y, x)):
        if not Footprint.of(first).writes & Footprint.of(second).reads:
            return [first, second]
    return [pair]


def _extract(
    pair: MachineInstr, desc: InstrDesc, letter: str, target: Target
) -> MachineInstr | None:
    opcode = desc.vopd_halves[letter == "Y"]
    if opcode == _BIT_OPERATION:
        table = desc.imm(pair, "bitop3")
        opcode = next((name for name, value in TRUTH_TABLES.items() if value == table), "")
    values = {name: pair.operands[place] for name, place in _places(desc, letter).items()}
    values = {name: value for name, value in values.items() if not _is_unset(name, value)}
    if opcode == _SELECT:
        mask = values.pop("src2", Reg(_VCC))
        if mask != Reg(_VCC) or any(name.endswith("_modifiers") for name in values):
            values["src2"] = mask
    own = target.opcode(opcode)
    if "imm" not in own.index:
        values.pop("imm", None)  # the other half's
    if not values.keys() <= own.index.keys():
        own = target.opcode(own.related.get("e64", ""))
    if own.is_unknown:
        return None
    return pair.derive(own.name, _with_implicit(own, values, target))


def _is_unset(name: str, value: Operand) -> bool:
    return value == _ZERO and not name.startswith("imm") and name not in ("src0", "src1", "src2")


@cache
def _places(desc: InstrDesc, letter: str) -> dict[str, int]:
    """Where a VOPD keeps each operand of one half."""
    return {
        name: desc.index[own]
        for name, patterns in HALF_OPERANDS.items()
        for own in reversed([pattern.format(letter) for pattern in patterns])
        if own in desc.index
    }


def _with_implicit(desc: InstrDesc, values: dict[str, Operand], target: Target) -> list[Operand]:
    explicit = [values.get(operand.name, _ZERO) for operand in desc.operands]
    return [*explicit, *implicit_operands(desc, target)]


def join_pairs(function: MachineFunction, target: Target) -> None:
    """Pair each instruction with the next where that can be encoded, which pairs the most."""
    for block in function.blocks:
        result: list[MachineInstr] = []
        previous: _Half | None = None
        for instr in block:
            half = _half(instr, target)
            pair = _pair(previous, half, target) if previous and half else None
            if pair:
                result[-1], previous = pair, None
            else:
                result.append(instr)
                previous = half
        block.instructions = result


def _half(instr: MachineInstr, target: Target) -> _Half | None:
    desc = target.desc(instr)
    opcode = desc.related.get("e32", desc.name) if "VOP3" in desc.flags else desc.name
    listed = _BIT_OPERATION if opcode in TRUTH_TABLES else opcode
    if not _is_pairable(listed, target) or instr.bundled or INLINE_ASM in instr.flags:
        return None
    named = zip(desc.operands, instr.operands, strict=False)
    values = {place.name: value for place, value in named if not _is_unset(place.name, value)}
    modifiers = [value for name, value in values.items() if name.endswith("_modifiers")]
    if not values.keys() <= HALF_OPERANDS.keys() or any(value != Imm(NEG) for value in modifiers):
        return None
    if opaque_words(instr) or not all(type(value) in (Reg, Imm) for value in values.values()):
        return None
    if opcode == _SELECT:
        values.setdefault("src2", Reg(_VCC))
    if opcode in TRUTH_TABLES:
        values["bitop3"] = Imm(TRUTH_TABLES[opcode])
    return _Half(listed, values, instr)


@cache
def _forms(x: str, y: str, target: Target) -> list[InstrDesc]:
    """The VOPD opcodes with these halves, the shorter encoding first."""
    stem = f"V_DUAL_{x[2:]}_X_{_BIT_OPERATION_HALF if y == _BIT_OPERATION else y[2:]}"
    found = [target.opcode(f"{stem}{encoding}_{target.cpu}") for encoding in ("", "_e96")]
    return [desc for desc in found if desc.vopd_halves == (x, y)]


@cache
def _is_pairable(opcode: str, target: Target) -> bool:
    return bool(_forms(opcode, _MOVE, target) or _forms(_MOVE, opcode, target))


def _pair(first: _Half, second: _Half, target: Target) -> MachineInstr | None:
    earlier, later = Footprint.of(first.instr), Footprint.of(second.instr)
    if earlier.writes & (later.reads | later.writes):
        return None
    # X may write a source of Y only where the input paired them (PRs #178772, #191264).
    may_swap = not later.writes & earlier.reads or first.instr.line == second.instr.line > 0
    for one in _variants(first, target):
        for other in _variants(second, target):
            for x, y in ((one, other), (other, one))[: 1 + may_swap]:
                for desc in _forms(x.opcode, y.opcode, target):
                    if operands := _encode(desc, x, y, target):
                        return first.instr.derive(desc.name, operands)
    return None


def _variants(half: _Half, target: Target) -> Iterator[_Half]:
    """As it stands, then with its sources exchanged, which moves them to other banks and slots."""
    yield half
    desc = target.desc(half.instr)
    if is_commutable(desc) and group_of(getattr(half.operands["src0"], "name", "")) is not None:
        commuted = half.instr.clone()
        commute(commuted, desc)
        if variant := _half(commuted, target):
            yield variant


def _encode(desc: InstrDesc, x: _Half, y: _Half, target: Target) -> list[Operand] | None:
    values: dict[str, Operand] = {}
    for letter, half in (("X", x), ("Y", y)):
        places = _places(desc, letter)
        for name, value in half.operands.items():
            place = desc.index.get(name) if name == "bitop3" else places.get(name)
            if place is None:
                if half.opcode == _SELECT and getattr(value, "name", "") == _VCC:
                    continue  # the short encoding reads it without naming it
                return None
            if not _fits(desc, place, value, target):
                return None
            if type(value) is Reg:
                value = Reg(value.name, value.flags & RegFlag.DEF)
            values[desc.operands[place].name] = value
    operands = _with_implicit(desc, values, target)
    for places_of_slot in desc.msb_slots:
        names = [getattr(operands[place], "name", "") for place in places_of_slot]
        if len(set(map(group_of, names)) - {None}) > 1:
            return None
    conflict = register_conflict(desc, operands) or scalar_conflict(desc, operands)
    return None if conflict or wide_pair_fault(desc, operands) else operands


def _fits(desc: InstrDesc, place: int, value: Operand, target: Target) -> bool:
    described = desc.operands[place]
    reg_class = target.reg_class(described.reg_class)
    if type(value) is not Reg:
        # Which F64 constants are inline is not known to the check of literals.
        return reg_class is None or (described.takes_inline_constant and reg_class.dwords == 1)
    if reg_class is None or not register_set(value.name) or value.name.startswith(("$ex", "$m0")):
        return False
    return ("sgpr" if group_of(value.name) is None else "vgpr") in reg_class.banks
