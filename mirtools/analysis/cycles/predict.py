"""Charge an instruction for what lowering will put in front of it.

MIR and lifted code lack the counter waits, hazard nops, clauses, mode switches and delays that
cost cycles in final code. This module follows the rules for each closely enough to rank schedules.
What the code already has is not inserted twice. It is compiled, like `machine`.
"""

from typing import Final

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.machine import earliest, switch_mode, valu_slot
from mirtools.analysis.cycles.records import Link, Machine, Op, Progress, Wave
from mirtools.analysis.cycles.rings import bound, completion, push, stall_until, wait_for

DELAY_REACH: Final = 5  # one s_delay_alu serves two instructions this close together
MOST_WRITEBACKS: Final = 14  # the largest count that a va_vdst wait can name


def insert_missing(machine: Machine, wave: Wave, index: int) -> None:
    op, at = machine.ops[index], wave.at
    if op.flags & r.PAIRS:
        _pair(machine, wave, index)
    if op.mode_used:
        _switch_if_needed(at, op)
    if op.end_results != op.end_links and op.kind != r.WAIT:
        _insert_waits_and_nops(machine, wave, op)
    if _is_unpacked(at, op):
        at.flipped = r.EXCLUSIVE
    if op.kind == r.MEMORY:
        _join_clause(at, op.flags)
        at.delays_from = at.issued
    elif op.kind <= r.SALU and machine.inserts_delays:
        _insert_delay(machine, wave, op)


def _is_unpacked(at: Progress, op: Op) -> bool:
    return op.flags & r.SPLITS != 0 and at.travelled < at.shadow_end


def note_issue(machine: Machine, wave: Wave, index: int) -> None:
    op, at = machine.ops[index], wave.at
    if op.kind <= r.MATRIX:
        at.plain_issued += op.kind == r.VALU
        at.trans_issued += op.kind == r.TRANS
        at.matrix_issued += op.kind == r.MATRIX
        wave.marks[index].sequence = _issued_of_kind(at, op.kind)
        if op.kind == r.MATRIX:
            at.shadow_end = at.travelled + op.window_length - 1
        if op.flags & r.SPLITS and at.flipped:
            at.now += 1
            at.travelled += 1
            machine.units.valu_free += 1
        at.flipped = 0
    elif op.flags & r.ENDS_REPLAY:
        at.replays_ended = at.issued


def estimate(machine: Machine, wave: Wave, index: int) -> int:
    """About when an op would issue if it came next, without changing anything."""
    op, at = machine.ops[index], wave.at
    now = at.now
    for place in range(op.end_results, op.end_links):
        link = machine.links[place]
        if link.kind == r.GAP:
            missing = link.amount - (at.travelled - wave.marks[link.source].distance)
            now = max(now, at.now + missing)
        elif link.kind == r.WRITTEN_BACK:
            allowed = _writebacks_allowed(machine, wave, link)
            if allowed <= MOST_WRITEBACKS:
                now = max(now, completion(wave.rings[r.WRITEBACKS], allowed))
        elif link.kind != r.SOURCE_READ and link.kind != r.REPLAYED:
            counter, in_flight = _awaited(machine, wave, link)
            if in_flight < r.RING_REACH:
                now = max(now, completion(wave.rings[counter], in_flight))
    if op.flags & r.AWAITS_SIGNAL and not op.flags & r.SIGNALS:
        now = max(now, at.signalled_at + machine.barrier_latency)
    flipped = r.EXCLUSIVE if _is_unpacked(at, op) else 0
    return earliest(machine, wave, op, now, flipped) >> r.CAUSE_BITS


def _awaited(machine: Machine, wave: Wave, link: Link) -> tuple[int, int]:
    """The counter that a link waits for, and how many accesses it leaves in flight."""
    if link.kind == r.COUNTED:
        return link.source, link.amount
    if link.kind == r.SYNCED:
        access = machine.ops[link.source]
        counter, sequence = access.counter, completion(wave.rings[access.traffic], link.amount)
        return counter, wave.rings[counter].count - sequence
    counter, sequence = machine.ops[link.source].counter, wave.marks[link.source].sequence
    ring = wave.rings[counter]
    return counter, 0 if link.amount and sequence > ring.waited else ring.count - sequence


def _issued_of_kind(at: Progress, kind: int) -> int:
    if kind == r.VALU:
        return at.plain_issued
    return at.trans_issued if kind == r.TRANS else at.matrix_issued


def _writebacks_allowed(machine: Machine, wave: Wave, link: Link) -> int:
    """The count of a va_vdst wait, if any. Only instructions of one kind finish in order."""
    mark, kind = wave.marks[link.source], machine.ops[link.source].kind
    if mark.issued_at <= wave.at.written_back:
        return MOST_WRITEBACKS + 1
    return _issued_of_kind(wave.at, kind) - mark.sequence


