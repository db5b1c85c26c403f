"""Translate packed instructions, and their ordinary equivalents, half by half.

The bits of `srcN_modifiers` are spelled out here, so that a mistake in the table that the
unpacking pass uses cannot also be the checker's.
"""

import re
from functools import cache

from mirtools.check.forms import form_of
from mirtools.check.locations import Location
from mirtools.check.operations import Fields, Source, add_operation, constant_source
from mirtools.check.steps import HALF, JOIN_HALVES, Builder, Sources
from mirtools.mir import Imm, MachineInstr, Operand, Reg
from mirtools.target import Cpu, InstrDesc

# In a packed instruction, for the low and the high half of the result.
_NEGATES = (1, 2)
_READS_HIGH = (4, 8)
# In an ordinary one. Bit 1 takes the absolute value.
_OP_SEL, _WRITES_HIGH = 4, 8
_SDWA_HALF = {4: 0, 5: 1, 6: 0}  # WORD_0, WORD_1, DWORD
_SDWA_DWORD, _SDWA_PRESERVE = 6, 2

_F32 = re.compile(r"V_PK_((?:ADD|MUL|FMA)_F32)")
_OPERATION_16 = (
    r"(?:ADD|MUL|MIN|MAX|FMA)_F16|(?:ADD|SUB|MIN|MAX|MAD)_[IU]16|MUL_LO_U16"
    r"|LSH[LR]REV_B16|ASHRREV_I16"
)
_PACKED_16 = re.compile(rf"V_PK_({_OPERATION_16})")
_ORDINARY_16 = re.compile(rf"V_({_OPERATION_16})_(?:sdwa|gfx9_e64)")
_WRAPPING = {"ADD_I16": "ADD_U16", "SUB_I16": "SUB_U16"}


@cache
def has_halves(desc: InstrDesc, cpu: Cpu) -> bool:
    patterns = (_F32, _PACKED_16, _ORDINARY_16) if cpu.has_sdwa else (_F32,)
    return any(pattern.fullmatch(desc.name) for pattern in patterns)


def translate_halves(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    """False, with nothing added, if the operands are not ones whose meaning we know."""
    names = [name for name in ("src0", "src1", "src2") if name in desc.index]
    sources = [
        (desc.imm(instr, f"{name}_modifiers") or 0, instr.operands[desc.index[name]])
        for name in names
    ]
    result = instr.operands[0]
    assert isinstance(result, Reg)
    is_f32 = _F32.fullmatch(desc.name)
    places = [builder.place(op) for _, op in [(0, result), *sources] if type(op) is Reg]
    if any(len(place.dwords) != (2 if is_f32 else 1) or place.half is not None for place in places):
        return False
    if any(bits >> 4 for bits, _ in sources):
        return False
    fields = tuple((name, value) for name in ("clamp", "omod") if (value := desc.imm(instr, name)))
    if is_f32:
        _packed_f32(builder, f"V_{is_f32[1]}_e64", fields, sources, result)
        return True
    if match := _PACKED_16.fullmatch(desc.name):
        halves = [
            _operation_16(builder, match[1], fields, _selected(sources, half)) for half in (0, 1)
        ]
        builder.add(JOIN_HALVES, halves, builder.write(result))
        return True
    return _ordinary_16(builder, instr, desc, fields, sources, result)


def _selected(sources: list[tuple[int, Operand]], half: int) -> list[tuple[int, Operand, int]]:
    """For one half of the result: each source with its negation and the half that is read."""
    return [
        (int(bits & _NEGATES[half] != 0), operand, int(bits & _READS_HIGH[half] != 0))
        for bits, operand in sources
    ]


def _packed_f32(
    builder: Builder,
    name: str,
    fields: Fields,
    sources: list[tuple[int, Operand]],
    result: Reg,
) -> None:
    computed = builder.temporary(2)
    for half in (0, 1):
        parts: list[Source] = [
            (negate, (_dword(builder, operand, high),))
            for negate, operand, high in _selected(sources, half)
        ]
        parts += [(0, builder.locations.mode), (0, builder.locations.exec)]
        add_operation(builder, name, fields, parts, computed[half : half + 1], is_symmetric=True)
    builder.write_late(computed, builder.write(result))


def _dword(builder: Builder, operand: Operand, high: int) -> Location:
    if type(operand) is not Reg:
        if high and operand != Imm(0):
            return builder.locations.constant(f"the high half of {operand}")
        return constant_source(builder, operand, is_dword=True)
    dwords = builder.read(operand)
    if (
        high
        and not builder.target.hardware.packed_reads_scalar_pairs
        and not builder.place(operand).dwords[0] & 1
    ):
        return builder.compute("the high half of a scalar source", dwords)
    return dwords[high]


def _ordinary_16(
    builder: Builder,
    instr: MachineInstr,
    desc: InstrDesc,
    fields: Fields,
    sources: list[tuple[int, Operand]],
    result: Reg,
) -> bool:
    operation = desc.name[2:].removesuffix("_sdwa").removesuffix("_gfx9_e64")
    tie = next((op for op in instr.uses() if op.is_implicit and op.tied_def == 0), None)
    if tie and builder.place(tie) != builder.place(result):
        return False
    if not operation.endswith("F16") and any(bits & 3 for bits, _ in sources):
        return False
    if "SDWA" in desc.flags:
        selectors = [desc.imm(instr, f"src{n}_sel") or 0 for n in range(len(sources))]
        written = desc.imm(instr, "dst_sel") or 0
        keeps = desc.imm(instr, "dst_unused") == _SDWA_PRESERVE
        if not _SDWA_HALF.keys() >= {written, *selectors} or any(bits >> 2 for bits, _ in sources):
            return False
        if keeps != (written != _SDWA_DWORD) or keeps != (tie is not None):
            return False
        if any(type(operand) is not Reg for _, operand in sources):
            return False
        highs, half = [_SDWA_HALF[selector] for selector in selectors], _SDWA_HALF[written]
    else:
        highs = [int(bits & _OP_SEL != 0) for bits, _ in sources]
        half = int(sources[0][0] & _WRITES_HIGH != 0)
        if (half and not tie) or any(bits & _WRITES_HIGH for bits, _ in sources[1:]):
            return False
    parts = [(bits & 3, op, high) for (bits, op), high in zip(sources, highs, strict=True)]
    new = _operation_16(builder, operation, fields, parts)
    if tie:
        other = builder.derive(HALF, builder.read(tie), 1 - half)
    else:
        other = builder.compute(f"what {desc.name} leaves in the high half", (new,))
    builder.add(JOIN_HALVES, (other, new) if half else (new, other), builder.write(result))
    return True


def _operation_16(
    builder: Builder,
    operation: str,
    fields: Fields,
    sources: list[tuple[int, Operand, int]],
) -> Location:
    parts: list[Source] = [(bits, _word(builder, op, high)) for bits, op, high in sources]
    if operation.endswith("F16"):
        parts.append((0, builder.locations.mode))
    parts.append((0, builder.locations.exec))
    name = operation if fields else _WRAPPING.get(operation, operation)
    is_symmetric = form_of(builder.target.opcode(f"V_PK_{operation}")).is_symmetric
    result = builder.temporary()
    add_operation(builder, name, fields, parts, result, is_symmetric)
    return result[0]


def _word(builder: Builder, operand: Operand, high: int) -> Sources:
    if type(operand) is Reg:
        return (builder.derive(HALF, builder.read(operand), high),)
    is_high = high and operand != Imm(0)
    return (builder.locations.constant(f"the high half of {operand}" if is_high else str(operand)),)
