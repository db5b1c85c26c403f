"""Find the `--latency-scale` at which the model agrees with a trace."""

from collections.abc import Callable, Sequence
from math import sqrt

from mirtools.analysis.cycles import FunctionTiming
from mirtools.report.traces.measured import MeasuredLoop

_RANGE = 0.1, 20.0
_STEPS = 9
_CLOSE = 0.03


def fit_latency_scale(
    model: Callable[[float], FunctionTiming], measured: Sequence[MeasuredLoop | None]
) -> float | None:
    """None if no scale comes within 3%. Each loop weighs as much as it ran."""
    wanted = sum(loop.clocks * loop.iterations for loop in measured if loop)

    def error(scale: float) -> float:
        pairs = zip(model(scale).loops, measured, strict=True)
        return sum(loop.clocks * seen.iterations for loop, seen in pairs if seen) / wanted - 1

    if not wanted:
        return None
    low, high = _RANGE
    errors = {1.0: error(1.0)}
    scale = 1.0
    for _ in range(_STEPS):
        if abs(errors[scale]) < _CLOSE / 6:
            break
        low, high = (low, scale) if errors[scale] > 0 else (scale, high)
        scale = round(sqrt(low * high), 2)
        errors[scale] = error(scale)
    best = min(errors, key=lambda tried: abs(errors[tried]))
    return best if abs(errors[best]) <= _CLOSE else None
