"""A report, or two, as one HTML page that loads nothing else."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from string import Template

from mirtools.analysis.cycles import CAUSES
from mirtools.report.comparison import matching_functions, matching_loops
from mirtools.report.figures import FunctionReport, LoopReport, Report
from mirtools.report.markup import Markup, element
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
from mirtools.report.timeline import timeline

_ZOOM_BUTTONS = {"out": "\N{MINUS SIGN}", "in": "+", "fit": "fit"}


def format_page(reports: Sequence[Report]) -> str:
    sides = ["before", "after"] if len(reports) > 1 else [""]
    paths = [printable(report.path) for report in reports]
    inputs = [
        element("span", "", f"{side} " * bool(side), element("code", "", path))
        for side, path in zip(sides, paths, strict=True)
    ]
    body = element(
        "main",
        "",
        element("header", "", element("b", "", f"mirtools report, {reports[0].cpu}"), inputs),
        (element("section", "", _function(group, sides)) for group in matching_functions(reports)),
        element("footer", "", model_note(reports)),
    )
    script = _asset("page.js")
    return Template(_asset("page.html")).substitute(
        title=element("title", "", " and ".join(paths)).html,
        style=_asset("page.css"),
        body=body.html,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _function(functions: Sequence[FunctionReport | None], sides: list[str]) -> Iterator[Markup]:
    yield element("h1", "", function_title(functions))
    yield element("div", "cards", map(_card, _headlines(functions)))
    for side, function in zip(sides, functions, strict=True):
        for note in notes_on(function) if function else ():
            yield element("p", "warning", f"{side}: " * bool(side), note)
    loops = matching_loops(functions)
    for group in loops:
        yield _loop(group, sides)
    if not loops:
        yield element("p", "", "This function has no loop, so there is no timeline.")
    totals = _tables(function_rows(functions), sides)
    yield element("article", "", element("h2", "", "whole function"), totals)


def _headlines(functions: Sequence[FunctionReport | None]) -> list[Row]:
    def each(figure: str) -> list[float | None]:
        return [getattr(function, figure, None) for function in functions]

    vectors: list[float | None] = [part.registers.vector if part else None for part in functions]
    return [
        Row("modelled matrix efficiency", each("matrix_efficiency"), "{:.0%}", 1),
        Row("the most that its units allow", each("matrix_limit"), "{:.0%}", 0),
        Row("modelled loop clocks", each("loop_clocks")),
        *[Row("measured loop clocks", each("measured_clocks"))] * any(each("measured_clocks")),
        Row("vector registers", vectors, better=0),
        Row("waves per SIMD", each("waves_per_simd"), better=1),
    ]


def _card(row: Row) -> Markup:
    earlier = element("small", "", f"{row.cells[0]} \N{RIGHTWARDS ARROW} ") if row.change else ()
    return element(
        "div",
        "card",
        element("span", "", row.label),
        element("strong", _verdict(row), earlier, row.cells[-1]),
    )


def _loop(loops: Sequence[LoopReport | None], sides: list[str]) -> Markup:
    buttons = [
        element("button", "", text, data_zoom=action, aria_label=f"zoom {action}")
        for action, text in _ZOOM_BUTTONS.items()
    ]
    hint = element(
        "span", "", "One wave alone. Red strips are stalls; the dashed line is the lower bound."
    )
    heading = element("div", "heading", element("h2", "", loop_title(loops)), hint, buttons)
    advice = (
        [element("li", "", advice_text(item)) for item in loops[-1].advice] if loops[-1] else []
    )
    tables = _tables(loop_rows(loops), sides)
    return element(
        "article", "loop", heading, timeline(loops, sides), element("ul", "", advice), tables
    )


def _tables(rows: list[Row], sides: list[str]) -> Markup:
    """One table of the plain figures, and one for each total that is broken down."""
    plain: list[Row] = []
    tables = [plain]
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        if row.is_detail:
            tables[-1].append(row)
        elif following and following.is_detail:
            tables.append([row])
        else:
            plain.append(row)
    headings = ["", *sides, "change"] if len(sides) > 1 else []
    head = element("tr", "", (element("th", "", heading) for heading in headings))
    return element("div", "tables", (element("table", "", head, map(_row, own)) for own in tables))


def _row(row: Row) -> Markup:
    hint = {"title": CAUSES[row.label]} if row.label in CAUSES else {}
    change = element("td", _verdict(row), row.change) if len(row.values) > 1 else ()
    cells = (element("td", "", cell) for cell in row.cells)
    return element(
        "tr", "detail" * row.is_detail, element("td", "", row.label, **hint), cells, change
    )


def _verdict(row: Row) -> str:
    gain = row.difference * row.better
    return "better" if gain > 0 else "worse" if gain < 0 else ""
