"""The way that a wave takes through a loop, and what the layout costs it there."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from mirtools.analysis.analyses import Analyses
from mirtools.analysis.control_flow import ControlFlow
from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.target import Target
from mirtools.target.timing import encoded_size

_BARRIERS: Final = ("S_BARRIER", "S_BARRIER_WAIT")
_LONG_RUN: Final = 4  # instructions of 8 bytes use up a fetch as fast as it comes


class LoopBody(NamedTuple):
    """The blocks of a loop from its header on, with those of inner loops, which are not `own`."""

    blocks: list[MachineBasicBlock]
    own: frozenset[int]
    depth: int


def loop_bodies(analyses: Analyses) -> list[LoopBody]:
    """The loops in the layout order of their headers."""
    blocks, loops = analyses.control_flow.blocks, analyses.loops
    by_header = {loop.header: loop for loop in loops}
    bodies = []
    for loop in (by_header[number] for number in blocks if number in by_header):
        start = loop.blocks.index(loop.header)
        numbers = loop.blocks[start:] + loop.blocks[:start]
        own = frozenset(number for number in numbers if loops.innermost(number) is loop)
        bodies.append(LoopBody([blocks[number] for number in numbers], own, loop.depth))
    return bodies


def taken_branches(
    function: MachineFunction, blocks: Sequence[MachineBasicBlock]
) -> set[MachineInstr]:
    """The branches that a wave takes if it runs each of `blocks` in turn, again and again."""
    places = {block.number: place for place, block in enumerate(function.blocks)}
    taken = set()
    for block, following in zip(blocks, [*blocks[1:], blocks[0]], strict=True):
        branches = [i for i in block.instructions[-2:] if BlockRef in map(type, i.operands)]
        falls_through = places[following.number] == places[block.number] + 1
        if branches and (not falls_through or branches[-1].opcode == "S_BRANCH"):
            taken.add(branches[-1])
    return taken


def straddling(function: MachineFunction, target: Target) -> set[MachineInstr]:
    """The instructions of final code that end a run of long ones across a fetch boundary."""
    boundary = target.hardware.timing.fetch_bytes
    found = set()
    address = run = 0
    for block in function.blocks if boundary else ():
        for attribute in block.attributes:
            if attribute.startswith("align "):
                address += -address % int(attribute.split()[1])
        for instr in block.walk():
            if size := encoded_size(target, instr):
                run = run + 1 if size >= 8 else 0
                if run >= _LONG_RUN and address % boundary + size > boundary:
                    found.add(instr)
                address += size
    return found


def is_staggered(analyses: Analyses, blocks: Sequence[MachineBasicBlock]) -> bool:
    """Whether half of a workgroup's waves run one barrier behind the others, as in a ping-pong.

    They do if some waves skip a barrier on the way to the loop. Changes of priority between the
    loop's barriers are taken to mean the same.
    """
    opcodes = [instr.opcode for block in blocks for instr in block]
    if sum(opcode in _BARRIERS for opcode in opcodes) < 2:
        return False
    flow, header = analyses.control_flow, blocks[0].number
    dominates = analyses.dominators.dominates
    return "S_SETPRIO" in opcodes or any(
        len(flow.successors[number]) == 1
        and dominates(flow.successors[number][0], header)
        and not (dominates(number, header) or dominates(header, number))
        and any(instr.opcode in _BARRIERS for instr in flow.blocks[number])
        and not any(instr.memory_operands or instr.defs() for instr in flow.blocks[number])
        for number in flow.order
    )


def irreducible_cycles(analyses: Analyses) -> list[tuple[int, ...]]:
    """The blocks of each cycle with several ways in. Such a cycle is no loop."""
    flow, dominates = analyses.control_flow, analyses.dominators.dominates
    rank = {number: place for place, number in enumerate(flow.order)}
    cycles: list[tuple[int, ...]] = []
    for source in flow.order:
        for entry in flow.successors[source]:
            is_retreat = rank[entry] <= rank[source] and not dominates(entry, source)
            if is_retreat and not any(source in cycle for cycle in cycles):
                after = _reached(flow, entry, analyses, forwards=True)
                inside = after & _reached(flow, source, analyses, forwards=False)
                cycles.append(tuple(number for number in flow.blocks if number in inside))
    return cycles


def _reached(flow: ControlFlow, start: int, analyses: Analyses, forwards: bool) -> set[int]:
    """The blocks that can be reached without the back edge of a loop."""
    reached, pending = {start}, [start]
    while pending:
        number = pending.pop()
        for other in (flow.successors if forwards else flow.predecessors)[number]:
            source, entry = (number, other) if forwards else (other, number)
            if other not in reached and not analyses.dominators.dominates(entry, source):
                reached.add(other)
                pending.append(other)
    return reached
