"""Come as near as the registers allow to an order whose values fit by count, but not as tuples.

Two steps alternate, each of which keeps a valid pair of an order and its registers: move values to
the registers where they least hinder the wanted order, then follow it as far as those permit.
"""

import heapq
from collections.abc import Iterable, Sequence
from typing import Final

from mirtools.passes.registers.assigner import Bases
from mirtools.passes.registers.reordering import Reordering

_MOST_STEPS: Final = 12


def approach(
    reordering: Reordering,
    wanted: list[list[int]],
    orders: list[list[int]],
    bases: Bases,
    edges: Sequence[Sequence[tuple[int, int]]],
) -> tuple[list[list[int]], Bases]:
    """`bases` must be valid for `orders`. All are by block, and all orders respect the `edges`."""
    for _ in range(_MOST_STEPS):
        bases = reordering.ease(orders, bases, wanted)
        nearer = [
            _follow(wanted[block], [*edges[block], *reordering.reuses(block, order, bases)])
            for block, order in enumerate(orders)
        ]
        if nearer == orders:
            break
        orders = nearer
    return orders, bases


def _follow(wanted: list[int], edges: Iterable[tuple[int, int]]) -> list[int]:
    """The wanted order, but an instruction that has to wait comes as soon as it may."""
    successors: list[list[int]] = [[] for _ in wanted]
    for before, after in edges:
        successors[before].append(after)
    pending = [0] * len(wanted)
    for later in successors:
        for index in later:
            pending[index] += 1
    ranks = {index: rank for rank, index in enumerate(wanted)}
    ready = [rank for rank, index in enumerate(wanted) if not pending[index]]
    order = []
    while ready:
        order.append(wanted[heapq.heappop(ready)])
        for index in successors[order[-1]]:
            pending[index] -= 1
            if not pending[index]:
                heapq.heappush(ready, ranks[index])
    return order
