"""How one wave issues one instruction on a SIMD that it shares with others.

This module is compiled (see `mirtools.native`), so it allocates nothing and raises nothing. An
instruction first waits for what concerns its own wave (`await_own`), then for `earliest`, which
other waves can still put off, and then takes its units (`issue`).
"""

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.records import Machine, Op, Progress, Units, Wave
from mirtools.analysis.cycles.rings import (
    bound,
    completion,
    push,
    push_in_order,
    stall_until,
    wait_for,
)

_FETCHED_AHEAD = 3  # instructions: a stall among them lets the fetch catch up

# Slow memory takes this many times the latency. The slowest traced kernels see about that.
_SLOW_LDS, _SLOW_MEMORY = 2, 3


def await_own(machine: Machine, wave: Wave, op: Op) -> None:
    """What the code itself says to wait for: counters and delays."""
    at = wave.at
    if at.pending_delay and op.kind < r.FENCE:
        if at.pending_skip > 0:
            at.pending_skip -= 1
        elif op.kind != r.SWITCH:
            stall_until(at, _delay_bound(wave, at.pending_delay))
            at.pending_delay = 0
    if op.flags & r.STRADDLES and at.issued - at.stalled_at > _FETCHED_AHEAD:
        stall_until(at, bound(at.now + 1, r.FETCH))
    if op.kind == r.WAIT:
        for index in range(op.end_results, op.end_links):
            wait_for(machine, wave, machine.links[index].source, machine.links[index].amount)
    elif op.kind == r.DELAY:
        stall_until(at, _delay_bound(wave, op.immediate & 15))
        if op.immediate >> 7 & 15:
            at.pending_delay = op.immediate >> 7 & 15
            at.pending_skip = op.immediate >> 4 & 7


def _delay_bound(wave: Wave, dependency: int) -> int:
    """What one of the two ids of an s_delay_alu waits for."""
    if dependency == 0:
        return 0
    if dependency <= 4:
        return bound(completion(wave.rings[r.RECENT_VALU], dependency - 1), r.DELAYED)
    if dependency <= 7:
        return bound(completion(wave.rings[r.RECENT_TRANS], dependency - 5), r.DELAYED)
    return bound(wave.at.last_salu + dependency - 8, r.DELAYED)


def earliest(machine: Machine, wave: Wave, op: Op, now: int, flipped: int) -> int:
    """The `bound` that operands, units, the window and queues put on the issue of `op`."""
    limit = bound(now, 0)
    for index in range(op.first_link, op.end_results):
        link = machine.links[index]
        limit = max(limit, bound(wave.marks[link.source].issued_at + link.amount, r.DEPENDENCY))
    if op.kind <= r.MATRIX:
        return _vector_bound(machine.units, op.kind, op.flags ^ flipped, limit)
    if op.kind == r.MEMORY:
        return _memory_bound(machine, wave, op, limit)
    if op.flags & r.USES_SALU:
        limit = max(limit, bound(machine.units.scalar_free, r.ALU_BUSY))
        return max(limit, bound(wave.at.salu_free, r.VA_SSRC))
    return limit


def _vector_bound(units: Units, kind: int, flags: int, limit: int) -> int:
    if flags & r.PLAIN and limit >> r.CAUSE_BITS <= units.spare_slot:
        return max(limit, bound(units.spare_slot, r.ALU_BUSY))
    limit = max(limit, bound(units.valu_free, r.ALU_BUSY))
    if kind != r.VALU or flags & r.EXCLUSIVE:
        limit = max(limit, bound(units.trans_free, r.ALU_BUSY))
    if kind == r.MATRIX:
        if flags & r.SCALED:
            limit += bound(1, 0) if limit & (1 << r.CAUSE_BITS) - 1 else bound(1, r.WINDOW)
        free = bound(units.matrix_free, r.MATRIX_BUSY)
        return max(limit, free) if units.matrix_free != limit >> r.CAUSE_BITS else free
    if flags & r.EXCLUSIVE:
        return max(limit, bound(units.exclusive_free, r.WINDOW))
    return valu_slot(units, limit)


def valu_slot(units: Units, limit: int) -> int:
    """Put `limit` off to a stage of the open window that admits a vector instruction."""
    time = limit >> r.CAUSE_BITS
    while time < units.window_end and not units.open_valu_stages >> time - units.window_start & 1:
        time += 1
        limit = bound(time, r.WINDOW)
    return limit


