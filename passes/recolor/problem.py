"""Lay out webs and prices as the arrays of the compiled search."""

from bisect import bisect
from itertools import accumulate, chain, groupby
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.passes.recolor.drains import Drains, find_drains
from mirtools.passes.recolor.kernels import tables as t
from mirtools.passes.recolor.kernels.board import WORD_SHIFT
from mirtools.passes.recolor.kernels.levels import DEPTHS
from mirtools.passes.recolor.prices import Prices
from mirtools.passes.registers.accesses import Stretch
from mirtools.passes.registers.kernels.packing import BARRED
from mirtools.passes.registers.kernels.packing import GROUPS as ALL_GROUPS
from mirtools.passes.registers.operands import VGPRS
from mirtools.passes.registers.packer import Packer, Rule, Shape, columns, ints, zeros
from mirtools.passes.registers.webs import Piece, Web


class Problem(NamedTuple):
    search: t.Search  # at llc's assignment
    numbers: list[int]  # of each web in the search; NONE if it is pinned
    loop_rows: list[slice]
    packer: Packer
    rules: list[Rule]
    queue: list[int]


def build_problem(
    timeline: list[Stretch],
    webs: list[Web],
    reserved: set[int],
    block_prices: dict[int, int],
    analyses: Analyses,
) -> Problem:
    times = timeline[-1].stop
    reserved = {register for register in reserved if register < VGPRS}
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
    settings = zeros(t.SETTINGS)
    settings[t.SEED] = 1
    settings[t.WEBS] = count
    settings[t.EDGES] = edges
    settings[t.LANDINGS] = len(drains.landings)
    settings[t.CHECKPOINTS] = points = checkpoint[-1]
    settings[t.WORDS] = words = (times >> WORD_SHIFT) + 1
    search = t.Search(
        settings,
        _web_table(members, prices, events),
        t.Pieces(*columns(pieces, 4)),
        t.Rules(*columns(list(chain.from_iterable(prices.rules)), 5)),
        events,
        t.Edges._make([*columns(prices.edges, 4), zeros(edges), zeros(edges)]),
        t.Rows(
            price=ints(prices.row_prices),
            passing=ints(prices.passing),
            needs=zeros(rows),
            has_switch=zeros(rows),
            pending=zeros(rows * t.SLOTS + 1),
        ),
        _level_table(count, edges, len(pieces), points),
        t.Pressure(checkpoint, zeros(t.GROUPS * points), zeros(t.GROUPS)),
        t.Board(
            taken=zeros(VGPRS * words),
            detours=zeros(count * t.GROUPS),
            clashes=zeros(VGPRS),
        ),
    )
    rules = [(web, *rule) for web, own in enumerate(prices.rules) for rule in own]
    queue = sorted(range(t.GROUPS, count), key=lambda web: _urgency(members[web], prices.heat[web]))
    return Problem(search, numbers, prices.loop_rows, _packer(members, times), rules, queue)


def _packer(webs: list[Web], times: int) -> Packer:
    """The anchors cannot move. The search sets the groups and their ends for each packing."""
    shapes = [
        Shape(
            t.NONE,
            web.width,
            web.stride * (number >= t.GROUPS),
            web.first % web.stride,
            web.highest,
            [BARRED] * ALL_GROUPS,
        )
        for number, web in enumerate(webs)
    ]
    claims = (
        (number, first - web.first, stop - first, start, end)
        for number, web in enumerate(webs)
        for first, stop, start, end in web.pieces
    )
    return Packer(shapes, claims, times, ())


def _urgency(web: Web, heat: int) -> tuple[int, ...]:
    """The last choose first: those confined to low registers, then the wide, then the busy."""
    born = min((piece.start for piece in web.pieces), default=0)
    return -(web.highest // t.GROUP_SIZE), web.width, heat, -born


def _anchors(webs: list[Web], reserved: set[int], times: int) -> list[Web]:
    """For each group, one web made of its reserved registers and of all that is pinned in it."""
    pieces = [piece for web in webs if web.is_pinned for piece in web.pieces]
    pieces = [piece for piece in pieces if not reserved.issuperset(range(piece.first, piece.stop))]
    for _, run in groupby(enumerate(sorted(reserved)), lambda item: item[1] - item[0]):
        registers = [register for _, register in run]
        pieces.append(Piece(registers[0], registers[-1] + 1, 0, times))
    anchors = []
    for first in range(0, VGPRS, t.GROUP_SIZE):
        stop = first + t.GROUP_SIZE
        inside = [
            Piece(max(piece.first, first), min(piece.stop, stop), piece.start, piece.end)
            for piece in pieces
            if piece.first < stop and first < piece.stop
        ]
        anchors.append(Web(first, stop, inside, highest=first))
    return anchors


def _checkpoints(webs: list[Web], times: int) -> t.Ints:
    """Pressure can only peak where something has begun and something is about to end."""
    starts = {piece.start for web in webs for piece in web.pieces}
    ends = {piece.end for web in webs for piece in web.pieces}
    checkpoint = zeros(times + 1)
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
    by_web = ints(sorted(range(len(rows)), key=lambda event: rows[event][0]))
    return t.Events._make([*columns(rows, 7), by_web])


def _web_table(webs: list[Web], prices: Prices, events: t.Events) -> t.Webs:
    owners = sorted(events.web)
    return t.Webs(
        group=ints(web.first // t.GROUP_SIZE for web in webs),
        base=ints(prices.homes),
        home=ints(prices.homes),
        width=ints(web.width for web in webs),
        stride=ints(web.stride for web in webs),
        highest=ints(web.highest for web in webs),
        heat=ints(prices.heat),
        born=ints(min((piece.start for piece in web.pieces), default=0) for web in webs),
        dies=ints(max((piece.end for piece in web.pieces), default=0) for web in webs),
        pieces=ints(accumulate((len(web.pieces) for web in webs), initial=0)),
        rules=ints(accumulate(map(len, prices.rules), initial=0)),
        events=ints(bisect(owners, web - 1) for web in range(len(webs) + 1)),
    )


def _level_table(count: int, edges: int, pieces: int, points: int) -> t.Level:
    return t.Level(
        leaders=ints(range(count)) * DEPTHS,
        nodes=zeros(count),
        next_member=zeros(count),
        size=zeros(count),
        heat=zeros(count),
        links=zeros(count + 1),
        link_edge=zeros(2 * edges),
        link_node=zeros(2 * edges),
        spans=zeros(count + 1),
        span_start=zeros(2 * pieces + 1),
        span_end=zeros(2 * pieces + 1),
        span_width=zeros(2 * pieces + 1),
        scratch=zeros(max(count, points + 1)),
    )
