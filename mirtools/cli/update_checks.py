"""`mirtools update-checks`."""

import argparse

from mirtools.cli.arguments import positive_number
from mirtools.cli.running import say
from mirtools.llvm.files import write_output
from mirtools.llvm.process import DEFAULT_TIME_LIMIT
from mirtools.mir import MirError
from mirtools.mir.text import decode, read_bytes
from mirtools.update_checks.update import GENERATED, updated_test


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tests", nargs="+", metavar="TEST", help="a .mir or .ll lit test")
    parser.add_argument(
        "-u", "--update-only", action="store_true", help="skip tests that were written by hand"
    )
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a test would change"
    )
    parser.add_argument(
        "--define",
        metavar="NAME=TEXT",
        type=_definition,
        action="append",
        default=[],
        help="replace %%NAME in RUN lines, as your lit configuration does",
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=positive_number,
        default=DEFAULT_TIME_LIMIT,
        help="the time limit of each RUN line (default: %(default)g)",
    )


def run(arguments: argparse.Namespace) -> int:
    worst = 0
    for path in arguments.tests:
        try:
            worst = max(worst, _update(path, arguments))
        except MirError as error:
            say(str(error))
            worst = max(worst, error.exit_code)
    return worst


def _update(path: str, arguments: argparse.Namespace) -> int:
    if path == "-":
        raise MirError("a test is updated in place, so it must be a file")
    text = decode(read_bytes(path))
    if arguments.update_only and GENERATED not in text:
        return 0
    updated = updated_test(path, text, dict(arguments.define), arguments.timeout)
    if updated == text:
        return 0
    if arguments.check:
        say(f"{path}: out of date")
        return 1
    write_output(path, updated)
    say(f"{path}: updated")
    return 0


def _definition(text: str) -> tuple[str, str]:
    name, equals, value = text.removeprefix("%").partition("=")
    if not (equals and name.isascii() and name.isalpha()):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=TEXT with a name of letters")
    return name, value
