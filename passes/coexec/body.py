"""The blocks of one loop as a single sequence, with the order that its instructions must keep."""

from collections.abc import Sequence
from functools import cached_property

from mirtools.analysis.dependence import DependenceGraph
from mirtools.analysis.lanes import LaneSet, RegisterLanes, is_debug
from mirtools.analysis.regions import Region, find_regions, reorder
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.coexec.problem import Demand, Order
from mirtools.passes.coexec.values import trace_values
from mirtools.passes.registers.accesses import Locator
from mirtools.passes.registers.operands import clobbers_sources
from mirtools.target import Target

_END_OF_BLOCK = "KILL"  # any instruction that takes no time will do


class Body:
    """`instrs` leaves out debug instructions, and has a marker after each block."""

    def __init__(
        self, function: MachineFunction, target: Target, blocks: Sequence[MachineBasicBlock]
    ) -> None:
        self.function = function
        self.target = target
        self.blocks = list(blocks)
        self.lanes = RegisterLanes(function, target)
        self.instrs: list[MachineInstr] = []
        self.spans: list[range] = []
        for block in blocks:
            start = len(self.instrs)
            self.instrs += [instr for instr in block if not is_debug(instr)]
            self.instrs.append(MachineInstr(_END_OF_BLOCK))
            self.spans.append(range(start, len(self.instrs)))
        indices = {instr: index for index, instr in enumerate(self.instrs)}
        self.regions = {
            indices[region.instructions[0]]: region
            for block in blocks
            for region in find_regions(block, target, self.lanes)
        }

    @property
    def order(self) -> Order:
        return tuple(range(len(self.instrs)))

    @cached_property
    def clobbers(self) -> list[bool]:
        """For each instruction, whether its results cannot take the registers of its sources."""
        return [clobbers_sources(instr, self.target) for instr in self.instrs]

    def graph(self, region: Region, sink_async_copies: bool = False) -> DependenceGraph:
        return DependenceGraph(
            region.instructions, self.function, self.target, self.lanes, sink_async_copies
        )

    def predecessors(self, sink_async_copies: bool) -> list[list[int]]:
        """For each instruction, those that it must follow. All but free regions stay in place."""
        predecessors = [[index - 1] if index else [] for index in self.order]
        for start, region in self.regions.items():
            if region.pinned:
                continue
            graph = self.graph(region, sink_async_copies)
            for node, edges in enumerate(graph.predecessors):
                inside = [start + edge.before for edge in edges]
                predecessors[start + node] = inside or ([start - 1] if start else [])
            last = [start + node for node, edges in enumerate(graph.successors) if not edges]
            predecessors[start + len(graph)] = last
        return predecessors

    def demands(self, live_out: dict[int, LaneSet]) -> list[Demand]:
        """The values of each block before allocation, given the lanes that are live after it."""
        locator = Locator(self.function, self.target)
        return [
            Demand(
                span.start,
                trace_values(self.instrs[span.start : span.stop], locator, live_out[block.number]),
            )
            for block, span in zip(self.blocks, self.spans, strict=True)
        ]

    def apply(self, order: Order) -> None:
        """Reorder the blocks. This body no longer describes them afterwards."""
        for start, region in self.regions.items():
            moved = order[start : start + len(region.instructions)]
            reorder(region, [index - start for index in moved], self.lanes)
