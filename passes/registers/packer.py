"""Lay out webs as the arrays of the compiled packer, and run it."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from operator import le
from typing import NamedTuple

from mirtools.native import NativeFunction
from mirtools.passes.registers.kernels import packing
from mirtools.passes.registers.kernels.packing import BUCKET_SHIFT, GROUP_SIZE, GROUPS, Ints

Claim = tuple[int, int, int, int, int]  # a row of `packing.Pieces`
Rule = tuple[int, int, int, int, int, int]  # a row of `packing.Rules`


class Shape(NamedTuple):
    """Where a web may lie. The fields are those of `packing.Webs`."""

    home: int
    width: int
    stride: int
    phase: int
    highest: int
    detours: Sequence[int]


@cache
def _native() -> NativeFunction:
    return NativeFunction(packing.pack, [packing])


class Packer:
    """Webs of these shapes, each with its `claims` on registers, over `times` ticks.

    `stops` has the end of the usable registers of each group.
    """

    def __init__(
        self, shapes: Sequence[Shape], claims: Iterable[Claim], times: int, stops: Sequence[int]
    ) -> None:
        self.stops = stops
        self.detours = ints(chain.from_iterable(shape.detours for shape in shapes))
        self._shapes = columns([shape[:-1] for shape in shapes], 5)
        self._claims = columns(claims, 5)
        self._wishes = (times >> BUCKET_SHIFT) + 1 << BUCKET_SHIFT
        self._entries = _bucket_entries(self._claims, self._wishes)

    def pack(
        self,
        bases: Sequence[int],
        queue: Sequence[int],
        evictions: int,
        claims: Iterable[Claim] = (),
        wishes: Iterable[Claim] = (),
        rules: Iterable[Rule] = (),
        sweeps: int = 0,
    ) -> "Ints | None":
        """A base for each web, or None if that takes more than so many evictions.

        `queue` lists the webs that can move, the most urgent last. Each starts at its entry in
        `bases` if it has one and nothing is in the way. `wishes` are claims that may overlap.
        """
        late = self._wishes
        wished = (
            (web, at, width, late + start, late + end) for web, at, width, start, end in wishes
        )
        added = columns(chain(claims, wished), 5)
        pieces = [known + more for known, more in zip(self._claims, added, strict=True)]
        rule_columns = columns(rules, 6)
        count, buckets = len(bases), 2 * late >> BUCKET_SHIFT
        sizes = [count, len(pieces[0]), len(rule_columns[0]), buckets]
        placed = ints(bases)
        arrays = [
            ints([*sizes, late, evictions, sweeps, len(queue), 1]),
            placed,
            *(column[:] for column in self._shapes),
            self.detours,
            ints(queue),
            *(zeros(count) for _ in range(3)),
            *pieces,
            zeros(len(pieces[0])),
            *rule_columns,
            zeros(len(rule_columns[0])),
            ints(self.stops),
            zeros(buckets + 2),
            zeros(self._entries + _bucket_entries(added, 2 * late)),
            zeros((GROUPS + 2) * GROUP_SIZE),
        ]
        return placed if _native().bind(arrays)() else None


def _bucket_entries(claims: Sequence[Ints], stop: int) -> int:
    """At least as many as the index by time has. The compiled code checks no bounds."""
    starts, ends = claims[3:]
    assert min(starts, default=0) >= 0
    assert all(map(le, starts, ends))
    assert max(ends, default=0) <= stop
    return (sum(ends) - sum(starts) >> BUCKET_SHIFT) + 2 * len(starts) + 1


def ints(values: Iterable[int]) -> Ints:
    return array("q", values)


def zeros(count: int) -> Ints:
    return array("q", bytes(8 * count))


def columns(rows: Iterable[Sequence[int]], count: int) -> list[Ints]:
    flat = array("q", list(chain.from_iterable(rows)))
    return [flat[column::count] for column in range(count)]
