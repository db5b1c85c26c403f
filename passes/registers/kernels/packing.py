"""Pack webs into registers: each takes its cheapest place, and evicts whatever was in its way.

A web grows dearer to evict each time that it is evicted, so the hardest ones settle first, and it
grows more willing to go to another group. Pieces are indexed by time, so placing a web costs as
much as it has neighbours, whatever the length of the function.
"""

from array import array
from collections.abc import Sequence
from typing import Final, NamedTuple, TypeAlias

Ints: TypeAlias = "array[int]"

# Groups 0 to 3 are the VGPRs, group 4 the AGPRs and group 5 the SGPRs.
GROUP_SIZE: Final = 256
GROUPS: Final = 6
AGPR_GROUP: Final = 4
NONE: Final = -1
BARRED: Final = 1 << 44  # as a price
BUCKET_SHIFT: Final = 4

# The entries of `settings`. A piece that starts at WISHES or later is a wish: to overlap another
# one has a price, but is allowed. With SWEEPS, placed webs move to cheaper places that are free.
SETTINGS: Final = 9
WEBS, PIECES, RULES, BUCKETS, WISHES, EVICTIONS, SWEEPS, QUEUED, SEED = range(SETTINGS)

_EVICTION_PRICE: Final = 1 << 14
_RANSOM_PER_PIECE: Final = 8  # besides one for each register of its web
_WISH_PRICE: Final = 4  # besides one for each tick of the overlap, up to the longest
_LONGEST_OVERLAP: Final = 48
_PATIENCE: Final = 32  # what a web will pay for another group, before it has been evicted
_WIDEST_ALIGNMENT: Final = 8
_LONGEST_STALL: Final = 1500  # placements that do not shorten the queue, before giving up


class Webs(NamedTuple):
    base: Ints  # the first register; NONE while it has none
    home: Ints  # the base that it prefers, or NONE
    width: Ints
    stride: Ints  # its base is `phase` plus a multiple of this; 0 if it cannot move
    phase: Ints
    highest: Ints  # the highest base among the VGPRs
    detours: Ints  # for each group, the price of being there
    queue: Ints  # the last is placed first
    evictions: Ints
    first_piece: Ints
    first_rule: Ints


class Pieces(NamedTuple):
    """`width` registers at `offset` from a web's base, from time `start` up to `end`."""

    web: Ints
    offset: Ints
    width: Ints
    start: Ints
    end: Ints
    next: Ints  # of the same web


class Rules(NamedTuple):
    """`price` is due when `(web's base - other's base - low) & mask` is less than `extent`."""

    web: Ints
    other: Ints
    low: Ints
    mask: Ints
    extent: Ints
    price: Ints
    next: Ints  # of the same web


class Packing(NamedTuple):
    settings: Ints
    webs: Webs
    pieces: Pieces
    rules: Rules
    stops: Ints  # for each group, the end of the registers that may be used
    bucket_ends: Ints  # index into `bucketed`
    bucketed: Ints  # for each bucket of time, the pieces that meet it
    steps: Ints  # how much dearer each base is than the one below it


def pack(a: Sequence[Ints]) -> int:
    """Place all webs, and return whether EVICTIONS were enough. `a` is a flattened `Packing`."""
    packing = Packing(
        a[0],
        Webs(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]),
        Pieces(a[12], a[13], a[14], a[15], a[16], a[17]),
        Rules(a[18], a[19], a[20], a[21], a[22], a[23], a[24]),
        a[25],
        a[26],
        a[27],
        a[28],
    )
    _index(packing)
    _settle(packing)
    settings, webs = packing.settings, packing.webs
    shortest, stalled = settings[QUEUED], 0
    while settings[QUEUED]:
        stalled = 0 if settings[QUEUED] < shortest else stalled + 1
        shortest = min(shortest, settings[QUEUED])
        settings[QUEUED] -= 1
        web = webs.queue[settings[QUEUED]]
        base = _cheapest_base(packing, web)
        if base == NONE or settings[EVICTIONS] < 0 or stalled > _LONGEST_STALL:
            return 0
        webs.base[web] = base
        settings[EVICTIONS] -= _meet(packing, web, True) > 0
    for _ in range(settings[SWEEPS]):
        _ease(packing)
    return 1


