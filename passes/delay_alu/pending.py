"""Follow the results that are still in an ALU pipeline, through a block and across blocks."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple

from mirtools.passes.delay_alu.steps import Kind, Step
from mirtools.target.delay import SALU_ID, TRANS_ID

# One more than the furthest producer that an id can name.
_VALU_REACH = 5
_TRANS_REACH = 4
_SALU_REACH = 4

# The wait for scalar results is not monotone, so the fixed point need not exist.
_MAX_VISITS = 64


class Pending(NamedTuple):
    """What a register waits for. `*_left` are cycles, `*_age` later instructions of that kind."""

    valu_left: int = 0
    valu_age: int = _VALU_REACH
    trans_left: int = 0
    trans_age: int = _TRANS_REACH
    valus_since_trans: int = _VALU_REACH
    salu_left: int = 0
    is_mask: bool = False

    def ids(self) -> tuple[int, ...]:
        """The waits that a reader needs, at most the two that fit one delay."""
        ids = []
        if self.trans_age < _TRANS_REACH:
            ids.append(TRANS_ID + self.trans_age)
        if self.valu_age < _VALU_REACH and self.valu_age <= self.valus_since_trans:
            ids.append(self.valu_age)
        if self.salu_left:
            ids.append(SALU_ID + self.salu_left)
        return tuple(ids[:2])


# Disjoint sets of units, each with what it waits for.
State = list[tuple[int, Pending]]
# The ids that a block needs, by the index of their step.
Needs = dict[int, tuple[int, ...]]


def find_needs(
    steps: Mapping[int, Sequence[Step]], successors: Mapping[int, Sequence[int]]
) -> dict[int, Needs]:
    """The needs of each block. Blocks are visited in llc's order, which the result depends on."""
    predecessors: dict[int, list[int]] = {number: [] for number in steps}
    for number in steps:
        for successor in successors[number]:
            predecessors[successor].append(number)
    entries: dict[int, State] = {}
    exits: dict[int, State] = {number: [] for number in steps}
    needs: dict[int, Needs] = {}
    visits = dict.fromkeys(steps, 0)
    stack = dict.fromkeys(reversed(list(steps)))
    while stack:
        number, _ = stack.popitem()
        entry = _merge([exits[predecessor] for predecessor in predecessors[number]])
        if entry == entries.get(number) or visits[number] == _MAX_VISITS:
            continue
        entries[number] = entry
        visits[number] += 1
        needs[number], state = _run_block(steps[number], entry)
        if (state := _merge([state])) != exits[number]:
            exits[number] = state
            stack.update(dict.fromkeys(successors[number]))
    return needs


def _run_block(steps: Sequence[Step], state: State) -> tuple[Needs, State]:
    needs: Needs = {}
    last_sgpr = 0
    for index, step in enumerate(steps):
        if step.waits_for_sgprs and last_sgpr:
            written = next((pending for units, pending in state if units & last_sgpr), None)
            if written:
                state, last_sgpr = _without_older_valus(state, written.valu_age), 0
        consumed = 0
        if step.waits_for_valu:
            state = []
        else:
            consumed = step.reads
            if step.mask_reads:
                consumed |= _unforwarded(state, step.mask_reads)
            awaited = [pending for units, pending in state if units & consumed]
            if awaited and step.takes_delay and (ids := reduce(_join, awaited).ids()):
                needs[index] = ids
            last_sgpr = step.sgpr_result or last_sgpr
        state = _advance(state, step, consumed)
    return needs, state


def _without_older_valus(state: State, age: int) -> State:
    """VALU results complete in order, so waiting for one completes all before it."""
    return [entry for entry in state if not (entry[1].valu_left and entry[1].valu_age >= age)]


def _unforwarded(state: State, mask_reads: int) -> int:
    return sum(units & mask_reads for units, pending in state if not pending.is_mask)


def _advance(state: State, step: Step, consumed: int) -> State:
    """The state after a step, which has already waited for the `consumed` units."""
    kind, cycles = step.kind, step.cycles
    later: State = []
    written = 0
    for units, latency, is_mask in reversed(step.writes):
        if fresh := _issued(kind, latency, is_mask):
            later.append((units & ~written, fresh))
        written |= units
    gone = consumed | written
    for units, pending in state:
        if units & gone:
            units &= ~gone
        if units and (aged := _aged(pending, kind, cycles)):
            later.append((units, aged))
    return later


@cache
def _issued(kind: Kind, latency: int, is_mask: bool) -> Pending | None:
    if kind is Kind.VALU:
        pending = Pending(valu_left=latency, valu_age=0, is_mask=is_mask)
    elif kind is Kind.TRANS:
        pending = Pending(trans_left=latency, trans_age=0, valus_since_trans=0)
    else:
        pending = Pending(salu_left=min(latency, _SALU_REACH))
    return _aged(pending, kind, 1)


@cache
def _aged(pending: Pending, kind: Kind, cycles: int) -> Pending | None:
    """What is left to wait for after one more instruction; None if nothing is."""
    is_valu, is_trans = kind is Kind.VALU, kind is Kind.TRANS
    aged = Pending(salu_left=max(0, pending.salu_left - cycles), is_mask=pending.is_mask)
    if pending.valu_left > cycles and pending.valu_age + is_valu < _VALU_REACH:
        aged = aged._replace(
            valu_left=pending.valu_left - cycles, valu_age=pending.valu_age + is_valu
        )
    if pending.trans_left > cycles and pending.trans_age + is_trans < _TRANS_REACH:
        aged = aged._replace(
            trans_left=pending.trans_left - cycles,
            trans_age=pending.trans_age + is_trans,
            valus_since_trans=pending.valus_since_trans + is_valu,
        )
    return aged if aged.valu_left or aged.trans_left or aged.salu_left else None


@cache
def _join(first: Pending, second: Pending) -> Pending:
    """The worst case of two."""
    return Pending(
        max(first.valu_left, second.valu_left),
        min(first.valu_age, second.valu_age),
        max(first.trans_left, second.trans_left),
        min(first.trans_age, second.trans_age),
        min(first.valus_since_trans, second.valus_since_trans),
        max(first.salu_left, second.salu_left),
        first.is_mask and second.is_mask,
    )


def _merge(states: Sequence[State]) -> State:
    """The worst case of several states, in a form in which equal states compare equal."""
    by_unit: dict[int, Pending] = {}
    for state in states:
        for units, pending in state:
            while units:
                unit = units & -units
                units ^= unit
                by_unit[unit] = _join(by_unit.get(unit, pending), pending)
    by_pending: dict[Pending, int] = {}
    for unit, pending in by_unit.items():
        by_pending[pending] = by_pending.get(pending, 0) | unit
    return sorted((units, pending) for pending, units in by_pending.items())
