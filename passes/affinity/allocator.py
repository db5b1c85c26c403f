"""Predict what llc 22's greedy allocator does while it has room.

It takes hinted registers first, then the others in a fixed order, and gives each its hint if
that is free, else the lowest free register. It ignores `preferred-register` on any register that
a COPY hints. Once it runs out it evicts, splits and spills, none of which is modelled.

A set of physical VGPRs is an integer with one bit for each.
"""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from mirtools.passes.affinity.ranges import SLOTS_PER_INSTR, LiveRanges, Segment, Value
from mirtools.target.registers import RegClass, numbered_register

_ALWAYS_GLOBAL_WIDTH = 16
_INDEX_DISTANCE = 16  # between two instructions, in llc's numbering of slots


class _Piece(NamedTuple):
    """Dwords of a value that are live at the same times, as nodes of a tree over time."""

    dwords: tuple[int, ...]
    within: tuple[int, ...]  # the nodes that make up those times
    above: tuple[int, ...]  # their ancestors


class Allocator:
    """The facts about one function that every trial allocation shares."""

    def __init__(self, ranges: LiveRanges, limit: int, reserved: int) -> None:
        self.ranges = ranges
        self.usable = (1 << limit) - 1 & ~reserved
        self.leaves = 1 << ranges.length.bit_length()
        self.pieces = {value: self._pieces(value.parts) for value in ranges.values.values()}
        self.fixed = self._pieces(ranges.fixed)
        self.order = sorted(ranges.values.values(), key=self._priority, reverse=True)

    def _pieces(self, parts: dict[int, list[Segment]]) -> list[_Piece]:
        alike: dict[tuple[Segment, ...], list[int]] = {}
        for dword, segments in parts.items():
            alike.setdefault(tuple(segments), []).append(dword)
        return [_Piece(tuple(dwords), *self._nodes(times)) for times, dwords in alike.items()]

    def _nodes(self, segments: Iterable[Segment]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        within: list[int] = []
        for start, stop in segments:
            low, high = start + self.leaves, stop + self.leaves
            while low < high:
                if low & 1:
                    within.append(low)
                if high & 1:
                    within.append(high - 1)
                low, high = (low + 1) // 2, high // 2
        above: dict[int, None] = {}
        for node in within:
            while (node := node // 2) and node not in above:
                above[node] = None
        return tuple(within), tuple(above)

    def _priority(self, value: Value) -> tuple[int, ...]:
        """Global ranges before those within a block, wide before narrow, then long or early."""
        first, last = value.segments[0][0], value.segments[-1][1]
        blocks = self.ranges.block_starts
        size = sum(_index(stop) - _index(start) for start, stop in value.segments)
        is_global = (
            bisect_right(blocks, first - 1) != bisect_right(blocks, last)
            or value.width >= _ALWAYS_GLOBAL_WIDTH
            or size // _INDEX_DISTANCE > 2 * self.starts_of(value).bit_count()
        )
        rank = size if is_global else -(first // SLOTS_PER_INSTR)
        number = int(value.name[1:]) if value.name[1:].isdecimal() else 0
        return value.has_physical_partner, is_global, value.width, rank, -number

    def starts_of(self, value: Value) -> int:
        """The registers at which a value may start."""
        return _class_starts(value.reg_class, self.usable)


def lowest_register(registers: int) -> int:
    return (registers & -registers).bit_length() - 1


def _index(slot: int) -> int:
    return slot // SLOTS_PER_INSTR * _INDEX_DISTANCE + slot % SLOTS_PER_INSTR


@cache
def _class_starts(reg_class: RegClass, usable: int) -> int:
    whole = (1 << reg_class.dwords) - 1
    return reduce(
        or_,
        (
            1 << first
            for run in reg_class.runs
            if run.bank == "vgpr"
            for first in range(run.first, run.last + 1, run.stride)
            if usable >> first & whole == whole
        ),
        0,
    )


class Allocation:
    """A trial allocation. `first` gives the first physical register of each value placed."""

    def __init__(self, allocator: Allocator) -> None:
        self._allocator = allocator
        self.first: dict[Value, int] = {}
        # A segment tree over time: the registers busy throughout a node, and anywhere in it.
        self._throughout = [0] * (2 * allocator.leaves)
        self._anywhere = [0] * (2 * allocator.leaves)
        self._occupy(allocator.fixed, 0)

    @property
    def registers(self) -> int:
        """One more than the highest register in use."""
        return self._anywhere[1].bit_length()

    def free_starts(self, value: Value) -> int:
        """The registers at which a value can start without meeting another."""
        free = self._allocator.starts_of(value)
        for dwords, within, above in self._allocator.pieces[value]:
            busy = reduce(or_, map(self._anywhere.__getitem__, within))
            busy = reduce(or_, map(self._throughout.__getitem__, above), busy)
            for dword in dwords:
                free &= ~(busy >> dword)
        return free

    def place(self, value: Value, starts: int) -> None:
        """Put a value at the lowest of some free registers."""
        self.first[value] = first = lowest_register(starts)
        self._occupy(self._allocator.pieces[value], first)

    def place_like_llc(self, values: Iterable[Value]) -> bool:
        """Place values that have no hint of ours. False if one finds no room."""
        for value in values:
            free = self.free_starts(value)
            if not free:
                return False
            hints = (free & self._start_of(partner) for partner in value.partners)
            self.place(value, next(filter(None, hints), free))
        return True

    def _start_of(self, name: str) -> int:
        if register := numbered_register(name):
            return 1 << register.first
        value = self._allocator.ranges.values.get(name)
        return 1 << self.first[value] if value in self.first else 0

    def _occupy(self, pieces: list[_Piece], first: int) -> None:
        throughout, anywhere = self._throughout, self._anywhere
        for dwords, within, above in pieces:
            registers = sum(1 << dword for dword in dwords) << first
            for node in within:
                throughout[node] |= registers
            for node in within + above:
                anywhere[node] |= registers
