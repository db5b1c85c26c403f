"""The clocks of one loop and nothing else, for passes that compare versions of it."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import Final, NamedTuple

from mirtools.analysis.cycles.bounds import shared_limit, unit_cycles
from mirtools.analysis.cycles.encode import Encoder, Program
from mirtools.analysis.cycles.engine import Conditions, run
from mirtools.analysis.cycles.paths import taken_branches
from mirtools.mir import MachineBasicBlock

_SLOW_WEIGHT: Final = 0.25


class Clocks(NamedTuple):
    """An iteration's, at the modelled memory latency and at twice that, and their lower limit."""

    usual: int
    slow: int
    limit: int

    def ratio_to(self, other: "Clocks") -> float:
        """Less than 1 only if this is faster, and no slower with slow memory."""
        usual, slow = self.usual / other.usual, self.slow / other.slow
        return usual + (slow - usual) * _SLOW_WEIGHT if usual < 1 >= slow else max(usual, slow, 1)


def clocks_of(
    program: Program, conditions: Conditions, order: Sequence[int] = (), ceiling: float = inf
) -> Clocks:
    """If the usual clocks pass the `ceiling`, the slow ones are not modelled but doubled."""
    timing = program.encoder.target.hardware.timing
    limit = max(shared_limit(unit_cycles(Counter(program.templates), timing, conditions)), 1)
    slow = conditions._replace(latency_scale=2 * conditions.latency_scale)

    def clocks(item: Conditions) -> int:
        return round(max(run(program, item, order).period, limit) * timing.cycle)

    usual = clocks(conditions)
    return Clocks(usual, 2 * usual if usual > ceiling else clocks(slow), limit * timing.cycle)


def loop_clocks(
    encoder: Encoder, blocks: Sequence[MachineBasicBlock], conditions: Conditions
) -> Clocks:
    """`blocks` run in turn. They may be edited copies of the function's, with the same numbers."""
    instrs = [instr for block in blocks for instr in block.walk()]
    return clocks_of(encoder.encode(instrs, taken_branches(encoder.function, blocks)), conditions)
