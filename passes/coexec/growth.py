"""Register pressure while a region is filled from the top, in constant time per question."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from mirtools.analysis.lanes import Lanes, LaneSet, RegisterLanes
from mirtools.analysis.pressure import pressure_of
from mirtools.mir import MachineInstr

VECTOR, SCALAR = 0, 1

_FILES = {"vgpr": VECTOR, "agpr": VECTOR, "sgpr": SCALAR}
_OUTSIDE = -1  # the writer of a live-in, and the last reader of a live-out


class _Value(NamedTuple):
    """Dwords that are written together and read by the same instructions."""

    file: int
    dwords: int
    readers: set[int]  # still to be scheduled


class PressureTracker:
    """`live[file]` is the pressure now, and `growth[file][node]` what issuing a node would add."""

    def __init__(
        self,
        code: Sequence[MachineInstr],
        live_in: LaneSet,
        live_out: LaneSet,
        lanes: RegisterLanes,
    ) -> None:
        start = pressure_of(live_in, lanes)
        self.live = [start.vector, start.sgpr]
        self.peak = list(self.live)
        self.growth = [[0] * len(code), [0] * len(code)]
        self._inputs: list[list[_Value]] = [[] for _ in code]
        for (file, writer, readers), dwords in _lifetimes(code, live_out, lanes).items():
            value = _Value(file, dwords, set(readers))
            if writer != _OUTSIDE:
                self.growth[file][writer] += dwords
            if _OUTSIDE not in readers:
                for reader in value.readers:
                    self._inputs[reader].append(value)
                self._credit_last_reader(value)

    def issue(self, node: int) -> None:
        for file in (VECTOR, SCALAR):
            self.live[file] += self.growth[file][node]
            self.peak[file] = max(self.peak[file], self.live[file])
        for value in self._inputs[node]:
            value.readers.remove(node)
            self._credit_last_reader(value)

    def _credit_last_reader(self, value: _Value) -> None:
        if len(value.readers) == 1:
            self.growth[value.file][min(value.readers)] -= value.dwords


def _lifetimes(
    code: Sequence[MachineInstr], live_out: LaneSet, lanes: RegisterLanes
) -> Counter[tuple[int, int, tuple[int, ...]]]:
    """How many dwords have each register file, writer and list of readers."""
    counts: Counter[tuple[int, int, tuple[int, ...]]] = Counter()
    readers: dict[tuple[str, int], list[int]] = {}

    def dwords(touched: tuple[Lanes, ...]) -> list[tuple[str, int]]:
        return [
            (key, dword)
            for key, _, start, stop in touched
            if lanes.bank(key) in _FILES
            for dword in range(start // 2, (stop + 1) // 2)
        ]

    def readers_of(place: tuple[str, int]) -> list[int]:
        if place not in readers:
            key, dword = place
            readers[place] = [_OUTSIDE] if live_out.get(key, 0) >> 2 * dword & 3 else []
        return readers[place]

    for node in reversed(range(len(code))):
        reads, writes, _ = lanes.effects(code[node])
        for place in dwords(writes):
            if later := readers_of(place):
                counts[_FILES[lanes.bank(place[0])], node, tuple(later)] += 1
                later.clear()
        for place in dwords(reads):
            readers_of(place).append(node)
    for (key, _), later in readers.items():
        if later:
            counts[_FILES[lanes.bank(key)], _OUTSIDE, tuple(later)] += 1
    return counts
