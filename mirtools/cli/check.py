"""`mirtools check`."""

import argparse
import json
import re

from mirtools.check.equivalence import ASSUMPTIONS, Verdict, check_modules
from mirtools.llvm.files import write_outputs
from mirtools.mir import MirError, Position, parse_mir
from mirtools.mir.text import decode, display_name, read_bytes

_INSTRUCTION = re.compile(r"(?:^|[\r\n:])[ \t]*(?:[sv]|ds|buffer|global|flat)_[a-z]")
_MIR_BODY = re.compile(r"[\r\n]body:[ \t]+\|")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", help="the original MIR or assembly, or - for standard input")
    parser.add_argument("after", help="the rewrite, of the same kind, or - for standard input")
    parser.add_argument("--mcpu", metavar="CPU", help="the CPU, unless an input says")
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
    verdicts = _verdicts([arguments.before, arguments.after], arguments)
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


def _verdicts(paths: list[str], arguments: argparse.Namespace) -> list[Verdict]:
    files = [(decode(read_bytes(path)), display_name(path)) for path in paths]
    assumed, cpu = frozenset(arguments.assume), arguments.mcpu
    kinds = [_is_assembly(*file) for file in files]
    if kinds[0] != kinds[1]:
        message = "this is not assembly, and the other input is"
        note = "give two files of assembly, or two of MIR"
        raise MirError(message, Position(files[kinds.index(False)][1]), note)
    if not kinds[0]:
        before, after = (parse_mir(*file) for file in files)
        if not before.functions:
            note = "to get MIR from IR, use 'mirtools opt' or llc -stop-after=PASS"
            raise MirError("there is no machine function to check", Position(before.path), note)
        return check_modules(before, after, cpu, assumed)
    from mirtools.check.assembly import check_assembly, with_lint
    from mirtools.target.assembly import parse_assembly

    old = parse_assembly(*files[0], cpu)
    if not old.module.functions:
        raise MirError("the file holds no machine code", Position(old.module.path))
    new = parse_assembly(*files[1], cpu or old.target.cpu)
    return with_lint(check_assembly(old, new, assumed), old, new)


def _is_assembly(text: str, path: str) -> bool:
    if path.endswith((".s", ".mir", ".ll")):
        return path.endswith(".s")
    return bool(_INSTRUCTION.search(text)) and not _MIR_BODY.search(text)
