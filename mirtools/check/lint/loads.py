"""Check that each load is waited for before its register is read or overwritten, on every path."""

import heapq
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from mirtools.check.lint.counters import (
    COUNTER_NAMES,
    LDS,
    QUEUES,
    SCALAR,
    VECTOR,
    is_wait,
    left_in_flight,
    queues_of,
)
from mirtools.check.lint.findings import Fault
from mirtools.target import Cpu
from mirtools.target.footprint import register_set, spell_registers
from mirtools.target.issued import Issued, IssuedCode

# For each queue, newest first, the registers that its accesses in flight may be loading.
_InFlight = list[list[int]]

# No wait tells apart the accesses that are older than this, so they share the last entry.
_DEPTH = 64


class _Early(NamedTuple):
    """The instruction at `position` needs `registers` of an access that has `age` newer ones."""

    position: int
    queue: int
    age: int
    registers: int
    queues: tuple[int, ...]  # all in which those registers are in flight


def check_loads(code: IssuedCode) -> Iterator[Fault]:
    entries: dict[int, _InFlight] = {0: [[] for _ in QUEUES]} if code.blocks else {}
    too_early: dict[int, list[_Early]] = {}
    pending = list(entries)
    while pending:
        place = heapq.heappop(pending)
        flight = _Flight(entries[place], code.target.hardware)
        too_early[place] = flight.run(code.blocks[place])
        for successor in code.successors[place]:
            known = entries.get(successor)
            joined = list(map(_join, known or flight.queues, flight.queues))
            if joined != known:
                entries[successor] = joined
                if successor not in pending:
                    heapq.heappush(pending, successor)
    for place in sorted(too_early):
        for early in too_early[place]:
            yield _describe(code, place, early)


def _join(first: list[int], second: list[int]) -> list[int]:
    joined = [one | other for one, other in zip_longest(first, second, fillvalue=0)]
    while joined and not joined[-1]:
        joined.pop()
    return joined


class _Flight:
    """The loads in flight at a point of a block."""

    def __init__(self, entry: _InFlight, cpu: Cpu) -> None:
        self.queues = [list(queue) for queue in entry]
        self.cpu = cpu

    def run(self, block: list[Issued]) -> list[_Early]:
        """The instructions that come too soon, but of those that need one register the first."""
        too_early = []
        loading, reported = self._loading(), 0
        for index, item in enumerate(block):
            desc = item.desc
            touches_load = (item.reads | item.writes) & loading
            if (
                touches_load
                and not desc.is_unknown
                and (early := self._early(index, item, reported))
            ):
                too_early.append(early)
                reported |= self.queues[early.queue][early.age]
            if joined := queues_of(desc, self.cpu):
                loading |= item.writes
                reported &= ~item.writes
                for queue in joined:
                    accesses = self.queues[queue]
                    accesses.insert(0, item.writes)
                    if len(accesses) > _DEPTH:
                        accesses[-2:] = [accesses[-2] | accesses[-1]]
            elif is_wait(desc):
                for queue, count in left_in_flight(item, self.cpu).items():
                    del self.queues[queue][count:]
                loading = self._loading()
        return too_early

    def _early(self, index: int, item: Issued, reported: int) -> _Early | None:
        for queue in QUEUES:
            needed = self._needed(item, queue) & ~reported
            for age, loaded in enumerate(self.queues[queue]):
                if registers := needed & loaded:
                    queues = tuple(one for one in QUEUES if _union(self.queues[one]) & registers)
                    return _Early(index, queue, age, registers, queues)
        return None

    def _loading(self) -> int:
        return _union([_union(accesses) for accesses in self.queues])

    def _needed(self, item: Issued, queue: int) -> int:
        """The registers that must not be loading in a queue when an instruction issues.

        Where loads write in order, one may overwrite another's result, or half of it.
        """
        writes_in_order = queue == LDS or (queue == VECTOR and not self.cpu.has_split_counters)
        if not (writes_in_order and queue in queues_of(item.desc, self.cpu)):
            return item.reads | item.writes
        kept = ("vdst_in", "vdata_in", "in") if "IsAtomicRet" not in item.desc.flags else ()
        needed = 0
        for declared, operand in zip(item.desc.operands, item.instr.operands, strict=False):
            if declared.name not in kept and getattr(operand, "is_use", False):
                needed |= register_set(getattr(operand, "name", ""))
        return needed


def _union(sets: list[int]) -> int:
    union = 0
    for registers in sets:
        union |= registers
    return union


def _describe(code: IssuedCode, place: int, early: _Early) -> Fault:
    cpu, item = code.target.hardware, code.blocks[place][early.position]
    load = _nearest_load(code, place, early)
    verb = "reads" if item.reads & early.registers else "overwrites"
    count = 0 if early.queue == SCALAR else early.age
    message = (
        f"{verb} {spell_registers(early.registers)} while a load of it may be in flight; "
        f"wait for {COUNTER_NAMES[cpu.has_split_counters][early.queue]} {count} first"
    )
    # The compiler may have known which memory a flat address is in, and so which wait it needs.
    if not set(queues_of(load.desc, cpu)) <= set(early.queues):
        message += ", unless the flat address is never in that memory"
        return Fault("warning", "load-wait", item.instr, message, load.instr)
    return Fault("error", "load-wait", item.instr, message, load.instr)


def _nearest_load(code: IssuedCode, place: int, early: _Early) -> Issued:
    """Search backwards, breadth first, for a load of the registers."""
    queue, registers = early.queue, early.registers
    stretches = [(place, code.blocks[place][: early.position])]
    seen = set()
    for current, items in stretches:
        for earlier in reversed(items):
            if earlier.writes & registers and queue in queues_of(
                earlier.desc, code.target.hardware
            ):
                return earlier
        for source in code.predecessors[current]:
            if source not in seen:
                seen.add(source)
                stretches.append((source, code.blocks[source]))
    raise AssertionError("a register in flight has a load")