def _memory_bound(machine: Machine, wave: Wave, op: Op, limit: int) -> int:
    room = completion(wave.rings[op.queue], op.depth - 1) if op.depth else 0
    if op.path != r.NONE:
        limit = max(limit, bound(wave.at.memory_free, wave.at.memory_cause))
        path = machine.paths[op.path]
        if path.queue_depth:
            room = max(room, completion(path.started, path.queue_depth - 1))
        if path.width_limit:
            room = max(room, completion(path.finished, path.width_limit - op.width))
    return max(limit, bound(room, r.LDS_QUEUE_FULL if op.path == r.LDS_PATH else r.VMEM_QUEUE_FULL))


def issue(machine: Machine, wave: Wave, index: int) -> None:
    """Issue an op at its wave's present time."""
    op, at, mark = machine.ops[index], wave.at, wave.marks[index]
    now = mark.issued_at = at.now
    if op.kind >= r.SWITCH:
        if op.kind == r.SWITCH:
            switch_mode(at)
        return
    if op.kind <= r.MATRIX:
        _occupy_vector_unit(machine, wave, op)
    elif op.kind == r.MEMORY:
        _start_access(machine, wave, op)
        mark.sequence = wave.rings[op.counter].count
    elif op.kind == r.SALU:
        at.last_salu = now
        machine.units.scalar_free = now + 1
        if op.flags & r.SETS_PRIORITY:
            at.priority = op.immediate
    at.travelled += op.wait_states
    at.issued += 1
    mark.distance = at.travelled
    mark.position = at.issued
    at.last_flags = op.flags
    at.now = now + op.slots


def signal(at: Progress) -> None:
    at.signals += 1
    at.signalled_before = at.signalled_at
    at.signalled_at = at.now


def switch_mode(at: Progress) -> None:
    """An s_set_vgpr_msb is free when it can fuse with the instruction before it."""
    if at.last_flags & r.EXPOSES_SWITCH:
        at.now += 1
    at.last_flags &= ~r.EXPOSES_SWITCH


def _start_access(machine: Machine, wave: Wave, op: Op) -> None:
    start = wave.at.now
    latency = max(op.latency * machine.latency_scale + 128 >> 8, 1)
    if op.path != r.NONE:
        path = machine.paths[op.path]
        latency += latency * wave.at.luck >> 8 if op.path == r.VMEM_PATH else 0
        start = max(start, path.free)
        path.free = start + (op.transfer * path.sharing + 15 >> 4)
        push(path.started, start)
        if path.width_limit:
            for _ in range(op.width):
                push_in_order(path.finished, start + latency)
    counter = wave.rings[op.counter]
    slow = latency * (_SLOW_LDS if op.path == r.LDS_PATH else _SLOW_MEMORY)
    counter.late[counter.count & r.RING_SIZE - 1] = start + slow + wave.at.exposure
    push_in_order(counter, start + latency)
    if op.queue != op.counter:
        push_in_order(wave.rings[op.queue], start + latency)
    if op.traffic != r.NONE:
        push(wave.rings[op.traffic], counter.count)


def _occupy_vector_unit(machine: Machine, wave: Wave, op: Op) -> None:
    units, at = machine.units, wave.at
    now = at.now
    free = now + op.busy
    is_first_plain = op.flags & r.PLAIN and now > units.spare_slot and now >= units.window_end
    units.spare_slot = now if is_first_plain else 0
    units.valu_free = free if op.kind == r.VALU else now + 1
    if op.kind == r.TRANS:
        units.trans_free = free
        if machine.trans_holds_valu or now < units.window_end:
            units.valu_free = free
    elif op.kind == r.MATRIX:
        units.matrix_free = free
        units.window_start = now
        units.window_end = now + op.window_length
        units.exclusive_free = units.window_end + machine.exclusive_delay
        units.open_valu_stages = op.valu_stages
        at.memory_free = now + op.memory_stage
        at.memory_cause = r.AFTER_MATRIX if op.memory_stage > op.window_length else r.WINDOW
    elif op.matrix_delay:
        units.matrix_free = max(units.matrix_free, now + op.matrix_delay)
    if op.writeback:
        push(wave.rings[r.RECENT_VALU if op.kind == r.VALU else r.RECENT_TRANS], now + op.latency)
        push_in_order(wave.rings[r.WRITEBACKS], now + op.writeback)
        if op.flags & r.READS_SGPR:
            at.salu_free = max(at.salu_free, now + op.latency)
