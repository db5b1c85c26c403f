"""The figures as rows and headings, which the terminal table and the page share."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from mirtools.report.figures import Advice, FunctionReport, LoopReport, Report

_Part = TypeVar("_Part", bound=FunctionReport | LoopReport)

_LINES_SHOWN = 6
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
    rows = [
        *_efficiency_rows(functions),
        Row("loop clocks (modelled)", _each(functions, lambda part: part.loop_clocks)),
        *_measured_rows(functions, "loop clocks"),
        Row("at waves per SIMD", _each(functions, lambda part: part.waves_per_simd), better=0),
        Row("loop cycles (modelled)", _each(functions, lambda part: part.loop_cycles)),
    ]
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
    units = ", ".join(dict.fromkeys(loop.limit_by for loop in loops if loop))
    return [
        *_efficiency_rows(loops),
        Row("clocks (modelled)", _each(loops, lambda loop: loop.clocks)),
        *_measured_rows(loops, "clocks"),
        Row(f"limit ({units})", _each(loops, lambda loop: loop.limit), better=0),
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


def notes_on(function: FunctionReport) -> list[str]:
    """What the reader must know before trusting a function's figures."""
    notes = [f"warning: {warning}" for warning in function.warnings]
    if names := ", ".join(f"{name} ({count})" for name, count in function.unknown.items()):
        notes.append(f"unknown to the model, and costed as a move each: {names}")
    if scale := function.fitted_latency_scale:
        notes.append(f"--latency-scale {scale:g} fits the trace")
    elif function.measured_clocks:
        notes.append("no --latency-scale fits the trace: the model misses something else")
    return list(map(printable, notes))


def advice_text(advice: Advice) -> str:
    shown = ", ".join(map(str, advice.lines[:_LINES_SHOWN]))
    more = ", ..." * (len(advice.lines) > _LINES_SHOWN)
    place = f" (line{'s' * (len(advice.lines) > 1)} {shown}{more})" if shown else ""
    return advice.message + place


def model_note(reports: Sequence[Report]) -> str:
    note = (
        "Figures are modelled for a steady iteration, not measured on hardware, unless they say so."
        "\nClocks are at the launch's occupancy; cycles are those of one wave alone."
    )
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


def _efficiency_rows(parts: Sequence[_Part | None]) -> list[Row]:
    rows = [
        Row(
            "matrix efficiency (modelled)", _each(parts, lambda p: p.matrix_efficiency), "{:.1%}", 1
        ),
        Row("the most that its units allow", _each(parts, lambda p: p.matrix_limit), "{:.1%}", 0),
    ]
    return rows if any(rows[0].values) else []


def _measured_rows(parts: Sequence[_Part | None], noun: str) -> list[Row]:
    measured = _each(parts, lambda part: part.measured_clocks)
    return [Row(f"{noun} (measured)", measured)] if any(measured) else []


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
        *[Row("cycles due to waits for copies", exposures)] * any(exposures),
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
