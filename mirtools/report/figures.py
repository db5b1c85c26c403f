"""What a report holds, and its JSON. Clocks and cycles are modelled unless called measured.

Clocks are those at the launch's occupancy, and cycles those of one wave alone.
"""

from collections import Counter
from typing import Any, Final, NamedTuple

from mirtools.analysis import Pressure
from mirtools.analysis.cycles import InstrTiming
from mirtools.target.assembly import Location

JSON_VERSION: Final = 1
_STALLS_SINGLED_OUT: Final = 5

Json = dict[str, Any]


class Line(NamedTuple):
    """One instruction. `number` is its line in the input, and only a loop gives it a `timing`."""

    number: int
    block: int
    text: str
    kind: str  # a key of the mix
    pressure: Pressure
    source: Location | None
    timing: InstrTiming | None
    measured_clocks: float | None = None

    def to_json(self) -> Json:
        assert self.timing
        return {
            "line": self.number,
            "text": self.text,
            "source": self.source and self.source._asdict(),
            "unit": self.timing.unit,
            "issue": self.timing.issue,
            "busy": self.timing.busy,
            "latency": self.timing.latency,
            "stall": self.timing.stall,
            "cause": self.timing.cause or None,
            "pressure": self.pressure._asdict(),
            "clocks": round(self.timing.clocks, 1),
            "measured_clocks": self.measured_clocks and round(self.measured_clocks, 1),
        }


class Advice(NamedTuple):
    """What limits a loop or is wasted in it, what to do, and the lines that it concerns."""

    kind: str
    message: str
    lines: tuple[int, ...]


class LoopReport(NamedTuple):
    """One steady iteration of a loop, without the loops inside it."""

    header: int
    blocks: tuple[int, ...]
    depth: int
    cycles: int
    bound: int
    bound_by: str
    matrix_cycles: int
    copy_exposure: int
    stalls: dict[str, int]
    mix: dict[str, int]
    pressure: Pressure
    timeline: tuple[tuple[Line, InstrTiming], ...]  # in the order of issue
    waves_per_simd: int
    clocks: int
    limit: int
    limit_by: str
    matrix_efficiency: float
    advice: tuple[Advice, ...]
    measured_clocks: int | None = None
    measured_iterations: int | None = None

    @property
    def matrix_limit(self) -> float:
        """The matrix efficiency that the busiest shared unit allows."""
        return self.matrix_efficiency * self.clocks / self.limit if self.limit else 0.0

    @property
    def slowest_measured(self) -> list[tuple[Line, InstrTiming]]:
        seen = [step for step in self.timeline if step[0].measured_clocks]
        return sorted(seen, key=lambda step: -(step[0].measured_clocks or 0))[:_STALLS_SINGLED_OUT]

    @property
    def instructions(self) -> int:
        return sum(self.mix.values())

    @property
    def matrix_utilisation(self) -> float:
        return self.matrix_cycles / self.cycles if self.cycles else 0.0

    @property
    def longest_stalls(self) -> list[tuple[Line, InstrTiming]]:
        stalled = [step for step in self.timeline if step[1].stall]
        return sorted(stalled, key=lambda step: -step[1].stall)[:_STALLS_SINGLED_OUT]

    def to_json(self, timeline: bool = False) -> Json:
        steps = {"timeline": [line.to_json() for line, _ in self.timeline]} if timeline else {}
        return {
            "header": self.header,
            "blocks": list(self.blocks),
            "depth": self.depth,
            "cycles": self.cycles,
            "bound_by": self.bound_by,
            "clocks": self.clocks,
            "limit": self.limit,
            "limit_by": self.limit_by,
            "measured_iterations": self.measured_iterations,
            "advice": [{**item._asdict(), "lines": list(item.lines)} for item in self.advice],
            **_shared_json(self),
            "longest_stalls": [line.to_json() for line, _ in self.longest_stalls],
            **steps,
        }


class FunctionReport(NamedTuple):
    """A function. Its cycles, bound and stalls are sums over one iteration of each loop."""

    name: str
    loops: tuple[LoopReport, ...]
    mix: dict[str, int]
    registers: Pressure
    pressure: Pressure
    occupancy: int
    spills: int | None  # None where the input does not say
    scratch_bytes: int | None
    lds_bytes: int | None
    unknown: dict[str, int]
    lines: tuple[Line, ...]
    waves_per_simd: int
    waves_per_workgroup: int
    matrix_efficiency: float
    matrix_limit: float
    warnings: tuple[str, ...]
    fitted_latency_scale: float | None = None

    @property
    def loop_clocks(self) -> int:
        return sum(loop.clocks for loop in self.loops)

    @property
    def measured_clocks(self) -> int | None:
        return sum(loop.measured_clocks or 0 for loop in self.loops) or None

    @property
    def loop_cycles(self) -> int:
        return sum(loop.cycles for loop in self.loops)

    @property
    def bound(self) -> int:
        return sum(loop.bound for loop in self.loops)

    @property
    def copy_exposure(self) -> int:
        return sum(loop.copy_exposure for loop in self.loops)

    @property
    def instructions(self) -> int:
        return sum(self.mix.values())

    @property
    def matrix_utilisation(self) -> float:
        return sum(loop.matrix_cycles for loop in self.loops) / max(self.loop_cycles, 1)

    @property
    def stalls(self) -> dict[str, int]:
        return dict(sum((Counter(loop.stalls) for loop in self.loops), Counter()).most_common())

    def to_json(self, timeline: bool = False) -> Json:
        return {
            "name": self.name,
            "loop_cycles": self.loop_cycles,
            "loop_clocks": self.loop_clocks,
            "waves_per_workgroup": self.waves_per_workgroup,
            "fitted_latency_scale": self.fitted_latency_scale,
            "warnings": list(self.warnings),
            **_shared_json(self),
            "registers": self.registers._asdict(),
            "occupancy": self.occupancy,
            "spills": self.spills,
            "scratch_bytes": self.scratch_bytes,
            "lds_bytes": self.lds_bytes,
            "unknown": self.unknown,
            "loops": [loop.to_json(timeline) for loop in self.loops],
        }


class Report(NamedTuple):
    """One file. Unless it is assembly, what llc has yet to insert is predicted."""

    path: str
    cpu: str
    is_assembly: bool
    functions: tuple[FunctionReport, ...]

    def to_json(self, timeline: bool = False) -> Json:
        """What `mirtools report --json` prints. `timeline` adds every instruction of each loop."""
        return {
            "version": JSON_VERSION,
            "file": self.path,
            "cpu": self.cpu,
            "input": "assembly" if self.is_assembly else "mir",
            "functions": [function.to_json(timeline) for function in self.functions],
        }


def _shared_json(part: FunctionReport | LoopReport) -> Json:
    return {
        "matrix_efficiency": round(part.matrix_efficiency, 4),
        "matrix_limit": round(part.matrix_limit, 4),
        "waves_per_simd": part.waves_per_simd,
        "measured_clocks": part.measured_clocks,
        "bound": part.bound,
        "matrix_utilisation": round(part.matrix_utilisation, 4),
        "stalls": part.stalls,
        "copy_exposure": part.copy_exposure,
        "instructions": part.instructions,
        "mix": part.mix,
        "pressure": part.pressure._asdict(),
    }
