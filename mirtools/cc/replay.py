"""Run a compiler's jobs ourselves, with our rewrite between code generation and the assembler.

All jobs come from one run of the driver, so whatever ties the host's code to the device's, the
dependency file and the bundle are the compiler's own.
"""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mirtools.cc.jobs import Job, is_clang, parse_jobs
from mirtools.llvm.files import write_output
from mirtools.llvm.process import CompileError, run_tool
from mirtools.target import CPUS

# Given a name for messages and assembly, returns better assembly. Raises MirError.
Rewrite = Callable[[str, bytes], bytes]

# The user wants the list of jobs, or gives the source on standard input.
_NOT_REPLAYED = ("-###", "-")


@dataclass
class Replay:
    """What the compiler printed is kept back, since after a failure it will run again."""

    rewrite: Rewrite
    time_limit: float
    output: bytes = b""
    messages: list[str] = field(default_factory=list)

    def run(self, command: Sequence[str]) -> bool:
        """False if the command has no device code for us. Raises MirError if a step fails."""
        if not is_clang(command) or any(word in _NOT_REPLAYED for word in _not_values(command)):
            return False
        with tempfile.TemporaryDirectory(prefix="mirtools-cc-") as folder:
            listed = run_tool(["env", f"TMPDIR={folder}", *command, "-###"], b"", self.time_limit)
            jobs, warnings = parse_jobs(listed.messages)
            ours = [job for job in jobs if job.value("-target-cpu") in CPUS and job.action]
            if any("-fgpu-rdc" in job.words for job in ours):
                raise CompileError("with -fgpu-rdc the device code is made by the linker")
            ours = [job for job in ours if job.makes_final_code(jobs)]
            if listed.failure or not ours:
                return False
            if any(word.startswith("-MJ") for word in command):
                raise CompileError("-MJ is written only by the compiler's own driver")
            self.messages.append(warnings)
            for job in jobs:
                if job in ours:
                    self._run_rewritten(job)
                else:
                    self.output += self._run(job.words)
        return True

    def _run_rewritten(self, job: Job) -> None:
        name = f"{job.value('-main-file-name')} ({job.value('-target-cpu')})"
        assembly = self.rewrite(name, self._run(job.to_assembly()))
        if job.action != "-S":
            self.output += self._run(job.assembler(), assembly)
        elif job.value("-o") == "-":
            self.output += assembly
        else:
            write_output(job.value("-o"), assembly)

    def _run(self, words: Sequence[str], data: bytes = b"") -> bytes:
        outcome = run_tool(words, data, self.time_limit)
        if outcome.failure:
            reason = next((line for line in outcome.messages.splitlines() if "error" in line), "")
            raise CompileError(f"{os.path.basename(words[0])} {outcome.failure}: {reason[:200]}")
        self.messages.append(outcome.messages)
        return outcome.output


def _not_values(command: Sequence[str]) -> list[str]:
    """The words of a command, without the names of its outputs."""
    return [word for place, word in enumerate(command) if command[place - 1] not in ("-o", "-MF")]
