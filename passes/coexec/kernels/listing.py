"""List scheduling against the modelled machine, steered by genes.

It starts from a base order, and only moves an instruction up if the rest of the base order still
fits in the registers afterwards. So it never runs into a corner that only a spill could leave.
"""

from typing import Final

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.predict import estimate
from mirtools.analysis.cycles.waves import step
from mirtools.native import Ints
from mirtools.passes.coexec.kernels.pressure import excess, freed_by, note_places, trace_pressure
from mirtools.passes.coexec.kernels.pricing import random_below
from mirtools.passes.coexec.kernels.records import COPY, UNAFFORDABLE, Life, Node, Problem

ISSUED: Final = -1  # the `place` of a node that is scheduled
FARTHEST: Final = 384  # places; a limit keeps a list schedule linear in the size of the loop


def _sink_lazy(problem: Problem, result: Ints, starts: Ints) -> None:
    """Put each member of a lazy family just before the first instruction that has to follow it."""
    nodes, order, count = problem.nodes, problem.order, problem.count
    note_places(problem, order, 0, count)
    for place in range(count + 1):
        starts[place] = 0
    for place in range(count - 1, -1, -1):
        node = nodes[order[place]]
        anchor = place
        # A copy frees its addresses, but they can sink with it.
        if problem.genes.families[node.family].is_lazy and (
            node.family == COPY or freed_by(problem, node) <= node.defined
        ):
            anchor = count - 1
            for edge in range(node.first_successor, node.end_successors):
                anchor = min(anchor, nodes[problem.edges[edge].node].marked)
        node.marked = anchor
        starts[anchor + 1] += 1
    for place in range(count):
        starts[place + 1] += starts[place]
    for place in range(count):
        anchor = nodes[order[place]].marked
        result[starts[anchor]] = order[place]
        starts[anchor] += 1


def _measure_heights(problem: Problem, order: Ints, lds: Ints, vmem: Ints) -> None:
    """Leave in `priority` the longest path to the end, by dependences, matrix unit and paths."""
    nodes, machine = problem.nodes, problem.machine
    for index in range(problem.count):
        nodes[index].priority = 0
    matrix_height = lds_accesses = vmem_accesses = 0
    for place in range(problem.count - 1, -1, -1):
        node, op = nodes[order[place]], machine.ops[order[place]]
        height = node.priority
        if op.kind == r.MATRIX:
            height = matrix_height = max(height, matrix_height + op.busy)
        elif op.path == r.LDS_PATH:
            height = lds[lds_accesses] = max(height, _queued_height(machine, op, lds, lds_accesses))
            lds_accesses += 1
        elif op.path == r.VMEM_PATH:
            height = max(height, op.latency, _queued_height(machine, op, vmem, vmem_accesses))
            vmem[vmem_accesses] = height
            vmem_accesses += 1
        node.priority = height
        for index in range(node.first_predecessor, node.first_successor):
            edge = problem.edges[index]
            nodes[edge.node].priority = max(nodes[edge.node].priority, height + edge.latency)


def _queued_height(machine: r.Machine, op: r.Op, later: Ints, count: int) -> int:
    """The height that an access gets from the `count` later ones on its path, the last first."""
    height = later[count - 1] + (op.transfer * machine.paths[op.path].sharing >> 4) if count else 0
    return max(height, later[count - op.depth] + op.latency) if 0 < op.depth <= count else height


def _make_ready(problem: Problem, ready: Ints, size: int, node: int) -> int:
    """Insert into the ready list, which is sorted by priority."""
    index, priority = size, problem.nodes[node].priority
    while index > 0 and problem.nodes[ready[index - 1]].priority > priority:
        ready[index] = ready[index - 1]
        index -= 1
    ready[index] = node
    return size + 1


def _last_other_reader(problem: Problem, life: Life, node: int) -> int:
    last = ISSUED
    for index in range(life.end_readers - 1, life.first_reader - 1, -1):
        if problem.readers[index] != node:
            last = max(last, problem.nodes[problem.readers[index]].place)
    return last


