"""`mirtools lint`: find faults in final assembly or MIR."""

import argparse
import json
import sys

from mirtools.check.lint import Finding, lint_code
from mirtools.mir import MirError, Position
from mirtools.target.assembly import read_code

JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="assembly or MIR; - for stdin")
    parser.add_argument("--mcpu", metavar="CPU", help="gfx1250 or gfx950, unless the input says")
    parser.add_argument("--mtriple", metavar="TRIPLE", help="accepted as in llc, and ignored")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument("--strict", action="store_true", help="exit 1 on a warning too")


def run(arguments: argparse.Namespace) -> int:
    """A file that cannot be read does not stop the others."""
    findings: list[Finding] = []
    unreadable = False
    for path in arguments.files:
        try:
            found = _lint(path, arguments.mcpu, arguments.json)
        except MirError as error:
            print(error, file=sys.stderr)
            unreadable = True
        else:
            findings += found
    if arguments.json:
        listed = [finding.to_json() for finding in findings]
        print(json.dumps({"version": JSON_VERSION, "findings": listed}, indent=2))
    if unreadable:
        return MirError.exit_code
    return int(any(arguments.strict or finding.severity == "error" for finding in findings))


def _lint(path: str, cpu: str | None, quiet: bool) -> list[Finding]:
    code = read_code(path, cpu)
    if not code.module.functions:
        raise MirError("the file holds no machine code", Position(code.module.path))
    findings = lint_code(code)
    if not quiet:
        for finding in findings:
            print(finding)
        errors = sum(finding.severity == "error" for finding in findings)
        counts = _counted(errors, "error"), _counted(len(findings) - errors, "warning")
        print(f"{code.module.path}: {', '.join(counts)}")
    return findings


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
