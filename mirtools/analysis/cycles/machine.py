"""The modelled machine: one wave that issues in order, at most one instruction per cycle.

This module is plain integer code over flat sequences. Reports run it as it is, and the scheduler
runs it compiled, so it keeps to what Numba compiles without its runtime: no allocation, no
exceptions, no objects. `encode` fills the sequences and `predict` adds what llc inserts later.
"""

from collections.abc import MutableSequence
from typing import Final, NamedTuple

Ints = MutableSequence[int]


class Machine(NamedTuple):
    """An *op* is the offset of an instruction's record in `ops`, and of its marks in `marks`."""

    ops: Ints
    links: Ints
    state: Ints
    marks: Ints


# Kinds of instruction. Those up to MATRIX use the vector ALU.
VALU, TRANS, MATRIX, SALU, MEMORY, CONTROL, WAIT, DELAY, SWITCH, FENCE, META = range(11)

# Rings of completion times. The first six are the wait counters of memory accesses.
LDS, LOADS, STORES, SCALAR_LOADS, TENSORS, COPIES = range(6)
WRITEBACKS, VMEM_QUEUE, RECENT_VALU, RECENT_TRANS = range(6, 10)
COUNTERS: Final = WRITEBACKS + 1
RINGS: Final = 10
RING_SIZE: Final = 64
NO_LIMIT: Final = -1

# Why an instruction stalls, in the order of `results.CAUSES`, from 1.
DEPENDENCY, MATRIX_BUSY, ALU_BUSY, WINDOW, VA_SSRC, VA_VDST, DELAYED = range(1, 8)
LDS_QUEUE_FULL, VMEM_QUEUE_FULL, LDS_WAIT, VMEM_WAIT, SMEM_WAIT, COPY_WAIT = range(8, 14)
BARRIER, INSERTED = range(14, 16)
CAUSE_BITS: Final = 4

# The fields of an op.
KIND, FLAGS, LATENCY, BUSY, SLOTS = range(5)
WAIT_STATES: Final = 5  # how much it adds to the distance that hazards are measured in
WRITEBACK: Final = 6  # cycles until va_vdst stops counting it
COUNTER, QUEUE, QUEUE_DEPTH = range(7, 10)
WINDOW_LENGTH, VALU_STAGES, MEMORY_STAGE = range(10, 13)
IMMEDIATE: Final = 13
FIRST_LINK, END_RESULTS, END_LINKS = range(14, 17)
MODE_WANTED, MODE_USED = range(17, 19)
LIMITS: Final = 19  # of a wait or fence: how many accesses of each counter may stay in flight
BANKS: Final = LIMITS + COUNTERS  # four bits per source, for the VGPR banks that it reads
OP_SIZE: Final = 32

# The bits of FLAGS.
EXCLUSIVE: Final = 1  # never issues while a matrix window is open
READS_SGPR: Final = 2  # holds back scalar instructions until it is done
SCALED: Final = 4  # reads its scales in the cycle before its window
USES_SALU: Final = 8
EXPOSES_SWITCH: Final = 16  # a mode switch cannot fuse with it
SIGNALS: Final = 32
AWAITS_SIGNAL: Final = 64
CLAUSED: Final = 128  # llc puts a run of these under an s_clause
RETURNS: Final = 256  # a memory access with a result
SPLITS: Final = 512  # a packed instruction that will be unpacked if it falls in a window
ENDS_LOOP: Final = 1024
COPIES_CLAUSED: Final = 2048  # as CLAUSED, but in runs of their own
PAIRS: Final = 4096  # llc joins two of these in a row into a VOPD

# A link ties an op to an earlier one, which may belong to the previous iteration.
PRODUCER, LINK_KIND, AMOUNT = range(3)
LINK_SIZE: Final = 3
RESULT, LOADED, GAP, WRITTEN_BACK, SOURCE_READ = range(5)

# Marks say when an op last issued. They are spaced more tightly than ops, to be cheap to copy.
ISSUED_AT, SEQUENCE, DISTANCE, POSITION = range(4)
MARK_SHIFT: Final = 3

# The fields of the state. Times start at START, so that a zeroed mark lies far in the past.
START: Final = 1 << 10
NOW, MATRIX_FREE, VALU_FREE, TRANS_FREE, SALU_FREE, LAST_SALU, SIGNAL_SEEN = range(7)
WINDOW_START, WINDOW_END, OPEN_VALU_STAGES, MEMORY_FREE = range(7, 11)
LAST_FLAGS, PENDING_DELAY, PENDING_SKIP, TRAVELLED, ISSUED = range(11, 16)
CAUSE, LONGEST_STALL, COPY_EXPOSURE, COPIES_CHARGED, EXPOSED_UNTIL = range(16, 21)
PREDICTION: Final = 21  # the first of the fields that belong to `predict`
COUNTS: Final = 36  # per ring: how many entries it ever got
WAITED: Final = COUNTS + RINGS  # per ring: how many of them a wait has covered
TIMES: Final = WAITED + RINGS
STATE_SIZE: Final = TIMES + RINGS * RING_SIZE


