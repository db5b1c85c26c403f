"""The search for a loop's order: evolve list schedules, then anneal the best one.

Effort is counted in instructions that the model issues, never in seconds, so results repeat.
"""

import random
from collections.abc import Sequence
from typing import Final, NamedTuple

from mirtools.passes.coexec.kernels import layout, listing
from mirtools.passes.coexec.problem import Order, Priced, Workspace

_STRETCH: Final = 48
_EVERYWHERE: Final = 384  # places; a limit keeps a list schedule linear in the size of the loop

# The values that each gene can take.
_CHOICES: Final[list[Sequence[int]]] = [
    range(1 << listing.MULTIPLY),  # LAZY
    (4, 8, 16, 32, 64, 128, 512, 4096),  # STALL_WEIGHT
    (0, 0, 1, 2, 4, 8),  # HEIGHT_WEIGHT
    (0, 1, 1, 2, 4),  # PLACE_WEIGHT
    (0, 0, 0, 4, 16, 64),  # NOISE
    *[(-2048, -512, -128, -32, 0, 0, 0, 0, 32, 128, 512)] * listing.FAMILIES,  # BIAS
    *[(0, 0, 0, 0, 4, 8, 16, 32)] * listing.FAMILIES,  # RESERVE
    *[(8, 24, 64, 128, *[_EVERYWHERE] * 6)] * listing.FAMILIES,  # REACH
]


def _genes(lazy: Sequence[int], stall: int, height: int, place: int) -> list[int]:
    neutral = [0] * (2 * listing.FAMILIES) + [_EVERYWHERE] * listing.FAMILIES
    return [sum(1 << family for family in lazy), stall, height, place, 0, *neutral]


_ALU: Final = (listing.PLAIN, listing.TRANSCENDENTAL, listing.MULTI_CYCLE, listing.SCALAR)
_STRATEGIES: Final = [
    _genes(lazy, stall, height, place)
    for lazy in (
        (),
        _ALU,
        (*_ALU, listing.LDS_LOAD),
        (*_ALU, listing.LDS_LOAD, listing.MEMORY_LOAD),
    )
    for stall, height, place in ((4096, 0, 1), (4096, 4, 0), (32, 4, 1))
]


class _Recipe(NamedTuple):
    """A list schedule, and what it was made from."""

    price: int
    genes: list[int]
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
        self._untried = [(recipe.genes, recipe.base) for recipe in self._elite]
        self._untried += [(genes, seed) for genes in _STRATEGIES for seed in dict.fromkeys(seeds)]
        self._elite = []

    def improve(self, work: int, listing_share: float = 0.4) -> Priced:
        workspace = self.workspace
        stop = workspace.work + work
        self._evolve(workspace.work + int(work * listing_share))
        whole_share = 0.7 if workspace.count < 200 else 0.3
        self._anneal_whole(int((stop - workspace.work) * whole_share))
        self._anneal_stretches(stop - workspace.work)
        return self.best

    def _offer(self, candidate: Priced) -> None:
        if candidate.price <= self.best.price:
            self.best = candidate

    def _evolve(self, stop: int) -> None:
        while self._untried and self.workspace.work < stop:
            self._try(*self._untried.pop(0))
        while self.workspace.work < stop:
            _, genes, base, result = self.random.choice(self._elite)
            base = self.random.choice((base, base, result, result, self.best.order))
            self._try(self._mutated(genes), base)

    def _try(self, genes: list[int], base: Order) -> None:
        candidate = self.workspace.list_schedule(base, genes)
        self._offer(candidate)
        others = [entry for entry in self._elite if entry.price != candidate.price]
        others.append(_Recipe(candidate.price, genes, base, candidate.order))
        self._elite = sorted(others, key=lambda entry: entry.price)[:4]

    def _mutated(self, genes: list[int]) -> list[int]:
        genes = genes.copy()
        families = sorted(self.workspace.families)
        for _ in range(self.random.randint(1, 4)):
            gene = self.random.choice(
                (
                    *range(listing.LAZY, listing.BIAS),
                    *(listing.BIAS, listing.RESERVE, listing.REACH) * 2,
                )
            )
            if gene >= listing.BIAS:
                gene += self.random.choice(families)
            genes[gene - layout.GENES] = self.random.choice(_CHOICES[gene - layout.GENES])
        return genes

    def _anneal_whole(self, work: int) -> None:
        workspace = self.workspace
        trials = work // workspace.count
        if trials > 0:
            whole = range(workspace.count)
            self._offer(workspace.anneal(self.best.order, whole, trials, 2 * layout.CYCLE))

    def _anneal_stretches(self, work: int) -> None:
        workspace = self.workspace
        stop = workspace.work + work
        trials = max(200, workspace.count // 4)
        while workspace.work < stop:
            start = self.random.randrange(-_STRETCH // 2, workspace.count - _STRETCH // 4)
            stretch = range(max(start, 0), min(start + _STRETCH, workspace.count))
            self._offer(workspace.anneal(self.best.order, stretch, trials, layout.CYCLE))
