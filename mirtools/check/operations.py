"""Translate an instruction as one uninterpreted operation on all that it reads."""

import re
from collections.abc import Hashable, Sequence

from mirtools.check.effects import Effect
from mirtools.check.findings import UnsupportedError, quote
from mirtools.check.forms import DWORD_SOURCE, FIELD, MODIFIERS, Slot, form_of
from mirtools.check.locations import FIRST_TEMPORARY, FIRST_VIRTUAL, NOTHING, Location
from mirtools.check.steps import (
    COMPARE,
    COMPUTE,
    EFFECT,
    HALF,
    PERMUTE,
    SELECT,
    SHIFT_RIGHT,
    WRITES_INACTIVE,
    Builder,
    Sources,
    Step,
)
from mirtools.mir import BlockRef, Imm, MachineInstr, Operand, Reg, RegFlag
from mirtools.target import InstrDesc
from mirtools.target.msb import mode_field, with_mode
from mirtools.target.opaque import is_opaque
from mirtools.target.unstated import hides_mode, keeps_high_half

Fields = tuple[tuple[str, Hashable], ...]
Source = tuple[int, Sources]  # modifiers and dwords

# The order of the copies is that of their effects, so their counters need no value.
_COUNTERS = ("$asynccnt", "$tensorcnt")
_AMBIENT = ("$mode", "$exec")
# An indexed read has a plain result, and an indexed write a plain source.
_DIRECTION = re.compile(r"(MOVRELS_|indirect_read)|MOVRELD_|indirect_write")
_ON_HALVES = {
    "V_PERM_B32_e64": PERMUTE,
    "V_CNDMASK_B32_e64": SELECT,
    "V_LSHRREV_B32_e64": SHIFT_RIGHT,
}
_VARIADIC = Slot(FIELD, "", 0)
_WRITES_HIGH = 8
_SDWA_PRESERVE = 2


def add_operation(
    builder: Builder,
    name: str,
    fields: Fields,
    sources: Sequence[Source],
    results: Sources,
    is_symmetric: bool,
) -> Step:
    """The one spelling of an operation, whichever instruction it is part of."""
    dwords: list[Location] = []
    widths = []
    for modifiers, source in sources:
        dwords += source
        widths.append((modifiers, len(source)))
    shape = builder.shape((name, fields, tuple(widths), len(results)))
    step = builder.add(COMPUTE, dwords, results, shape)
    if is_symmetric and widths[0][1] == widths[1][1]:
        step.swap, step.swapped_shape = widths[0][1], shape
        if widths[0] != widths[1]:
            swapped = (widths[1], widths[0], *widths[2:])
            step.swapped_shape = builder.shape((name, fields, swapped, len(results)))
    return step


def translate_operation(
    builder: Builder,
    instr: MachineInstr,
    desc: InstrDesc,
    effect: Effect | None,
    extra: Fields,
    is_from_assembly: bool = False,
) -> None:
    """In code from assembly, memory operands are made up, and an index may reach any register."""
    form, operands = form_of(desc), instr.operands
    slots, inactive = form.slots, form.inactive
    fields = list(extra)
    sources: list[Source] = []
    written: list[Reg] = []
    implicit: list[Reg] = []
    for place, operand in enumerate(operands):
        role, name, modifiers = slots[place] if place < len(slots) else _VARIADIC
        if type(operand) is Reg:
            if operand.flags & RegFlag.IMPLICIT:
                implicit.append(operand)
                continue
            if operand.flags & RegFlag.DEF:
                written.append(operand)
                continue
            dwords = builder.read(operand, inactive)
            if form.stored_half is not None and name == "data0" and len(dwords) == 1:
                dwords = (builder.derive(HALF, dwords, form.stored_half),)
        elif role == FIELD:
            # A named field of 0 is left out, as it is by the shorter encodings.
            if type(operand) is not Imm or operand.value or name in ("", "imm"):
                fields.append((name or str(place), _field(builder, instr, desc, name, operand)))
            continue
        elif role == MODIFIERS and type(operand) is Imm:
            continue
        else:
            dwords = (constant_source(builder, operand, role == DWORD_SOURCE),)
        bits = operands[modifiers] if modifiers else None
        sources.append((bits.value if type(bits) is Imm else 0, dwords))

    writes_high = form.selects_result_half and any(bits & _WRITES_HIGH for bits, _ in sources)
    if form.is_mirrored:
        sources[:2] = sources[1::-1]
        if writes_high:
            fields.append(("mirrored", True))
    # A word that we cannot read may select a part of the result.
    may_keep = form.may_keep_result or any(map(is_opaque, operands))
    may_keep |= is_from_assembly and keeps_high_half(desc.name)
    if writes_high or may_keep or ("dst_unused", _SDWA_PRESERVE) in fields:
        sources += [(0, builder.read(Reg(op.name, 0, op.subreg), inactive)) for op in written]
    results = [dword for operand in written for dword in builder.write(operand)]
    indexes = form.indexes_registers or _is_indexed_move(instr, desc)
    if indexes:
        places = _register_names(instr) if is_from_assembly else _indexed_places(builder, instr)
        fields.append(("indexed", places))
    if form.names_matter:
        fields.append(("registers", _register_names(instr)))
    if effect and not is_from_assembly and instr.memory_operands:
        fields.append(("memory", instr.memory_operands))
    _add_implicit(builder, instr, desc, implicit, sources, results, effect is not None, indexes)

    if form.orders_sources:
        chosen = builder.compute(form.name, [dword for _, source in sources for dword in source])
        builder.write_late((chosen,), builder.locations.scc)
    is_symmetric = form.is_symmetric and not writes_high
    step = add_operation(builder, form.name, tuple(fields), sources, results, is_symmetric)
    step.inactive = inactive | (WRITES_INACTIVE if form.ignores_exec else 0)
    if effect:
        step.kind, step.effect = EFFECT, effect
    elif form.name.startswith("V_CMP"):
        step.kind = COMPARE
    elif not (fields or any(bits for bits, _ in sources)):
        step.kind = _ON_HALVES.get(form.name, COMPUTE)


