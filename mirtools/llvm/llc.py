"""Run llc, the assembler and the linker. A failure keeps its input and says how to repeat it."""

import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from mirtools.llvm.backend import Generated
from mirtools.llvm.files import keep_files
from mirtools.llvm.process import DEFAULT_TIME_LIMIT, CompileError, Outcome, run_tool
from mirtools.llvm.toolchain import Toolchain
from mirtools.llvm.unassemblable import for_assembler
from mirtools.mir import MirError, Position
from mirtools.mir.text import decode, encode
from mirtools.target.select import DEFAULT_TRIPLE
from mirtools.target.target_id import TargetId

FLAGS_OF_EVERY_RUN = (
    # With IPRA a callee stops saving registers, but only an uncut run tells its callers.
    "-enable-ipra=0",
    "-print-before=si-insert-waitcnts",
)

_LISTING = re.compile(
    r"^# \*\*\* IR Dump Before .*\(si-insert-waitcnts\).*\n(?:.*\n)*?# End machine code.*\n", re.M
)
_TARGET_ID = re.compile(r'^\s*\.amdgcn_target\s+"[^"]*?-(gfx[^"]*)"', re.MULTILINE)
_PARSE_ERROR = re.compile(r"<stdin>:(\d+):(\d+): error: (.*)\n(.*)")
_SHOWN_LINES = 6


@dataclass
class Llc:
    """The `Backend` of llc 22, for one CPU. Equal runs are made once."""

    toolchain: Toolchain
    cpu: str
    triple: str = DEFAULT_TRIPLE
    flags: tuple[str, ...] = ()
    time_limit: float = DEFAULT_TIME_LIMIT
    runs: int = 0
    seconds: float = 0.0
    warnings: dict[str, None] = field(default_factory=dict)
    _outputs: dict[tuple[bytes, tuple[str, ...]], Generated] = field(default_factory=dict)

    is_llc: ClassVar[bool] = True

    def generate(self, data: bytes, flags: Sequence[str], path: str = "") -> Generated:
        key = (data, tuple(flags))
        if key not in self._outputs:
            command = [self.toolchain.llc, f"-mtriple={self.triple}", f"-mcpu={self.cpu}"]
            level = [] if any(flag.startswith("-O") for flag in self.flags) else ["-O3"]
            command += [*level, *self.flags, "-asm-verbose", *FLAGS_OF_EVERY_RUN, *flags, "-o", "-"]
            name = "input.mir" if "-x=mir" in flags else "input.ll"
            outcome = self._run(command, data, name, path)
            self._outputs[key] = Generated(decode(outcome.output), listing_in(outcome))
            self.runs += 1
        return self._outputs[key]

    def assemble(self, assembly: str) -> bytes:
        command = [self.toolchain.tool("llvm-mc"), f"-triple={self.triple}", f"-mcpu={self.cpu}"]
        features = [flag[7:] for flag in self.flags if flag.startswith("-mattr=")]
        # The assembler refuses a target id that its own features contradict.
        for target_id in _TARGET_ID.findall(assembly)[:1]:
            features += TargetId.parse(target_id).features
        command += [f"-mattr={','.join(features)}"] if features else []
        data = encode(for_assembler(assembly))
        return self._run([*command, "-filetype=obj", "-o", "-"], data, "input.s").output

    def link(self, relocatable: bytes) -> bytes:
        command = [self.toolchain.tool("ld.lld"), "-shared", "-o", "-", "/dev/stdin"]
        return self._run(command, relocatable, "input.o").output

    def _run(self, command: list[str], data: bytes, name: str, path: str = "") -> Outcome:
        started = time.perf_counter()
        outcome = run_tool(command, data, self.time_limit)
        self.seconds += time.perf_counter() - started
        if not outcome.failure and not outcome.output:
            outcome = outcome._replace(failure="wrote nothing")
        if outcome.failure:
            raise (path and bad_ir(outcome, path)) or tool_failure(command, outcome, name, data)
        lines = _LISTING.sub("", outcome.messages).splitlines()
        self.warnings.update(dict.fromkeys(line for line in lines if "warning:" in line))
        return outcome


def listing_in(outcome: Outcome) -> str:
    """The functions as LLVM listed them before it placed its waits."""
    return "".join(_LISTING.findall(outcome.messages))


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
    text = _LISTING.sub("", messages)
    text = re.split(r"^PLEASE submit|^Stack dump", text, maxsplit=1, flags=re.MULTILINE)[0]
    text = text[max(text.find("*** Bad machine code"), 0) :]
    return "\n".join(line[:200] for line in text.strip().splitlines()[:_SHOWN_LINES])
