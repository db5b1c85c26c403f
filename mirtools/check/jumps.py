"""Make plain what assembly computes from the program counter: far jumps, and symbols' addresses."""

import re
from bisect import bisect_left, bisect_right

from mirtools.check.findings import UnsupportedError, quote
from mirtools.mir import BlockRef, MachineFunction, MachineInstr, Reg, RegFlag, Successor, Symbolic

_DISTANCE = r"\(?([\w.$]+)-([\w.$]+)\)?"
_LOW, _HIGH = re.compile(_DISTANCE + "&(?:4294967295|0xffffffff)"), re.compile(_DISTANCE + ">>32")
_WHOLE = re.compile(rf"(?:lit64\()?{_DISTANCE}\)?")
_BRANCH_WORD = re.compile(
    r"0xbf(?:8[24-9]|a[0-6])[0-9a-f]{4}\b", re.I
)  # in either encoding of SOPP
_HINTS = ("S_DELAY_ALU", "S_WAITCNT_DEPCTR", "S_NOP")
_REACH = 6  # instructions from `s_getpc` to the last that adds an offset to it


def resolve_program_counter(function: MachineFunction, labels: dict[str, int]) -> None:
    """Turn far jumps into branches, and bundle `s_getpc` with the instructions that count on it."""
    lines = [instr.line for instr in function.walk()]
    starts = {block.instructions[0].line: block for block in function.blocks if block.instructions}

    def line_at(label: str) -> int:
        """That of the instruction which a label names; 0 if it lies outside the function."""
        place = bisect_left(lines, labels.get(label, 0))
        is_inside = function.line <= labels.get(label, 0) and place < len(lines)
        return lines[place] if is_inside else 0

    def is_behind(label: str, instr: MachineInstr) -> bool:
        return bisect_left(lines, labels.get(label, 0)) == bisect_right(lines, instr.line)

    for block in function.blocks:
        code = block.instructions
        if jump := _far_jump(code):
            anchor, label, origin, clobbered = jump
            if (origin == "." or is_behind(origin, anchor)) and (
                there := starts.get(line_at(label))
            ):
                branch = code[-1].derive("S_BRANCH", [BlockRef(there.number)])
                undefined = [anchor.derive("IMPLICIT_DEF", [op]) for op in clobbered]
                code[code.index(anchor) :] = [*undefined, branch]
                block.successors = (Successor(there.number),)
        for place in reversed(range(len(code))):
            if code[place].opcode.startswith("S_GETPC"):
                _bundle(code, place)
            elif code[place].opcode.startswith("."):
                _join_words(code, place)


def _far_jump(code: list[MachineInstr]) -> tuple[MachineInstr, str, str, list[Reg]] | None:
    """The instruction that reads the counter, the labels of the distance, and what is lost."""
    last = [instr for instr in code[-2 * _REACH :] if instr.opcode not in _HINTS][-4:]
    if last and last[-1].opcode == "S_ADD_PC_I64":
        whole = _WHOLE.fullmatch(str(last[-1].operands[0]))
        return (last[-1], whole[1], whole[2], []) if whole and whole[2] != "." else None
    if [instr.opcode for instr in last[-3:]] == ["S_GETPC_B64", "S_ADD_U64", "S_SETPC_B64"]:
        pairs = [op for instr in last[-3:] for op in instr.operands if type(op) is Reg]
        whole = _WHOLE.fullmatch(str(last[-2].operands[2]))
        is_plain = len(pairs) == 4 and len({op.name for op in pairs}) == 1
        is_plain &= code[code.index(last[-3]) + 1] is last[-2]
        return (last[-3], whole[1], whole[2], pairs[:1]) if whole and is_plain else None
    if [instr.opcode for instr in last] != [
        "S_GETPC_B64",
        "S_ADD_U32",
        "S_ADDC_U32",
        "S_SETPC_B64",
    ]:
        return None
    names = [[op.name for op in instr.explicit_operands() if type(op) is Reg] for instr in last]
    if not (names[0] and names[0] == names[3] and "_" in names[0][0]):
        return None
    first, second = names[0][0].split("_")
    low, high = (
        pattern.fullmatch(str(instr.operands[2]))
        for pattern, instr in zip((_LOW, _HIGH), last[1:3], strict=True)
    )
    if names[1:3] != [[first] * 2, [f"${second}"] * 2] or not (low and high):
        return None
    clobbered = [Reg(name, RegFlag.DEF) for name in (names[0][0], "$scc")]
    return (
        (last[0], low[1], low[2], clobbered)
        if low.groups() == high.groups() and low[2] != "."
        else None
    )


def _join_words(code: list[MachineInstr], place: int) -> None:
    """Neighbouring data may be parts of one instruction, so nothing may come between them."""
    word = code[place]
    if _BRANCH_WORD.search(str(word)):
        raise UnsupportedError(f"{quote(word)} may be a branch, whose distance we cannot follow")
    if place + 1 < len(code) and code[place + 1].opcode.startswith("."):
        following = code.pop(place + 1)
        word.operands += (Symbolic("other", following.opcode), *following.operands)


def _bundle(code: list[MachineInstr], place: int) -> None:
    relative = [
        at
        for at, instr in enumerate(code[place + 1 : place + 1 + _REACH], place + 1)
        if any(type(op) is Symbolic and "rel" in op.text.partition("@")[2] for op in instr.operands)
    ]
    if not relative:
        raise UnsupportedError(f"what {quote(code[place])} gives depends on where it stands")
    code[place].bundled = tuple(code[place + 1 : relative[-1] + 1])
    del code[place + 1 : relative[-1] + 1]
