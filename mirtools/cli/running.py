"""What `opt` and `compile` share: the flags for running passes, and showing their remarks."""

import argparse
import sys
from collections.abc import Iterable

from mirtools.cli.arguments import add_cpu, comma_list, positive_number
from mirtools.driver.plugins import load_passes
from mirtools.driver.printing import Printer
from mirtools.llvm.process import DEFAULT_TIME_LIMIT
from mirtools.passes import Remark
from mirtools.passes.registry import BUILT_IN, Registry


def add_load_pass(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--load-pass", metavar="FILE.py", action="append", default=[], help="add your own passes"
    )


def add_running_arguments(parser: argparse.ArgumentParser) -> None:
    add_cpu(parser)
    parser.add_argument(
        "-x", dest="language", choices=("ir", "mir", "asm"), help="the input's language"
    )
    for side in ("before", "after"):
        parser.add_argument(f"--stop-{side}", metavar="LLC_PASS", help=f"write MIR from {side} it")
    add_load_pass(parser)
    parser.add_argument("--no-check", action="store_true", help="keep rewrites without a proof")
    parser.add_argument("--remarks", action="store_true", help="print each decision and its reason")
    parser.add_argument("--json", metavar="FILE", help="write the remarks and times as JSON")
    for side in ("before", "after"):
        parser.add_argument(
            f"--print-{side}",
            metavar="PASSES",
            type=comma_list,
            action="extend",
            default=[],
            help=f"list each function {side} these passes",
        )
        parser.add_argument(
            f"--print-{side}-all",
            dest=f"print_{side}",
            action="append_const",
            const="all",
            help=f"the same {side} every pass",
        )
    parser.add_argument("--print-changed", action="store_true", help="print a diff for each pass")
    parser.add_argument(
        "--print-changed=diff", dest="print_changed", action="store_true", help=argparse.SUPPRESS
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=positive_number,
        default=DEFAULT_TIME_LIMIT,
        help="the time limit of each run of LLVM (default: %(default)g)",
    )
    parser.epilog = "Options of passes are given as -NAME=VALUE; 'mirtools passes' lists them."
    parser.set_defaults(pass_options={})


def printer(arguments: argparse.Namespace) -> Printer | None:
    before, after = tuple(arguments.print_before), tuple(arguments.print_after)
    for name in before + after:
        if name != "all" and name not in BUILT_IN:
            Registry(load_passes(arguments.load_pass)).lookup(name)
    if not (before or after or arguments.print_changed):
        return None
    return Printer(say, before, after, arguments.print_changed)


def show_remarks(remarks: Iterable[Remark], everything: bool) -> None:
    for remark in remarks:
        if everything or remark.kind == "warning":
            say(str(remark))


def say(text: str) -> None:
    """Tell the user something, apart from the output."""
    print(text, file=sys.stderr, flush=True)
