"""A report, or two side by side, as a table for the terminal."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from mirtools.report.comparison import matching_functions, matching_loops
from mirtools.report.figures import FunctionReport, Line, LoopReport, Report
from mirtools.report.rows import (
    Row,
    advice_text,
    function_rows,
    function_title,
    loop_rows,
    loop_title,
    model_note,
    notes_on,
    printable,
)
from mirtools.report.sources import name_of

_WIDTH = 100
_LABEL_WIDTH = 34
_CELL_WIDTH = 9
_INSTRUCTION_WIDTH = 44


def format_table(reports: Sequence[Report]) -> str:
    sides = ["before", "after"] if len(reports) > 1 else [""]
    lines = [
        f"{f'{side}:':8}" * bool(side) + f"{printable(report.path)} ({report.cpu})"
        for side, report in zip(sides, reports, strict=True)
    ]
    for functions in matching_functions(reports):
        lines += ["", *_function(functions, sides)]
    return "".join(f"{line.rstrip()}\n" for line in [*lines, "", model_note(reports)])


def _function(functions: Sequence[FunctionReport | None], sides: list[str]) -> Iterator[str]:
    yield f"function {function_title(functions)}"
    yield from _rows(function_rows(functions), sides)
    for side, function in zip(sides, functions, strict=True):
        for note in notes_on(function) if function else ():
            yield "  " + f"{side}: " * bool(side) + note
    for loops in matching_loops(functions):
        yield ""
        yield loop_title(loops)
        yield from _rows(loop_rows(loops), sides)
        for side, loop in zip(sides, loops, strict=True):
            if loop and loop.stalls:
                yield f"  longest stalls {side}"
                yield from _longest_stalls(loop)
            if loop and loop.measured_clocks:
                yield f"  slowest instructions {side}".rstrip() + ": measured and modelled clocks"
                yield from _slowest_measured(loop)
        if last := loops[-1]:
            yield "  what to do"
            for advice in last.advice:
                yield fill(
                    advice_text(advice), _WIDTH, initial_indent="    - ", subsequent_indent=" " * 6
                )


def _rows(rows: list[Row], sides: list[str]) -> Iterator[str]:
    if len(sides) > 1:
        yield _columns("", sides, "change")
    for row in rows:
        yield _columns("  " * row.is_detail + row.label, row.cells, row.change)


def _columns(label: str, cells: list[str], change: str) -> str:
    figures = "".join(f" {cell:>{_CELL_WIDTH}}" for cell in cells)
    return f"  {label:{_LABEL_WIDTH}}{figures}   {change}"


def _longest_stalls(loop: LoopReport) -> Iterator[str]:
    for line, timing in loop.longest_stalls:
        yield f"{timing.stall:8} {timing.cause:12} {_instruction(line)}"


def _slowest_measured(loop: LoopReport) -> Iterator[str]:
    for line, timing in loop.slowest_measured:
        yield f"{line.measured_clocks:8.0f} {timing.clocks:8.0f}     {_instruction(line)}"


def _instruction(line: Line) -> str:
    text = printable(line.text)
    if len(text) > _INSTRUCTION_WIDTH:
        text = text[: _INSTRUCTION_WIDTH - 3] + "..."
    source = printable(name_of(line.source)) if line.source else ""
    return f"line {line.number:<5} {text:{_INSTRUCTION_WIDTH}} {source}"
