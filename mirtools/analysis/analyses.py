"""One function's analyses, each computed when it is first asked for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from threading import local

from mirtools.analysis.control_flow import ControlFlow, Dominators
from mirtools.analysis.def_use import DefUse
from mirtools.analysis.dependence import DependenceGraph
from mirtools.analysis.lanes import LaneSet, RegisterLanes
from mirtools.analysis.liveness import Liveness
from mirtools.analysis.loops import Loops, block_frequencies
from mirtools.analysis.pressure import Pressure, allocated_registers, peak_of, pressure_curve
from mirtools.analysis.regions import Region, find_regions, rearranged, reorder
from mirtools.mir import MachineBasicBlock, MachineFunction
from mirtools.target import Target
from mirtools.target.occupancy import Occupancy

_FUNCTIONS_REMEMBERED = 4
_recent = local()


class Analyses:
    """Facts about a function as it is now. After an edit, ask `Analyses.of` again."""

    def __init__(self, function: MachineFunction, target: Target) -> None:
        self.function = function
        self.target = target
        self.lanes = RegisterLanes(function, target)
        self._state: list[object] = []
        self._pressures: dict[int, list[Pressure]] = {}
        self._regions: dict[int, list[Region]] = {}
        self._live_around: dict[Region, tuple[LaneSet, LaneSet]] = {}
        self._graphs: dict[tuple[Region, bool], DependenceGraph] = {}

    @classmethod
    def of(cls, function: MachineFunction, target: Target) -> "Analyses":
        """The same object as last time, unless the function has changed. This reads it once."""
        recent: dict[MachineFunction, Analyses] = vars(_recent).setdefault("analyses", {})
        # Results point at blocks and instructions, so equal copies of them will not do.
        identities = [*function.blocks, *function.walk()]
        state = [target, dict(function.header.entries), identities, function.fingerprint()]
        analyses = recent.pop(function, None)
        if analyses is None or analyses._state != state:
            analyses = cls(function, target)
            analyses._state = state
        recent[function] = analyses
        if len(recent) > _FUNCTIONS_REMEMBERED:
            del recent[next(iter(recent))]
        return analyses

    @cached_property
    def control_flow(self) -> ControlFlow:
        return ControlFlow(self.function, self.target)

    @cached_property
    def dominators(self) -> Dominators:
        return Dominators(self.control_flow)

    @cached_property
    def loops(self) -> Loops:
        return Loops(self.control_flow, self.dominators)

    @cached_property
    def frequencies(self) -> dict[int, float]:
        """How often each block runs for each run of the function, by block number."""
        return block_frequencies(self.control_flow, self.loops)

    @cached_property
    def def_use(self) -> DefUse:
        return DefUse(self.control_flow, self.lanes)

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.control_flow, self.lanes)

    def pressure(self, block: MachineBasicBlock) -> list[Pressure]:
        """The pressure at each of `block.instructions`."""
        if block.number not in self._pressures:
            live_out = self.liveness.live_out[block.number]
            self._pressures[block.number] = pressure_curve(block.instructions, live_out, self.lanes)
        return self._pressures[block.number]

    @cached_property
    def peak_pressure(self) -> Pressure:
        return peak_of(point for block in self.function.blocks for point in self.pressure(block))

    @cached_property
    def registers(self) -> Pressure:
        """What the function takes of each bank: as allocated, or at least its peak pressure."""
        allocated = allocated_registers(self.function, self.lanes)
        if self._has_virtual_registers:
            return peak_of([allocated, self.peak_pressure])
        return allocated

    @cached_property
    def occupancy(self) -> Occupancy:
        """The function's limits on waves and registers."""
        return Occupancy.of(self.function, self.target)

    @property
    def waves(self) -> int:
        """The waves per SIMD that `registers` leaves room for, if need be after spilling."""
        waves = self.occupancy.waves(*self.registers)
        return max(waves, self.occupancy.fewest_waves) if self._has_virtual_registers else waves

    @cached_property
    def _has_virtual_registers(self) -> bool:
        return any(operand.is_virtual for instr in self.function.walk() for operand in instr.defs())

    def regions(self, block: MachineBasicBlock) -> list[Region]:
        if block.number not in self._regions:
            self._regions[block.number] = find_regions(block, self.target, self.lanes)
        return self._regions[block.number]

    def live_around(self, region: Region) -> tuple[LaneSet, LaneSet]:
        """The lanes that are live before a region, and after it."""
        if region not in self._live_around:
            block = region.block
            live, place = self.liveness.live_out[block.number], len(block.instructions)
            for other in reversed(self.regions(block)):
                after = self.liveness.above(block.instructions[other.stop : place], live)
                live, place = self.liveness.above(other.instructions, after), other.start
                self._live_around[other] = live, after
        return self._live_around[region]

    def dependences(self, region: Region, *, sink_async_copies: bool = False) -> DependenceGraph:
        key = region, sink_async_copies
        if key not in self._graphs:
            self._graphs[key] = DependenceGraph(
                region.instructions, self.function, self.target, self.lanes, sink_async_copies
            )
        return self._graphs[key]

    def pressure_in_order(self, region: Region, order: Sequence[int]) -> list[Pressure]:
        """The pressure at each instruction if the region had this order. Nothing is edited."""
        return pressure_curve(rearranged(region, order), self.live_around(region)[1], self.lanes)

    def reorder(self, region: Region, order: Sequence[int]) -> None:
        """Give a region an order that its graph allows, correcting `undef` and `killed` flags.

        These analyses stay valid, but for the region itself: `regions` has its successor.
        """
        block = region.block
        regions = self.regions(block)
        reorder(region, order, self.lanes)
        moved = replace(region, instructions=tuple(region.instructions[node] for node in order))
        self._regions[block.number] = [moved if other is region else other for other in regions]
        self._pressures.pop(block.number, None)
        for name in ("def_use", "peak_pressure", "registers"):
            vars(self).pop(name, None)
