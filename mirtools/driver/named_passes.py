"""A compile of IR or MIR with `-passes=`: just those passes, proved and mended but not guarded."""

from collections.abc import Sequence
from typing import NamedTuple

from mirtools.driver.assembly.improve import keep
from mirtools.driver.plans import Compilation, Plan
from mirtools.driver.plugins import is_built_in
from mirtools.driver.steps import require_reachable, run_steps, schedule
from mirtools.llvm.process import CompileError
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.run import LlcRun
from mirtools.passes import Pass, Remark, Stage


class Compiled(NamedTuple):
    """`assembly` is final code. It may be empty if the compile stops before that."""

    run: LlcRun
    assembly: str
    remarks: list[Remark]


def with_llc_alone(compilation: Compilation) -> Compiled:
    run = LlcRun(compilation.input, plain=True)
    if compilation.stop != cuts.END:
        run.advance(compilation.stop)
        return Compiled(run, "", [])
    assembly = run.assembly()
    faults = keep(compilation.read(assembly), compilation.runner).remarks
    remarks = [r._replace(message=r.message.replace("in the input", "from llc", 1)) for r in faults]
    return Compiled(run, assembly, remarks)


def with_passes(compilation: Compilation, passes: Sequence[Pass]) -> Compiled:
    for rewrite in passes:
        compilation.runner.require_cpu(rewrite)
        require_reachable(rewrite, compilation.input.cut, compilation.stop)
    plan = _plan(compilation, passes)
    if compilation.stop != cuts.END:
        return _stopped(compilation, plan)
    try:
        candidate = compilation.carry_out(plan, guarded=False)
        loss = compilation.loss_in_cutting(candidate.run, candidate.unmended) if plan.steps else ""
    except CompileError:
        if not (loss := _obstacle_to_cutting(compilation, plan)):
            raise
        return _uncut(compilation, plan, loss)
    if loss and (obstacle := _obstacle_to_cutting(compilation, plan)):
        return _uncut(compilation, plan, obstacle)
    message = f"the passes changed more than instructions: {loss}"
    remarks = [Remark("warning", "guard", "", message)] if loss else []
    return Compiled(candidate.run, candidate.improved.text, candidate.remarks + remarks)


def remarks_for_mir(remarks: Sequence[Remark]) -> list[Remark]:
    """MIR cannot carry what the back half mended, so each such remark becomes a warning."""
    prefix = "plain llc will leave a fault that 'mirtools compile' would mend: "
    return [
        remark._replace(kind="warning", message=prefix + remark.message.partition(": ")[2])
        if (remark.pass_name, remark.kind) == ("lint", "applied")
        else remark
        for remark in remarks
    ]


def _plan(compilation: Compilation, passes: Sequence[Pass]) -> Plan:
    """llc is cut for early passes. For late ones, only if the back half cannot stand in."""
    start = compilation.input
    steps = schedule(passes, start.cut, compilation.stop)
    early = [step for step in steps if step.stage < Stage.POST_RA]
    late = [step.rewrite for step in steps if step.stage >= Stage.POST_RA]
    is_cut_anyway = start.cut is not None or compilation.stop != cuts.END
    is_own = not all(map(is_built_in, late)) and start.backend.is_llc
    if is_cut_anyway or is_own or (late and compilation.unliftable()):
        return Plan(steps)
    return Plan(early, late)


def _stopped(compilation: Compilation, plan: Plan) -> Compiled:
    run, remarks = compilation.run_to_stop(plan)
    try:
        candidate = compilation.finish(run, remarks, [], guarded=False)
    except CompileError as error:
        if compilation.stop >= cuts.ENCODED:
            raise
        message = f"this MIR does not compile to sound code: {error.message}"
        return Compiled(run, "", [*remarks, Remark("warning", "llc", "", message)])
    return Compiled(run, "", remarks_for_mir(candidate.remarks))


def _obstacle_to_cutting(compilation: Compilation, plan: Plan) -> str:
    """What goes wrong when llc is cut for the plan's steps and nothing is edited, or ''."""
    if not plan.steps:
        return ""
    compilation.straight()
    run = LlcRun(compilation.input)
    try:
        idle = [step._replace(functions=frozenset()) for step in plan.steps]
        run_steps(run, idle, compilation.runner)
        code = compilation.read(run.assembly())
    except CompileError as error:
        return error.message
    return compilation.loss_in_cutting(run, code)


def _uncut(compilation: Compilation, plan: Plan, obstacle: str) -> Compiled:
    names = ", ".join(dict.fromkeys(step.rewrite.name for step in plan.steps))
    message = f"dropped {names}, because llc cannot be cut and resumed on this input: {obstacle}"
    candidate = compilation.carry_out(Plan([], plan.back_half), guarded=False)
    remarks = [Remark("warning", "guard", "", message), *candidate.remarks]
    return Compiled(candidate.run, candidate.improved.text, remarks)
