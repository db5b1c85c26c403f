"""Two reports side by side: which parts belong together, and what got worse."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from mirtools.mir import MirError
from mirtools.report.figures import JSON_VERSION, FunctionReport, Json, LoopReport, Report

_Part = TypeVar("_Part")


class Regression(NamedTuple):
    """`figure` is a JSON key of the function, or `missing` if the function is gone."""

    function: str
    figure: str
    before: int | None = None
    after: int | None = None

    def __str__(self) -> str:
        if self.figure == "missing":
            return f"{self.function}: the function is missing"
        figure = self.figure.replace("_", " ").replace("loop ", "modelled loop ")
        return f"{self.function}: {figure} went from {self.before} to {self.after}"


@dataclass(frozen=True)
class Comparison:
    """Modelled cycles may grow by `tolerance` percent without being a regression."""

    before: Report
    after: Report
    tolerance: float = 0.0

    def __post_init__(self) -> None:
        if self.before.cpu != self.after.cpu:
            inputs = (f"{report.path} is for {report.cpu}" for report in (self.before, self.after))
            raise MirError(", but ".join(inputs), note="their cycles cannot be compared")

    @property
    def regressions(self) -> list[Regression]:
        """More modelled cycles, spills or scratch, lower occupancy, or a function that is gone."""
        found: list[Regression] = []
        for before, after in matching_functions([self.before, self.after]):
            if before and after:
                found += self._worse_figures(before, after)
            elif before:
                found.append(Regression(before.name, "missing"))
        return found

    def _worse_figures(self, before: FunctionReport, after: FunctionReport) -> Iterator[Regression]:
        if 100 * after.loop_cycles > (100 + self.tolerance) * before.loop_cycles:
            yield Regression(after.name, "loop_cycles", before.loop_cycles, after.loop_cycles)
        # With more waves each takes longer, and the SIMD may still get more done.
        was, now = (part.loop_clocks / part.waves_per_simd for part in (before, after))
        if 100 * now > (100 + self.tolerance) * was:
            yield Regression(after.name, "loop_clocks", before.loop_clocks, after.loop_clocks)
        if after.occupancy < before.occupancy:
            yield Regression(after.name, "occupancy", before.occupancy, after.occupancy)
        for figure in ("spills", "scratch_bytes"):
            old, new = getattr(before, figure), getattr(after, figure)
            if old is not None and new is not None and new > old:
                yield Regression(after.name, figure, old, new)

    def to_json(self, timeline: bool = False) -> Json:
        return {
            "version": JSON_VERSION,
            "before": self.before.to_json(timeline),
            "after": self.after.to_json(timeline),
            "regressions": [regression._asdict() for regression in self.regressions],
        }


def matching_functions(reports: Sequence[Report]) -> list[Sequence[FunctionReport | None]]:
    """By name; but files of one function each match whatever it is called."""
    sides = [report.functions for report in reports]
    if all(len(side) == 1 for side in sides):
        return [[side[0] for side in sides]]
    return _match(sides, lambda function: function.name)


def matching_loops(functions: Sequence[FunctionReport | None]) -> list[Sequence[LoopReport | None]]:
    """In order if there are equally many, since blocks get renumbered; otherwise by header."""
    sides = [function.loops if function else () for function in functions]
    if len({len(side) for side in sides}) == 1:
        return list(zip(*sides, strict=True))
    return _match(sides, lambda loop: loop.header)


def _match(
    sides: Sequence[Sequence[_Part]], key: Callable[[_Part], Hashable]
) -> list[Sequence[_Part | None]]:
    indexes = [{key(part): part for part in side} for side in sides]
    keys = dict.fromkeys(name for index in indexes for name in index)
    return [[index.get(name) for index in indexes] for name in keys]
