"""The work of `compile` for a text of assembly. It needs no LLVM."""

import time
from collections.abc import Mapping

from mirtools.driver.assembly.improve import improve, keep
from mirtools.driver.assembly.rewriting import allocated_stage
from mirtools.driver.options import CompileOptions
from mirtools.driver.plugins import load_passes
from mirtools.driver.result import CompileResult
from mirtools.driver.runner import PassRunner
from mirtools.mir import MirError, Position
from mirtools.mir.text import encode
from mirtools.passes import Pass
from mirtools.passes.options import OptionValue, configure
from mirtools.passes.registry import Registry
from mirtools.target import Target
from mirtools.target.assembly import Code, parse_assembly
from mirtools.target.kernel import (
    state_launch,
    state_low_bf16,
    state_unknown_fences,
    state_unmarked_atomics,
)

# In the order in which they run. Each returns at once where it finds no work.
DEFAULT_PASSES = (
    "amdgpu-coalesce-copies",
    "amdgpu-promote-spills",
    "amdgpu-fold-shifts",
    "amdgpu-hoist-invariants",
    "amdgpu-pack-f32",
    "amdgpu-separate-lds",
    "coexec-scheduler",
    "amdgpu-pipeline-loops",
    "amdgpu-vgpr-recolor",
    "amdgpu-expert-mode",
    "amdgpu-unpack-mfma-shadow",
)
# By themselves these passes aim at counts, and would spend modelled cycles on them.
_OPTIONS = {
    "amdgpu-unpack-mfma-shadow-last-slot": False,
    "amdgpu-unpack-mfma-shadow-whole-loops": True,
    "amdgpu-vgpr-recolor-max-slowdown": 0.25,
}


def default_passes(target: Target, options: Mapping[str, OptionValue]) -> list[Pass]:
    """The built-in passes for allocated code that support a CPU."""
    types = [Registry().lookup(name) for name in DEFAULT_PASSES]
    return [configure(item, {**_OPTIONS, **options}) for item in types if target.cpu in item.cpus]


def read_launched(text: str, path: str, cpu: str | None = None, lds_bytes: int = 0) -> Code:
    """Read assembly whose launches add `lds_bytes` of LDS to each workgroup."""
    code = parse_assembly(text, path, cpu)
    for function in code.module.functions if lds_bytes else ():
        state_launch(function, lds_bytes)
    return code


def compile_assembly(
    text: str,
    options: CompileOptions,
    path: str = "<string>",
    reports_mends: bool = True,
    low_bf16: bool = False,
    ir: str = "",
) -> CompileResult:
    """The output is assembly, whatever `options.filetype` says. For `low_bf16` see `Kernel`.

    `ir` is what the assembly was compiled from, if that is known.
    """
    registry = Registry(load_passes(options.load_passes))
    asked = registry.added if options.passes is None else options.passes
    passes = registry.build(asked, options.pass_options)
    started = time.perf_counter()
    code = read_launched(text, path, options.cpu, options.lds_bytes)
    if not code.module.functions:
        raise MirError("the file holds no instruction", Position(path))
    for function in code.module.functions if low_bf16 else ():
        state_low_bf16(function)
    for function in () if ir else code.module.functions:
        state_unknown_fences(function)
    state_unmarked_atomics(code.module.functions, ir)
    runner = PassRunner(code.target, options.check, options.observer, options.progress)
    runner.charge("reading assembly", started)
    if options.passes is None:
        own = [rewrite for rewrite in passes if code.target.cpu in rewrite.cpus]
        passes = default_passes(code.target, options.pass_options) + own
    for rewrite in passes:
        runner.require_cpu(rewrite)
        _require_allocated_stage(rewrite, path)
    if passes:
        improved = improve(
            code, passes, runner, options.pass_options, options.passes is None, reports_mends
        )
    else:
        improved = keep(code, runner)
    output = encode(improved.text)
    return CompileResult(path, output, improved.remarks, improved.functions, runner.seconds)


def _require_allocated_stage(rewrite: Pass, path: str) -> None:
    if allocated_stage(rewrite) is None:
        message = f"{rewrite.name} needs code that is {rewrite.stages()[-1].title}"
        note = "assembly has its registers already; compile the IR, or leave the pass out"
        raise MirError(message, Position(path), note)
