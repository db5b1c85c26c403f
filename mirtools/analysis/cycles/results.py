"""What the cycle model says about a function. Every figure is modelled, for one wave."""

from dataclasses import dataclass
from typing import Final, NamedTuple

from mirtools.mir.instr import MachineInstr

UNITS: Final = ("matrix", "valu", "trans", "salu", "lds", "vmem", "smem", "control")

CAUSES: Final = {
    "dependency": "an operand is still being computed",
    "matrix-busy": "the matrix unit is working on the previous instruction",
    "alu-busy": "a transcendental or multi-cycle instruction holds the vector ALU",
    "window": "the matrix instruction in flight does not admit this one yet",
    "va-ssrc": "a vector instruction is still reading a scalar register",
    "va-vdst": "a wait for vector results to be written back",
    "delay": "s_delay_alu",
    "lds-queue": "too many LDS accesses are in flight",
    "vmem-queue": "too many vector memory accesses are in flight",
    "lds-wait": "a wait for LDS accesses",
    "vmem-wait": "a wait for vector memory accesses",
    "smem-wait": "a wait for scalar loads",
    "copy-wait": "a wait for asynchronous or tensor copies to LDS",
    "barrier": "a barrier was signalled too recently",
    "inserted": "waits, nops, delays and switches that llc has yet to insert",
}


class InstrTiming(NamedTuple):
    """One instruction in a loop's steady iteration, whose first cycle is 0.

    It waits for `stall` cycles, chiefly because of `cause`, and issues at `issue`. It takes
    `slots` issue cycles (0 for a fused mode switch) and holds `unit` for `busy` cycles; its result
    is ready `latency` cycles after it issued.
    """

    instr: MachineInstr
    unit: str
    issue: int
    slots: int
    busy: int
    latency: int
    stall: int
    cause: str  # a key of CAUSES; '' without a stall


@dataclass(frozen=True)
class LoopTiming:
    """One steady iteration of a loop, without the blocks of the loops inside it.

    `cycles` is the sum of `stall` and `slots` over `instructions`.
    """

    header: int
    blocks: tuple[int, ...]
    depth: int
    cycles: int
    instructions: tuple[InstrTiming, ...]
    stalls: dict[str, int]  # by cause, largest first
    unit_cycles: dict[str, int]  # how long each resource is needed, whatever the order
    recurrence: int  # the longest dependence chain from one iteration to the next
    copy_exposure: int  # how much longer the loop would be if waits for async copies were charged

    @property
    def bound(self) -> int:
        """No order of these instructions takes fewer cycles."""
        return max(self.recurrence, *self.unit_cycles.values())

    @property
    def bound_by(self) -> str:
        """'recurrence', or the key of `unit_cycles` that sets the bound."""
        busiest = max(self.unit_cycles, key=self.unit_cycles.__getitem__)
        return busiest if self.unit_cycles[busiest] >= self.recurrence else "recurrence"

    @property
    def matrix_utilisation(self) -> float:
        return self.unit_cycles["matrix"] / self.cycles if self.cycles else 0.0


@dataclass(frozen=True)
class FunctionTiming:
    """The loops of a function in layout order, and the instructions that the model had to guess."""

    name: str
    loops: tuple[LoopTiming, ...]
    unknown: dict[str, int]  # by opcode, over the whole function

    @property
    def loop_cycles(self) -> int:
        """One steady iteration of every loop block."""
        return sum(loop.cycles for loop in self.loops)
