"""What running a kernel with no recipe gives."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mirtools.execute.banks import BankConflict
from mirtools.execute.faults import Fault
from mirtools.execute.launch import Triple

Status = Literal["clean", "fault", "different", "inconclusive"]


class Inputs(NamedTuple):
    """A filling, as a user would give it. A buffer or a structure has no value."""

    workgroup_id: Triple
    arguments: dict[int, int | float]

    def __str__(self) -> str:
        given = "".join(f" --arg {index}={value!r}" for index, value in self.arguments.items())
        return f"in workgroup {self.workgroup_id}" + f", with{given}" * bool(given)


class Difference(NamedTuple):
    """The first dword that two kernels leave different. None: that kernel did not store it."""

    inputs: Inputs
    argument: int | None  # that points to the buffer
    offset: int
    values: tuple[int | None, int | None]
    lines: tuple[int | None, int | None]
    differing_bytes: int


class Coverage(NamedTuple):
    """Each count is a pair: reached, and all."""

    instructions: tuple[int, int]
    matrix_instructions: tuple[int, int]
    loops: tuple[int, int]
    unreached_loops: list[int]  # their lines


@dataclass
class Outcome:
    """`coverage`, `bank_conflicts` and `open_barriers` have an entry for each file."""

    kernel: str
    faults: list[Fault] = field(default_factory=list)
    difference: Difference | None = None
    doubt: str = ""  # why a clean result would not be conclusive
    is_equal: bool = False  # two files were compared, and stored the same
    notes: list[str] = field(default_factory=list)
    inputs: list[Inputs] = field(default_factory=list)
    stored_bytes: int = 0
    coverage: list[Coverage] = field(default_factory=list)
    bank_conflicts: list[list[BankConflict]] = field(default_factory=list)
    # The lines of barriers that a wave reached with an LDS instruction in flight, race or not.
    open_barriers: list[list[int]] = field(default_factory=list)

    @property
    def status(self) -> Status:
        if self.difference:
            return "different"
        return "fault" if self.faults else "inconclusive" if self.doubt else "clean"
