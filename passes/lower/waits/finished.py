"""What each wait of final code has finished: the first step of lifting."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Final, NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target import InstrDesc
from mirtools.target.counters import MEMORY_QUEUES, UNORDERED, Counters, Queue
from mirtools.target.sync import WRITES, Traffic, queue_of, traffic_of

# No wait tells apart accesses that are older than this.
OLDEST: Final = 63


class Kinds(NamedTuple):
    """Sets of ages in a queue: of plain loads, of writes, and of atomics and the like."""

    loads: int = 0
    writes: int = 0
    ordered: int = 0

    def older(self) -> "Kinds":
        return Kinds(*(ages << 1 & (2 << OLDEST) - 1 | ages & 1 << OLDEST for ages in self))

    def joined(self, other: "Kinds") -> "Kinds":
        return Kinds(*(mine | theirs for mine, theirs in zip(self, other, strict=True)))


class Finished(NamedTuple):
    """What a wait on one counter does. `limits` has the traffic of which it finishes some."""

    limits: dict[Traffic, int]
    kinds: Kinds  # age 0 is the youngest access that it finishes


@dataclass
class History:
    """`ages` has the greatest age, in its queue, of each access in flight, youngest first.

    Where paths differ, a wait is taken to finish on all of them as many as it does on any.
    """

    counters: Counters
    ages: dict[Traffic, tuple[int, ...]] = field(default_factory=dict)
    kinds: dict[Queue, Kinds] = field(default_factory=dict)

    def joined(self, other: "History") -> "History":
        ages, kinds = dict(self.ages), dict(self.kinds)
        for traffic, theirs in other.ages.items():
            ages[traffic] = tuple(map(max, zip_longest(ages.get(traffic, ()), theirs, fillvalue=0)))
        for queue, their_kinds in other.kinds.items():
            kinds[queue] = kinds.get(queue, Kinds()).joined(their_kinds)
        return History(self.counters, ages, kinds)

    def copy(self) -> "History":
        return History(self.counters, dict(self.ages), dict(self.kinds))

    def in_flight(self, traffic: Traffic) -> int:
        return len(self.ages.get(traffic, ()))

    def assume_unknown(self) -> None:
        """Another function, or an unknown instruction, may have left anything in flight."""
        for traffic in Traffic:
            if queue_of(traffic, self.counters) is not None:
                self.ages[traffic] = tuple(range(OLDEST + 1))

    def issue(self, instr: MachineInstr, desc: InstrDesc) -> None:
        own = traffic_of(desc, self.counters)
        is_ordered = _is_ordered(instr, desc)
        kind = Kinds(desc.num_defs > 0 and not is_ordered, not WRITES.isdisjoint(own), is_ordered)
        for queue in self.counters.joined(desc):
            self.kinds[queue] = self.kinds.get(queue, Kinds()).older().joined(kind)
            for traffic in dict.fromkeys((*self.ages, *own)):
                if queue_of(traffic, self.counters) == queue:
                    older = tuple(min(age + 1, OLDEST) for age in self.ages.get(traffic, ()))
                    self.ages[traffic] = (0, *older[:OLDEST]) if traffic in own else older

    def wait(self, counter: str, count: int) -> Finished:
        limits, finished = {}, Kinds()
        for queue in self.counters.queues_on(counter):
            if queue not in MEMORY_QUEUES or (count and queue in UNORDERED):
                continue
            kinds = self.kinds.get(queue, Kinds())
            finished = finished.joined(Kinds(*(ages >> count for ages in kinds)))
            self.kinds[queue] = Kinds(*(ages & (1 << count) - 1 for ages in kinds))
            for traffic, ages in self.ages.items():
                # The ages need not rise, since each may be of another path.
                ended = [rank for rank, age in enumerate(ages) if age >= count]
                if ended and queue_of(traffic, self.counters) == queue:
                    limits[traffic] = ended[0]
        self.limit(limits)
        return Finished(limits, finished)

    def limit(self, limits: Mapping[Traffic, int]) -> None:
        for traffic, count in limits.items():
            self.ages[traffic] = self.ages.get(traffic, ())[:count]


def _is_ordered(instr: MachineInstr, desc: InstrDesc) -> bool:
    flags = desc.flags
    if "SideEffects" in flags or "IsAtomicRet" in flags:
        return True
    return any(operand.is_ordered for operand in instr.memory_operands)
