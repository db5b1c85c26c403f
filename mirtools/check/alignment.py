"""Unfold two functions into two with the same blocks and edges, which then run side by side.

Both are walked from their entries, one conditional branch at a time. Each pair of places that they
reach together becomes a block. So a loop that one has peeled, rotated or unrolled is peeled,
rotated or unrolled in the other. Each result takes the same paths as its function does, whichever
places are paired: a bad pairing can only cost the proof.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mirtools.check.findings import UnsupportedError, quote
from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction, MachineInstr, Successor
from mirtools.target import Target

_INVERSES = [("SCC0", "SCC1"), ("VCCZ", "VCCNZ"), ("EXECZ", "EXECNZ")]
_OPPOSITE = {
    f"S_CBRANCH_{one}": f"S_CBRANCH_{other}"
    for pair in _INVERSES
    for one, other in (pair, pair[::-1])
}
_GROWTH = 4  # how many times their blocks together the results may have


@dataclass(eq=False)
class Piece:
    """Code that runs to its end. Then `branch` may go to `taken`; else control goes to `next`."""

    number: int
    code: list[MachineInstr] = field(default_factory=list)
    branch: MachineInstr | None = None
    taken: "Piece | None" = None
    next: "Piece | None" = None
    arrivals: int = 0
    accesses: int = 0
    copies: int = 0  # how often it has been unfolded


Pair = tuple[Piece, Piece]


class Aligned(NamedTuple):
    before: MachineFunction
    after: MachineFunction
    is_unfolded: bool  # some code now stands in several blocks


def align(before: MachineFunction, after: MachineFunction, target: Target) -> Aligned:
    """Raises UnsupportedError unless both take the same conditional branches in the same order."""
    old, new = _pieces(before, target), _pieces(after, target)
    order: list[Pair] = [(old[0], new[0])]
    places = {order[0]: 0}
    runs: list[tuple[list[Piece], list[Piece], list[int]]] = []
    for pair in order:
        if len(order) > _GROWTH * (len(old) + len(new)):
            raise UnsupportedError("the control flow has changed too much to be followed")
        was, now, following = _run_from(pair)
        for other in following:
            if places.setdefault(other, len(order)) == len(order):
                order.append(other)
        runs.append((was, now, [places[other] for other in following]))
    numbers = _numbers([pair[1].number for pair in order])
    sides: tuple[list[MachineBasicBlock], ...] = [], []
    for place, (was, now, targets) in enumerate(runs):
        successors = [numbers[other] for other in targets]
        for blocks, run in zip(sides, (was, now), strict=True):
            code = [instr for piece in run for instr in _code_of(piece)]
            if len(successors) == 2:
                assert was[-1].branch
                assert run[-1].branch
                code.append(_branch(run[-1].branch, was[-1].branch.opcode, successors[0]))
            if successors:
                code.append(MachineInstr("S_BRANCH", [BlockRef(successors[-1])]))
            listed = tuple(map(Successor, dict.fromkeys(successors)))
            blocks.append(MachineBasicBlock(numbers[place], successors=listed, instructions=code))
    for blocks, function in zip(sides, (before, after), strict=True):
        blocks[0].live_ins = function.blocks[0].live_ins
    is_unfolded = any(piece.copies > 1 and piece.code for piece in old + new)
    return Aligned(replace(before, blocks=sides[0]), replace(after, blocks=sides[1]), is_unfolded)


def _pieces(function: MachineFunction, target: Target) -> list[Piece]:
    """The first is an empty one in front of the entry, which a branch may lead back to."""
    starts = {block.number: Piece(block.number) for block in function.blocks}
    pieces = [Piece(function.blocks[0].number)]
    last: Piece | None = pieces[0]
    for block in function.blocks:
        piece = starts[block.number]
        if last:
            last.next = piece
        pieces.append(piece)
        last = _cut(block, pieces, starts, target)
    for piece in pieces:
        for other in filter(None, (piece.taken, piece.next)):
            other.arrivals += 1
    return pieces


def _cut(
    block: MachineBasicBlock, pieces: list[Piece], starts: dict[int, Piece], target: Target
) -> Piece | None:
    """Fill the last piece and add more. Returns the one that runs on into the next block."""
    for instr in block.instructions:
        piece, flags = pieces[-1], target.desc(instr).flags
        named = [op.number for op in instr.operands if type(op) is BlockRef]
        is_plain = instr.opcode == "S_BRANCH" or instr.opcode in _OPPOSITE
        if "IndirectBranch" in flags or (named and not (is_plain and named[0] in starts)):
            raise UnsupportedError(f"the control flow has changed, and has {quote(instr)}")
        if instr.opcode == "S_BRANCH" and named:
            piece.next = starts[named[0]]
            return None
        if named:
            piece.branch, piece.taken, piece.next = instr, starts[named[0]], Piece(block.number)
            pieces.append(piece.next)
            continue
        if "Branch" in flags or (instr.bundled and any(map(_names_block, instr.bundled))):
            raise UnsupportedError(f"the control flow has changed, and has {quote(instr)}")
        piece.code.append(instr)
        for member in instr.walk() if instr.bundled else (instr,):
            own = target.desc(member).flags
            is_access = "MayLoad" in own or "MayStore" in own or "S_BARRIER" in member.opcode
            is_private = "FlatScratch" in own or member.opcode.startswith(("S_WAIT", "GLOBAL_PRE"))
            piece.accesses += is_access and not is_private
        if "Barrier" in flags or "Return" in flags:
            return None
    return None if block.successors == () else pieces[-1]


def _names_block(instr: MachineInstr) -> bool:
    return any(type(operand) is BlockRef for operand in instr.operands)


def _chain(piece: Piece) -> list[Piece]:
    """The pieces up to the next conditional branch, or once round a loop that has none."""
    chain, seen = [piece], {piece}
    while not piece.branch and piece.next:
        chain.append(piece := piece.next)
        if piece in seen:
            break
        seen.add(piece)
    return chain


def _run_from(pair: Pair) -> tuple[list[Piece], list[Piece], list[Pair]]:
    """The code of one block on either side, and where it leads: if it branches, taken first."""
    old, new = map(_chain, pair)
    # Stop where paths meet in both, after as many accesses.
    meeting: dict[int, list[int]] = {}
    done = 0
    for at, piece in enumerate(new):
        if piece.arrivals > 1:
            meeting.setdefault(done, []).append(at)
        done += piece.accesses
    done = 0
    for at, piece in enumerate(old):
        for there in meeting.get(done, ()) if piece.arrivals > 1 else ():
            if (at or new[0].arrivals < 2) and (there or old[0].arrivals < 2):
                return old[:at], new[:there], [(piece, new[there])]
        done += piece.accesses
    was, now = old[-1], new[-1]
    if not (was.next or now.next):
        return old, new, []
    if was.branch and now.branch and was.taken and was.next and now.taken and now.next:
        if was.branch.opcode == now.branch.opcode:
            return old, new, [(was.taken, now.taken), (was.next, now.next)]
        if was.branch.opcode == _OPPOSITE[now.branch.opcode]:
            return old, new, [(was.taken, now.next), (was.next, now.taken)]
    first, second = (quote(end.branch) if end.branch else "no branch" for end in (was, now))
    raise UnsupportedError(f"the control flow has changed: {second} stands for {first}")


def _numbers(wanted: list[int]) -> list[int]:
    """Messages name a block as the rewrite does, unless it was unfolded."""
    numbers: dict[int, None] = {}
    unused = max(wanted) + 1000
    for number in wanted:
        numbers[unused + len(numbers) if number in numbers else number] = None
    return list(numbers)


def _code_of(piece: Piece) -> list[MachineInstr]:
    piece.copies += 1
    return piece.code if piece.copies == 1 else [instr.clone() for instr in piece.code]


def _branch(original: MachineInstr, opcode: str, number: int) -> MachineInstr:
    branch = original.clone()
    branch.opcode = opcode
    branch.operands = tuple(
        BlockRef(number) if type(operand) is BlockRef else operand for operand in branch.operands
    )
    return branch
