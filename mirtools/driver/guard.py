"""The default pipeline: every pass that fits, kept only where the final code is no worse."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mirtools.driver.candidate import Candidate
from mirtools.driver.front_half import FrontHalf
from mirtools.driver.pipeline import schedule
from mirtools.llvm.outline import unexplained_difference
from mirtools.llvm.process import CompileError
from mirtools.llvm.resume import cuts
from mirtools.passes import Pass, Remark, Stage
from mirtools.passes.base import RemarkKind
from mirtools.passes.options import configure
from mirtools.passes.registry import Registry

ALL_PASSES, LATE_PASSES, SAFE_LOWERING = "all passes", "late passes", "safe lowering"

# With a larger gain no later plan is tried: each costs several runs of llc, and seldom wins.
_CLEAR_GAIN = 0.9
# Smaller differences are within the model's error, and a bolder plan also removes what the model
# charges little for: SGPR scales, and switches outside loops.
_CLEAR_WIN = 0.97
_ADDRESSABLE_VGPRS = 256
# By themselves these passes aim at counts, and would spend modelled cycles on them.
_OPTIONS = {
    "amdgpu-unpack-mfma-shadow-last-slot": False,
    "amdgpu-vgpr-recolor-max-slowdown": 0.25,
    # Hardware may read only the low byte of an SGPR scale, as AMD's emulator does.
    "si-materialize-wmma-scale-uniform-only": True,
}


class Choice(NamedTuple):
    """The code to write, llc's own, the plan that each function came from, and all remarks."""

    candidate: Candidate
    reference: Candidate
    plans: dict[str, str]
    remarks: list[Remark]


class _Plan(NamedTuple):
    title: str
    passes: Sequence[Pass]
    earliest: Stage


def choose(route: FrontHalf, added: Sequence[Pass]) -> Choice:
    """Try the plans, boldest first. `added` are the user's own passes."""
    return _Guard(route, added).choose()


