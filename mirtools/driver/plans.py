"""A plan says where each pass runs; carrying it out gives a candidate for the output.

A *step* runs in llc's pipeline, which is cut for it. The other passes run in the back half, on
the assembly that llc writes. The back half also mends that assembly, whatever the plan.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mirtools.driver.assembly import Improved, improve, read_launched
from mirtools.driver.options import CompileOptions
from mirtools.driver.runner import PassRunner
from mirtools.driver.safety import ENCODING_PASSES, safe_lowering
from mirtools.driver.steps import Step, run_steps, schedule
from mirtools.llvm.files import keep_files
from mirtools.llvm.outline import unexplained_difference
from mirtools.llvm.process import CompileError
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.cuts import Cut
from mirtools.llvm.resume.run import LlcInput, LlcRun
from mirtools.mir import MirError, Position
from mirtools.passes import Pass, Remark
from mirtools.passes.lower.obstacles import obstacle_to_lifting, obstacle_to_mending
from mirtools.target.assembly import Code
from mirtools.target.assembly.descriptor import Usage
from mirtools.target.kernel import state_low_bf16, state_unmarked_atomics

_PATH = "<llc's assembly>"


@dataclass(frozen=True)
class Plan:
    """`llc_flags` are options of llc's that the user did not give."""

    steps: Sequence[Step] = ()
    back_half: Sequence[Pass] = ()
    llc_flags: tuple[str, ...] = ()

    def for_functions(self, names: Sequence[str]) -> "Plan":
        """The same, with steps for these functions only."""
        steps = [
            step._replace(functions=frozenset(filter(step.applies_to, names)))
            for step in self.steps
        ]
        return replace(self, steps=[step for step in steps if step.functions])


@dataclass(frozen=True)
class Candidate:
    """`run` stands where the user asked to stop. `unmended` is what llc makes of it from there."""

    run: LlcRun
    unmended: Code
    improved: Improved
    remarks: list[Remark]


@dataclass
class Compilation:
    """What all the plans for one input have in common."""

    input: LlcInput
    stop: Cut
    options: CompileOptions
    runner: PassRunner
    _read: dict[str, Code] = field(default_factory=dict)

    def straight(self, llc_flags: tuple[str, ...] = ()) -> Code:
        """What llc makes of the input by itself, with its faults."""
        return self.read(LlcRun(replace(self.input, flags=llc_flags), plain=True).assembly())

    def unliftable(self) -> list[str]:
        """The functions that the back half cannot rewrite, though steps can."""
        code = self.straight()
        return [
            function.name
            for function in code.module.functions
            if not _states_registers(code)
            or obstacle_to_mending(function, code)
            or obstacle_to_lifting(function, code.target)
        ]

    def run_to_stop(self, plan: Plan) -> tuple[LlcRun, list[Remark]]:
        """Take the input through the steps. MIR for plain llc also gets the safe lowering."""
        start = replace(self.input, flags=plan.llc_flags)
        run, runner = LlcRun(start), replace(self.runner, remarks=[])
        steps = list(plan.steps)
        named = [step.rewrite for step in steps]
        if self.stop != cuts.END or any(item.name in ENCODING_PASSES for item in named):
            lowering = safe_lowering(named, start.target.hardware, self.options.pass_options)
            steps += schedule(lowering, start.cut, self.stop)
        has_effect = run_steps(run, steps, runner)
        if self.stop != cuts.END:
            run.advance(self.stop)
        elif not has_effect:
            run = LlcRun(start)  # which llc has already finished, and with no loss
        return run, runner.remarks

    def carry_out(self, plan: Plan, guarded: bool) -> Candidate:
        """Raises CompileError if llc fails, or if the code has a fault that cannot be mended."""
        return self.finish(*self.run_to_stop(plan), plan.back_half, guarded)

    def finish(
        self, run: LlcRun, remarks: list[Remark], passes: Sequence[Pass], guarded: bool
    ) -> Candidate:
        text = (run if self.stop == cuts.END else run.fork()).assembly()
        code, runner = self.read(text), replace(self.runner, remarks=[])
        passes = passes if _states_registers(code) else []
        reports_mends = not guarded or self.stop != cuts.END
        try:
            improved = improve(
                code, passes, runner, self.options.pass_options, guarded, reports_mends
            )
        except CompileError as error:
            if error.position is None or error.position.path != _PATH:
                raise
            kept = keep_files({"rejected.s": text}) / "rejected.s"
            note = f"{error.note}\nnote: see every finding with: mirtools lint {kept}"
            raise CompileError(error.message, Position(self.input.source.path), note) from None
        if not _states_registers(code) and _uses_more_registers(improved.code, code):
            message = "mending the code takes more registers, which only amdhsa can be told of"
            raise CompileError(message, Position(self.input.source.path))
        # The user has no file with those lines.
        late = [remark._replace(path="", line=0) for remark in improved.remarks]
        return Candidate(run, code, improved, remarks + late)

    def loss_in_cutting(self, run: LlcRun, code: Code) -> str:
        """How the code of a run differs from llc's own in more than a rewrite explains, or ''."""
        theirs, ours = "".join(self.straight(run.input.flags).lines), "".join(code.lines)
        return "" if ours == theirs else unexplained_difference(theirs, ours, run.is_reallocated)

    def read(self, text: str) -> Code:
        if text not in self._read:
            started, cpu = time.perf_counter(), self.input.target.cpu
            try:
                self._read[text] = read_launched(text, _PATH, cpu, self.options.lds_bytes)
            except MirError as error:
                message = f"cannot read llc's assembly to check it: {error.message}"
                raise CompileError(message, error.position) from None
            for function in self._read[text].module.functions:
                state_low_bf16(function)
            state_unmarked_atomics(self._read[text].module.functions, self.input.source.ir.text)
            self.runner.charge("reading assembly", started)
        return self._read[text]


def _states_registers(code: Code) -> bool:
    """Whether the back half can restate register counts. Other systems pack them into words."""
    return any(".amdgcn_target" in line and "-amdhsa-" in line for line in code.lines)


def _uses_more_registers(after: Code, before: Code) -> bool:
    pairs = zip(after.module.functions, before.module.functions, strict=True)
    return any(any(map(int.__gt__, Usage.of(new), Usage.of(old))) for new, old in pairs)
