"""Take spill slots for registers: dwords of scratch at constant addresses, and lanes of VGPRs."""

import re
from collections.abc import Iterator

from mirtools.check.effects import STORE, access_of
from mirtools.check.locations import Location
from mirtools.check.operations import constant_source
from mirtools.check.steps import MOVE, Builder
from mirtools.mir import BlockRef, Imm, MachineFunction, MachineInstr, Reg
from mirtools.target import InstrDesc, Target
from mirtools.target.counters import is_flat

_SLOT_ACCESS = re.compile(r"SCRATCH_(?:LOAD|STORE)_DWORD(?:X([234]))?_ST")
_MOST_SLOTS = 1 << 13  # dwords
Lane = tuple[Location, int]


def has_only_slots(pair: tuple[MachineFunction, MachineFunction], target: Target) -> bool:
    """Whether nothing but whole dwords at constant addresses can touch a kernel's scratch."""
    ends = []
    for function in pair:
        ends.append(0)
        for instr in function.walk():
            desc = target.desc(instr)
            if (
                is_flat(desc)
                or desc.is_unknown
                or "Spill" in desc.flags
                or "INLINEASM" in desc.name
            ):
                return False
            is_described = any(operand.address_space == 5 for operand in instr.memory_operands)
            if "FlatScratch" in desc.flags or is_described:
                if not (slots := _slots(instr, desc, target)):
                    return False
                ends[-1] = max(ends[-1], slots.stop)
    return ends[1] <= ends[0] <= _MOST_SLOTS


def _slots(instr: MachineInstr, desc: InstrDesc, target: Target) -> range:
    match, offset = _SLOT_ACCESS.fullmatch(desc.name), desc.imm(instr, "offset")
    is_plain = access_of(instr, desc, target.hardware).spaces.bit_count() == 1
    if any(operand.is_ordered for operand in instr.memory_operands) or not (match and is_plain):
        return range(0)
    is_aligned = offset is not None and offset >= 0 and offset % 4 == 0
    is_read = len(instr.explicit_operands()) == len(desc.operands)
    first = (offset or 0) // 4
    return range(first, first + int(match[1] or 1)) if is_aligned and is_read else range(0)


def translate_slot_access(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    slots = [builder.locations.slot(n, True) for n in _slots(instr, desc, builder.target)]
    register = instr.operands[0]
    if type(register) is not Reg or len(builder.place(register).dwords) != len(slots):
        raise builder.function.error(instr, "the register is not as wide as the access")
    if "MayStore" in desc.flags:
        builder.add(MOVE, builder.read(register), slots)
    else:
        builder.add(MOVE, slots, builder.write(register))
        if access_of(instr, desc, builder.target.hardware).kind == STORE:  # the last use
            builder.discard(slots)
    return True


def lane_of(builder: Builder, instr: MachineInstr) -> Lane | None:
    """The lane that a `v_writelane` or `v_readlane` names with a constant."""
    if instr.opcode not in ("V_WRITELANE_B32", "V_READLANE_B32"):
        return None
    vector, lane = instr.operands[instr.opcode == "V_READLANE_B32"], instr.operands[2]
    if type(vector) is not Reg or type(lane) is not Imm or not vector.is_physical:
        return None
    dwords = builder.place(vector).dwords
    is_plain = len(dwords) == 1 and 0 <= lane.value < builder.target.wave_size
    return (dwords[0], lane.value) if is_plain and not vector.is_undef else None


def translate_lane(builder: Builder, instr: MachineInstr, lane: Lane) -> None:
    """A write also goes to a scalar slot, and a reload comes from there."""
    slot = builder.locations.slot(lane, False)
    first, second = instr.operands[:2]
    assert type(first) is Reg
    if instr.opcode == "V_READLANE_B32":
        builder.add(MOVE, (slot,), builder.write(first))
    elif type(second) is Reg:
        builder.add(MOVE, builder.read(second)[:1], (slot,))
    else:
        builder.add(MOVE, (constant_source(builder, second, is_dword=True),), (slot,))


def find_reloads(builder: Builder) -> set[MachineInstr]:
    """The `v_readlane`s whose lane was last written by a `v_writelane`, on every path."""
    blocks = builder.function.blocks
    places = {block.number: place for place, block in enumerate(blocks)}
    entering: dict[int, frozenset[Lane]] = {0: frozenset()}
    is_reload: dict[MachineInstr, bool] = {}
    pending = {0}
    while pending:
        pending.remove(place := min(pending))
        for target, written in _run(builder, place, set(entering[place]), places, is_reload):
            common = entering.get(target, written) & written
            if target < len(blocks) and common != entering.get(target):
                entering[target] = common
                pending.add(target)
    return {instr for instr, holds in is_reload.items() if holds}


def _run(
    builder: Builder,
    place: int,
    written: set[Lane],
    places: dict[int, int],
    is_reload: dict[MachineInstr, bool],
) -> Iterator[tuple[int, frozenset[Lane]]]:
    block = builder.function.blocks[place]
    listed = [places[edge.number] for edge in block.successors or () if edge.number in places]
    flags: frozenset[str] = frozenset()
    for instr in (instr for instr in block.walk() if instr.opcode != "BUNDLE"):
        desc, lane = builder.target.desc(instr), lane_of(builder, instr)
        flags = desc.flags
        if lane and instr.opcode == "V_WRITELANE_B32":
            written.add(lane)
        elif lane:
            is_reload[instr] = lane in written
        elif "Call" in flags or desc.is_unknown or "MOVREL" in desc.name or "IDX" in desc.name:
            written.clear()
        elif written:
            lost = {dword for result in instr.defs() for dword in builder.place(result).dwords}
            written -= {item for item in written if item[0] in lost}
        for operand in instr.operands:
            if type(operand) is BlockRef and operand.number in places:
                yield places[operand.number], frozenset(written)
    for target in listed if "Barrier" in flags else [*listed, place + 1]:
        yield target, frozenset(written)
