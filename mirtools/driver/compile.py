"""The work of `compile` for one input."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mirtools.check.lint import Finding
from mirtools.driver.candidate import Candidate
from mirtools.driver.front_half import FrontHalf
from mirtools.driver.guard import choose
from mirtools.driver.options import CompileOptions
from mirtools.driver.pipeline import require_reachable
from mirtools.driver.plugins import is_built_in, load_passes
from mirtools.driver.result import CompileResult, FunctionResult
from mirtools.driver.runner import PassRunner
from mirtools.llvm.files import keep_files
from mirtools.llvm.llc import Llc
from mirtools.llvm.process import CompileError
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.cuts import Cut, user_cut
from mirtools.llvm.resume.run import LlcInput, LlcRun
from mirtools.llvm.source import Source, parse_source
from mirtools.llvm.toolchain import find_toolchain
from mirtools.mir import MirError, Position
from mirtools.mir.text import encode
from mirtools.passes import Pass, Remark
from mirtools.passes.registry import Registry
from mirtools.passes.stage import possible_stages
from mirtools.target import Target
from mirtools.target.description import LLVM_MAJOR, require_supported
from mirtools.target.prepare import prepare
from mirtools.target.select import DEFAULT_TRIPLE, llvm_major_of, select_target
from mirtools.target.target_id import TargetId

_SHADER = re.compile(r" amdgpu_(?:[pvghelc]s|cs_chain\w*|kernel) ")
_GRAPHICS = re.compile(r"-(?:amdpal|mesa3d)\b")


def resolve_passes(options: CompileOptions) -> list[Pass]:
    """The passes that were asked for, or else the user's own. Checks what needs no input."""
    if options.cpu is not None:
        require_supported(TargetId.parse(options.cpu).cpu)
    start = user_cut("start", options.start_before, options.start_after)
    if _stop_cut(options) < (start or cuts.ISEL):
        raise MirError("the compile would stop before it starts")
    registry = Registry(load_passes(options.load_passes))
    asked = registry.added if options.passes is None else options.passes
    return registry.build(asked, options.pass_options)


def compile_data(path: str, data: bytes, options: CompileOptions) -> CompileResult:
    """Compile the content of a file. `path` names it in messages."""
    passes = resolve_passes(options)
    if options.cpu is not None:
        cpu, features = TargetId.parse(options.cpu)
        mattr = [f"-mattr={feature}" for feature in features]
        options = replace(options, cpu=cpu, llc_flags=[*mattr, *options.llc_flags])
    if options.check and not all(map(is_built_in, passes)):
        # The checker leaves live-in lists and kill flags to llc's verifier.
        flags = dict.fromkeys([*options.llc_flags, "-verify-machineinstrs"])
        options = replace(options, llc_flags=list(flags))
    job = _job(parse_source(path, data, options.language, options.timeout), options)
    runner = PassRunner(job.target, options.check, options.observer, options.progress)
    route = FrontHalf(job, _stop_cut(options), options.pass_options, runner)
    functions: list[FunctionResult] = []
    if options.passes is None:
        own = [rewrite for rewrite in passes if job.target.cpu in rewrite.cpus]
        candidate, reference, plans, remarks = choose(route, own)
        before, after = reference.figures, candidate.figures
        functions = [FunctionResult(name, plans[name], before[name], after[name]) for name in plans]
        build, assembly = candidate.build, candidate.assembly
        remarks += _lint_warnings(candidate)
    else:
        build, assembly, remarks = _with_passes(route, passes) if passes else _llc_alone(route)
    output = encode(build.mir() if options.filetype == "mir" else assembly)
    if options.filetype in ("obj", "hsaco"):
        output = job.backend.assemble(assembly)
    if options.filetype == "hsaco":
        output = job.backend.link(output)
    remarks += build.warnings
    remarks += [Remark("warning", "llc", "", line) for line in job.backend.warnings]
    seconds = {**runner.seconds, "llc": job.backend.seconds}
    return CompileResult(path, output, remarks, functions, seconds)


