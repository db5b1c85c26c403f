"""Run the search on each loop of a function, within the registers of its occupancy."""

from typing import TYPE_CHECKING, Final

from mirtools.analysis import Analyses, Pressure
from mirtools.analysis.cycles.engine import Conditions
from mirtools.analysis.cycles.launch import Launch
from mirtools.analysis.cycles.paths import is_staggered, loop_bodies
from mirtools.mir import MachineBasicBlock, MachineFunction
from mirtools.passes.base import Context
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.hints import without_hints
from mirtools.passes.coexec.optimise import Optimiser, Outcome
from mirtools.passes.coexec.problem import Order
from mirtools.passes.coexec.renaming import adopt
from mirtools.passes.coexec.topdown import schedule_region
from mirtools.passes.registers import Budget
from mirtools.passes.stage import Stage

if TYPE_CHECKING:
    from mirtools.passes.coexec.scheduler import CoexecScheduler

_ALLOCATOR_SLACK: Final = 0.06  # of the budget: llc does not pack tuples perfectly
_SPARE_SGPRS: Final = 8
_OUTER_EFFORT: Final = 0.2  # for a loop that holds others, in which the time is spent


def refine_loops(options: "CoexecScheduler", function: MachineFunction, context: Context) -> None:
    target = context.target
    analyses = Analyses.of(function, target)
    loops = loop_bodies(analyses)
    if not loops:
        context.missed(None, "it has no loop")
        return
    waves = min(analyses.waves, options.occupancy or analyses.waves)
    launch = Launch.of(analyses, options.occupancy and waves)
    budget = Budget.of(function, target, launch.waves_per_simd) if options.rename else None
    for loop in loops:
        blocks = [block for block in loop.blocks if block.number in loop.own]
        body = Body(function, target, [without_hints(block, target) for block in blocks])
        if reason := _reason_to_decline(body):
            context.missed(None, f"the loop at bb.{blocks[0].number}: {reason}")
            continue
        for region in body.regions.values():
            if region.pinned:
                context.missed(region.instructions[0], f"bb.{region.block.number}: {region.pinned}")
        optimiser = Optimiser(
            Conditions(launch, options.latency_scale, True, is_staggered(analyses, loop.blocks)),
            options.effort * (1 if len(blocks) == len(loop.blocks) else _OUTER_EFFORT),
            options.sink_async_copies,
        )
        if context.stage == Stage.POST_RA:
            outcome = optimiser.allocated(body, budget)
        else:
            seeds = _top_down_orders(Analyses.of(function, target), blocks, body)
            limits = _limits_before_allocation(analyses, waves)
            outcome = optimiser.virtual(body, seeds, analyses.liveness.live_out, limits)
        if _commit(blocks, outcome, context) and options.sink_async_copies:
            context.assume("async-copies-may-sink")


def _reason_to_decline(body: Body) -> str:
    if any(instr.bundled for instr in body.instrs):
        return "it holds a bundle that is more than a run of memory accesses"
    pinned = [region.pinned for region in body.regions.values()]
    if all(pinned):
        return next(iter(pinned), "nothing in it may move")
    return ""


def _top_down_orders(
    analyses: Analyses, blocks: list[MachineBasicBlock], body: Body
) -> list[Order]:
    """What LLVM's strategy makes of the loop with each carried latency."""
    if any(instr.bundled for block in blocks for instr in block):
        return []
    regions = [region for block in blocks for region in analyses.regions(block)]
    orders = []
    for mode in ("off", "fence", "all"):
        order = list(body.order)
        for start, region in zip(body.regions, regions, strict=True):
            if not region.pinned:
                nodes = schedule_region(analyses, region, mode)
                order[start : start + len(nodes)] = [start + node for node in nodes]
        orders.append(tuple(order))
    return orders


def _limits_before_allocation(analyses: Analyses, waves: int) -> Pressure:
    vgprs, sgprs = analyses.occupancy.vgpr_budget(waves), analyses.occupancy.sgpr_budget(waves)
    return Pressure(vgprs - int(vgprs * _ALLOCATOR_SLACK), 0, sgprs - _SPARE_SGPRS)


def _commit(blocks: list[MachineBasicBlock], outcome: Outcome, context: Context) -> bool:
    subject = f"the loop at bb.{blocks[0].number}"
    before, after = outcome.before.usual, outcome.after.usual
    if outcome.ratio >= 1:
        context.missed(None, f"{subject}: no order beats its predicted {before} clocks")
        return False
    adopt(context.function, outcome.body)
    renamed = f", renaming {outcome.renamed} of its values" if outcome.renamed else ""
    context.applied(None, f"{subject}: predicted clocks go from {before} to {after}{renamed}")
    return True
