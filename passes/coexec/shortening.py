"""Repair an order whose values fit the registers by count, but not as tuples.

A list schedule starts a value as soon as there is room for it, often long before it is needed.
Halving the idle time of the few that compete for a place costs little, and lets the rest stand.
"""

from collections.abc import Sequence

from mirtools.passes.coexec.webs import Web


def shorten_lives(
    order: list[int], webs: Sequence[Web], start: int, predecessors: Sequence[Sequence[int]]
) -> bool:
    """Move the writers of `webs` down and their readers up; False if none can move.

    `start` is the index of the first instruction of their block.
    """
    successors: list[list[int]] = [[] for _ in order]
    for index, earlier in enumerate(predecessors):
        for predecessor in earlier:
            successors[predecessor].append(index)
    places = {index: float(place) for place, index in enumerate(order)}
    for web in webs:
        writers = {start + value.writer for value in web.values}
        readers = {start + reader for value in web.values for reader in value.readers}
        for index in sorted(writers - readers, key=places.__getitem__, reverse=True):
            places[index] = (places[index] + min(places[i] for i in successors[index])) / 2
        for index in sorted(readers - writers, key=places.__getitem__):
            places[index] = (places[index] + max(places[i] for i in predecessors[index])) / 2
    # A dependence leads to a higher index, which settles a tie the right way.
    shortened = sorted(order, key=lambda index: (places[index], index))
    is_new = shortened != order
    order[:] = shortened
    return is_new
