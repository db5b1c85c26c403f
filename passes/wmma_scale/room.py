"""Whether the VGPRs that copies hold fit under the function's limit."""

from collections.abc import Sequence
from itertools import accumulate

from mirtools.analysis import Analyses
from mirtools.passes.wmma_scale.occupied import Occupied
from mirtools.passes.wmma_scale.scales import Scale, Scales

_LOW_VGPRS = 256


class Room:
    """The free VGPRs at each instruction, against the lives that copies would have."""

    def __init__(self, scales: Scales, analyses: Analyses) -> None:
        self._scales = scales
        self._analyses = analyses
        self._occupied = Occupied(analyses)
        self._lives: dict[Scale, dict[int, range]] = {}

    def crowded(self, chosen: Sequence[Scale]) -> list[Scale]:
        """Those of the chosen copies that are live where they fit worst; none if they all fit."""
        limit = self._analyses.occupancy.vgpr_limit
        worst, crowd = 0, []
        for block in self._analyses.function.blocks:
            lives = {scale: self._life(scale).get(block.number) for scale in chosen}
            live_here = {scale: life for scale, life in lives.items() if life}
            if not live_here:
                continue
            changes = [0] * (len(block.instructions) + 1)
            for scale, life in live_here.items():
                changes[life.start] += scale.dwords
                changes[life.stop] -= scale.dwords
            curve = zip(accumulate(changes), self._occupied.curve(block), strict=False)
            for position, (held, pressure) in enumerate(curve):
                excess = held - min(limit - pressure, _LOW_VGPRS)
                if held and excess > worst:
                    worst = excess
                    crowd = [scale for scale, life in live_here.items() if position in life]
        return crowd

    def _life(self, scale: Scale) -> dict[int, range]:
        """The instructions of each block at which the copy would be live."""
        if scale not in self._lives:
            flow, home = self._analyses.control_flow, scale.point.block
            stops: dict[int, int] = {}
            for use in scale.uses:
                stops[use.block.number] = self._scales.position(use.instr) + 1
            pending = [number for number in stops if number != home]
            entered = set(pending)
            while pending:
                for source in flow.predecessors[pending.pop()]:
                    stops[source] = len(flow.blocks[source].instructions)
                    if source != home and source not in entered:
                        entered.add(source)
                        pending.append(source)
            self._lives[scale] = {
                number: range(scale.point.position if number == home else 0, stop)
                for number, stop in stops.items()
            }
        return self._lives[scale]
