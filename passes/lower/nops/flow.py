"""Carry the guards that instructions raise forwards along every path, until they lapse.

A guard lives for a bounded number of slots, so the time is linear in the code.
"""

import copy
import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mirtools.mir import MachineFunction
from mirtools.target import Target
from mirtools.target.hazards.exposure import Exposure, Guard
from mirtools.target.hazards.rule import Slot
from mirtools.target.hazards.traits import Trait
from mirtools.target.issued import IssuedCode
from mirtools.target.kernel import Kernel


class Encounter(NamedTuple):
    """A guard of `first` applies to an instruction `distance` slots later.

    `preheader` is the block by which the path has entered a loop, if it has.
    """

    first: Exposure
    guard: Guard
    distance: int
    preheader: int | None

    @property
    def missing(self) -> int:
        return self.guard.gap - self.distance


# Sees the instruction at an index of a block, and returns the slots that it puts in front of it.
Visitor = Callable[[int, int, list[Encounter]], int]
# The shortest distance from each instruction whose guards may still hold, by its `preheader`.
_Distances = dict[tuple[Exposure, int | None], int]


class ExposedCode:
    """The instructions that issue, by the place of their block in the layout."""

    def __init__(self, function: MachineFunction, target: Target) -> None:
        code = IssuedCode(function, target)
        self.function, self.target = function, target
        self.successors, self.predecessors = code.successors, code.predecessors
        self.blocks = [[Exposure(item.instr, target) for item in block] for block in code.blocks]
        self.replayed = target.hardware.hazards.replayed * Kernel.of(function, target).has_xnack

    def as_first_seen(self) -> "ExposedCode":
        """LLVM pads in layout order, so along a back edge it sees code that has no nops yet.

        Here each block stands twice, and the back edges into the second set come from the first,
        which has no nops.
        """
        count, seen = len(self.blocks), copy.copy(self)
        seen.blocks = [[item for item in block if not item.is_nop] for block in self.blocks]
        seen.blocks += self.blocks
        seen.predecessors = self.predecessors + [
            [source + count * (source < place) for source in sources]
            for place, sources in enumerate(self.predecessors)
        ]
        seen.successors = [[] for _ in seen.blocks]
        for place, sources in enumerate(seen.predecessors):
            for source in sources:
                seen.successors[source].append(place)
        return seen

    def slots_in_use(self) -> list[Slot]:
        traits = 0
        for block in self.blocks:
            for item in block:
                traits |= item.traits
        book = self.target.hardware.hazards
        slots = {rule.slot for rule in book.rules if rule.first & traits and rule.second & traits}
        return sorted(slots | ({Slot.WAIT_STATE} if traits & self.replayed else set()))

    def sweep(
        self,
        slot: Slot,
        visit: Visitor,
        watched: int = 0,
        forget: Callable[[int], None] | None = None,
    ) -> None:
        """Visit each instruction that a guard reaches with no slot to spare, and `watched` ones.

        A block is visited again whenever a shorter path to it appears. The visitor must remember
        its padding: it returns all of it each time. Once, when a block's back edges are first
        known, it may `forget` the padding of that block, and place it better.
        """
        exits: list[_Distances] = [{} for _ in self.blocks]
        padding, visits = [0] * len(self.blocks), [0] * len(self.blocks)
        pending, queued = list(range(len(self.blocks))), [True] * len(self.blocks)
        while pending:
            place = heapq.heappop(pending)
            queued[place] = False
            visits[place] += 1
            if forget and visits[place] == 2:
                forget(place)
            leaving, padded = self._run(place, self._entry(place, exits), slot, visit, watched)
            if padded == padding[place]:  # then distances only shrink, so that this ends
                for key, distance in exits[place].items():
                    leaving[key] = min(distance, leaving.get(key, distance))
            padding[place] = padded
            if leaving != exits[place] or visits[place] == 2:
                exits[place] = leaving
                for successor in self.successors[place]:
                    if not queued[successor]:
                        queued[successor] = True
                        heapq.heappush(pending, successor)

    def _entry(self, place: int, exits: list[_Distances]) -> _Distances:
        entry: _Distances = {}
        is_header = any(source >= place for source in self.predecessors[place])
        for source in self.predecessors[place]:
            enters = is_header and source < place and len(self.successors[source]) == 1
            for (first, preheader), distance in exits[source].items():
                key = first, source if enters and preheader is None else preheader
                entry[key] = min(distance, entry.get(key, distance))
        return entry

    def _run(
        self, place: int, entry: _Distances, slot: Slot, visit: Visitor, watched: int
    ) -> tuple[_Distances, int]:
        clock = padded = 0
        # Each with the times on `clock` at which it was left behind, and at which it lapses.
        active = [
            (first, preheader, -distance, first.reaches[slot] - distance)
            for (first, preheader), distance in entry.items()
        ]
        for index, item in enumerate(self.blocks[place]):
            touched, traits = item.touched, item.traits
            encounters = [
                Encounter(first, guard, clock - start, preheader)
                for first, preheader, start, _ in active
                if first.guarded & touched or first.watched & traits
                for guard in first.guards
                if guard.rule.second & traits and guard.gap >= clock - start
                if guard.rule.slot is slot and first.clash(guard, item)
            ]
            added = visit(place, index, encounters) if encounters or traits & watched else 0
            padded += added
            if filled := added + item.fills[slot]:
                clock += filled
                active = [entry for entry in active if entry[3] >= clock]
            if reach := item.reaches[slot]:
                active.append((item, None, clock, clock + reach))
        return {(first, preheader): clock - start for first, preheader, start, _ in active}, padded

    def run_before(self, place: int, index: int, kind: int) -> Iterator[Exposure]:
        """The adjacent accesses of one kind in front of an instruction, nearest first."""
        while place >= 0:
            for earlier in range(index - 1, -1, -1):
                item = self.blocks[place][earlier]
                if not item.traits & kind:
                    return
                yield item
            place -= 1
            index = len(self.blocks[place])


class Run(NamedTuple):
    """The registers of adjacent accesses that a page fault would replay together."""

    results: int = 0
    inputs: int = 0

    def joined(self, *items: Exposure) -> "Run":
        results, inputs = self
        for item in items:
            results |= item.results
            inputs |= item.inputs
        return Run(results, inputs)

    def refuses(self, item: Exposure) -> bool:
        longer = self.joined(item)
        return bool(self.results and (item.traits & Trait.STORE or longer.results & longer.inputs))
