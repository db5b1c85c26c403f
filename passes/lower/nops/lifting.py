"""Delete the nops that our rules explain, and pin the code around the others.

A stretch of nops is explained if a rule needs every slot of it before the next instruction that
does work. Any other may be a workaround that we do not know, for a pair that we cannot name. So
it stays, and so do the instruction after it and all before it that a rule could reach from.
"""

from itertools import groupby
from typing import NamedTuple

from mirtools.mir import Imm, MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.lower.nops.flow import Encounter, ExposedCode, Run
from mirtools.target import Target
from mirtools.target.entry import find_entry_sequence
from mirtools.target.hazards.exposure import Exposure
from mirtools.target.hazards.rule import Slot
from mirtools.target.hazards.traits import Trait


class _Pause(NamedTuple):
    """The `nops` of one kind in a stretch of a block."""

    place: int
    start: int
    stop: int
    slot: Slot
    nops: list[MachineInstr]


def lift_nops(function: MachineFunction, target: Target) -> list[MachineInstr]:
    """Returns the nops that stay. `SCHED_BARRIER`s hold them and their neighbours in place.

    The code must still be as it was issued, with its waits, pairs and switches.
    """
    code = ExposedCode(function, target)
    book = target.hardware.hazards
    entry = set(find_entry_sequence(item.instr for block in code.blocks for item in block))
    pauses = [
        _Pause(place, start, stop, slot, nops)
        for place, block in enumerate(code.blocks)
        for start, stop in _stretches(block)
        for slot, nops in _by_slot(block[start:stop]).items()
        if not entry.issuperset(nops)
    ]
    left = [
        pause for pause in pauses if not (_follows_lookup(code, pause) or _parts_runs(code, pause))
    ]
    left = left and _with_slack(left, code, 0)
    left = left and _with_slack(left, code.as_first_seen(), len(code.blocks))
    held = entry.union(*(_neighbours(code, pause, book.slot, book.reach) for pause in left))
    deleted = {nop for pause in pauses for nop in pause.nops} - held
    for block in function.blocks:
        _rebuild(block, deleted, held)
    return [nop for pause in left for nop in pause.nops]


def _with_slack(pauses: list[_Pause], code: ExposedCode, offset: int) -> list[_Pause]:
    """Those whose next instruction has a slot to spare. Their blocks start at `offset`."""
    tight = set()

    def visit(place: int, index: int, encounters: list[Encounter]) -> int:
        item = code.blocks[place][index]
        for first, guard, _, _ in encounters:
            if not (first.traits | item.traits) & Trait.UNKNOWN:
                tight.add((place - offset, index, guard.rule.slot))
        return 0

    for slot in {pause.slot for pause in pauses}:
        code.sweep(slot, visit)
    return [
        pause
        for pause in pauses
        if tight.isdisjoint(
            (pause.place, index, pause.slot) for index in range(pause.start, pause.stop + 1)
        )
    ]


def _follows_lookup(code: ExposedCode, pause: _Pause) -> bool:
    block, start = code.blocks[pause.place], pause.start
    is_first = start > 0 and pause.nops == [block[start].instr] and pause.slot is Slot.VALU
    return bool(is_first and block[start - 1].traits & Trait.PERM_PK16)


def _stretches(block: list[Exposure]) -> list[tuple[int, int]]:
    """The start and stop of each stretch that has nothing but nops, waits, hints and switches."""
    stretches, start = [], 0
    for is_idle, members in groupby(block, lambda item: item.is_nop or item.is_bookkeeping):
        stop = start + len(list(members))
        if is_idle:
            stretches.append((start, stop))
        start = stop
    return stretches


def _by_slot(stretch: list[Exposure]) -> dict[Slot, list[MachineInstr]]:
    nops: dict[Slot, list[MachineInstr]] = {}
    for item in stretch:
        if item.is_nop:
            slot = Slot.VALU if item.traits & Trait.V_NOP else Slot.WAIT_STATE
            nops.setdefault(slot, []).append(item.instr)
    return nops


def _parts_runs(code: ExposedCode, pause: _Pause) -> bool:
    place, start, stop, slot, _ = pause
    block = code.blocks[place]
    is_one_state = slot is Slot.WAIT_STATE and stop - start == 1 == block[start].fills[slot]
    if stop == len(block) or not is_one_state:
        return False
    item = block[stop]
    run = list(code.run_before(place, start, item.traits & code.replayed))
    # To llc each part of a spill or a reload writes the whole tuple, which assembly does not show.
    is_spill = run and all("FlatScratch" in each.desc.flags for each in (run[0], item))
    return bool(is_spill) or Run().joined(*run).refuses(item)


def _neighbours(code: ExposedCode, pause: _Pause, slot: Slot, reach: int) -> list[MachineInstr]:
    block, first, stop = code.blocks[pause.place], pause.start, pause.stop
    distance = sum(item.fills[slot] for item in block[first:stop])
    while first and (distance < reach or first == pause.start) and pause.start - first < 2 * reach:
        first -= 1
        distance += block[first].fills[slot]
    return [item.instr for item in block[first : stop + 1] if "Terminator" not in item.desc.flags]


def _rebuild(block: MachineBasicBlock, deleted: set[MachineInstr], held: set[MachineInstr]) -> None:
    instructions: list[MachineInstr] = []
    for whole in block:
        if whole.bundled:
            whole.bundled = tuple(member for member in whole.bundled if member not in deleted)
        if whole in deleted:
            continue
        if held.isdisjoint(whole.walk()):
            instructions.append(whole)
            continue
        if not instructions or instructions[-1].opcode != "SCHED_BARRIER":
            instructions.append(_barrier())
        instructions += [whole, _barrier()]
    block.instructions = instructions


def _barrier() -> MachineInstr:
    return MachineInstr("SCHED_BARRIER", [Imm(0)])