def _index(packing: Packing) -> None:
    settings, webs, pieces, ends = (
        packing.settings,
        packing.webs,
        packing.pieces,
        packing.bucket_ends,
    )
    for web in range(settings[WEBS]):
        webs.first_piece[web] = webs.first_rule[web] = NONE
    for rule in range(settings[RULES]):
        packing.rules.next[rule] = webs.first_rule[packing.rules.web[rule]]
        webs.first_rule[packing.rules.web[rule]] = rule
    for piece in range(settings[PIECES]):
        pieces.next[piece] = webs.first_piece[pieces.web[piece]]
        webs.first_piece[pieces.web[piece]] = piece
        for bucket in range(pieces.start[piece] >> BUCKET_SHIFT, _stop_bucket(pieces, piece)):
            ends[bucket + 2] += 1
    for bucket in range(settings[BUCKETS]):
        ends[bucket + 2] += ends[bucket + 1]
    for piece in range(settings[PIECES]):
        for bucket in range(pieces.start[piece] >> BUCKET_SHIFT, _stop_bucket(pieces, piece)):
            packing.bucketed[ends[bucket + 1]] = piece
            ends[bucket + 1] += 1


def _stop_bucket(pieces: Pieces, piece: int) -> int:
    return (pieces.end[piece] - 1 >> BUCKET_SHIFT) + 1


def _settle(packing: Packing) -> None:
    """Queue the webs that have no place. Of two that collide, the earlier in the queue yields."""
    settings, webs = packing.settings, packing.webs
    waiting = 0
    for place in range(settings[QUEUED]):
        web = webs.queue[place]
        if webs.base[web] == NONE or _meet(packing, web, False):
            webs.base[web] = NONE
            webs.queue[waiting] = web
            waiting += 1
    settings[QUEUED] = waiting


def _meet(packing: Packing, web: int, evicts: bool) -> int:
    """How many pieces are in the way of a placed web. If it `evicts`, their webs are queued."""
    settings, webs, pieces, ends = (
        packing.settings,
        packing.webs,
        packing.pieces,
        packing.bucket_ends,
    )
    met = 0
    mine = webs.first_piece[web]
    while mine != NONE:
        start, end, first = (
            pieces.start[mine],
            pieces.end[mine],
            webs.base[web] + pieces.offset[mine],
        )
        stop = ends[_stop_bucket(pieces, mine)] if start < settings[WISHES] else 0
        for place in range(ends[start >> BUCKET_SHIFT], stop):
            theirs = packing.bucketed[place]
            other = pieces.web[theirs]
            distance = webs.base[other] + pieces.offset[theirs] - first
            if not -pieces.width[theirs] < distance < pieces.width[mine] or other == web:
                continue
            if (
                webs.base[other] != NONE
                and pieces.start[theirs] < end
                and start < pieces.end[theirs]
            ):
                met += 1
                if evicts:
                    webs.base[other] = NONE
                    webs.evictions[other] += 1
                    webs.queue[settings[QUEUED]] = other
                    settings[QUEUED] += 1
        mine = pieces.next[mine]
    return met


