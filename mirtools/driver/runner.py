"""Run passes over functions, checking each rewrite and undoing any that is not proved."""

import shlex
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from mirtools.driver.plugins import is_built_in, place_of
from mirtools.llvm.files import keep_files
from mirtools.llvm.process import CompileError
from mirtools.mir import MachineFunction, MirError, Module, format_mir
from mirtools.passes import Context, Pass, Remark, Stage
from mirtools.passes.stage import possible_stages
from mirtools.target import Target
from mirtools.target.validate import unknown_instructions, validate

# Called with the name of a pass and a function before and after it.
Observer = Callable[[str, MachineFunction, MachineFunction], None]

KEEP_BY_NAME = "; to keep it all the same, name it with -passes="


@dataclass
class PassRunner:
    """Runs passes for one target, and collects their remarks and times."""

    target: Target
    check: bool = True
    observer: Observer | None = None
    progress: Callable[[str], None] | None = None
    dropped: int = 0
    remarks: list[Remark] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    changed: set[tuple[str, str]] = field(default_factory=set)  # passes, with their functions
    assumptions: set[str] = field(default_factory=set)  # that any rewrite has relied on

    def run_module(self, module: Module, passes: Iterable[Pass]) -> None:
        """Run each pass at whichever of its stages the functions appear to be."""
        for function in module.functions:
            self._remark_on_unknown(function)
        for rewrite in passes:
            self.require_cpu(rewrite)
            stages = [self._stage_of(function, rewrite) for function in module.functions]
            for function, stage in zip(module.functions, stages, strict=True):
                self.run(rewrite, function, stage)

    def require_cpu(self, rewrite: Pass) -> None:
        if self.target.cpu not in rewrite.cpus:
            cpus = " and ".join(rewrite.cpus)
            message = f"{rewrite.name} is for {cpus}, but the CPU is {self.target.cpu}"
            raise MirError(message, note="leave the pass out, or correct -mcpu")

    def run(
        self, rewrite: Pass, function: MachineFunction, stage: Stage, scheduled: bool = False
    ) -> bool:
        """Run one pass on one function. True if it made a change that stands."""
        if self.progress:
            self.progress(f"{rewrite.name} on @{function.name}")
        before = function.clone()
        context = Context(rewrite.name, function, self.target, stage, scheduled=scheduled)
        started = time.perf_counter()
        try:
            rewrite.run(function, context)
            if not is_built_in(rewrite):
                validate(function, self.target)
        except Exception as error:
            function.restore(before)
            raise _pass_failure(rewrite, function, error) from error
        self.charge(rewrite.name, started)
        rewritten = function.fingerprint() != before.fingerprint()
        if rewritten:
            self.assumptions.update(context.assumptions)
        if rewritten and self.check and (objection := self._objection(before, context)):
            function.restore(before.clone())
            context.remarks[:] = [remark for remark in context.remarks if remark.kind != "applied"]
            context.remarks.append(Remark("warning", rewrite.name, function.name, objection))
            self.dropped += 1
            rewritten = False
        self.remarks += context.remarks
        if self.progress:
            self.progress("")
        if self.observer:
            self.observer(rewrite.name, before, function)
        is_changed = rewritten or function.header.entries != before.header.entries
        if is_changed:
            self.changed.add((rewrite.name, function.name))
        return is_changed

    def charge(self, name: str, started: float) -> None:
        """Add the time since `started` to the account of a pass, the checker or a tool."""
        self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - started

    def _remark_on_unknown(self, function: MachineFunction) -> None:
        for instr in unknown_instructions(function, self.target):
            message = f"{instr.opcode} is unknown with these operands, so it is a barrier"
            place = (function.path, instr.line)
            self.remarks.append(
                Remark("warning", "target", function.name, message, str(instr), *place)
            )

    def _stage_of(self, function: MachineFunction, rewrite: Pass) -> Stage:
        possible, evidence = possible_stages(function, self.target)
        if fitting := [stage for stage in rewrite.stages() if stage in possible]:
            return max(fitting)
        wanted = " or ".join(stage.title for stage in rewrite.stages())
        flags = " or ".join(f"llc {stage.stop_flag}" for stage in rewrite.stages())
        message = f"{rewrite.name} needs MIR that is {wanted}, but @{function.name} {evidence}"
        raise function.error(None, message, f"dump it with {flags}")

    def _objection(self, before: MachineFunction, context: Context) -> str:
        """Why a rewrite cannot stand, or '' if it is proved."""
        from mirtools.check.equivalence import check_function
        from mirtools.check.rules import WAITS_COME_LATER

        started, after = time.perf_counter(), context.function
        assumed = frozenset(context.assumptions)
        if context.stage <= Stage.POST_RA:
            assumed |= {WAITS_COME_LATER}
        verdict = check_function(before, after, self.target, assumed)
        self.charge("check", started)
        if verdict.status == "proved":
            return ""
        objection = f"rewrite dropped, because its check is {verdict.status}: {verdict.reason}"
        objection += "\nthe function is left as it was; --no-check keeps the rewrite unproved"
        if verdict.status == "refuted":
            sides = {"before.mir": before, "after.mir": after}
            folder = keep_files(
                {name: format_mir(Module([side], side.ir)) for name, side in sides.items()}
            )
            paths = [str(folder / name) for name in sides]
            flags = [f"-mcpu={self.target.cpu}", *(f"--assume={name}" for name in sorted(assumed))]
            command = shlex.join(["mirtools", "check", *flags, *paths])
            objection += f"\nreproduce with: {command}"
        return objection


def dropped_passes(
    passes: Iterable[Pass], function: str, objection: str, runner: PassRunner
) -> list[Remark]:
    """A warning for each of the user's passes whose rewrite of a function the guard declined."""
    names = dict.fromkeys(item.name for item in passes if not is_built_in(item))
    return [
        Remark("warning", name, function, f"dropped, because {objection}{KEEP_BY_NAME}{name}")
        for name in names
        if (name, function) in runner.changed
    ]


def _pass_failure(rewrite: Pass, function: MachineFunction, error: Exception) -> CompileError:
    subject = f"{rewrite.name} failed on @{function.name}"
    if isinstance(error, MirError):
        return CompileError(f"{subject}: {error.message}", error.position, error.note)
    where = place_of(error, getattr(sys.modules.get(type(rewrite).__module__), "__file__", ""))
    return CompileError(f"{subject}: {type(error).__name__}: {error}", where)
