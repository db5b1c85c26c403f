"""Every instruction with its cycle, stall and pressure, under the source line that it came from."""

from collections.abc import Iterator
from itertools import groupby

from mirtools.report.figures import FunctionReport, Line, Report
from mirtools.report.rows import model_note, notes_on, printable
from mirtools.report.sources import SourceFiles, name_of

_COLUMNS = "{:>6} {:>6} {:>5} {:12} {:8} {:>6} {:>6}  {}"
_HEADING = _COLUMNS.format(
    "line", "cycle", "stall", "cause", "kind", "vector", "scalar", "instruction"
)
_MARGIN = " " * _HEADING.index("instruction")
# In front of the other columns, for a trace.
_CLOCKS = "{:>8} {:>8} "


def format_listing(report: Report) -> str:
    sources = SourceFiles(report.path)
    lines = [f"{report.path} ({report.cpu})"]
    for function in report.functions:
        lines += ["", *_function(function, sources)]
    return "".join(f"{printable(line)}\n" for line in lines) + f"\n{model_note([report])}\n"


def _function(function: FunctionReport, sources: SourceFiles) -> Iterator[str]:
    yield f"function {function.name}"
    yield from notes_on(function)
    clocks = _CLOCKS if function.measured_clocks else ""
    yield clocks.format("measured", "modelled") + _HEADING
    loops = {block: loop for loop in function.loops for block in loop.blocks}
    for block, lines in groupby(function.lines, lambda line: line.block):
        heading = f"bb.{block}:"
        if loop := loops.get(block):
            heading += f" loop bb.{loop.header}, {loop.cycles} modelled cycles, bound {loop.bound}"
        yield heading
        shown = None
        for line in lines:
            if line.source and line.source[:2] != shown:
                shown = line.source[:2]
                text = sources.text(line.source).expandtabs()
                margin = clocks.format("", "") + _MARGIN
                yield f"{margin}; {name_of(line.source)}" + f": {text}" * bool(text)
            values = line.measured_clocks, line.timing.clocks if line.timing else None
            cells = ["" if value is None else f"{value:.1f}" for value in values]
            yield clocks.format(*cells) + _instruction(line)


def _instruction(line: Line) -> str:
    timing = line.timing
    when = (timing.issue, timing.stall or "", timing.cause) if timing else ("", "", "")
    live = line.pressure.vector, line.pressure.sgpr
    return _COLUMNS.format(line.number, *when, line.kind, *live, line.text)
