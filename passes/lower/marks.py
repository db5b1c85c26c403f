"""Turn what assembly says between its instructions into the pseudo-instructions that passes obey.

llc leaves a comment where the program asked for an order, such as `; sched_barrier mask(0x0)`.
A directive may change the meaning of what follows it, so nothing crosses one.
"""

import re
from heapq import merge

from mirtools.mir import Imm, MachineFunction, MachineInstr
from mirtools.mir.instr import Source
from mirtools.target.assembly.code import Aside, Body
from mirtools.target.assembly.locations import LineTable
from mirtools.target.opaque import opaque_operand

DIRECTIVE = "EH_LABEL"
PHASE_HINTS = ("SCHED_BARRIER", "SCHED_GROUP_BARRIER", "IGLP_OPT")
PHASE_OPCODES = (*PHASE_HINTS, "S_SETPRIO")  # any of them shows that an author ordered the code
_MASK = r" mask\((0x[\da-fA-F]{1,8})\)"
_COMMENTS = {
    "SCHED_BARRIER": re.compile("sched_barrier" + _MASK),
    "SCHED_GROUP_BARRIER": re.compile(
        "sched_group_barrier" + _MASK + r" size\((\d{1,9})\) SyncID\((\d{1,9})\)"
    ),
    "IGLP_OPT": re.compile("iglp_opt" + _MASK),
    "WAVE_BARRIER": re.compile("wave barrier"),
}


def insert_marks(function: MachineFunction, body: Body) -> None:
    """`function` is as it was read from `body`."""
    for block, text in zip(function.blocks, body.blocks, strict=True):
        comments = [aside for aside in text.heading if aside.kind == "comment"]
        if marks := [mark for aside in comments + text.inner if (mark := _mark(aside))]:
            block.instructions = list(merge(marks, block, key=lambda instr: instr.line))


def _mark(aside: Aside) -> MachineInstr | None:
    mark = None
    if aside.kind == "directive" and not LineTable.owns(aside):
        mark = MachineInstr(DIRECTIVE, [opaque_operand(" ".join(aside.code.split()))])
    for opcode, pattern in _COMMENTS.items() if aside.kind == "comment" else ():
        if match := pattern.fullmatch(aside.code):
            values = [int(number, 16 if "x" in number else 10) for number in match.groups()]
            mark = MachineInstr(opcode, map(Imm, values))
    if mark:
        mark.source = Source(aside.line, aside.text, aside.code, None)
    return mark