class _Guard:
    def __init__(self, route: FrontHalf, added: Sequence[Pass]) -> None:
        self.route = route
        self.reference = route.untouched()
        self.limits = dict(self.reference.figures)
        self.passes = [*self._fitting_passes(), *added]
        self.min_waves = max((getattr(item, "occupancy", 0) for item in self.passes), default=0)
        self.verdicts: list[Remark] = []
        self.tried: list[Candidate] = []

    def choose(self) -> Choice:
        best: dict[str, Candidate] = {}
        for plan in self._plans():
            if all(self._is_clear_gain(name, best.get(name)) for name in self.reference.figures):
                break
            if candidate := self._attempt(plan):
                for name in self.reference.figures:
                    if self._is_better(name, candidate, best.get(name)):
                        best[name] = candidate
        chosen = {name: best.get(name) or self._least_cost(name) for name in self.reference.figures}
        result = self._combine(chosen)
        if result is None:
            result = self._fallback()
            chosen = dict.fromkeys(chosen, result)
        for name, candidate in chosen.items():
            self._say("applied", name, f"kept the code from {candidate.title}")
        warnings = [r for item in self.tried for r in item.remarks if r.kind == "warning"]
        warnings = [remark for remark in warnings if remark not in result.remarks]
        plans = {name: candidate.title for name, candidate in chosen.items()}
        return Choice(result, self.reference, plans, [*result.remarks, *warnings, *self.verdicts])

    def _fitting_passes(self) -> Iterator[Pass]:
        """The built-in passes that can find work in what llc made."""
        code, figures = self.reference.code, self.reference.figures.values()
        opcodes = {instr.opcode for function in code.module.functions for instr in function.walk()}
        has_loops = any(item.loop_cycles for item in figures)
        has_high_vgprs = any(item.vgprs > _ADDRESSABLE_VGPRS for item in figures)
        has_work = {
            "si-materialize-wmma-scale": any("WMMA_SCALE" in opcode for opcode in opcodes),
            "coexec-scheduler": has_loops,
            # The scheduler may spread a loop over more registers than llc used.
            "amdgpu-vgpr-recolor": has_high_vgprs or has_loops,
            "amdgpu-unpack-mfma-shadow": any("MFMA" in opcode for opcode in opcodes),
        }
        for name in filter(has_work.get, has_work):
            pass_type = Registry().lookup(name)
            if code.target.cpu in pass_type.cpus:
                yield configure(pass_type, {**_OPTIONS, **self.route.pass_options})

    def _plans(self) -> Iterator[_Plan]:
        """llc allocates differently after any early cut, so the second plan makes none."""
        steps = schedule(self.passes, self.route.job.start, self.route.stop)
        if not steps:
            return
        yield _Plan(ALL_PASSES, self.passes, Stage.SSA)
        if steps[0].stage < Stage.POST_RA <= steps[-1].stage:
            yield _Plan(LATE_PASSES, self.passes, Stage.POST_RA)
        yield _Plan(SAFE_LOWERING, [], Stage.SSA)

    def _attempt(self, plan: _Plan) -> Candidate | None:
        try:
            rewritten = self.route.rewrite(plan.passes, plan.earliest)
            candidate = self.route.finish(plan.title, *rewritten)
            self._require_same_outline(candidate)
            self.tried.append(candidate)
        except CompileError as error:
            reason = str(error).removeprefix("mirtools: error: ")
            self._say("warning", "", f"gave up the code from {plan.title}: {reason}")
            if plan.passes:
                return None
            if self.route.stop != cuts.END:
                raise
            self.tried.append(replace(self.route.uncut(), title=SAFE_LOWERING))
        return self.tried[-1]

    def _require_same_outline(self, candidate: Candidate) -> None:
        if self.reference.title != "llc":
            return
        straight, ours = self.reference.assembly, candidate.assembly
        if difference := unexplained_difference(straight, ours, candidate.build.is_reallocated):
            raise CompileError(f"cutting llc changed more than instructions: {difference}")

    def _fallback(self) -> Candidate:
        """llc's choices with our safe lowering."""
        if not self.tried or self.tried[-1].title != SAFE_LOWERING:
            self._attempt(_Plan(SAFE_LOWERING, [], Stage.SSA))
        return self.tried[-1]

    def _least_cost(self, name: str) -> Candidate:
        """Where what llc leaves out costs cycles, a plan need only beat llc's code made safe."""
        fallback = self._fallback()
        self.limits[name] = self.limits[name]._replace(
            loop_cycles=fallback.figures[name].loop_cycles
        )
        bolder = (item for item in self.tried if not self._objection(name, item))
        cheapest = min([fallback, *bolder], key=lambda item: item.figures[name].loop_cycles)
        if cheapest is not fallback:
            cycles = self.limits[name].loop_cycles
            self._say("applied", name, f"llc's code takes {cycles} modelled cycles once it is safe")
        return cheapest

    def _is_clear_gain(self, name: str, candidate: Candidate | None) -> bool:
        cycles = self.reference.figures[name].loop_cycles
        return candidate is not None and candidate.figures[name].loop_cycles <= _CLEAR_GAIN * cycles

    def _is_better(self, name: str, candidate: Candidate, rival: Candidate | None) -> bool:
        if objection := self._objection(name, candidate):
            if candidate.title != SAFE_LOWERING:
                self._say("missed", name, f"declined the code from {candidate.title}: {objection}")
            return False
        cycles = candidate.figures[name].loop_cycles
        return rival is None or cycles < _CLEAR_WIN * rival.figures[name].loop_cycles

    def _objection(self, name: str, candidate: Candidate) -> str:
        if regression := candidate.figures[name].regression_from(self.limits[name], self.min_waves):
            return regression
        errors = (error for error in candidate.errors if error.function == name)
        return next((f"it breaks the rule {item.rule}: {item.message}" for item in errors), "")

    def _combine(self, chosen: dict[str, Candidate]) -> Candidate | None:
        """One module of the chosen functions. A merge is judged again, as llc has run again."""
        if len(set(chosen.values())) <= 1:
            return next(iter(chosen.values()), None)
        merged = self.route.merge(chosen)
        improved = [name for name, item in chosen.items() if item.title != SAFE_LOWERING]
        if merged and not merged.errors and not any(self._objection(n, merged) for n in improved):
            return merged
        self._say("missed", "", "the functions chosen from several plans cannot be put together")
        return None

    def _say(self, kind: RemarkKind, function: str, message: str) -> None:
        self.verdicts.append(Remark(kind, "guard", function, message))
