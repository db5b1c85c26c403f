"""The cycle model: what a compute unit spends on a steady iteration of each loop, and why."""

from mirtools.analysis.cycles.loops import model_function
from mirtools.analysis.cycles.results import (
    CAUSES,
    UNITS,
    FunctionTiming,
    InstrTiming,
    LoopTiming,
)

__all__ = ["CAUSES", "UNITS", "FunctionTiming", "InstrTiming", "LoopTiming", "model_function"]
