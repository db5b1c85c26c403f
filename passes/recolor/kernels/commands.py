"""The one entry into the compiled search. Each command returns the price that it leaves."""

from collections.abc import Sequence

from mirtools.passes.recolor.kernels import tables as t
from mirtools.passes.recolor.kernels.board import put
from mirtools.passes.recolor.kernels.levels import enter_level
from mirtools.passes.recolor.kernels.planning import plan
from mirtools.passes.recolor.kernels.polishing import polish, total_price
from mirtools.passes.recolor.kernels.switches import recount, regroup

PLAN, PRICE_DETOURS, POLISH = range(3)


def recolor(arrays: Sequence[t.Ints]) -> int:
    search = _unflatten(arrays)
    if search.settings[t.COMMAND] == PLAN:
        return plan(search)
    recount(search)
    enter_level(search, 0)
    if search.settings[t.COMMAND] == PRICE_DETOURS:
        _price_detours(search)
        return search.settings[t.PRICE]
    _restore_board(search)
    polish(search)
    return total_price(search)


def _price_detours(search: t.Search) -> None:
    for web in range(t.GROUPS, search.settings[t.WEBS]):
        own = search.webs.group[web]
        for group in range(t.GROUPS):
            change = regroup(search, web, group)
            search.board.detours[web * t.GROUPS + group] = max(change, 4) * (group != own)
            regroup(search, web, own)


def _restore_board(search: t.Search) -> None:
    for cell in range(t.GROUPS * t.GROUP_SIZE * search.settings[t.WORDS]):
        search.board.taken[cell] = 0
    for web in range(search.settings[t.WEBS]):
        put(search, web, search.webs.base[web])


def _unflatten(a: Sequence[t.Ints]) -> t.Search:
    """The arrays come in the order of the fields."""
    # fmt: off
    return t.Search(
        a[0],
        t.Webs(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]),
        t.Pieces(a[13], a[14], a[15], a[16]),
        t.Rules(a[17], a[18], a[19], a[20], a[21]),
        t.Events(a[22], a[23], a[24], a[25], a[26], a[27], a[28], a[29]),
        t.Edges(a[30], a[31], a[32], a[33], a[34], a[35]),
        t.Rows(a[36], a[37], a[38], a[39], a[40]),
        t.Level(a[41], a[42], a[43], a[44], a[45], a[46], a[47],
                a[48], a[49], a[50], a[51], a[52], a[53]),
        t.Pressure(a[54], a[55], a[56]),
        t.Board(a[57], a[58], a[59]),
    )
    # fmt: on
