"""A basic block."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mirtools.mir.instr import MachineInstr


class Successor(NamedTuple):
    """An edge to `bb.<number>`. `probability` is in units of 2**-31 where llc printed it."""

    number: int
    probability: int | None = None

    def __str__(self) -> str:
        weight = "" if self.probability is None else f"({self.probability:#010x})"
        return f"%bb.{self.number}{weight}"


class LiveIn(NamedTuple):
    """A physical register that is live on entry. `lanes` has one bit per 16-bit half."""

    name: str
    lanes: int | None = None

    def __str__(self) -> str:
        return self.name if self.lanes is None else f"{self.name}:0x{self.lanes:016X}"


@dataclass(eq=False, slots=True)
class MachineBasicBlock:
    """A block `bb.<number>.<name> (<attributes>)`. Iterating gives one instruction per bundle.

    `successors` is None where the text leaves them to be inferred; the control-flow analysis
    gives them either way. `instructions` is a plain list, which a pass may edit or replace.
    """

    number: int
    name: str = ""
    attributes: tuple[str, ...] = ()
    successors: tuple[Successor, ...] | None = None
    live_ins: tuple[LiveIn, ...] = ()
    instructions: list[MachineInstr] = field(default_factory=list, repr=False)
    line: int = 0

    def __iter__(self) -> Iterator[MachineInstr]:
        return iter(self.instructions)

    def walk(self) -> Iterator[MachineInstr]:
        """Every instruction, with bundle members after their header."""
        for instr in self.instructions:
            yield instr
            if instr.bundled:
                yield from instr.bundled

    def insert_before(self, anchor: MachineInstr, *new: MachineInstr) -> None:
        self.replace(anchor, [*new, anchor])

    def insert_after(self, anchor: MachineInstr, *new: MachineInstr) -> None:
        self.replace(anchor, [anchor, *new])

    def remove(self, instr: MachineInstr) -> None:
        self.replace(instr, [])

    def replace(self, old: MachineInstr, new: Iterable[MachineInstr]) -> None:
        """Put `new` in the place of `old`, which may be a member of a bundle."""
        if old in self.instructions:
            index = self.instructions.index(old)
            self.instructions[index : index + 1] = new
            return
        for header in self.instructions:
            if old in header.bundled:
                index = header.bundled.index(old)
                header.bundled = (*header.bundled[:index], *new, *header.bundled[index + 1 :])
                return
        raise ValueError(f"{old} is not in bb.{self.number}")

    @property
    def heading(self) -> tuple[object, ...]:
        """All that is printed before the instructions, as a comparable value."""
        return self.number, self.name, self.attributes, self.successors, self.live_ins

    def clone(self) -> "MachineBasicBlock":
        return replace(self, instructions=[instr.clone() for instr in self.instructions])
