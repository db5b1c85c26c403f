"""Check that an access which had finished before an event still has, on every path.

Each access is followed through both functions at once, with its *age* in each: how many accesses
have joined its queue since. So the copy of this iteration is told from that of the last one.
"""

from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import accumulate
from typing import Final, NamedTuple

from mirtools.check.effects import GLOBAL, LDS, ORDERED, SCRATCH, WAIT, access_of
from mirtools.check.events import Pairing
from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, quote, refuted
from mirtools.check.program import Block, Program
from mirtools.mir import MachineInstr
from mirtools.target import InstrDesc, Target
from mirtools.target.counters import MEMORY_QUEUES, Queue, is_copy, is_flat
from mirtools.target.sync import SYNC, Sync, Traffic, queue_of, traffic_of

# No wait can tell an older access from one of this age.
_OLDEST: Final = 64
# The ages of an access that has finished, and of one that a wait was there for.
_FINISHED: Final = _OLDEST + 1
_AWAITED: Final = _OLDEST + 2
_NEVER: Final = 1 << 30
# Nothing outside the wave can tell what was in flight at these.
_PRIVATE = ("S_SET", "S_GETPC", "S_NOP", "V_NOP", "S_DENORM", "S_ROUND", "LIFETIME_", "SI_", SYNC)
# Scratch and global stores may or may not finish in one order, so both are followed.
_ANY_STORE: Final = "any store"
_SYNCHRONISES, _END, _IN_LDS, _IN_VECTOR_MEMORY, _SCALAR, _COPY, _FLAT = range(7)


class Role(NamedTuple):
    """All that decides whether one event needs another to have finished."""

    path: int
    spaces: int = 0
    written: int = 0


class Followed(NamedTuple):
    """An access, and one queue that it joins in each function."""

    instr: MachineInstr | None  # in the rewrite; None for what the caller left in flight
    role: Role
    old_queue: Hashable
    new_queue: Hashable


InFlight = tuple[Followed, int, int]  # with its age before and after the rewrite


@cache
def _needs(event: Role, access: Role, is_awaited: bool) -> bool:
    """A store may release what came before it, so it needs what hardware does not order."""
    if event.path == _END:
        return bool(access.written & GLOBAL)
    if _SYNCHRONISES in (event.path, access.path) or is_awaited:
        return True
    if event.path == _IN_LDS and access.path in (_IN_LDS, _SCALAR):
        return False
    if event.written:
        return True
    is_ordered = event.path == access.path == _IN_VECTOR_MEMORY
    return bool(access.written & event.spaces) and not is_ordered


def _role_of(instr: MachineInstr, target: Target) -> Role | None:
    desc = target.desc(instr)
    flags = desc.flags
    if desc.name.startswith("S_ENDPGM"):
        return Role(_END)
    if "Call" in flags or "Return" in flags or any(op.is_ordered for op in instr.memory_operands):
        return Role(_SYNCHRONISES)
    if desc.name.startswith(_PRIVATE) or "PREFETCH" in desc.name or "Branch" in flags:
        return None
    if "SideEffects" in flags or desc.name.startswith("INLINEASM"):
        return None if "VALU" in flags else Role(_SYNCHRONISES)
    if "MayLoad" not in flags and "MayStore" not in flags:
        return None
    if "FlatScratch" in flags and not is_copy(desc):
        return None
    effect = access_of(instr, desc, target.hardware)
    if effect.kind == ORDERED:
        return Role(_SYNCHRONISES)
    return Role(_path_of(desc), effect.spaces & ~SCRATCH, effect.written & (LDS | GLOBAL))


def _path_of(desc: InstrDesc) -> int:
    if is_copy(desc) or is_flat(desc):
        return _FLAT if is_flat(desc) else _COPY
    return _IN_LDS if "DS" in desc.flags else _SCALAR if "SMRD" in desc.flags else _IN_VECTOR_MEMORY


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
        if age >= _FINISHED:
            return 0, age == _AWAITED
        reaches, positions = self._waits.get(queue, ((), ()))
        at = bisect_left(reaches, -age)
        return (positions[at], reaches[at] == -age) if at < len(reaches) else (_NEVER, False)


