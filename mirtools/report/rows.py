"""The figures as rows and headings, which the terminal table and the page share."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from mirtools.report.figures import FunctionReport, LoopReport, Report

_Part = TypeVar("_Part", bound=FunctionReport | LoopReport)

_BANKS = {"vgpr": "VGPRs", "agpr": "AGPRs", "sgpr": "SGPRs"}


class Row(NamedTuple):
    """One figure of each input. `better` is -1 if less is better, 1 if more is, and else 0."""

    label: str
    values: list[float | None]
    style: str = "{:,}"
    better: int = -1
    is_detail: bool = False  # a part of the last row that is not

    @property
    def cells(self) -> list[str]:
        return ["-" if value is None else self.style.format(value) for value in self.values]

    @property
    def difference(self) -> float:
        before, after = self.values[0], self.values[-1]
        if before is None or after is None or self.cells[0] == self.cells[-1]:
            return 0
        return after - before

    @property
    def change(self) -> str:
        if not self.difference:
            return ""
        if self.style != "{:,}":
            return self.style.replace(":", ":+").format(self.difference).replace("%", " points")
        share = f" ({self.difference / self.values[0]:+.1%})" if self.values[0] else ""
        return f"{self.difference:+,}{share}"


def function_rows(functions: Sequence[FunctionReport | None]) -> list[Row]:
    """Stalls are broken down here only if there are several loops to sum."""
    rows = [Row("loop cycles (modelled)", _each(functions, lambda part: part.loop_cycles))]
    if any(function and len(function.loops) > 1 for function in functions):
        rows += _timing_rows(functions, lambda part: part.loop_cycles)
    resources = [
        Row("occupancy (waves per SIMD)", _each(functions, lambda part: part.occupancy), better=1),
        *_bank_rows(functions, "{}", "registers"),
        *_bank_rows(functions, "peak live {}", "pressure"),
        Row("spilled registers", _each(functions, lambda part: part.spills)),
        Row("scratch bytes", _each(functions, lambda part: part.scratch_bytes)),
        Row("static LDS bytes", _each(functions, lambda part: part.lds_bytes), better=0),
    ]
    return rows + [row for row in resources if any(row.values)] + _mix_rows(functions)


def loop_rows(loops: Sequence[LoopReport | None]) -> list[Row]:
    return [
        Row("cycles (modelled)", _each(loops, lambda loop: loop.cycles)),
        *_timing_rows(loops, lambda loop: loop.cycles),
        *(row for row in _bank_rows(loops, "peak live {}", "pressure") if any(row.values)),
        *_mix_rows(loops),
    ]


def function_title(functions: Sequence[FunctionReport | None]) -> str:
    names = " -> ".join(dict.fromkeys(function.name for function in functions if function))
    return printable(names) + _absence(functions)


def loop_title(loops: Sequence[LoopReport | None]) -> str:
    present = [loop for loop in loops if loop]
    headers = " -> ".join(dict.fromkeys(f"bb.{loop.header}" for loop in present))
    last = present[-1]
    extent = f", {len(last.blocks)} blocks" * (len(last.blocks) > 1)
    depth = f", depth {last.depth}" * (last.depth > 1)
    return f"loop {headers}{extent}{depth}{_absence(loops)}"


def unknown_note(function: FunctionReport) -> str:
    """Names the instructions that the model has no timing for; '' if there are none."""
    names = ", ".join(f"{name} ({count})" for name, count in function.unknown.items())
    return names and f"unknown to the model, and costed as a move each: {printable(names)}"


def model_note(reports: Sequence[Report]) -> str:
    note = "Cycles are modelled for one wave and one steady iteration, not measured on hardware."
    if not all(report.is_assembly for report in reports):
        note += "\nFor MIR, the waits, nops, delays and switches that llc will add are predicted."
    return note


def printable(text: str) -> str:
    """Text from an input, with no character that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _absence(parts: Sequence[object]) -> str:
    return "" if all(parts) else " (only before)" if parts[0] else " (only after)"


def _each(
    parts: Sequence[_Part | None], figure: Callable[[_Part], float | None]
) -> list[float | None]:
    return [figure(part) if part else None for part in parts]


def _timing_rows(parts: Sequence[_Part | None], cycles: Callable[[_Part], int]) -> list[Row]:
    limits = dict.fromkeys(part.bound_by for part in parts if isinstance(part, LoopReport))
    bound = "lower bound" + f" ({', '.join(limits)})" * bool(limits)
    distances = _each(parts, lambda part: cycles(part) / part.bound if part.bound else None)
    exposures = _each(parts, lambda part: part.copy_exposure)
    stalls = [part.stalls if part else None for part in parts]
    causes = sum((Counter(side) for side in stalls), Counter()).most_common()
    return [
        Row(bound, _each(parts, lambda part: part.bound), better=0),
        Row("cycles / bound", distances, "{:.2f}"),
        Row("matrix unit busy", _each(parts, lambda part: part.matrix_utilisation), "{:.1%}", 1),
        *[Row("uncharged waits for copies", exposures)] * any(exposures),
        *_breakdown("stall cycles", stalls, [cause for cause, _ in causes], -1),
    ]


def _bank_rows(parts: Sequence[_Part | None], label: str, field: str) -> list[Row]:
    counts = [getattr(part, field, None) for part in parts]
    return [
        Row(label.format(name), [getattr(count, bank, None) for count in counts], better=0)
        for bank, name in _BANKS.items()
    ]


def _mix_rows(parts: Sequence[_Part | None]) -> list[Row]:
    mixes = [part.mix if part else None for part in parts]
    return _breakdown("instructions", mixes, list(next(mix for mix in mixes if mix)), 0)


def _breakdown(
    label: str, sides: Sequence[dict[str, int] | None], keys: Sequence[str], better: int
) -> list[Row]:
    """A total, then each of its parts that is not zero."""
    totals: list[float | None] = [None if side is None else sum(side.values()) for side in sides]
    rows = [Row(label, totals, better=better)]
    for key in keys:
        values: list[float | None] = [None if side is None else side.get(key, 0) for side in sides]
        if any(values):
            rows.append(Row(key, values, better=better, is_detail=True))
    return rows
