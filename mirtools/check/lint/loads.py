"""Check that each load is waited for before its register is read or overwritten, on every path."""

import heapq
from collections.abc import Iterator
from itertools import zip_longest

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
from mirtools.mir import MachineInstr
from mirtools.target.issued import Issued, IssuedCode, register_set, spell_registers

# For each queue, newest first, the registers that its accesses in flight may be loading.
_InFlight = list[list[int]]

# No wait tells apart the accesses that are older than this, so they share the last entry.
_DEPTH = 64


def check_loads(code: IssuedCode) -> Iterator[Fault]:
    entries: dict[int, _InFlight] = {0: [[] for _ in QUEUES]} if code.blocks else {}
    faults: dict[int, list[tuple[Issued, int, int, _InFlight]]] = {}
    pending = list(entries)
    while pending:
        place = heapq.heappop(pending)
        flight = _Flight(entries[place], code.target.cpu)
        faults[place] = flight.run(code.blocks[place])
        for successor in code.successors[place]:
            known = entries.get(successor)
            joined = _join(known or flight.queues, flight.queues)
            if joined != known:
                entries[successor] = joined
                if successor not in pending:
                    heapq.heappush(pending, successor)
    reported: set[tuple[MachineInstr | None, int]] = set()
    for place in sorted(faults):
        for item, queue, registers, queues in faults[place]:
            fault = _describe(code, place, item, queue, registers, queues)
            if (fault.cause, place) not in reported:
                reported.add((fault.cause, place))
                yield fault


def _join(first: _InFlight, second: _InFlight) -> _InFlight:
    return [
        [one | other for one, other in zip_longest(*pair, fillvalue=0)]
        for pair in zip(first, second, strict=True)
    ]


class _Flight:
    """The loads in flight at a point of a block."""

    def __init__(self, entry: _InFlight, cpu: str) -> None:
        self.queues = [list(queue) for queue in entry]
        self.cpu = cpu

    def run(self, block: list[Issued]) -> list[tuple[Issued, int, int, _InFlight]]:
        """Each instruction that comes too soon, with the queue, the registers and the state."""
        early = []
        loading = self._loading()
        for item in block:
            desc = item.desc
            if (item.reads | item.writes) & loading and not desc.is_unknown:
                for queue in QUEUES:
                    if registers := self._needed(item, queue) & _union(self.queues[queue]):
                        early.append((item, queue, registers, _join(self.queues, self.queues)))
                        break
            if joined := queues_of(desc, self.cpu):
                loading |= item.writes
                for queue in joined:
                    accesses = self.queues[queue]
                    accesses.insert(0, item.writes)
                    if len(accesses) > _DEPTH:
                        accesses[-2:] = [accesses[-2] | accesses[-1]]
            elif is_wait(desc):
                for queue, count in left_in_flight(item, self.cpu).items():
                    del self.queues[queue][count:]
                loading = self._loading()
        return early

    def _loading(self) -> int:
        return _union([_union(accesses) for accesses in self.queues])

    def _needed(self, item: Issued, queue: int) -> int:
        """The registers that must not be loading in a queue when an instruction issues."""
        writes_in_order = queue == LDS or (queue == VECTOR and self.cpu == "gfx950")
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


def _describe(
    code: IssuedCode, place: int, item: Issued, queue: int, registers: int, queues: _InFlight
) -> Fault:
    cpu = code.target.cpu
    age = next(age for age, loaded in enumerate(queues[queue]) if loaded & registers)
    registers &= queues[queue][age]
    load = _nearest_load(code, place, item, queue, registers)
    verb = "reads" if item.reads & registers else "overwrites"
    message = (
        f"{verb} {spell_registers(registers)} while a load of it may be in flight; "
        f"wait for {COUNTER_NAMES[cpu][queue]} {0 if queue == SCALAR else age} first"
    )
    # The compiler may have known which memory a flat address is in, and so which wait it needs.
    if not all(_union(queues[other]) & registers for other in queues_of(load.desc, cpu)):
        message += ", unless the flat address is never in that memory"
        return Fault("warning", "load-wait", item.instr, message, load.instr)
    return Fault("error", "load-wait", item.instr, message, load.instr)


def _nearest_load(code: IssuedCode, place: int, item: Issued, queue: int, registers: int) -> Issued:
    """Search backwards, breadth first, for a load of the registers."""
    block = code.blocks[place]
    stretches = [(place, block[: block.index(item)])]
    seen = set()
    for current, items in stretches:
        for earlier in reversed(items):
            if earlier.writes & registers and queue in queues_of(earlier.desc, code.target.cpu):
                return earlier
        for source in code.predecessors[current]:
            if source not in seen:
                seen.add(source)
                stretches.append((source, code.blocks[source]))
    raise AssertionError("a register in flight has a load")
