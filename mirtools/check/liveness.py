"""Which locations need a value when a block starts. The passes' liveness is not used here."""

from collections import Counter

from mirtools.check.locations import FIRST_VIRTUAL, Location, held_by
from mirtools.check.program import Program, Stretch
from mirtools.check.steps import DISCARD, FORGETS_INACTIVE


def rewritten_locations(program: Program, looping: set[int]) -> set[Location]:
    """The vector locations whose old lanes may outlive a write, given that EXEC changes.

    That leaves out a virtual register that is written once, unless a loop does so for a reader
    elsewhere: lanes that leave the loop early then keep the value of their last iteration.
    """
    writes = Counter[Location]()
    repeated: set[Location] = set()
    exposed: set[Location] = set()
    for place, block in enumerate(program.blocks):
        exposed.update(source for moves in block.phis.values() for source in moves.values())
        for stretch in block.stretches:
            results = [d for step in stretch.steps if step.kind != DISCARD for d in step.results]
            writes.update(results)
            repeated.update(results if place in looping else ())
            exposed |= _summary(stretch, set())[0]
        writes.update({result for moves in block.phis.values() for result in moves})
    many = {d for d, count in writes.items() if count > 1 or d < FIRST_VIRTUAL}
    return {dword for dword in many | repeated & exposed if dword & 1}


def find_live_locations(program: Program, rewritten: set[Location]) -> None:
    """Fill in each block's `live` and `constants`. A write does not end a `rewritten` life."""
    blocks = program.blocks
    summaries = [[_summary(part, rewritten) for part in block.stretches] for block in blocks]
    predecessors: list[list[int]] = [[] for _ in blocks]
    for place, block in enumerate(blocks):
        for target in block.targets:
            predecessors[target].append(place)
        read = [reads for reads, _ in summaries[place]]
        read += [set(blocks[target].phis.get(place, {}).values()) for target in block.targets]
        block.constants = {d: held_by(d) for reads in read for d in reads if d < 0}
    live: list[set[Location]] = [set() for _ in blocks]
    pending = dict.fromkeys(range(len(blocks)))
    while pending:
        place, _ = pending.popitem()
        block, needed = blocks[place], set[Location]()
        for stretch, (reads, kills) in zip(
            block.stretches[::-1], summaries[place][::-1], strict=True
        ):
            for target in stretch.targets:
                moves = blocks[target].phis.get(place)
                needed |= {moves.get(d, d) for d in live[target]} if moves else live[target]
            needed = needed - kills | reads
        needed = needed.difference(block.constants).union(program.locations.exec)
        if needed != live[place]:
            live[place] = needed
            pending.update(dict.fromkeys(predecessors[place]))
    for block, needed in zip(blocks, live, strict=True):
        block.live = sorted(needed)


def _summary(stretch: Stretch, rewritten: set[Location]) -> tuple[set[Location], set[Location]]:
    """What a stretch reads before writing it, and what it writes."""
    reads: set[Location] = set()
    kills: set[Location] = set()
    for step in reversed(stretch.steps):
        reads.difference_update(step.results)
        kills.update(step.results)
        reads.update(step.sources)
        if rewritten and not step.inactive & FORGETS_INACTIVE:
            reads.update(rewritten.intersection(step.results))
    return reads, kills
