"""What reading a file of machine code gives."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mirtools.mir import MachineInstr, Module, Operand
from mirtools.target.description import Target

# In `MachineInstr.flags`: llc copied this instruction from inline assembly without looking at it.
INLINE_ASM = "inline-asm"


class Location(NamedTuple):
    """The place in the program's source that a `.loc` directive names."""

    file: str
    line: int
    column: int


class Resources(NamedTuple):
    """What assembly states about a function; None where it is silent."""

    vgprs: int | None = None
    agprs: int | None = None
    sgprs: int | None = None
    vgpr_spills: int | None = None
    sgpr_spills: int | None = None
    scratch_bytes: int | None = None
    lds_bytes: int | None = None
    occupancy: int | None = None
    code_bytes: int | None = None
    workgroup_size: int | None = None


class Aside(NamedTuple):
    """Text among a function's instructions. `code` is a label's name, or has no comment."""

    line: int
    kind: Literal["label", "directive", "comment"]
    code: str
    text: str


class Statement(NamedTuple):
    """An instruction as it was read. `code` has no comments, and `text` no label."""

    code: str
    text: str
    comment: str
    opcode: str
    operands: tuple[Operand, ...]


class BlockText(NamedTuple):
    number: int
    label: str  # '' if it has none that a branch could name from anywhere
    heading: list[Aside]  # before its first instruction
    inner: list[Aside]


@dataclass(eq=False)
class Body:
    """The text of a function, from its label to its last instruction, as the printer needs it."""

    lines: range  # of line numbers
    blocks: list[BlockText]
    statements: dict[int, Statement]  # by line
    exported: list[str]  # the labels inside it that other files can name
    figure_lines: dict[str, list[int]]  # where each key such as `.vgpr_count` is stated

    @property
    def asides(self) -> list[Aside]:
        return [aside for block in self.blocks for aside in block.heading + block.inner]


@dataclass(eq=False)
class Code:
    """A module and its target. Only assembly has the fields after `is_assembly`.

    `descriptors` has each kernel's `.amdhsa_*` directives, without that prefix, where their values
    can be worked out. `metadata` is the text of the `.amdgpu_metadata` YAML.
    """

    module: Module
    target: Target
    is_assembly: bool = False
    resources: dict[str, Resources] = field(default_factory=dict, repr=False)  # by function
    locations: dict[int, Location] = field(default_factory=dict, repr=False)  # by line
    descriptors: dict[str, dict[str, int]] = field(default_factory=dict, repr=False)
    metadata: str = field(default="", repr=False)
    states_groups: bool = False  # each VGPR above 255 has a comment with its full number
    lines: list[str] = field(default_factory=list, repr=False)
    bodies: dict[str, Body] = field(default_factory=dict, repr=False)

    def location(self, instr: MachineInstr) -> Location | None:
        return self.locations.get(instr.line)
