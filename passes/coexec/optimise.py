"""Find a better order for one loop, before or after register allocation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from mirtools.analysis.cycles.encode import Encoder
from mirtools.analysis.lanes import LaneSet
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.problem import Demand, Order, Workspace
from mirtools.passes.coexec.renaming import Fit, Renaming
from mirtools.passes.coexec.search import Search

# How many instructions the model issues in a round, at effort 1, for each instruction of the loop.
_WORK_PER_INSTRUCTION: Final = 2_000
_MOST_ROUNDS: Final = 12
_PATIENCE: Final = 2  # rounds in a row without progress
_PROGRESS: Final = 0.997
_COSTLY_DETOUR: Final = 1.01
_UNLIMITED: Final = 1 << 20


class Outcome(NamedTuple):
    """Prices are in sixteenths of a cycle. `body` has the new blocks."""

    body: Body
    before: int
    after: int
    renamed: int = 0


@dataclass
class _Progress:
    """Decides when a search has had enough rounds."""

    price: int
    patience: int = _PATIENCE
    rounds: int = 0
    idle: int = 0

    def continues(self) -> bool:
        return self.rounds < _MOST_ROUNDS and self.idle < self.patience

    def note(self, price: int, against: int | None = None) -> None:
        """A round reached `price`. If it could not be realised, the search stands at `against`."""
        self.rounds += 1
        self.idle = 0 if price < self.price * _PROGRESS else self.idle + 1
        self.price = price if against is None else against


@dataclass(frozen=True)
class Optimiser:
    live_out: dict[int, LaneSet]
    vgprs: int
    sgprs: int
    top: int  # how many VGPRs the function has already
    effort: float
    sink_async_copies: bool = False
    latency_scale: float = 1.0

    def virtual(self, body: Body, seeds: Sequence[Order]) -> Outcome:
        """Stay within the budget, or within the present pressure where that is higher."""
        encoder = self._encoder(body)
        demands = body.demands(body.trace(encoder.numbering, self.live_out))
        workspace = self._workspace(body, encoder, demands, body.clobbers)
        workspace.limit_pressure(self.vgprs, self.sgprs, body.order)
        before = workspace.price(body.order).price
        return self._settle(body, Search(workspace, [body.order, *seeds]), before)

    def allocated(self, body: Body, rename: bool) -> Outcome:
        workspace = self._workspace(body, self._encoder(body))
        before = workspace.price(body.order).price
        renaming = Renaming(body, self.live_out, self.vgprs, self.top) if rename else None
        if renaming and renaming.webs and (fit := self._with_free_registers(renaming)):
            renamed = renaming.realise(*fit)
            polishing = Search(self._workspace(renamed, self._encoder(renamed)), [renamed.order])
            outcome = self._settle(renamed, polishing, before, is_polish=True)
            if outcome.after < before:
                moved = sum(first != web.first for web, first in fit.registers.items())
                return outcome._replace(renamed=moved)
        return self._settle(body, Search(workspace, [body.order]), before)

    def _settle(self, body: Body, search: Search, before: int, is_polish: bool = False) -> Outcome:
        """Search until progress stops, and give the body the best order."""
        progress = _Progress(search.best.price, 1 if is_polish else _PATIENCE)
        listing_share = 0.15 if is_polish else 0.4
        while progress.continues():
            progress.note(search.improve(self._work(body), listing_share).price)
        body.apply(search.best.order)
        return Outcome(body, before, search.best.price)

    def _with_free_registers(self, renaming: Renaming) -> Fit | None:
        """Search in rounds. Tuples may not pack as tightly as they count; then aim lower."""
        lifted = renaming.lifted
        workspace = self._workspace(
            lifted,
            self._encoder(lifted),
            renaming.demands,
            renaming.body.clobbers,
            renaming.openings(),
        )
        limit, margin = renaming.capacity, 2
        workspace.limit_pressure(limit, _UNLIMITED, lifted.order)
        search = Search(workspace, [lifted.order])
        fit, price = renaming.original, search.best.price
        progress = _Progress(price)
        while progress.continues():
            best = search.improve(self._work(lifted))
            if best.price < price:
                reached = renaming.fit(best.order, fit, workspace.predecessors)
                if (reached_price := workspace.time(reached.order)) < price:
                    fit, price = reached, reached_price
                if price > best.price * _COSTLY_DETOUR:
                    limit = min(limit, workspace.peak_pressure(best.order)[0]) - margin
                    margin = min(2 * margin, renaming.capacity // 32)
                    workspace.limit_pressure(max(limit, 0), _UNLIMITED, fit.order)
                    search.restart([fit.order, lifted.order, best.order])
            progress.note(best.price, against=price)
        return None if fit is renaming.original else fit

    def _work(self, body: Body) -> int:
        return int(self.effort * _WORK_PER_INSTRUCTION * (len(body.instrs) + 100))

    def _encoder(self, body: Body) -> Encoder:
        unpacks = body.target.cpu == "gfx950"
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
