"""Choose which scales to copy, exactly, by minimum cut.

A reader earns its weight only if all its keys are chosen, and each chosen key has a cost. That is
a maximum-closure problem: the source offers each reader its weight, a reader passes flow to its
keys without limit, and a key drains up to its cost. After a maximum flow, the keys that the source
still reaches are the best set with the fewest keys.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)


class Reader(NamedTuple, Generic[K]):
    """A WMMA that needs `keys`. It is `hoisted` if its innermost loop defines none of them."""

    keys: tuple[K, ...]
    weight: int = 1
    hoisted: bool = False


def best_keys(readers: Sequence[Reader[K]], costs: Mapping[K, int]) -> list[K]:
    """The smallest set with the highest score, in order of first use."""
    return _Flow(readers, costs).overflowing()


def best_keys_with_loop_ties(readers: Sequence[Reader[K]], depth: int) -> list[K]:
    """The rule of LLVM PR #234104, in which every key costs `depth`.

    Where a connected group has nothing to gain, it takes the smallest set that breaks even and
    clears only hoisted readers. Each such set is what one of its keys reaches after the flow.
    """
    chosen = []
    for group in _connected(readers):
        flow = _Flow(group, dict.fromkeys(_keys_of(group), depth))
        chosen += flow.overflowing() or _hoisted_tie(flow, group)
    return chosen


def _hoisted_tie(flow: "_Flow[K]", readers: Sequence[Reader[K]]) -> list[K]:
    bit = {key: 1 << place for place, key in enumerate(_keys_of(readers))}
    unhoisted = {sum(bit[key] for key in item.keys) for item in readers if not item.hoisted}
    masks = set()
    for key in bit:
        reached, drain = flow.search([key])
        if drain is None:
            masks.add(sum(bit[other] for other in reached))
    for mask in sorted(masks, key=lambda mask: (mask.bit_count(), mask)):
        if all(needed & ~mask for needed in unhoisted):
            return [key for key in bit if bit[key] & mask]
    return []


class _Flow(Generic[K]):
    """A maximum flow, found by shortest augmenting paths from one reader after another."""

    def __init__(self, readers: Sequence[Reader[K]], costs: Mapping[K, int]) -> None:
        self._readers = readers
        self._spare = {key: costs[key] for key in _keys_of(readers)}
        self._received: dict[K, dict[int, int]] = {key: {} for key in self._spare}  # by reader
        self._full: set[K] = set()  # the source reaches these, and they never again reach the sink
        for number, reader in enumerate(readers):
            self._push(number, reader.weight)

    def overflowing(self) -> list[K]:
        return [key for key in self._spare if key in self._full]

    def search(self, starts: Iterable[K]) -> tuple[dict[K, tuple[K, int] | None], K | None]:
        """The keys reached, each with the key and reader before it; and one with room, if any."""
        reached: dict[K, tuple[K, int] | None] = {k: None for k in starts if k not in self._full}
        pending = deque(reached)
        while pending:
            key = pending.popleft()
            if self._spare[key]:
                return reached, key
            for number in self._received[key]:
                for other in self._readers[number].keys:
                    if other not in reached and other not in self._full:
                        reached[other] = key, number
                        pending.append(other)
        return reached, None

    def _push(self, number: int, supply: int) -> None:
        while supply:
            reached, drain = self.search(self._readers[number].keys)
            if drain is None:
                self._full.update(reached)
                return
            moves = []
            key = drain
            while step := reached[key]:
                moves.append((step[1], step[0], key))
                key = step[0]
            movable = (self._received[old][reader] for reader, old, _ in moves)
            amount = min(supply, self._spare[drain], *movable)
            for reader, old, new in moves:
                self._send(reader, old, -amount)
                self._send(reader, new, amount)
            self._send(number, key, amount)
            supply -= amount

    def _send(self, reader: int, key: K, amount: int) -> None:
        self._spare[key] -= amount
        if total := self._received[key].pop(reader, 0) + amount:
            self._received[key][reader] = total


def _keys_of(readers: Iterable[Reader[K]]) -> list[K]:
    return list(dict.fromkeys(key for reader in readers for key in reader.keys))


def _connected(readers: Sequence[Reader[K]]) -> list[list[Reader[K]]]:
    """The readers in groups that share no key, each in its original order."""
    parent = {key: key for key in _keys_of(readers)}

    def root(key: K) -> K:
        while parent[key] != key:
            parent[key] = parent[parent[key]]
            key = parent[key]
        return key

    for reader in readers:
        for key in reader.keys[1:]:
            parent[root(key)] = root(reader.keys[0])
    groups: dict[K, list[Reader[K]]] = {}
    for reader in readers:
        groups.setdefault(root(reader.keys[0]), []).append(reader)
    return list(groups.values())
