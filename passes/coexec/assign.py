"""Give the webs of a block registers again, for a new order.

Time runs in half-steps: an instruction reads in its first half and writes in its second.
"""

from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Final, NamedTuple

from mirtools.native import NativeFunction
from mirtools.passes.coexec.kernels import packing
from mirtools.passes.coexec.values import LIVE_IN, BlockValues, Value
from mirtools.passes.coexec.webs import VGPRS, Web

_REST: Final = 24  # half-steps that a register had better rest, to spare llc's nops and waits
_NO_REST: Final = 1
_PATIENCE: Final = 12  # evictions of one web, and more where there are few webs
_EVICTIONS: Final = 4000
_SWEEPS: Final = 2

Registers = dict[Web, int]  # the first of each web


class _Piece(NamedTuple):
    """`length` neighbouring values that live exactly as long as the first."""

    first: Value
    length: int


@cache
def _native() -> NativeFunction:
    return NativeFunction(packing.pack, [packing])


class Frame:
    """All that an assignment depends on, other than the order.

    Webs may get the `usable` registers; those from `top` on are new to the function. `clobbers`
    and `is_load` are by instruction.
    """

    def __init__(
        self,
        traced: BlockValues,
        webs: list[Web],
        usable: set[int],
        top: int,
        clobbers: Sequence[bool],
        is_load: Sequence[bool],
    ) -> None:
        self.webs = webs
        self.usable = usable
        self._top = top
        self._clobbers = clobbers
        self._is_load = is_load
        movable = {value for web in webs for value in web.values}
        self.fixed = [
            value for value in traced.values if value.dword in usable and value not in movable
        ]
        barred = [
            Value(dword, True, LIVE_IN, [], True) for dword in range(VGPRS) if dword not in usable
        ]
        self._obstacles = Web([], 0, VGPRS)
        self._pieces = {web: _pieces(web.values) for web in webs}
        self._pieces[self._obstacles] = _pieces([*self.fixed, *barred])

    def assign(self, order: Sequence[int]) -> Registers | None:
        """Registers for this order, if they can be found.

        The first attempt spends spare registers on avoiding hazards, and the second packs tightly.
        """
        places = _places(order)
        queue = sorted(self.webs, key=lambda web: (-web.width, places[web.values[0].writer]))
        records, pieces = self._records(queue, places, places)
        stubborn = max(_PATIENCE, _EVICTIONS // (len(queue) + 1))
        for rest, patience in ((_REST, _PATIENCE // 2), (_NO_REST, stubborn)):
            webs = array("q", records)
            if self._run(webs, pieces, len(order), rest, patience, 0):
                return _registers(queue, webs)
        return None

    def ease(self, order: Sequence[int], registers: Registers, wanted: Sequence[int]) -> Registers:
        """Other registers for `order`, which stand less in the way of the `wanted` one."""
        webs, pieces = self._records(self.webs, _places(order), _places(wanted))
        firsts = array("q", (registers[web] for web in self.webs))
        webs[packing.WEB_SIZE + packing.PLACE :: packing.WEB_SIZE] = firsts
        self._run(webs, pieces, len(order), _NO_REST, 0, _SWEEPS)
        return _registers(self.webs, webs)

    def reuses(self, order: Sequence[int], registers: Registers) -> set[tuple[int, int]]:
        """Pairs of instructions that keep their order because the second reuses a register."""
        places = _places(order)
        tenants = [(value.dword, value) for value in self.fixed]
        for web, first in registers.items():
            tenants += ((value.dword - web.first + first, value) for value in web.values)
        tenants.sort(key=lambda tenant: (tenant[0], _birth(tenant[1], places)))
        return {
            (user, new.writer)
            for (dword, old), (next_dword, new) in pairwise(tenants)
            if dword == next_dword
            for user in old.readers or [old.writer]
            if user not in (new.writer, LIVE_IN)
        }

    def _run(
        self, webs: "array[int]", pieces: "array[int]", count: int, rest: int, *limits: int
    ) -> int:
        settings = array("q", [len(webs), 2 * count, rest, self._top, *limits])
        arrays = [settings, webs, pieces, array("q", [0]) * (VGPRS + 2)]
        return _native().bind(arrays)()

    def _records(
        self, queue: Sequence[Web], places: Sequence[int], wanted: Sequence[int]
    ) -> tuple["array[int]", "array[int]"]:
        """The fields of the obstacles and of each web, and those of their pieces."""
        records, pieces = array("q"), array("q")
        for web in (self._obstacles, *queue):
            start = len(pieces)
            for value, length in self._pieces[web]:
                life = self._life(value, places)
                wanted_life = life if wanted is places else self._life(value, wanted)
                pieces.extend((value.dword - web.first, length, *life, *wanted_life))
            stride = 2 if web.is_aligned else 1
            records.extend((start, len(pieces), web.width, web.first % stride, stride))
            records.extend((min(web.highest, VGPRS - web.width), web.first))
            records.append(bool(web.values) and self._is_load[web.values[0].writer])
            records.append(min(pieces[start + packing.START :: packing.PIECE_SIZE], default=0))
            records.append(max(pieces[start + packing.STOP :: packing.PIECE_SIZE], default=0))
            records.extend((packing.HOMELESS, web.width, 0))
        records[packing.PLACE], records[packing.WEIGHT] = 0, packing.IMMOVABLE
        return records, pieces

    def _life(self, value: Value, places: Sequence[int]) -> tuple[int, int]:
        birth = _birth(value, places)
        if value.is_live_out:
            return birth, 2 * len(places)
        reads = [2 * places[reader] + self._clobbers[reader] for reader in value.readers]
        return birth, max(reads, default=birth)


def _birth(value: Value, places: Sequence[int]) -> int:
    return 0 if value.writer == LIVE_IN else 2 * places[value.writer] + 1


def _places(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _registers(queue: Sequence[Web], webs: "array[int]") -> Registers:
    return dict(zip(queue, webs[packing.WEB_SIZE + packing.PLACE :: packing.WEB_SIZE], strict=True))


def _pieces(values: Iterable[Value]) -> list[_Piece]:
    def lifetime(value: Value) -> tuple[int, list[int]]:
        return value.writer, [LIVE_IN] if value.is_live_out else value.readers

    pieces: list[_Piece] = []
    for value in sorted(values, key=lambda value: (lifetime(value), value.dword)):
        if pieces:
            first, length = pieces[-1]
            if value.dword == first.dword + length and lifetime(value) == lifetime(first):
                pieces[-1] = _Piece(first, length + 1)
                continue
        pieces.append(_Piece(value, 1))
    return pieces