def bound(time: int, cause: int) -> int:
    """A time and its cause as one number, so that `max` finds the binding constraint."""
    return time << CAUSE_BITS | cause


def stall_until(state: Ints, limit: int) -> None:
    stall = (limit >> CAUSE_BITS) - state[NOW]
    if stall > 0:
        state[NOW] += stall
        if stall > state[LONGEST_STALL]:
            state[LONGEST_STALL] = stall
            state[CAUSE] = limit & (1 << CAUSE_BITS) - 1


def completion(state: Ints, ring: int, younger: int) -> int:
    """When the entry with `younger` entries after it completes; 0 if it is long gone."""
    index = state[COUNTS + ring] - 1 - younger
    if index < 0 or younger >= RING_SIZE:
        return 0
    return state[TIMES + ring * RING_SIZE + (index & RING_SIZE - 1)]


def push(state: Ints, ring: int, time: int) -> None:
    count = state[COUNTS + ring]
    state[TIMES + ring * RING_SIZE + (count & RING_SIZE - 1)] = time
    state[COUNTS + ring] = count + 1


def push_in_order(state: Ints, ring: int, time: int) -> None:
    push(state, ring, max(time, completion(state, ring, 0)))


def postpone(state: Ints, ring: int, newest: int, cycles: int) -> None:
    """Let the `newest` entries complete `cycles` later."""
    count = state[COUNTS + ring]
    for index in range(max(count - newest, 0), count):
        state[TIMES + ring * RING_SIZE + (index & RING_SIZE - 1)] += cycles


def _wait_cause(counter: int) -> int:
    if counter <= STORES:
        return LDS_WAIT if counter == LDS else VMEM_WAIT
    if counter == SCALAR_LOADS:
        return SMEM_WAIT
    return VA_VDST if counter == WRITEBACKS else COPY_WAIT


def wait_for(state: Ints, counter: int, in_flight: int) -> None:
    done = completion(state, counter, in_flight)
    state[WAITED + counter] = max(state[WAITED + counter], state[COUNTS + counter] - in_flight)
    if counter != COPIES or state[COPIES_CHARGED]:
        stall_until(state, bound(done, _wait_cause(counter)))
    elif done > max(state[NOW], state[EXPOSED_UNTIL]):
        state[COPY_EXPOSURE] += done - state[NOW]
        state[EXPOSED_UNTIL] = done


def delay_bound(state: Ints, dependency: int) -> int:
    """What one of the two ids of an s_delay_alu waits for."""
    if dependency == 0:
        return 0
    if dependency <= 4:
        return bound(completion(state, RECENT_VALU, dependency - 1), DELAYED)
    if dependency <= 7:
        return bound(completion(state, RECENT_TRANS, dependency - 5), DELAYED)
    return bound(state[LAST_SALU] + dependency - 8, DELAYED)


def valu_slot(state: Ints, limit: int) -> int:
    """Put `limit` off to a stage of the open window that admits a vector instruction."""
    time = limit >> CAUSE_BITS
    while time < state[WINDOW_END]:
        if state[OPEN_VALU_STAGES] >> (time - state[WINDOW_START]) & 1:
            break
        time += 1
        limit = bound(time, WINDOW)
    return limit


def earliest(machine: Machine, op: int, now: int) -> int:
    """The `bound` that operands, units, the window and queues put on the issue of `op`."""
    ops, links, state, marks = machine
    kind = ops[op + KIND]
    flags = ops[op + FLAGS]
    limit = bound(now, 0)
    link = ops[op + FIRST_LINK]
    while link < ops[op + END_RESULTS]:
        issued = marks[(links[link + PRODUCER] >> MARK_SHIFT) + ISSUED_AT]
        limit = max(limit, bound(issued + links[link + AMOUNT], DEPENDENCY))
        link += LINK_SIZE
    if kind <= MATRIX:
        limit = max(limit, bound(state[VALU_FREE], ALU_BUSY))
        if kind != VALU or flags & EXCLUSIVE:
            limit = max(limit, bound(state[TRANS_FREE], ALU_BUSY))
        if kind == MATRIX:
            if flags & SCALED:
                limit += bound(1, 0) if limit & (1 << CAUSE_BITS) - 1 else bound(1, WINDOW)
            free = bound(state[MATRIX_FREE], MATRIX_BUSY)
            return max(limit, free) if free >> CAUSE_BITS != limit >> CAUSE_BITS else free
        if flags & EXCLUSIVE:
            return max(limit, bound(state[WINDOW_END], WINDOW))
        return valu_slot(state, limit)
    if flags & USES_SALU:
        return max(limit, bound(state[SALU_FREE], VA_SSRC))
    if kind == MEMORY:
        queue = ops[op + QUEUE]
        has_room = completion(state, queue, ops[op + QUEUE_DEPTH] - 1)
        limit = max(limit, bound(has_room, LDS_QUEUE_FULL if queue == LDS else VMEM_QUEUE_FULL))
        return max(limit, bound(state[MEMORY_FREE], WINDOW))
    if flags & AWAITS_SIGNAL:
        return max(limit, bound(state[SIGNAL_SEEN], BARRIER))
    return limit


