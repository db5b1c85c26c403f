"""What the driver needs of an LLVM: llc 22, the one inside llvmlite, or Triton's."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Protocol


class Generated(NamedTuple):
    """Assembly or MIR, and the listing of each function that `fence_waits` asked for."""

    text: str
    listing: str = ""


class CodeGenerator(Protocol):
    @property
    def cpu(self) -> str: ...

    def generate(self, data: bytes, flags: Sequence[str], path: str = "") -> Generated:
        """Run on IR, or on MIR given `-x=mir`, with llc's flags. `path` names a user's IR."""


class Backend(CodeGenerator, Protocol):
    """A code generator that can also resume MIR, with its assembler and linker."""

    is_llc: ClassVar[bool]  # else a cut run comes from an older LLVM than a straight one
    seconds: float
    warnings: dict[str, None]

    def assemble(self, assembly: str) -> bytes: ...

    def link(self, relocatable: bytes) -> bytes: ...
