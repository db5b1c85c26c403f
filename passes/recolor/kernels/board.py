"""Which registers are taken at which times, and the best free place for a web."""

from typing import Final

from mirtools.passes.recolor.kernels.draining import tally_clashes
from mirtools.passes.recolor.kernels.tables import (
    CEILING,
    GROUP_SIZE,
    NONE,
    UNAFFORDABLE,
    WORDS,
    Search,
)

WORD_SHIFT: Final = 5
_WORD_BITS: Final = 1 << WORD_SHIFT


def _bits(word: int, start: int, end: int) -> int:
    """The bits of a word for the times from `start` up to `end`."""
    low = max(start - (word << WORD_SHIFT), 0)
    high = min(end - (word << WORD_SHIFT), _WORD_BITS)
    return (1 << high) - (1 << low)


def fits(search: Search, web: int, base: int) -> bool:
    pieces, taken, words = search.pieces, search.board.taken, search.settings[WORDS]
    for piece in range(search.webs.pieces[web], search.webs.pieces[web + 1]):
        start, end = pieces.start[piece], pieces.end[piece]
        first = base + pieces.offset[piece]
        for word in range(start >> WORD_SHIFT, (end - 1 >> WORD_SHIFT) + 1):
            bits = _bits(word, start, end)
            for register in range(first, first + pieces.width[piece]):
                if taken[register * words + word] & bits:
                    return False
    return True


def _mark(search: Search, web: int, is_taken: bool) -> None:
    pieces, taken, words = search.pieces, search.board.taken, search.settings[WORDS]
    for piece in range(search.webs.pieces[web], search.webs.pieces[web + 1]):
        start, end = pieces.start[piece], pieces.end[piece]
        first = search.webs.base[web] + pieces.offset[piece]
        for word in range(start >> WORD_SHIFT, (end - 1 >> WORD_SHIFT) + 1):
            bits = _bits(word, start, end)
            for register in range(first, first + pieces.width[piece]):
                cell = register * words + word
                taken[cell] = taken[cell] | bits if is_taken else taken[cell] & ~bits


def put(search: Search, web: int, base: int) -> None:
    search.webs.base[web] = base
    _mark(search, web, True)


def lift(search: Search, web: int) -> None:
    _mark(search, web, False)
    search.webs.base[web] = NONE


def rule_price(search: Search, web: int, base: int) -> int:
    """What lost pairs, waits and nops a place costs, given the webs that have theirs."""
    rules, bases = search.rules, search.webs.base
    price = 0
    for rule in range(search.webs.rules[web], search.webs.rules[web + 1]):
        theirs = bases[rules.other[rule]]
        distance = (base - theirs - rules.low[rule]) & rules.mask[rule]
        if theirs != NONE and distance < rules.extent[rule]:
            price += rules.price[rule]
    return price


def place_price(search: Search, web: int, base: int) -> int:
    tally_clashes(search, web, base, base)
    return search.board.clashes[base] + rule_price(search, web, base)


def first_base(search: Search, web: int, group: int) -> int:
    return group * GROUP_SIZE + search.webs.home[web] % search.webs.stride[web]


def last_base(search: Search, web: int, group: int) -> int:
    """A web stays within one group, so that all its operands have that group."""
    stop = min((group + 1) * GROUP_SIZE, search.settings[CEILING])
    return min(stop - search.webs.width[web], search.webs.highest[web])


def best_base(search: Search, web: int, group: int, stride: int) -> int:
    """The cheapest free place in a group, or NONE."""
    best, best_price = NONE, UNAFFORDABLE
    base, last = first_base(search, web, group), last_base(search, web, group)
    clashes = search.board.clashes
    tally_clashes(search, web, base, last)
    while base <= last and best_price:
        if clashes[base] < best_price and fits(search, web, base):
            price = clashes[base] + rule_price(search, web, base)
            if price < best_price:
                best, best_price = base, price
        base += stride
    return best
