"""The clocks that a trace measured for each loop and instruction."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from mirtools.report.traces.files import Trace, Wave


class LoopLines(NamedTuple):
    """The line of a loop's first instruction, those of its own, and those of its inner loops."""

    first: int
    own: frozenset[int]
    inner: frozenset[int]


class MeasuredLoop(NamedTuple):
    """An iteration without its inner loops. `by_line` has the mean for each instruction."""

    clocks: int
    iterations: int
    by_line: dict[int, float]


class _Iteration(NamedTuple):
    waves_per_simd: int
    by_line: Counter[int]


def measure_loops(
    trace: Trace, loops: Sequence[LoopLines], waves_per_simd: int | None
) -> tuple[list[MeasuredLoop | None], int | None]:
    """Also the waves on the SIMD: those asked for, or else the commonest, if the trace tells.

    Only iterations that ran beside that many count, as a wave is slower in company.
    """
    if not trace.waves:
        return [_from_sums(trace, loop) for loop in loops], waves_per_simd
    found = [
        [item for wave in trace.waves for item in _iterations(trace, wave, loop)] for loop in loops
    ]
    crowds = Counter(item.waves_per_simd for items in found for item in items)
    waves = waves_per_simd or max(sorted(crowds), key=crowds.__getitem__, default=None)
    kept = [[item.by_line for item in items if item.waves_per_simd == waves] for items in found]
    return [_summary(items) if items else None for items in kept], waves


def _iterations(trace: Trace, wave: Wave, loop: LoopLines) -> Iterator[_Iteration]:
    """From one execution of the first instruction to the next, with no exit between."""
    neighbours = [other for other in trace.waves if other.simd == wave.simd]
    started: int | None = None
    by_line: Counter[int] = Counter()
    for (time, line), (following_time, following) in pairwise(wave.steps):
        if line == loop.first:
            started, by_line = time, Counter()
        if line in loop.own:
            by_line[line] += following_time - time
        elif line not in loop.inner:
            started = None
        if following == loop.first and started is not None:
            middle = (started + following_time) // 2
            yield _Iteration(sum(item.begin <= middle < item.end for item in neighbours), by_line)


def _summary(iterations: list[Counter[int]]) -> MeasuredLoop:
    sums: dict[int, int] = defaultdict(int)
    for iteration in iterations:
        for line, clocks in iteration.items():
            sums[line] += clocks
    means = {line: total / len(iterations) for line, total in sums.items()}
    return MeasuredLoop(round(median(map(Counter.total, iterations))), len(iterations), means)


def _from_sums(trace: Trace, loop: LoopLines) -> MeasuredLoop | None:
    rows = {row.line: row for row in trace.rows if row.line in loop.own}
    if loop.first not in rows:
        return None
    iterations = rows[loop.first].hits
    means = {line: row.clocks / iterations for line, row in rows.items()}
    return MeasuredLoop(round(sum(means.values())), iterations, means)
