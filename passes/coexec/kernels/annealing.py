"""Local search: move an instruction, with whatever has to move with it, and ask the model.

A search of the whole loop prices its steady state. A search of a stretch only runs that stretch and
a short tail from the state before it, so the cost of a trial does not grow with the loop.
"""

from typing import Final, NamedTuple

from mirtools.analysis.cycles.machine import (
    LDS,
    LOADS,
    MARK_SHIFT,
    MATRIX_FREE,
    NOW,
    OP_SIZE,
    STATE_SIZE,
    VMEM_QUEUE,
    Ints,
    Machine,
    completion,
)
from mirtools.passes.coexec.kernels.layout import (
    COUNT,
    CYCLE,
    FAMILY,
    HIGH,
    LOW,
    MARKED,
    PLACE,
    PREDECESSORS,
    SUCCESSORS,
    TEMPERATURE,
    TRIALS,
    UNAFFORDABLE,
    USES,
    WORK,
    Problem,
    copy,
    copy_machine,
    note_places,
    overflow,
    random_below,
    run,
    steady_price,
    trace_pressure,
)
from mirtools.passes.coexec.kernels.listing import SCALAR

TAIL: Final = 16


class Draft(NamedTuple):
    """An order with the pressure after and during each place."""

    order: Ints
    after: Ints
    peaks: Ints


def _mark_group(problem: Problem, order: Ints, place: int, direction: int, bound: int) -> None:
    """Mark the node at `place`, and sometimes the next few of its family short of `bound`."""
    settings, nodes, _ = problem
    family = nodes[order[place] + FAMILY]
    wanted = 1 if random_below(settings, 3) else 2 + random_below(settings, 3)
    while wanted and place != bound:
        if nodes[order[place] + FAMILY] == family:
            nodes[order[place] + MARKED] = 1
            wanted -= 1
        place += direction


def _move_up(problem: Problem, order: Ints, trial: Ints, low: int, high: int) -> None:
    """Move the last node of a stretch to its start, behind those that it depends on."""
    _, nodes, lists = problem
    _mark_group(problem, order, high - 1, -1, low - 1)
    staying = high
    for place in range(high - 1, low - 1, -1):
        node = order[place]
        if nodes[node + MARKED]:
            for edge in range(nodes[node + PREDECESSORS], nodes[node + SUCCESSORS], 2):
                if nodes[lists[edge] + PLACE] >= low:
                    nodes[lists[edge] + MARKED] = 1
        else:
            staying -= 1
            trial[staying] = node
    _append_marked(nodes, order, trial, low, high, low)


def _move_down(problem: Problem, order: Ints, trial: Ints, low: int, first: int, high: int) -> None:
    """Move the node at `first` to the end of a stretch, ahead of those that depend on it.

    ALU instructions between `low` and `first` go too if all that they feed is going.
    """
    _, nodes, lists = problem
    _mark_group(problem, order, first, 1, high)
    for place in range(first, high):
        node = order[place]
        if nodes[node + MARKED]:
            for edge in range(nodes[node + SUCCESSORS], nodes[node + USES]):
                if nodes[lists[edge] + PLACE] < high:
                    nodes[lists[edge] + MARKED] = 1
    if low < first:
        for place in range(high - 1, low - 1, -1):
            if _only_feeds_marked(problem, order[place], high):
                nodes[order[place] + MARKED] = 1
    staying = low
    for place in range(low, high):
        if not nodes[order[place] + MARKED]:
            trial[staying] = order[place]
            staying += 1
    _append_marked(nodes, order, trial, low, high, staying)


def _only_feeds_marked(problem: Problem, node: int, high: int) -> bool:
    _, nodes, lists = problem
    if nodes[node + FAMILY] > SCALAR:
        return False
    feeds = False
    for edge in range(nodes[node + SUCCESSORS], nodes[node + USES]):
        if nodes[lists[edge] + PLACE] < high:
            if not nodes[lists[edge] + MARKED]:
                return False
            feeds = True
    return feeds


def _append_marked(nodes: Ints, order: Ints, trial: Ints, low: int, high: int, free: int) -> None:
    for place in range(low, high):
        if nodes[order[place] + MARKED]:
            nodes[order[place] + MARKED] = 0
            trial[free] = order[place]
            free += 1


