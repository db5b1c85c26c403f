"""The `Backend` of Triton's two builds of LLVM, each run in a child process.

The newer is Triton's code generator and assembler. Only the older, which serves `TRITON_DUMP_MIR`
and `TRITON_SWAP_MIR`, can be cut and resumed. Their options are process-wide, and they abort on
errors.
"""

import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

from mirtools.llvm.backend import Generated
from mirtools.llvm.llc import FLAGS_OF_EVERY_RUN, listing_in, tool_failure
from mirtools.llvm.process import DEFAULT_TIME_LIMIT, Outcome, run_tool
from mirtools.mir import MirError, Position
from mirtools.mir.text import decode, encode

_CHILD = [sys.executable, "-P", str(Path(__file__).with_name("triton_child.py"))]
_COMPLAINT = re.compile(r"^triton-amdgpu-assembler:\S+ (.*)", re.MULTILINE)
_BAD_IR = re.compile(r"failed to parse LLVM IR: (.*?)(?: at line (\d+))?$", re.MULTILINE)
_UNFUSED = "-fp-contract=off"
_UNDERSTOOD = ("-fp-contract=fast", _UNFUSED, "-O3", "-verify-machineinstrs")


def has_triton() -> bool:
    return find_spec("triton") is not None


@dataclass
class TritonLlvm:
    """Of llc's flags it takes `-fp-contract=off`, for Triton's `enable_fp_fusion=False`."""

    cpu: str
    triple: str
    flags: tuple[str, ...] = ()
    time_limit: float = DEFAULT_TIME_LIMIT
    seconds: float = 0.0
    warnings: dict[str, None] = field(default_factory=dict)
    _outputs: dict[tuple[bytes, tuple[str, ...]], Generated] = field(default_factory=dict)

    is_llc: ClassVar[bool] = False

    def generate(self, data: bytes, flags: Sequence[str], path: str = "") -> Generated:
        key = (data, tuple(flags))
        if key not in self._outputs:
            for flag in self.flags:
                if flag not in _UNDERSTOOD and not flag.startswith("-mattr="):
                    raise MirError(f"Triton's code generator does not take {flag}", Position(path))
            settings = [self.triple, self.cpu, self._features, str(int(_UNFUSED not in self.flags))]
            words = (
                ["cut", *settings, *FLAGS_OF_EVERY_RUN, *flags] if flags else ["compile", *settings]
            )
            outcome = self._run(words, data, "input.mir" if "-x=mir" in flags else "input.ll", path)
            self._outputs[key] = Generated(decode(outcome.output), listing_in(outcome))
        return self._outputs[key]

    def assemble(self, assembly: str) -> bytes:
        outcome = self._run(["assemble", self.cpu, self._features], encode(assembly), "input.s")
        self.warnings.update(dict.fromkeys(_COMPLAINT.findall(outcome.messages)))
        return outcome.output

    def link(self, relocatable: bytes) -> bytes:
        return self._run(["link"], relocatable, "input.o").output

    @property
    def _features(self) -> str:
        return ",".join(flag[7:] for flag in self.flags if flag.startswith("-mattr="))

    def _run(self, words: list[str], data: bytes, name: str, path: str = "") -> Outcome:
        started = time.perf_counter()
        outcome = run_tool([*_CHILD, *words], data, self.time_limit)
        self.seconds += time.perf_counter() - started
        if outcome.failure and path and (bad := _BAD_IR.search(outcome.messages)):
            raise MirError(bad[1].strip(), Position(path, int(bad[2] or 0)))
        if outcome.failure:
            raise tool_failure([*_CHILD, *words], outcome, name, data)
        return outcome
