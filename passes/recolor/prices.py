"""What an assignment costs: switches, lost VOPD pairs, and waits and nops, by block frequency."""

from dataclasses import dataclass, field
from math import log
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.passes.recolor.drains import is_expert
from mirtools.passes.recolor.kernels.tables import GROUP_SIZE, NONE, SLOTS, UNIT
from mirtools.passes.recolor.reuse import find_reuses
from mirtools.passes.registers.accesses import Access, Step, Stretch
from mirtools.passes.registers.operands import VGPRS
from mirtools.passes.registers.vopd import Pair, find_pairs
from mirtools.passes.vgpr_encoding.demands import RESET, Role, demand_of, role_of, slots_of
from mirtools.target.delay import continues_accumulator

# Code size counts too, so no block is free.
_RAREST = 0.75

# One switch can serve four cut edges, so healing one of them often saves nothing yet. A share of
# the price on each edge shows the search the way across such plateaus.
_EDGE_SHARE = 4

_RESET_ANCHOR = 0


class Edge(NamedTuple):
    left: int
    right: int
    row: int
    price: int


class Rule(NamedTuple):
    other: int
    low: int
    mask: int
    extent: int
    price: int


@dataclass
class Prices:
    """The fields are those of `kernels.tables`, over the search's numbering of webs.

    `numbers` maps a web to that numbering, or to NONE if it is pinned; `homes` is in it.
    """

    numbers: list[int]
    homes: list[int]
    edges: list[Edge] = field(default_factory=list)
    row_prices: list[int] = field(default_factory=list)
    passing: list[int] = field(default_factory=list)
    loop_rows: list[slice] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rules: list[list[Rule]] = [[] for _ in self.homes]
        self.heat = [0] * len(self.homes)
        self._users: list[tuple[int, int]] = []  # by slot, its last web and row

    def add_block(self, stretch: Stretch, price: int, analyses: Analyses) -> None:
        number, target = stretch.block.number, analyses.target
        visible = [step for step in stretch.steps if role_of(step.desc) is not Role.INVISIBLE]
        pairs = find_pairs(stretch.steps, target)
        first_row = len(self.row_prices)
        self._add_rows(visible, pairs, price, analyses)
        if analyses.loops.depth(number):
            self.loop_rows.append(slice(first_row, len(self.row_prices)))
        for pair in pairs:
            for one, other, period in pair.rules:
                self._add_rule(one, other, 0, period - 1, 1, price)
        loops = number in analyses.control_flow.successors[number]
        expert = is_expert(analyses)
        for earlier, later, instructions in find_reuses(stretch, loops, expert, target):
            below, above = earlier.stop - earlier.first - 1, later.stop - later.first
            amount = round(price * instructions)
            self._add_rule(earlier, later, -below, 2 * VGPRS - 1, below + above, amount)

    def locate(self, access: Access) -> tuple[int, int, int]:
        """An operand's web in the search, its offset from that web's base, and its width."""
        number = self._number(access)
        return number, access.first - self.homes[number], access.width

    def _number(self, access: Access) -> int:
        number = self.numbers[access.web]
        return access.first // GROUP_SIZE if number == NONE else number

    def _add_rule(
        self, one: Access, other: Access, low: int, mask: int, extent: int, price: int
    ) -> None:
        """Charge for `extent` distances from `other`'s register to `one`'s, from `low` up."""
        (mine, my_offset, _), (theirs, their_offset, _) = self.locate(one), self.locate(other)
        if mine != theirs:
            low -= my_offset - their_offset
            self.rules[mine].append(Rule(theirs, low, mask, extent, price))
            self.rules[theirs].append(Rule(mine, 1 - low - extent, mask, extent, price))

    def _add_rows(
        self, steps: list[Step], pairs: list[Pair], price: int, analyses: Analyses
    ) -> None:
        second_halves = {pair.second for pair in pairs}
        self._users = [(_RESET_ANCHOR, self._new_row(price))] * SLOTS
        previous = None
        for step in steps:
            if role_of(step.desc) is Role.SLOTS:
                if step not in second_halves:
                    self._new_row(price)
                self._add_operands(step, _chains(previous, step, analyses))
            elif demand_of(step.instr, step.desc).modes == RESET.modes:
                self._add_reset(price)
            previous = step
        if previous is None or role_of(previous.desc) is not Role.END:
            self._add_reset(price)

    def _new_row(self, price: int) -> int:
        self.row_prices.append(price)
        self.passing += [NONE] * SLOTS
        return len(self.row_prices) - 1

    def _add_reset(self, price: int) -> None:
        self._new_row(price)
        for slot in range(SLOTS):
            self._use_slot(slot, _RESET_ANCHOR, False)

    def _add_operands(self, step: Step, chains: bool) -> None:
        by_place = {access.place: access for access in step.accesses}
        for slot, places in enumerate(slots_of(step.desc)):
            for place in places:
                if place in by_place:
                    self._use_slot(slot, self._number(by_place[place]), chains)
                    break

    def _use_slot(self, slot: int, web: int, chains: bool) -> None:
        row, price = len(self.row_prices) - 1, self.row_prices[-1]
        last_web, last_row = self._users[slot]
        self._users[slot] = web, row
        self.heat[web] = max(self.heat[web], price)
        if last_web == web:
            return
        if last_row == row:  # a cut splits the pair, and puts a switch between its halves
            self.edges.append(Edge(last_web, web, NONE, 2 * price))
            return
        for passed in range(last_row + 1, row):
            self.passing[passed * SLOTS + slot] = len(self.edges)
        delay = 2 * price if chains else 0
        self.edges.append(Edge(last_web, web, row, price // _EDGE_SHARE + delay))


def block_prices(frequencies: dict[int, float], heaviest: float) -> dict[int, int]:
    """The price of one instruction in each block. A root keeps weights below `heaviest`."""
    busiest = max(frequencies.values())
    power = log(heaviest, busiest) if busiest > heaviest else 1
    return {
        number: round(UNIT * max(frequency**power, _RAREST))
        for number, frequency in frequencies.items()
    }


def _chains(previous: Step | None, step: Step, analyses: Analyses) -> bool:
    """Whether a switch between the two would cost a delay, by breaking an accumulator chain."""
    if previous is None or not step.desc.is_wmma:
        return False
    return continues_accumulator(previous.instr, step.instr, analyses.target)
