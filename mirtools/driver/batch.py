"""Compile many files, here or on any executor. One bad file does not stop the rest."""

from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed

from mirtools.driver.compile import compile_data, resolve_passes
from mirtools.driver.options import CompileOptions
from mirtools.driver.result import CompileResult
from mirtools.llvm.process import CompileError
from mirtools.mir import MirError, Position
from mirtools.mir.text import StrPath, display_name, read_bytes


def compile_each(
    paths: Sequence[StrPath], options: CompileOptions, executor: Executor | None = None
) -> Generator[tuple[int, CompileResult], None, None]:
    """Each result, with the index of its path, as soon as it is ready.

    Files are read here, so workers need not see them. Bad options are raised, once.
    """
    resolve_passes(options)
    inputs: dict[int, bytes] = {}
    for index, path in enumerate(paths):
        try:
            inputs[index] = read_bytes(path)
        except MirError as error:
            yield index, CompileResult(display_name(path), error=error)
        if executor is None and index in inputs:
            yield index, _compile_or_fail(display_name(path), inputs.pop(index), options)
    if executor is None:
        return
    futures: dict[Future[CompileResult], int] = {}
    try:
        # Largest first, so that no worker starts a long compile when the others are done.
        for index in sorted(inputs, key=lambda index: -len(inputs[index])):
            name = display_name(paths[index])
            futures[executor.submit(_compile_or_fail, name, inputs[index], options)] = index
        for future in as_completed(futures):
            yield futures[future], _result_of(future, display_name(paths[futures[future]]))
    finally:
        for future in futures:
            future.cancel()


def _compile_or_fail(path: str, data: bytes, options: CompileOptions) -> CompileResult:
    try:
        return compile_data(path, data, options)
    except MirError as error:
        error.position = error.position or Position(path)
        return CompileResult(path, error=error)


def _result_of(future: Future[CompileResult], path: str) -> CompileResult:
    try:
        return future.result()
    except BrokenExecutor:
        note = "if memory ran out, use fewer workers"
        return CompileResult(path, error=CompileError("a worker died", Position(path), note))
