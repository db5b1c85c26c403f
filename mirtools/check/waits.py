"""Check that no register is used while an unfinished access may still write it, or read it again.

A fault is the rewrite's unless the original has it too, with the same access.
"""

from collections.abc import Hashable, Iterator
from typing import Final, NamedTuple

from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, quote, refuted
from mirtools.check.forms import form_of
from mirtools.check.locations import FIRST_VIRTUAL, Location, is_read
from mirtools.check.program import Program
from mirtools.mir import MachineInstr, Reg, RegFlag
from mirtools.target.counters import REPLAY_QUEUES, Queue, ends_replay
from mirtools.target.sync import SYNC

_READ: Final = "may read a register before it is loaded by"
_OVERWRITE: Final = "may write a register that is then overwritten by"
_REPLAY: Final = "may overwrite a register before it is read by"
_SCALAR_REPLAY: Final = "may overwrite a scalar register before it is read by"
_LOAD_REPLAY: Final = "may overwrite the address of"
# The fault of overwriting a scalar and a vector source.
_OVERWRITES = {
    Queue.VECTOR_REPLAY: (_SCALAR_REPLAY, _REPLAY),
    Queue.SCALAR_REPLAY: (_LOAD_REPLAY, _LOAD_REPLAY),
}
_WRITES_IN_ORDER = (Queue.VECTOR, Queue.LDS)  # as llc 22 has it; lint knows of exceptions


class Fault(NamedTuple):
    kind: str
    instr: MachineInstr
    access: MachineInstr


class Pending(NamedTuple):
    """The access that last used a register, and its number in its queue."""

    number: int
    instr: MachineInstr


class InFlight:
    """The registers that unfinished accesses write; in a replay queue, those that they read."""

    def __init__(self) -> None:
        self.issued: dict[Queue, int] = {}
        self.pending: dict[Queue, dict[Location, Pending]] = {}

    def issue(self, queue: Queue, registers: list[Location], instr: MachineInstr) -> None:
        self.issued[queue] = number = self.issued.get(queue, 0) + 1
        if registers:
            new = dict.fromkeys(registers, Pending(number, instr))
            self.pending.setdefault(queue, {}).update(new)

    def wait(self, queue: Queue, count: int) -> None:
        pending, done = self.pending.pop(queue, {}), self.issued.get(queue, 0) - count
        if left := count and {at: item for at, item in pending.items() if item.number > done}:
            self.pending[queue] = left
        replayed = self.pending.get(Queue.VECTOR_REPLAY)
        if not replayed or queue not in (Queue.VECTOR, Queue.STORES):
            return
        # An access that has finished has read its address, and so have those before it.
        finished = {item.instr for item in pending.values() if item.number <= done}
        read = [
            number
            for number, instr in replayed.values()
            if instr in finished or (not count and _returns(instr) == (queue == Queue.VECTOR))
        ]
        if read:
            self.wait(Queue.VECTOR_REPLAY, self.issued[Queue.VECTOR_REPLAY] - max(read))

    def absorb(self, other: "InFlight") -> bool:
        """Assume the worse of the two. True if that is worse than before."""
        changed = False
        for queue, theirs in other.pending.items():
            shift = self.issued.setdefault(queue, 0) - other.issued[queue]
            mine = self.pending.setdefault(queue, {})
            for register, (number, instr) in theirs.items():
                if register not in mine or mine[register].number < number + shift:
                    mine[register], changed = Pending(number + shift, instr), True
        return changed


def compare_waits(execution: Execution) -> Iterator[Finding]:
    before, after = execution.programs
    rules = before.rules
    if rules.waits_come_later or (_awaits_lowering(after) and not rules.is_final):
        return
    # In assembly, lint knows whether and when accesses are replayed.
    faults = dict.fromkeys(_faults(after, replays=not rules.is_final))
    if not faults:
        return
    inherited = list(dict.fromkeys(_faults(before, replays=not rules.is_final)))
    is_unwaited = not any(opcode.startswith("S_WAIT") for opcode in before.opcodes | after.opcodes)
    if is_unwaited and not rules.is_final and any(fault.kind == _READ for fault in inherited):
        return  # neither can run until llc has inserted its waits
    identities = {
        instr: value
        for traces in execution.traces.values()
        for trace in traces
        for _, _, value, instr in trace.computed
    }

    def name(fault: Fault) -> Hashable:
        access = identities.get(fault.access, fault.access.opcode)
        if fault.kind not in (_READ, _OVERWRITE):
            # Code that protects no address is not meant to be replayed.
            return fault.kind, "S_WAIT_XCNT" in before.opcodes and access
        user = form_of(before.locations.target.desc(fault.instr)).name
        return (fault.kind, access, user) if rules.is_final else access

    tolerated = set(map(name, inherited))
    for fault in faults:
        if name(fault) not in tolerated:
            kind, instr, access = fault
            yield refuted(f"without a wait, {quote(instr)} {kind} {quote(access)}")
            return


