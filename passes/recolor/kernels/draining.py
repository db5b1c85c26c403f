"""The price of loads that land on pending VALU results (see `recolor.drains`)."""

from typing import Final

from mirtools.passes.recolor.kernels.tables import LANDINGS, NONE, Search

# In instructions. The cycle model gives a full drain 20 to 30 cycles; other waits rarely stall.
_DRAIN: Final = 32
_WAIT: Final = 1
# One drain serves many clashes, so a single one is charged only a share.
_CLASH: Final = 4


def tally_clashes(search: Search, web: int, first: int, last: int) -> None:
    """Fill `board.clashes` for the bases from `first` to `last`."""
    events, bases, clashes = search.events, search.webs.base, search.board.clashes
    for base in range(first, last + 1):
        clashes[base] = 0
    for place in range(search.webs.events[web], search.webs.events[web + 1]):
        mine = events.by_web[place]
        for theirs in range(events.start[mine], events.stop[mine]):
            other = events.web[theirs]
            if other == web or bases[other] == NONE:
                continue
            level = bases[other] + events.offset[theirs] - events.offset[mine]
            low = max(level - events.width[mine] + 1, first)
            load = min(mine, theirs)
            price = _CLASH * events.price[load] >> (0 if events.drains_all[load] else 4)
            for base in range(low, min(level + events.width[theirs], last + 1)):
                clashes[base] += price


def drain_price(search: Search) -> int:
    """The waits of a complete assignment. Each one clears what it has waited for."""
    events, bases = search.events, search.webs.base
    price = 0
    cleared = search.settings[LANDINGS]
    for load in range(search.settings[LANDINGS]):
        first = bases[events.web[load]] + events.offset[load]
        for result in range(events.stop[load] - 1, max(events.start[load], cleared) - 1, -1):
            distance = bases[events.web[result]] + events.offset[result] - first
            if -events.width[result] < distance < events.width[load]:
                price += (_DRAIN if events.drains_all[load] else _WAIT) * events.price[load]
                cleared = events.stop[load] if events.drains_all[load] else result + 1
                break
    return price
