"""The default pipeline for IR and MIR: try plans, and keep one only where it does no harm.

The back half guards its own passes, function by function. Here the same rule, that of `Figures`,
chooses llc's options and judges the steps for which llc is cut.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mirtools.driver.assembly import default_passes
from mirtools.driver.assembly.improve import REWRITTEN
from mirtools.driver.measure import Figures, measure
from mirtools.driver.plans import Candidate, Compilation, Plan
from mirtools.driver.result import FunctionResult
from mirtools.driver.runner import dropped_passes
from mirtools.driver.safety import ENCODING_PASSES
from mirtools.driver.steps import Step, schedule
from mirtools.driver.symptoms import (
    copies_agprs_in_loop,
    has_unguarded_mfma,
    loads_behind_stores,
    may_have_uniform_scale,
)
from mirtools.llvm.process import CompileError
from mirtools.llvm.resume import cuts
from mirtools.passes import Pass, Remark, Stage
from mirtools.passes.base import RemarkKind
from mirtools.passes.options import configure
from mirtools.passes.registry import Registry
from mirtools.target.assembly import Code

ALL_PASSES, LATE_PASSES, SAFE_LOWERING = "all passes", "late passes", "safe lowering"

_SCALE_PASS = "si-materialize-wmma-scale"
_VGPR_FORM = "-amdgpu-mfma-vgpr-form"


class Choice(NamedTuple):
    candidate: Candidate
    functions: list[FunctionResult]
    remarks: list[Remark]


def choose(compilation: Compilation, added: Sequence[Pass]) -> Choice:
    """`added` are the user's own passes."""
    return _Guard(compilation, added).choose()


