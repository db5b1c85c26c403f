"""Recognise assembly that has only been given more waits and nops, whatever else it holds."""

from collections.abc import Iterator

from mirtools.check.padding import is_as_long
from mirtools.check.translation import PADDING
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.target import Target

_HINTS = ("S_DELAY_ALU", "S_CLAUSE")


def only_pauses_longer(before: MachineFunction, after: MachineFunction, target: Target) -> bool:
    """Whether the same instructions stand in the same order, and none may issue sooner."""
    if len(before.blocks) != len(after.blocks):
        return False
    for old, new in zip(before.blocks, after.blocks, strict=True):
        was, now = (list(_gaps(block, target)) for block in (old, new))
        if old.number != new.number or len(was) != len(now):
            return False
        for (old_pause, old_work), (new_pause, new_work) in zip(was, now, strict=True):
            if old_work != new_work or (old_pause and not is_as_long(new_pause, old_pause, target)):
                return False
    return True


def _gaps(block: MachineBasicBlock, target: Target) -> Iterator[tuple[list[MachineInstr], object]]:
    pause: list[MachineInstr] = []
    for instr in block:
        if instr.opcode in PADDING or target.hardware.counters.is_wait(instr.opcode):
            pause.append(instr)
        elif instr.opcode not in _HINTS:
            yield pause, [(member.opcode, member.operands) for member in instr.walk()]
            pause = []
    yield pause, None
