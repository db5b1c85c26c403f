"""Cut a function's labels and instructions into basic blocks, and connect them."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from mirtools.mir import (
    BlockRef,
    MachineBasicBlock,
    MachineFunction,
    MachineInstr,
    MirError,
    Successor,
    Symbolic,
)
from mirtools.target.assembly.code import INLINE_ASM
from mirtools.target.description import Target

# llc's block labels, and the comment that stands for the label of a block that needs none.
_LLC_BLOCK = re.compile(r"(?:\.LBB\d+_|%bb\.)(\d{1,9})", re.ASCII)
_NAME = re.compile(r"[\w.$]+", re.ASCII)
_PLAIN_LABEL = re.compile(r"[A-Za-z_.$][\w.$]*", re.ASCII)
# The assembler's reusable labels: `1b` is the nearest `1:` backwards, `1f` forwards.
_NEAREST_LABEL = re.compile(r"(\d+)([bf])", re.ASCII)
_ENDS_BLOCK = frozenset({"Branch", "Return"})


class Label(NamedTuple):
    name: str
    line: int


@dataclass
class _Layout:
    blocks: list[MachineBasicBlock] = field(default_factory=list)
    labels: dict[str, list[int]] = field(default_factory=dict)  # the blocks that each one starts


def branch_label(instr: MachineInstr, target: Target) -> str:
    """The label that a direct branch names; '' for any other instruction."""
    flags = target.desc(instr).flags
    if "Branch" not in flags or "IndirectBranch" in flags:
        return ""
    return next((operand.text for operand in instr.operands if type(operand) is Symbolic), "")


def build_blocks(
    function: MachineFunction, items: list[Label | MachineInstr], target: Target
) -> dict[int, str]:
    """Set `function.blocks`, with llc's numbers where the labels give them. Returns the labels."""
    layout = _cut(items, _names_used(items, target), target)
    function.blocks = layout.blocks
    for place, block in enumerate(layout.blocks):
        reached = []
        flags: frozenset[str] = frozenset()
        for instr in block.instructions[-2:]:
            flags = target.desc(instr).flags
            if "IndirectBranch" in flags:
                reached += _far_targets(block, layout)
            elif "Branch" in flags:
                try:
                    reached.append(_resolve_branch(function, instr, place, layout, target))
                except MirError:
                    # Inline assembly may branch by a number, or to a label of another function.
                    if INLINE_ASM not in instr.flags:
                        raise
                    flags = frozenset()
        if "Barrier" not in flags and place + 1 < len(layout.blocks):
            reached.append(layout.blocks[place + 1].number)
        block.successors = tuple(Successor(number) for number in dict.fromkeys(reached))
    return {
        layout.blocks[places[0]].number: name
        for name, places in layout.labels.items()
        if len(places) == 1 and _PLAIN_LABEL.fullmatch(name)
    }


def _names_used(items: list[Label | MachineInstr], target: Target) -> set[str]:
    names = {branch_label(item, target) for item in items if type(item) is MachineInstr}
    return names | {match[1] for name in names if (match := _NEAREST_LABEL.fullmatch(name))}


def _cut(items: list[Label | MachineInstr], used: set[str], target: Target) -> _Layout:
    layout = _Layout()
    blocks = layout.blocks
    ended: frozenset[str] = _ENDS_BLOCK | {"Barrier"}  # the flags of the last instruction
    for item in items:
        if isinstance(item, Label):
            stated = _LLC_BLOCK.fullmatch(item.name)
            if not (stated or item.name in used):
                continue
            if not blocks or blocks[-1].instructions or (stated and blocks[-1].number >= 0):
                blocks.append(MachineBasicBlock(-1, line=item.line))
            if stated:
                blocks[-1].number = int(stated[1])
            else:
                blocks[-1].name = item.name
            layout.labels.setdefault(item.name, []).append(len(blocks) - 1)
            ended = frozenset()
            continue
        desc = target.desc(item)
        if not _ENDS_BLOCK.isdisjoint(ended) and ("Barrier" in ended or desc.name != "S_BRANCH"):
            blocks.append(MachineBasicBlock(-1, line=item.line))
        blocks[-1].instructions.append(item)
        ended = desc.flags
    _number(blocks)
    return layout


def _number(blocks: list[MachineBasicBlock]) -> None:
    unused = max((block.number for block in blocks), default=-1) + 1
    taken = {-1}
    if blocks and blocks[0].number < 0 and all(block.number for block in blocks):
        blocks[0].number, unused = 0, max(unused, 1)
    for block in blocks:
        if block.number in taken:
            block.number, unused = unused, unused + 1
        taken.add(block.number)


def _resolve_branch(
    function: MachineFunction, instr: MachineInstr, place: int, layout: _Layout, target: Target
) -> int:
    label = branch_label(instr, target)
    if not label:
        raise function.error(instr, "expected the branch to name a label")
    places = layout.labels.get(label, [])
    if nearest := _NEAREST_LABEL.fullmatch(label):
        places = layout.labels.get(nearest[1], [])
        earlier = [other for other in places if other <= place]
        places = earlier[-1:] if nearest[2] == "b" else places[len(earlier) :][:1]
    if len(places) != 1:
        problem = "is defined more than once" if places else "is not a label"
        message = f"'{label[:60]}' {problem} in {function.name}"
        raise MirError(message, function.position(instr, label))
    number = layout.blocks[places[0]].number
    instr.operands = tuple(
        BlockRef(number) if type(operand) is Symbolic else operand for operand in instr.operands
    )
    return number


def _far_targets(block: MachineBasicBlock, layout: _Layout) -> list[int]:
    """Where a jump that is too far for `s_branch` goes: its block computes a label's address."""
    return [
        layout.blocks[layout.labels[name][0]].number
        for instr in block.instructions[-8:]
        for operand in instr.operands
        if type(operand) is Symbolic
        for name in _NAME.findall(operand.text)
        if name in layout.labels
    ]
