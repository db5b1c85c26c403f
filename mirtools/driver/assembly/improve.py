"""Choose for each function between its rewritten code, its mended code and the input.

Nothing is chosen until it has been printed, read again, proved against the input and linted.
The input itself stands only if lint finds no error in it.
"""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from mirtools.driver.assembly.remarks import lint_remark, mend_remarks, obstacle_remark
from mirtools.driver.assembly.rewriting import Rewriter, mended
from mirtools.driver.assembly.version import Version
from mirtools.driver.plugins import is_built_in
from mirtools.driver.result import FunctionResult
from mirtools.driver.runner import PassRunner, dropped_passes
from mirtools.llvm.process import CompileError
from mirtools.mir import MachineFunction, MirError
from mirtools.passes import Pass, Remark
from mirtools.passes.base import RemarkKind
from mirtools.passes.lower.obstacles import obstacle_to_lifting, obstacle_to_mending
from mirtools.passes.options import OptionValue
from mirtools.target.assembly import Code

REWRITTEN, MENDED, AS_READ = "all passes", "safe lowering", "the input"

T = TypeVar("T")

_NO_MEND = ("stepping", "unknown-instruction")


class Improved(NamedTuple):
    """`code` is `text`, read again. Only a guarded run fills `functions`."""

    text: str
    code: Code
    functions: list[FunctionResult]
    remarks: list[Remark]


def keep(code: Code, runner: PassRunner) -> Improved:
    """The input as it is, with a warning for each of its faults."""
    source = Version(code, runner)
    errors = [error for name in source.functions for error in source.errors(name)]
    prefix = "WRONG CODE in the input, which -passes=none keeps: "
    return Improved(source.text, code, [], [lint_remark(error, prefix) for error in errors])


def improve(
    code: Code,
    passes: Sequence[Pass],
    runner: PassRunner,
    options: Mapping[str, OptionValue] | None = None,
    guarded: bool = True,
    reports_mends: bool = True,
) -> Improved:
    """Run passes for allocated code; with none, only mend. `code` is left as it is.

    If `guarded`, a rewrite must also pass the guard's rule. Raises CompileError if a function has
    an error that cannot be mended. Without `reports_mends`, the input is linted only if it may
    stand.
    """
    source = Version(code, runner)
    improver = _Improver(source, passes, options or {}, guarded, reports_mends)
    with rare_collections():
        return improver.run()