def _take_slot(machine: Machine, at: Progress, flags: int) -> None:
    at.now += 1
    at.issued += 1
    at.last_flags = flags
    if not machine.pads_with_v_nop:
        at.travelled += 1


def _switch_if_needed(at: Progress, op: Op) -> None:
    """A switch also sets the slots that nothing has relied on since the last one."""
    if (op.mode_wanted ^ at.mode) & op.mode_used & at.mode_pinned:
        switch_mode(at)
        at.extras += 1
        at.issued += 1
        at.mode_pinned = 0
        at.replays_ended = at.issued
    at.mode = at.mode & ~op.mode_used | op.mode_wanted
    at.mode_pinned |= op.mode_used


def _insert_waits_and_nops(machine: Machine, wave: Wave, op: Op) -> None:
    at = wave.at
    counters = distance = 0
    writebacks = MOST_WRITEBACKS + 1
    waits_for_alu = False
    for place in range(op.end_results, op.end_links):
        link = machine.links[place]
        if link.kind == r.GAP:
            distance = max(distance, wave.marks[link.source].distance + link.amount)
        elif link.kind == r.WRITTEN_BACK:
            writebacks = min(writebacks, _writebacks_allowed(machine, wave, link))
        elif link.kind == r.SOURCE_READ or link.kind == r.REPLAYED:
            if _waits_for_source(machine, wave, link):
                waits_for_alu |= link.kind == r.SOURCE_READ
                counters |= (link.kind == r.REPLAYED) << r.VMEM
        else:
            counter, in_flight = _awaited(machine, wave, link)
            if wave.rings[counter].count - in_flight > wave.rings[counter].waited:
                wait_for(machine, wave, counter, in_flight)
                counters |= 1 << counter if machine.splits_waits else 1
    ring = wave.rings[r.WRITEBACKS]
    if writebacks <= MOST_WRITEBACKS and ring.count - writebacks > ring.waited:
        wait_for(machine, wave, r.WRITEBACKS, writebacks)
        waits_for_alu = True
        if writebacks == 0:
            at.written_back = at.now - 1
    while counters:
        _take_slot(machine, at, r.EXPOSES_SWITCH)
        counters &= counters - 1
    if waits_for_alu:
        stall_until(at, bound(at.salu_free, r.VA_SSRC))
        _take_slot(machine, at, 0)
    while at.travelled < distance:
        if machine.pads_with_v_nop:
            free = bound(max(at.now, machine.units.valu_free), r.INSERTED)
            stall_until(at, valu_slot(machine.units, free))
            at.travelled += 1
            push(wave.rings[r.RECENT_VALU], 0)
        _take_slot(machine, at, 0)


def _waits_for_source(machine: Machine, wave: Wave, link: Link) -> bool:
    """Whether it takes a new wait to know that an access has done with a register."""
    at, mark = wave.at, wave.marks[link.source]
    known = at.sources_read if link.kind == r.SOURCE_READ else at.replays_ended
    has_finished = mark.sequence <= wave.rings[machine.ops[link.source].counter].waited
    if has_finished or mark.position <= known:
        return False
    if link.kind == r.SOURCE_READ:
        at.sources_read = mark.position
    else:
        at.replays_ended = mark.position
        at.extras += 1
    return True


def _pair(machine: Machine, wave: Wave, index: int) -> None:
    """A VOPD takes as long as its halves would, but cannot issue while a window is open."""
    op, at = machine.ops[index], wave.at
    earlier, at.unpaired = at.unpaired, index
    if earlier == r.NONE or wave.marks[earlier].position != at.issued:
        return
    first = machine.ops[earlier]
    if (op.mode_wanted ^ first.mode_wanted) & op.mode_used & first.mode_used:
        return
    if op.banks & first.banks:
        return
    for place in range(op.first_link, op.end_results):
        if machine.links[place].source == earlier:
            return
    at.unpaired = r.NONE
    at.flipped = r.EXCLUSIVE


def _join_clause(at: Progress, flags: int) -> None:
    if not flags & at.last_flags & (r.CLAUSED | r.COPIES_CLAUSED):
        at.clause_length = 0
    elif at.clause_length == 1:
        stall_until(at, bound(at.salu_free, r.VA_SSRC))
        at.now += 1
        at.issued += 1
    at.clause_length += 1


def _insert_delay(machine: Machine, wave: Wave, op: Op) -> None:
    """Delays are placed by counting instructions, not cycles."""
    at = wave.at
    ready = 0
    for place in range(op.first_link, op.end_results):
        link = machine.links[place]
        mark = wave.marks[link.source]
        if mark.position > at.delays_from and at.issued - mark.position + 1 < link.amount:
            ready = max(ready, mark.issued_at + link.amount)
    if not ready:
        return
    if at.issued - at.open_delay <= DELAY_REACH:
        at.open_delay = 0
    else:
        at.open_delay = at.issued
        stall_until(at, bound(ready, r.DELAYED))
        at.now += 1
