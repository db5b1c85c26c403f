"""Compile one Triton kernel again with our passes, and judge it against Triton's own code.

The default pipeline runs as in `mirtools compile`, with Triton's LLVM for llc. Its reference is
Triton's normal compile, which uses a newer LLVM than we can stop, so that we start behind it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from mirtools.driver.candidate import Candidate
from mirtools.driver.front_half import FrontHalf
from mirtools.driver.guard import SAFE_LOWERING, choose
from mirtools.driver.measure import Figures
from mirtools.driver.runner import PassRunner
from mirtools.llvm.llc import Llc
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.run import LlcInput, LlcRun
from mirtools.llvm.source import parse_source
from mirtools.llvm.triton import TritonLlc, assembler_complaint
from mirtools.mir.text import encode
from mirtools.passes import Pass, Remark
from mirtools.passes.coexec import CoexecScheduler
from mirtools.passes.options import OptionValue, configure
from mirtools.target.select import select_target
from mirtools.triton.launch import launch_settings, with_entry_of

_COEXEC = ' "amdgpu-sched-strategy"="coexec"'
_DECLINED = ("guard", "missed")


class Outcome(NamedTuple):
    """`assembly` is ours if `applied`, else Triton's. The figures are None if unmeasured."""

    assembly: str
    applied: bool
    reason: str
    before: Figures | None = None
    after: Figures | None = None
    remarks: Sequence[Remark] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "applied": self.applied,
            "reason": self.reason,
            "before": self.before and self.before._asdict(),
            "after": self.after and self.after._asdict(),
            "remarks": [remark.to_json() for remark in self.remarks],
        }


@dataclass(frozen=True)
class _TritonRoute(FrontHalf):
    normal: Candidate

    def untouched(self) -> Candidate:
        return self.normal

    def uncut(self) -> Candidate:
        return self.normal

    def finish(self, title: str, build: LlcRun, remarks: list[Remark]) -> Candidate:
        candidate = super().finish(title, build, remarks)
        assembly = with_entry_of(self.normal.assembly, candidate.assembly)
        return (
            candidate if assembly == candidate.assembly else replace(candidate, assembly=assembly)
        )


@dataclass(frozen=True)
class Improver:
    """`added` are the user's own passes."""

    added: Sequence[Pass]
    pass_options: Mapping[str, OptionValue]
    time_limit: float

    def improve(self, name: str, ir: str, normal: str, fuses: bool) -> Outcome:
        """`normal` is Triton's assembly for `ir`, whose kernel is `name`. Raises MirError."""
        routes = list(self._routes(name, ir, normal, fuses))
        reference = routes[0].normal
        before = reference.figures[name]
        if not (before.loop_cycles or self.added):
            return Outcome(normal, False, "it has no loop to improve", before, before)
        remarks: list[Remark] = []
        objections, accepted = [], []
        for route in routes:
            fitting = [rewrite for rewrite in self.added if route.job.target.cpu in rewrite.cpus]
            choice = choose(route, fitting)
            if objection := self._objection(name, choice.candidate, reference):
                # The guard knows why it fell back on the plan that we now object to.
                declined = [r for r in choice.remarks if (r.pass_name, r.kind) == _DECLINED]
                objections.append(f"the guard {declined[0].message}" if declined else objection)
                remarks += [remark for remark in choice.remarks if remark.kind != "applied"]
            else:
                accepted.append(choice)
        if not accepted:
            return Outcome(normal, False, objections[0], before, before, remarks)
        best = min(accepted, key=lambda choice: choice.candidate.figures[name].loop_cycles)
        candidate, reason = best.candidate, f"kept the code from {best.plans[name]}"
        cpu, after = candidate.code.target.cpu, candidate.figures[name]
        if complaint := assembler_complaint(candidate.assembly, cpu, self.time_limit):
            return Outcome(normal, False, f"Triton's assembler says: {complaint}", before, before)
        return Outcome(candidate.assembly, True, reason, before, after, best.remarks)

    def _routes(self, name: str, ir: str, normal: str, fuses: bool) -> Iterator[_TritonRoute]:
        """From the order that Triton asks for, then from that of LLVM's default scheduler."""
        reference = None
        for text in dict.fromkeys([ir, ir.replace(_COEXEC, "")]):
            source = parse_source(f"<IR of {name}>", encode(text), "ir", self.time_limit)
            target = select_target(source.ir, None, source.path)
            llc = TritonLlc(target.cpu, source.ir.triple, fuses, self.time_limit)
            job, runner = LlcInput(source, None, target, cast(Llc, llc)), PassRunner(target)
            reference = reference or Candidate("Triton", LlcRun(job), normal, [], runner)
            yield _TritonRoute(job, cuts.END, self.pass_options, runner, reference)

    def _objection(self, name: str, ours: Candidate, normal: Candidate) -> str:
        """Why our code may not replace Triton's, or ''."""
        if ours.figures.keys() != normal.figures.keys():
            return "our code holds other functions than Triton's"
        min_waves = cast(CoexecScheduler, configure(CoexecScheduler, self.pass_options)).occupancy
        for function, figures in ours.figures.items():
            if regression := figures.regression_from(normal.figures[function], min_waves):
                return f"our code is worse: {regression}"
        if ours.errors:
            return f"our code breaks the rule {ours.errors[0].rule}: {ours.errors[0].message}"
        if launch_settings(ours.assembly) != launch_settings(normal.assembly):
            return "our code would have to be launched differently"
        is_asked_for = self.added and ours.title != SAFE_LOWERING
        if ours.figures[name].loop_cycles == normal.figures[name].loop_cycles and not is_asked_for:
            return "our code is no better"
        return ""
