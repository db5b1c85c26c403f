"""Issue an instruction together with what llc will put in front of it.

Until the end of the pipeline, MIR lacks the counter waits, hazard nops, clauses, mode switches and
delays that cost cycles in the final code. This module follows llc's rules for each of them closely
enough to rank schedules. What the code already has is not inserted twice. Like `machine`, it keeps
to what Numba compiles.
"""

from typing import Final

from mirtools.analysis.cycles.machine import (
    AMOUNT,
    BANKS,
    CAUSE_BITS,
    CLAUSED,
    COPIES,
    COPIES_CLAUSED,
    COUNTER,
    COUNTS,
    DELAYED,
    DISTANCE,
    END_LINKS,
    END_RESULTS,
    ENDS_LOOP,
    EXPOSES_SWITCH,
    FENCE,
    FIRST_LINK,
    FLAGS,
    GAP,
    ISSUED,
    ISSUED_AT,
    KIND,
    LAST_FLAGS,
    LIMITS,
    LINK_KIND,
    LINK_SIZE,
    LOADED,
    MARK_SHIFT,
    MATRIX,
    MEMORY,
    MODE_USED,
    MODE_WANTED,
    NO_LIMIT,
    NOW,
    PAIRS,
    POSITION,
    PREDICTION,
    PRODUCER,
    RECENT_VALU,
    SALU,
    SALU_FREE,
    SCALAR_LOADS,
    SEQUENCE,
    SOURCE_READ,
    SPLITS,
    TRAVELLED,
    VA_SSRC,
    VA_VDST,
    VALU,
    VALU_FREE,
    VMEM_QUEUE,
    WAITED,
    WINDOW,
    WINDOW_END,
    WRITEBACKS,
    WRITTEN_BACK,
    Ints,
    Machine,
    bound,
    completion,
    earliest,
    issue,
    postpone,
    push,
    push_in_order,
    stall_until,
    switch_mode,
    valu_slot,
    wait_for,
)

RULES, OPEN_DELAY, DELAYS_FROM, SOURCES_READ, IN_CLAUSE, PENDING_KINDS = range(
    PREDICTION, PREDICTION + 6
)
MODE, MODE_PINNED, SWITCHES = range(PREDICTION + 6, PREDICTION + 9)

# llc visits a loop twice and keeps the waits of both visits. The first knows of no earlier
# iteration, so its va_vdst waits are looser, and leave more for later instructions to wait for.
FIRST_VISIT_KINDS, FIRST_VISIT_WAITED = range(PREDICTION + 9, PREDICTION + 11)
UNPAIRED: Final = PREDICTION + 11  # the last op, if it could be the first half of a VOPD

# The waits of asynchronous copies are ours, added after llc's, which therefore cannot rely on them.
COPY_WAITED, LAST_OFF_CORE, CLAUSE_LENGTH = range(PREDICTION + 12, PREDICTION + 15)

# The bits of RULES.
VECTOR_NOPS: Final = 1  # hazards are padded with v_nop, not with s_nop
DELAYS: Final = 2
SPLIT_WAITS: Final = 4  # each counter has its own wait instruction

NOBODY: Final = -1
DELAY_REACH: Final = 5  # one s_delay_alu serves two instructions this close together
MOST_WRITEBACKS: Final = 14  # the largest count that a va_vdst wait can name


def step(machine: Machine, op: int) -> None:
    """Issue `op` after everything that llc would insert for it."""
    ops, _, state, _ = machine
    kind = ops[op + KIND]
    if ops[op + FLAGS] & ENDS_LOOP:
        state[FIRST_VISIT_KINDS] = 1 << VALU
        state[FIRST_VISIT_WAITED] = state[COUNTS + WRITEBACKS]
    if kind >= FENCE:
        if kind == FENCE:
            _lower_fence(ops, state, op)
        issue(machine, op)
        return
    if ops[op + FLAGS] & PAIRS:
        _pair(machine, op)
    used = ops[op + MODE_USED]
    if used:
        _switch_if_needed(state, ops[op + MODE_WANTED], used)
    if ops[op + END_RESULTS] != ops[op + END_LINKS]:
        _insert_waits_and_nops(machine, op)
    if kind == MEMORY:
        _join_clause(state, ops[op + FLAGS])
        state[DELAYS_FROM] = state[ISSUED]
    elif kind <= SALU and state[RULES] & DELAYS:
        _insert_delay(machine, op)
    if kind <= MATRIX:
        state[PENDING_KINDS] |= 1 << kind
        state[FIRST_VISIT_KINDS] |= 1 << kind
    issue(machine, op)
    if VALU < kind <= MATRIX:
        state[LAST_OFF_CORE] = state[COUNTS + WRITEBACKS]
    if ops[op + FLAGS] & SPLITS and state[NOW] <= state[WINDOW_END]:
        state[NOW] += 1
        state[TRAVELLED] += 1


