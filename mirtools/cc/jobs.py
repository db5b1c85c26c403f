"""The commands that clang's driver would run, which it lists for `-###`."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

_CLANG = re.compile(r"clang|hipcc")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_JOB = re.compile(rf"^(?: {_QUOTED})+$", re.MULTILINE | re.DOTALL)
_ACTIONS = ("-emit-obj", "-S", "-emit-llvm-bc")
# What takes a device object as readily as the bitcode that the driver meant to give it.
_LINKERS = re.compile(r"(ld\.)?lld|llvm-offload-binary|clang-offload-packager")
_FOR_THE_ASSEMBLER = ("-triple", "-target-cpu", "-target-feature", "-mrelocation-model")


def is_clang(command: Sequence[str]) -> bool:
    """Whether it is safe to ask for the jobs. Another launcher may stand before the compiler."""
    programs = filter(None, map(shutil.which, takewhile(lambda word: word[:1] != "-", command)))
    names = [name for path in programs for name in (path, os.path.realpath(path))]
    return any(_CLANG.search(os.path.basename(name)) for name in names)


@dataclass(frozen=True, eq=False)
class Job:
    words: tuple[str, ...]

    def values(self, flag: str) -> list[str]:
        return [value for word, value in pairwise(self.words) if word == flag]

    def value(self, flag: str) -> str:
        return "".join(self.values(flag)[-1:])

    @property
    def action(self) -> str:
        """What a job that compiles for an AMD GPU makes; '' for any other job."""
        if self.words[1:2] != ("-cc1",) or not self.value("-triple").startswith("amdg"):
            return ""
        return next((word for word in self.words if word in _ACTIONS), "")

    def makes_final_code(self, jobs: Sequence["Job"]) -> bool:
        """Bitcode counts if all that is left to do is to compile and link it."""
        if self.action != "-emit-llvm-bc":
            return bool(self.action)
        output = self.value("-o")
        return any(
            _LINKERS.match(os.path.basename(job.words[0]))
            and any(word == output or f"file={output}," in word for word in job.words)
            for job in jobs
        )

    def to_assembly(self) -> list[str]:
        """The same compile, with assembly on its standard output."""
        words = [word for word in self.words if not word.startswith(("-flto", "-emit-llvm-use"))]
        words[words.index(self.action)] = "-S"
        words[len(words) - words[::-1].index("-o")] = "-"
        return words

    def assembler(self) -> list[str]:
        """The same compiler's assembler, from standard input to this job's output."""
        words = [self.words[0], "-cc1as", "-filetype", "obj", "-o", self.value("-o"), "-"]
        words += [word for word in self.words if word.startswith("-dwarf-version=")]
        for flag in _FOR_THE_ASSEMBLER:
            words += [word for value in self.values(flag) for word in (flag, value)]
        return words


def parse_jobs(listing: str) -> tuple[list[Job], str]:
    """The jobs, and the driver's own warnings."""
    jobs = [
        Job(tuple(re.sub(r"\\(.)", r"\1", word[1:-1]) for word in re.findall(_QUOTED, line)))
        for line in _JOB.findall(listing)
    ]
    others = _JOB.sub("", listing).splitlines(keepends=True)
    return jobs, "".join(line for line in others if "warning:" in line)
