"""What reading a file of machine code gives."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mirtools.mir import MachineInstr, Module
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


@dataclass(eq=False)
class Code:
    """A module and its target. Only assembly has `resources`, by function, and `locations`."""

    module: Module
    target: Target
    is_assembly: bool = False
    resources: dict[str, Resources] = field(default_factory=dict, repr=False)
    locations: dict[int, Location] = field(default_factory=dict, repr=False)  # by line

    def location(self, instr: MachineInstr) -> Location | None:
        return self.locations.get(instr.line)
