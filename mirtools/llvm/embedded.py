"""The LLVM inside llvmlite, which turns IR into MIR where there is no llc.

Its options are process-wide and it aborts on errors, so each run is a child process.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mirtools.llvm.backend import Generated
from mirtools.llvm.llc import FLAGS_OF_EVERY_RUN, bad_ir, listing_in, tool_failure
from mirtools.llvm.process import DEFAULT_TIME_LIMIT, Outcome, run_tool
from mirtools.mir import MirError, Position
from mirtools.mir.text import decode
from mirtools.target.select import DEFAULT_TRIPLE

_CHILD = [sys.executable, "-P", str(Path(__file__).with_name("embedded_child.py"))]


@dataclass(frozen=True)
class EmbeddedLlc:
    """A `CodeGenerator` for IR alone."""

    cpu: str
    triple: str = DEFAULT_TRIPLE
    time_limit: float = DEFAULT_TIME_LIMIT

    def generate(self, data: bytes, flags: Sequence[str], path: str = "") -> Generated:
        command = [*_CHILD, "compile", self.triple, self.cpu, *FLAGS_OF_EVERY_RUN, *flags]
        outcome = run_tool(command, data, self.time_limit)
        if outcome.failure:
            raise _bad_input(outcome, path) or tool_failure(command, outcome, "input.ll", data)
        return Generated(decode(outcome.output), listing_in(outcome))


def reprint_ir(data: bytes, path: str, time_limit: float) -> str:
    """A module, given as bitcode or text, as LLVM prints it."""
    command = [*_CHILD, "print"]
    outcome = run_tool(command, data, time_limit)
    if outcome.failure:
        raise _bad_input(outcome, path) or tool_failure(command, outcome, "input.bc", data)
    return decode(outcome.output)


def _bad_input(outcome: Outcome, path: str) -> MirError | None:
    if not path or not outcome.messages.startswith("bad input: "):
        return None
    reason = " ".join(outcome.messages.removeprefix("bad input: ").split())[:300]
    return bad_ir(outcome, path) or MirError(f"the IR is not valid: {reason}", Position(path))