def constant_source(builder: Builder, operand: Operand, is_dword: bool) -> Location:
    if is_dword and type(operand) is Imm and -(1 << 31) <= operand.value < 1 << 32:
        return builder.locations.constant(operand.value)
    return builder.locations.constant(str(operand))


def stray_operands(
    builder: Builder, instr: MachineInstr, desc: InstrDesc, implicit: Sequence[Reg]
) -> list[Reg]:
    """The implicit operands that are neither the opcode's own nor there for liveness alone.

    llc puts the whole tuple on each instruction that copies or spills a part of it.
    """
    strays = []
    for operand in implicit:
        own = desc.implicit_defs if operand.flags & RegFlag.DEF else desc.implicit_uses
        if operand.name in own or operand.name in _COUNTERS:
            continue
        if operand.name in ("$vcc_lo", "$exec_lo") and operand.name[:-3] in own:
            continue
        named = {
            dword
            for other in instr.operands
            if type(other) is Reg and not other.flags & RegFlag.IMPLICIT
            for dword in builder.place(other).dwords
        }
        if operand.tied_def is not None or named.isdisjoint(builder.place(operand).dwords):
            strays.append(operand)
    return strays


def _add_implicit(
    builder: Builder,
    instr: MachineInstr,
    desc: InstrDesc,
    implicit: Sequence[Reg],
    sources: list[Source],
    results: list[Location],
    has_effect: bool,
    indexes: bool,
) -> None:
    """Implicit operands follow the explicit ones, as `vcc` does in the 64-bit encodings."""
    locations, form = builder.locations, form_of(desc)
    ambient = []
    for name in desc.implicit_uses:
        if name in _AMBIENT:
            ambient.append(name)
        elif name not in _COUNTERS:
            dwords = locations.implicit(name)
            is_undef = any(op.flags & RegFlag.UNDEF and op.name.startswith(name) for op in implicit)
            sources.append((0, (NOTHING,) * len(dwords) if is_undef else dwords))
    for name in desc.implicit_defs:
        if name not in _COUNTERS:
            results += locations.implicit(name)
    is_literal = indexes or form.names_matter
    for operand in implicit if is_literal else stray_operands(builder, instr, desc, implicit):
        if operand.name in _COUNTERS:
            continue
        if operand.flags & RegFlag.DEF:
            results += builder.write(operand)
        elif has_effect or is_literal or operand.tied_def is not None or operand.name == "$m0":
            sources.append((0, builder.read(operand, form.inactive)))
    if form.names_matter or "$mode" in ambient or hides_mode(desc):
        sources.append((0, locations.mode))
    # Whatever reads the active lanes of a register depends on which they are.
    if form.names_matter or "$exec" in ambient or (not form.inactive and _has_vector(sources)):
        sources.append((0, locations.exec))


def _has_vector(sources: list[Source]) -> bool:
    """Temporaries count, as they may hold a half of a vector register."""
    dwords = (dword for _, source in sources for dword in source)
    return any(dword & 1 or FIRST_TEMPORARY <= dword < FIRST_VIRTUAL for dword in dwords)


def _is_indexed_move(instr: MachineInstr, desc: InstrDesc) -> bool:
    """After `s_set_gpr_idx_on`, a move reads M0 without its opcode saying so."""
    if not desc.name.startswith("V_MOV_B32"):
        return False
    names = [operand.name for operand in instr.uses()]
    return "$m0" in names and "$lds_direct" not in names


def _field(
    builder: Builder, instr: MachineInstr, desc: InstrDesc, name: str, operand: Operand
) -> Hashable:
    if type(operand) is BlockRef:
        return "a block"  # targets are compared as edges
    if type(operand) is not Imm:
        return str(operand)
    if (
        name == "imm"
        and desc.name.startswith("S_SETREG")
        and builder.target.hardware.has_vgpr_groups
    ):
        # These spare bits carry the VGPR groups, which are checked apart.
        field = mode_field(instr, desc)
        if field and field.has_spare_bits:
            return with_mode(operand.value, 0) & 0xFFFFFFFF
    return operand.value


def _register_names(instr: MachineInstr) -> Hashable:
    registers = [op for op in instr.operands if type(op) is Reg and op.name not in _COUNTERS]
    return tuple(operand.name if operand.is_physical else "" for operand in registers)


def _indexed_places(builder: Builder, instr: MachineInstr) -> Hashable:
    """Where each indexed operand lies in the implicit tuple that the index may reach."""
    tuples = [builder.place(op).dwords for op in instr.uses() if op.is_implicit]
    operands = instr.explicit_operands()
    if direction := _DIRECTION.search(instr.opcode):
        operands = operands[1:2] if direction[1] else operands[:1]
    bases = [builder.place(operand).dwords[:1] for operand in operands if type(operand) is Reg]
    places = tuple(
        next((dwords.index(base[0]) for dwords in tuples if base and base[0] in dwords), None)
        for base in bases
    )
    if places.count(None) == len(places):
        raise UnsupportedError(f"{quote(instr)} does not say which registers it may reach")
    return places
