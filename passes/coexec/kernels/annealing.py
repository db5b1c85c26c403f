"""Local search: move an instruction, with whatever has to move with it, and ask the model.

A search of the whole loop prices its steady state. A search of a stretch only runs that stretch and
a short tail from the state before it, so the cost of a trial does not grow with the loop.
"""

from typing import Final

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.rings import completion
from mirtools.native import Ints
from mirtools.passes.coexec.kernels.pressure import note_places, overflow, trace_pressure
from mirtools.passes.coexec.kernels.pricing import (
    copy,
    copy_machine,
    crowd_price,
    random_below,
    rewind,
    run,
    steady_price,
)
from mirtools.passes.coexec.kernels.records import CYCLE, SCALAR, UNAFFORDABLE, Draft, Node, Problem

TAIL: Final = 16


def _mark_group(problem: Problem, place: int, direction: int, bound: int) -> None:
    """Mark the node at `place`, and sometimes the next few of its family short of `bound`."""
    order = problem.current.order
    family = problem.nodes[order[place]].family
    wanted = 1 if random_below(problem, 3) else 2 + random_below(problem, 3)
    while wanted and place != bound:
        node = problem.nodes[order[place]]
        if node.family == family:
            node.marked = 1
            wanted -= 1
        place += direction


def _move_up(problem: Problem, low: int, high: int) -> None:
    """Move the last node of a stretch to its start, behind those that it depends on."""
    nodes, order = problem.nodes, problem.current.order
    _mark_group(problem, high - 1, -1, low - 1)
    staying = high
    for place in range(high - 1, low - 1, -1):
        node = nodes[order[place]]
        if node.marked:
            for edge in range(node.first_predecessor, node.first_successor):
                earlier = nodes[problem.edges[edge].node]
                if earlier.place >= low:
                    earlier.marked = 1
        else:
            staying -= 1
            problem.trial.order[staying] = order[place]
    _append_marked(problem, low, high, low)


def _move_down(problem: Problem, low: int, first: int, high: int) -> None:
    """Move the node at `first` to the end of a stretch, ahead of those that depend on it.

    ALU instructions between `low` and `first` go too if all that they feed is going.
    """
    nodes, order = problem.nodes, problem.current.order
    _mark_group(problem, first, 1, high)
    for place in range(first, high):
        node = nodes[order[place]]
        if node.marked:
            for edge in range(node.first_successor, node.end_successors):
                later = nodes[problem.edges[edge].node]
                if later.place < high:
                    later.marked = 1
    if low < first:
        for place in range(high - 1, low - 1, -1):
            if _only_feeds_marked(problem, nodes[order[place]], high):
                nodes[order[place]].marked = 1
    staying = low
    for place in range(low, high):
        if not nodes[order[place]].marked:
            problem.trial.order[staying] = order[place]
            staying += 1
    _append_marked(problem, low, high, staying)


def _only_feeds_marked(problem: Problem, node: Node, high: int) -> bool:
    if node.family > SCALAR:
        return False
    feeds = False
    for edge in range(node.first_successor, node.end_successors):
        later = problem.nodes[problem.edges[edge].node]
        if later.place < high:
            if not later.marked:
                return False
            feeds = True
    return feeds


def _append_marked(problem: Problem, low: int, high: int, free: int) -> None:
    order = problem.current.order
    for place in range(low, high):
        if problem.nodes[order[place]].marked:
            problem.nodes[order[place]].marked = 0
            problem.trial.order[free] = order[place]
            free += 1


def _propose(problem: Problem, first: int, end: int) -> tuple[int, int]:
    """Make a random move in `trial`, and return the stretch in which it now differs."""
    reach = end - first
    while reach > 4 and random_below(problem, 4):
        reach >>= 1
    distance = 1 + random_below(problem, reach)
    place = first + random_below(problem, end - first)
    if random_below(problem, 2):
        low, high = max(place - distance, first), place + 1
        _move_up(problem, low, high)
    else:
        low = max(place - 4 * distance, first) if random_below(problem, 3) == 0 else place
        high = min(place + distance + 1, end)
        _move_down(problem, low, place, high)
    problem.work += 2 + (high - low >> 1)
    order, trial = problem.current.order, problem.trial.order
    while low < high and trial[low] == order[low]:
        low += 1
    while low < high and trial[high - 1] == order[high - 1]:
        high -= 1
    return low, high


