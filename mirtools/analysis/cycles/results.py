"""What the cycle model says about a function. Every figure is modelled.

*Cycles* are those of one wave that has the compute unit to itself. *Clocks* are shader clocks while
each SIMD holds `waves_per_simd` waves.
"""

from dataclasses import dataclass
from typing import Final, NamedTuple

from mirtools.analysis.cycles.launch import Launch
from mirtools.mir.instr import MachineInstr

UNITS: Final = ("matrix", "valu", "trans", "salu", "lds", "vmem", "smem", "control")

CAUSES: Final = {
    "dependency": "an operand is still being computed",
    "matrix-busy": "the matrix unit is working on the previous instruction",
    "alu-busy": "a multi-cycle instruction, or another wave, holds the ALU",
    "window": "the matrix instruction in flight does not admit this one yet",
    "va-ssrc": "a vector instruction is still reading a scalar register",
    "va-vdst": "a wait for vector results to be written back",
    "delay": "s_delay_alu",
    "lds-queue": "LDS has as many accesses as it can queue",
    "vmem-queue": "vector memory has as many accesses as it can queue",
    "lds-wait": "a wait for LDS accesses",
    "vmem-wait": "a wait for vector memory accesses",
    "smem-wait": "a wait for scalar loads",
    "copy-wait": "a wait for asynchronous or tensor copies to LDS",
    "barrier": "the other waves of the workgroup have yet to reach the barrier",
    "inserted": "waits, nops, delays and switches that are yet to be inserted",
    "after-matrix": "outside expert mode, a memory access waits for the last matrix instruction",
    "fetch": "the instruction lies across a fetch boundary",
}


class InstrTiming(NamedTuple):
    """One instruction in a loop's steady iteration, whose first cycle is 0.

    It waits for `stall` cycles, chiefly because of `cause`, and issues at `issue`. It takes
    `slots` issue cycles (0 for a fused mode switch) and holds `unit` for `busy` cycles; its result
    is ready `latency` cycles after it issued. At the launch's occupancy it takes `clocks`, from the
    end of the instruction before it, of which it waits for `stall_clocks`.
    """

    instr: MachineInstr
    unit: str
    issue: int
    slots: int
    busy: int
    latency: int
    stall: int
    cause: str  # a key of CAUSES; '' without a stall
    clocks: float
    stall_clocks: float
    clocks_cause: str


@dataclass(frozen=True)
class LoopTiming:
    """One steady iteration of a loop, without the blocks of the loops inside it.

    `cycles` is the sum of `stall` and `slots` over `instructions`, and `clocks`, the time between
    two iterations of a wave, that of their `clocks`.
    """

    header: int
    blocks: tuple[int, ...]
    inner_blocks: tuple[int, ...]
    depth: int
    cycles: int
    instructions: tuple[InstrTiming, ...]
    stalls: dict[str, int]  # by cause, largest first
    unit_cycles: dict[str, int]  # how long each resource is needed, whatever the order
    recurrence: int  # the longest dependence chain from one iteration to the next
    copy_exposure: int  # the cycles that charging the waits for asynchronous copies adds
    waves_per_simd: int
    clocks: int
    clocks_at_twice_latency: int
    unit_clocks: dict[str, int]  # as `unit_cycles`, for all the waves; with 'recurrence'
    calls: int  # whose callees' time is not counted

    @property
    def limit(self) -> int:
        """No order of these instructions takes fewer clocks."""
        return self.unit_clocks[self.limit_by]

    @property
    def limit_by(self) -> str:
        return max(self.unit_clocks, key=self.unit_clocks.__getitem__)

    @property
    def matrix_efficiency(self) -> float:
        """The matrix unit's busy clocks over all clocks."""
        return self.unit_clocks["matrix"] / self.clocks if self.clocks else 0.0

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
    launch: Launch
    irreducible: tuple[tuple[int, ...], ...]  # the blocks of each cycle that cannot be modelled

    @property
    def waves_per_simd(self) -> int:
        return self.launch.waves_per_simd

    @property
    def loop_clocks(self) -> int:
        return sum(loop.clocks for loop in self.loops)

    @property
    def loop_clocks_at_twice_latency(self) -> int:
        return sum(loop.clocks_at_twice_latency for loop in self.loops)

    @property
    def matrix_loops(self) -> list[LoopTiming]:
        """The loops with matrix work that hold no other such loop."""
        busy = {loop.header: loop for loop in self.loops if loop.unit_clocks["matrix"]}
        return [loop for loop in busy.values() if busy.keys().isdisjoint(loop.inner_blocks)]

    @property
    def matrix_efficiency(self) -> float:
        """Over `matrix_loops`, so that unrolling does not change it."""
        clocks = sum(loop.clocks for loop in self.matrix_loops)
        return sum(loop.unit_clocks["matrix"] for loop in self.matrix_loops) / (clocks or 1)

    @property
    def loop_cycles(self) -> int:
        """One steady iteration of every loop block."""
        return sum(loop.cycles for loop in self.loops)
