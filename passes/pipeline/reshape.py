"""Change the shape of a loop. Every trip keeps its exit test, so any trip count stays right.

A loop of `head; tail` whose latch decides whether to go on becomes

    prologue:  head            leave for the epilogue, or go on
    loop:      tail; head      the same
    epilogue:  tail

An exit from another block needs no epilogue: the last tail has run by then.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from mirtools.analysis import Analyses
from mirtools.analysis.loops import Loop
from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction, MachineInstr, Successor
from mirtools.target import Target

_JUMP = "S_BRANCH"
_OPPOSITES = [("SCC0", "SCC1"), ("VCCZ", "VCCNZ"), ("EXECZ", "EXECNZ")]
_INVERTED = {
    f"S_CBRANCH_{one}": f"S_CBRANCH_{other}"
    for pair in _OPPOSITES
    for one, other in (pair, pair[::-1])
}


def has_plain_branches(loop: Loop, function: MachineFunction, target: Target) -> bool:
    """Whether one latch leads back, and only direct branches lead round the loop and into it."""
    flow = Analyses.of(function, target).control_flow
    blocks = [flow.blocks[number] for number in {*loop.blocks, *flow.predecessors[loop.header]}]
    ends = (i for block in blocks for i in block if "Terminator" in target.desc(i).flags)
    if len(loop.latches) != 1 or loop.header == function.blocks[0].number:
        return False
    inside = set(flow.successors[loop.latches[0]]).intersection(loop.blocks)
    return inside == {loop.header} and all(i.opcode in (_JUMP, *_INVERTED) for i in ends)


def rotate(
    function: MachineFunction,
    target: Target,
    loop: Loop,
    tail: Sequence[MachineInstr],
    unrolls: bool = False,
) -> None:
    """Move `tail`, which may end the latch, to the top of the header. The header keeps its number.

    If it `unrolls`, the loop then holds two iterations, each with an epilogue of its own.
    """
    shape = _Shape(function, target)
    body = [shape.blocks[number] for number in loop.blocks]
    header, latch = shape.blocks[loop.header], shape.blocks[loop.latches[0]]
    entries = [shape.blocks[n] for n in shape.predecessors[loop.header] if n not in loop.blocks]
    shape.spell_out_edges([*entries, *body, *shape.blocks_before(body)])
    moved = set(tail)
    latch.instructions = [instr for instr in latch if instr not in moved]
    leaves_for = next((edge.number for edge in _edges(latch) if edge.number != loop.header), None)

    def epilogue_for(last: MachineBasicBlock) -> list[MachineBasicBlock]:
        if leaves_for is None:
            return []
        epilogue = shape.new_block([*(instr.clone() for instr in tail), _jump(leaves_for)])
        epilogue.successors = (Successor(leaves_for),)
        _redirect(last, {leaves_for: epilogue.number})
        return [epilogue]

    header.instructions[:0] = tail
    second = shape.copies(body, loop.header) if unrolls else {}
    after = epilogue_for(second[latch.number] if second else latch)
    if second:
        second_header = second[loop.header].number
        # The prologue stands for a second half, so it shares that half's way out.
        prologue = shape.copies(list(second.values()), loop.header)
        first = prologue[second_header]
        after += epilogue_for(latch)
        _redirect(latch, {loop.header: second_header})
    else:
        prologue = shape.copies(body, loop.header)
        first = prologue[loop.header]
    del first.instructions[: len(tail)]
    for entry in entries:
        _redirect(entry, {loop.header: first.number})
    places = [function.blocks.index(block) for block in body]
    function.blocks[max(places) + 1 : max(places) + 1] = [*second.values(), *after]
    function.blocks[min(places) : min(places)] = prologue.values()
    shape.drop_needless_jumps()


class _Shape:
    """While blocks move, every edge that matters is a branch. Afterwards the needless ones go."""

    def __init__(self, function: MachineFunction, target: Target) -> None:
        flow = Analyses.of(function, target).control_flow
        self.function = function
        self.blocks = {block.number: block for block in function.blocks}
        self.predecessors, self._successors = flow.predecessors, flow.successors
        self._target = target
        self._edited: list[MachineBasicBlock] = []

    def blocks_before(self, blocks: Iterable[MachineBasicBlock]) -> list[MachineBasicBlock]:
        places = map(self.function.blocks.index, blocks)
        return [self.function.blocks[place - 1] for place in places]

    def spell_out_edges(self, blocks: Iterable[MachineBasicBlock]) -> None:
        for block in dict.fromkeys(blocks):
            reached = self._successors[block.number]
            block.successors = block.successors or tuple(map(Successor, reached))
            ends = (self._target.desc(instr).flags for instr in block.instructions[-1:])
            following = self.function.blocks[self.function.blocks.index(block) + 1 :][:1]
            falls_through = not any("Barrier" in flags for flags in ends)
            if falls_through and following and following[0].number in reached:
                block.instructions.append(_jump(following[0].number))
            self._edited.append(block)

    def new_block(self, instructions: list[MachineInstr]) -> MachineBasicBlock:
        block = MachineBasicBlock(max(self.blocks) + 1, instructions=instructions)
        self.blocks[block.number] = block
        self._edited.append(block)
        return block

    def copies(self, body: list[MachineBasicBlock], header: int) -> dict[int, MachineBasicBlock]:
        """A copy of each block, by its number. Branches to `header` still lead there."""
        made = {block.number: self.new_block([i.clone() for i in block]) for block in body}
        numbers = {old: copy.number for old, copy in made.items() if old != header}
        for block in body:
            copy = made[block.number]
            copy.successors, copy.live_ins = block.successors, block.live_ins
            _redirect(copy, numbers)
        return made

    def drop_needless_jumps(self) -> None:
        for block, following in pairwise(self.function.blocks):
            code = block.instructions
            if block not in self._edited or not code or code[-1].opcode != _JUMP:
                continue
            onward = BlockRef(following.number)
            if code[-1].operands[0] == onward:
                code.pop()
            elif code[1:] and code[-2].opcode in _INVERTED and code[-2].operands[0] == onward:
                jump, branch = code.pop(), code.pop()
                operands = [jump.operands[0], *branch.operands[1:]]
                code.append(branch.derive(_INVERTED[branch.opcode], operands))


def _edges(block: MachineBasicBlock) -> tuple[Successor, ...]:
    assert block.successors is not None
    return block.successors


def _jump(number: int) -> MachineInstr:
    return MachineInstr(_JUMP, [BlockRef(number)])


def _redirect(block: MachineBasicBlock, numbers: dict[int, int]) -> None:
    block.successors = tuple(
        edge._replace(number=numbers.get(edge.number, edge.number)) for edge in _edges(block)
    )
    for instr in block.instructions[-2:]:
        first = instr.operands[0] if instr.operands else None
        if isinstance(first, BlockRef) and first.number in numbers:
            instr.set_operand(0, BlockRef(numbers[first.number]))
