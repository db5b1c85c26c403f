"""Triton's own LLVM, in the place of llc.

It is the build that serves `TRITON_DUMP_MIR` and `TRITON_SWAP_MIR`. Its options are process-wide
and it aborts on errors, so each run is a child process.
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mirtools.llvm.backend import Generated
from mirtools.llvm.llc import FLAGS_OF_EVERY_RUN, listing_in, tool_failure
from mirtools.llvm.process import run_tool
from mirtools.mir.text import decode, encode

_CHILD = [sys.executable, "-P", str(Path(__file__).with_name("triton_child.py"))]


@dataclass
class TritonLlc:
    """Stands in for `Llc`. Equal runs are made once, so candidates share their common prefix."""

    cpu: str
    triple: str
    fuses: bool
    time_limit: float
    _outputs: dict[tuple[bytes, tuple[str, ...]], Generated] = field(default_factory=dict)

    def generate(self, data: bytes, flags: Sequence[str], path: str = "") -> Generated:
        key = (data, tuple(flags))
        if key not in self._outputs:
            command = [
                *_CHILD,
                "compile",
                self.triple,
                self.cpu,
                "fuse" if self.fuses else "no-fuse",
            ]
            command += [*FLAGS_OF_EVERY_RUN, *flags]
            outcome = run_tool(command, data, self.time_limit)
            if outcome.failure:
                name = "input.mir" if "-x=mir" in flags else "input.ll"
                raise tool_failure(command, outcome, name, data)
            self._outputs[key] = Generated(decode(outcome.output), listing_in(outcome))
        return self._outputs[key]


def assembler_complaint(assembly: str, cpu: str, time_limit: float) -> str:
    """The first error or warning of the newer LLVM that assembles Triton's kernels, or ''."""
    outcome = run_tool([*_CHILD, "assemble", cpu], encode(assembly), time_limit)
    complaint = re.search(r"^triton-amdgpu-assembler:\S+ (.*)", outcome.messages, re.MULTILINE)
    return complaint[1] if complaint else outcome.failure
