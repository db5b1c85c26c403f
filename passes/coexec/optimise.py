"""Find a better order for one loop, before or after register allocation.

The search minimises an estimate. The engine, at the launch's occupancy, chooses among its results.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import ceil, inf
from typing import Final, NamedTuple

from mirtools.analysis.cycles.clocks import Clocks, clocks_of
from mirtools.analysis.cycles.encode import Encoder, Program
from mirtools.analysis.cycles.engine import Conditions
from mirtools.analysis.cycles.paths import taken_branches
from mirtools.analysis.lanes import LaneSet
from mirtools.analysis.pressure import Pressure
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.problem import Demand, Order, Priced, Workspace
from mirtools.passes.coexec.renaming import Fit, Renaming
from mirtools.passes.coexec.search import Search
from mirtools.passes.registers import Budget

# How many instructions the model issues in a round, at effort 1, for each instruction of the loop.
_WORK_PER_INSTRUCTION: Final = 2_500
_CROWD_WORK_PER_INSTRUCTION: Final = 5_000
_CROWD_ROUNDS: Final = 2
_PROGRESS: Final = 0.997  # a round that leaves more of the price than this is idle
_NEAR: Final = 1.01
_RIVAL: Final = 1.03  # an order that is slower than this cannot win by its time with slow memory
_ATTEMPTS: Final = 2

# The shares of the registers that are held back, one after another, while an order does not pack.
_MARGINS: Final = (0.0, 0.02, 0.08)


class _Pace(NamedTuple):
    """A search ends after `rounds`, or after `patience` idle ones in a row."""

    rounds: int
    patience: int
    listing_share: float


_THOROUGH: Final = _Pace(6, 2, 0.4)
_RETRY: Final = _Pace(2, 1, 0.6)
_POLISH: Final = _Pace(3, 1, 0.15)


class Outcome(NamedTuple):
    """`body` has the new blocks."""

    body: Body
    before: Clocks
    after: Clocks
    renamed: int = 0

    @property
    def ratio(self) -> float:
        return self.after.ratio_to(self.before)


@dataclass(frozen=True)
class Optimiser:
    """The search for a loop that runs under `conditions`."""

    conditions: Conditions
    effort: float
    sink_async_copies: bool = False

    def virtual(
        self, body: Body, seeds: Sequence[Order], live_out: dict[int, LaneSet], limits: Pressure
    ) -> Outcome:
        """Stay within the limits, or within the present pressure where that is higher."""
        workspace = self._workspace(body, body.demands(live_out), body.clobbers)
        workspace.limit_pressure(limits.vgpr, limits.sgpr, body.order)
        before = clocks_of(workspace.program, self.conditions)
        return self._finish(body, Search(workspace, [body.order, *seeds]), _THOROUGH, before)

    def allocated(self, body: Body, budget: Budget | None) -> Outcome:
        """Search as if values had no registers yet, and again once they have some of `budget`."""
        before = clocks_of(self._program(body), self.conditions)
        outcome = Outcome(body, before, before)
        if before.usual == before.limit:
            return outcome
        # Each attempt starts from the registers of the last, which may pack other orders.
        for attempt in range(_ATTEMPTS) if budget else ():
            assert budget
            renamed, is_near = self._renamed(outcome, budget, attempt)
            outcome = min(outcome, renamed, key=lambda item: item.ratio)
            if is_near and outcome.ratio < 1:
                break
        if outcome.ratio < 1:
            return outcome
        return self._finish(body, Search(self._workspace(body), [body.order]), _THOROUGH, before)

    def for_one_workgroup(self, body: Body, budget: Budget | None, full: Clocks) -> Outcome | None:
        """A gain for a compute unit that is not full, if it keeps the `full` one's clocks."""
        launch = self.conditions.launch
        assert launch
        lone = self.conditions._replace(launch=launch._replace(waves_per_simd=launch.siblings))
        outcome = replace(self, conditions=lone).allocated(body, budget)
        if outcome.ratio < 1:
            after = clocks_of(self._program(outcome.body), self.conditions)
            if after.usual <= full.usual and after.slow <= full.slow:
                return outcome
        return None

    def _renamed(self, start: Outcome, budget: Budget, attempt: int) -> tuple[Outcome, bool]:
        """An outcome with other registers, and whether they allowed what the search wanted."""
        renaming = Renaming(start.body, budget)
        if not renaming.webs:
            return start, False
        fit, is_near = self._with_free_registers(renaming, attempt, start.before)
        body = renaming.realise(*fit)
        search = Search(self._workspace(body), [body.order])
        outcome = self._finish(body, search, _POLISH if is_near else _THOROUGH, start.before)
        return outcome._replace(renamed=max(renaming.moved(fit.registers), start.renamed)), is_near

    def _finish(self, body: Body, search: Search, pace: _Pace, before: Clocks) -> Outcome:
        """Give the body the order that the engine prefers."""
        first = search.best.order
        last = self._rounds(search, pace).order
        after, order = self._chosen(search.workspace, [first, last], before)
        body.apply(order)
        return Outcome(Body(body.function, body.target, body.blocks), before, after)

    def _chosen(
        self, workspace: Workspace, orders: Sequence[Order], before: Clocks
    ) -> tuple[Clocks, Order]:
        """The best of some orders by the engine, after some rounds of annealing against it."""

        def better(best: tuple[Clocks, Order], order: Order) -> tuple[Clocks, Order]:
            ratio = best[0].ratio_to(before)
            ceiling = best[0].usual * _RIVAL if ratio < 1 else inf
            clocks = clocks_of(workspace.program, self.conditions, order, ceiling)
            return (clocks, order) if clocks.ratio_to(before) < ratio else best

        first, *others = dict.fromkeys(orders)
        best = reduce(better, others, (clocks_of(workspace.program, self.conditions, first), first))
        launch = self.conditions.launch
        work = int(self.effort * _CROWD_WORK_PER_INSTRUCTION * (workspace.count + 100))
        for seed in range(_CROWD_ROUNDS if launch and launch.waves_per_simd > 1 else 0):
            if best[0].usual <= best[0].limit * _NEAR and best[0].ratio_to(before) < 1:
                break
            annealed = workspace.anneal_in_crowd(self.conditions, best[1], work, seed)
            best = better(best, annealed)
        return best

    def _with_free_registers(
        self, renaming: Renaming, attempt: int, before: Clocks
    ) -> tuple[Fit, bool]:
        """The best order that has registers, and whether it is near to what the search wanted."""
        lifted, capacity = renaming.lifted, renaming.capacity
        workspace = self._workspace(
            lifted, renaming.demands, renaming.body.clobbers, renaming.openings()
        )
        search = Search(workspace, [lifted.order], attempt)
        # A fit that costs more than the start often polishes to less, so the start is no rival.
        fit, price = renaming.original, inf
        for margin in _MARGINS:
            vgprs = capacity - ceil(capacity * margin)
            workspace.limit_pressure(vgprs, renaming.scalar_capacity, fit.order)
            search.restart([fit.order, lifted.order, search.best.order])
            wanted = self._rounds(search, _RETRY if margin else _THOROUGH)
            if not margin:
                wanted = workspace.price(self._chosen(workspace, [wanted.order], before)[1])
            reached = renaming.fit(wanted.order, fit, workspace.predecessors)
            if (reached_price := workspace.time(reached.order)) < price:
                fit, price = reached, reached_price
            if price <= wanted.price * _NEAR:
                return fit, True
        return fit, False

    def _rounds(self, search: Search, pace: _Pace) -> Priced:
        work = int(self.effort * _WORK_PER_INSTRUCTION * (search.workspace.count + 100))
        idle = 0
        for _ in range(pace.rounds):
            price = search.best.price
            has_gained = search.improve(work, pace.listing_share).price < price * _PROGRESS
            idle = 0 if has_gained else idle + 1
            if idle == pace.patience:
                break
        return search.best

    def _program(self, body: Body) -> Program:
        encoder = Encoder(body.function, body.target, False, body.target.hardware.has_mfma)
        return encoder.encode(body.instrs, taken_branches(body.function, body.blocks))

    def _workspace(
        self,
        body: Body,
        demands: Sequence[Demand] = (),
        clobbers: Sequence[bool] = (),
        extra_edges: Iterable[tuple[int, int]] = (),
    ) -> Workspace:
        predecessors = body.predecessors(self.sink_async_copies)
        for before, after in extra_edges:
            if before not in predecessors[after]:
                predecessors[after].append(before)
        scale = self.conditions.latency_scale
        return Workspace(self._program(body), predecessors, demands, clobbers, scale)
