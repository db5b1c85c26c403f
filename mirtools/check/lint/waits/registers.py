"""A register is touched while an instruction in flight still needs it."""

from typing import Final

from mirtools.check.lint.findings import Fault, Severity
from mirtools.check.lint.waits.pending import Pending, Ticket
from mirtools.target.counters import MEMORY_QUEUES, PIPES, REPLAY_QUEUES, Queue, is_copy
from mirtools.target.footprint import MODE, VECTOR_REGISTERS, register_set, spell_registers
from mirtools.target.issued import Issued

_KEPT_HALVES: Final = ("vdst_in", "vdata_in", "in")


def register_fault(item: Issued, pending: Pending, excused: dict[str, int]) -> Fault | None:
    """`excused` has, for each queue, the last ticket that an earlier finding's wait would end."""
    if item.desc.is_unknown:
        return None
    touched = (item.reads | item.writes) & ~MODE
    is_access = "VMEM" in item.desc.flags or "DS" in item.desc.flags
    fault = None
    for queue in sorted(pending.tickets):
        if not touched & pending.touched[queue] or (queue in PIPES and not is_access):
            continue
        clashes = [
            (ticket, shared)
            for ticket in pending.tickets[queue].values()
            if (shared := _shared(item, ticket.item, queue, pending))
        ]
        if not clashes:
            continue
        ticket, shared = max(clashes, key=lambda clash: clash[0].number)
        if queue in REPLAY_QUEUES and pending.counters.replay_queue(item.desc):
            if queue == Queue.VECTOR_REPLAY:  # addresses translate in order
                pending.drain(queue, pending.count_for(queue, ticket))
            if not queue == pending.counters.replay_queue(item.desc) == Queue.SCALAR_REPLAY:
                continue
        if ticket.number > excused.get(queue.name, -(1 << 30)):
            excused[queue.name] = ticket.number
            fault = fault or _describe(item, ticket, queue, shared, pending)
    return fault


def _shared(item: Issued, earlier: Issued, queue: Queue, pending: Pending) -> int:
    """The registers that `item` may not touch while `earlier` is in this queue."""
    if queue in REPLAY_QUEUES:
        return item.writes & earlier.reads & ~MODE
    if queue in PIPES:
        shared = (item.reads | item.writes) & earlier.writes | item.writes & earlier.reads
        return shared & VECTOR_REGISTERS
    if queue not in MEMORY_QUEUES:
        return item.writes & earlier.reads & VECTOR_REGISTERS
    counters = pending.counters
    if any(queue in counters.writes_after.get(own, ()) for own in counters.joined(item.desc)[:1]):
        return _sources(item) & earlier.writes
    return (item.reads | item.writes) & earlier.writes


def _sources(load: Issued) -> int:
    """Where loads write in order, one may overwrite another's result, or half of it."""
    kept = () if "IsAtomicRet" in load.desc.flags else _KEPT_HALVES
    sources = 0
    for declared, operand in zip(load.desc.operands, load.instr.operands, strict=False):
        if declared.name not in kept and getattr(operand, "is_use", False):
            sources |= register_set(getattr(operand, "name", ""))
    return sources


def _describe(item: Issued, ticket: Ticket, queue: Queue, shared: int, pending: Pending) -> Fault:
    earlier, counters = ticket.item, pending.counters
    severity: Severity = "error"
    read = item.reads & shared & earlier.writes
    what = f"reads {spell_registers(read)}" if read else f"overwrites {spell_registers(shared)}"
    advice = f"wait for {counters.counter_of[queue]} {pending.count_for(queue, ticket)} first"
    if queue in MEMORY_QUEUES:
        rule, reason = "load-wait", "a load of it may be in flight"
        # The compiler may have known which memory a flat address is in, and so which wait it needs.
        queues = counters.joined(earlier.desc)
        if any(earlier.instr not in pending.tickets.get(one, ()) for one in queues):
            severity = "warning"
            advice += ", unless the flat address is never in that memory"
    elif queue in REPLAY_QUEUES:
        rule, reason = "replay-wait", "an access that reads it may still be replayed"
    else:
        rule = "copy-wait" if is_copy(item.desc) or is_copy(earlier.desc) else "expert-wait"
        who = "a VALU instruction" if queue in PIPES else "an access"
        reason = f"{who} may not have {'written' if shared & earlier.writes else 'read'} it yet"
    return Fault(severity, rule, item.instr, f"{what} while {reason}; {advice}", earlier.instr)
