"""Choose a group for each web by annealing, with a fine for groups that hold too much at once."""

from typing import Final

from mirtools.passes.recolor.kernels.levels import (
    DEPTHS,
    enter_level,
    leave_level,
    list_spans,
    merge_nodes,
)
from mirtools.passes.recolor.kernels.switches import hopeful_change, recount, regroup
from mirtools.passes.recolor.kernels.tables import (
    CEILING,
    CHECKPOINTS,
    GROUP_SIZE,
    GROUPS,
    HEAT,
    NONE,
    PRICE,
    SWEEPS,
    UNAFFORDABLE,
    WEBS,
    Search,
    random_below,
    tolerance,
)

_SAMPLE: Final = 256

# The fine for one register too many at one checkpoint starts at 1, and doubles as a level cools.
_DOUBLINGS: Final = 8
_LAST_FINE: Final = 512


def plan(search: Search) -> int:
    """One round from coarse to fine. Returns the price, with the heaviest fine for any overflow."""
    settings = search.settings
    recount(search)
    depth = 0
    movable = enter_level(search, 0)
    list_spans(search, 0)
    _measure_pressure(search)
    while movable > 1 and depth < DEPTHS - 1:
        merge_nodes(search, depth, movable)
        depth += 1
        before, movable = movable, enter_level(search, depth)
        if movable * 10 > before * 9:
            break
    sweeps = settings[SWEEPS]
    while depth >= 0:
        movable = enter_level(search, depth)
        list_spans(search, depth)
        for sweep in range(sweeps):
            left = 256 * (sweeps - 1 - sweep) // sweeps
            fine = 1 << (_DOUBLINGS * (256 - left) >> 8)
            _sweep(search, movable, settings[HEAT] * left >> 8, fine)
        leave_level(search, depth)
        depth -= 1
    return settings[PRICE] + _total_overflow(search) * _LAST_FINE


def _sweep(search: Search, movable: int, temperature: int, fine: int) -> None:
    """Offer each node another group. `temperature` is in 256ths of the node's own heat."""
    settings, level, groups = search.settings, search.level, search.webs.group
    for place in range(movable):
        node = level.nodes[place]
        old, group = groups[node], _offer(search, node)
        if group == old:
            continue
        allowed = slack = tolerance(settings, level.heat[node] * temperature >> 8)
        if search.pressure.overflow[old]:
            allowed -= _overflow_change(search, node, old, -1) * fine
        hope = hopeful_change(search, node, group)
        if hope > allowed:
            continue
        allowed -= _overflow_change(search, node, group, 1) * fine
        if hope > allowed:
            if hope <= slack:
                _try_exchange(search, node, group, movable, slack, fine)
        elif regroup(search, node, group) > allowed:
            regroup(search, node, old)
        else:
            _move_load(search, node, old, group)


def _try_exchange(
    search: Search, node: int, group: int, movable: int, allowed: int, fine: int
) -> None:
    """A full group takes a node only in return for another."""
    old = search.webs.group[node]
    allowed -= regroup(search, node, group)
    other = _likeliest_to_leave(search, node, old, movable) if allowed >= 0 else NONE
    if other != NONE:
        allowed -= regroup(search, other, old)
        if allowed >= 0:
            overflow = _total_overflow(search)
            _move_load(search, node, old, group)
            _move_load(search, other, group, old)
            if (_total_overflow(search) - overflow) * fine <= allowed:
                return
            _move_load(search, other, old, group)
            _move_load(search, node, group, old)
        regroup(search, other, group)
    regroup(search, node, old)


def _likeliest_to_leave(search: Search, node: int, destination: int, movable: int) -> int:
    """Among a sample of the nodes in this node's group that are as large and live beside it."""
    level, webs = search.level, search.webs
    best, best_hope = NONE, UNAFFORDABLE
    start = random_below(search.settings, movable)
    for place in range(start, start + min(movable, _SAMPLE)):
        other = level.nodes[place % movable]
        is_peer = other != node and webs.group[other] == webs.group[node]
        if not is_peer or level.size[other] != level.size[node]:
            continue
        meets = webs.born[other] < webs.dies[node] and webs.born[node] < webs.dies[other]
        if meets and destination <= webs.highest[other] // GROUP_SIZE:
            hope = hopeful_change(search, other, destination)
            if hope < best_hope:
                best, best_hope = other, hope
    return best


def _offer(search: Search, node: int) -> int:
    """Mostly the group of a neighbour, sometimes any that the node may be in."""
    settings, level = search.settings, search.level
    highest = min(search.webs.highest[node], settings[CEILING] - 1) // GROUP_SIZE
    degree = level.links[node + 1] - level.links[node]
    old = search.webs.group[node]
    for _ in range(min(degree, 3)):
        link = level.links[node] + random_below(settings, degree)
        group = search.webs.group[level.link_node[link]]
        if group != old and group <= highest:
            return group
    if search.pressure.overflow[old] or random_below(settings, 4) == 0:
        return random_below(settings, highest + 1)
    return old


def _overflow_change(search: Search, node: int, group: int, sign: int) -> int:
    """How the overflow of a group would change if a node came (1) or went (-1)."""
    level, excess = search.level, search.pressure.excess
    row = group * search.settings[CHECKPOINTS]
    change = 0
    for span in range(level.spans[node], level.spans[node + 1]):
        width = sign * level.span_width[span]
        for point in range(row + level.span_start[span], row + level.span_end[span]):
            change += max(excess[point] + width, 0) - max(excess[point], 0)
    return change


def _move_load(search: Search, node: int, old: int, new: int) -> None:
    _shift_load(search, node, old, -1)
    _shift_load(search, node, new, 1)


def _shift_load(search: Search, node: int, group: int, sign: int) -> None:
    level, excess = search.level, search.pressure.excess
    search.pressure.overflow[group] += _overflow_change(search, node, group, sign)
    row = group * search.settings[CHECKPOINTS]
    for span in range(level.spans[node], level.spans[node + 1]):
        width = sign * level.span_width[span]
        for point in range(row + level.span_start[span], row + level.span_end[span]):
            excess[point] += width


def _measure_pressure(search: Search) -> None:
    """Start the pressure afresh, from the spans of depth 0."""
    settings, pressure = search.settings, search.pressure
    points = settings[CHECKPOINTS]
    for group in range(GROUPS):
        room = max(0, min(GROUP_SIZE, settings[CEILING] - group * GROUP_SIZE))
        pressure.overflow[group] = 0
        for point in range(group * points, (group + 1) * points):
            pressure.excess[point] = -room
    for web in range(settings[WEBS]):
        _shift_load(search, web, search.webs.group[web], 1)


def _total_overflow(search: Search) -> int:
    total = 0
    for group in range(GROUPS):
        total += search.pressure.overflow[group]
    return total
