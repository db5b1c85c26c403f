"""`mirtools report`: where a kernel's cycles go, for one file or for two side by side."""

import argparse
import json
import os
import sys

from mirtools.cli.arguments import add_lds_bytes
from mirtools.llvm.files import write_outputs
from mirtools.mir import MirError
from mirtools.report import Comparison, Report, report_file
from mirtools.report.listing import format_listing
from mirtools.report.rows import printable
from mirtools.report.table import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="code, or a trace of rocprofv3 --att; - for standard input")
    add("other", metavar="OTHER", nargs="?", help="a later version, to show beside FILE")
    add("--mcpu", metavar="CPU", help="the CPU, unless the input says")
    add("-o", dest="output", metavar="OUT", default="-", help="write here, not to standard output")
    add("--function", metavar="NAME", action="append", default=[], help="only this; may repeat")
    add(
        "--annotate",
        action="store_true",
        help="list every instruction with its cycle, stall, pressure and source line",
    )
    add("--json", action="store_true", help="print JSON; with --annotate, with each timeline")
    add("--html", metavar="OUT", help="also write a self-contained page with each loop's timeline")
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit 1 if OTHER has more modelled cycles, spills or scratch, or lower occupancy",
    )
    add(
        "--tolerance",
        metavar="PERCENT",
        type=_percentage,
        default=0.0,
        help="how far modelled cycles may grow without being a regression (default: 0)",
    )
    add(
        "--latency-scale",
        metavar="FACTOR",
        type=float,
        default=1.0,
        help="multiply the model's memory latencies by this",
    )
    add_lds_bytes(parser)
    for whole in ("simd", "workgroup"):
        add(f"--waves-per-{whole}", metavar="N", type=int, help="instead of what the input implies")
    add("--no-execute", action="store_true", help="do not run the code to find bank conflicts")


def run(arguments: argparse.Namespace) -> int:
    paths = [path for path in (arguments.file, arguments.other) if path is not None]
    _check_usage(arguments, paths)
    options = {
        "functions": arguments.function,
        "latency_scale": arguments.latency_scale,
        "lds_bytes": arguments.lds_bytes,
        "waves_per_simd": arguments.waves_per_simd,
        "waves_per_workgroup": arguments.waves_per_workgroup,
        "execute": not arguments.no_execute,
    }
    reports = [report_file(path, arguments.mcpu, **options) for path in paths]
    comparison = Comparison(reports[0], reports[1], arguments.tolerance) if reports[1:] else None
    # By path, so that `--html -` prints the page alone.
    outputs = {arguments.output: _text(reports, comparison, arguments)}
    if arguments.html is not None:
        from mirtools.report.page import format_page

        outputs[arguments.html] = format_page(reports)
    write_outputs(outputs.items())
    regressions = comparison.regressions if comparison else []
    for regression in regressions:
        print(f"regression: {printable(str(regression))}", file=sys.stderr)
    return 1 if regressions and arguments.fail_on_regression else 0


def _check_usage(arguments: argparse.Namespace, paths: list[str]) -> None:
    if arguments.fail_on_regression and len(paths) == 1:
        note = "mirtools report BEFORE AFTER --fail-on-regression"
        raise MirError("--fail-on-regression needs two inputs", note=note)
    if paths == ["-", "-"]:
        raise MirError("only one input can be standard input")
    taken = [os.path.realpath(path) for path in paths if path != "-"]
    for output in (arguments.output, arguments.html):
        if output not in (None, "-"):
            if os.path.realpath(output) in taken:
                raise MirError(f"{output} would be overwritten", note="give each output a new file")
            taken.append(os.path.realpath(output))


def _text(
    reports: list[Report], comparison: Comparison | None, arguments: argparse.Namespace
) -> str:
    if arguments.json:
        return json.dumps((comparison or reports[0]).to_json(arguments.annotate), indent=2) + "\n"
    return "\n".join(map(format_listing, reports)) if arguments.annotate else format_table(reports)


def _percentage(text: str) -> float:
    number = float(text.removesuffix("%"))
    if not 0 <= number < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and a million")
    return number