def estimate(machine: Machine, op: int) -> int:
    """About when `step` would issue `op`, without changing anything."""
    ops, links, state, marks = machine
    now = state[NOW]
    if ops[op + KIND] == FENCE:
        for counter in range(COPIES):
            if ops[op + LIMITS + counter] != NO_LIMIT:
                now = max(now, completion(state, counter, 0))
        return now
    link = ops[op + END_RESULTS]
    while link < ops[op + END_LINKS]:
        producer = links[link + PRODUCER]
        mark = producer >> MARK_SHIFT
        kind = links[link + LINK_KIND]
        if kind == LOADED:
            counter = ops[producer + COUNTER]
            if marks[mark + SEQUENCE] > state[WAITED + counter]:
                younger = state[COUNTS + counter] - marks[mark + SEQUENCE]
                now = max(now, completion(state, counter, younger))
        elif kind == GAP:
            missing = links[link + AMOUNT] - (state[TRAVELLED] - marks[mark + DISTANCE])
            now = max(now, state[NOW] + missing)
        elif kind == WRITTEN_BACK and marks[mark + SEQUENCE] > state[WAITED + WRITEBACKS]:
            younger = _writebacks_allowed(state, PENDING_KINDS, marks[mark + SEQUENCE])
            now = max(now, completion(state, WRITEBACKS, younger))
        link += LINK_SIZE
    return earliest(machine, op, now) >> CAUSE_BITS


def _take_slot(state: Ints, flags: int) -> None:
    state[NOW] += 1
    state[ISSUED] += 1
    state[LAST_FLAGS] = flags
    if not state[RULES] & VECTOR_NOPS:
        state[TRAVELLED] += 1


def _take_scalar_slot(state: Ints) -> None:
    stall_until(state, bound(state[SALU_FREE], VA_SSRC))
    _take_slot(state, 0)


def _lower_fence(ops: Ints, state: Ints, op: int) -> None:
    waited = False
    for counter in range(COPIES):
        pending = state[COUNTS + counter] > state[WAITED + counter]
        if pending and ops[op + LIMITS + counter] != NO_LIMIT:
            wait_for(state, counter, 0)
            waited = True
    if waited:
        _take_slot(state, EXPOSES_SWITCH)


def _switch_if_needed(state: Ints, wanted: int, used: int) -> None:
    """A switch also sets the slots that nothing has relied on since the last one."""
    if (wanted ^ state[MODE]) & used & state[MODE_PINNED]:
        switch_mode(state)
        state[SWITCHES] += 1
        state[ISSUED] += 1
        state[MODE_PINNED] = 0
    state[MODE] = state[MODE] & ~used | wanted
    state[MODE_PINNED] |= used


def _writebacks_allowed(state: Ints, kinds_field: int, sequence: int) -> int:
    """Different kinds of vector instruction finish out of order, so then llc waits for all."""
    kinds = state[kinds_field]
    if kinds & kinds - 1:
        return 0
    return min(state[COUNTS + WRITEBACKS] - sequence, MOST_WRITEBACKS)


def _wait_for_writeback(state: Ints, sequence: int) -> bool:
    allowed = NO_LIMIT
    if sequence > state[FIRST_VISIT_WAITED]:
        allowed = _writebacks_allowed(state, FIRST_VISIT_KINDS, sequence)
        state[FIRST_VISIT_WAITED] = state[COUNTS + WRITEBACKS] - allowed
        if allowed == 0:
            state[FIRST_VISIT_KINDS] = 0
    if sequence > state[WAITED + WRITEBACKS]:
        allowed = _writebacks_allowed(state, PENDING_KINDS, sequence)
    if allowed == NO_LIMIT:
        return False
    wait_for(state, WRITEBACKS, allowed)
    if allowed == 0:
        state[PENDING_KINDS] = 0
    return True


def _wait_before_copy(state: Ints, sequence: int) -> bool:
    younger = state[COUNTS + WRITEBACKS] - sequence
    if younger > MOST_WRITEBACKS or sequence <= max(state[COPY_WAITED], state[WAITED + WRITEBACKS]):
        return False
    allowed = state[COUNTS + WRITEBACKS] - max(sequence, state[LAST_OFF_CORE])
    # The wait stands in front of the whole clause, and holds up the copies that are in it already.
    ahead = state[CLAUSE_LENGTH] if state[LAST_FLAGS] & COPIES_CLAUSED else 0
    start = state[NOW]
    stall_until(state, bound(completion(state, WRITEBACKS, allowed) + ahead, VA_VDST))
    postpone(state, VMEM_QUEUE, ahead, state[NOW] - start)
    postpone(state, COPIES, ahead, state[NOW] - start)
    state[COPY_WAITED] = state[COUNTS + WRITEBACKS] - allowed
    return not ahead


