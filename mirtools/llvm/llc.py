"""Run llc, the assembler and the linker. A failure keeps its input and says how to repeat it."""

import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mirtools.llvm.files import keep_files
from mirtools.llvm.process import DEFAULT_TIME_LIMIT, CompileError, Outcome, run_tool
from mirtools.llvm.toolchain import Toolchain
from mirtools.mir import MirError, Position
from mirtools.mir.text import decode, encode
from mirtools.target.select import DEFAULT_TRIPLE

_PARSE_ERROR = re.compile(r"<stdin>:(\d+):(\d+): error: (.*)\n(.*)")
_SHOWN_LINES = 6


@dataclass
class Llc:
    """llc for one CPU. Equal runs are made once, so candidates share their common prefix."""

    toolchain: Toolchain
    cpu: str
    triple: str = DEFAULT_TRIPLE
    flags: tuple[str, ...] = ()
    time_limit: float = DEFAULT_TIME_LIMIT
    runs: int = 0
    seconds: float = 0.0
    warnings: dict[str, None] = field(default_factory=dict)
    _outputs: dict[tuple[bytes, tuple[str, ...]], str] = field(default_factory=dict)

    def __call__(self, data: bytes, flags: Sequence[str], path: str = "") -> str:
        """The text that llc makes of IR, or of MIR given `-x=mir`. `path` names a user's IR."""
        key = (data, tuple(flags))
        if key not in self._outputs:
            # With IPRA a callee stops saving registers, but only an uncut run tells its callers.
            command = [self.toolchain.llc, f"-mtriple={self.triple}", f"-mcpu={self.cpu}"]
            level = [] if any(flag.startswith("-O") for flag in self.flags) else ["-O3"]
            command += [*level, *self.flags, "-enable-ipra=0", *flags, "-o", "-"]
            name = "input.mir" if "-x=mir" in flags else "input.ll"
            self._outputs[key] = decode(self._run(command, data, name, path))
            self.runs += 1
        return self._outputs[key]

    def assemble(self, assembly: str) -> bytes:
        command = [self.toolchain.tool("llvm-mc"), f"-triple={self.triple}", f"-mcpu={self.cpu}"]
        command += [flag for flag in self.flags if flag.startswith("-mattr=")]
        return self._run([*command, "-filetype=obj", "-o", "-"], encode(assembly), "input.s")

    def link(self, relocatable: bytes) -> bytes:
        command = [self.toolchain.tool("ld.lld"), "-shared", "-o", "-", "/dev/stdin"]
        return self._run(command, relocatable, "input.o")

    def _run(self, command: list[str], data: bytes, name: str, path: str = "") -> bytes:
        started = time.perf_counter()
        outcome = run_tool(command, data, self.time_limit)
        self.seconds += time.perf_counter() - started
        if not outcome.failure and not outcome.output:
            outcome = outcome._replace(failure="wrote nothing")
        if outcome.failure:
            raise (path and bad_ir(outcome, path)) or tool_failure(command, outcome, name, data)
        lines = outcome.messages.splitlines()
        self.warnings.update(dict.fromkeys(line for line in lines if "warning:" in line))
        return outcome.output


def bad_ir(outcome: Outcome, path: str) -> MirError | None:
    """The error in the user's IR that made LLVM fail, if it was one."""
    if match := _PARSE_ERROR.search(outcome.messages):
        return MirError(match[3], Position(path, int(match[1]), int(match[2]), match[4]))
    if "input module cannot be verified" in outcome.messages:
        return MirError(f"the IR is not valid: {_summary(outcome.messages)}", Position(path))
    return None


def tool_failure(command: list[str], outcome: Outcome, name: str, data: bytes) -> CompileError:
    """The error for a failed run, whose input is kept as `name`."""
    kept = keep_files({name: data}) / name
    message = f"{Path(command[0]).name} {outcome.failure}"
    if summary := _summary(outcome.messages):
        message += f":\n{summary}"
    note = f"its input is kept; reproduce with: {shlex.join(command)} < {shlex.quote(str(kept))}"
    if outcome.failure.startswith("did not finish"):
        note += "\nnote: if it is only slow, raise --timeout"
    return CompileError(message, note=note)


def _summary(messages: str) -> str:
    """The lines that say what went wrong, without the listing before or the stack dump after."""
    text = re.split(r"^PLEASE submit|^Stack dump", messages, maxsplit=1, flags=re.MULTILINE)[0]
    text = text[max(text.find("*** Bad machine code"), 0) :]
    return "\n".join(line[:200] for line in text.strip().splitlines()[:_SHOWN_LINES])
