"""Pack webs into registers: each takes the cheapest place, and evicts whatever was in its way.

A web grows dearer to evict each time that it is evicted, so the hardest ones settle first. A
*piece* is a run of a web's registers with one lifetime. Web 0 is everything that cannot move.
"""

from collections.abc import Sequence
from typing import Final

from mirtools.analysis.cycles.machine import Ints

# The fields of the settings. A PERIOD is the length of the block; REST is how long a register had
# better lie idle between two values; TOP is the end of the registers that the function has already.
WEBS_END, PERIOD, REST, TOP, PATIENCE, SWEEPS = range(6)

# The fields of a web. It may start at LOWEST and at every STRIDE from there, up to HIGHEST.
FIRST_PIECE, END_PIECES, WIDTH, LOWEST, STRIDE, HIGHEST, HOME, IS_LOADED = range(8)
BIRTH, DEATH, PLACE, WEIGHT, EVICTIONS = range(8, 13)
WEB_SIZE: Final = 13
HOMELESS: Final = -1

# The fields of a piece. It lives from START to STOP, and would in the order that is wanted.
OFFSET, LENGTH, START, STOP, WANTED_START, WANTED_STOP = range(6)
PIECE_SIZE: Final = 6

IMMOVABLE: Final = 1 << 24  # as a weight
_EVICTION_PRICE: Final = 1 << 12
_HINDRANCE_PRICE: Final = 64
_GROUP_BITS: Final = 8
_OTHER_GROUP_PRICE: Final = 12
_NEW_REGISTER_PRICE: Final = 1
_MIXING_PRICE: Final = 16  # a load waits for any vector result that its register held before


def _gap(settings: Ints, start: int, stop: int, other_start: int, other_stop: int) -> int:
    """The time between two lifetimes, the shorter way round the loop; 0 if they overlap."""
    ahead = max(start - other_stop, other_start - stop)
    around = settings[PERIOD] + 1 - (max(stop, other_stop) - min(start, other_start))
    return max(min(ahead, around), 0)


def _price_places(settings: Ints, webs: Ints, pieces: Ints, steps: Ints, web: int) -> None:
    """Leave in `steps` how much dearer each first register is than the one below it."""
    for register in range(webs[web + HIGHEST] + 2):
        steps[register] = 0
    for other in range(0, settings[WEBS_END], WEB_SIZE):
        # One load may follow another into a register without a wait or a nop.
        rest = 1 if webs[web + IS_LOADED] and webs[other + IS_LOADED] else settings[REST]
        is_mixed = settings[REST] > 1 and webs[web + IS_LOADED] != webs[other + IS_LOADED]
        birth, death = webs[other + BIRTH], webs[other + DEATH]
        gap = _gap(settings, webs[web + BIRTH], webs[web + DEATH], birth, death)
        if webs[other + PLACE] == HOMELESS or (gap >= rest and not is_mixed):
            continue
        for mine in range(webs[web + FIRST_PIECE], webs[web + END_PIECES], PIECE_SIZE):
            start, stop = pieces[mine + START], pieces[mine + STOP]
            for theirs in range(webs[other + FIRST_PIECE], webs[other + END_PIECES], PIECE_SIZE):
                gap = _gap(settings, start, stop, pieces[theirs + START], pieces[theirs + STOP])
                level = webs[other + PLACE] + pieces[theirs + OFFSET] - pieces[mine + OFFSET]
                low = max(level - pieces[mine + LENGTH] + 1, 0)
                high = min(level + pieces[theirs + LENGTH], webs[web + HIGHEST] + 1)
                if low < high:
                    price = max(rest - gap, 0) + is_mixed * _MIXING_PRICE
                    price = price if gap else webs[other + WEIGHT] * _EVICTION_PRICE
                    steps[low] += price
                    steps[high] -= price


def _cheapest_place(settings: Ints, webs: Ints, steps: Ints, web: int) -> int:
    best = HOMELESS
    best_price = IMMOVABLE * _EVICTION_PRICE
    crowding = 0
    for first in range(webs[web + HIGHEST] + 1):
        crowding += steps[first]
        price = crowding
        if settings[REST] > 1:
            price += _OTHER_GROUP_PRICE * ((first ^ webs[web + HOME]) >> _GROUP_BITS != 0)
            price += _NEW_REGISTER_PRICE * (first + webs[web + WIDTH] > settings[TOP])
        if price < best_price and (first - webs[web + LOWEST]) & webs[web + STRIDE] - 1 == 0:
            best = first
            best_price = price
    return best


