"""Drive the compiled search: plan groups, place registers, then give back those not needed."""

from array import array
from functools import cache
from itertools import count
from typing import NamedTuple

from mirtools.native import NativeFunction
from mirtools.passes.recolor.kernels import (
    board,
    commands,
    draining,
    levels,
    planning,
    polishing,
    switches,
)
from mirtools.passes.recolor.kernels import tables as t
from mirtools.passes.recolor.problem import Problem
from mirtools.passes.registers.kernels.packing import GROUPS as ALL_GROUPS

# Temperatures are in 256ths of the price of an instruction.
_PLAN_HEATS = (60, 30)
_POLISH_HEAT = 40

_PLANS = 3  # for each attempt at packing
_PLAN_SWEEPS, _POLISH_SWEEPS, _LAST_SWEEPS = 6, 4, 12
_EVICTIONS, _STUBBORN_EVICTIONS = 2, 24  # for each web
_MOST_PATIENCE = 3  # later rounds make this many times the plans, and cool as much slower
_NEARLY_FITS = 64  # the overflow of a plan that stubborn packing may still make work
_CLOSE_ENOUGH = 1.05  # times the price of its plan, for a packing

# Registers are handed out in blocks, and each further block has to save one instruction.
_BLOCK = 16


class Switches(NamedTuple):
    total: int
    in_loops: int

    def exceed(self, other: "Switches") -> bool:
        return self.total > other.total or self.in_loops > other.in_loops


class Assignment(NamedTuple):
    """`ceiling` is the end of the last block that it uses, and at least that of the input."""

    price: int
    ceiling: int
    switches: Switches
    bases: t.Ints


class _Plan(NamedTuple):
    price: int
    overflow: int
    groups: t.Ints


@cache
def _native() -> NativeFunction:
    modules = [t, board, commands, draining, levels, planning, polishing, switches]
    return NativeFunction(commands.recolor, modules)


class Searcher:
    """The input has `registers` VGPRs, and the result may have `budget`."""

    def __init__(self, problem: Problem, registers: int, budget: int) -> None:
        self._search = search = problem.search
        self._problem = problem
        self._budget = budget
        self._floor = min(_whole_blocks(registers), budget)
        self._call = _native().bind([search[0], *(part for table in search[1:] for part in table)])
        self._plans = count()
        self._patience = 0
        self.start = self.best = self._polished(search.webs.home[:], self._floor, 0)

    def run_round(self) -> None:
        """Search on, leaving in `best` the cheapest assignment so far."""
        self._patience = min(self._patience + 1, _MOST_PATIENCE)
        self._attempt(self.start, self._floor)
        self._attempt(self.start, self._budget)
        self._attempt(self.best, self._budget)
        self._give_back()
        self._offer(self._polished(self.best.bases, self.best.ceiling, _LAST_SWEEPS))

    def _give_back(self) -> None:
        """Bisect for the lowest ceiling that pays."""
        low = self._floor
        while low < self.best.ceiling:
            middle = low + (self.best.ceiling - low) // (2 * _BLOCK) * _BLOCK
            self._attempt(self.best, middle)
            if self.best.ceiling > middle:
                low = middle + _BLOCK

    def _attempt(self, origin: Assignment, ceiling: int) -> None:
        webs = self._search.webs
        planned, overflow, groups = self._plan(origin, ceiling)
        if planned >= self.best.price:
            return
        # llc's packing is tight, so first try it with as little change as the plan allows.
        kept = [
            base if base // t.GROUP_SIZE == group and base + width <= ceiling else t.NONE
            for base, group, width in zip(origin.bases, groups, webs.width, strict=True)
        ]
        for bases in (kept, [t.NONE] * len(kept)):
            webs.group[:] = groups
            # A nearly full register file takes long to pack, which pays while nothing else has.
            is_stubborn = self.best is self.start and overflow <= _NEARLY_FITS
            evictions = (
                _STUBBORN_EVICTIONS if is_stubborn and ceiling == self._budget else _EVICTIONS
            )
            if (packed := self._packed(bases, ceiling, evictions * self._patience)) is None:
                continue
            found = self._polished(packed, ceiling, _POLISH_SWEEPS)
            self._offer(found)
            if found.price - self._block_price(found.ceiling) <= planned * _CLOSE_ENOUGH:
                break

    def _plan(self, origin: Assignment, ceiling: int) -> _Plan:
        groups = self._search.webs.group
        groups[:] = _groups_of(origin.bases)
        plans = []
        for _ in range(_PLANS * self._patience):
            heat = _PLAN_HEATS[next(self._plans) % len(_PLAN_HEATS)]
            price = self._run(commands.PLAN, ceiling, _PLAN_SWEEPS * self._patience, heat)
            plans.append(_Plan(price, sum(self._search.pressure.overflow), groups[:]))
            groups[:] = min(plans).groups
        return min(plans)

    def _packed(self, bases: list[int], ceiling: int, evictions: int) -> "t.Ints | None":
        """Give registers to the webs that have none, in their planned groups if there is room."""
        problem, packer = self._problem, self._problem.packer
        self._run(commands.PRICE_DETOURS, ceiling, 0, 0)
        for group in range(t.GROUPS):
            packer.detours[group::ALL_GROUPS] = self._search.board.detours[group :: t.GROUPS]
        packer.stops = [min((group + 1) * t.GROUP_SIZE, ceiling) for group in range(ALL_GROUPS)]
        bases[: t.GROUPS] = self._search.webs.home[: t.GROUPS]
        return packer.pack(bases, problem.queue, evictions * len(bases), rules=problem.rules)

    def _polished(self, bases: t.Ints, ceiling: int, sweeps: int) -> Assignment:
        search, webs = self._search, self._search.webs
        webs.base[:], webs.group[:] = bases, _groups_of(bases)
        price = self._run(commands.POLISH, ceiling, sweeps, _POLISH_HEAT)
        stops = map(int.__add__, webs.base[t.GROUPS :], webs.width[t.GROUPS :])
        used = min(max(self._floor, _whole_blocks(max(stops, default=0))), self._budget)
        has_switch = search.rows.has_switch
        counts = Switches(
            sum(has_switch), sum(sum(has_switch[rows]) for rows in self._problem.loop_rows)
        )
        return Assignment(price + self._block_price(used), used, counts, webs.base[:])

    def _block_price(self, ceiling: int) -> int:
        return (ceiling - self._floor) // _BLOCK * t.UNIT

    def _offer(self, found: Assignment) -> None:
        if found.price < self.best.price and not found.switches.exceed(self.start.switches):
            self.best = found

    def _run(self, command: int, ceiling: int, sweeps: int, heat: int) -> int:
        settings = self._search.settings
        settings[t.COMMAND], settings[t.CEILING] = command, ceiling
        settings[t.SWEEPS], settings[t.HEAT] = sweeps, heat
        return self._call()


def _groups_of(bases: t.Ints) -> t.Ints:
    return array("q", [base // t.GROUP_SIZE for base in bases])


def _whole_blocks(registers: int) -> int:
    return -(-registers // _BLOCK) * _BLOCK
