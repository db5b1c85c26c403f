"""Give each web registers in its planned group.

Large webs choose first. One that finds no room evicts the cheapest set of others, and each eviction
makes its victim dearer to evict again and more willing to settle in another group.
"""

from typing import Final

from mirtools.passes.recolor.kernels.board import best_base, first_base, last_base, lift, put
from mirtools.passes.recolor.kernels.switches import regroup
from mirtools.passes.recolor.kernels.tables import (
    EVICTIONS,
    GROUP_SIZE,
    GROUPS,
    NONE,
    UNAFFORDABLE,
    UNIT,
    WEBS,
    Search,
    random_below,
)

_WIDEST_ALIGNMENT: Final = 8
_RANSOM_PER_WEB: Final = 8  # besides one for each of its registers


def pack(search: Search) -> bool:
    """Place the webs of `board.queue`, last first. False if `EVICTIONS` are not enough."""
    settings, board, webs = search.settings, search.board, search.webs
    waiting = 0
    for place in range(settings[WEBS] - GROUPS):
        web = board.queue[place]
        board.evictions[web] = 0
        if webs.base[web] == NONE:
            board.queue[waiting] = web
            waiting += 1
    while waiting:
        waiting -= 1
        web = board.queue[waiting]
        base = _free_place(search, web)
        if base == NONE:
            base = _cheapest_eviction(search, web)
            settings[EVICTIONS] -= 1
            if base == NONE or settings[EVICTIONS] < 0:
                return False
            waiting = _evict(search, web, base, waiting)
        regroup(search, web, base // GROUP_SIZE)
        put(search, web, base)
    return True


def _free_place(search: Search, web: int) -> int:
    """A free place in the web's own group, else in the cheapest that it is willing to go to."""
    webs = search.webs
    own = webs.group[web]
    base = _tidy_base(search, web, own)
    if base != NONE:
        return base
    best_change = _patience(search, web) + 1
    for group in range(GROUPS):
        if group != own and first_base(search, web, group) <= last_base(search, web, group):
            change = _change_for(search, web, group)
            if change < best_change:
                place = _tidy_base(search, web, group)
                if place != NONE:
                    base, best_change = place, change
    return base


def _tidy_base(search: Search, web: int, group: int) -> int:
    """Tuples that start on a multiple of their width leave holes that others can use."""
    stride = search.webs.stride[web]
    aligned = stride
    while aligned * 2 <= min(search.webs.width[web], _WIDEST_ALIGNMENT):
        aligned *= 2
    base = best_base(search, web, group, aligned)
    if base == NONE and aligned != stride:
        return best_base(search, web, group, stride)
    return base


def _patience(search: Search, web: int) -> int:
    """How much a web will pay for another group."""
    evictions = search.board.evictions[web]
    return evictions * evictions * UNIT // 2


def _change_for(search: Search, web: int, group: int) -> int:
    own = search.webs.group[web]
    change = regroup(search, web, group)
    regroup(search, web, own)
    return change


def _cheapest_eviction(search: Search, web: int) -> int:
    best, best_ransom = NONE, UNAFFORDABLE
    for group in range(GROUPS):
        base, last = first_base(search, web, group), last_base(search, web, group)
        if base > last or _change_for(search, web, group) > _patience(search, web):
            continue
        _tally_ransoms(search, web, group)
        while base <= last:
            ransom = search.board.ransom[base] * 16 + random_below(search.settings, 16)
            if ransom < best_ransom:
                best, best_ransom = base, ransom
            base += search.webs.stride[web]
    return best


def _tally_ransoms(search: Search, web: int, group: int) -> None:
    """For each base in a group, the price of evicting all that is in the way."""
    board, webs = search.board, search.webs
    for base in range(group * GROUP_SIZE, (group + 1) * GROUP_SIZE):
        board.ransom[base] = 0
        board.seen[base] = NONE
    for other in range(search.settings[WEBS]):
        if _may_meet(search, web, other, group):
            ransom = (1 + board.evictions[other]) * (_RANSOM_PER_WEB + webs.width[other])
            _charge(search, web, other, group, UNAFFORDABLE >> 4 if other < GROUPS else ransom)


def _may_meet(search: Search, web: int, other: int, group: int) -> bool:
    webs = search.webs
    base = webs.base[other]
    if webs.born[other] >= webs.dies[web] or webs.born[web] >= webs.dies[other] or base == NONE:
        return False
    return base // GROUP_SIZE <= group <= (base + webs.width[other] - 1) // GROUP_SIZE


def _charge(search: Search, web: int, other: int, group: int, ransom: int) -> None:
    """Add a ransom, once, to each base at which `web` would collide with `other`."""
    board, webs, pieces = search.board, search.webs, search.pieces
    for theirs in range(webs.pieces[other], webs.pieces[other + 1]):
        for mine in range(webs.pieces[web], webs.pieces[web + 1]):
            if pieces.start[mine] >= pieces.end[theirs] or pieces.start[theirs] >= pieces.end[mine]:
                continue
            level = webs.base[other] + pieces.offset[theirs] - pieces.offset[mine]
            low = max(level - pieces.width[mine] + 1, group * GROUP_SIZE)
            for base in range(low, min(level + pieces.width[theirs], (group + 1) * GROUP_SIZE)):
                if board.seen[base] != other:
                    board.seen[base] = other
                    board.ransom[base] += ransom


def _evict(search: Search, web: int, base: int, waiting: int) -> int:
    """Send all that is in the way back to the queue, and return the queue's new length."""
    board, webs = search.board, search.webs
    group = base // GROUP_SIZE
    board.seen[base] = NONE
    for other in range(GROUPS, search.settings[WEBS]):
        is_near = base - webs.width[other] < webs.base[other] < base + webs.width[web]
        if is_near and _may_meet(search, web, other, group):
            _charge(search, web, other, group, 0)
            if board.seen[base] == other:
                lift(search, other)
                board.evictions[other] += 1
                board.queue[waiting] = other
                waiting += 1
    return waiting