class BlockPair:
    def __init__(
        self, execution: Execution, place: int, pairing: Pairing, queues: list[Queues]
    ) -> None:
        blocks = [program.blocks[place] for program in execution.programs]
        self._old, self._new = old, new = tuple(map(Timeline, blocks, queues))
        self._targets = [stretch.targets for stretch in blocks[0].stretches]
        self._events: list[tuple[int, int, Role, MachineInstr]] = []
        self._soonest: dict[tuple[Role, bool], list[tuple[int, int]]] = {}
        self.own: list[tuple[InFlight, int]] = []  # each with its old position
        target = queues[0].target
        for was, now in pairing.common():
            role = was.effect.kind != WAIT and was.instr in old.positions
            if not (role and (found := _role_of(was.instr, target))):
                continue
            position = old.positions[was.instr]
            self._events.append((position, new.positions[now.instr], found, now.instr))
            is_call = "Call" in target.desc(was.instr).flags
            first, second = (
                side.every() if is_call else side.joined(event.instr)
                for side, event in zip(queues, (was, now), strict=True)
            )
            for queue in (queue for queue in first if queue in second):
                access = Followed(now.instr, found, first[queue], second[queue])
                ages = old.ages[was.instr, first[queue]], new.ages[now.instr, second[queue]]
                self.own.append(((access, *ages), position))
        self._events.sort(key=lambda event: event[0])
        self._positions = [event[0] for event in self._events]

    def follow(self, state: InFlight, start: int) -> MachineInstr | list[tuple[int, InFlight]]:
        """An event that now comes too early, or else the state on each edge where it matters."""
        access, old_age, new_age = state
        was, is_awaited = self._old.finish(access.old_queue, old_age)
        now, _ = self._new.finish(access.new_queue, new_age)
        is_awaited &= bool(access.role.written)
        if was < _NEVER:
            soonest, at = self._soonest_for(access.role, is_awaited)[bisect(self._positions, was)]
            if soonest < now:
                return self._events[at][3]
        leaving = []
        for targets, (old_end, old_issued), (new_end, new_issued) in zip(
            self._targets, self._old.ends, self._new.ends, strict=False
        ):
            if start <= old_end and now > new_end:
                age = min(old_age + old_issued[access.old_queue], _OLDEST)
                age = age if was > old_end else _AWAITED if is_awaited else _FINISHED
                aged = access, age, min(new_age + new_issued[access.new_queue], _OLDEST)
                leaving += [(target, aged) for target in targets]
        return leaving

    def _soonest_for(self, access: Role, is_awaited: bool) -> list[tuple[int, int]]:
        """From each event on in the old order, the first in the new that needs such an access."""
        if (access, is_awaited) not in self._soonest:
            needing = [
                (position if _needs(role, access, is_awaited) else _NEVER, at)
                for at, (_, position, role, _) in enumerate(self._events)
            ]
            minima = list(accumulate(reversed(needing), min, initial=(_NEVER, 0)))
            self._soonest[access, is_awaited] = minima[::-1]
        return self._soonest[access, is_awaited]


def compare_completion(execution: Execution, pairings: dict[int, Pairing]) -> Iterator[Finding]:
    before = execution.programs[0]
    if not any(opcode.startswith(("S_WAIT", SYNC)) for opcode in before.opcodes):
        return
    queues = [Queues(program) for program in execution.programs]
    blocks = {
        place: BlockPair(execution, place, pairing, queues) for place, pairing in pairings.items()
    }
    work = [(place, *own) for place, block in blocks.items() for own in block.own][::-1]
    if not before.is_kernel:
        old, new = (side.every() for side in queues)
        callers = [Followed(None, Role(_SYNCHRONISES), old[q], new[q]) for q in old if q in new]
        work += [(0, (access, 0, 0), 0) for access in callers]
    seen: dict[tuple[int, Followed], list[tuple[int, int]]] = {}
    while work:
        place, state, start = work.pop()
        outcome = blocks[place].follow(state, start)
        if isinstance(outcome, MachineInstr):
            late = quote(state[0].instr) if state[0].instr else "an access of the caller's"
            yield refuted(f"without a wait, {quote(outcome)} may now come before the end of {late}")
            return
        for target, (access, was, now) in outcome:
            # An access that was older and is now younger shows every fault that this one would.
            known = seen.setdefault((target, access), [])
            if not any(old >= was and new <= now for old, new in known):
                known.append((was, now))
                work.append((target, (access, was, now), 0))