class _Guard:
    def __init__(self, compilation: Compilation, added: Sequence[Pass]) -> None:
        self.compilation, self.added = compilation, added
        self.target, self.options = compilation.input.target, compilation.options.pass_options
        self.before = self._measure(compilation.straight())
        self.verdicts: list[Remark] = []
        self.flags = self._llc_flags()
        self.built_in = default_passes(self.target, self.options)
        everything = [*self.built_in, *added]
        self.min_waves = max((getattr(item, "occupancy", 0) for item in everything), default=0)

    def choose(self) -> Choice:
        for attempt, plan in enumerate(self._plans()):
            title = LATE_PASSES if attempt else ALL_PASSES
            if not plan.steps:
                return self._choice(self.compilation.carry_out(plan, True), title, plan)
            try:
                if kept := self._attempt(plan, title):
                    return self._choice(kept[1], title, kept[0])
            except CompileError as error:
                reason = str(error).removeprefix("mirtools: error: ")
                self._say("warning", "", f"gave up the code from {title}: {reason}")
        raise AssertionError("the last plan has no steps")

    def _plans(self) -> Iterator[Plan]:
        """Boldest first. llc allocates differently after an early cut, so the second makes none."""
        compilation, own = self.compilation, self._schedule(self.added)
        early, late = _by_stage(self._schedule([*self._scale_pass(), *self.built_in]))
        replaced = [step.rewrite for step in early if step.rewrite.scheduling == "replace"]
        back_half = [item for item in self.built_in if item not in replaced] + self._encoding()
        if compilation.stop != cuts.END:
            ours = Plan(late)
        elif compilation.input.backend.is_llc:
            looping = [name for name in compilation.unliftable() if self.before[name].loops]
            code = compilation.straight()
            serial = [
                item.name for item in code.module.functions if loads_behind_stores(item, code)
            ]
            ordering = Plan([step for step in late if step.rewrite.scheduling])
            in_llc = ordering.for_functions([name for name in serial if name not in looping]).steps
            in_llc = [*in_llc, *Plan(late).for_functions(looping).steps]
            ours = Plan(in_llc, back_half, self.flags)
        else:
            own, lifted = _by_stage(own)
            ours = Plan([], [*back_half, *(step.rewrite for step in lifted)])
        first = Plan(late, [], self.flags) if any(step.has_last_word for step in own) else ours
        steps = [*early, *first.steps, *own]
        yield replace(first, steps=steps)
        if 0 < len(rest := _by_stage(steps)[1]) < len(steps):
            yield replace(first, steps=rest)
        if own and ours.steps:
            yield ours
        yield replace(ours, steps=[])

    def _attempt(self, plan: Plan, title: str) -> tuple[Plan, Candidate] | None:
        """The plan and its code, without the steps for functions that they make worse."""
        names = list(self.before)
        while plan.steps:
            candidate = self.compilation.carry_out(plan, True)
            if loss := self.compilation.loss_in_cutting(candidate.run, candidate.unmended):
                raise CompileError(f"cutting llc changed more than instructions: {loss}")
            after = {item.name: item.after for item in candidate.improved.functions}
            worse = {name: why for name in after if (why := self._objection(name, after[name]))}
            if not worse:
                return plan, candidate
            self.verdicts += [item for item in candidate.remarks if item.kind == "warning"]
            for name, objection in worse.items():
                self._say("missed", name, f"declined the code from {title}: {objection}")
                self._warn_of_own_passes(plan, name, objection)
            if not set(worse) <= set(names):
                break
            names = [name for name in names if name not in worse]
            plan = plan.for_functions(names)
        return None

    def _warn_of_own_passes(self, plan: Plan, name: str, objection: str) -> None:
        steps = [step.rewrite for step in plan.steps if step.rewrite in self.added]
        self.verdicts += dropped_passes(steps, name, objection, self.compilation.runner)

    def _objection(self, name: str, figures: Figures) -> str:
        """What llc leaves out costs time, so code need only beat llc's once that is mended."""
        if not figures.regression_from(self.before[name], self.min_waves):
            return ""
        mended = self.compilation.carry_out(Plan(llc_flags=self.flags), True).improved.functions
        limit = next(item.after for item in mended if item.name == name)
        return figures.regression_from(limit, self.min_waves)

    def _choice(self, candidate: Candidate, title: str, plan: Plan) -> Choice:
        functions = []
        for name, outcome, _, after in candidate.improved.functions:
            steps = [step.rewrite for step in plan.steps if step.applies_to(name)]
            is_changed = any((item.name, name) in self.compilation.runner.changed for item in steps)
            is_changed |= bool(plan.llc_flags) and after.gains_on(self.before[name])
            own = title if is_changed or outcome.startswith(REWRITTEN) else SAFE_LOWERING
            functions.append(FunctionResult(name, own, self.before[name], after))
            self._say("applied", name, f"kept the code from {own}")
        remarks = [r for r in candidate.remarks if (r.pass_name, r.kind) != ("guard", "applied")]
        return Choice(candidate, functions, list(dict.fromkeys(remarks + self.verdicts)))

    def _llc_flags(self) -> tuple[str, ...]:
        """Keep MFMA results in VGPRs, if llc copies AGPRs in a loop and that is a gain."""
        compilation = self.compilation
        is_given = any(_VGPR_FORM in flag for flag in compilation.options.llc_flags)
        is_llc_on_ir = compilation.input.cut is None and compilation.input.backend.is_llc
        if is_given or not is_llc_on_ir or not copies_agprs_in_loop(compilation.straight()):
            return ()
        try:
            code = compilation.straight((_VGPR_FORM,))
            after = self._measure(code)
        except CompileError as error:
            self._say("missed", "", f"declined {_VGPR_FORM}: {error.message}")
            return ()
        if has_unguarded_mfma(code):
            self._say("missed", "", f"declined {_VGPR_FORM}: an MFMA would run with no lane active")
            return ()
        for name, before in self.before.items():
            if regression := after[name].regression_from(before):
                self._say("missed", name, f"declined {_VGPR_FORM}: {regression}")
                return ()
        gaining = [name for name, before in self.before.items() if after[name].gains_on(before)]
        for name in gaining:
            self._say("applied", name, f"ran llc with {_VGPR_FORM}, as a loop copied AGPRs")
        return (_VGPR_FORM,) if gaining else ()

    def _scale_pass(self) -> list[Pass]:
        """Hardware may read only the low byte of an SGPR scale, so its bytes must be equal."""
        functions = self.compilation.straight().module.functions
        has_work = any(map(may_have_uniform_scale, functions))
        if not (has_work and self.compilation.input.backend.is_llc):
            return []
        options = {f"{_SCALE_PASS}-uniform-only": True, **self.options}
        return [configure(Registry().lookup(_SCALE_PASS), options)]

    def _encoding(self) -> list[Pass]:
        """The back half always runs these passes, but with their defaults."""
        names = ENCODING_PASSES if self.options and self.target.hardware.has_vgpr_groups else ()
        passes = [configure(Registry().lookup(name), self.options) for name in names]
        return [item for item in passes if item != type(item)()]

    def _schedule(self, passes: Sequence[Pass]) -> list[Step]:
        return schedule(passes, self.compilation.input.cut, self.compilation.stop)

    def _measure(self, code: Code) -> dict[str, Figures]:
        started = time.perf_counter()
        figures = measure(code)
        self.compilation.runner.charge("cycle model", started)
        return figures

    def _say(self, kind: RemarkKind, function: str, message: str) -> None:
        self.verdicts.append(Remark(kind, "guard", function, message))


def _by_stage(steps: list[Step]) -> tuple[list[Step], list[Step]]:
    """Those before register allocation, and those after."""
    early = [step for step in steps if step.stage < Stage.POST_RA]
    return early, [step for step in steps if step.stage >= Stage.POST_RA]
