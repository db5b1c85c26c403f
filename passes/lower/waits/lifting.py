"""Replace the waits of final code by `SYNC`s, where the order of memory depends on them.

A wait that our rules explain is deleted. What it finished is *owed*: it must have finished again
by the first instruction that could tell, and a `SYNC` in front of that one says so.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Final, TypeVar

from mirtools.analysis.control_flow import ControlFlow
from mirtools.mir import Imm, MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.lower.waits.explained import deliberate_waits, register_counters
from mirtools.passes.lower.waits.finished import OLDEST, Finished, History
from mirtools.passes.lower.waits.insertion import check_syncs
from mirtools.target import Target
from mirtools.target.counters import ALU_WAIT, MEMORY_QUEUES, NO_ALU_WAIT, UNORDERED, with_count
from mirtools.target.kernel import Kernel
from mirtools.target.sync import (
    SYNC,
    WRITES,
    Sync,
    Traffic,
    observed_by,
    queue_of,
    traffic_of,
    unseen_by,
)

State = TypeVar("State")
Limits = dict[Traffic, int | None]

# These keep their order among themselves in any case, so they need no marks.
_NEVER_REORDERED: Final = (Traffic.COPIES, Traffic.TENSORS)


def lift_waits(function: MachineFunction, target: Target) -> None:
    """`insert_waits` then gives code in which nothing finishes later than it can be seen to."""
    check_syncs(function)
    if function.blocks:
        _Lifter(function, target).run()


class _Lifter:
    def __init__(self, function: MachineFunction, target: Target) -> None:
        self.function, self.target = function, target
        self.counters = target.hardware.counters
        self.kernel = Kernel.of(function, target)
        self.flow = ControlFlow(function, target)
        self.rank = {number: rank for rank, number in enumerate(self.flow.order)}
        self.events = {block.number: list(self._events(block)) for block in function.blocks}
        self.deliberate = set(deliberate_waits(function, target))
        self.entering: dict[int, History] = {}
        # The decisions, which each run of a block replaces.
        self.syncs: dict[int, dict[MachineInstr | None, Limits]] = {}
        self.deleted: dict[MachineInstr, list[str]] = {}

    def _events(self, block: MachineBasicBlock) -> Iterator[MachineInstr]:
        for instr in block.walk():
            desc = self.target.desc(instr)
            is_wait = self.counters.is_wait(instr.opcode) or instr.opcode == SYNC
            if is_wait or self.counters.joined(desc) or observed_by(instr, desc):
                yield instr

    def run(self) -> None:
        start = History(self.counters)
        if not self.kernel.is_entry_point:
            start.assume_unknown()
        self.entering = self._solve(start, self._follow, History.joined)
        nothing: frozenset[Traffic] = frozenset()
        self._solve(nothing, self._place, frozenset.union)
        for number, syncs in self.syncs.items():
            for instr, limits in list(syncs.items()):
                for traffic, count in list(limits.items()):
                    if count and traffic not in _NEVER_REORDERED:
                        self._mark(number, instr, traffic, count)
        for number in self.flow.order:
            self._rewrite(self.flow.blocks[number])

    def _solve(
        self,
        start: State,
        run: Callable[[int, State], State],
        join: Callable[[State, State], State],
    ) -> dict[int, State]:
        entering, pending = {self.flow.order[0]: start}, [0]
        while pending:
            number = self.flow.order[heapq.heappop(pending)]
            leaving = run(number, entering[number])
            for successor in self.flow.successors[number]:
                known = entering.get(successor)
                entering[successor] = leaving if known is None else join(known, leaving)
                if entering[successor] != known and self.rank[successor] not in pending:
                    heapq.heappush(pending, self.rank[successor])
        return entering

    def _follow(self, number: int, history: History) -> History:
        history = history.copy()
        for instr in self.events[number]:
            self._step(instr, history)
        return history

    def _step(self, instr: MachineInstr, history: History) -> dict[str, Finished]:
        desc = self.target.desc(instr)
        if instr.opcode == SYNC:
            history.limit(Sync.of(instr).counts)
        elif desc.is_unknown or "Call" in desc.flags:
            history.assume_unknown()
        elif self.counters.joined(desc):
            history.issue(instr, desc)
        return {
            counter: history.wait(counter, count)
            for counter, count in self.counters.counts(instr).items()
            if any(queue in MEMORY_QUEUES for queue in self.counters.queues_on(counter))
        }

    def _place(self, number: int, entering: frozenset[Traffic]) -> frozenset[Traffic]:
        """Decide on the waits and `SYNC`s of a block. Returns the traffic that is still owed."""
        history, owed = self.entering[number].copy(), set(entering)
        syncs = self.syncs[number] = defaultdict(dict)

        def settle(before: MachineInstr | None, due: set[Traffic]) -> None:
            for traffic in due:
                syncs[before][traffic] = history.in_flight(traffic)
            owed.difference_update(due)

        for instr in self.events[number]:
            desc = self.target.desc(instr)
            due = owed & (observed_by(instr, desc) - unseen_by(instr, desc, self.counters))
            due |= {
                t for t in traffic_of(desc, self.counters) if t in owed and self._last(t, history)
            }
            settle(instr, due)
            counts = self.counters.counts(instr)
            self.deleted[instr] = []
            for counter, finished in self._step(instr, history).items():
                queues = self.counters.queues_on(counter)
                waited = {t for t in Traffic if queue_of(t, self.counters) in queues}
                if counts[counter] == 0 and self._is_fence(instr, finished):
                    owed -= waited
                    continue
                self.deleted[instr].append(counter)
                owed.update(finished.limits)
                if finished.kinds.ordered:
                    settle(instr, owed & waited)
                elif finished.kinds.writes & 1 or not finished.kinds.loads:
                    settle(instr, owed & WRITES & waited)
        settle(None, {traffic for traffic in owed if self._ends_here(number, traffic, history)})
        return frozenset(owed)

    def _is_fence(self, wait: MachineInstr, finished: Finished) -> bool:
        """Whether a wait for 0 has a reason other than plain loads and copies."""
        if wait.opcode == "S_WAIT_IDLE":
            return True
        is_explained = finished.kinds.loads or list(finished.limits) == [Traffic.COPIES]
        return not is_explained or bool(finished.kinds.ordered) or wait in self.deliberate

    def _last(self, traffic: Traffic, history: History) -> bool:
        """Whether no count could tell what is owed from what is not, after one more access."""
        queue = queue_of(traffic, self.counters)
        return queue in UNORDERED or history.in_flight(traffic) >= OLDEST - 1

    def _ends_here(self, number: int, traffic: Traffic, history: History) -> bool:
        """A debt enters neither a loop nor a block where another path has more in flight."""
        for successor in self.flow.successors[number]:
            if self.entering[successor].in_flight(traffic) > history.in_flight(traffic):
                return True
            latest = max(self.rank.get(source, 0) for source in self.flow.predecessors[successor])
            if self.rank[number] < self.rank[successor] <= latest:
                return True
        return False

    def _mark(self, number: int, before: MachineInstr | None, traffic: Traffic, count: int) -> None:
        """On each path, keep the youngest `count` accesses of a traffic below the older ones."""
        events = self.events[number]
        paths = [(number, events.index(before) if before else len(events), count)]
        seen = set()
        while paths:
            number, stop, left = paths.pop()
            for instr in reversed(self.events[number][:stop]):
                left -= traffic in traffic_of(self.target.desc(instr), self.counters)
                if not left:
                    self.syncs[number][instr].setdefault(traffic, None)
                    break
            else:
                for source in self.flow.predecessors[number]:
                    if source in self.rank and (source, left) not in seen:
                        seen.add((source, left))
                        paths.append((source, len(self.events[source]), left))

    def _rewrite(self, block: MachineBasicBlock) -> None:
        syncs = self.syncs[block.number]
        for wait, counters in register_counters(block, self.target, self.kernel.is_expert):
            self.deleted[wait] = [*self.deleted.get(wait, ()), *counters]
        code: list[MachineInstr] = []
        limits: Limits = {}
        at_end = syncs.get(None, {})
        for header in block:
            if "Terminator" in self.target.desc(header).flags:
                limits, at_end = _merged(limits, at_end), {}
            for instr in header.walk():
                if instr is header or not header.bundled:
                    limits = _merged(limits, syncs.get(instr, {}))
            if header.bundled:
                header.bundled = tuple(self._lifted(header.bundled, syncs))
            if self._remains(header):
                code += [Sync(limits).instr(), header] if limits else [header]
                limits = {}
        limits = _merged(limits, at_end)
        block.instructions = [*code, Sync(limits).instr()] if limits else code

    def _lifted(
        self, members: tuple[MachineInstr, ...], syncs: dict[MachineInstr | None, Limits]
    ) -> Iterator[MachineInstr]:
        for instr in members:
            if limits := syncs.get(instr):
                yield Sync(limits).instr()
            if self._remains(instr):
                yield instr

    def _remains(self, instr: MachineInstr) -> bool:
        """Take the explained counters out of a wait. False if it then waits for nothing."""
        deleted = self.deleted.get(instr)
        if not deleted or type(operand := instr.operands[0]) is not Imm:
            return True
        left = {c: n for c, n in self.counters.counts(instr).items() if c not in deleted}
        if instr.opcode == ALU_WAIT:
            value = operand.value
            for counter in deleted:
                value = with_count(value, self.counters.waits[ALU_WAIT][counter], -1)
            instr.set_operand(0, Imm(value))
            return value & NO_ALU_WAIT != NO_ALU_WAIT
        if left:
            ((instr.opcode, value),) = self.counters.encode(left)
            instr.set_operand(0, Imm(value))
        return bool(left)


def _merged(first: Limits, second: Limits) -> Limits:
    """Two `SYNC`s with nothing between them, as one."""
    if not second:
        return first
    merged = first | second
    for traffic in first.keys() & second.keys():
        counts = [count for count in (first[traffic], second[traffic]) if count is not None]
        merged[traffic] = min(counts, default=None)
    return merged
