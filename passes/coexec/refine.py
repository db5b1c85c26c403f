"""Run the search on each loop of a function, within the registers of its occupancy."""

from typing import TYPE_CHECKING, Final

from mirtools.analysis import Analyses, Pressure
from mirtools.analysis.cycles.engine import Conditions
from mirtools.analysis.cycles.launch import Launch
from mirtools.analysis.cycles.paths import LoopBody, is_staggered, loop_bodies
from mirtools.mir import MachineFunction
from mirtools.passes.base import Context
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.hints import without_hints
from mirtools.passes.coexec.optimise import Optimiser, Outcome
from mirtools.passes.coexec.problem import Order
from mirtools.passes.coexec.renaming import adopt
from mirtools.passes.coexec.topdown import schedule_region
from mirtools.passes.registers import Budget
from mirtools.passes.stage import Stage
from mirtools.target import Target

if TYPE_CHECKING:
    from mirtools.passes.coexec.scheduler import CoexecScheduler

_ALLOCATOR_SLACK: Final = 0.06  # of the budget: llc does not pack tuples perfectly
_SPARE_SGPRS: Final = 8
_MINOR_EFFORT: Final = 0.2  # for a loop in which little of the time is spent


def refine_loops(options: "CoexecScheduler", function: MachineFunction, context: Context) -> None:
    analyses = Analyses.of(function, context.target)
    loops = loop_bodies(analyses)
    if not loops:
        context.missed(None, "it has no loop")
    launch, main_loops = _launch(options, analyses), _main_loops(loops, context.target)
    for loop in loops:
        subject = f"the loop at bb.{loop.blocks[0].number}"
        body = _body_of(loop, analyses)
        if reason := _reason_to_decline(body):
            context.missed(None, f"{subject}: {reason}")
            continue
        for region in body.regions.values():
            if region.pinned:
                context.missed(region.instructions[0], f"bb.{region.block.number}: {region.pinned}")
        effort = 1 if loop in main_loops else _MINOR_EFFORT
        optimiser = _optimiser(options, analyses, loop, launch, effort)
        if context.stage == Stage.POST_RA:
            budget = _budget(options, analyses, launch)
            outcome = optimiser.allocated(body, budget)
            if outcome.ratio >= 1 and launch.waves_per_simd > launch.siblings:
                body = _body_of(loop, analyses)
                if lone := optimiser.for_one_workgroup(body, budget, outcome.before):
                    outcome, subject = lone, f"{subject}, for one workgroup alone"
        else:
            seeds = _top_down_orders(Analyses.of(function, context.target), loop, body)
            limits = _limits_before_allocation(analyses, launch.waves_per_simd)
            outcome = optimiser.virtual(body, seeds, analyses.liveness.live_out, limits)
        if _commit(subject, outcome, context) and options.sink_async_copies:
            context.assume("async-copies-may-sink")


def schedule_loop(
    function: MachineFunction,
    header: int,
    target: Target,
    options: "CoexecScheduler",
    effort: float = 1.0,
    launch: Launch | None = None,
) -> Outcome | None:
    """Search one loop of allocated code, and edit the function if its `ratio` is below 1.

    `effort` multiplies that of the options. None if nothing in the loop may move.
    """
    analyses = Analyses(function, target)
    launch = launch or _launch(options, analyses)
    [loop] = (loop for loop in loop_bodies(analyses) if loop.blocks[0].number == header)
    body = _body_of(loop, analyses)
    if _reason_to_decline(body):
        return None
    optimiser = _optimiser(options, analyses, loop, launch, effort)
    outcome = optimiser.allocated(body, _budget(options, analyses, launch))
    if outcome.ratio < 1:
        adopt(function, outcome.body)
    return outcome


def _main_loops(loops: list[LoopBody], target: Target) -> list[LoopBody]:
    """The innermost loops with matrix work or, if there are none, all the innermost loops."""
    innermost = [loop for loop in loops if len(loop.own) == len(loop.blocks)]
    return [
        loop
        for loop in innermost
        if any(target.desc(instr).is_matrix for block in loop.blocks for instr in block)
    ] or innermost


def _launch(options: "CoexecScheduler", analyses: Analyses) -> Launch:
    launch = Launch.of(analyses)
    waves = min(launch.waves_per_simd, options.occupancy or launch.waves_per_simd)
    return launch._replace(waves_per_simd=waves)


def _budget(options: "CoexecScheduler", analyses: Analyses, launch: Launch) -> Budget | None:
    if not options.rename:
        return None
    return Budget.of(analyses.function, analyses.target, launch.waves_per_simd)


def _body_of(loop: LoopBody, analyses: Analyses) -> Body:
    own = (block for block in loop.blocks if block.number in loop.own)
    blocks = [without_hints(block, analyses.target) for block in own]
    return Body(analyses.function, analyses.target, blocks)


def _optimiser(
    options: "CoexecScheduler", analyses: Analyses, loop: LoopBody, launch: Launch, effort: float
) -> Optimiser:
    staggered = is_staggered(analyses, loop.blocks)
    conditions = Conditions(launch, options.latency_scale, is_staggered=staggered)
    return Optimiser(conditions, options.effort * effort, options.sink_async_copies)


def _reason_to_decline(body: Body) -> str:
    if any(instr.bundled for instr in body.instrs):
        return "it holds a bundle that is more than a run of memory accesses"
    pinned = [region.pinned for region in body.regions.values()]
    if all(pinned):
        return next(iter(pinned), "nothing in it may move")
    return ""


def _top_down_orders(analyses: Analyses, loop: LoopBody, body: Body) -> list[Order]:
    """What LLVM's strategy makes of the loop with each carried latency."""
    blocks = [block for block in loop.blocks if block.number in loop.own]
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


def _commit(subject: str, outcome: Outcome, context: Context) -> bool:
    before, after = outcome.before.usual, outcome.after.usual
    if outcome.ratio >= 1:
        context.missed(None, f"{subject}: no order beats its predicted {before} clocks")
        return False
    adopt(context.function, outcome.body)
    renamed = f", renaming {outcome.renamed} of its values" if outcome.renamed else ""
    context.applied(None, f"{subject}: predicted clocks go from {before} to {after}{renamed}")
    return True
