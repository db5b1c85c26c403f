"""What a run can find wrong, and the ways in which it can end early."""

from typing import NamedTuple

from mirtools.mir import MachineInstr, MirError


class Place(NamedTuple):
    """An instruction of the assembly."""

    line: int
    text: str

    @classmethod
    def of(cls, instr: MachineInstr) -> "Place":
        return cls(instr.line, " ".join(instr.source.code.split()) if instr.source else "")


class Fault(NamedTuple):
    """`kind` is load-in-flight, lds-race, out-of-bounds, descriptor, deadlock, trap or unstable."""

    kind: str
    message: str
    path: str
    place: Place
    other: Place | None = None  # the load, or the other side of the race

    def __str__(self) -> str:
        lines = [f"{self.path}:{self.place.line}: error: {self.message} [{self.kind}]"]
        places = [self.place, self.other] if self.other else [self.place]
        return "\n".join(lines + [f"  {place.line:>6} | {place.text}" for place in places])


class KernelFault(MirError):
    """`run_kernel` saw the kernel do something that is wrong on hardware."""

    exit_code = 1

    def __init__(self, faults: list[Fault], workgroup_id: tuple[int, int, int]) -> None:
        super().__init__(faults[0].message)
        self.args = (faults, workgroup_id)
        self.faults = faults
        self.workgroup_id = workgroup_id

    def __str__(self) -> str:
        return "\n".join([*map(str, self.faults[:10]), f"note: in workgroup {self.workgroup_id}"])


class Inconclusive(MirError):
    """The run cannot say whether the kernel is right."""

    exit_code = 3


class OverBudget(Inconclusive):
    """The run reached its limit of steps or of memory."""


class NotModelled(Exception):
    """The present instruction does something that we would have to guess."""


class Fatal(Exception):
    """The present instruction has a fault after which nothing can go on."""

    def __init__(self, kind: str, message: str, is_about_address: bool = False) -> None:
        super().__init__(kind, message)
        self.is_about_address = is_about_address
        self.kind = kind
        self.message = message


class WildAccess(Fatal):
    """An address in no buffer."""

    def __init__(self, address: int) -> None:
        self.address = address % (1 << 64)
        super().__init__("out-of-bounds", f"address {self.address:#x} is in no buffer")
