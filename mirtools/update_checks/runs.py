"""Run the RUN lines of a test, as far as their FileCheck."""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from mirtools.llvm.process import CompileError, run_tool
from mirtools.llvm.toolchain import find_toolchain
from mirtools.mir import MirError, Position
from mirtools.mir.text import decode

_RUN = re.compile(r"\s*[#;]+\s*RUN:(.*)")
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*\""""
_LAST_PIPE = re.compile(rf"""((?:{_QUOTED}|\\.|[^'"\\])*)(?<!\|)\|(?!\|)(.*)""")
_SUBSTITUTION = re.compile(r"%(%|[A-Za-z]+)")
_FILECHECK = re.compile(r"\s*(?:\S*/|%)?filecheck(?:-\d+)?(?:\s|$)", re.IGNORECASE)
_PREFIXES = re.compile(r"""\s--?check-prefix(?:es)?[=\s]\s*["']?([\w,-]+)""")


class Run(NamedTuple):
    """What one RUN line gives to FileCheck."""

    position: Position
    prefixes: tuple[str, ...]
    output: str


def run_test(
    path: str, lines: list[str], definitions: Mapping[str, str], time_limit: float
) -> list[Run]:
    """Run each line that pipes into FileCheck, and each that may prepare a `%t` file."""
    runs = []
    with tempfile.TemporaryDirectory(prefix="mirtools-") as scratch:
        shell = _Shell(Path(path).absolute(), scratch, definitions, time_limit)
        for position, command in _commands(path, lines):
            pipe = _LAST_PIPE.fullmatch(command)
            if pipe and _FILECHECK.match(pipe[2]):
                prefixes = ",".join(_PREFIXES.findall(pipe[2])) or "CHECK"
                # A command that must fail prints a message, which is checked by hand.
                output = "" if command.startswith("not ") else shell.run(pipe[1], position)
                runs.append(Run(position, tuple(filter(None, prefixes.split(","))), output))
            elif "%t" in command and not (_FILECHECK.match(command) or command.startswith("not ")):
                shell.run(command, position)
    return runs


def _commands(path: str, lines: list[str]) -> Iterator[tuple[Position, str]]:
    """The RUN lines, with those that end in a backslash joined to the next."""
    start, command = None, ""
    for number, line in enumerate(lines, 1):
        if match := _RUN.match(line):
            start = start or Position(path, number, match.start(1) + 2, line)
            command += match[1].strip()
            if command.endswith("\\"):
                command = command[:-1] + " "
            else:
                yield start, command
                start, command = None, ""
    if start:
        raise MirError("the RUN line ends in a backslash, but no other follows", start)


class _Shell:
    """bash in a scratch folder, with lit's substitutions."""

    def __init__(
        self, test: Path, scratch: str, definitions: Mapping[str, str], time_limit: float
    ) -> None:
        self._scratch, self._time_limit = scratch, time_limit
        self._values = {
            "s": str(test),
            "S": str(test.parent),
            "p": str(test.parent),
            "t": os.path.join(scratch, "test.tmp"),
            "python": sys.executable,
            "%": "%",
            **definitions,
        }

    def run(self, command: str, position: Position) -> str:
        tools = shlex.quote(str(Path(sys.executable).parent))
        script = f'cd {shlex.quote(self._scratch)}; PATH={tools}:"$PATH"\n{self._expand(command)}'
        outcome = run_tool(["bash", "-o", "pipefail", "-c", script], b"", self._time_limit)
        if outcome.failure:
            raise CompileError(
                f"the RUN line {outcome.failure}", position, outcome.messages.strip()
            )
        return decode(outcome.output)

    def _expand(self, command: str) -> str:
        pieces = re.split(rf"({_QUOTED}|\\.)", command)
        return "".join(self._expand_piece(piece) for piece in pieces)

    def _expand_piece(self, piece: str) -> str:
        """A value stays one word: a quotation around it is closed before it and opened again."""
        quote = piece[0] if piece.startswith(("'", '"')) else ""

        def replacement(match: re.Match[str]) -> str:
            if match[1] in self._values:
                return quote + shlex.quote(self._values[match[1]]) + quote
            if match[1] == "llc":
                return shlex.join([find_toolchain().llc, "-mtriple=amdgcn-amd-amdhsa"])
            return match[0]

        return _SUBSTITUTION.sub(replacement, piece)
