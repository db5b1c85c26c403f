"""Lay out webs and prices as the arrays of the compiled search."""

from array import array
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, groupby
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.passes.recolor.accesses import REGISTERS, Stretch
from mirtools.passes.recolor.drains import Drains, find_drains
from mirtools.passes.recolor.kernels import tables as t
from mirtools.passes.recolor.kernels.board import WORD_SHIFT
from mirtools.passes.recolor.kernels.levels import DEPTHS
from mirtools.passes.recolor.prices import Prices
from mirtools.passes.recolor.webs import Piece, Web


class Problem(NamedTuple):
    search: t.Search  # at llc's assignment
    numbers: list[int]  # of each web in the search; NONE if it is pinned
    loop_rows: list[slice]


def build_problem(
    timeline: list[Stretch],
    webs: list[Web],
    reserved: set[int],
    block_prices: dict[int, int],
    analyses: Analyses,
) -> Problem:
    times = timeline[-1].stop
    members = _anchors(webs, reserved, times)
    numbers = []
    for web in webs:
        numbers.append(t.NONE if web.is_pinned else len(members))
        if not web.is_pinned:
            members.append(web)
    prices = Prices(numbers, [web.first for web in members])
    for stretch in timeline:
        prices.add_block(stretch, block_prices[stretch.block.number], analyses)
    drains = find_drains(timeline, analyses)
    events = _event_table(drains, prices, block_prices)
    pieces = [
        (piece.first - web.first, piece.stop - piece.first, piece.start, piece.end)
        for web in members
        for piece in web.pieces
    ]
    checkpoint = _checkpoints(members, times)
    count, edges, rows = len(members), len(prices.edges), len(prices.row_prices)
    settings = _zeros(t.SETTINGS)
    settings[t.SEED] = 1
    settings[t.WEBS] = count
    settings[t.EDGES] = edges
    settings[t.LANDINGS] = len(drains.landings)
    settings[t.CHECKPOINTS] = points = checkpoint[-1]
    settings[t.WORDS] = words = (times >> WORD_SHIFT) + 1
    search = t.Search(
        settings,
        _web_table(members, prices, events),
        t.Pieces(*_columns(pieces, 4)),
        t.Rules(*_columns(list(chain.from_iterable(prices.rules)), 5)),
        events,
        t.Edges._make([*_columns(prices.edges, 4), _zeros(edges), _zeros(edges)]),
        t.Rows(
            price=_ints(prices.row_prices),
            passing=_ints(prices.passing),
            needs=_zeros(rows),
            has_switch=_zeros(rows),
            pending=_zeros(rows * t.SLOTS + 1),
        ),
        _level_table(count, edges, len(pieces), points),
        t.Pressure(checkpoint, _zeros(t.GROUPS * points), _zeros(t.GROUPS)),
        t.Board(
            taken=_zeros(REGISTERS * words),
            queue=_zeros(count),
            evictions=_zeros(count),
            ransom=_zeros(REGISTERS),
            seen=_zeros(REGISTERS),
            clashes=_zeros(REGISTERS),
        ),
    )
    return Problem(search, numbers, prices.loop_rows)


def _anchors(webs: list[Web], reserved: set[int], times: int) -> list[Web]:
    """For each group, one web made of its reserved registers and of all that is pinned in it."""
    pieces = [piece for web in webs if web.is_pinned for piece in web.pieces]
    pieces = [piece for piece in pieces if not reserved.issuperset(range(piece.first, piece.stop))]
    for _, run in groupby(enumerate(sorted(reserved)), lambda item: item[1] - item[0]):
        registers = [register for _, register in run]
        pieces.append(Piece(registers[0], registers[-1] + 1, 0, times))
    anchors = []
    for first in range(0, REGISTERS, t.GROUP_SIZE):
        stop = first + t.GROUP_SIZE
        inside = [
            Piece(max(piece.first, first), min(piece.stop, stop), piece.start, piece.end)
            for piece in pieces
            if piece.first < stop and first < piece.stop
        ]
        anchors.append(Web(first, stop, inside, headroom=0))
    return anchors


def _checkpoints(webs: list[Web], times: int) -> t.Ints:
    """Pressure can only peak where something has begun and something is about to end."""
    starts = {piece.start for web in webs for piece in web.pieces}
    ends = {piece.end for web in webs for piece in web.pieces}
    checkpoint = _zeros(times + 1)
    is_rising = False
    for time in range(times):
        is_rising |= time in starts
        peaks = is_rising and time + 1 in ends
        checkpoint[time + 1] = checkpoint[time] + peaks
        is_rising &= not peaks
    return checkpoint


def _event_table(drains: Drains, prices: Prices, block_prices: dict[int, int]) -> t.Events:
    loads = len(drains.landings)
    rows = [
        (*prices.locate(load), loads + start, loads + stop, block_prices[block], drains_all)
        for load, block, start, stop, drains_all in drains.landings
    ]
    starts = [landing.start for landing in drains.landings]
    stops = [landing.stop for landing in drains.landings]
    rows += (
        (*prices.locate(access), bisect(stops, place), bisect(starts, place), 0, False)
        for place, (access, _) in enumerate(drains.results)
    )
    by_web = _ints(sorted(range(len(rows)), key=lambda event: rows[event][0]))
    return t.Events._make([*_columns(rows, 7), by_web])


def _web_table(webs: list[Web], prices: Prices, events: t.Events) -> t.Webs:
    owners = sorted(events.web)
    return t.Webs(
        group=_ints(web.first // t.GROUP_SIZE for web in webs),
        base=_ints(prices.homes),
        home=_ints(prices.homes),
        width=_ints(web.width for web in webs),
        stride=_ints(2 if web.is_aligned else 1 for web in webs),
        highest=_ints(web.first + web.headroom for web in webs),
        heat=_ints(prices.heat),
        born=_ints(min((piece.start for piece in web.pieces), default=0) for web in webs),
        dies=_ints(max((piece.end for piece in web.pieces), default=0) for web in webs),
        pieces=_ints(accumulate((len(web.pieces) for web in webs), initial=0)),
        rules=_ints(accumulate(map(len, prices.rules), initial=0)),
        events=_ints(bisect(owners, web - 1) for web in range(len(webs) + 1)),
    )


def _level_table(count: int, edges: int, pieces: int, points: int) -> t.Level:
    return t.Level(
        leaders=_ints(range(count)) * DEPTHS,
        nodes=_zeros(count),
        next_member=_zeros(count),
        size=_zeros(count),
        heat=_zeros(count),
        links=_zeros(count + 1),
        link_edge=_zeros(2 * edges),
        link_node=_zeros(2 * edges),
        spans=_zeros(count + 1),
        span_start=_zeros(2 * pieces + 1),
        span_end=_zeros(2 * pieces + 1),
        span_width=_zeros(2 * pieces + 1),
        scratch=_zeros(max(count, points + 1)),
    )


def _ints(values: Iterable[int]) -> t.Ints:
    return array("q", values)


def _zeros(count: int) -> t.Ints:
    return array("q", bytes(8 * count))


def _columns(rows: Sequence[tuple[int, ...]], count: int) -> list[t.Ints]:
    flat = _ints(chain.from_iterable(rows))
    return [flat[column::count] for column in range(count)]
