"""Check that an access which had finished before an event still has, on every path.

Each access is followed through both functions at once, with its age in each. So the copy of this
iteration is told from that of the last one.
"""

from bisect import bisect
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import accumulate, chain
from typing import NamedTuple

from mirtools.check.addresses import Addresses
from mirtools.check.effects import GLOBAL, LDS, ORDERED, SCRATCH, WAIT, access_of
from mirtools.check.events import Pairing
from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, quote, refuted
from mirtools.check.machine import Event
from mirtools.check.program import Block
from mirtools.check.timeline import AWAITED, FINISHED, NEVER, OLDEST, Queues, Timeline
from mirtools.mir import MachineInstr
from mirtools.target import InstrDesc, Target
from mirtools.target.counters import Queue, is_copy, is_flat
from mirtools.target.footprint import Footprint
from mirtools.target.sync import SYNC
from mirtools.target.unstated import may_load_flag

# Nothing outside the wave can tell what was in flight at these.
_PRIVATE = ("S_SET", "S_GETPC", "S_NOP", "V_NOP", "S_DENORM", "S_ROUND", "LIFETIME_", "SI_", SYNC)
_IDLE = ("S_WAIT", "S_NOP", "S_DELAY_ALU", "S_CLAUSE", "S_SET_VGPR_MSB", "SCHED_", SYNC)
_SYNCHRONISES, _END, _IN_LDS, _IN_VECTOR_MEMORY, _SCALAR, _COPY, _FLAT = range(7)


class Role(NamedTuple):
    """All that decides whether one event needs another to have finished."""

    path: int
    spaces: int = 0
    written: int = 0


class Followed(NamedTuple):
    """An access, and one queue that it joins in each function."""

    event: Event | None  # in the rewrite; None for what the caller left in flight
    role: Role
    old_queue: Hashable
    new_queue: Hashable


_COPY_TO_LDS, _LDS_READ = Role(_COPY, LDS | GLOBAL, LDS), Role(_IN_LDS, LDS)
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


class Paired(NamedTuple):
    """An event of both functions, with its position in each."""

    old: int
    new: int
    role: Role
    event: Event


class BlockPair:
    def __init__(
        self, blocks: list[Block], pairing: Pairing, queues: list[Queues], addresses: Addresses
    ) -> None:
        self._old, self._new = old, new = tuple(map(Timeline, blocks, queues))
        self._targets = [stretch.targets for stretch in blocks[0].stretches]
        self._addresses = addresses
        self._events: list[Paired] = []
        self._soonest: dict[tuple[Role, bool], list[int]] = {}
        self.own: list[tuple[InFlight, int]] = []  # each with its old position
        target = queues[0].target
        acquires = set(_acquires(blocks[0], queues[0]))
        for was, now in pairing.common():
            if was.effect.kind == WAIT or was.instr not in old.positions:
                continue
            if not (role := _role_of(was.instr, target)):
                continue
            position = old.positions[was.instr]
            self._events.append(Paired(position, new.positions[now.instr], role, now))
            is_call = "Call" in target.desc(was.instr).flags
            first, second = (
                side.every() if is_call else side.joined(event.instr)
                for side, event in zip(queues, (was, now), strict=True)
            )
            role = Role(_SYNCHRONISES) if was.instr in acquires else role
            for queue in (queue for queue in first if queue in second):
                access = Followed(now, role, first[queue], second[queue])
                ages = old.ages[was.instr, first[queue]], new.ages[now.instr, second[queue]]
                self.own.append(((access, *ages), position))
        self._events.sort(key=lambda paired: paired.old)
        self._positions = [paired.old for paired in self._events]

    def follow(self, state: InFlight, start: int) -> MachineInstr | list[tuple[int, InFlight]]:
        """An event that now comes too early, or else the state on each edge where it matters."""
        access, old_age, new_age = state
        was, is_awaited = self._old.finish(access.old_queue, old_age)
        now, _ = self._new.finish(access.new_queue, new_age)
        # Only LDS accesses, stores and barriers can tell whether a copy to LDS has finished.
        is_awaited &= bool(access.role.written) and access.role != _COPY_TO_LDS
        first = bisect(self._positions, was)
        if was < NEVER and self._soonest_for(access.role, is_awaited)[first] < now:
            for _, position, role, event in self._events[first:]:
                is_early = position < now and _needs(role, access.role, is_awaited)
                if is_early and not self._is_elsewhere(access, role, event, is_same_run=start > 0):
                    return event.instr
        leaving = []
        for targets, (old_end, old_issued), (new_end, new_issued) in zip(
            self._targets, self._old.ends, self._new.ends, strict=True
        ):
            if start <= old_end and now > new_end:
                age = min(old_age + old_issued[access.old_queue], OLDEST)
                age = age if was > old_end else AWAITED if is_awaited else FINISHED
                aged = access, age, min(new_age + new_issued[access.new_queue], OLDEST)
                leaving += [(target, aged) for target in targets]
        return leaving

    def _is_elsewhere(self, access: Followed, role: Role, event: Event, is_same_run: bool) -> bool:
        """Whether a read of LDS or a copy to it has no part in what a copy, or the other, does."""
        is_between = _COPY_TO_LDS in (role, access.role) and role in (_COPY_TO_LDS, _LDS_READ)
        if not (is_between and access.event and access.role.path in (_COPY, _IN_LDS)):
            return False
        return self._addresses.are_apart(access.event, event, is_same_run)

    def _soonest_for(self, access: Role, is_awaited: bool) -> list[int]:
        """From each event on in the old order, the first in the new that needs such an access."""
        if (access, is_awaited) not in self._soonest:
            needing = [
                paired.new if _needs(paired.role, access, is_awaited) else NEVER
                for paired in reversed(self._events)
            ]
            self._soonest[access, is_awaited] = list(accumulate(needing, min, initial=NEVER))[::-1]
        return self._soonest[access, is_awaited]


