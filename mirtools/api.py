"""The functions of the public API that tie the driver's parts together."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import Literal

from mirtools.check.lint import Finding, lint_code
from mirtools.driver.batch import compile_each
from mirtools.driver.compile import compile_data
from mirtools.driver.opt import format_for_llc
from mirtools.driver.options import CompileOptions
from mirtools.driver.result import CompileResult
from mirtools.driver.runner import PassRunner
from mirtools.llvm.files import write_output
from mirtools.llvm.reading import code_of, load_code, load_codes
from mirtools.mir import Module
from mirtools.mir.text import StrPath, display_name, encode, read_bytes
from mirtools.passes import Pass, Remark
from mirtools.passes.options import OptionValue
from mirtools.passes.registry import Registry
from mirtools.target.prepare import prepare


def run_passes(
    module: Module,
    passes: Iterable[str | Pass],
    *,
    cpu: str | None = None,
    options: Mapping[str, OptionValue] | None = None,
    check: bool = True,
) -> list[Remark]:
    """Rewrite the module in place, as `opt` does. `options` are keyed by flag, without dashes."""
    built = Registry().build(passes, options or {})
    runner = PassRunner(prepare(module, cpu), check)
    runner.run_module(module, built)
    return runner.remarks


def write_mir(module: Module, path: StrPath, *, cpu: str | None = None) -> None:
    """Write MIR that plain llc reads, as `opt` does: whole or not at all."""
    write_output(path, format_for_llc(module.clone(), cpu))


def lint_file(path: StrPath, cpu: str | None = None) -> list[Finding]:
    """The findings in a file of final code. Raises MirError if it cannot be read."""
    return [finding for code in load_codes(path, cpu) for finding in lint_code(code)]


def compile_file(path: StrPath, options: CompileOptions | None = None) -> CompileResult:
    """Compile a file of IR or MIR. The code is the result's `output`; nothing is written."""
    return compile_data(display_name(path), read_bytes(path), options or CompileOptions())


def compile_text(text: str, options: CompileOptions | None = None) -> CompileResult:
    """The same for IR or MIR in a string."""
    return compile_data("<text>", encode(text), options or CompileOptions())


def compile_files(
    paths: Iterable[StrPath],
    options: CompileOptions | None = None,
    *,
    executor: Executor | None = None,
    on_result: Callable[[CompileResult], None] | None = None,
) -> list[CompileResult]:
    """A result for each file, in order. One that fails has an `error`, and the rest go on.

    `on_result` is called as each is finished.
    """
    listed: Sequence[StrPath] = list(paths)
    results = {}
    with closing(compile_each(listed, options or CompileOptions(), executor)) as finished:
        for index, result in finished:
            results[index] = result
            if on_result:
                on_result(result)
    return [results[index] for index in range(len(listed))]


def run_kernel(
    code: str | bytes | os.PathLike[str] | CompileResult,
    grid: int | Sequence[int],
    args: Sequence[object],
    *,
    kernel: str | None = None,
    lds_bytes: int = 0,
    workgroup: int | Sequence[int] | None = None,
    max_steps: int = 10_000_000,
    sgpr_scale: Literal["all-bytes", "low-byte"] = "all-bytes",
) -> None:
    """Execute `grid` workgroups on the CPU, and update the arrays among `args` in place.

    `code` is assembly, a code object, or the path of either. Raises KernelFault for what would be
    wrong on hardware, and Inconclusive for what is not modelled; the arrays then stay as they were.
    """
    from mirtools.execute.arrays import run_grid
    from mirtools.execute.program import Program
    from mirtools.execute.workgroup import Limits

    given = code.output if isinstance(code, CompileResult) else code
    if isinstance(given, os.PathLike) or (isinstance(given, str) and "\n" not in given):
        loaded = load_code(given)
    else:
        loaded = code_of(encode(given) if isinstance(given, str) else given, "<string>")
    limits = Limits(max_steps, sgpr_scale)
    run_grid(Program(loaded, kernel), grid, args, lds_bytes, workgroup, limits)
