"""Turn a plan of groups into concrete registers that llc's allocator will accept.

llc honours any set of hints that do not conflict. It drops ours on a value that a COPY hints,
as most accumulators are, and later gives that value the lowest free register. Such a value is
steered by leaving its place free and hinting small values into every hole below.
"""

from collections.abc import Container, Iterable, Mapping
from itertools import chain

from mirtools.passes.affinity.allocator import Allocation, Allocator, lowest_register
from mirtools.passes.affinity.ranges import Value
from mirtools.target.msb import GROUP_SIZE

# Values up to this width are placed last, and only wider ones are steered.
_NARROW = 2


def unhinted_allocation(allocator: Allocator) -> Allocation | None:
    """What llc does when left alone; None if it runs out of registers."""
    allocation = Allocation(allocator)
    return allocation if allocation.place_like_llc(allocator.order) else None


def hinted_allocation(
    allocator: Allocator, groups: Mapping[Value, int], budget: int, looped: Container[Value]
) -> Allocation | None:
    """What llc does if each value that takes a hint is hinted to its place in the result."""
    order = allocator.order
    placer = _Placer(allocator, groups, budget)
    early = [value for value in order if value.has_physical_partner]
    wide = [value for value in order if value.width > _NARROW and value not in early]
    if not (placer.wanted.place_like_llc(early) and all(map(placer.place, wide))):
        return None
    placer.plug_holes(looped)
    if not all(placer.place(value) for value in order if value not in placer.wanted.first):
        return None
    result = placer.as_hinted()
    return result if result.place_like_llc(v for v in order if v not in result.first) else None


class _Placer:
    """Builds the allocation that we want, as if every value took a hint."""

    def __init__(self, allocator: Allocator, groups: Mapping[Value, int], budget: int) -> None:
        self.wanted = Allocation(allocator)
        self._allocator, self._groups, self._budget = allocator, groups, budget

    def place(self, value: Value) -> bool:
        """In its group if there is room, else anywhere. False if there is none at all."""
        free = self.wanted.free_starts(value)
        # A tuple has the group of its first register, so it may reach into the next.
        in_group = (1 << GROUP_SIZE) - 1 << self._groups[value] * GROUP_SIZE
        in_budget = (1 << max(0, self._budget - value.width + 1)) - 1
        if not value.takes_hint and value.width <= _NARROW:
            return self.wanted.place_like_llc([value])
        if free:
            self.wanted.place(value, free & in_group & in_budget or free)
        return free != 0

    def as_hinted(self) -> Allocation:
        """The part of the wanted allocation that llc makes before it turns to other values."""
        allocation = Allocation(self._allocator)
        for value, first in self.wanted.first.items():
            if value.takes_hint or value.has_physical_partner:
                allocation.place(value, 1 << first)
        return allocation

    def plug_holes(self, looped: Container[Value]) -> None:
        order, seen = self._allocator.order, self.as_hinted()
        plugs = [value for value in reversed(order) if value.takes_hint and value.width == 1]
        for value in order:
            if value in seen.first or value not in self.wanted.first:
                continue
            below = (1 << self.wanted.first[value] // GROUP_SIZE * GROUP_SIZE) - 1
            while holes := seen.free_starts(value) & below:
                hole = lowest_register(holes)
                native = (plug for plug in plugs if self._groups[plug] == hole // GROUP_SIZE)
                cold = (plug for plug in plugs if plug not in looped)
                plug = self._plug(value, hole, chain(native, cold))
                if plug is None:
                    break
                plugs.remove(plug)
                seen.place(plug, 1 << self.wanted.first[plug])
            seen.place(value, 1 << self.wanted.first[value])

    def _plug(self, value: Value, hole: int, plugs: Iterable[Value]) -> Value | None:
        """Put a small value into the end of a hole, at a time when `value` needs that register."""
        dword = max(value.parts)
        register = hole + dword
        for plug in plugs:
            if (
                _overlap(plug.segments, value.parts[dword])
                and self.wanted.free_starts(plug) >> register & 1
            ):
                self.wanted.place(plug, 1 << register)
                return plug
        return None


def _overlap(first: list[tuple[int, int]], second: list[tuple[int, int]]) -> bool:
    return any(start < end and begin < stop for start, stop in first for begin, end in second)
