"""Recognise assembly that has only been given more waits and nops, whatever else it holds."""

from collections.abc import Iterator

from mirtools.check.padding import is_as_long
from mirtools.check.program import PADDING
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.target import Target
from mirtools.target.entry import find_entry_sequence, sets_replay_mode

_HINTS = ("S_DELAY_ALU", "S_CLAUSE")


def only_pauses_longer(before: MachineFunction, after: MachineFunction, target: Target) -> bool:
    """Whether the same instructions stand in the same order, and none may issue sooner.

    A kernel may also have been given its entry sequence.
    """
    if len(before.blocks) != len(after.blocks):
        return False
    skipped = _added_entry(before, after, target)
    for old, new in zip(before.blocks, after.blocks, strict=True):
        was, now = (list(_gaps(block, skipped, target)) for block in (old, new))
        if old.number != new.number or len(was) != len(now):
            return False
        for (old_pause, old_work), (new_pause, new_work) in zip(was, now, strict=True):
            if old_work != new_work or (old_pause and not is_as_long(new_pause, old_pause, target)):
                return False
    return True


def _added_entry(
    before: MachineFunction, after: MachineFunction, target: Target
) -> set[MachineInstr]:
    old, new = (find_entry_sequence(function.blocks[0]) for function in (before, after))
    is_entered_once = all(
        edge.number != after.blocks[0].number
        for block in after.blocks
        for edge in block.successors or ()
    )
    if old or not (new and is_entered_once and before.blocks[0].live_ins):  # as its descriptor says
        return set()
    # The write of the replay mode moves in front of it.
    settings = [
        [instr for instr in function.blocks[0].instructions[:2] if sets_replay_mode(instr)]
        for function in (before, after)
    ]
    contents = [[instr.operands for instr in own] for own in settings]
    return {*new, *settings[0], *settings[1]} if contents[0] == contents[1] else set(new)


def _gaps(
    block: MachineBasicBlock, skipped: set[MachineInstr], target: Target
) -> Iterator[tuple[list[MachineInstr], object]]:
    pause: list[MachineInstr] = []
    for instr in block:
        if instr.opcode in PADDING or target.hardware.counters.is_wait(instr.opcode):
            pause += [] if instr in skipped else [instr]
        elif instr not in skipped and instr.opcode not in _HINTS:
            yield pause, [(member.opcode, member.operands) for member in instr.walk()]
            pause = []
    yield pause, None
