"""What may be in flight at a point of a function, and the waits that an instruction needs there."""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import zip_longest
from operator import or_
from typing import Final

from mirtools.passes.lower.waits.demands import (
    AT_CALLS,
    BAND,
    EVERYTHING,
    PRESENT,
    Claims,
    Demand,
)
from mirtools.target.counters import (
    MEMORY_QUEUES,
    PIPES,
    REPLAY_QUEUES,
    SOURCE_QUEUES,
    TENSOR_DEPTH,
    UNORDERED,
    Counters,
    Queue,
)
from mirtools.target.footprint import SCC
from mirtools.target.sync import Traffic, queue_of

Counts = dict[str, int]

_READS: Final = (1 << BAND) - 1
_VECTOR_MEMORY: Final = (Queue.VECTOR, Queue.STORES, Queue.SCRATCH_STORES, Queue.COPIES)
# An access that has finished has read its sources. These are the queues that it finishes in.
_FINISHES_IN: Final = {
    Queue.VECTOR_REPLAY: _VECTOR_MEMORY[:-1],
    Queue.SCALAR_REPLAY: (Queue.SCALAR,),
    Queue.LDS_SOURCES: (Queue.LDS, Queue.COPIES),
    Queue.FLAT_SOURCES: _VECTOR_MEMORY,
    Queue.BUFFER_SOURCES: _VECTOR_MEMORY,
}


