"""Guess the orders into which llc's second scheduler may put a block once it has its registers.

That scheduler hoists loads and interleaves independent chains, which can double the switches of
one allocation and halve those of another. Two plain list schedules bracket what it does.
"""

import heapq
from collections.abc import Iterator, Mapping
from functools import cache

from mirtools.passes.affinity.ranges import Value
from mirtools.passes.affinity.stream import DST, Access
from mirtools.passes.vgpr_encoding.demands import FREE
from mirtools.target.opcodes import InstrDesc

# Rounded from LLVM 22's scheduling model; the first flag that fits counts.
_LATENCIES = {"DS": 20, "VMEM": 80, "IsWMMA": 8, "TRANS": 7}
_VALU_LATENCY = 5
_MEMORY = ("MayLoad", "MayStore")

# For each access, the later ones that must wait for it, and for how long.
_Successors = list[dict[int, int]]


def likely_orders(accesses: list[Access], first: Mapping[Value, int]) -> list[list[Access]]:
    """Of the ready instructions, one order takes the earliest and one the most critical."""
    by_place: list[Access] = []
    by_height: list[Access] = []
    for region in _regions(accesses):
        successors = _dependences(region, first)
        heights = [0] * len(region)
        for place in reversed(range(len(region))):
            paths = (heights[later] + wait for later, wait in successors[place].items())
            heights[place] = max(paths, default=0)
        by_place += (region[place] for place in _schedule(region, successors, [0] * len(region)))
        by_height += (region[place] for place in _schedule(region, successors, heights))
    return [by_place, by_height]


def _regions(accesses: list[Access]) -> Iterator[list[Access]]:
    region: list[Access] = []
    for access in accesses:
        if access.demand != FREE:
            yield from (region, [access])
            region = []
        elif access.slots or _is_barrier(access.desc):
            region.append(access)
    yield region


def _dependences(region: list[Access], first: Mapping[Value, int]) -> _Successors:
    successors: _Successors = [{} for _ in region]
    writers: dict[int, int] = {}
    readers: dict[int, list[int]] = {}
    barrier, accessed = None, []
    for place, access in enumerate(region):
        # A barrier holds memory accesses in place, but arithmetic crosses it.
        if _is_barrier(access.desc) or not access.desc.flags.isdisjoint(_MEMORY):
            if barrier is not None:
                successors[barrier][place] = 1
            if access.slots:
                accessed.append(place)
            else:
                for earlier in accessed:
                    successors[earlier][place] = 1
                barrier, accessed = place, []
        for slot, use in enumerate(access.slots):
            if use is None:
                continue
            start = use.register(first)
            for register in range(start, start + use.dwords):
                if (writer := writers.get(register)) is not None:
                    wait = 1 if slot == DST else _latency(region[writer].desc)
                    successors[writer].setdefault(place, wait)
                if slot != DST:
                    readers.setdefault(register, []).append(place)
                    continue
                for reader in readers.pop(register, ()):
                    if reader != place:
                        successors[reader].setdefault(place, 0)
                writers[register] = place
    return successors


def _schedule(
    region: list[Access], successors: _Successors, priorities: list[int]
) -> Iterator[int]:
    """One instruction a cycle, with the others filling the gaps between WMMAs."""
    waiting_for = [0] * len(successors)
    for later in (later for following in successors for later in following):
        waiting_for[later] += 1
    earliest = [0] * len(successors)
    pending = [(0, place) for place, count in enumerate(waiting_for) if not count]
    ready: list[tuple[int, int]] = []
    cycle = matrix_free = 0
    while pending or ready:
        cycle = cycle if ready else max(cycle, pending[0][0])
        while pending and pending[0][0] <= cycle:
            _, place = heapq.heappop(pending)
            heapq.heappush(ready, (-priorities[place], place))
        _, place = heapq.heappop(ready)
        if region[place].desc.is_wmma:
            if cycle < matrix_free:
                heapq.heappush(pending, (matrix_free, place))
                continue
            matrix_free = cycle + _LATENCIES["IsWMMA"]
        yield place
        for later, wait in successors[place].items():
            earliest[later] = max(earliest[later], cycle + wait)
            waiting_for[later] -= 1
            if not waiting_for[later]:
                heapq.heappush(pending, (earliest[later], later))
        cycle += 1


def _is_barrier(desc: InstrDesc) -> bool:
    return desc.name.startswith(("S_BARRIER", "ATOMIC_FENCE"))


@cache
def _latency(desc: InstrDesc) -> int:
    known = (cycles for flag, cycles in _LATENCIES.items() if flag in desc.flags)
    return next(known, _VALU_LATENCY)
