"""The timeline of a loop: a strip per unit and per cause of stalls, and the pressure curve.

Each strip is an SVG whose x axis counts cycles, so zooming only changes a width. Before and after
share their strips and their scales.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from mirtools.analysis.cycles import CAUSES, UNITS, InstrTiming
from mirtools.report.figures import Line, LoopReport
from mirtools.report.markup import Markup, element
from mirtools.report.rows import printable
from mirtools.report.sources import name_of

_MOST_STALL_STRIPS = 5
_OTHER_STALLS = "other stalls"


class _Scale(NamedTuple):
    cycles: int
    registers: int
    units: list[str]
    causes: list[str]  # the last may be _OTHER_STALLS


def timeline(loops: Sequence[LoopReport | None], sides: Sequence[str]) -> Markup:
    present = [(side, loop) for side, loop in zip(sides, loops, strict=True) if loop]
    scale = _scale([loop for _, loop in present])
    charts = [_chart(side, loop, scale) for side, loop in present]
    axis = element("div", "strip", element("span", "label", "cycle"), element("div", "axis track"))
    return element(
        "div",
        "timeline",
        element("div", "canvas", charts, axis),
        data_cycles=scale.cycles,
        tabindex=0,
    )


def _scale(loops: list[LoopReport]) -> _Scale:
    steps = [step for loop in loops for step in loop.timeline]
    used = {timing.unit for _, timing in steps}
    stalls = sum((Counter(loop.stalls) for loop in loops), Counter())
    causes = [cause for cause, _ in stalls.most_common()]
    if len(causes) > _MOST_STALL_STRIPS:
        causes[_MOST_STALL_STRIPS - 1 :] = [_OTHER_STALLS]
    return _Scale(
        max(1, *(loop.cycles for loop in loops)),
        max([1, *(max(line.pressure.vector, line.pressure.sgpr) for line, _ in steps)]),
        [unit for unit in UNITS if unit in used],
        causes,
    )


def _chart(side: str, loop: LoopReport, scale: _Scale) -> Markup:
    summary = (
        f"{loop.cycles:,} modelled cycles, matrix unit {loop.matrix_utilisation:.0%} busy, "
        f"bound {loop.bound:,}"
    )
    caption = element("div", "caption", element("b", "", side) if side else (), summary)
    strips = [
        *(_unit_strip(unit, loop, scale) for unit in scale.units),
        *(_stall_strip(cause, loop, scale) for cause in scale.causes),
        *_clock_strips(loop, scale),
        _pressure_strip(loop, scale),
    ]
    shares = f"--end:{loop.cycles / scale.cycles:.5f};--bound:{loop.bound / scale.cycles:.5f}"
    marks = element("div", "bound", title=f"lower bound: {loop.bound:,} cycles")
    return element("div", "chart", caption, element("div", "strips", strips, marks), style=shares)


def _unit_strip(unit: str, loop: LoopReport, scale: _Scale) -> Markup:
    bars = [
        _bar(timing.issue, max(min(timing.busy, loop.cycles - timing.issue), 0.5), line, timing)
        for line, timing in loop.timeline
        if timing.unit == unit
    ]
    hint = f"{len(bars):,} instructions"
    return _strip(f"unit {unit}", unit, len(bars), hint, _track(scale.cycles, 1, bars))


def _stall_strip(cause: str, loop: LoopReport, scale: _Scale) -> Markup:
    stalled = [
        (line, timing)
        for line, timing in loop.timeline
        if timing.stall
        and cause == (timing.cause if timing.cause in scale.causes else _OTHER_STALLS)
    ]
    bars = [_bar(step.issue - step.stall, step.stall, line, step) for line, step in stalled]
    total = sum(timing.stall for _, timing in stalled)
    hint = f"{total:,} stall cycles: {CAUSES.get(cause, 'the remaining causes')}"
    return _strip("stall", cause, total, hint, _track(scale.cycles, 1, bars))


def _clock_strips(loop: LoopReport, scale: _Scale) -> Iterator[Markup]:
    """For a trace: a column over each instruction, as high as the clocks that it takes."""
    if not loop.measured_clocks:
        return
    sides = {
        "measured": (
            loop.measured_clocks,
            [line.measured_clocks or 0 for line, _ in loop.timeline],
        ),
        "modelled": (loop.clocks, [timing.clocks for _, timing in loop.timeline]),
    }
    top = ceil(max(max(heights) for _, heights in sides.values()))
    for name, (total, heights) in sides.items():
        columns = [
            element(
                "rect",
                x=timing.issue - timing.stall,
                y=f"{top - height:.1f}",
                width=timing.stall + 1,
                height=f"{height:.1f}",
                data_tip=_tip(line, timing),
            )
            for (line, timing), height in zip(loop.timeline, heights, strict=True)
        ]
        hint = f"{name} clocks of each instruction at {loop.waves_per_simd} waves, up to {top:,}"
        yield _strip(f"clocks {name}", name, total, hint, _track(scale.cycles, top, columns))


def _pressure_strip(loop: LoopReport, scale: _Scale) -> Markup:
    vector = [line.pressure.vector for line, _ in loop.timeline]
    scalar = [line.pressure.sgpr for line, _ in loop.timeline]
    curves = [
        element("path", bank, d="".join(_steps(loop, counts, scale.registers)))
        for bank, counts in (("vector", vector), ("scalar", scalar))
    ]
    peak = max(vector, default=0)
    hint = f"at most {peak} vector and {max(scalar, default=0)} scalar registers are live"
    return _strip(
        "pressure", "live VGPRs", peak, hint, _track(scale.cycles, scale.registers, curves)
    )


def _steps(loop: LoopReport, counts: list[int], top: int) -> Iterator[str]:
    """The outline of the area under a curve that changes whenever an instruction issues."""
    last = counts[0] if counts else 0
    yield f"M0 {top}V{top - last}"
    for (_, timing), count in zip(loop.timeline, counts, strict=True):
        if count != last:
            yield f"H{timing.issue}V{top - count}"
            last = count
    yield f"H{loop.cycles}V{top}"


def _strip(css_class: str, label: str, total: int, hint: str, track: Markup) -> Markup:
    name = element("span", "label", label, element("i", "", f"{total:,}"), title=hint)
    return element("div", f"strip {css_class}", name, track)


def _track(cycles: int, height: int, shapes: list[Markup]) -> Markup:
    box = f"0 0 {cycles} {height}"
    return element("svg", "track", shapes, viewBox=box, preserveAspectRatio="none")


def _bar(start: int, length: float, line: Line, timing: InstrTiming) -> Markup:
    return element("rect", x=start, width=length, height=1, data_tip=_tip(line, timing))


def _tip(line: Line, timing: InstrTiming) -> str:
    source = f", {name_of(line.source)}" if line.source else ""
    facts = [
        line.text,
        f"line {line.number}{source}; issues at cycle {timing.issue}",
        f"{line.pressure.vector} vector and {line.pressure.sgpr} scalar registers live",
    ]
    if timing.stall:
        facts.append(f"stalls {timing.stall} for {timing.cause}: {CAUSES[timing.cause]}")
    if line.measured_clocks is not None:
        facts.append(f"{line.measured_clocks:.1f} clocks measured, {timing.clocks:.1f} modelled")
    return "\n".join(map(printable, facts))
