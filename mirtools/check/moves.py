"""Translate the instructions that only move bits, and those that compute lane masks."""

import re
from collections.abc import Callable
from functools import cache

from mirtools.check.effects import ORDERED, Effect
from mirtools.check.locations import NOTHING, Place
from mirtools.check.operations import constant_source
from mirtools.check.steps import BITWISE, COMPUTE, EFFECT, FORGETS_INACTIVE, MOVE, Builder, Sources
from mirtools.check.sums import SIGNS, translate_sum
from mirtools.mir import Imm, MachineInstr, Operand, Reg, Symbolic
from mirtools.target import InstrDesc

# It returns False, having added nothing that matters, for operands whose meaning it does not know.
Translator = Callable[[Builder, MachineInstr, InstrDesc], bool]

_MOVE = re.compile(
    r"COPY|S_MOV_B(32|64)(_term)?|V_MOV_B(32|64)_e(32|64)|V_ACCVGPR_(READ|WRITE|MOV)_B32(_e64)?"
    r"|AV_MOV_B32_IMM_PSEUDO|V_MOV_B64_PSEUDO|S_MOV_B64_IMM_PSEUDO|S_MOVK_I32"
)
_BITWISE = re.compile(r"S_(AND|OR|XOR|ANDN2)(_SAVEEXEC)?_B(?:32|64)(?:_term)?")
_STRUCTURED = ("SI_IF", "SI_ELSE", "SI_IF_BREAK", "SI_LOOP", "SI_END_CF")
_PK_MOV_HALF = {8: 0, 12: 1}


@cache
def translator_of(desc: InstrDesc) -> Translator | None:
    if _MOVE.fullmatch(desc.name):
        return _move
    if _BITWISE.fullmatch(desc.name):
        return _bitwise
    if desc.name in SIGNS:
        return translate_sum
    if desc.name in _STRUCTURED:
        return _structured_control
    return {
        "IMPLICIT_DEF": _undefine,
        "KILL": _undefine,
        "REG_SEQUENCE": _assemble,
        "INSERT_SUBREG": _assemble,
        "V_PK_MOV_B32": _packed_move,
    }.get(desc.name)


def _bits(builder: Builder, operand: Operand, dwords: int) -> Sources:
    """The dwords of a source; fewer if we cannot tell what they are."""
    if type(operand) is Reg:
        return builder.read(operand)
    if dwords == 1:
        return (constant_source(builder, operand, is_dword=True),)
    if type(operand) is Imm and -16 <= operand.value < 1 << 31:
        return tuple(map(builder.locations.constant, (operand.value, operand.value >> 32)))
    return ()


def _can_hold(builder: Builder, place: Place, operand: Operand) -> bool:
    """Whether a copy to `place` keeps the bits: it does not from a VGPR to an SGPR, or for SCC."""
    if not place.dwords or place.dwords == builder.locations.scc:
        return False
    if type(operand) is not Reg:
        return place.half is None and bool(_bits(builder, operand, len(place.dwords)))
    source = builder.place(operand)
    if len(source.dwords) != len(place.dwords) or source.dwords == builder.locations.scc:
        return False
    is_same_size = (place.half is None) == (source.half is None)
    return is_same_size and place.dwords[0] & 1 >= source.dwords[0] & 1


