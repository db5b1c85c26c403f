"""A machine instruction, which may head a bundle."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from mirtools.mir.operands import ROLE_BITS, MemOperand, Operand, Reg, RegFlag

Content = tuple[str, tuple[Operand, ...], tuple[str, ...], tuple[str, ...], tuple[MemOperand, ...]]


class Source(NamedTuple):
    """Where an instruction was read, and what it held then."""

    line: int
    text: str  # its whole line
    code: str  # the instruction alone
    content: Content | None  # None: `code` is not MIR for this instruction


class MachineInstr:
    """One instruction. It compares by identity; to edit it, assign to its fields.

    `operands` lists the explicit results, the other explicit operands, then the implicit ones.
    `flags` are the words before the opcode (`nofpexcept`), and `annotations` the parts after
    the operands (`debug-location !7`). A bundle is its first instruction, usually `BUNDLE`,
    with the others in `bundled`.
    """

    __slots__ = (
        "annotations",
        "bundled",
        "flags",
        "memory_operands",
        "opcode",
        "operands",
        "source",
        "unparsed",
    )

    unparsed: tuple[int, str, Any]  # set only while this is a `Deferred`

    def __init__(
        self,
        opcode: str,
        operands: Iterable[Operand] = (),
        flags: tuple[str, ...] = (),
        annotations: tuple[str, ...] = (),
        memory_operands: tuple[MemOperand, ...] = (),
    ) -> None:
        self.opcode = opcode
        self.operands = tuple(operands)
        self.flags = flags
        self.annotations = annotations
        self.memory_operands = memory_operands
        self.bundled: tuple[MachineInstr, ...] = ()
        self.source: Source | None = None

    @property
    def line(self) -> int:
        """The line that this instruction, or the one it was derived from, was read at; or 0."""
        return self.source.line if self.source else 0

    @property
    def content(self) -> Content:
        """All that is printed of this instruction, its bundle aside, as a comparable value."""
        return self.opcode, self.operands, self.flags, self.annotations, self.memory_operands

    @property
    def is_edited(self) -> bool:
        return self.source is None or self.source.content != self.content

    def as_read(self) -> tuple[str, str] | None:
        """The line that this was read from and its own text in that, unless it was edited."""
        source = self.source
        return source[1:3] if source and source.content == self.content else None

    def defs(self) -> list[Reg]:
        """The register operands that are written, implicit ones included."""
        return [op for op in self.operands if type(op) is Reg and op.flags & RegFlag.DEF]

    def uses(self) -> list[Reg]:
        """The register operands that are not definitions, implicit and `undef` ones included."""
        return [op for op in self.operands if type(op) is Reg and not op.flags & RegFlag.DEF]

    def explicit_operands(self) -> list[Operand]:
        return [op for op in self.operands if not (type(op) is Reg and op.is_implicit)]

    def annotation(self, name: str) -> str | None:
        """The value of an annotation such as `debug-location` or `mmra`."""
        for annotation in self.annotations:
            key, _, value = annotation.partition(" ")
            if key == name:
                return value
        return None

    def set_operand(self, index: int, operand: Operand) -> None:
        operands = list(self.operands)
        operands[index] = operand
        self.operands = tuple(operands)

    def walk(self) -> Iterator["MachineInstr"]:
        """This instruction, then the rest of its bundle."""
        yield self
        yield from self.bundled

    def derive(self, opcode: str, operands: Iterable[Operand]) -> "MachineInstr":
        """A new instruction with the flags, source line and debug location of this one."""
        location = tuple(note for note in self.annotations if note.startswith("debug-location"))
        derived = MachineInstr(opcode, operands, self.flags, location)
        if self.source:
            derived.source = self.source._replace(content=None)
        return derived

    def clone(self) -> "MachineInstr":
        copy = MachineInstr(*self.content)
        copy.source = self.source
        if self.bundled:
            copy.bundled = tuple(member.clone() for member in self.bundled)
        return copy

    def __str__(self) -> str:
        """The instruction printed from its parsed form, without the rest of its bundle."""
        results = []
        for operand in self.operands:
            if type(operand) is not Reg or operand.flags & ROLE_BITS != RegFlag.DEF:
                break
            results.append(_spell(operand).removeprefix("def "))
        rest = [*map(_spell, self.operands[len(results) :]), *self.annotations]
        text = " ".join([*self.flags, self.opcode])
        if results:
            text = f"{', '.join(results)} = {text}"
        if rest:
            text += " " + ", ".join(rest)
        if self.memory_operands:
            text += " :: " + ", ".join(map(str, self.memory_operands))
        return text

    def __repr__(self) -> str:
        return f"<MachineInstr {self}>"


@lru_cache(maxsize=1 << 14)
def _spell(operand: Operand) -> str:
    return str(operand)