def _propose(problem: Problem, order: Ints, trial: Ints) -> tuple[int, int]:
    """Make a random move in `trial`, and return the stretch in which it now differs."""
    settings = problem.settings
    span = settings[HIGH] - settings[LOW]
    reach = span
    while reach > 4 and random_below(settings, 4):
        reach >>= 1
    distance = 1 + random_below(settings, reach)
    place = settings[LOW] + random_below(settings, span)
    if random_below(settings, 2):
        low = max(place - distance, settings[LOW])
        high = place + 1
        _move_up(problem, order, trial, low, high)
    else:
        low = max(place - 4 * distance, settings[LOW]) if random_below(settings, 3) == 0 else place
        high = min(place + distance + 1, settings[HIGH])
        _move_down(problem, order, trial, low, place, high)
    settings[WORK] += 2 + (high - low >> 1)
    while low < high and trial[low] == order[low]:
        low += 1
    while low < high and trial[high - 1] == order[high - 1]:
        high -= 1
    return low, high


def _stretch_price(problem: Problem, machine: Machine, start: Machine, order: Ints) -> int:
    """The time after the stretch and its tail, plus a part of the work that is left in flight."""
    settings = problem.settings
    low = settings[LOW]
    high = min(settings[HIGH] + TAIL, settings[COUNT])
    state = machine.state
    copy(state, start.state, 0, STATE_SIZE)
    for place in range(low, high):
        mark = order[place] >> MARK_SHIFT
        copy(machine.marks, start.marks, mark, mark + (OP_SIZE >> MARK_SHIFT))
    price = run(problem, machine, order, low, high)
    price += max(state[MATRIX_FREE] - state[NOW], 0) * CYCLE // 2
    for ring in (LDS, LOADS, VMEM_QUEUE):
        price += max(completion(state, ring, 0) - state[NOW], 0) * CYCLE // 8
    return price


def _price(problem: Problem, machine: Machine, start: Machine, order: Ints, ceiling: int) -> int:
    settings = problem.settings
    if settings[HIGH] - settings[LOW] < settings[COUNT]:
        return _stretch_price(problem, machine, start, order)
    copy_machine(problem, machine, start)
    return steady_price(problem, machine, order, ceiling)


def _copy_draft(target: Draft, source: Draft, low: int, high: int) -> None:
    copy(target.order, source.order, low, high)
    copy(target.after, source.after, low, high)
    copy(target.peaks, source.peaks, low, high)


def anneal(
    problem: Problem, machine: Machine, start: Machine, current: Draft, trial: Draft, best: Ints
) -> None:
    """Improve `best` between LOW and HIGH. `start` is the machine as it reaches LOW."""
    settings, nodes, _ = problem
    count = settings[COUNT]
    is_whole = settings[HIGH] - settings[LOW] == count
    copy(current.order, best, 0, count)
    trace_pressure(problem, current.order, current.after, current.peaks, 0, count)
    _copy_draft(trial, current, 0, count)
    for place in range(count):
        nodes[best[place] + MARKED] = 0
    copy_machine(problem, machine, start)
    price = _price(problem, machine, start, best, UNAFFORDABLE)
    lowest = price
    for remaining in range(settings[TRIALS], 0, -1):
        low, high = _propose(problem, current.order, trial.order)
        if low == high:
            continue
        heat = settings[TEMPERATURE] * remaining // settings[TRIALS]
        ceiling = price + random_below(settings, random_below(settings, heat + 1) + 1)
        trace_pressure(problem, trial.order, trial.after, trial.peaks, low, high)
        trial_price = UNAFFORDABLE
        if overflow(settings, trial.peaks, low, high) <= overflow(
            settings, current.peaks, low, high
        ):
            trial_price = _price(problem, machine, start, trial.order, ceiling + CYCLE)
        if trial_price > ceiling:
            _copy_draft(trial, current, low, high)
            note_places(nodes, current.order, low, high)
            continue
        _copy_draft(current, trial, low, high)
        price = trial_price
        if is_whole:
            copy_machine(problem, start, machine)
        if price <= lowest:
            lowest = price
            copy(best, current.order, settings[LOW], settings[HIGH])