def _move(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    explicit = instr.explicit_operands()
    if len(explicit) != 2 or any(op.name == "$m0" for op in instr.uses() if op.is_implicit):
        return False
    result, source = explicit
    assert isinstance(result, Reg)
    place = builder.place(result)
    if desc.name == "S_MOVK_I32":
        if type(source) is not Imm:
            return False
        source = Imm((source.value + 0x8000) % 0x10000 - 0x8000)
    if not _can_hold(builder, place, source) or _concerns_vccz(builder, result, source):
        return False
    builder.add(MOVE, _bits(builder, source, len(place.dwords)), builder.write(result))
    return True


def _concerns_vccz(builder: Builder, result: Reg, source: Operand) -> bool:
    """In wave64 a write to half of VCC leaves VCCZ stale, until VCC is moved to itself."""
    if builder.target.wave_size != 64 or not result.name.startswith("$vcc"):
        return False
    return result.name != "$vcc" or (type(source) is Reg and source.name == "$vcc")


def _packed_move(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    result = instr.defs()[0]
    dwords = []
    for name in ("src0", "src1"):
        source = desc.reg(instr, name)
        half = _PK_MOV_HALF.get(desc.imm(instr, f"{name}_modifiers") or 0)
        if source is None or half is None or len(builder.place(source).dwords) != 2:
            return False
        dwords.append(builder.read(source)[half])
    if desc.imm(instr, "clamp") or len(builder.place(result).dwords) != 2:
        return False
    builder.add(MOVE, dwords, builder.write(result))
    return True


def _undefine(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    """A `KILL` of physical registers, like an implicit tuple, only adjusts LLVM's liveness.

    LLVM takes every lane to be undefined, and relies on the branch around a divergent block to
    keep the inactive ones alive. It may remove that branch once the waits are in place.
    """
    inactive = 0 if builder.keeps_lanes else FORGETS_INACTIVE
    for result in instr.defs():
        if result.is_virtual or not (result.is_implicit or desc.name == "KILL"):
            builder.discard(builder.write(result), inactive)
    return True


def _assemble(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    result, *rest = instr.explicit_operands()
    assert isinstance(result, Reg)
    whole = builder.place(result)
    parts = [(rest.pop(0), whole)] if desc.name == "INSERT_SUBREG" else []
    for source, index in zip(rest[::2], rest[1::2], strict=False):
        name = index.text.removeprefix("%subreg.") if type(index) is Symbolic else ""
        parts.append((source, builder.locations.part(whole, name)))
    if result.subreg or not result.is_virtual or len(rest) % 2:
        return False
    for source, place in parts:
        if type(source) is not Reg or source.name == result.name or place.half is not None:
            return False
        if not _can_hold(builder, place, source):
            return False
    dwords = dict.fromkeys(whole.dwords, NOTHING)
    for source, place in parts:
        dwords.update(zip(place.dwords, _bits(builder, source, 0), strict=True))
    builder.add(MOVE, list(dwords.values()), whole.dwords)
    return True


def _combine(builder: Builder, operation: str, left: Sources, right: Sources) -> Sources:
    return [builder.derive(BITWISE, pair, operation) for pair in zip(left, right, strict=True)]


def _bitwise(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    match = _BITWISE.fullmatch(desc.name)
    result, *operands = instr.explicit_operands()
    assert match and isinstance(result, Reg)
    dwords, mask = len(builder.place(result).dwords), builder.locations.exec
    sources = [_bits(builder, operand, dwords) for operand in operands]
    if match[2]:
        sources.append(mask)
    if any(len(source) != dwords for source in sources) or dwords != 1 + ("B64" in desc.name):
        return False
    if len(sources) != 2 or any(dword & 1 for source in sources for dword in source):
        return False
    combined = _combine(builder, match[1], *sources)
    builder.add(COMPUTE, combined, builder.locations.scc, builder.shape(("not zero", dwords)))
    if match[2]:
        builder.add(MOVE, [*mask, *combined], [*builder.write(result), *mask])
    else:
        builder.add(MOVE, combined, builder.write(result))
    return True


def _structured_control(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    """The pseudos for divergent control flow, as llc's `si-lower-control-flow` expands them."""
    mask = builder.locations.exec
    registers = [op for op in instr.explicit_operands() if type(op) is Reg]
    sources = [builder.read(operand) for operand in registers[desc.num_defs :]]
    places = [builder.place(operand).dwords for operand in registers]
    if not sources or any(len(dwords) != len(mask) or dwords[0] & 1 for dwords in places):
        return False
    saved: Sources = ()
    narrowed: Sources = mask
    match desc.name:
        case "SI_IF":
            narrowed = _combine(builder, "AND", mask, sources[0])
            saved = _combine(builder, "ANDN2", mask, narrowed)
        case "SI_ELSE":
            narrowed, saved = _combine(builder, "ANDN2", sources[0], mask), mask
        case "SI_IF_BREAK":
            saved = _combine(builder, "OR", _combine(builder, "AND", mask, sources[0]), sources[-1])
        case "SI_LOOP":
            narrowed = _combine(builder, "ANDN2", mask, sources[0])
        case _:
            narrowed = _combine(builder, "OR", mask, sources[0])
    if desc.name == "SI_IF_BREAK":
        builder.discard(builder.locations.scc)
    else:
        step = builder.add(EFFECT, narrowed, builder.locations.scc, builder.shape(desc.name))
        step.effect = Effect(ORDERED)
    results = builder.write(registers[0]) if saved else ()
    builder.add(MOVE, [*narrowed, *saved], [*mask, *results])
    return True
