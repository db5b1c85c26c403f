"""The register pressure of an order. Compiled."""

from mirtools.native import Ints
from mirtools.passes.coexec.kernels.records import SCALAR_SHIFT, VECTOR_MASK, Draft, Node, Problem


def excess(pressure: int, limit: int) -> int:
    vector = (pressure & VECTOR_MASK) - (limit & VECTOR_MASK)
    return max(vector, 0) + max((pressure >> SCALAR_SHIFT) - (limit >> SCALAR_SHIFT), 0)


def note_places(problem: Problem, order: Ints, low: int, high: int) -> None:
    for place in range(low, high):
        problem.nodes[order[place]].place = place


def freed_by(problem: Problem, node: Node) -> int:
    """The pressure of the values whose last reader, going by `place`, is `node`."""
    freed = 0
    for use in range(node.first_use, node.end_uses):
        life = problem.lives[problem.uses[use]]
        reader = life.end_readers - 1
        while reader >= life.first_reader:
            if problem.nodes[problem.readers[reader]].place > node.place:
                break
            reader -= 1
        if reader < life.first_reader:
            freed += life.weight
    return freed


def trace_pressure(problem: Problem, draft: Draft, low: int, high: int) -> None:
    """Note the pressure after and during each place from `low` to `high`."""
    note_places(problem, draft.order, low, high)
    pressure = draft.after[low - 1] if low else problem.entry_pressure
    for place in range(low, high):
        node = problem.nodes[draft.order[place]]
        freed = freed_by(problem, node)
        pressure += node.defined - freed
        draft.after[place] = pressure
        draft.peaks[place] = pressure + node.unread + (freed if node.clobbers else 0)


def overflow(problem: Problem, peaks: Ints, low: int, high: int) -> int:
    """The total excess of some places. A new peak is never tolerated."""
    total = 0
    for place in range(low, high):
        above = excess(peaks[place], problem.limit)
        total += above if above <= problem.worst_tolerated else above + problem.total_tolerated
    return total