def _fits(problem: Problem, peaks: Ints, front: int, index: int) -> bool:
    """Whether the places that a node would overtake have room for its results."""
    node = problem.nodes[index]
    growth = node.defined
    if growth == 0:
        return True
    for use in range(node.first_use, node.end_uses):
        life = problem.lives[problem.uses[use]]
        if _last_other_reader(problem, life, index) == ISSUED:
            growth -= life.weight
    if growth == 0:
        return True
    limit = problem.limit - problem.genes.families[node.family].reserve
    if node.blocked_at >= front and _overflows(peaks[node.blocked_at], growth, limit):
        return False
    for place in range(node.place - 1, front - 1, -1):
        if _overflows(peaks[place], growth, limit):
            node.blocked_at = place
            return False
    return True


def _overflows(peak: int, growth: int, limit: int) -> bool:
    return peak > 0 and excess(peak + growth, limit) > excess(peak, limit)


def _hoist(problem: Problem, peaks: Ints, front: int, index: int) -> None:
    """Update the pressure of the places that a node overtakes. Those already issued stay at 0."""
    node = problem.nodes[index]
    _raise(peaks, front, node.place, node.defined)
    for use in range(node.first_use, node.end_uses):
        life = problem.lives[problem.uses[use]]
        last = _last_other_reader(problem, life, index)
        _raise(peaks, max(last, front), node.place, -life.weight)
    peaks[node.place] = 0
    node.place = ISSUED


def _raise(peaks: Ints, low: int, high: int, growth: int) -> None:
    if growth:
        for place in range(low, high):
            peaks[place] += growth if peaks[place] else 0


def _pick(problem: Problem, peaks: Ints, ready: Ints, size: int, front: int) -> int:
    """The index in `ready` of the best candidate. The one at `front` is always allowed."""
    machine, genes = problem.machine, problem.genes
    wave = machine.waves[0]
    best, best_score = 0, UNAFFORDABLE
    for index in range(size):
        node = problem.nodes[ready[index]]
        if node.priority >= best_score:
            break
        if node.place - front > genes.families[node.family].reach:
            continue
        problem.work += 1
        stall = estimate(machine, wave, ready[index]) - wave.at.now
        score = node.priority + stall * genes.stall_weight
        if score < best_score and _fits(problem, peaks, front, ready[index]):
            best, best_score = index, score
    return best


def _set_priority(problem: Problem, node: Node) -> None:
    genes = problem.genes
    node.priority = (
        node.place * genes.place_weight
        - node.priority * genes.height_weight
        + genes.families[node.family].bias
        + random_below(problem, genes.noise + 1)
    )
    node.blocked_at = ISSUED
    node.pending = node.first_successor - node.first_predecessor


def list_schedule(problem: Problem) -> None:
    """Replace `order`. The machine is warm."""
    nodes, machine, count = problem.nodes, problem.machine, problem.count
    base, peaks, ready = problem.current.order, problem.current.peaks, problem.trial.order
    _sink_lazy(problem, base, ready)
    trace_pressure(problem, problem.current, 0, count)
    _measure_heights(problem, base, ready, problem.trial.after)
    for index in range(count):
        _set_priority(problem, nodes[index])
    size = front = admitted = 0
    for place in range(count):
        while nodes[base[front]].place == ISSUED:
            front += 1
        while admitted < min(front + FARTHEST + 1, count):
            if nodes[base[admitted]].pending == 0:
                size = _make_ready(problem, ready, size, base[admitted])
            admitted += 1
        picked = _pick(problem, peaks, ready, size, front)
        node = problem.order[place] = ready[picked]
        size -= 1
        for index in range(picked, size):
            ready[index] = ready[index + 1]
        _hoist(problem, peaks, front, node)
        step(machine, machine.waves[0], node)
        for edge in range(nodes[node].first_successor, nodes[node].end_successors):
            successor = problem.edges[edge].node
            nodes[successor].pending -= 1
            if nodes[successor].pending == 0 and nodes[successor].place < admitted:
                size = _make_ready(problem, ready, size, successor)
    problem.work += 4 * count
