"""Instructions whose operands are parsed when they are first asked for.

Reading still finds every syntax error. Whether a line parses does not depend on which digits it
holds, and with all digits alike a large file has few different lines: its *shapes*. Each shape is
parsed once. Lines of a plain shape are deferred, and all others are parsed as they are read.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, SupportsIndex

from mirtools.mir.errors import SyntaxFault
from mirtools.mir.instr import MachineInstr, Source
from mirtools.mir.parser import parse_content
from mirtools.mir.text import decode, encode

# No keyword of the syntax has 7 for its only digit.
_SAME_DIGITS = bytes.maketrans(b"0123456789", b"7" * 10)

_NOT_PLAIN = (";", "/*", "{", "}", '"', "`", "bb.")


class Shape(NamedTuple):
    """Where in a line its instruction and its opcode stand."""

    code: slice
    opcode: slice


def plain_shapes(lines: list[str]) -> Iterator[Shape | None]:
    """The layout of each line that is one valid instruction with no annotation or block in it."""
    blurred = encode("".join(lines)).translate(_SAME_DIGITS).splitlines()
    return map(_plain_shape, blurred)


@lru_cache(maxsize=1 << 15)
def _plain_shape(blurred: bytes) -> Shape | None:
    line = decode(blurred)
    code = line.strip()
    if any(mark in code for mark in _NOT_PLAIN):
        return None
    try:
        opcode, _, _, annotations, _ = parse_content(code)
    except SyntaxFault:
        return None
    if annotations:
        return None
    has_results = "=" in line.partition("::")[0]
    start, named = line.index(code), line.index(opcode, line.index("=") if has_results else 0)
    return Shape(slice(start, start + len(code)), slice(named, named + len(opcode)))


def defer(line: int, text: str, shape: Shape) -> MachineInstr:
    instr = object.__new__(Deferred)
    instr.unparsed = line, text, shape
    instr.bundled = ()
    return instr


def _parsing_first(name: str, peek: Any = None) -> Any:
    """A field that parses the instruction before it is set, or read if there is no `peek`."""
    return property(
        peek or (lambda instr: getattr(instr.parsed(), name)),
        lambda instr, value: setattr(instr.parsed(), name, value),
    )


class Deferred(MachineInstr):
    """It becomes a plain MachineInstr when it is parsed, so that later reads cost nothing more."""

    __slots__ = ()

    opcode = _parsing_first("opcode", lambda instr: instr.unparsed[1][instr.unparsed[2].opcode])
    annotations = _parsing_first("annotations", lambda _: ())
    operands = _parsing_first("operands")
    flags = _parsing_first("flags")
    memory_operands = _parsing_first("memory_operands")
    source = _parsing_first("source")

    @property
    def line(self) -> int:
        return self.unparsed[0]

    def as_read(self) -> tuple[str, str]:
        _, text, shape = self.unparsed
        return text, text[shape.code]

    def parsed(self) -> MachineInstr:
        line, text, shape = self.unparsed
        code = text[shape.code]
        content = parse_content(code)
        instr: MachineInstr = self
        instr.__class__ = MachineInstr
        instr.opcode, instr.operands, instr.flags, _, instr.memory_operands = content
        instr.annotations = ()
        instr.source = tuple.__new__(Source, (line, text, code, content))  # skips a Python call
        del instr.unparsed
        return instr

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.parsed().__reduce_ex__(protocol)