def _stretch_price(problem: Problem, order: Ints, low: int, high: int) -> int:
    """The time after the stretch and its tail, plus a part of the work that is left in flight."""
    machine, weights = problem.machine, problem.annealing
    wave = machine.waves[0]
    high = min(high + TAIL, problem.count)
    price = run(problem, machine, order, low, high)
    now = wave.at.now
    price += max(machine.units.matrix_free - now, 0) * CYCLE // 2
    price += max(completion(wave.rings[r.LDS], 0) - now, 0) * weights.lds_weight
    price += max(completion(wave.rings[r.VMEM], 0) - now, 0) * weights.memory_weight
    rewind(machine, problem.start, order, low, high)
    return price


def _price(problem: Problem, order: Ints, low: int, high: int, ceiling: int) -> int:
    if high - low < problem.count:
        return _stretch_price(problem, order, low, high)
    copy_machine(problem.machine, problem.start)
    if problem.annealing.asks_engine:
        lone = steady_price(problem, order, UNAFFORDABLE)
        return crowd_price(problem, order) + (lone * problem.lone_weight >> 4)
    return steady_price(problem, order, ceiling)


def _copy_draft(target: Draft, source: Draft, low: int, high: int) -> None:
    copy(target.order, source.order, low, high)
    copy(target.after, source.after, low, high)
    copy(target.peaks, source.peaks, low, high)


def _anneal_stretch(problem: Problem, first: int, end: int) -> None:
    """Both drafts hold `order`, before and after. Both machines have reached `first`."""
    current, trial, settings = problem.current, problem.trial, problem.annealing
    price = lowest = _price(problem, problem.order, first, end, UNAFFORDABLE)
    for remaining in range(settings.trials, 0, -1):
        low, high = _propose(problem, first, end)
        if low == high:
            continue
        heat = settings.temperature * remaining // settings.trials
        ceiling = price + random_below(problem, random_below(problem, heat + 1) + 1)
        trace_pressure(problem, trial, low, high)
        trial_price = UNAFFORDABLE
        if overflow(problem, trial.peaks, low, high) <= overflow(problem, current.peaks, low, high):
            trial_price = _price(problem, trial.order, first, end, ceiling + CYCLE)
        if trial_price > ceiling:
            _copy_draft(trial, current, low, high)
            note_places(problem, current.order, low, high)
            continue
        _copy_draft(current, trial, low, high)
        price = trial_price
        if end - first == problem.count:
            copy_machine(problem.start, problem.machine)
        if price <= lowest:
            lowest = price
            copy(problem.order, current.order, first, end)
    copy(current.order, problem.order, first, end)
    trace_pressure(problem, current, first, end)
    _copy_draft(trial, current, first, end)


def anneal(problem: Problem) -> None:
    """Improve `order`. `start` is warm, and at the top of the loop."""
    count, order, settings = problem.count, problem.order, problem.annealing
    copy(problem.current.order, order, 0, count)
    trace_pressure(problem, problem.current, 0, count)
    _copy_draft(problem.trial, problem.current, 0, count)
    for node in range(count):
        problem.nodes[node].marked = 0
    copy_machine(problem.machine, problem.start)
    reached, stride = 0, (settings.high - settings.low) * 2 // 3
    for stretch in range(settings.stretches):
        first = max(settings.low + stretch * stride, 0)
        end = min(settings.high + stretch * stride, count)
        if end - first > 1:
            run(problem, problem.start, order, reached, first)
            run(problem, problem.machine, order, reached, first)
            reached = first
            _anneal_stretch(problem, first, end)
