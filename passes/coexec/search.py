"""The search for a loop's order: evolve list schedules, then anneal the best one.

Effort is counted in instructions that the model issues, never in seconds, so results repeat.
"""

import random
from collections.abc import Sequence
from typing import Final, NamedTuple

from mirtools.passes.coexec.kernels import records as k
from mirtools.passes.coexec.kernels.listing import FARTHEST
from mirtools.passes.coexec.problem import Genome, Order, Priced, Workspace

_STRETCH: Final = 48
_STRETCH_TRIALS: Final = 200
_SWEEP: Final = 256  # instructions of the loop for each stretch that one sweep anneals
_ELITE: Final = 4

# The values that each field of `Genes` and of `FamilyGenes` can take.
_WEIGHTS: Final = (
    (4, 8, 16, 32, 64, 128, 512, 4096),
    (0, 0, 1, 2, 4, 8),
    (0, 1, 1, 2, 4),
    (0, 0, 0, 4, 16, 64),
)
_FAMILY_GENES: Final = (
    (0, 1),
    (-2048, -512, -128, -32, 0, 0, 0, 0, 32, 128, 512),
    (0, 0, 0, 0, 4, 8, 16, 32),
    (8, 24, 64, 128, *[FARTHEST] * 6),
)
# How much what a stretch leaves in flight matters depends on the rest of the loop: try several.
_IN_FLIGHT_WEIGHTS: Final = (0, 1, 2, 2, 8, 14)

_ALU: Final = (k.PLAIN, k.TRANSCENDENTAL, k.MULTI_CYCLE, k.SCALAR)
_STRATEGIES: Final = [
    Genome(weights, tuple((family in lazy, 0, 0, FARTHEST) for family in range(k.FAMILIES)))
    for lazy in ((), _ALU, (*_ALU, k.LDS_LOAD), (*_ALU, k.LDS_LOAD, k.MEMORY_LOAD))
    for weights in ((4096, 0, 1, 0), (4096, 4, 0, 0), (32, 4, 1, 0))
]


class _Recipe(NamedTuple):
    """A list schedule, and what it was made from."""

    price: int
    genome: Genome
    base: Order
    result: Order


class Search:
    """Keeps the best order that it has seen. `improve` may be called again for more."""

    def __init__(self, workspace: Workspace, seeds: Sequence[Order], attempt: int = 0) -> None:
        self.workspace = workspace
        self.random = random.Random(attempt)
        self._elite: list[_Recipe] = []
        self.restart(seeds)

    def restart(self, seeds: Sequence[Order]) -> None:
        """Forget all prices, as is needed once the pressure limit has changed."""
        self.best = min(map(self.workspace.price, seeds))
        self._untried = [(recipe.genome, recipe.base) for recipe in self._elite]
        self._untried += [(genome, seed) for genome in _STRATEGIES for seed in dict.fromkeys(seeds)]
        self._elite = []

    def improve(self, work: int, listing_share: float = 0.4) -> Priced:
        workspace = self.workspace
        stop = workspace.work + work
        self._evolve(workspace.work + int(work * listing_share))
        whole_share = 0.7 if workspace.count < 200 else 0.3
        self._anneal_whole(int((stop - workspace.work) * whole_share))
        self._anneal_stretches(stop)
        return self.best

    def _offer(self, candidate: Priced) -> None:
        if candidate.price <= self.best.price:
            self.best = candidate

    def _evolve(self, stop: int) -> None:
        while self._untried and self.workspace.work < stop:
            self._try(*self._untried.pop(0))
        while self.workspace.work < stop:
            _, genome, base, result = self.random.choice(self._elite)
            base = self.random.choice((base, base, result, result, self.best.order))
            self._try(self._mutated(genome), base)

    def _try(self, genome: Genome, base: Order) -> None:
        candidate = self.workspace.list_schedule(base, genome)
        self._offer(candidate)
        others = [entry for entry in self._elite if entry.price != candidate.price]
        others.append(_Recipe(candidate.price, genome, base, candidate.order))
        self._elite = sorted(others, key=lambda entry: entry.price)[:_ELITE]

    def _mutated(self, genome: Genome) -> Genome:
        choose = self.random.choice
        weights, families = list(genome.weights), [list(row) for row in genome.families]
        for _ in range(self.random.randint(1, 4)):
            genes, choices = weights, _WEIGHTS
            if self.random.randrange(3):
                genes, choices = families[choose(self.workspace.families)], _FAMILY_GENES  # type: ignore[assignment]
            at = self.random.randrange(len(genes))
            genes[at] = choose(choices[at])
        return Genome(tuple(weights), tuple(map(tuple, families)))

    def _anneal_whole(self, work: int) -> None:
        count = self.workspace.count
        if trials := max(work, 0) // count:
            settings = k.Annealing(0, count, 1, trials, 2 * k.CYCLE)
            self._offer(self.workspace.anneal(self.best.order, settings))

    def _anneal_stretches(self, stop: int) -> None:
        workspace, choose = self.workspace, self.random.choice
        stretches = 1 + workspace.count // _SWEEP
        while workspace.work < stop:
            low = self.random.randrange(-stretches * _STRETCH // 2, workspace.count - _STRETCH // 4)
            weights = choose(_IN_FLIGHT_WEIGHTS), choose(_IN_FLIGHT_WEIGHTS)
            settings = k.Annealing(
                low, low + _STRETCH, stretches, _STRETCH_TRIALS, k.CYCLE, *weights
            )
            self._offer(workspace.anneal(self.best.order, settings))
