"""The blocks of one loop as a single sequence, with the order that its instructions must keep."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from mirtools.analysis.cycles.footprints import Numbering
from mirtools.analysis.dependence import DependenceGraph
from mirtools.analysis.lanes import LaneSet, RegisterLanes, is_debug
from mirtools.analysis.regions import Region, find_regions, reorder
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr, Reg
from mirtools.passes.coexec.problem import Demand, Order
from mirtools.passes.coexec.values import BlockValues, trace_values
from mirtools.passes.coexec.webs import clobbers_sources
from mirtools.target import Target
from mirtools.target.registers import BANK_START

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
        return [clobbers_sources(instr, self.target.desc(instr)) for instr in self.instrs]

    def with_operands(self, edits: dict[int, dict[int, Reg]]) -> "Body":
        """A copy with other registers, by instruction and operand. They may be new virtual ones."""
        blocks = [block.clone() for block in self.blocks]
        for block, span in zip(blocks, self.spans, strict=True):
            for index, instr in enumerate(
                (item for item in block if not is_debug(item)), span.start
            ):
                if changed := edits.get(index):
                    instr.operands = tuple(
                        changed.get(at, operand) for at, operand in enumerate(instr.operands)
                    )
        return Body(replace(self.function, blocks=blocks, _registers={}), self.target, blocks)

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

    def trace(self, numbering: Numbering, live_out: dict[int, LaneSet]) -> list[BlockValues]:
        """The values of each block, given the lanes that are live after it."""
        return [
            trace_values(
                self.instrs[span.start : span.stop],
                numbering,
                _dwords_of(live_out[block.number], numbering),
            )
            for block, span in zip(self.blocks, self.spans, strict=True)
        ]

    def demands(self, traces: Sequence[BlockValues]) -> list[Demand]:
        special = range(BANK_START["ttmp"], Numbering.FIRST_VIRTUAL)
        return [
            Demand(span.start, [value for value in trace.values if value.dword not in special])
            for span, trace in zip(self.spans, traces, strict=True)
        ]

    def apply(self, order: Order) -> None:
        """Reorder the blocks. This body no longer describes them afterwards."""
        for start, region in self.regions.items():
            moved = order[start : start + len(region.instructions)]
            reorder(region, [index - start for index in moved], self.lanes)


def _dwords_of(live: LaneSet, numbering: Numbering) -> dict[int, bool]:
    dwords = {}
    for key, mask in live.items():
        if key in BANK_START:
            first, is_vector = BANK_START[key], key in ("vgpr", "agpr")
        else:
            (first, *_), is_vector = numbering.locate(key)
        for dword in range((mask.bit_length() + 1) // 2):
            if mask >> 2 * dword & 3:
                dwords[first + dword] = is_vector
    return dwords
