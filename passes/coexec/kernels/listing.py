"""List scheduling against the modelled machine, steered by genes.

It starts from a base order, and only moves an instruction up if the rest of the base order still
fits in the registers afterwards. So it never runs into a corner that only a spill could leave.
"""

from typing import Final

from mirtools.analysis.cycles.machine import (
    BUSY,
    COPIES,
    COUNTER,
    KIND,
    LATENCY,
    LDS,
    MATRIX,
    MEMORY,
    NOW,
    QUEUE,
    QUEUE_DEPTH,
    Ints,
    Machine,
)
from mirtools.analysis.cycles.predict import estimate, step
from mirtools.passes.coexec.kernels.layout import (
    BLOCKED_AT,
    COUNT,
    DEFINED,
    END,
    FAMILY,
    FIRST_READER,
    GENES,
    LAST_READER,
    LIMIT,
    MARKED,
    PENDING,
    PLACE,
    PREDECESSORS,
    PRIORITY,
    SUCCESSORS,
    UNAFFORDABLE,
    USES,
    WEIGHT,
    WORK,
    Problem,
    excess,
    freed_by,
    note_places,
    random_below,
)

# Instructions of one family share their genes.
PLAIN, TRANSCENDENTAL, MULTI_CYCLE, SCALAR, LDS_LOAD, MEMORY_LOAD = range(6)
ASYNC_COPY, STORE, MULTIPLY, SYNCHRONISE = range(6, 10)
FAMILIES: Final = 10

LAZY: Final = GENES  # a bit per family: its members first sink to their first successor
STALL_WEIGHT, HEIGHT_WEIGHT, PLACE_WEIGHT, NOISE = range(GENES + 1, GENES + 5)
BIAS: Final = GENES + 5  # per family: added to the priority, where less is more urgent
RESERVE: Final = BIAS + FAMILIES  # per family: registers that moving one up must leave free
REACH: Final = RESERVE + FAMILIES  # per family: how many places one may move up
SETTINGS_SIZE: Final = REACH + FAMILIES

ISSUED: Final = -1  # the PLACE of a node that is scheduled


def sink_lazy(problem: Problem, order: Ints, result: Ints, starts: Ints) -> None:
    """Put each member of a lazy family just before the first instruction that has to follow it."""
    settings, nodes, lists = problem
    count = settings[COUNT]
    note_places(nodes, order, 0, count)
    for place in range(count + 1):
        starts[place] = 0
    for place in range(count - 1, -1, -1):
        node = order[place]
        anchor = place
        lazy = settings[LAZY] >> nodes[node + FAMILY] & 1
        if lazy and freed_by(problem, node) <= nodes[node + DEFINED] + _slack(nodes, node):
            anchor = count - 1
            for edge in range(nodes[node + SUCCESSORS], nodes[node + USES]):
                anchor = min(anchor, nodes[lists[edge] + MARKED])
        nodes[node + MARKED] = anchor
        starts[anchor + 1] += 1
    for place in range(count):
        starts[place + 1] += starts[place]
    for place in range(count):
        anchor = nodes[order[place] + MARKED]
        result[starts[anchor]] = order[place]
        starts[anchor] += 1


def _slack(nodes: Ints, node: int) -> int:
    """A copy frees its addresses, but they can sink with it."""
    return UNAFFORDABLE if nodes[node + FAMILY] == ASYNC_COPY else 0


def _measure_heights(problem: Problem, ops: Ints, order: Ints, queued: Ints) -> None:
    """Leave in PRIORITY the longest path to the end, by dependences, matrix unit and queues."""
    settings, nodes, lists = problem
    count = settings[COUNT]
    for place in range(count):
        nodes[order[place] + PRIORITY] = 0
    matrix_height = 0
    lds_accesses = 0  # their heights fill `queued` from the front, the others' from the back
    other_accesses = 0
    for place in range(count - 1, -1, -1):
        node = order[place]
        height = nodes[node + PRIORITY]
        if ops[node + KIND] == MATRIX:
            height = max(height, matrix_height + ops[node + BUSY])
            matrix_height = height
        elif ops[node + KIND] == MEMORY:
            latency = ops[node + LATENCY]
            depth = ops[node + QUEUE_DEPTH]
            if ops[node + COUNTER] == COPIES:
                height = max(height, latency)
            if ops[node + QUEUE] == LDS:
                if lds_accesses >= depth:
                    height = max(height, queued[lds_accesses - depth] + latency)
                queued[lds_accesses] = height
                lds_accesses += 1
            else:
                if other_accesses >= depth:
                    height = max(height, queued[count - other_accesses + depth] + latency)
                queued[count - other_accesses] = height
                other_accesses += 1
        nodes[node + PRIORITY] = height
        for edge in range(nodes[node + PREDECESSORS], nodes[node + SUCCESSORS], 2):
            earlier = lists[edge] + PRIORITY
            nodes[earlier] = max(nodes[earlier], height + lists[edge + 1])


