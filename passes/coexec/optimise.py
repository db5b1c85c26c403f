"""Find a better order for one loop, before or after register allocation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from mirtools.analysis.cycles.encode import Encoder
from mirtools.analysis.lanes import LaneSet
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.problem import Demand, Order, Workspace
from mirtools.passes.coexec.renaming import Renaming
from mirtools.passes.coexec.search import Search
from mirtools.passes.coexec.webs import Web, clobbers_sources

# How many instructions the model issues, at effort 1, for each instruction of the loop.
_WORK_PER_INSTRUCTION: Final = 12_000
_ROUNDS: Final = 4
_SHARE_AFTER_RENAMING: Final = 0.25
_UNLIMITED: Final = 1 << 20


class Outcome(NamedTuple):
    """Prices are in sixteenths of a cycle. `body` has the new blocks."""

    body: Body
    before: int
    after: int
    renamed: int = 0


@dataclass(frozen=True)
class Optimiser:
    live_out: dict[int, LaneSet]
    vgprs: int
    sgprs: int
    allocated_vgprs: int
    effort: float
    sink_async_copies: bool = False
    latency_scale: float = 1.0

    def virtual(self, body: Body, seeds: Sequence[Order]) -> Outcome:
        """Stay within the budget, or within the pressure of the best seed if that is higher."""
        encoder = self._encoder(body)
        demands = body.demands(body.trace(encoder.numbering, self.live_out))
        clobbers = [clobbers_sources(instr, body.target.desc(instr)) for instr in body.instrs]
        workspace = self._workspace(body, encoder, demands, clobbers)
        workspace.limit_pressure(self.vgprs, self.sgprs, body.order)
        before = workspace.price(body.order).price
        best = Search(workspace, seeds).improve(self._work(body))
        body.apply(best.order)
        return Outcome(body, before, best.price)

    def allocated(self, body: Body, rename: bool) -> Outcome:
        workspace = self._workspace(body, self._encoder(body))
        before = workspace.price(body.order).price
        work = self._work(body)
        renamed = 0
        if rename:
            renaming = Renaming(body, self.live_out, self.vgprs, self.allocated_vgprs)
            if renaming.webs and (found := self._with_free_registers(renaming, work, before)):
                candidate = renaming.realise(*found)
                polishing = self._workspace(candidate, self._encoder(candidate))
                if polishing.price(candidate.order).price < before:
                    body, workspace, renamed = candidate, polishing, renaming.webs
            work = int(work * _SHARE_AFTER_RENAMING)
        best = Search(workspace, [body.order]).improve(work, 0.2 if renamed else 0.4)
        body.apply(best.order)
        return Outcome(body, before, best.price, renamed)

    def _with_free_registers(
        self, renaming: Renaming, work: int, ceiling: int
    ) -> tuple[Order, dict[Web, int]] | None:
        """Search in rounds. Tuples may not pack as tightly as they count; then aim lower."""
        lifted = renaming.lifted
        workspace = self._workspace(
            lifted,
            self._encoder(lifted),
            renaming.demands(),
            renaming.clobbers,
            renaming.openings(),
        )
        limit = renaming.capacity
        workspace.limit_pressure(limit, _UNLIMITED, lifted.order)
        search = Search(workspace, [lifted.order])
        found = None
        margin = 2
        share = int(work * (1 - _SHARE_AFTER_RENAMING)) // _ROUNDS
        for _ in range(2 * _ROUNDS):
            best = search.improve(share, 0.4)
            if found and found[0] == best.order:
                continue
            if (registers := renaming.assign(best.order)) is not None:
                found = best.order, registers
            else:
                limit = min(limit, workspace.peak_pressure(best.order)[0]) - margin
                margin *= 2
                safe = found[0] if found else lifted.order
                workspace.limit_pressure(limit, _UNLIMITED, safe)
                search.restart([safe, best.order])
            if found and workspace.work >= share * _ROUNDS:
                break
        return found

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