class Flight:
    """Each queue lists its claims, youngest first; where paths join, each at its lowest age.

    `ages` has, for each traffic that a `SYNC` counts, the lowest ages in its queue of its youngest
    accesses, as many as `depths` asks for.
    """

    def __init__(self, counters: Counters, depths: Mapping[Traffic, int]) -> None:
        self.counters = counters
        self.depths = depths
        self.queues: dict[Queue, list[int]] = {}
        self.ages: dict[Traffic, list[int]] = {}
        self.is_expert = False
        self.follows_tensor_copy = False
        self.prefetched = 0  # a prefetch reads its sources, but finishes in no queue
        self._claimed = 0  # at least the claims of all queues but the pipes
        self._in_pipe = dict.fromkeys(PIPES, 0)  # likewise for each pipe

    def copy(self) -> "Flight":
        twin = Flight(self.counters, self.depths)
        twin.absorb(self)
        return twin

    def absorb(self, other: "Flight") -> bool:
        """Assume the worse of the two. True if that is worse than before."""
        before = self._value()
        for queue, claims in other.queues.items():
            joined, seen = [], 0
            for mine, theirs in zip_longest(self.queues.get(queue, ()), claims, fillvalue=0):
                joined.append((mine | theirs) & ~seen)
                seen |= mine | theirs
            self._keep(queue, joined)
        for traffic, ages in other.ages.items():
            pairs = zip_longest(self.ages.get(traffic, ()), ages, fillvalue=1 << 30)
            self.ages[traffic] = [min(pair) for pair in pairs]
        self.is_expert |= other.is_expert
        self.follows_tensor_copy |= other.follows_tensor_copy
        self.prefetched |= other.prefetched
        self._claimed |= other._claimed
        for pipe in PIPES:
            self._in_pipe[pipe] |= other._in_pipe[pipe]
        return self._value() != before

    def _value(self) -> tuple[object, ...]:
        flags = self.is_expert, self.follows_tensor_copy, self.prefetched
        return dict(self.queues), dict(self.ages), *flags

    def _keep(self, queue: Queue, claims: list[int]) -> None:
        while claims and not claims[-1]:
            claims.pop()
        if claims:
            self.queues[queue] = claims
        else:
            self.queues.pop(queue, None)

    def assume_unknown(self, queues: Iterable[Queue], claim: int) -> None:
        """Another function may have left any number of accesses in these queues."""
        self._join(tuple((queue, claim) for queue in queues if queue in self.counters.counter_of))
        for traffic, depth in self.depths.items():
            if queue_of(traffic, self.counters) in self.queues:
                self.ages[traffic] = list(range(depth))

    def wait(self, counter: str, count: int) -> None:
        for queue in self.counters.queues_on(counter):
            if queue in self.queues and not (count and queue in UNORDERED):
                self._keep(queue, self.queues[queue][:count])
                if queue in MEMORY_QUEUES:
                    self._finish(queue, count)
        if counter == "tensorcnt" and count <= TENSOR_DEPTH:
            self.follows_tensor_copy = False
        if counter == "vm_vsrc" and not count:
            self.prefetched = 0
        if counter != "va_vdst":
            self._claimed = self._union(queue for queue in self.queues if queue not in PIPES)

    def _finish(self, queue: Queue, count: int) -> None:
        for traffic, ages in list(self.ages.items()):
            if queue_of(traffic, self.counters) == queue:
                self.ages[traffic] = [age for age in ages if age < count]
        for holder, finishing in _FINISHES_IN.items():
            if queue in finishing and holder in self.queues:
                unfinished = self._union(finishing) >> 2 * BAND << BAND | self.prefetched
                kept = [claim & (unfinished | PRESENT) for claim in self.queues[holder]]
                self._keep(holder, kept if unfinished else [])

    def _union(self, queues: Iterable[Queue]) -> int:
        return reduce(or_, (claim for queue in queues for claim in self.queues.get(queue, ())), 0)

    def require(self, queue: Queue, age: int, needed: Counts) -> None:
        """Wait until the access of this age has left its queue."""
        counter = self.counters.counter_of[queue]
        count = 0 if queue in UNORDERED else min(age, self.counters.largest(counter) - 1)
        needed[counter] = min(count, needed.get(counter, count))
        self.wait(counter, count)

    def require_traffic(self, traffic: Traffic, count: int, needed: Counts) -> None:
        queue, ages = queue_of(traffic, self.counters), self.ages.get(traffic, ())
        if queue is not None and len(ages) > count:
            self.require(queue, ages[count], needed)

    def require_empty(self, queues: Iterable[Queue], needed: Counts) -> None:
        for queue in queues:
            if queue in self.queues:
                self.require(queue, 0, needed)

    def require_registers(self, demand: Demand, needed: Counts) -> None:
        """Memory queues come first, since a wait for them may make the others needless."""
        probe = demand.probe
        if not probe & self._claimed and (demand.is_valu or not demand.expert_claims):
            return
        in_order = self.counters.writes_after.get(demand.claims[0][0], ()) if demand.claims else ()
        for queue in sorted(self.queues):
            if queue in PIPES and demand.is_valu:  # hardware orders one VALU after another
                break
            age = self.age_of(queue, probe & _READS if queue in in_order else probe)
            if age is None:
                continue
            if queue in REPLAY_QUEUES and demand.replay_queue == Queue.VECTOR_REPLAY:
                self.wait("xcnt", 0 if queue in UNORDERED else age)  # addresses translate in order
            else:
                self.require(queue, age, needed)

    def age_of(self, queue: Queue, probe: int) -> int | None:
        """Of the youngest claim that meets the probe."""
        for age, claim in enumerate(self.queues.get(queue, ())):
            if claim & probe:
                return age
        return None

    def issue(self, demand: Demand) -> None:
        if self.is_expert:
            if demand.overwritten and demand.expert_claims:
                self._outlast(demand)
            self._join(demand.expert_claims)
        if demand.is_valu:
            return
        if demand.claims:
            self._access(demand)
        elif self.is_expert and demand.expert_claims:
            self.prefetched |= demand.expert_claims[0][1]
        if demand.ends_replay:
            self.end_replay()
        if demand.sets_expert_mode is not None:
            self.is_expert = demand.sets_expert_mode
        if demand.desc.name == "S_BARRIER_WAIT" and Queue.SCALAR in self.queues:
            # It ends the signal that was to set SCC.
            landed = SCC | SCC << BAND
            self.queues[Queue.SCALAR] = [claim & ~landed for claim in self.queues[Queue.SCALAR]]
        if "Call" in demand.desc.flags:
            for queue in AT_CALLS:
                if queue in self.counters.counter_of:
                    self.wait(self.counters.counter_of[queue], 0)
            self.enter_or_return()

    def _outlast(self, demand: Demand) -> None:
        """Hardware holds a VALU's write back until the other pipes are done with the register."""
        for pipe in PIPES:
            is_other = pipe in self.queues and pipe != demand.expert_claims[0][0]
            if is_other and self._in_pipe[pipe] & demand.overwritten:
                kept = ~demand.overwritten
                self._in_pipe[pipe] &= kept
                self.queues[pipe] = [claim & kept for claim in self.queues[pipe]]

    def enter_or_return(self) -> None:
        self.assume_unknown((q for q in MEMORY_QUEUES if q not in AT_CALLS), PRESENT)

    def enter_callee(self, is_expert: bool) -> None:
        self.enter_or_return()
        unseen = () if is_expert else (*SOURCE_QUEUES, *PIPES)
        self.assume_unknown((queue for queue in AT_CALLS if queue not in unseen), EVERYTHING)

    def end_replay(self) -> None:
        for queue in REPLAY_QUEUES:
            self.queues.pop(queue, None)

    def _access(self, demand: Demand) -> None:
        for queue in REPLAY_QUEUES:
            if demand.replay_queue not in (None, queue):
                self.queues.pop(queue, None)
        self._join(demand.claims)
        for traffic, depth in self.depths.items():
            own = queue_of(traffic, self.counters)
            if any(joined == own for joined, _ in demand.claims):
                older = [age + 1 for age in self.ages.get(traffic, ())]
                self.ages[traffic] = [0, *older][:depth] if traffic in demand.traffic else older
        self.follows_tensor_copy |= "TENSOR_CNT" in demand.desc.flags

    def _join(self, claims: Claims) -> None:
        for queue, claim in claims:
            listed = self.queues.setdefault(queue, [])
            listed.insert(0, claim)
            if len(listed) > self.counters.largest(self.counters.counter_of[queue]):
                listed[-2:] = [listed[-2] | listed[-1]]  # no wait tells these apart
            if queue < Queue.CORE:
                self._claimed |= claim
            else:
                self._in_pipe[queue] |= claim
