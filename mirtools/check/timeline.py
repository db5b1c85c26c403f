"""When the accesses of a block finish. An access's *age* counts those behind it in its queue."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable
from typing import Final

from mirtools.check.program import Block, Program
from mirtools.mir import MachineInstr
from mirtools.target.counters import MEMORY_QUEUES, Queue
from mirtools.target.sync import SYNC, Sync, Traffic, queue_of, traffic_of

# No wait can tell an older access from one of this age.
OLDEST: Final = 64
# The ages of an access that has finished, and of one that a wait was there for.
FINISHED: Final = OLDEST + 1
AWAITED: Final = OLDEST + 2
NEVER: Final = 1 << 30
# Scratch and global stores may or may not finish in one order, so both are followed.
_ANY_STORE: Final = "any store"


class Queues:
    """How one function counts accesses: as hardware does, or by traffic if it has a `SYNC`."""

    def __init__(self, program: Program) -> None:
        self.target = program.locations.target
        self._counters = counters = self.target.hardware.counters
        self._is_lifted = SYNC in program.opcodes
        self._function = program.function
        self._parts: dict[Hashable, list[Hashable]] = {
            queue: [part for part in Traffic if queue_of(part, counters) == queue]
            if self._is_lifted
            else [queue]
            for queue in MEMORY_QUEUES
            if queue in counters.counter_of
        }
        if Queue.STORES in self._parts and not self._is_lifted:
            self._parts[Queue.STORES].append(_ANY_STORE)
        self._joined: dict[str, dict[Hashable, Hashable]] = {}

    def joined(self, instr: MachineInstr) -> dict[Hashable, Hashable]:
        """For each queue of hardware's that an instruction joins, the one that it counts in."""
        if instr.opcode not in self._joined:
            desc, counters = self.target.desc(instr), self._counters
            self._joined[instr.opcode] = (
                {queue_of(part, counters): part for part in traffic_of(desc, counters)}
                if self._is_lifted
                else {queue: queue for queue in counters.joined(desc)}
            )
            if not self._is_lifted and {Queue.STORES, Queue.SCRATCH_STORES} & {
                *counters.joined(desc)
            }:
                self._joined[instr.opcode][_ANY_STORE] = _ANY_STORE
        return self._joined[instr.opcode]

    def every(self) -> dict[Hashable, Hashable]:
        """The same for a callee or a caller, which may leave any access in flight."""
        return {queue: parts[0] for queue, parts in self._parts.items() if parts}

    def limits(self, instr: MachineInstr) -> list[tuple[Hashable, int]]:
        if instr.opcode == SYNC:
            return list(Sync.of(instr).counts.items())
        left = self._counters.left_in_flight(instr).items()
        return [(part, count) for queue, count in left for part in self._parts.get(queue, ())]


class Timeline:
    """The accesses and waits of a block. Ages are as at its top, so its own are negative."""

    def __init__(self, block: Block, queues: Queues) -> None:
        self.positions: dict[MachineInstr, int] = {}
        self.ages: dict[tuple[MachineInstr, Hashable], int] = {}
        self.ends: list[tuple[int, Counter[Hashable]]] = []  # of each stretch
        # The waits that finish younger accesses than any before them: minus that age, and where.
        self._waits: dict[Hashable, tuple[list[int], list[int]]] = {}
        issued, position = Counter[Hashable](), 0
        for stretch in block.stretches:
            for instr in stretch.code:
                self.positions[instr] = position = position + 1
                for queue in queues.joined(instr).values():
                    issued[queue] += 1
                    self.ages[instr, queue] = -issued[queue]
                if instr.opcode.startswith(("S_WAIT", SYNC)):
                    for queue, count in queues.limits(instr):
                        self._add_wait(queue, issued[queue] - count, position)
                elif "Call" in queues.target.desc(instr).flags:
                    for queue in queues.every().values():
                        issued[queue] += 1
                        self.ages[instr, queue] = -issued[queue]
            self.ends.append((position, issued.copy()))

    def _add_wait(self, queue: Hashable, reach: int, position: int) -> None:
        reaches, positions = self._waits.setdefault(queue, ([], []))
        if not reaches or reach > reaches[-1]:
            reaches.append(reach)
            positions.append(position)

    def finish(self, queue: Hashable, age: int) -> tuple[int, bool]:
        """Where an access finishes, and whether it is the youngest that its wait covers."""
        if age >= FINISHED:
            return 0, age == AWAITED
        reaches, positions = self._waits.get(queue, ((), ()))
        at = bisect_left(reaches, -age)
        return (positions[at], reaches[at] == -age) if at < len(reaches) else (NEVER, False)