def _acquires(block: Block, queues: Queues) -> Iterator[MachineInstr]:
    """Small loads with a wait for 0 at once, or with one that only a later load can explain."""
    target = queues.target
    counters = target.hardware.counters
    code = [instr for stretch in block.stretches for instr in stretch.code]
    flying: dict[MachineInstr, set[Queue]] = {}
    flags: list[MachineInstr] = []  # that no wait has yet counted
    for at, instr in enumerate(code):
        if joined := counters.joined(desc := target.desc(instr)):
            flying[instr] = set(joined)
            flags += [instr] * may_load_flag(desc)
        elif flying and instr.opcode.startswith("S_WAIT"):
            left = counters.left_in_flight(instr)
            empty = {queue for queue, count in left.items() if not count}
            ended = [access for access, own in flying.items() if own & empty]
            if acquired := [load for load in flags if flying[load] <= empty]:
                is_early = _is_for_a_load(code[at + 1 :], ended, target)
                yield from (load for load in acquired if is_early or load is code[at - 1])
            flags = [load for load in flags if flying[load].isdisjoint(left)]
            flying = {access: own for access, own in flying.items() if not own & empty}


def _is_for_a_load(rest: list[MachineInstr], ended: list[MachineInstr], target: Target) -> bool:
    """Whether the instruction after a wait needs nothing from it, and the next effect is a load."""
    working = (instr for instr in rest if not instr.opcode.startswith(_IDLE))
    if not (following := next(working, None)):
        return False
    reads, writes = Footprint.of(following)
    if any(Footprint.of(access).writes & (reads | writes) for access in ended):
        return False
    for desc in map(target.desc, chain([following], working)):
        is_access = bool(target.hardware.counters.joined(desc))
        if is_access or "SideEffects" in desc.flags:
            return is_access and desc.num_defs > 0
    return False


def compare_completion(
    execution: Execution, pairings: dict[int, Pairing], addresses: Addresses
) -> Iterator[Finding]:
    before = execution.programs[0]
    if not any(opcode.startswith(("S_WAIT", SYNC)) for opcode in before.opcodes):
        return
    queues = [Queues(program) for program in execution.programs]
    blocks = {
        place: BlockPair(
            [side.blocks[place] for side in execution.programs], own, queues, addresses
        )
        for place, own in pairings.items()
    }
    work = [(place, *own) for place, block in blocks.items() for own in block.own][::-1]
    if not before.is_kernel:
        old, new = (side.every() for side in queues)
        callers = [Followed(None, Role(_SYNCHRONISES), old[q], new[q]) for q in old if q in new]
        work += [(0, (access, 0, 0), 0) for access in callers]
    has_copies = any(is_copy(queues[0].target.opcode(opcode)) for opcode in before.opcodes)
    seen: dict[Hashable, list[tuple[int, int]]] = {}
    while work:
        place, state, start = work.pop()
        outcome = blocks[place].follow(state, start)
        if isinstance(outcome, MachineInstr):
            late = quote(event.instr) if (event := state[0].event) else "an access of the caller's"
            yield refuted(f"without a wait, {quote(outcome)} may now come before the end of {late}")
            return
        for target, (access, was, now) in outcome:
            # Outside its block only a copy or an LDS access is told from others of its role.
            is_placed = access.event and access.role.spaces & LDS and has_copies
            name = access.event and is_placed and access.event.identity
            # An access that was older and is now younger shows every fault that this one would.
            known = seen.setdefault((target, name, access[1:]), [])
            if not any(old >= was and new <= now for old, new in known):
                known.append((was, now))
                work.append((target, (access, was, now), 0))
