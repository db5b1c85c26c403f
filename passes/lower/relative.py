"""Addresses that are relative to the program counter.

`s_getpc_b64` is followed by additions of `symbol@rel32@lo+4` and the like, whose constants count
the bytes between them. Such a run is one bundle while passes work, and nothing may enter it.
"""

from collections.abc import Iterator

from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr, Symbolic

GET_PC = "S_GETPC"
# The longest has a sign extension, a wait or nop on either side of it, and two additions.
_LONGEST = 6


def relative_runs(block: MachineBasicBlock) -> Iterator[list[MachineInstr]]:
    """Each `s_getpc`, with what follows it up to the last addition of a symbol."""
    code = list(block.walk())
    for place, instr in enumerate(code):
        if instr.opcode.startswith(GET_PC):
            length = 0
            for count, later in enumerate(code[place + 1 : place + _LONGEST], 2):
                if later.opcode.startswith(GET_PC):
                    break
                length = count if _adds_symbol(later) else length
            if length:
                yield code[place : place + length]


def _adds_symbol(instr: MachineInstr) -> bool:
    return instr.opcode.startswith(("S_ADD", "S_SUB")) and Symbolic in map(type, instr.operands)


def bundle_relative_runs(function: MachineFunction) -> None:
    for block in function.blocks:
        for first, *rest in list(relative_runs(block)):
            if not first.bundled and first in block.instructions:
                start = block.instructions.index(first) + 1
                del block.instructions[start : start + len(rest)]
                first.bundled = tuple(rest)


def counted_distances(function: MachineFunction) -> list[list[str]]:
    """The opcodes of each run that counts its own bytes, which a rewrite must leave as they are."""
    return sorted(
        [instr.opcode for instr in run]
        for block in function.blocks
        for run in relative_runs(block)
        if "@" in str(run[-1])
    )
