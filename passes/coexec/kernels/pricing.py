"""The estimate that the search minimises. Compiled.

It is the engine's time for one wave on each SIMD, plus a part of what slow memory would add. The
other waves of a SIMD are left out: they multiply the demand on every unit alike, and so change
neither which unit limits the loop nor how far apart its accesses should stand.
"""

from typing import Final

from mirtools.analysis.cycles.records import RING_REACH, RING_SIZE, Machine, Ring
from mirtools.analysis.cycles.waves import run_waves, step
from mirtools.native import Ints
from mirtools.passes.coexec.kernels.records import CYCLE, UNAFFORDABLE, Problem

_EXTRA_PRICE: Final = 1  # of a switch or a wait for XCNT: mostly free in the model, never a gain
_PATHS: Final = 2


def random_below(problem: Problem, count: int) -> int:
    """Park and Miller's generator, which gives the same numbers compiled and interpreted."""
    problem.random = problem.random * 48271 % 2147483647
    return problem.random * count >> 31


def copy(target: Ints, source: Ints, low: int, high: int) -> None:
    for index in range(low, high):
        target[index] = source[index]


def run(problem: Problem, machine: Machine, order: Ints, low: int, high: int) -> int:
    """Issue a stretch of an order and return its price."""
    wave = machine.waves[0]
    at = wave.at
    before = at.now * CYCLE + at.exposure * problem.exposure_price + at.extras * _EXTRA_PRICE
    for place in range(low, high):
        step(machine, wave, order[place])
    problem.work += high - low
    return at.now * CYCLE + at.exposure * problem.exposure_price + at.extras * _EXTRA_PRICE - before


def steady_price(problem: Problem, order: Ints, ceiling: int) -> int:
    """The price of an iteration once the loop has settled, from a machine that is warm already.

    Gives up if the first iteration costs more than `ceiling`. Where iterations alternate, their
    mean counts, as it does in a report.
    """
    machine, count = problem.machine, problem.count
    first = run(problem, machine, order, 0, count)
    if first > ceiling:
        return UNAFFORDABLE
    second = run(problem, machine, order, 0, count)
    if abs(second - first) <= 2 * CYCLE:
        return second
    return (second + run(problem, machine, order, 0, count)) // 2


def crowd_price(problem: Problem, order: Ints) -> int:
    """The price of an iteration while all the waves of the launch share the SIMD."""
    machine = problem.crowd
    machine.order = order
    run_waves(machine)
    iterations = machine.warm_iterations + machine.measured_iterations
    problem.work += 2 * problem.count * machine.wave_count * iterations
    price = 0
    for index in range(machine.wave_count):
        wave = machine.waves[index]
        price += (wave.measured_until - wave.measured_from) * CYCLE
        price += wave.measured_exposure * problem.exposure_price
    return price // (machine.wave_count * machine.measured_iterations)


def rewind(target: Machine, source: Machine, order: Ints, low: int, high: int) -> None:
    """Undo a short run over a stretch, which overwrites no entry of a ring that is still seen."""
    wave, saved = target.waves[0], source.waves[0]
    target.units = source.units
    wave.at = saved.at
    for ring in range(target.ring_count):
        wave.rings[ring].count = saved.rings[ring].count
        wave.rings[ring].waited = saved.rings[ring].waited
    for index in range(_PATHS):
        path, saved_path = target.paths[index], source.paths[index]
        path.free = saved_path.free
        path.started.count = saved_path.started.count
        path.finished.count = saved_path.finished.count
    for place in range(low, high):
        wave.marks[order[place]] = saved.marks[order[place]]


def copy_machine(target: Machine, source: Machine) -> None:
    rewind(target, source, source.order, 0, source.count)
    for ring in range(target.ring_count):
        _copy_entries(target.waves[0].rings[ring], source.waves[0].rings[ring])
    for index in range(_PATHS):
        _copy_entries(target.paths[index].started, source.paths[index].started)
        _copy_entries(target.paths[index].finished, source.paths[index].finished)


def _copy_entries(target: Ring, source: Ring) -> None:
    for entry in range(max(source.count - RING_REACH - 1, 0), source.count):
        target.times[entry & RING_SIZE - 1] = source.times[entry & RING_SIZE - 1]
        target.late[entry & RING_SIZE - 1] = source.late[entry & RING_SIZE - 1]
