"""Merge neighbouring webs into ever larger nodes, so that one move can carry many of them.

A single web rarely gains by leaving its neighbours. This is the coarsening of multilevel graph
partitioning (Karypis and Kumar), repeated within the current groups as in Walshaw's V-cycles.
"""

from typing import Final

from mirtools.passes.recolor.kernels.tables import (
    CHECKPOINTS,
    EDGES,
    GROUP_SIZE,
    GROUPS,
    NONE,
    WEBS,
    Search,
    random_below,
)

DEPTHS: Final = 16


def enter_level(search: Search, depth: int) -> int:
    """List the nodes at a depth with their links, and return how many can move."""
    level, webs = search.level, search.webs
    count = search.settings[WEBS]
    movable = 0
    for web in range(count):
        level.next_member[web] = NONE
        level.size[web] = webs.width[web]
        level.heat[web] = webs.heat[web]
    for web in range(GROUPS, count):
        leader = level.leaders[depth * count + web]
        if leader != web:
            level.next_member[web] = level.next_member[leader]
            level.next_member[leader] = web
            level.size[leader] += webs.width[web]
            level.heat[leader] = max(level.heat[leader], webs.heat[web])
        else:
            level.nodes[movable] = web
            movable += 1
    _list_links(search, depth)
    return movable


def _list_links(search: Search, depth: int) -> None:
    level, edges = search.level, search.edges
    count = search.settings[WEBS]
    for node in range(count + 1):
        level.links[node] = 0
    for edge in range(search.settings[EDGES]):
        left = level.leaders[depth * count + edges.left[edge]]
        right = level.leaders[depth * count + edges.right[edge]]
        if left != right:
            level.links[left] += 1
            level.links[right] += 1
    for node in range(count):
        level.links[node + 1] += level.links[node]
    for edge in range(search.settings[EDGES]):
        left = level.leaders[depth * count + edges.left[edge]]
        right = level.leaders[depth * count + edges.right[edge]]
        if left != right:
            _add_link(search, left, right, edge)
            _add_link(search, right, left, edge)


def _add_link(search: Search, node: int, other: int, edge: int) -> None:
    level = search.level
    level.links[node] -= 1
    level.link_edge[level.links[node]] = edge
    level.link_node[level.links[node]] = other


def list_spans(search: Search, depth: int) -> None:
    """Sum the pieces of each node's webs into stretches of equal width."""
    level = search.level
    count = search.settings[WEBS]
    spans = 0
    for node in range(count):
        level.spans[node] = spans
        if level.leaders[depth * count + node] == node:
            spans = _add_spans(search, node, spans)
    level.spans[count] = spans


def _add_spans(search: Search, node: int, spans: int) -> int:
    level, pieces, checkpoint = search.level, search.pieces, search.pressure.checkpoint
    first, last = search.settings[CHECKPOINTS], 0
    member = node
    while member != NONE:
        for piece in range(search.webs.pieces[member], search.webs.pieces[member + 1]):
            start, end = checkpoint[pieces.start[piece]], checkpoint[pieces.end[piece]]
            level.scratch[start] += pieces.width[piece]
            level.scratch[end] -= pieces.width[piece]
            first, last = min(first, start), max(last, end)
        member = level.next_member[member]
    width = 0
    for point in range(first, last + 1):
        if level.scratch[point] == 0:
            continue
        if width:
            level.span_end[spans] = point
            spans += 1
        width += level.scratch[point]
        level.scratch[point] = 0
        level.span_start[spans] = point
        level.span_width[spans] = width
    return spans


def leave_level(search: Search, depth: int) -> None:
    """Give every web the group of its node."""
    count, groups = search.settings[WEBS], search.webs.group
    for web in range(count):
        groups[web] = groups[search.level.leaders[depth * count + web]]


def merge_nodes(search: Search, depth: int, movable: int) -> None:
    """Make the next depth from the current one, by pairing nodes along their heaviest edges."""
    level, settings = search.level, search.settings
    count = settings[WEBS]
    merged = (depth + 1) * count
    for web in range(count):
        level.leaders[merged + web] = NONE
    for place in range(movable):
        pick = place + random_below(settings, movable - place)
        node = level.nodes[pick]
        level.nodes[pick] = level.nodes[place]
        if level.leaders[merged + node] == NONE:
            level.leaders[merged + node] = node
            level.leaders[merged + _best_partner(search, node, merged)] = node
    for web in range(count):
        leader = level.leaders[depth * count + web]
        level.leaders[merged + web] = web if web < GROUPS else level.leaders[merged + leader]


def _best_partner(search: Search, node: int, merged: int) -> int:
    """The unpaired neighbour that is most attached for its size; else the node itself."""
    level, webs = search.level, search.webs
    for link in range(level.links[node], level.links[node + 1]):
        level.scratch[level.link_node[link]] += search.edges.price[level.link_edge[link]]
    best, best_rating = node, 0
    for link in range(level.links[node], level.links[node + 1]):
        other = level.link_node[link]
        weight = level.scratch[other]
        level.scratch[other] = 0
        if weight == 0 or other < GROUPS or level.leaders[merged + other] != NONE:
            continue
        same_reach = webs.highest[other] // GROUP_SIZE == webs.highest[node] // GROUP_SIZE
        if same_reach and webs.group[other] == webs.group[node]:
            rating = weight * (1024 + random_below(search.settings, 1024)) // level.size[other] + 1
            if rating > best_rating:
                best, best_rating = other, rating
    return best
