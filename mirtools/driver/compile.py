"""The work of `compile` for one input."""

from dataclasses import dataclass

from mirtools.driver import cuts
from mirtools.driver.build import Job
from mirtools.driver.cuts import Cut, user_cut
from mirtools.driver.llc import Llc
from mirtools.driver.options import CompileOptions
from mirtools.driver.pipeline import ENCODING_PASSES, require_reachable, run_pipeline
from mirtools.driver.plugins import load_passes
from mirtools.driver.runner import PassRunner
from mirtools.driver.source import Source, parse_source
from mirtools.driver.toolchain import find_toolchain
from mirtools.mir import MirError, Position
from mirtools.mir.text import encode
from mirtools.passes import Remark
from mirtools.passes.registry import Registry
from mirtools.passes.stage import possible_stages
from mirtools.target import Target
from mirtools.target.description import LLVM_MAJOR
from mirtools.target.prepare import prepare
from mirtools.target.select import DEFAULT_TRIPLE, llvm_major_of, select_target


@dataclass(frozen=True)
class CompileResult:
    path: str
    output: bytes
    remarks: list[Remark]


def compile_data(path: str, data: bytes, options: CompileOptions) -> CompileResult:
    """Compile the content of a file. `path` names it in messages."""
    registry = Registry(load_passes(options.load_passes))
    passes = registry.build(options.passes or [], options.pass_options)
    stop = _stop_cut(options)
    job = _job(parse_source(path, data, options.language, options.timeout), options)
    runner = PassRunner(job.target, options.check, options.observer)
    for rewrite in passes:
        runner.require_cpu(rewrite)
        require_reachable(rewrite, job.start, stop)
    if options.passes != [] and job.target.cpu == "gfx1250":
        missing = [name for name in ENCODING_PASSES if name not in [item.name for item in passes]]
        passes += registry.build(missing, options.pass_options)
    build = run_pipeline(job, passes, runner, stop)
    if options.filetype == "mir":
        build.advance(stop)
        return CompileResult(path, encode(build.mir()), runner.remarks + list(build.warnings))
    assembly = build.assembly()
    output = encode(assembly) if options.filetype == "asm" else job.llc.assemble(assembly)
    if options.filetype == "hsaco":
        output = job.llc.link(output)
    return CompileResult(path, output, runner.remarks + list(build.warnings))


def _stop_cut(options: CompileOptions) -> Cut:
    stop = user_cut("stop", options.stop_before, options.stop_after)
    if stop and options.filetype != "mir":
        raise MirError("a compile that stops early writes MIR", note="name the output *.mir")
    return stop or (cuts.ENCODED if options.filetype == "mir" else cuts.END)


def _job(source: Source, options: CompileOptions) -> Job:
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
    if start and _stop_cut(options) < start:
        raise MirError("the compile would stop before it starts")
    triple = options.triple or source.ir.triple or DEFAULT_TRIPLE
    toolchain = find_toolchain(options.llc, options.timeout)
    llc = Llc(toolchain, target.cpu, triple, tuple(options.llc_flags), options.timeout)
    return Job(source, start, target, llc)


def _start_hint(source: Source, target: Target) -> str:
    assert source.mir is not None
    stages, _ = possible_stages(source.mir.functions[0], target)
    flags = " or ".join(cuts.stage_cut(stage).start_flag for stage in stages)
    return f"give -start-before or -start-after with the pass that llc stopped at, such as {flags}"
