"""`mirtools check`."""

import argparse
import json

from mirtools.check.equivalence import ASSUMPTIONS, check_modules
from mirtools.llvm.files import write_outputs
from mirtools.mir import MirError, Module, Position, parse_mir
from mirtools.mir.text import decode, display_name, read_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", help="the original MIR, or - for standard input")
    parser.add_argument("after", help="the rewritten MIR, or - for standard input")
    parser.add_argument("--mcpu", metavar="CPU", help="gfx1250 or gfx950, unless an input says")
    parser.add_argument("--mtriple", metavar="TRIPLE", help="accepted as in llc, and not needed")
    parser.add_argument(
        "--assume",
        choices=ASSUMPTIONS,
        action="append",
        default=[],
        help="rely on something that the checker cannot prove",
    )
    parser.add_argument("--json", action="store_true", help="print the verdicts as JSON")


def run(arguments: argparse.Namespace) -> int:
    if arguments.before == arguments.after == "-":
        raise MirError("only one of the two inputs can be standard input")
    before, after = _read(arguments.before), _read(arguments.after)
    if not before.functions:
        note = "to get MIR from IR, use 'mirtools opt' or llc -stop-after=PASS"
        raise MirError("there is no machine function to check", Position(before.path), note)
    verdicts = check_modules(before, after, arguments.mcpu, frozenset(arguments.assume))
    if arguments.json:
        functions = [
            {"name": name, "status": status, "reason": why} for name, status, why in verdicts
        ]
        text = json.dumps({"version": 1, "functions": functions}, indent=2) + "\n"
    else:
        text = "".join(f"@{name}: {status}{why and ': '}{why}\n" for name, status, why in verdicts)
    write_outputs([("-", text)])
    statuses = {verdict.status for verdict in verdicts}
    return 1 if "refuted" in statuses else 3 if "undecided" in statuses else 0


def _read(path: str) -> Module:
    return parse_mir(decode(read_bytes(path)), display_name(path))
