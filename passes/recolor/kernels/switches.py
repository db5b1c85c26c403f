"""Keep the price of the switches up to date while webs change groups.

The lowering switches as late as it can, so a row has a switch exactly when a cut edge ends there
that passes over no earlier switch. At most one edge per slot passes over a row, which keeps the
effect of a change local.
"""

from mirtools.passes.recolor.kernels.tables import EDGES, NONE, PRICE, SLOTS, Edges, Rows, Search


def flip_edge(edges: Edges, rows: Rows, edge: int) -> int:
    """Cut an edge or heal it, and return the change in price."""
    sign = 1 - 2 * edges.is_cut[edge]
    edges.is_cut[edge] += sign
    change = sign * edges.price[edge]
    row = edges.row[edge]
    if row != NONE and edges.served[edge] == 0:
        rows.needs[row] += sign
        change += _settle(edges, rows, row)
    return change


def _settle(edges: Edges, rows: Rows, first: int) -> int:
    change = 0
    rows.pending[0] = first
    waiting = 1
    while waiting:
        waiting -= 1
        row = rows.pending[waiting]
        sign = min(rows.needs[row], 1) - rows.has_switch[row]
        if sign == 0:
            continue
        rows.has_switch[row] += sign
        change += sign * rows.price[row]
        for slot in range(SLOTS):
            edge = rows.passing[row * SLOTS + slot]
            if edge == NONE:
                continue
            edges.served[edge] += sign
            if edges.is_cut[edge] and edges.served[edge] == max(sign, 0):
                rows.needs[edges.row[edge]] -= sign
                rows.pending[waiting] = edges.row[edge]
                waiting += 1
    return change


def regroup(search: Search, node: int, group: int) -> int:
    """Move a node of the current level to a group, and return the change in price."""
    level, groups = search.level, search.webs.group
    old = groups[node]
    groups[node] = group
    change = 0
    if old != group:
        for link in range(level.links[node], level.links[node + 1]):
            theirs = groups[level.link_node[link]]
            if (theirs == old) != (theirs == group):
                change += flip_edge(search.edges, search.rows, level.link_edge[link])
    search.settings[PRICE] += change
    return change


def hopeful_change(search: Search, node: int, group: int) -> int:
    """A quick guess at what `regroup` would return, on the low side."""
    level, edges, rows, groups = search.level, search.edges, search.rows, search.webs.group
    old = groups[node]
    change = 0
    for link in range(level.links[node], level.links[node + 1]):
        theirs = groups[level.link_node[link]]
        edge = level.link_edge[link]
        row = edges.row[edge]
        is_exposed = row != NONE and edges.served[edge] == 0
        if theirs == group:
            change -= edges.price[edge] + (rows.price[row] if is_exposed else 0)
        elif theirs == old:
            is_new = is_exposed and not rows.has_switch[row]
            change += edges.price[edge] + (rows.price[row] >> 2 if is_new else 0)
    return change


def recount(search: Search) -> None:
    """Catch up with groups that were set without `regroup`."""
    edges, groups = search.edges, search.webs.group
    for edge in range(search.settings[EDGES]):
        if edges.is_cut[edge] != (groups[edges.left[edge]] != groups[edges.right[edge]]):
            search.settings[PRICE] += flip_edge(edges, search.rows, edge)
