"""The figures by which final code is judged, and the guard's rule for comparing them."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mirtools.analysis import Analyses
from mirtools.analysis.cycles import FunctionTiming, model_function
from mirtools.mir import MachineFunction
from mirtools.target.assembly import Code

# How often a loop is taken to run for each time that it is entered, as in LLVM's static estimate.
_TRIPS = 32
_ROUNDING = 1e-9


class LoopTime(NamedTuple):
    """`matrix_work` is one wave's, in clocks, and 0 unless this is an innermost matrix loop."""

    depth: int
    matrix_work: float
    clocks: int
    clocks_at_twice_latency: int


class Figures(NamedTuple):
    """One function's final code. Cycles, clocks and efficiency are modelled; the rest are counts.

    `waves_per_simd` is `occupancy` in whole workgroups.
    """

    loop_cycles: int
    instructions: int
    switches: int
    delays: int
    vgprs: int
    spills: int
    scratch_bytes: int
    occupancy: int
    waves_per_simd: int = 1
    matrix_efficiency: float = 0.0
    loops: tuple[LoopTime, ...] = ()

    @property
    def loop_clocks(self) -> int:
        return sum(loop.clocks for loop in self.loops)

    @property
    def can_gain(self) -> bool:
        return bool(self.loops or self.spills)

    def regression_from(self, reference: "Figures", min_waves: int = 0) -> str:
        """Why this is worse than `reference`, or ''. Occupancy may drop to any `min_waves`."""
        if self.spills > reference.spills:
            return f"it spills {self.spills} registers, not {reference.spills}"
        if self.scratch_bytes > reference.scratch_bytes:
            return f"it needs {self.scratch_bytes} bytes of scratch, not {reference.scratch_bytes}"
        waves = reference.waves_per_simd
        if self.waves_per_simd < min(min_waves or waves, waves):
            return f"its occupancy is {self.waves_per_simd}, not {waves}"
        for is_slow, when in ((False, ""), (True, " if memory is twice as slow")):
            for matrix_only, loops in ((False, "loops"), (True, "matrix loops")):
                ratio = self.time_ratio(reference, is_slow, matrix_only)
                if ratio > 1 + _ROUNDING:
                    return f"its {loops} take {ratio - 1:.1%} more modelled clocks{when}"
        return ""

    def gains_on(self, reference: "Figures") -> bool:
        """One wave's cycles count too: they are what a launch that leaves the GPU idle takes."""
        is_faster = self.time_ratio(reference) < 1 - _ROUNDING
        return (
            is_faster or self.loop_cycles < reference.loop_cycles or self.spills < reference.spills
        )

    def time_ratio(
        self, reference: "Figures", is_slow: bool = False, matrix_only: bool = False
    ) -> float:
        """Our modelled time over that of `reference`, for as many waves and as much matrix work.

        A loop counts by its depth, so that a prologue inside an outer loop does not outweigh what
        it gains. With `matrix_only`, each innermost matrix loop counts once.
        """
        ours = self._time(self._scales(reference), is_slow, matrix_only)
        theirs = reference._time([1.0] * len(reference.loops), is_slow, matrix_only)
        return ours / theirs if theirs else 1.0

    def to_json(self) -> dict[str, Any]:
        figures = {key: value for key, value in self._asdict().items() if key != "loops"}
        return figures | {"loop_clocks": self.loop_clocks}

    def _scales(self, reference: "Figures") -> list[float]:
        """What makes each loop do the work of its original, if it has been unrolled."""
        ours, theirs = (
            [loop.matrix_work for loop in figures.loops if loop.matrix_work]
            for figures in (self, reference)
        )
        if len(ours) != len(theirs):
            theirs = [work * sum(theirs) / sum(ours) for work in ours]
        wanted = iter(theirs)
        return [next(wanted) / work if work else 1.0 for _, work, _, _ in self.loops]

    def _time(self, scales: list[float], is_slow: bool, matrix_only: bool) -> float:
        time = 0.0
        for loop, scale in zip(self.loops, scales, strict=True):
            weight = bool(loop.matrix_work) if matrix_only else _TRIPS**loop.depth
            time += weight * scale * (loop.clocks_at_twice_latency if is_slow else loop.clocks)
        return time / self.waves_per_simd


_measured: WeakKeyDictionary[Code, dict[str, Figures]] = WeakKeyDictionary()


def measure(code: Code) -> dict[str, Figures]:
    """The figures of each function of an assembly file, which must not be edited afterwards."""
    if code not in _measured:
        _measured[code] = {item.name: _measure(item, code) for item in code.module.functions}
    return _measured[code]


def _measure(function: MachineFunction, code: Code) -> Figures:
    opcodes = [instr.opcode for instr in function.walk()]
    stated = code.resources[function.name]
    analyses = Analyses.of(function, code.target)
    timing = model_function(function, code.target, final=True)
    return Figures(
        timing.loop_cycles,
        len(opcodes),
        opcodes.count("S_SET_VGPR_MSB"),
        opcodes.count("S_DELAY_ALU"),
        # llc leaves a formula where a callee's registers count, and knows nothing of the launch.
        analyses.registers.vgpr if stated.vgprs is None else stated.vgprs,
        (stated.vgpr_spills or 0) + (stated.sgpr_spills or 0),
        stated.scratch_bytes or 0,
        min(stated.occupancy or analyses.waves, analyses.waves),
        timing.waves_per_simd,
        timing.matrix_efficiency,
        _loop_times(timing),
    )


def _loop_times(timing: FunctionTiming) -> tuple[LoopTime, ...]:
    work = {loop.header: loop.unit_clocks["matrix"] for loop in timing.matrix_loops}
    return tuple(
        LoopTime(
            loop.depth,
            work.get(loop.header, 0) / loop.waves_per_simd,
            loop.clocks,
            loop.clocks_at_twice_latency,
        )
        for loop in timing.loops
    )
