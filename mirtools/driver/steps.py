"""Run passes in llc's pipeline, each at its stage, with as few cuts as they allow."""

from collections.abc import Sequence
from typing import NamedTuple

from mirtools.driver.plugins import is_built_in
from mirtools.driver.runner import PassRunner
from mirtools.driver.safety import ENCODING_PASSES, avoid_failing_unpacking
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.cuts import Cut, stage_cut
from mirtools.llvm.resume.run import LlcRun
from mirtools.mir import MirError
from mirtools.passes import Pass, Stage


class Step(NamedTuple):
    """One run of a pass at a cut, on the named functions or else on all."""

    stage: Stage
    rewrite: Pass
    cut: Cut
    functions: frozenset[str] | None = None

    def applies_to(self, name: str) -> bool:
        return self.functions is None or name in self.functions

    @property
    def has_last_word(self) -> bool:
        """Whether scheduling the code afterwards would undo the work of this step."""
        is_late = self.stage == Stage.POST_RA and self.rewrite.needs_final_order
        return is_late or self.stage > Stage.POST_RA or bool(self.rewrite.scheduling)


def steps_of(rewrite: Pass, start: Cut | None, stop: Cut) -> list[Step]:
    """Where a pass runs between two cuts: as a rule, at the last stage that it can reach."""
    reachable = [stage for stage in rewrite.stages() if _lies_between(stage, start, stop)]
    if rewrite.name in ENCODING_PASSES and stop < cuts.after(rewrite.name):
        return []
    if rewrite.scheduling == "replace":
        chosen = reachable[:1]
    else:
        chosen = reachable if rewrite.at_every_stage else reachable[-1:]
    return [Step(stage, rewrite, min(_preferred_cut(rewrite, stage), stop)) for stage in chosen]


def require_reachable(rewrite: Pass, start: Cut | None, stop: Cut) -> None:
    if not steps_of(rewrite, start, stop):
        stages = " or ".join(f"{stage.title} ({stage.stop_flag})" for stage in rewrite.stages())
        raise MirError(
            f"{rewrite.name} cannot run between the start and the stop of this compile",
            note=f"it needs MIR that is {stages}",
        )


def schedule(passes: Sequence[Pass], start: Cut | None, stop: Cut) -> list[Step]:
    """The steps of the passes that lie between two cuts, in the order in which they run."""
    steps = [step for rewrite in passes for step in steps_of(rewrite, start, stop)]
    return sorted(steps, key=_order)


def run_steps(run: LlcRun, steps: Sequence[Step], runner: PassRunner) -> bool:
    """Let llc run up to each step, and apply it. False if that had no effect on the code."""
    scheduled = has_effect = False
    for step in sorted(steps, key=_order):
        stage, rewrite, cut, _ = step
        if has_effect and cut > run.cut:
            avoid_failing_unpacking(run)
        refines = rewrite.scheduling == "refine" and stage == Stage.PRE_SCHED
        if refines and not scheduled:
            run.advance_past_scheduler()
        elif not (scheduled and stage == Stage.PRE_RA):
            run.advance(cut)
        if rewrite.name in ENCODING_PASSES:
            _replace_llc_pass(run, rewrite, runner)
            has_effect = True
            continue
        functions = [item for item in run.module.functions if step.applies_to(item.name)]
        changed = [runner.run(rewrite, function, stage, refines) for function in functions]
        has_ordered = rewrite.scheduling == "replace" or (rewrite.scheduling and any(changed))
        has_effect = has_effect or any(changed) or bool(has_ordered)
        if has_ordered and run.cut < cuts.ORDERED:
            run.keep_order()
        if stage == Stage.PRE_EMIT and any(changed) and not is_built_in(rewrite):
            run.fix_hazards_again()
        scheduled = scheduled or (bool(rewrite.scheduling) and stage == Stage.PRE_SCHED)
    if has_effect:
        avoid_failing_unpacking(run)
    return has_effect


def _replace_llc_pass(run: LlcRun, rewrite: Pass, runner: PassRunner) -> None:
    """Skip llc's pass of the same name, unless ours is dropped for any function."""
    functions = run.module.functions
    snapshots = [function.clone() for function in functions]
    dropped = runner.dropped
    for function in functions:
        runner.run(rewrite, function, Stage.PRE_EMIT)
    if runner.dropped == dropped:
        run.skip_to(cuts.after(rewrite.name))
        return
    for function, snapshot in zip(functions, snapshots, strict=True):
        function.restore(snapshot)
    run.advance(cuts.after(rewrite.name))


def _preferred_cut(rewrite: Pass, stage: Stage) -> Cut:
    return (
        cuts.ORDERED if rewrite.needs_final_order and stage == Stage.POST_RA else stage_cut(stage)
    )


def _lies_between(stage: Stage, start: Cut | None, stop: Cut) -> bool:
    cut = stage_cut(stage)
    # These stages last through llc's passes that do the same work as ours.
    latest = {Stage.POST_RA: cuts.ORDERED, Stage.PRE_EMIT: cuts.ENCODED}.get(stage, cut)
    return (start is None or start <= latest) and cut <= stop


def _order(step: Step) -> tuple[Stage, int]:
    """By stage, then as asked; but llc's scheduler lies between other passes and ours."""
    name = step.rewrite.name
    if name in ENCODING_PASSES:
        return step.stage, 1 + ENCODING_PASSES.index(name)
    return step.stage, int(step.stage == Stage.PRE_SCHED and bool(step.rewrite.scheduling))
