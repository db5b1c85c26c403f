"""Find registers for the webs of a function, within a budget."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

from mirtools.passes.registers.accesses import FIRST_VIRTUAL
from mirtools.passes.registers.budget import Budget
from mirtools.passes.registers.kernels.packing import AGPR_GROUP, BARRED, GROUP_SIZE, GROUPS, NONE
from mirtools.passes.registers.operands import AGPR, SGPR, VECTOR, VGPR
from mirtools.passes.registers.packer import Claim, Packer, Rule, Shape
from mirtools.passes.registers.webs import Web, Webs

Bases = Sequence[int]  # for each web, its first register

_GROUP_BANKS = (VGPR, VGPR, VGPR, VGPR, AGPR, SGPR)
_OTHER_GROUP_PRICE = 12
_EVICTIONS, _EVICTIONS_PER_WEB = 400, 2


class Assigner:
    """Each web prefers its entry in `homes`, by default the registers that it has.

    The claims on registers at the times in `open_times` are left to each call, so that many orders
    of a loop can be tried.
    """

    def __init__(
        self,
        webs: Webs,
        budget: Budget,
        homes: Bases | None = None,
        open_times: Sequence[range] = (),
    ) -> None:
        self.webs = webs
        counts = [budget.vgprs - group * GROUP_SIZE for group in range(AGPR_GROUP)]
        stops = [
            group * GROUP_SIZE + max(min(count, GROUP_SIZE), 0)
            for group, count in enumerate([*counts, budget.agprs, budget.sgprs])
        ]
        if homes is None:
            homes = [web.first if web.first < FIRST_VIRTUAL else NONE for web in webs.webs]
        usable = SGPR | VGPR | (AGPR if budget.agprs else 0)
        banks = _settled_banks(webs, usable)
        shapes = [_shape(*entry, stops) for entry in zip(webs.webs, homes, banks, strict=True)]
        self.homes = [shape.home for shape in shapes]
        self._is_possible = all(
            web.stop <= stops[(web.stop - 1) // GROUP_SIZE] for web in webs.webs if web.is_pinned
        )
        movable = [number for number, web in enumerate(webs.webs) if not web.is_pinned]
        self._queue = sorted(movable, key=lambda number: _urgency(webs.webs[number]))
        claims = [*_claims(webs.webs, open_times), *_reserved_claims(webs)]
        anchor = Shape(0, 0, 0, 0, 0, _detours(0, 0))
        self._packer = Packer([*shapes, anchor], claims, webs.times, stops)

    def assign(
        self,
        start: Bases | None = None,
        claims: Iterable[Claim] = (),
        wishes: Iterable[Claim] = (),
        rules: Iterable[Rule] = (),
        patience: float = 1,
        sweeps: int = 0,
    ) -> Bases | None:
        """Bases near to `start`, in which a web may have none; None if there is no room."""
        if not self._is_possible:
            return None
        bases = [*(start or self.homes), 0]
        evictions = int(patience * (_EVICTIONS + _EVICTIONS_PER_WEB * len(self._queue)))
        found = self._packer.pack(bases, self._queue, evictions, claims, wishes, rules, sweeps)
        return None if found is None else found[:-1]

    @property
    def pinned_only(self) -> Bases:
        """A start from which every web that can move is placed anew."""
        return [web.first if web.is_pinned else NONE for web in self.webs.webs]


def _urgency(web: Web) -> tuple[bool, bool, int, int]:
    """Those with the least choice go first, then the wide, then the early."""
    born = web.pieces[0].start if web.pieces else 0
    return web.highest < GROUP_SIZE, web.banks != VECTOR, web.width, -born


def _settled_banks(webs: Webs, usable: int) -> list[int]:
    """The banks that each web may take. An MFMA's result and addend need the same, so choose."""
    banks = [web.bank if web.is_pinned else web.banks & usable for web in webs.webs]
    linked: dict[int, list[int]] = {}
    for step in webs.steps():
        if step.demands.accumulator:
            result, addend = map(step.access_at, step.demands.accumulator)
            if result and addend and result.web != addend.web:
                linked.setdefault(result.web, []).append(addend.web)
                linked.setdefault(addend.web, []).append(result.web)
    while linked:
        first, others = linked.popitem()
        group, common = [first, *others], VECTOR
        for number in group:
            group += linked.pop(number, ())
            common &= banks[number]
        for number in group:
            banks[number] = webs.webs[first].bank if common == VECTOR else common
    return banks


def _shape(web: Web, home: int, banks: int, stops: Sequence[int]) -> Shape:
    if web.is_pinned:
        return Shape(web.first, web.width, 0, 0, web.first, _detours(0, 0))
    group = home // GROUP_SIZE
    if home != NONE:
        last = (home + web.width - 1) // GROUP_SIZE
        fits = last < GROUPS and home + web.width <= stops[last] and banks & _GROUP_BANKS[group]
        fits = fits and (group >= AGPR_GROUP or home <= web.highest)
        if not fits or (home - web.first) % web.stride or _GROUP_BANKS[last] != _GROUP_BANKS[group]:
            home = group = NONE
    if group == NONE and banks == VECTOR and web.bank == AGPR:
        group = AGPR_GROUP
    phase = web.first % web.stride
    return Shape(home, web.width, web.stride, phase, web.highest, _detours(banks, group))


@cache
def _detours(banks: int, home_group: int) -> tuple[int, ...]:
    return tuple(
        _OTHER_GROUP_PRICE * (home_group not in (group, NONE)) if banks & bank else BARRED
        for group, bank in enumerate(_GROUP_BANKS)
    )


def _claims(webs: list[Web], open_times: Sequence[range]) -> Iterator[Claim]:
    for number, web in enumerate(webs):
        for first, stop, start, end in web.pieces:
            for times in open_times:
                if start < times.stop and times.start < end:
                    if start < times.start:
                        yield number, first - web.first, stop - first, start, times.start
                    start = times.stop
            if start < end:
                yield number, first - web.first, stop - first, start, end


def _reserved_claims(webs: Webs) -> Iterator[Claim]:
    """They belong to one more web, which lies at register 0."""
    for _, run in groupby(enumerate(sorted(webs.reserved)), lambda item: item[1] - item[0]):
        registers = [register for _, register in run]
        yield len(webs.webs), registers[0], len(registers), 0, webs.times