def _make_ready(nodes: Ints, ready: Ints, size: int, node: int) -> int:
    """Insert into the ready list, which is sorted by priority."""
    index = size
    while index > 0 and nodes[ready[index - 1] + PRIORITY] > nodes[node + PRIORITY]:
        ready[index] = ready[index - 1]
        index -= 1
    ready[index] = node
    return size + 1


def _last_other_reader(problem: Problem, value: int, node: int) -> int:
    _, nodes, lists = problem
    last = ISSUED
    for reader in range(value + FIRST_READER, lists[value + LAST_READER] + 1):
        if lists[reader] != node:
            last = max(last, nodes[lists[reader] + PLACE])
    return last


def _fits(problem: Problem, peaks: Ints, front: int, node: int) -> bool:
    """Whether the places that `node` would overtake have room for its results."""
    settings, nodes, lists = problem
    growth = nodes[node + DEFINED]
    if growth == 0:
        return True
    for use in range(nodes[node + USES], nodes[node + END]):
        if _last_other_reader(problem, lists[use], node) == ISSUED:
            growth -= lists[lists[use] + WEIGHT]
    if growth == 0:
        return True
    reserve = settings[RESERVE + nodes[node + FAMILY]]
    limit = settings[LIMIT] - reserve
    blocked = nodes[node + BLOCKED_AT]
    if blocked >= front and _overflows(peaks[blocked], growth, limit):
        return False
    for place in range(nodes[node + PLACE] - 1, front - 1, -1):
        if _overflows(peaks[place], growth, limit):
            nodes[node + BLOCKED_AT] = place
            return False
    return True


def _overflows(peak: int, growth: int, limit: int) -> bool:
    return peak > 0 and excess(peak + growth, limit) > excess(peak, limit)


def _hoist(problem: Problem, peaks: Ints, front: int, node: int) -> None:
    """Update the pressure of the places that `node` overtakes. Those already issued stay at 0."""
    _, nodes, lists = problem
    origin = nodes[node + PLACE]
    _raise(peaks, front, origin, nodes[node + DEFINED])
    for use in range(nodes[node + USES], nodes[node + END]):
        last = _last_other_reader(problem, lists[use], node)
        _raise(peaks, max(last, front), origin, -lists[lists[use] + WEIGHT])
    peaks[origin] = 0
    nodes[node + PLACE] = ISSUED


def _raise(peaks: Ints, low: int, high: int, growth: int) -> None:
    if growth:
        for place in range(low, high):
            peaks[place] += growth if peaks[place] else 0


def _pick(
    problem: Problem, machine: Machine, peaks: Ints, ready: Ints, size: int, front: int
) -> int:
    """The index in `ready` of the best candidate. The one at `front` is always allowed."""
    settings, nodes, _ = problem
    best = 0
    best_score = UNAFFORDABLE
    for index in range(size):
        node = ready[index]
        if nodes[node + PRIORITY] >= best_score:
            break
        if nodes[node + PLACE] - front > settings[REACH + nodes[node + FAMILY]]:
            continue
        settings[WORK] += 1
        stall = estimate(machine, node) - machine.state[NOW]
        score = nodes[node + PRIORITY] + stall * settings[STALL_WEIGHT]
        if score < best_score and _fits(problem, peaks, front, node):
            best = index
            best_score = score
    return best


def list_schedule(
    problem: Problem, machine: Machine, base: Ints, peaks: Ints, ready: Ints, result: Ints
) -> None:
    """Schedule into `result`. `peaks` and PLACE describe `base` on entry, and are used up."""
    settings, nodes, lists = problem
    count = settings[COUNT]
    _measure_heights(problem, machine.ops, base, ready)
    size = 0
    for place in range(count):
        node = base[place]
        nodes[node + PRIORITY] = (
            place * settings[PLACE_WEIGHT]
            - nodes[node + PRIORITY] * settings[HEIGHT_WEIGHT]
            + settings[BIAS + nodes[node + FAMILY]]
            + random_below(settings, settings[NOISE] + 1)
        )
        nodes[node + BLOCKED_AT] = -1
        nodes[node + PENDING] = (nodes[node + SUCCESSORS] - nodes[node + PREDECESSORS]) // 2
        if nodes[node + PENDING] == 0:
            size = _make_ready(nodes, ready, size, node)
    front = 0
    for place in range(count):
        while nodes[base[front] + PLACE] == ISSUED:
            front += 1
        picked = _pick(problem, machine, peaks, ready, size, front)
        node = ready[picked]
        size -= 1
        for index in range(picked, size):
            ready[index] = ready[index + 1]
        _hoist(problem, peaks, front, node)
        step(machine, node)
        result[place] = node
        for edge in range(nodes[node + SUCCESSORS], nodes[node + USES]):
            successor = lists[edge]
            nodes[successor + PENDING] -= 1
            if nodes[successor + PENDING] == 0:
                size = _make_ready(nodes, ready, size, successor)
    settings[WORK] += 4 * count
