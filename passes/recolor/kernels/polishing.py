"""Improve a complete assignment, by moving one web at a time to a place that is free."""

from mirtools.passes.recolor.kernels.board import best_base, lift, place_price, put, rule_price
from mirtools.passes.recolor.kernels.draining import drain_price
from mirtools.passes.recolor.kernels.switches import hopeful_change, regroup
from mirtools.passes.recolor.kernels.tables import (
    GROUP_SIZE,
    GROUPS,
    HEAT,
    NONE,
    PRICE,
    SWEEPS,
    WEBS,
    Search,
    random_below,
    tolerance,
)


def polish(search: Search) -> None:
    settings, webs = search.settings, search.webs
    sweeps = settings[SWEEPS]
    for sweep in range(sweeps):
        temperature = settings[HEAT] * max(sweeps - 2 - sweep, 0) // sweeps
        for web in range(GROUPS, settings[WEBS]):
            allowed = tolerance(settings, webs.heat[web] * temperature >> 8)
            owed = place_price(search, web, webs.base[web])
            group = _neighbouring_group(search, web)
            if group != webs.group[web]:
                if hopeful_change(search, web, group) <= allowed + owed:
                    _try_group(search, web, group, allowed + owed)
            elif owed:
                _try_group(search, web, group, owed)


def _neighbouring_group(search: Search, web: int) -> int:
    level = search.level
    degree = level.links[web + 1] - level.links[web]
    pick = random_below(search.settings, degree + 1)
    return search.webs.group[level.link_node[level.links[web] + pick] if pick < degree else web]


def _try_group(search: Search, web: int, group: int, allowed: int) -> None:
    place = search.webs.base[web]
    allowed -= regroup(search, web, group)
    if allowed >= 0:
        lift(search, web)
        base = best_base(search, web, group, search.webs.stride[web])
        if base != NONE and place_price(search, web, base) <= allowed:
            place = base
        put(search, web, place)
    regroup(search, web, place // GROUP_SIZE)


def total_price(search: Search) -> int:
    both_sides = 0
    for web in range(search.settings[WEBS]):
        both_sides += rule_price(search, web, search.webs.base[web])
    return search.settings[PRICE] + both_sides // 2 + drain_price(search)
