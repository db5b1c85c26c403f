"""Choose for each function between its rewritten code, its mended code and the input.

Nothing is chosen until it has been printed, read again, proved against the input and linted.
The input itself stands only if lint finds no error in it.
"""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from mirtools.check.lint import Finding
from mirtools.driver.assembly.rewriting import mended, rewritten
from mirtools.driver.assembly.version import Version
from mirtools.driver.plugins import is_built_in
from mirtools.driver.result import FunctionResult
from mirtools.driver.runner import PassRunner, dropped_passes
from mirtools.llvm.process import CompileError
from mirtools.mir import MachineFunction, MirError
from mirtools.passes import Pass, Remark
from mirtools.passes.base import RemarkKind
from mirtools.passes.lower.obstacles import Obstacle, obstacle_to_lifting, obstacle_to_mending
from mirtools.passes.options import OptionValue
from mirtools.target.assembly import Code

REWRITTEN, MENDED, AS_READ = "all passes", "safe lowering", "the input"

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
    return Improved(source.text, code, [], [_lint_remark(error, prefix) for error in errors])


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


class _Improver:
    def __init__(
        self,
        source: Version,
        passes: Sequence[Pass],
        options: Mapping[str, OptionValue],
        guarded: bool,
        reports_mends: bool,
    ) -> None:
        self.source, self.passes, self.options, self.guarded = source, passes, options, guarded
        self.reports_mends = reports_mends
        # The model may be blind to what a user's pass gains.
        self.must_gain = guarded and all(map(is_built_in, passes))
        self.code, self.runner = source.code, source.runner
        self.remarks: list[Remark] = []
        self.pass_remarks: dict[str, list[Remark]] = {}
        self.faults: dict[str, str] = {}  # why the last attempt at each function failed

    def run(self) -> Improved:
        source, target = self.source, self.code.target
        editable, liftable = [], []
        for name, function in source.functions.items():
            if obstacle := obstacle_to_mending(function, self.code.bodies[name], target):
                self._decline(name, "left as it is", obstacle)
                continue
            editable.append(name)
            if not self.passes or (self.must_gain and not source.figures[name].can_gain):
                continue
            if obstacle := obstacle_to_lifting(function, target):
                self._decline(name, "no pass runs on it", obstacle)
            else:
                liftable.append(name)
        rewrites = self._rewrites(liftable)
        # A rewrite that beats even the faulty input needs no mended rival.
        wanting = [name for name in rewrites if self._regression(name, rewrites[name], source)]
        wanting += [name for name in editable if name not in rewrites]
        mends = self._mends([name for name in wanting if self._needs_mending(name)])
        chosen = {
            name: self._choose(name, rewrites.get(name), mends.get(name))
            for name in source.functions
        }
        return self._result(chosen)

    def _needs_mending(self, name: str) -> bool:
        """A rule that lint only warns of is obeyed all the same."""
        return any(finding.rule not in _NO_MEND for finding in self.source.findings(name))

    def _rewrites(self, names: list[str]) -> dict[str, Version]:
        """One proof of the printed code serves all passes. If it fails, each is proved alone."""
        sound = self._sound(names, lambda name: self._rewrite(name, proves_each=False))
        failed = [name for name in names if name not in sound]
        if self.runner.check and any(map(is_built_in, self.passes)):
            sound |= self._sound(failed, lambda name: self._rewrite(name, proves_each=True))
        for name in failed:
            if name not in sound:
                self._say("warning", name, f"gave up the code from the passes: {self.faults[name]}")
        return sound

    def _rewrite(self, name: str, proves_each: bool) -> MachineFunction:
        function, self.pass_remarks[name] = rewritten(
            self.source.functions[name],
            self.code,
            self.passes,
            self.options,
            self.runner,
            proves_each,
        )
        return function

    def _mends(self, names: list[str]) -> dict[str, Version]:
        source = self.source
        sound = self._sound(names, lambda n: mended(source.functions[n], self.code, self.runner))
        return {
            name: version
            for name, version in sound.items()
            if source.errors(name) or len(version.findings(name)) < len(source.findings(name))
        }

    def _sound(
        self, names: list[str], make: Callable[[str], MachineFunction]
    ) -> dict[str, Version]:
        """For each function that can be made, printed and proved, the version that holds it."""
        made = []
        for name in names:
            try:
                made.append(make(name))
            except MirError as error:
                if isinstance(error, CompileError) and not self.guarded:
                    raise
                self.faults[name] = str(error).replace("error: ", "", 1)
        sound = {}
        for version in self._printed(made):
            for name in version.edited:
                self.faults[name] = version.fault(name, self.source)
                if not self.faults[name]:
                    sound[name] = version
        return sound

    def _printed(self, functions: list[MachineFunction]) -> list[Version]:
        """As a rule one text for all; a function that cannot be printed is left out."""
        try:
            return [self.source.with_functions(functions)]
        except MirError as error:
            if len(functions) == 1:
                self.faults[functions[0].name] = error.message
                return []
        half = len(functions) // 2
        return self._printed(functions[:half]) + self._printed(functions[half:])

    def _regression(self, name: str, version: Version, reference: Version) -> str:
        if not self.guarded:
            return ""
        min_waves = max((getattr(item, "occupancy", 0) for item in self.passes), default=0)
        after, before = version.figures[name], reference.figures[name]
        is_idle = self.must_gain and not after.gains_on(before)
        return after.regression_from(before, min_waves) or ("it gains nothing" if is_idle else "")

    def _choose(
        self, name: str, rewrite: Version | None, mend: Version | None
    ) -> tuple[str, Version]:
        if rewrite and not self._regression(name, rewrite, self.source):
            return REWRITTEN, rewrite
        errors = self.source.errors(name)
        safe = mend or (None if errors else self.source)
        if rewrite:
            if not (regression := safe and self._regression(name, rewrite, safe)):
                return REWRITTEN, rewrite
            self._say("missed", name, f"declined the code from the passes: {regression}")
            self.remarks += dropped_passes(self.passes, name, regression, self.runner)
        if safe is None:
            first = errors[0]
            raise CompileError(
                f"@{name} breaks the rule {first.rule}: {first.message}",
                first.position,
                f"nothing was written, as it cannot be mended: {self.faults[name]}",
            )
        return (MENDED if mend else AS_READ), safe

    def _result(self, chosen: dict[str, tuple[str, Version]]) -> Improved:
        source = self.source
        edited = [version.edited[name] for name, (_, version) in chosen.items() if version.edited]
        versions = {version for _, version in chosen.values() if version.edited}
        final = versions.pop() if len(versions) == 1 else source
        if len(final.edited) != len(edited):
            final = source.with_functions(edited)
        remarks = []
        for name, (plan, version) in chosen.items():
            if final.functions[name].fingerprint() != version.functions[name].fingerprint():
                raise CompileError(f"@{name} reads differently beside the other functions")
            own = self.pass_remarks.get(name, [])
            remarks += [remark for remark in own if plan == REWRITTEN or remark.kind != "applied"]
            if self.reports_mends:
                remarks += self._mend_remarks(name, version)
            remarks += map(_lint_remark, version.findings(name))
            if self.guarded:
                self._say("applied", name, f"kept the code from {plan}")
        functions = [
            FunctionResult(name, plan, source.figures[name], version.figures[name])
            for name, (plan, version) in chosen.items()
            if self.guarded
        ]
        return Improved(final.text, final.code, functions, remarks + self.remarks)

    def _mend_remarks(self, name: str, version: Version) -> Iterable[Remark]:
        """One for each rule that the input breaks, and the version does not."""
        left = {finding.rule for finding in version.findings(name)}
        findings = self.source.findings(name)
        errors = [item for item in findings if item.severity == "error" or item.rule not in left]
        for rule in dict.fromkeys(error.rule for error in errors):
            first, *others = (error for error in errors if error.rule == rule)
            more = f", and {len(others)} more" if others else ""
            message = f"mended a fault of the input: {first.message}{more} [{rule}]"
            path, line, _, text = first.position
            yield Remark("applied", "lint", name, message, text.strip(), path, line)

    def _decline(self, name: str, outcome: str, obstacle: Obstacle) -> None:
        self.faults[name] = obstacle.reason
        path, line, _, text = self.source.functions[name].position(obstacle.instr)
        message = f"{outcome}, because {obstacle.reason}"
        self.remarks.append(
            Remark("missed", "amdgpu-lift", name, message, text.strip(), path, line)
        )

    def _say(self, kind: RemarkKind, name: str, message: str) -> None:
        self.remarks.append(Remark(kind, "guard", name, message))


def _lint_remark(finding: Finding, prefix: str = "") -> Remark:
    message = f"{prefix}{finding.message} [{finding.rule}]"
    return Remark("warning", "lint", finding.function, message, finding.position.text.strip())
