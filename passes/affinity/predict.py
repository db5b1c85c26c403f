"""Predict the switches of an allocation."""

from collections.abc import Mapping
from typing import NamedTuple

from mirtools.passes.affinity.ranges import Value
from mirtools.passes.affinity.reorder import likely_orders
from mirtools.passes.affinity.stream import DST, SRC0, Access, Block
from mirtools.passes.vgpr_encoding.demands import Demand, demand_for_groups, fewest_switches
from mirtools.target.msb import GROUP_SIZE


class Switches(NamedTuple):
    """Switches weighted by loop depth. Those in loops are a range, as llc may yet reorder them."""

    overall: int
    least_in_loops: int
    most_in_loops: int


def predict_switches(blocks: list[Block], first: Mapping[Value, int]) -> Switches:
    """What the lowering would insert, were each value to start at its `first` register."""
    overall = 0
    loop_blocks = []
    for block in blocks:
        orders = [block.accesses, *(likely_orders(block.accesses, first) if block.in_loop else ())]
        weights = [
            block.weight * fewest_switches([*(_demand(item, first) for item in order), block.end])
            for order in orders
        ]
        overall += weights[0]
        if block.in_loop:
            loop_blocks.append(weights)
    in_loops = [sum(weights) for weights in zip(*loop_blocks, strict=True)] or [0]
    return Switches(overall, min(in_loops), max(in_loops))


def _demand(access: Access, first: Mapping[Value, int]) -> Demand:
    if not access.slots:
        return access.demand
    registers = [use.register(first) if use else None for use in access.slots]
    if access.desc.name == "COPY" and registers[SRC0] == registers[DST]:
        return access.demand  # the allocator deletes it
    groups = tuple(None if number is None else number // GROUP_SIZE for number in registers)
    return demand_for_groups(access.desc, groups)