def _collide(webs: Ints, pieces: Ints, web: int, other: int) -> bool:
    shift = webs[other + PLACE] - webs[web + PLACE]
    if shift >= webs[web + WIDTH] or -shift >= webs[other + WIDTH]:
        return False
    for mine in range(webs[web + FIRST_PIECE], webs[web + END_PIECES], PIECE_SIZE):
        for theirs in range(webs[other + FIRST_PIECE], webs[other + END_PIECES], PIECE_SIZE):
            level = shift + pieces[theirs + OFFSET] - pieces[mine + OFFSET]
            if (
                -pieces[theirs + LENGTH] < level < pieces[mine + LENGTH]
                and pieces[mine + START] <= pieces[theirs + STOP]
                and pieces[theirs + START] <= pieces[mine + STOP]
            ):
                return True
    return False


def _evict_around(settings: Ints, webs: Ints, pieces: Ints, web: int) -> None:
    for other in range(WEB_SIZE, settings[WEBS_END], WEB_SIZE):
        if other != web and webs[other + PLACE] != HOMELESS and _collide(webs, pieces, web, other):
            webs[other + PLACE] = HOMELESS
            webs[other + EVICTIONS] += 1
            webs[other + WEIGHT] += 1 + webs[other + WIDTH] // 2


def _first_homeless(settings: Ints, webs: Ints) -> int:
    for web in range(WEB_SIZE, settings[WEBS_END], WEB_SIZE):
        if webs[web + PLACE] == HOMELESS:
            return web
    return 0


def _hindrance(pieces: Ints, mine: int, theirs: int) -> int:
    """How far sharing a register keeps two pieces from the order that is wanted."""
    if pieces[mine + STOP] < pieces[theirs + START]:
        late = pieces[mine + WANTED_STOP] - pieces[theirs + WANTED_START]
    elif pieces[theirs + STOP] < pieces[mine + START]:
        late = pieces[theirs + WANTED_STOP] - pieces[mine + WANTED_START]
    else:
        return IMMOVABLE * _EVICTION_PRICE
    return _HINDRANCE_PRICE + late if late >= 0 else 0


def _price_hindrances(
    settings: Ints, webs: Ints, pieces: Ints, steps: Ints, web: int, low: int, high: int
) -> None:
    """As `_price_places`, for the first registers from `low` up to `high`."""
    for register in range(low, high + 1):
        steps[register] = 0
    for other in range(0, settings[WEBS_END], WEB_SIZE):
        place = webs[other + PLACE]
        if other == web or place >= high + webs[web + WIDTH] or place + webs[other + WIDTH] <= low:
            continue
        for mine in range(webs[web + FIRST_PIECE], webs[web + END_PIECES], PIECE_SIZE):
            for theirs in range(webs[other + FIRST_PIECE], webs[other + END_PIECES], PIECE_SIZE):
                level = place + pieces[theirs + OFFSET] - pieces[mine + OFFSET]
                first = max(level - pieces[mine + LENGTH] + 1, low)
                last = min(level + pieces[theirs + LENGTH], high)
                if first < last:
                    price = _hindrance(pieces, mine, theirs)
                    steps[first] += price
                    steps[last] -= price


def _ease(settings: Ints, webs: Ints, pieces: Ints, steps: Ints) -> int:
    """Move each web that hinders the wanted order to the free place where it does so least."""
    moved = 0
    for web in range(WEB_SIZE, settings[WEBS_END], WEB_SIZE):
        place = webs[web + PLACE]
        _price_hindrances(settings, webs, pieces, steps, web, place, place + 1)
        if steps[place]:
            _price_hindrances(settings, webs, pieces, steps, web, 0, webs[web + HIGHEST] + 1)
            cheapest = _cheapest_place(settings, webs, steps, web)
            if cheapest not in (place, HOMELESS):
                webs[web + PLACE] = cheapest
                moved += 1
    return moved


def pack(arrays: Sequence[Ints]) -> int:
    """Place all webs, and return whether they fit; or, given SWEEPS, ease the places they have."""
    settings, webs, pieces, steps = arrays[0], arrays[1], arrays[2], arrays[3]
    if settings[SWEEPS]:
        moved = 0
        for _ in range(settings[SWEEPS]):
            moved += _ease(settings, webs, pieces, steps)
        return moved
    web = _first_homeless(settings, webs)
    while web:
        _price_places(settings, webs, pieces, steps, web)
        webs[web + PLACE] = _cheapest_place(settings, webs, steps, web)
        if webs[web + PLACE] == HOMELESS or webs[web + EVICTIONS] > settings[PATIENCE]:
            return 0
        _evict_around(settings, webs, pieces, web)
        web = _first_homeless(settings, webs)
    return 1