def issue(machine: Machine, op: int) -> None:
    """Issue one instruction. Its mark then holds its cycle, and CAUSE why it had to wait."""
    ops, _, state, marks = machine
    kind = ops[op + KIND]
    mark = op >> MARK_SHIFT
    if kind >= FENCE:
        marks[mark + ISSUED_AT] = state[NOW]
        return
    if state[PENDING_DELAY]:
        _apply_pending_delay(state, kind)
    if kind == SWITCH:
        marks[mark + ISSUED_AT] = state[NOW]
        switch_mode(state)
        return
    stall_until(state, earliest(machine, op, state[NOW]))
    if kind == WAIT:
        for counter in range(COUNTERS):
            if ops[op + LIMITS + counter] != NO_LIMIT:
                wait_for(state, counter, ops[op + LIMITS + counter])
    elif kind == DELAY:
        immediate = ops[op + IMMEDIATE]
        stall_until(state, delay_bound(state, immediate & 15))
        if immediate >> 7 & 15:
            state[PENDING_DELAY] = immediate >> 7 & 15
            state[PENDING_SKIP] = immediate >> 4 & 7
    now = state[NOW]
    if kind <= MATRIX:
        _occupy_vector_unit(ops, state, op)
        marks[mark + SEQUENCE] = state[COUNTS + WRITEBACKS]
    elif kind == MEMORY:
        counter = ops[op + COUNTER]
        push_in_order(state, counter, now + ops[op + LATENCY])
        if ops[op + QUEUE] != counter:
            push_in_order(state, ops[op + QUEUE], now + ops[op + LATENCY])
        marks[mark + SEQUENCE] = state[COUNTS + counter]
    elif kind == SALU:
        state[LAST_SALU] = now
        if ops[op + FLAGS] & SIGNALS:
            state[SIGNAL_SEEN] = now + ops[op + LATENCY]
    state[TRAVELLED] += ops[op + WAIT_STATES]
    state[ISSUED] += 1
    marks[mark + ISSUED_AT] = now
    marks[mark + DISTANCE] = state[TRAVELLED]
    marks[mark + POSITION] = state[ISSUED]
    state[LAST_FLAGS] = ops[op + FLAGS]
    state[NOW] = now + ops[op + SLOTS]


def switch_mode(state: Ints) -> None:
    """An s_set_vgpr_msb is free when it can fuse with the instruction before it."""
    if state[LAST_FLAGS] & EXPOSES_SWITCH:
        state[NOW] += 1
    state[LAST_FLAGS] &= ~EXPOSES_SWITCH


def _apply_pending_delay(state: Ints, kind: int) -> None:
    if state[PENDING_SKIP] > 0:
        state[PENDING_SKIP] -= 1
    elif kind != SWITCH:
        stall_until(state, delay_bound(state, state[PENDING_DELAY]))
        state[PENDING_DELAY] = 0


def _occupy_vector_unit(ops: Ints, state: Ints, op: int) -> None:
    now = state[NOW]
    kind = ops[op + KIND]
    done = now + ops[op + LATENCY]
    free = now + ops[op + BUSY]
    if kind == VALU:
        state[VALU_FREE] = free
        push(state, RECENT_VALU, done)
    else:
        push(state, RECENT_TRANS, done)
    if kind == TRANS:
        state[TRANS_FREE] = free
        if now < state[WINDOW_END]:
            state[VALU_FREE] = free
    elif kind == MATRIX:
        state[MATRIX_FREE] = free
        state[WINDOW_START] = now
        state[WINDOW_END] = now + ops[op + WINDOW_LENGTH]
        state[OPEN_VALU_STAGES] = ops[op + VALU_STAGES]
        state[MEMORY_FREE] = now + ops[op + MEMORY_STAGE]
    if ops[op + FLAGS] & READS_SGPR:
        state[SALU_FREE] = max(state[SALU_FREE], done)
    push_in_order(state, WRITEBACKS, now + ops[op + WRITEBACK])