@contextmanager
def rare_collections() -> Iterator[None]:
    """Instructions form no cycles, and searching them for some would add a third to the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(max(thresholds[0], 1 << 18) if thresholds[0] else 0)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class _Candidate(NamedTuple):
    """`version` holds the code of one function, among others."""

    plan: str
    version: Version
    remarks: Sequence[Remark] = ()


class _Improver:
    """The functions go through each step together, so that the file is printed and read once."""

    def __init__(
        self,
        source: Version,
        passes: Sequence[Pass],
        options: Mapping[str, OptionValue],
        guarded: bool,
        reports_mends: bool,
    ) -> None:
        self.source, self.passes, self.guarded = source, passes, guarded
        self.reports_mends = reports_mends
        # The model may be blind to what a user's pass gains.
        self.must_gain = guarded and all(map(is_built_in, passes))
        self.code, self.runner = source.code, source.runner
        self.rewriter = Rewriter(self.code, passes, options, self.runner, self.must_gain)
        self.remarks: list[Remark] = []
        self.faults: dict[str, str] = {}  # why the last attempt at each function failed
        self.mends: dict[str, Version | None] = {}
        self.declined: dict[str, Sequence[Remark]] = {}  # the passes' remarks on code not kept

    def run(self) -> Improved:
        source, target = self.source, self.code.target
        liftable = []
        for name, function in source.functions.items():
            if obstacle := obstacle_to_mending(function, self.code):
                self.remarks.append(obstacle_remark(function, "left as it is", obstacle))
                self.mends[name], self.faults[name] = None, obstacle.reason
            elif not self.passes or (self.must_gain and not source.figures[name].can_gain):
                continue
            elif obstacle := obstacle_to_lifting(function, target):
                self.remarks.append(obstacle_remark(function, "no pass runs on it", obstacle))
            else:
                liftable.append(name)
        chosen = self._rewrites(liftable)
        self._mend([name for name in source.functions if name not in chosen])
        return self._result(
            {name: chosen.get(name) or self._safe(name) for name in source.functions}
        )

    def _rewrites(self, names: list[str]) -> dict[str, _Candidate]:
        """One proof of the printed code serves all passes. If it fails, each is proved alone."""
        sound, failed = self._attempt(names, proves_each=False)
        if self.runner.check and any(map(is_built_in, self.passes)):
            more, failed = self._attempt(failed, proves_each=True)
            sound |= more
        for name in failed:
            self._say("warning", name, f"gave up the code from the passes: {self.faults[name]}")
        return sound

    def _attempt(
        self, names: list[str], proves_each: bool
    ) -> tuple[dict[str, _Candidate], list[str]]:
        """The rewrites that are wanted and sound, and the functions whose rewrites failed."""
        fastest = self._fastest(names, proves_each)
        failed = [name for name in names if name not in fastest]
        # A rewrite that beats even the faulty input needs no mended rival.
        slow = [name for name in fastest if self._regression(name, fastest[name], self.source)]
        self._mend(slow)
        sound = {}
        for name, candidate in fastest.items():
            rival = self._rival(name) if name in slow else None
            if regression := rival and self._regression(name, candidate, rival):
                self.declined[name] = [r for r in candidate.remarks if r.kind != "applied"]
                self._say("missed", name, f"declined the code from the passes: {regression}")
                self.remarks += dropped_passes(self.passes, name, regression, self.runner)
            elif fault := candidate.version.fault(name, self.source):
                self.faults[name] = fault
                failed.append(name)
            else:
                sound[name] = candidate
        return sound, failed

    def _fastest(self, names: list[str], proves_each: bool) -> dict[str, _Candidate]:
        """Of each function, the first draft that beats the input, or else the best.

        The last attempt, which `proves_each`, also passes over a draft that has a fault.
        """
        functions = self.source.functions
        pending = {name: self.rewriter.drafts(functions[name], proves_each) for name in names}
        best: dict[str, _Candidate] = {}
        while drafts := self._made(pending, lambda name: next(pending[name], None)):
            versions = self._printed([draft.function for draft in drafts.values()])
            finished = set(pending)
            for name, version in versions.items():
                _, remarks, left_out = drafts[name]
                plan = f"{REWRITTEN} but {', '.join(left_out)}" if left_out else REWRITTEN
                candidate = _Candidate(plan, version, remarks)
                is_slow = self._regression(name, candidate, self.source)
                if is_slow:
                    finished.remove(name)
                elif proves_each and self.must_gain and (fault := version.fault(name, self.source)):
                    self.faults[name] = fault
                    self._say("warning", name, f"gave up the code from {plan}: {fault}")
                    finished.remove(name)
                    continue
                if (
                    not is_slow
                    or name not in best
                    or not self._regression(name, candidate, best[name].version)
                ):
                    best[name] = candidate
            for name in finished:
                del pending[name]
        return best

    def _mend(self, names: list[str]) -> None:
        """A rule that lint only warns of is obeyed all the same."""
        source = self.source
        faulty = [
            name
            for name in names
            if name not in self.mends
            and any(finding.rule not in _NO_MEND for finding in source.findings(name))
        ]
        self.mends |= dict.fromkeys(faulty)
        made = self._made(
            faulty, lambda name: mended(source.functions[name], self.code, self.runner)
        )
        for name, version in self._printed(list(made.values())).items():
            self.faults[name] = version.fault(name, source)
            helps = source.errors(name) or len(version.findings(name)) < len(source.findings(name))
            if helps and not self.faults[name]:
                self.mends[name] = version

    def _made(self, names: Iterable[str], make: Callable[[str], T | None]) -> dict[str, T]:
        made = {}
        for name in names:
            try:
                if (result := make(name)) is not None:
                    made[name] = result
            except MirError as error:
                if isinstance(error, CompileError) and not self.guarded:
                    raise
                self.faults[name] = str(error).replace("error: ", "", 1)
        return made

    def _printed(self, functions: list[MachineFunction]) -> dict[str, Version]:
        """As a rule one text for all; a function that cannot be printed is left out."""
        try:
            version = self.source.with_functions(functions)
        except MirError as error:
            if len(functions) == 1:
                self.faults[functions[0].name] = error.message
                return {}
            half = len(functions) // 2
            return self._printed(functions[:half]) | self._printed(functions[half:])
        return dict.fromkeys(version.edited, version)

    def _regression(self, name: str, candidate: _Candidate, reference: Version) -> str:
        if not self.guarded:
            return ""
        min_waves = max((getattr(item, "occupancy", 0) for item in self.passes), default=0)
        after, before = candidate.version.figures[name], reference.figures[name]
        is_idle = self.must_gain and not after.gains_on(before)
        return after.regression_from(before, min_waves) or ("it gains nothing" if is_idle else "")

    def _rival(self, name: str) -> Version | None:
        """What stands if no rewrite does: the mended code, or else an input without errors."""
        return self.mends.get(name) or (None if self.source.errors(name) else self.source)

    def _safe(self, name: str) -> _Candidate:
        version = self._rival(name)
        if version is None:
            first, reason = self.source.errors(name)[0], self.faults.get(name, "no mend is known")
            raise CompileError(
                f"@{name} breaks the rule {first.rule}: {first.message}",
                first.position,
                f"nothing was written, as it cannot be mended: {reason}",
            )
        plan = AS_READ if version is self.source else MENDED
        return _Candidate(plan, version, self.declined.get(name, ()))

    def _result(self, chosen: dict[str, _Candidate]) -> Improved:
        source = self.source
        changed = {name: item.version for name, item in chosen.items() if item.version.edited}
        versions = set(changed.values())
        final = versions.pop() if len(versions) == 1 else source
        if len(final.edited) != len(changed):
            final = source.with_functions([item.edited[name] for name, item in changed.items()])
        remarks: list[Remark] = []
        for name, (plan, version, own) in chosen.items():
            printed, judged = final.functions[name], version.functions[name]
            if printed is not judged and printed.fingerprint() != judged.fingerprint():
                raise CompileError(f"@{name} reads differently beside the other functions")
            remarks += own
            if self.reports_mends or plan == MENDED:
                remarks += mend_remarks(source.findings(name), version.findings(name))
            remarks += map(lint_remark, version.findings(name))
            if self.guarded:
                self._say("applied", name, f"kept the code from {plan}")
        functions = [
            FunctionResult(name, plan, source.figures[name], version.figures[name])
            for name, (plan, version, _) in chosen.items()
            if self.guarded
        ]
        return Improved(final.text, final.code, functions, remarks + self.remarks)

    def _say(self, kind: RemarkKind, name: str, message: str) -> None:
        self.remarks.append(Remark(kind, "guard", name, message))
