"""Make candidates: take an input through a list of passes, to the stop and on to assembly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mirtools.driver.candidate import Candidate
from mirtools.driver.pipeline import run_steps, schedule
from mirtools.driver.runner import PassRunner
from mirtools.driver.safety import PadHazards, with_safe_lowering
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.cuts import Cut
from mirtools.llvm.resume.run import LlcInput, LlcRun
from mirtools.passes import Pass, Remark, Stage
from mirtools.passes.options import OptionValue


@dataclass(frozen=True)
class FrontHalf:
    """What all the candidates of one compile have in common."""

    job: LlcInput
    stop: Cut
    pass_options: Mapping[str, OptionValue]
    runner: PassRunner

    def untouched(self) -> Candidate:
        """What llc makes of the input by itself."""
        build = LlcRun(self.job, plain=True)
        return Candidate("llc", build, build.assembly(), [], self.runner)

    def uncut(self) -> Candidate:
        """llc's code with the mends that need no cut."""
        build = LlcRun(self.job)
        return Candidate("llc, mended", build, build.assembly(), [], self.runner)

    def rewrite(
        self, passes: Sequence[Pass], earliest: Stage = Stage.SSA
    ) -> tuple[LlcRun, list[Remark]]:
        """Apply the passes and the safe lowering, from a stage up to the stop."""
        passes = with_safe_lowering(passes, self.job.target.hardware, self.pass_options)
        steps = schedule(passes, self.job.start, self.stop)
        build, runner = LlcRun(self.job), replace(self.runner, remarks=[])
        run_steps(build, [step for step in steps if step.stage >= earliest], runner)
        if self.stop != cuts.END:
            build.advance(self.stop)
        return build, runner.remarks

    def finish(self, title: str, build: LlcRun, remarks: list[Remark]) -> Candidate:
        """The candidate, with the assembly that a compile from the stop would give."""
        tail, runner = build, replace(self.runner, remarks=remarks)
        if self.stop < cuts.ENCODED:
            tail, runner = build.fork(), replace(self.runner, remarks=[], observer=None)
            lowering = with_safe_lowering([], self.job.target.hardware, self.pass_options)
            run_steps(tail, schedule(lowering, self.stop, cuts.END), runner)
        candidate = Candidate(title, build, tail.assembly(), remarks, self.runner)
        # Beside MFMAs padding is seldom needed, and would cost a cut of its own.
        if self.job.target.hardware.has_mfma and candidate.errors:
            run_steps(tail, schedule([PadHazards()], tail.cut, cuts.END), runner)
            return replace(candidate, assembly=tail.assembly())
        return candidate

    def merge(self, chosen: Mapping[str, Candidate]) -> Candidate | None:
        """One module with each function from its own candidate, if their IR agrees."""
        builds = {candidate: candidate.build.fork() for candidate in chosen.values()}
        for build in builds.values():
            build.advance(min(self.stop, cuts.ENCODED))
        merged, *others = builds.values()
        # Instructions refer to the IR's metadata by number.
        if any(other.module.ir.metadata != merged.module.ir.metadata for other in others):
            return None
        remarks = []
        for name, candidate in chosen.items():
            remarks += [remark for remark in candidate.remarks if remark.function == name]
            if builds[candidate] is not merged:
                merged.take_function(name, builds[candidate])
        return self.finish("a choice per function", merged, remarks)
