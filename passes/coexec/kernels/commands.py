"""The one entry into the compiled search. Each command leaves an order and returns its price."""

from mirtools.analysis.cycles.records import Machine
from mirtools.passes.coexec.kernels.annealing import anneal
from mirtools.passes.coexec.kernels.listing import list_schedule
from mirtools.passes.coexec.kernels.pressure import overflow, trace_pressure
from mirtools.passes.coexec.kernels.pricing import copy, copy_machine, run, steady_price
from mirtools.passes.coexec.kernels.records import (
    ANNEAL,
    EXCESS_PRICE,
    LIST_SCHEDULE,
    UNAFFORDABLE,
    Problem,
)

_WARMING_INSTRUCTIONS = 128  # so that a short loop fills its queues


def execute(problem: Problem) -> int:
    count = problem.count
    if problem.command == LIST_SCHEDULE:
        _warm_up(problem, problem.machine)
        list_schedule(problem)
    elif problem.command == ANNEAL:
        _warm_up(problem, problem.start)
        run(problem, problem.start, problem.order, 0, count)
        anneal(problem)
    copy(problem.current.order, problem.order, 0, count)
    trace_pressure(problem, problem.current, 0, count)
    excess = max(overflow(problem, problem.current.peaks, 0, count) - problem.total_tolerated, 0)
    _warm_up(problem, problem.machine)
    return steady_price(problem, problem.order, UNAFFORDABLE) + excess * EXCESS_PRICE


def _warm_up(problem: Problem, machine: Machine) -> None:
    copy_machine(machine, problem.idle)
    for _ in range(1 + _WARMING_INSTRUCTIONS // problem.count):
        run(problem, machine, problem.order, 0, problem.count)