def _awaits_lowering(program: Program) -> bool:
    """Whether it holds something that only a later insertion of waits removes."""
    if any(name.endswith("_soft") or name in (SYNC, "ATOMIC_FENCE") for name in program.opcodes):
        return True
    return any(result >= FIRST_VIRTUAL for step in program.steps() for result in step.results)


def _returns(instr: MachineInstr) -> bool:
    return any(not result.is_implicit for result in instr.defs())


def _faults(program: Program, replays: bool) -> Iterator[Fault]:
    entering = {0: InFlight()}
    pending = {0}
    while pending:
        pending.remove(place := min(pending))
        in_flight = InFlight()
        in_flight.absorb(entering[place])
        for stretch in program.blocks[place].stretches:
            for instr in stretch.code:
                yield from _run(instr, program, in_flight, replays)
            for target in stretch.targets:
                is_new = target not in entering
                if entering.setdefault(target, InFlight()).absorb(in_flight) or is_new:
                    pending.add(target)


def _run(instr: MachineInstr, program: Program, in_flight: InFlight, replays: bool) -> list[Fault]:
    target = program.locations.target
    desc, counters = target.desc(instr), target.hardware.counters
    if instr.opcode.startswith("S_WAIT"):
        for queue, count in counters.left_in_flight(instr).items():
            in_flight.wait(queue, count)
        return []
    own = counters.joined(desc)
    if "Meta" in desc.flags or not (own or in_flight.pending):
        return []
    if instr.opcode == "S_BARRIER_WAIT":  # it ends the signal that was to set SCC
        results = in_flight.pending.get(Queue.SCALAR, {})
        for at in [at for at, item in results.items() if "ISFIRST" in item.instr.opcode]:
            del results[at]
    replay = counters.replay_queue(desc) if replays else None
    if replays and (replay or ends_replay(desc)):
        for queue in REPLAY_QUEUES:
            if queue != replay:
                in_flight.wait(queue, 0)
    reads, writes = _registers(instr, program)
    faults = []
    for queue, pending in in_flight.pending.items():
        if queue not in REPLAY_QUEUES and not pending.keys().isdisjoint(reads):
            faults += [Fault(_READ, instr, pending[at].instr) for at in reads if at in pending]
        is_ordered = queue in own and queue in _WRITES_IN_ORDER and len(own) == 1
        if not (is_ordered or queue == replay or pending.keys().isdisjoint(writes)):
            kinds = _OVERWRITES.get(queue, (_OVERWRITE, _OVERWRITE))
            written = filter(pending.__contains__, writes)
            faults += [Fault(kinds[at & 1], instr, pending[at].instr) for at in written]
    for queue in own:
        in_flight.issue(queue, writes, instr)
    if replay:
        in_flight.issue(replay, reads, instr)
    if "Call" in desc.flags:
        in_flight.pending.clear()  # the callee waits
    return faults


def _registers(instr: MachineInstr, program: Program) -> tuple[list[Location], list[Location]]:
    is_indexed = "MOVREL" in instr.opcode or "indirect" in instr.opcode
    reads: list[Location] = []
    writes: list[Location] = []
    for op in instr.operands:
        if type(op) is not Reg or op.name.endswith("cnt") or op.name.startswith("$sgpr_null"):
            continue
        if is_indexed or not (op.flags & RegFlag.IMPLICIT and "gpr" in op.name):
            if op.flags & RegFlag.DEF:
                writes += program.builder.place(op).dwords
            elif is_read(op):
                reads += program.builder.place(op).dwords
    return reads, writes
