"""Give the webs of a block registers again, for a new order.

Time runs in half-steps: an instruction reads in its first half and writes in its second.
"""

from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Final, NamedTuple

from mirtools.passes.coexec.kernels import packing
from mirtools.passes.coexec.values import LIVE_IN, BlockValues, Value
from mirtools.passes.coexec.webs import VGPRS, Web
from mirtools.passes.native import NativeFunction

_REST: Final = 24  # half-steps that a register had better rest, to spare llc's nops and waits
_NO_REST: Final = 1
_PATIENCE: Final = 12  # evictions of one web, and more where there are few webs
_EVICTIONS: Final = 4000


class Assignment(NamedTuple):
    """The first register of each web; or, if they do not fit, the webs that compete the most."""

    registers: dict[Web, int]
    crowded: list[Web]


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
        barred = [Value(dword, True, LIVE_IN, [], True) for dword in range(VGPRS)]
        self._obstacles = _pieces([*self.fixed, *(v for v in barred if v.dword not in usable)])
        self._pieces = {web: _pieces(web.values) for web in webs}

    def assign(self, order: Sequence[int]) -> Assignment:
        """The first attempt spends spare registers on avoiding hazards. The second packs tightly.

        The third starts from llc's registers, so it succeeds at least for llc's order.
        """
        places = [0] * len(order)
        for place, index in enumerate(order):
            places[index] = place
        queue = sorted(self.webs, key=lambda web: (-web.width, places[web.values[0].writer]))
        pieces: list[int] = []
        records = self._record(Web([], 0, VGPRS), self._obstacles, places, pieces)
        records[packing.PLACE], records[packing.WEIGHT] = 0, packing.IMMOVABLE
        for web in queue:
            records += self._record(web, self._pieces[web], places, pieces)
        size = packing.WEB_SIZE
        failures = []
        stubborn = max(_PATIENCE, _EVICTIONS // (len(queue) + 1))
        attempts = (_REST, 4, False), (_NO_REST, stubborn, False), (_NO_REST, stubborn, True)
        for rest, patience, is_from_home in attempts:
            webs = array("q", records)
            if is_from_home:
                webs[packing.PLACE :: size] = webs[packing.HOME :: size]
            settings = array("q", [len(records), 2 * len(order), rest, self._top, patience])
            arrays = [settings, webs, array("q", pieces), array("q", [0]) * (VGPRS + 2)]
            failed = _native().bind(arrays)()
            if not failed:
                firsts = webs[size + packing.PLACE :: size]
                return Assignment(dict(zip(queue, firsts, strict=True)), [])
            evictions = zip(queue, webs[size + packing.EVICTIONS :: size], strict=True)
            failures.append((failed, [web for web, count in evictions if 2 * count > patience]))
        return Assignment({}, min(failures, key=lambda failure: failure[0])[1])

    def _record(
        self, web: Web, parts: Sequence[_Piece], places: Sequence[int], pieces: list[int]
    ) -> list[int]:
        """The fields of a web. Its pieces are appended to `pieces`."""
        start = len(pieces)
        for value, length in parts:
            birth = 0 if value.writer == LIVE_IN else 2 * places[value.writer] + 1
            reads = [2 * places[reader] + self._clobbers[reader] for reader in value.readers]
            death = 2 * len(places) if value.is_live_out else max(birth, birth, *reads)
            pieces += (value.dword - web.first, length, birth, death)
        stride = 2 if web.is_aligned else 1
        return [
            *(start, len(pieces), web.width),
            *(web.first % stride, stride, min(web.highest, VGPRS - web.width), web.first),
            bool(web.values) and self._is_load[web.values[0].writer],
            min(pieces[start + packing.START :: packing.PIECE_SIZE], default=0),
            max(pieces[start + packing.STOP :: packing.PIECE_SIZE], default=0),
            *(packing.HOMELESS, web.width, 0),
        ]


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
