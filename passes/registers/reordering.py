"""Registers for other orders of the instructions within some blocks.

Every order that keeps the dependences has the same values, so the claims of an order follow from
the places of each value's writer and readers.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Final, NamedTuple

from mirtools.passes.registers.accesses import Step, Stretch
from mirtools.passes.registers.assigner import Assigner, Bases
from mirtools.passes.registers.budget import Budget
from mirtools.passes.registers.kernels.packing import NONE
from mirtools.passes.registers.operands import SGPR
from mirtools.passes.registers.packer import Claim, Rule
from mirtools.passes.registers.vopd import find_pairs
from mirtools.passes.registers.webs import Webs

LIVE_IN: Final = -1

# Ticks for which a register had better rest before it is written again, to spare nops and waits:
# after any use, after one that goes on reading it, and before a load.
_REST, _LONG_REST, _REST_BEFORE_LOAD = 2, 12, 8
_PAIR_PRICE: Final = 24
_SWEEPS: Final = 2

Orders = Sequence[Sequence[int]]  # for each block, its steps by their present indices


class Value(NamedTuple):
    """`width` registers at `offset` in a web, which are written and read by the same steps."""

    web: int
    offset: int
    width: int
    is_vector: bool
    writer: int
    readers: tuple[int, ...]
    is_live_out: bool


class Reordering:
    """`values` has those of each block. The blocks hold no bundle."""

    def __init__(self, webs: Webs, budget: Budget, blocks: Sequence[int]) -> None:
        self.webs = webs
        self.stretches = [webs.stretches[number] for number in blocks]
        self.values = [_values(webs, stretch) for stretch in self.stretches]
        times = [range(stretch.start, stretch.stop) for stretch in self.stretches]
        self._assigner = Assigner(webs, budget, open_times=sorted(times, key=min))
        self.homes: Bases = [web.first for web in webs.webs]
        crossing = {
            value.web
            for values in self.values
            for value in values
            if value.writer == LIVE_IN or value.is_live_out
        }
        local = {value.web for values in self.values for value in values} - crossing
        self._without_local = [
            NONE if number in local and not web.is_pinned else web.first
            for number, web in enumerate(webs.webs)
        ]

    def assign(self, orders: Orders) -> Bases | None:
        """Registers for these orders, if they can be found.

        The first attempt spends spare registers on avoiding hazards, and the others pack tightly.
        """
        assigner, claims, rules = self._assigner, self._claims(orders), list(self._pairs(orders))
        wishes = self._rests(orders, claims)
        if bases := assigner.assign(self._without_local, claims, wishes, rules, 0.1, 1):
            return bases
        bases = assigner.assign(self._without_local, claims)
        bases = bases or assigner.assign(assigner.pinned_only, claims)
        return bases and assigner.assign(bases, claims, wishes, rules, 0, _SWEEPS)

    def ease(self, orders: Orders, bases: Bases, wanted: Orders) -> Bases:
        """Other registers for `orders`, which stand less in the way of the `wanted` ones."""
        claims, wishes = self._claims(orders), self._claims(wanted)
        return self._assigner.assign(bases, claims, wishes, (), 0, _SWEEPS) or bases

    def reuses(self, block: int, order: Sequence[int], bases: Bases) -> set[tuple[int, int]]:
        """Pairs of steps that keep their order because the second reuses a register."""
        places = _places(order)
        tenants: dict[int, list[Value]] = {}
        for value in sorted(self.values[block], key=lambda value: places[value.writer]):
            first = bases[value.web] + value.offset
            for register in range(first, first + value.width):
                tenants.setdefault(register, []).append(value)
        return {
            (user, new.writer)
            for values in tenants.values()
            for old, new in pairwise(values)
            for user in old.readers or [old.writer]
            if user not in (new.writer, LIVE_IN)
        }

    def _claims(self, orders: Orders) -> list[Claim]:
        claims = []
        for stretch, values, order in zip(self.stretches, self.values, orders, strict=True):
            births = [stretch.start + 1 + place for place in _places(order)]
            reads = [
                time + step.clobbers_early
                for time, step in zip(births, stretch.steps, strict=False)
            ]
            for web, offset, width, _, writer, readers, is_live_out in values:
                start = births[writer]
                if is_live_out:
                    end = stretch.stop
                else:
                    end = max(map(reads.__getitem__, readers)) if readers else start + 1
                claims.append((web, offset, width, start, end))
        return claims

    def _rests(self, orders: Orders, claims: list[Claim]) -> list[Claim]:
        """Lives with a margin at either end, which goes on round the loop."""
        wishes = []
        remaining = iter(claims)
        low = min(stretch.start for stretch in self.stretches)
        high = max(stretch.stop for stretch in self.stretches)
        for stretch, values, order in zip(self.stretches, self.values, orders, strict=True):
            is_slow = [_is_slow(stretch.steps[index]) for index in order]
            for value, (web, offset, width, start, end) in zip(values, remaining, strict=False):
                if value.writer == LIVE_IN and value.is_live_out:
                    continue
                if value.writer != LIVE_IN and "MayLoad" in stretch.steps[value.writer].desc.flags:
                    start -= _REST_BEFORE_LOAD
                last = max(end - stretch.start - 1, 0)
                end += _LONG_REST if any(is_slow[max(last - 1, 0) : last + 1]) else _REST
                wishes.append((web, offset, width, max(start, low), min(end, high)))
                if end > high and not value.is_live_out:
                    wishes.append((web, offset, width, low, min(low + end - high, high)))
                if start < low:
                    wishes.append((web, offset, width, max(high + start - low, low), high))
        return wishes

    def _pairs(self, orders: Orders) -> Iterator[Rule]:
        """Neighbours that could issue as one VOPD need their registers in different banks."""
        webs, target = self.webs.webs, self.webs.target
        for stretch, order in zip(self.stretches, orders, strict=True):
            steps = [stretch.steps[index] for index in order] if target.hardware.has_vopd else []
            for pair in find_pairs(steps, target):
                for one, other, period in pair.rules:
                    low = other.first - webs[other.web].first - one.first + webs[one.web].first
                    if one.web != other.web:
                        yield one.web, other.web, low, period - 1, 1, _PAIR_PRICE
                        yield other.web, one.web, -low, period - 1, 1, _PAIR_PRICE


def _is_slow(step: Step) -> bool:
    """Whether it reads its sources for some time after it has issued."""
    return step.desc.is_matrix or not step.desc.flags.isdisjoint(("VMEM", "DS", "TRANS"))


def _places(order: Sequence[int]) -> list[int]:
    """The place of each step, and -1 at the index `LIVE_IN`."""
    return [*sorted(range(len(order)), key=order.__getitem__), -1]


def _values(webs: Webs, stretch: Stretch) -> list[Value]:
    # For each register: its web, its writer, and then its readers.
    current = {at: [web, LIVE_IN] for at, web in webs.live_in[stretch.block.number].items()}
    lives: dict[tuple[bool, tuple[int, ...]], list[int]] = {}
    for index, step in enumerate(stretch.steps):
        for access in step.accesses:
            for at in access.used if access.reads or access.kept else ():
                is_read = access.reads or access.kept >> 2 * (at - access.first) & 3
                if is_read and (len(current[at]) == 2 or current[at][-1] != index):
                    current[at].append(index)
        for access in step.accesses:
            for at in access.used if access.writes else ():
                if (life := current.get(at)) and life[1] != index:
                    lives.setdefault((False, tuple(life)), []).append(at)
                current[at] = [access.web, index]
    live_out = webs.live_out(stretch.block.number)
    for at, life in current.items():
        lives.setdefault((at in live_out, tuple(life)), []).append(at)
    values: list[Value] = []
    for (is_live_out, (number, writer, *readers)), registers in lives.items():
        web, runs = webs.webs[number], _runs(sorted(registers))
        life_of = web.bank != SGPR, writer, tuple(readers), is_live_out
        values += (Value(number, first - web.first, width, *life_of) for first, width in runs)
    return values


def _runs(registers: list[int]) -> Iterator[tuple[int, int]]:
    first = previous = registers[0]
    for register in registers[1:]:
        if register != previous + 1:
            yield first, previous + 1 - first
            first = register
        previous = register
    yield first, previous + 1 - first
