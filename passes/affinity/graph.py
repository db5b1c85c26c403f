"""The affinity graph: what it costs to put two values in different groups."""

from mirtools.passes.affinity.ranges import Value
from mirtools.passes.affinity.stream import DST, SRC0, SRC2, Access, Block

# The cost of one switch. It divides evenly among up to four slots.
_SWITCH_WEIGHT = 144
_WIDEST_COUNTED = 8
_MOST_ADDRESS_BOOST = 2

# Weights by pair of values, in the order in which the pairs first meet.
Graph = dict[tuple[Value, Value], int]


def build_graph(blocks: list[Block]) -> Graph:
    """Join the values that follow each other in a slot, and those that a COPY connects."""
    graph: Graph = {}
    for block in blocks:
        weight = block.weight * _SWITCH_WEIGHT
        holders: list[Value | None] = [None] * 4
        loaded = 0
        for access in block.accesses:
            loaded_before, loaded = loaded, _lds_load_width(access)
            if access.desc.name == "COPY":
                _connect(graph, _value_in(access, SRC0), _value_in(access, DST), weight)
                continue
            changes = {}
            for slot, use in enumerate(access.slots):
                if use is None:
                    continue
                if use.value and holders[slot] not in (None, use.value):
                    changes[slot] = (holders[slot], use.value)
                holders[slot] = use.value
            for slot, pair in changes.items():
                # One switch serves all the slots that change, so they share its cost.
                share = weight // len(changes)
                if slot == SRC0 and changes.keys() <= {SRC0, DST}:
                    # Next to an LDS load, its address alone decides whether there is a switch.
                    share *= max(1, min(loaded or loaded_before, _MOST_ADDRESS_BOOST))
                _connect(graph, *pair, share)
    return graph


def find_value_groups(blocks: list[Block], values: list[Value]) -> list[list[Value]]:
    """Partition the values so that each chain of WMMA accumulators is one list.

    Tied operands already share a virtual register. An accumulator that several WMMAs start from,
    such as a tile of zeros, joins only one of them, since their results are live together.
    """
    group_of = {value: [value] for value in values}
    continued: set[Value] = set()
    for block in blocks:
        for access in block.accesses:
            if "IsWMMA" not in access.desc.flags:
                continue
            source, result = _value_in(access, SRC2), _value_in(access, DST)
            if not source or not result or source in continued:
                continue
            if group_of[source] is not group_of[result]:
                continued.add(source)
                group_of[source] += group_of[result]
                group_of.update(dict.fromkeys(group_of[result], group_of[source]))
    return [group for value, group in group_of.items() if group[0] is value]


def _connect(graph: Graph, first: Value | None, second: Value | None, weight: int) -> None:
    if first is None or second is None or first is second:
        return
    pair = (second, first) if (second, first) in graph else (first, second)
    graph[pair] = graph.get(pair, 0) + weight * min(first.width, second.width, _WIDEST_COUNTED)


def _value_in(access: Access, slot: int) -> Value | None:
    use = access.slots[slot] if access.slots else None
    return use.value if use else None


def _lds_load_width(access: Access) -> int:
    if "DS" not in access.desc.flags or "MayLoad" not in access.desc.flags:
        return 0
    result = _value_in(access, DST)
    return result.width if result else 0
