"""Launch Triton's code and ours on copies of the same inputs: compare the outputs, then time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from mirtools.mir import MirError
from mirtools.triton.compiled import adopt, original_of, with_assembly, write_to_cache
from mirtools.triton.improve import Improver
from mirtools.triton.launches import Launch

_ROUNDS = 7


@dataclass(frozen=True)
class Comparison:
    """`differences` counts the elements of each argument whose bits differ from Triton's.

    `times` has Triton's milliseconds and ours for each round, and is empty if nothing was timed.
    `reason` says why there was nothing to compare or to time.
    """

    name: str
    differences: dict[str, int] = field(default_factory=dict)
    times: tuple[tuple[float, float], ...] = ()
    modelled_ratio: float | None = None
    reason: str = ""
    _settle: Callable[["Comparison"], None] | None = field(default=None, repr=False)

    @property
    def equal(self) -> bool:
        return not self.differences

    @property
    def ratio(self) -> float | None:
        """Our time over Triton's: the median of the rounds."""
        return median(self._ratios) if self.times else None

    @property
    def spread(self) -> tuple[float, float] | None:
        """The lowest and the highest ratio of any round."""
        return (self._ratios[0], self._ratios[-1]) if self.times else None

    @property
    def winner(self) -> str:
        """Ours wins with the same outputs, in less time in every round but one."""
        return "mirtools" if self.equal and self.times and self._ratios[-2] < 1 else "Triton"

    def store(self) -> None:
        """Let this process and, through Triton's cache, later ones launch the winner."""
        if self._settle is None:
            raise MirError(f"there is no measured winner for @{self.name}: {self.reason}")
        self._settle(self)

    @property
    def _ratios(self) -> list[float]:
        return sorted(ours / theirs for theirs, ours in self.times)

    def __str__(self) -> str:
        lines = []
        if self.modelled_ratio is not None or self.times or self.differences:
            counts = [f"{count} in {name}" for name, count in self.differences.items()]
            same = "equal, bit for bit"
            lines.append(
                ("outputs", f"DIFFERENT elements: {', '.join(counts)}" if counts else same)
            )
        if self.modelled_ratio is not None:
            lines.append(("modelled", f"{self.modelled_ratio:.3f} of Triton's loop clocks"))
        if self.spread:
            theirs, ours = map(median, zip(*self.times, strict=True))
            rounds = "{:.3f} to {:.3f} in {} rounds".format(*self.spread, len(self.times))
            times = f"{ours:.4g} ms against {theirs:.4g}"
            lines.append(("measured", f"{self.ratio:.3f} of Triton's time ({rounds}; {times})"))
            lines.append(("winner", self.winner))
        else:
            lines.append(("measured", f"nothing was timed: {self.reason}"))
        return "\n".join([f"@{self.name}:", *(f"  {label:10}{text}" for label, text in lines)])


def hold_contest(
    launch: Launch, improver: Improver, execute: Callable[[Launch], None] | None = None
) -> Comparison:
    """On the GPU, unless given another way to `execute`. The launch's arguments stay unchanged."""
    compiled, name = launch.compiled, launch.compiled.name
    original = original_of(compiled)
    if original is None:
        return Comparison(name, reason="TRITON_STORE_BINARY_ONLY leaves no assembly")
    result, assembly = getattr(compiled.metadata, "mirtools", {}), compiled.asm["amdgcn"]
    if not result.get("applied"):
        outcome = improver.improve(original)
        result, assembly = outcome.to_json(), outcome.assembly
    theirs, ours = with_assembly(compiled, original.assembly), with_assembly(compiled, assembly)

    def settle(comparison: Comparison) -> None:
        has_won = comparison.winner == "mirtools"
        adopt(compiled, ours if has_won else theirs, _record(result, comparison))
        write_to_cache(compiled)

    if not result["applied"]:
        return Comparison(name, reason=result["reason"], _settle=settle)
    ir = compiled.asm.get("ttgir", "")
    if "tt.int_to_ptr" in ir or "!tt.ptr<!tt.ptr" in ir:
        reason = "the kernel makes pointers from numbers, so its memory cannot be copied"
        return Comparison(name, reason=reason, _settle=settle)
    modelled = result["after"]["loop_clocks"] / (result["before"]["loop_clocks"] or 1) or 1.0
    start = execute or Launch.on_gpu
    expected = _launched(launch, theirs, start)
    if differences := _differences(expected, _launched(launch, ours, start)):
        reason = "the outputs differ"
        if _differences(expected, _launched(launch, theirs, start)):
            reason = "Triton's own outputs vary from launch to launch"
        return Comparison(name, differences, (), modelled, reason, settle)
    if execute:
        return Comparison(name, {}, (), modelled, "there is no GPU, so both ran on the executor")
    # With atomics, a launch may go wrong on what the last one left, such as a counter.
    restored = _differences(launch, expected) if "atomic" in ir else {}
    times = _times(expected, ours, {name: launch.arguments[name] for name in restored})
    return Comparison(name, {}, times, modelled, "", settle)


def _launched(launch: Launch, compiled: Any, start: Callable[[Launch], None]) -> Launch:
    from mirtools.triton.tensors import copied

    on_copies = Launch(compiled, launch.grid, copied(launch.arguments))
    start(on_copies)
    return on_copies


def _differences(first: Launch, second: Launch) -> dict[str, int]:
    from mirtools.triton.tensors import differing_elements, named_tensors

    counts: dict[str, int] = {}
    pairs = zip(named_tensors(first.arguments), named_tensors(second.arguments), strict=True)
    for (name, one), (_, other) in pairs:
        if count := differing_elements(one, other):
            counts[name] = counts.get(name, 0) + count
    return counts


def _times(theirs: Launch, ours: Any, restored: dict[str, Any]) -> tuple[tuple[float, float], ...]:
    """Both use the same buffers, and take turns to go first."""
    from triton.runtime import driver

    from mirtools.triton.tensors import named_tensors

    targets = named_tensors({name: theirs.arguments[name] for name in restored})
    pairs = list(zip(targets, named_tensors(restored), strict=True))

    def time(launch: Launch) -> float:
        def call() -> None:
            for (_, target), (_, source) in pairs:
                target[...] = source
            launch.on_gpu()

        return float(driver.active.get_benchmarker()(call, quantiles=(0.5, 0.2, 0.8))[0])

    launches = theirs, theirs._replace(compiled=ours)
    rounds = []
    for number in range(_ROUNDS):
        taken = {side: time(launches[side]) for side in ((0, 1), (1, 0))[number % 2]}
        rounds.append((taken[0], taken[1]))
    return tuple(rounds)


def _record(result: dict[str, Any], comparison: Comparison) -> dict[str, Any]:
    """The kernel's `metadata.mirtools`, once the comparison is stored."""
    if comparison.times:
        result = result | {"measured": {"ratio": comparison.ratio, "spread": comparison.spread}}
    if comparison.winner == "mirtools" or not result["applied"]:
        return result
    reason = comparison.reason or f"ours measured {comparison.ratio:.3f} of its time"
    return result | {"applied": False, "reason": reason, "after": result["before"]}
