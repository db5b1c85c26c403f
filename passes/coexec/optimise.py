"""Find a better order for one loop, before or after register allocation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, inf
from typing import Final, NamedTuple

from mirtools.analysis.cycles.encode import Encoder
from mirtools.analysis.lanes import LaneSet
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.problem import Demand, Order, Priced, Workspace
from mirtools.passes.coexec.renaming import Fit, Renaming
from mirtools.passes.coexec.search import Search
from mirtools.passes.registers import Budget

# How many instructions the model issues in a round, at effort 1, for each instruction of the loop.
_WORK_PER_INSTRUCTION: Final = 2_000
_PROGRESS: Final = 0.997  # a round that leaves more of the price than this is idle
_NEAR: Final = 1.01
_ATTEMPTS: Final = 4
_IDLE_ATTEMPTS: Final = 2

# The shares of the registers that are held back, one after another, while an order does not pack.
_MARGINS: Final = (0.0, 0.01, 0.03, 0.08)


class _Pace(NamedTuple):
    """A search ends after `rounds`, or after `patience` idle ones in a row."""

    rounds: int
    patience: int
    listing_share: float


_THOROUGH: Final = _Pace(12, 2, 0.4)
_RETRY: Final = _Pace(4, 2, 0.6)
_POLISH: Final = _Pace(6, 1, 0.15)


class Outcome(NamedTuple):
    """Prices are in sixteenths of a cycle. `body` has the new blocks."""

    body: Body
    before: int
    after: int
    renamed: int = 0


@dataclass(frozen=True)
class Optimiser:
    """The search for the loops of one function, within its budget of `vgprs` and `sgprs`."""

    live_out: dict[int, LaneSet]
    vgprs: int
    sgprs: int
    budget: Budget  # after allocation
    effort: float
    sink_async_copies: bool = False
    latency_scale: float = 1.0

    def virtual(self, body: Body, seeds: Sequence[Order]) -> Outcome:
        """Stay within the budget, or within the present pressure where that is higher."""
        encoder = self._encoder(body)
        demands = body.demands(self.live_out)
        workspace = self._workspace(body, encoder, demands, body.clobbers)
        workspace.limit_pressure(self.vgprs, self.sgprs, body.order)
        best = self._converge(Search(workspace, [body.order, *seeds]), _THOROUGH)
        body.apply(best.order)
        return Outcome(body, workspace.price(body.order).price, best.price)

    def allocated(self, body: Body, rename: bool) -> Outcome:
        """Search as if short-lived values had no registers yet, and again once they have."""
        search = Search(self._workspace(body, self._encoder(body)), [body.order])
        outcome = Outcome(body, search.best.price, search.best.price)
        # Each attempt starts from the registers of the last, which may pack other orders.
        idle = 0
        for attempt in range(_ATTEMPTS if rename else 0):
            price = outcome.after
            outcome = self._renamed(outcome, attempt)
            idle = idle + 1 if outcome.after > price * _PROGRESS else 0
            if idle == _IDLE_ATTEMPTS:
                break
        if outcome.after < outcome.before:
            return outcome
        best = self._converge(search, _THOROUGH)
        body.apply(best.order)
        return outcome._replace(after=best.price)

    def _renamed(self, start: Outcome, attempt: int) -> Outcome:
        """A better outcome with other registers, or else the same."""
        renaming = Renaming(start.body, self.budget)
        if not renaming.webs:
            return start
        fit, is_near = self._with_free_registers(renaming, attempt)
        body = renaming.realise(*fit)
        polishing = Search(self._workspace(body, self._encoder(body)), [body.order])
        best = self._converge(polishing, _POLISH if is_near else _THOROUGH)
        if best.price >= start.after:
            return start
        body.apply(best.order)
        moved = renaming.moved(fit.registers)
        ordered = Body(body.function, body.target, body.blocks)
        return Outcome(ordered, start.before, best.price, max(moved, start.renamed))

    def _with_free_registers(self, renaming: Renaming, attempt: int) -> tuple[Fit, bool]:
        """The best order that has registers, and whether it is near to what the search wanted."""
        lifted, capacity = renaming.lifted, renaming.capacity
        encoder, clobbers = self._encoder(lifted), renaming.body.clobbers
        workspace = self._workspace(
            lifted, encoder, renaming.demands, clobbers, renaming.openings()
        )
        search = Search(workspace, [lifted.order], attempt)
        # A fit that costs more than the start often polishes to less, so the start is no rival.
        fit, price = renaming.original, inf
        for margin in _MARGINS:
            workspace.limit_pressure(
                capacity - ceil(capacity * margin), renaming.scalar_capacity, fit.order
            )
            search.restart([fit.order, lifted.order, search.best.order])
            wanted = self._converge(search, _RETRY if margin else _THOROUGH)
            reached = renaming.fit(wanted.order, fit, workspace.predecessors)
            if (reached_price := workspace.time(reached.order)) < price:
                fit, price = reached, reached_price
            if price <= wanted.price * _NEAR:
                return fit, True
        return fit, False

    def _converge(self, search: Search, pace: _Pace) -> Priced:
        work = int(self.effort * _WORK_PER_INSTRUCTION * (search.workspace.count + 100))
        idle = 0
        for _ in range(pace.rounds):
            price = search.best.price
            has_gained = search.improve(work, pace.listing_share).price < price * _PROGRESS
            idle = 0 if has_gained else idle + 1
            if idle == pace.patience:
                break
        return search.best

    def _encoder(self, body: Body) -> Encoder:
        unpacks = body.target.hardware.has_mfma
        return Encoder(body.function, body.target, False, self.latency_scale, unpacks=unpacks)

    def _workspace(
        self,
        body: Body,
        encoder: Encoder,
        demands: Sequence[Demand] = (),
        clobbers: Sequence[bool] = (),
        extra_edges: Iterable[tuple[int, int]] = (),
    ) -> Workspace:
        predecessors = body.predecessors(self.sink_async_copies)
        for before, after in extra_edges:
            if before not in predecessors[after]:
                predecessors[after].append(before)
        return Workspace(encoder.encode(body.instrs), predecessors, demands, clobbers)
