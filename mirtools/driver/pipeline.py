"""Run a set of passes, each at its stage, with as few cuts as they allow."""

from collections.abc import Sequence
from typing import NamedTuple

from mirtools.driver import cuts
from mirtools.driver.build import Build, Job
from mirtools.driver.cuts import Cut, stage_cut
from mirtools.driver.runner import PassRunner
from mirtools.mir import MirError
from mirtools.passes import Pass, Stage

# On gfx1250 these replace llc's passes of the same names, and always run last.
ENCODING_PASSES = ("amdgpu-lower-vgpr-encoding", "amdgpu-insert-delay-alu")


class Step(NamedTuple):
    stage: Stage
    rewrite: Pass


def steps_of(rewrite: Pass, start: Cut | None, stop: Cut) -> list[Step]:
    """Where a pass runs between two cuts: at its last stage, or at each if it refines a schedule."""
    reachable = [stage for stage in rewrite.stages() if _lies_between(stage, start, stop)]
    if rewrite.name in ENCODING_PASSES and stop < cuts.after(rewrite.name):
        return []
    chosen = {"refine": reachable, "replace": reachable[:1], "": reachable[-1:]}[rewrite.scheduling]
    return [Step(stage, rewrite) for stage in chosen]


def require_reachable(rewrite: Pass, start: Cut | None, stop: Cut) -> None:
    if not steps_of(rewrite, start, stop):
        stages = " or ".join(f"{stage.title} ({stage.stop_flag})" for stage in rewrite.stages())
        raise MirError(
            f"{rewrite.name} cannot run between the start and the stop of this compile",
            note=f"it needs MIR that is {stages}",
        )


def run_pipeline(job: Job, passes: Sequence[Pass], runner: PassRunner, stop: Cut) -> Build:
    """Apply the passes that lie before `stop`, and return the build as it then stands."""
    steps = [step for rewrite in passes for step in steps_of(rewrite, job.start, stop)]
    steps.sort(key=_order)
    build = Build(job)
    scheduled = False
    for stage, rewrite in steps:
        refines = rewrite.scheduling == "refine" and stage == Stage.PRE_SCHED
        if refines and not scheduled:
            build.advance_past_scheduler()
        elif not (scheduled and stage == Stage.PRE_RA):
            build.advance(stage_cut(stage))
        if rewrite.name == ENCODING_PASSES[0]:
            _pad_hazards(build, runner)
        changed = [runner.run(rewrite, item, stage, refines) for item in build.module.functions]
        if rewrite.scheduling == "replace" or (rewrite.scheduling and any(changed)):
            build.keep_order()
        scheduled = scheduled or (bool(rewrite.scheduling) and stage == Stage.PRE_SCHED)
        if rewrite.name in ENCODING_PASSES:
            build.skip_to(cuts.after(rewrite.name))
    return build


def _lies_between(stage: Stage, start: Cut | None, stop: Cut) -> bool:
    cut = stage_cut(stage)
    # Our encoding passes replace what llc's have done, so they can also run just after them.
    latest = cuts.ENCODED if stage == Stage.PRE_EMIT else cut
    return (start is None or start <= latest) and cut <= stop


def _order(step: Step) -> tuple[Stage, int]:
    """By stage, then as asked; but llc's scheduler lies between other passes and ours."""
    name = step.rewrite.name
    if name in ENCODING_PASSES:
        return step.stage, 1 + ENCODING_PASSES.index(name)
    return step.stage, int(step.stage == Stage.PRE_SCHED and bool(step.rewrite.scheduling))


def _pad_hazards(build: Build, runner: PassRunner) -> None:
    pass
