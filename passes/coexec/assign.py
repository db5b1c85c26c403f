"""Give the webs of a block registers again, for a new order.

Each register has a bit per half-step of the block that says whether it is taken: an instruction
reads in its first half and writes in its second. Wide webs go first, each to the lowest place that
is free, which packs tuples of one size perfectly.
"""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from mirtools.passes.coexec.values import LIVE_IN, BlockValues, Value
from mirtools.passes.coexec.webs import VGPRS, Web

_GROUP: Final = 256
_REST: Final = 24  # half-steps that a register had better rest, to spare llc's nops and waits
_ATTEMPTS: Final = 6

_Lanes = list[tuple[int, int]]  # offset in the web, half-steps


class Frame(NamedTuple):
    """All that an assignment depends on, other than the order."""

    traced: BlockValues
    webs: list[Web]
    usable: list[int]  # the registers that webs may get, ascending
    clobbers: list[bool]  # by instruction
    is_load: list[bool]


def assign_registers(frame: Frame, order: Sequence[int]) -> dict[Web, int] | None:
    """A first register for each web, or None if they do not fit."""
    places = {index: place for place, index in enumerate(order)}
    end = 2 * len(order)
    taken = [-1] * (VGPRS + 32)
    for register in frame.usable:
        taken[register] = 0
    movable = {value for web in frame.webs for value in web.values}
    for value in frame.traced.values:
        if value.dword < VGPRS and value not in movable:
            taken[value.dword] |= _lifetime(frame, value, places, end)
    lanes = {web: _lanes(frame, web, places, end) for web in frame.webs}
    free = [register for register in frame.usable if ~taken[register] & (1 << end) - 1]
    queue = sorted(frame.webs, key=lambda web: (-web.width, _birth(lanes[web])))
    for attempt in range(_ATTEMPTS):
        registers = _Registers(taken.copy(), free, end, is_tight=attempt > 0)
        homeless = [web for web in queue if not registers.place(frame, web, lanes[web])]
        if not homeless:
            return registers.assigned
        if attempt:
            queue = homeless + [web for web in queue if web in registers.assigned]
    return None


def _lifetime(frame: Frame, value: Value, places: dict[int, int], end: int) -> int:
    first = 0 if value.writer == LIVE_IN else 2 * places[value.writer] + 1
    last = end if value.is_live_out else first
    for reader in value.readers:
        last = max(last, 2 * places[reader] + frame.clobbers[reader])
    return (2 << last) - (1 << first)


def _lanes(frame: Frame, web: Web, places: dict[int, int], end: int) -> _Lanes:
    lanes: dict[int, int] = {}
    for value in web.values:
        offset = value.dword - web.first
        lanes[offset] = lanes.get(offset, 0) | _lifetime(frame, value, places, end)
    return list(lanes.items())


def _birth(lanes: _Lanes) -> int:
    return min((steps & -steps).bit_length() for _, steps in lanes)


class _Registers:
    """Unless it `is_tight`, placement spends spare registers on avoiding hazards and switches."""

    def __init__(self, taken: list[int], free: list[int], end: int, is_tight: bool) -> None:
        self.taken = taken
        self.free = free
        self.end = end
        self.is_tight = is_tight
        self.loaded: set[int] = set()
        self.assigned: dict[Web, int] = {}

    def place(self, frame: Frame, web: Web, lanes: _Lanes) -> bool:
        is_loaded = any(frame.is_load[value.writer] for value in web.values)
        first = next(self._options(web, lanes, is_loaded), None)
        if first is None:
            return False
        for offset, steps in lanes:
            self.taken[first + offset] |= steps
        if is_loaded:
            self.loaded.update(range(first, first + web.width))
        self.assigned[web] = first
        return True

    def _options(self, web: Web, lanes: _Lanes, is_loaded: bool) -> Iterator[int]:
        starts = [
            first
            for first in self.free
            if first <= web.highest and not (web.is_aligned and (first ^ web.first) & 1)
        ]
        if not self.is_tight:
            starts.sort(key=lambda first: first // _GROUP != web.first // _GROUP)
        if not is_loaded and (web.width <= 2 or not self.is_tight):
            rested = [(offset, self._widened(steps)) for offset, steps in lanes]
            near = [first for first in starts if first // _GROUP == web.first // _GROUP]
            yield from self._fitting([at for at in near if at not in self.loaded], rested)
            yield from self._fitting(starts, rested)
        yield from self._fitting(starts, lanes)

    def _fitting(self, starts: list[int], lanes: _Lanes) -> Iterator[int]:
        taken = self.taken
        for first in starts:
            for offset, steps in lanes:
                if taken[first + offset] & steps:
                    break
            else:
                yield first

    def _widened(self, steps: int) -> int:
        """The half-steps with a rest before and after, wrapped around the loop."""
        first = (steps & -steps).bit_length() - 1 - _REST
        span = (1 << steps.bit_length() + _REST - first) - 1 << first % self.end
        return (span | span >> self.end) & (1 << self.end) - 1 | steps