def _insert_waits_and_nops(machine: Machine, op: int) -> None:
    ops, links, state, marks = machine
    counters = 0
    distance = 0
    written = 0
    waits_for_alu = False
    link = ops[op + END_RESULTS]
    while link < ops[op + END_LINKS]:
        producer = links[link + PRODUCER]
        mark = producer >> MARK_SHIFT
        kind = links[link + LINK_KIND]
        sequence = marks[mark + SEQUENCE]
        if kind == LOADED:
            counter = ops[producer + COUNTER]
            if sequence > state[WAITED + counter]:
                in_order = counter != SCALAR_LOADS
                wait_for(state, counter, state[COUNTS + counter] - sequence if in_order else 0)
                counters |= 1 << counter if state[RULES] & SPLIT_WAITS else 1
        elif kind == GAP:
            distance = max(distance, marks[mark + DISTANCE] + links[link + AMOUNT])
        elif kind == WRITTEN_BACK:
            written = max(written, sequence)
        elif kind == SOURCE_READ:
            # In expert mode llc waits even for an access that it knows to be over.
            is_pending = (
                links[link + AMOUNT] > 0 or sequence > state[WAITED + ops[producer + COUNTER]]
            )
            if is_pending and marks[mark + POSITION] > state[SOURCES_READ]:
                state[SOURCES_READ] = marks[mark + POSITION]
                waits_for_alu = True
        link += LINK_SIZE
    if written and ops[op + COUNTER] == COPIES:
        waits_for_alu |= _wait_before_copy(state, written)
    elif written:
        waits_for_alu |= _wait_for_writeback(state, written)
    while counters:
        _take_slot(state, EXPOSES_SWITCH)
        counters &= counters - 1
    if waits_for_alu:
        _take_scalar_slot(state)
    while state[TRAVELLED] < distance:
        _insert_nop(state)


def _insert_nop(state: Ints) -> None:
    if state[RULES] & VECTOR_NOPS:
        stall_until(state, valu_slot(state, bound(max(state[NOW], state[VALU_FREE]), 0)))
        state[TRAVELLED] += 1
        push(state, RECENT_VALU, 0)
        push_in_order(state, WRITEBACKS, state[NOW])
    _take_slot(state, 0)


def _pair(machine: Machine, op: int) -> None:
    """A VOPD takes as long as its halves would, but cannot issue while a window is open."""
    ops, links, state, marks = machine
    first = state[UNPAIRED]
    state[UNPAIRED] = op
    if first == NOBODY or marks[(first >> MARK_SHIFT) + POSITION] != state[ISSUED]:
        return
    modes_differ = ops[op + MODE_WANTED] ^ ops[first + MODE_WANTED]
    if modes_differ & ops[op + MODE_USED] & ops[first + MODE_USED]:
        return
    if ops[op + BANKS] & ops[first + BANKS]:
        return
    for link in range(ops[op + FIRST_LINK], ops[op + END_RESULTS], LINK_SIZE):
        if links[link + PRODUCER] == first:
            return
    state[UNPAIRED] = NOBODY
    stall_until(state, bound(state[WINDOW_END] + 1, WINDOW))


def _join_clause(state: Ints, flags: int) -> None:
    if not flags & state[LAST_FLAGS] & (CLAUSED | COPIES_CLAUSED):
        state[IN_CLAUSE] = state[CLAUSE_LENGTH] = 0
    elif not state[IN_CLAUSE]:
        state[IN_CLAUSE] = 1
        _take_scalar_slot(state)
    state[CLAUSE_LENGTH] += 1


def _insert_delay(machine: Machine, op: int) -> None:
    """llc counts instructions, not cycles, to decide whether a result may still be under way."""
    ops, links, state, marks = machine
    ready = 0
    link = ops[op + FIRST_LINK]
    while link < ops[op + END_RESULTS]:
        mark = links[link + PRODUCER] >> MARK_SHIFT
        position = marks[mark + POSITION]
        if position > state[DELAYS_FROM] and state[ISSUED] - position + 1 < links[link + AMOUNT]:
            ready = max(ready, marks[mark + ISSUED_AT] + links[link + AMOUNT])
        link += LINK_SIZE
    if not ready:
        return
    if state[ISSUED] - state[OPEN_DELAY] <= DELAY_REACH:
        state[OPEN_DELAY] = 0
    else:
        state[OPEN_DELAY] = state[ISSUED]
        stall_until(state, bound(ready, DELAYED))
        state[NOW] += 1
