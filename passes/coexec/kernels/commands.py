"""The one entry into the compiled search. Each command leaves an order and returns its price."""

from collections.abc import Sequence
from typing import Final

from mirtools.analysis.cycles.machine import OP_SIZE, Ints, Machine
from mirtools.passes.coexec.kernels.annealing import Draft, anneal
from mirtools.passes.coexec.kernels.layout import (
    COMMAND,
    COUNT,
    EXCESS_PRICE,
    LOW,
    TOTAL_TOLERATED,
    UNAFFORDABLE,
    Problem,
    copy_machine,
    overflow,
    run,
    steady_price,
    trace_pressure,
)
from mirtools.passes.coexec.kernels.listing import list_schedule, sink_lazy

PRICE, LIST_SCHEDULE, ANNEAL = range(3)

# The arrays of `execute`. INDICES holds the order as instruction indices; the seven arrays after it
# are scratch, one longer than an order.
SETTINGS, NODES, LISTS, OPS, LINKS, STATE, MARKS, START_STATE, START_MARKS = range(9)
IDLE_STATE, IDLE_MARKS, INDICES, ORDER, SCRATCH = range(9, 14)
SCRATCH_ARRAYS: Final = 7
PEAKS: Final = SCRATCH + 2


def execute(arrays: Sequence[Ints]) -> int:
    problem = Problem(arrays[SETTINGS], arrays[NODES], arrays[LISTS])
    machine = Machine(arrays[OPS], arrays[LINKS], arrays[STATE], arrays[MARKS])
    start = Machine(arrays[OPS], arrays[LINKS], arrays[START_STATE], arrays[START_MARKS])
    idle = Machine(arrays[OPS], arrays[LINKS], arrays[IDLE_STATE], arrays[IDLE_MARKS])
    first = Draft(arrays[SCRATCH], arrays[SCRATCH + 1], arrays[SCRATCH + 2])
    second = Draft(arrays[SCRATCH + 3], arrays[SCRATCH + 4], arrays[SCRATCH + 5])
    order = arrays[ORDER]
    settings = problem.settings
    count = settings[COUNT]
    for place in range(count):
        order[place] = arrays[INDICES][place] * OP_SIZE
    if settings[COMMAND] == LIST_SCHEDULE:
        _warm_up(problem, machine, idle, order)
        sink_lazy(problem, order, first.order, second.order)
        trace_pressure(problem, first.order, first.after, first.peaks, 0, count)
        list_schedule(problem, machine, first.order, first.peaks, second.order, order)
    elif settings[COMMAND] == ANNEAL:
        _warm_up(problem, start, idle, order)
        run(problem, start, order, 0, count)
        run(problem, start, order, 0, settings[LOW])
        anneal(problem, machine, start, first, second, order)
    for place in range(count):
        arrays[INDICES][place] = order[place] // OP_SIZE
    trace_pressure(problem, order, first.after, first.peaks, 0, count)
    excess = max(overflow(settings, first.peaks, 0, count) - settings[TOTAL_TOLERATED], 0)
    _warm_up(problem, machine, idle, order)
    return steady_price(problem, machine, order, UNAFFORDABLE) + excess * EXCESS_PRICE


def _warm_up(problem: Problem, machine: Machine, idle: Machine, order: Ints) -> None:
    copy_machine(problem, machine, idle)
    run(problem, machine, order, 0, problem.settings[COUNT])
