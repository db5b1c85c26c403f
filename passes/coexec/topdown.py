"""LLVM's top-down co-execution strategy, with the carried latency of PR #224057.

LLVM repairs excess register pressure in later scheduling stages. We have none, so a region that
would leave the budget of the function's occupancy is tried again with less room, and at last
keeps its order.
"""

from typing import NamedTuple

from mirtools.analysis import Analyses, Region
from mirtools.mir import MachineFunction
from mirtools.passes.base import Context
from mirtools.passes.coexec.carried import carried_latencies, choose_mode, declined_by_attribute
from mirtools.passes.coexec.flavours import profile_of
from mirtools.passes.coexec.growth import PressureTracker
from mirtools.passes.coexec.picking import Picker

# The shares of the register budget at which picking starts to avoid growth, in the order tried.
_ROOM = (0.9, 0.7, 0.0)


class _Plan(NamedTuple):
    order: list[int]
    mode: str  # the carried-latency mode, and why
    objection: str = ""


def schedule_function(function: MachineFunction, context: Context, carried_latency: str) -> None:
    """Reorder every region. `carried_latency` is auto, off, fence or all."""
    if reason := declined_by_attribute(function):
        context.missed(None, reason)
        return
    analyses = Analyses.of(function, context.target)
    plans = []
    for block in function.blocks:
        for region in analyses.regions(block):
            if region.pinned:
                context.missed(region.instructions[0], f"bb.{block.number}: {region.pinned}")
            elif len(region.instructions) > 1:
                plans.append((region, _plan(analyses, region, carried_latency)))
    for region, (order, mode, objection) in plans:
        first = region.instructions[0]
        subject = f"bb.{region.block.number}, {len(order)} instructions, carried latency {mode}"
        if objection:
            context.missed(first, f"{subject}: {objection}")
        elif order == sorted(order):
            context.note(first, f"{subject}: already in order")
        else:
            context.applied(first, f"{subject}: scheduled top-down")
            analyses.reorder(region, order)


def schedule_region(analyses: Analyses, region: Region, carried_latency: str) -> list[int]:
    """The strategy's order for a region, for `analyses.reorder`. Nothing is edited."""
    return _plan(analyses, region, carried_latency).order


def _plan(analyses: Analyses, region: Region, mode: str) -> _Plan:
    code = region.instructions
    graph = analyses.dependences(region)
    profiles = [profile_of(instr, analyses.target) for instr in code]
    reason = "as asked"
    if mode == "auto":
        mode, reason = choose_mode(analyses, region, graph, profiles)
    carried = carried_latencies(analyses, region, profiles, mode)
    live_in, live_out = analyses.live_around(region)
    waves = analyses.waves
    budget = analyses.occupancy.vgpr_budget(waves), analyses.occupancy.sgpr_budget(waves)
    unchanged = list(range(len(code)))
    before = _peak(analyses, region, unchanged)
    for share in _ROOM:
        pressure = PressureTracker(code, live_in, live_out, analyses.lanes)
        limits = int(budget[0] * share), int(budget[1] * share)
        order = Picker(graph, profiles, carried, pressure, limits).order()
        after = _peak(analyses, region, order)
        if all(new <= max(old, most) for new, old, most in zip(after, before, budget, strict=True)):
            return _Plan(order, f"{mode} ({reason})")
    objection = (
        f"the new order needs {after[0]} vector and {after[1]} scalar registers, "
        f"but occupancy {waves} allows {budget[0]} and {budget[1]}"
    )
    return _Plan(unchanged, f"{mode} ({reason})", objection)


def _peak(analyses: Analyses, region: Region, order: list[int]) -> tuple[int, int]:
    curve = analyses.pressure_in_order(region, order)
    return max(point.vector for point in curve), max(point.sgpr for point in curve)
