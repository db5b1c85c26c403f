"""Decide where waits are missing, on every path."""

import heapq
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from mirtools.analysis.control_flow import ControlFlow, Dominators
from mirtools.analysis.loops import Loop, Loops
from mirtools.mir import MachineFunction, MachineInstr
from mirtools.passes.lower.marks import PHASE_OPCODES
from mirtools.passes.lower.waits.demands import AT_CALLS, Demand, Pause, demand_of
from mirtools.passes.lower.waits.flight import Counts, Flight
from mirtools.passes.lower.waits.implied import add_implied_syncs
from mirtools.passes.lower.waits.merging import merge_waits
from mirtools.target import Target
from mirtools.target.counters import TENSOR_DEPTH, Queue
from mirtools.target.kernel import Kernel
from mirtools.target.sync import Traffic

# The waits of a block, each under the instruction that it precedes; None is the block's end.
BlockPlan = dict[MachineInstr | None, Counts]


class _Outcome(NamedTuple):
    plan: BlockPlan
    leaving: Flight


class Planner:
    def __init__(self, function: MachineFunction, target: Target) -> None:
        self.counters = target.hardware.counters
        self.flow = ControlFlow(function, target)
        self.code = {
            block.number: [demand_of(instr, target) for instr in block.walk()]
            for block in function.blocks
        }
        kernel = Kernel.of(function, target)
        add_implied_syncs(self.code, self.flow, self.counters, self._doubtful_blocks(kernel))
        self.following = dict(pairwise(self.code))
        self.rank = {number: rank for rank, number in enumerate(self.flow.order)}
        self.flushed: dict[int, list[str]] = {}  # the counters that a block empties as it ends
        self.start = Flight(self.counters, self._depths())
        self.is_callee = not kernel.is_entry_point and any(
            "Return" in item.desc.flags and not item.desc.name.startswith("S_ENDPGM")
            for items in self.code.values()
            for item in items
            if type(item) is Demand
        )
        if self.is_callee:
            self.start.enter_callee(kernel.is_expert)

    def _doubtful_blocks(self, kernel: Kernel) -> set[int]:
        """Where llc 22 may have erased a wait. An author who sets phases means a bare barrier."""
        opcodes = (item.instr.opcode for items in self.code.values() for item in items)
        if not kernel.has_unknown_fences or any(name in PHASE_OPCODES for name in opcodes):
            return set()
        return {block for loop in Loops(self.flow, Dominators(self.flow)) for block in loop.blocks}

    def _depths(self) -> dict[Traffic, int]:
        depths: dict[Traffic, int] = {}
        for items in self.code.values():
            for item in items:
                for traffic, count in item.sync.items() if type(item) is Pause else ():
                    depths[traffic] = max(count + 1, depths.get(traffic, 0))
        return depths

    def plan(self) -> dict[int, BlockPlan]:
        order = self.flow.order
        outcomes = self._solve(order, self.start) if order else {}
        if any(outcome.plan for outcome in outcomes.values()):
            loops = Loops(self.flow, Dominators(self.flow))
            outer = {loop.parent for loop in loops}
            for loop in loops:
                if loop not in outer:
                    self._flush_before(loop, outcomes)
        if self.flushed:
            outcomes = self._solve(order, self.start)
        for number, outcome in outcomes.items():
            demands = [item for item in self.code[number] if isinstance(item, Demand)]
            merge_waits(demands, outcome.plan, self.counters)
        return {number: outcome.plan for number, outcome in outcomes.items()}

    def _flush_before(self, loop: Loop, outcomes: Mapping[int, _Outcome]) -> None:
        """Wait once before a loop, where what is in flight there would tighten its every trip."""
        sources = self.flow.predecessors[loop.header]
        entries = [source for source in sources if source in outcomes and source not in loop.blocks]
        arriving = Flight(self.counters, self.start.depths)
        for source in entries:
            arriving.absorb(outcomes[source].leaving)
        now = _costs(outcomes[number].plan for number in loop.blocks)
        busy = {self.counters.counter_of[queue] for queue in arriving.queues}
        candidates = [counter for counter in now if counter in busy and counter != "tensorcnt"]
        if not candidates:
            return
        for counter in candidates:
            arriving.wait(counter, 0)
        blocks = sorted(loop.blocks, key=self.rank.__getitem__)
        steady = _costs(outcome.plan for outcome in self._solve(blocks, arriving).values())
        for counter in candidates:
            if steady.get(counter, (0, 0)) < now[counter]:
                for source in entries:
                    self.flushed.setdefault(source, []).append(counter)

    def _solve(self, blocks: Iterable[int], start: Flight) -> dict[int, _Outcome]:
        """Run these blocks, from the first, until nothing more may be in flight anywhere."""
        first, *_ = inside = dict.fromkeys(blocks)
        entering = {first: start.copy()}
        outcomes = {}
        pending = [self.rank[first]]
        while pending:
            number = self.flow.order[heapq.heappop(pending)]
            outcome = outcomes[number] = self._run(number, entering[number].copy())
            for successor in filter(inside.__contains__, self.flow.successors[number]):
                flight = outcome.leaving
                # LLVM lets any branch end replay (PR #198823); PR #219206 doubts one not taken.
                if successor != self.following.get(number):
                    flight = flight.copy()
                    flight.end_replay()
                if successor not in entering:
                    entering[successor] = flight.copy()
                elif not entering[successor].absorb(flight):
                    continue
                if self.rank[successor] not in pending:
                    heapq.heappush(pending, self.rank[successor])
        return outcomes

    def _run(self, number: int, flight: Flight) -> _Outcome:
        plan: BlockPlan = {}
        # What is owed is settled at the next real instruction, after any waits that stand there.
        owed: list[Pause] = []
        due: tuple[Queue, ...] = AT_CALLS if self.is_callee and not self.rank[number] else ()
        flushed = self.flushed.get(number, [])
        for item in self.code[number]:
            if isinstance(item, Pause):
                for counter, count in item.counts.items():
                    flight.wait(counter, count)
                if item.sync or item.soft_counts:
                    owed.append(item)
                elif item.instr.opcode == "S_SET_VGPR_MSB":
                    flight.end_replay()
                continue
            needed: Counts = {}
            if item.sets_expert_mode is None:
                if owed or due:
                    self._settle(flight, owed, due, needed)
                    owed, due = [], ()
                due = item.empty_after
            if not item.is_valu:
                flight.require_empty(item.empty_before, needed)
                if flushed and "Terminator" in item.desc.flags:
                    self._flush(flight, flushed, needed)
                if flight.follows_tensor_copy and "TENSOR_CNT" in item.desc.flags:
                    flight.require(Queue.TENSORS, TENSOR_DEPTH, needed)
            flight.require_registers(item, needed)
            if needed:
                plan[item.instr] = needed
            flight.issue(item)
        needed = {}
        self._settle(flight, owed, due, needed)
        self._flush(flight, flushed, needed)
        if needed:
            plan[None] = needed
        return _Outcome(plan, flight)

    def _settle(
        self, flight: Flight, owed: list[Pause], due: tuple[Queue, ...], needed: Counts
    ) -> None:
        flight.require_empty(due, needed)
        for pause in owed:
            for traffic, count in pause.sync.items():
                flight.require_traffic(traffic, count, needed)
            for counter, count in pause.soft_counts.items():
                if any(queue in flight.queues for queue in self.counters.queues_on(counter)):
                    needed[counter] = min(count, needed.get(counter, count))
                    flight.wait(counter, count)

    def _flush(self, flight: Flight, counters: list[str], needed: Counts) -> None:
        for counter in counters:
            flight.require_empty(self.counters.queues_on(counter), needed)


def _costs(plans: Iterable[BlockPlan]) -> dict[str, tuple[int, int]]:
    """For each counter, the number of its waits and how tight they are."""
    costs: dict[str, tuple[int, int]] = {}
    for plan in plans:
        for counts in plan.values():
            for counter, count in counts.items():
                waits, tightness = costs.get(counter, (0, 0))
                costs[counter] = waits + 1, tightness - count
    return costs