def _price_neighbours(packing: Packing, web: int) -> None:
    """Fill `steps`, whose entry for a base is one group further up: a base may be negative."""
    webs, pieces, ends, steps = packing.webs, packing.pieces, packing.bucket_ends, packing.steps
    for base in range((GROUPS + 2) * GROUP_SIZE):
        steps[base] = 0
    mine = webs.first_piece[web]
    while mine != NONE:
        start, end = pieces.start[mine], pieces.end[mine]
        for bucket in range(start >> BUCKET_SHIFT, _stop_bucket(pieces, mine)):
            for place in range(ends[bucket], ends[bucket + 1]):
                theirs = packing.bucketed[place]
                other, meeting = pieces.web[theirs], max(start, pieces.start[theirs])
                overlap = min(end, pieces.end[theirs]) - meeting
                if meeting >> BUCKET_SHIFT != bucket or overlap <= 0 or webs.base[other] == NONE:
                    continue
                if start >= packing.settings[WISHES]:
                    price = _WISH_PRICE + min(overlap, _LONGEST_OVERLAP)
                elif webs.stride[other]:
                    price = _ransom(webs, other) * _EVICTION_PRICE
                else:
                    price = BARRED
                level = GROUP_SIZE + webs.base[other] + pieces.offset[theirs] - pieces.offset[mine]
                steps[level - pieces.width[mine] + 1] += price
                steps[level + pieces.width[theirs]] -= price
        mine = pieces.next[mine]


def _ransom(webs: Webs, web: int) -> int:
    """A web that could go to the AGPRs is the first to make room among the VGPRs."""
    ransom = (1 + webs.evictions[web]) * (_RANSOM_PER_PIECE + webs.width[web])
    can_leave = webs.detours[web * GROUPS + AGPR_GROUP] < BARRED
    return ransom // 4 if can_leave and webs.base[web] < AGPR_GROUP * GROUP_SIZE else ransom


def _cheapest_base(packing: Packing, web: int) -> int:
    """The web must have no place."""
    _price_neighbours(packing, web)
    settings, webs = packing.settings, packing.webs
    width, stride, home = webs.width[web], webs.stride[web], webs.home[web]
    # Tuples that start on a multiple of their width leave holes that others can use.
    tidy = stride
    while tidy * 2 <= min(width, _WIDEST_ALIGNMENT):
        tidy *= 2
    patience = _PATIENCE * (1 + webs.evictions[web] * webs.evictions[web])
    best, best_price, crowding = NONE, BARRED, 0
    for base in range(-GROUP_SIZE, 0):
        crowding += packing.steps[GROUP_SIZE + base]
    for group in range(GROUPS):
        detour = webs.detours[web * GROUPS + group]
        last = packing.stops[group] - width if detour < patience else NONE
        last = min(last, webs.highest[web]) if group < AGPR_GROUP else last
        for base in range(group * GROUP_SIZE, (group + 1) * GROUP_SIZE):
            crowding += packing.steps[GROUP_SIZE + base]
            if base > last or (base - webs.phase[web]) & stride - 1 or crowding > best_price:
                continue
            price = crowding + detour + (base != home) * (1 + (base & tidy - 1 >= stride))
            if crowding >= _EVICTION_PRICE:  # chance breaks cycles of evictions
                settings[SEED] = settings[SEED] * 48271 % 0x7FFFFFFF
                price += settings[SEED] % (_EVICTION_PRICE * 2)
            if price < best_price:
                price += _rule_price(packing, web, base)
                if price < best_price:
                    best, best_price = base, price
    return best


def _rule_price(packing: Packing, web: int, base: int) -> int:
    rules, price = packing.rules, 0
    rule = packing.webs.first_rule[web]
    while rule != NONE:
        theirs = packing.webs.base[rules.other[rule]]
        if (
            theirs != NONE
            and (base - theirs - rules.low[rule]) & rules.mask[rule] < rules.extent[rule]
        ):
            price += rules.price[rule]
        rule = rules.next[rule]
    return price


def _ease(packing: Packing) -> None:
    """Move each web that has wishes or rules to its cheapest free place."""
    webs = packing.webs
    for web in range(packing.settings[WEBS]):
        latest = webs.first_piece[web]
        has_wish = latest != NONE and packing.pieces.start[latest] >= packing.settings[WISHES]
        if webs.stride[web] and (has_wish or webs.first_rule[web] != NONE):
            place, webs.base[web] = webs.base[web], NONE
            webs.home[web] = place
            webs.base[web] = _cheapest_base(packing, web)
            if webs.base[web] == NONE or _meet(packing, web, False):
                webs.base[web] = place
