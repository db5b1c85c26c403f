"""Delete the nops that our rules explain, and pin the code around the others.

A stretch of nops is explained if a rule needs every slot of it before the next instruction that
does work. Any other may be a workaround that we do not know, for a pair that we cannot name. So
it stays, and so do the instruction after it and all before it that a rule could reach from.
"""

from itertools import groupby

from mirtools.mir import Imm, MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.lower.nops.flow import Encounter, ExposedCode, Run
from mirtools.target import Target
from mirtools.target.entry import find_entry_sequence
from mirtools.target.hazards.exposure import Exposure
from mirtools.target.hazards.rule import Slot
from mirtools.target.hazards.traits import Trait


def lift_nops(function: MachineFunction, target: Target) -> list[MachineInstr]:
    """Returns the nops that stay. `SCHED_BARRIER`s hold them and their neighbours in place.

    The code must still be as it was issued, with its waits, pairs and switches.
    """
    code = ExposedCode(function, target)
    tight = _tight(code)
    book = target.hardware.hazards
    entry = set(find_entry_sequence(item.instr for block in code.blocks for item in block))
    kept = []
    for place, block in enumerate(code.blocks):
        deleted: set[MachineInstr] = set()
        held = set(entry)
        for start, stop in _stretches(block):
            for slot, nops in _by_slot(block[start:stop]).items():
                if entry.issuperset(nops):
                    continue
                if (
                    any((item, slot) in tight for item in block[start : stop + 1])
                    or _follows_lookup(block, start, nops)
                    or _parts_runs(code, place, start, stop)
                ):
                    deleted.update(nops)
                else:
                    held.update(_neighbours(block, start, stop, book.slot, book.reach))
                    kept += nops
        held -= {item.instr for item in block if "Terminator" in item.desc.flags}
        _rebuild(function.blocks[place], deleted - held, held)
    return kept


def _tight(code: ExposedCode) -> set[tuple[Exposure, Slot]]:
    """The instructions that have no slot to spare in front of them."""
    tight = set()

    def visit(place: int, index: int, encounters: list[Encounter]) -> int:
        item = code.blocks[place][index]
        for first, guard, _, _ in encounters:
            if not (first.traits | item.traits) & Trait.UNKNOWN:
                tight.add((item, guard.rule.slot))
        return 0

    for slot in code.slots_in_use():
        code.sweep(slot, visit)
    return tight


def _follows_lookup(block: list[Exposure], start: int, nops: list[MachineInstr]) -> bool:
    is_first = start > 0 and nops == [block[start].instr] and block[start].traits & Trait.V_NOP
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


def _parts_runs(code: ExposedCode, place: int, start: int, stop: int) -> bool:
    block = code.blocks[place]
    if stop == len(block) or stop - start != 1 or block[start].fills[Slot.WAIT_STATE] != 1:
        return False
    kind = block[stop].traits & code.replayed
    return Run().joined(*code.run_before(place, start, kind)).refuses(block[stop])


def _neighbours(
    block: list[Exposure], start: int, stop: int, slot: Slot, reach: int
) -> list[MachineInstr]:
    distance = sum(item.fills[slot] for item in block[start:stop])
    first = start
    while first and (distance < reach or first == start) and start - first < 2 * reach:
        first -= 1
        distance += block[first].fills[slot]
    return [item.instr for item in block[first : stop + 1]]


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
