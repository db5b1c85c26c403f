"""The work of `compile` for one input."""

from collections.abc import Sequence
from dataclasses import replace

from mirtools.driver.assembly import compile_assembly
from mirtools.driver.assembly.improve import rare_collections
from mirtools.driver.guard import choose
from mirtools.driver.inputs import assembler_for, llc_input
from mirtools.driver.named_passes import remarks_for_mir, with_llc_alone, with_passes
from mirtools.driver.options import CompileOptions
from mirtools.driver.plans import Compilation
from mirtools.driver.plugins import is_built_in, load_passes
from mirtools.driver.result import CompileResult, FunctionResult
from mirtools.driver.runner import PassRunner
from mirtools.llvm.backend import Backend
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.cuts import Cut, user_cut
from mirtools.llvm.source import language_of
from mirtools.mir import MirError, Position
from mirtools.mir.text import decode, encode
from mirtools.passes import Pass, Remark
from mirtools.passes.registry import Registry
from mirtools.target.description import require_supported
from mirtools.target.target_id import TargetId


def resolve_passes(options: CompileOptions) -> list[Pass]:
    """The passes that were asked for, or else the user's own. Checks what needs no input."""
    if options.cpu is not None:
        require_supported(TargetId.parse(options.cpu).cpu)
    if options.lds_bytes < 0:
        raise MirError("the LDS that a launch adds cannot be negative")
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
    options = replace(options, language=language_of(path, data, options.language))
    with rare_collections():
        if options.language == "asm":
            return _from_assembly(path, data, options)
        return _through_llvm(path, data, options, passes)


def _from_assembly(path: str, data: bytes, options: CompileOptions) -> CompileResult:
    if options.filetype == "mir" or options.start_before or options.start_after:
        note = "'mirtools opt' turns assembly into MIR"
        raise MirError("assembly cannot be resumed, or stopped to write MIR", Position(path), note)
    result = compile_assembly(decode(data), options, path)
    if options.filetype == "asm":
        return result
    assembly = decode(result.output)
    backend = assembler_for(assembly, path, options)
    output = _packaged(assembly, backend, options)
    return replace(result, output=output, remarks=result.remarks + _warnings_of(backend))


def _through_llvm(
    path: str, data: bytes, options: CompileOptions, passes: Sequence[Pass]
) -> CompileResult:
    start, stop = llc_input(path, data, options), _stop_cut(options)
    # The checker leaves live-in lists and kill flags to llc's verifier.
    start = replace(start, verifies=options.check and not all(map(is_built_in, passes)))
    runner = PassRunner(start.target, options.check, options.observer, options.progress)
    compilation = Compilation(start, stop, options, runner)
    functions: list[FunctionResult] = []
    if options.passes is None:
        own = [rewrite for rewrite in passes if start.target.cpu in rewrite.cpus]
        candidate, functions, remarks = choose(compilation, own)
        run, assembly = candidate.run, candidate.improved.text
        remarks = remarks if stop == cuts.END else remarks_for_mir(remarks)
    elif passes:
        run, assembly, remarks = with_passes(compilation, passes)
    else:
        run, assembly, remarks = with_llc_alone(compilation)
    output = _packaged(assembly, start.backend, options) if stop == cuts.END else encode(run.mir())
    remarks += [*run.warnings, *_warnings_of(start.backend)]
    seconds = {**runner.seconds, "llc": start.backend.seconds}
    source = "llc" if start.backend.is_llc else "Triton"
    return CompileResult(path, output, remarks, functions, seconds, source=source)


def _packaged(assembly: str, backend: Backend, options: CompileOptions) -> bytes:
    if options.filetype == "asm":
        return encode(assembly)
    relocatable = backend.assemble(assembly)
    return backend.link(relocatable) if options.filetype == "hsaco" else relocatable


def _warnings_of(backend: Backend) -> list[Remark]:
    return [Remark("warning", "llc", "", line) for line in backend.warnings]


def _stop_cut(options: CompileOptions) -> Cut:
    stop = user_cut("stop", options.stop_before, options.stop_after)
    if stop and options.filetype != "mir":
        raise MirError("a compile that stops early writes MIR", note="name the output *.mir")
    return stop or (cuts.ENCODED if options.filetype == "mir" else cuts.END)