class _Compiled(NamedTuple):
    """There is no assembly if the compile stops before the code is final."""

    build: LlcRun
    assembly: str
    remarks: list[Remark]


def _with_passes(route: FrontHalf, passes: Sequence[Pass]) -> _Compiled:
    for rewrite in passes:
        route.runner.require_cpu(rewrite)
        require_reachable(rewrite, route.job.start, route.stop)
    build, remarks = route.rewrite(passes)
    if route.stop < cuts.ENCODED:
        return _Compiled(build, "", remarks)
    candidate = route.finish("the given passes", build, remarks)
    return _Compiled(build, candidate.assembly, remarks + _lint_warnings(candidate))


def _llc_alone(route: FrontHalf) -> _Compiled:
    if route.stop != cuts.END:
        build = LlcRun(route.job, plain=True)
        build.advance(route.stop)
        return _Compiled(build, "", [])
    candidate = route.untouched()
    remarks = [
        _remark(error, f"WRONG CODE from llc, which -passes=none keeps: {error.message}")
        for error in candidate.errors
    ]
    return _Compiled(candidate.build, candidate.assembly, remarks)


def _lint_warnings(candidate: Candidate) -> list[Remark]:
    """What lint finds in the code to be written. An error fails the compile."""
    if not candidate.errors:
        return [_remark(finding, finding.message) for finding in candidate.findings]
    first, kept = candidate.errors[0], keep_files({"rejected.s": candidate.assembly})
    raise CompileError(
        f"the code for @{first.function} would break the rule {first.rule}: {first.message}",
        Position(candidate.build.job.source.path),
        f"nothing was written; see every finding with: mirtools lint {kept / 'rejected.s'}",
    )


def _remark(finding: Finding, message: str) -> Remark:
    instruction = finding.position.text.strip()
    return Remark("warning", "lint", finding.function, f"{message} [{finding.rule}]", instruction)


def _stop_cut(options: CompileOptions) -> Cut:
    stop = user_cut("stop", options.stop_before, options.stop_after)
    if stop and options.filetype != "mir":
        raise MirError("a compile that stops early writes MIR", note="name the output *.mir")
    return stop or (cuts.ENCODED if options.filetype == "mir" else cuts.END)


def _job(source: Source, options: CompileOptions) -> LlcInput:
    where = Position(source.path)
    if llvm_major_of(source.ir) != LLVM_MAJOR:
        note = "rewrite Triton's dumps with 'mirtools opt', and let Triton finish them"
        raise MirError(f"this is the output of a later LLVM than {LLVM_MAJOR}", where, note)
    start = user_cut("start", options.start_before, options.start_after)
    if source.mir is None:
        target = select_target(source.ir, options.cpu, source.path)
        if start:
            raise MirError("the input is IR, so it cannot be resumed", where, "drop -start-*")
    else:
        target = prepare(source.mir, options.cpu)
        if not source.mir.functions:
            raise MirError("the file holds no machine function", where)
        if start is None:
            raise MirError(
                "MIR does not say where it was dumped", where, _start_hint(source, target)
            )
    triple = options.triple or source.ir.triple or DEFAULT_TRIPLE
    if _GRAPHICS.search(triple) and any(map(_SHADER.search, source.ir.definitions.values())):
        note = "mirtools is for compute kernels: use the triple amdgcn-amd-amdhsa"
        raise MirError(f"'{triple}' is a graphics triple", where, note)
    toolchain = find_toolchain(options.llc, options.timeout)
    llc = Llc(toolchain, target.cpu, triple, tuple(options.llc_flags), options.timeout)
    return LlcInput(source, start, target, llc)


def _start_hint(source: Source, target: Target) -> str:
    assert source.mir is not None
    stages, _ = possible_stages(source.mir.functions[0], target)
    flags = " or ".join(cuts.stage_cut(stage).start_flag for stage in stages)
    return f"give -start-before or -start-after with the pass that llc stopped at, such as {flags}"
