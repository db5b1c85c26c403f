"""`mirtools lint`: find faults in final code."""

import argparse
import json
import sys

from mirtools.check.lint import Finding, lint_code
from mirtools.llvm.reading import load_codes
from mirtools.mir import MirError, Position

JSON_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="final code; - for stdin")
    parser.add_argument("--mcpu", metavar="CPU", help="the CPU, unless the input says")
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
    codes = load_codes(path, cpu)
    name = codes[0].module.path
    if not any(code.module.functions for code in codes):
        raise MirError("the file holds no machine code", Position(name))
    findings = [finding for code in codes for finding in lint_code(code)]
    if not quiet:
        for finding in findings:
            print(finding)
        errors = sum(finding.severity == "error" for finding in findings)
        counts = _counted(errors, "error"), _counted(len(findings) - errors, "warning")
        print(f"{name}: {', '.join(counts)}")
    return findings


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"
