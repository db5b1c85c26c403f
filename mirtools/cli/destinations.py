"""Where `compile` writes each output."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mirtools.mir import MirError, Position


def names_folder(output: str | None, inputs: Sequence[str]) -> bool:
    """Whether -o is a folder for the outputs rather than the output itself."""
    return output is not None and (len(inputs) > 1 or output[-1:] == "/" or os.path.isdir(output))


def destinations(inputs: Sequence[str], output: str | None, extension: str) -> list[str]:
    """The output of each input: -o, a file in that folder, or else beside the input."""
    if len(inputs) > 1 and "-" in (*inputs, output):
        raise MirError("standard input and output serve one file only", note="give -o a folder")
    if not names_folder(output, inputs):
        paths = [output or _beside(path, extension) for path in inputs]
    else:
        assert output is not None
        if not os.path.isdir(output) and (os.path.exists(output) or output.endswith(extension)):
            raise MirError("with several inputs, -o names a folder", Position(output))
        paths = [os.path.join(output, name) for name in _distinct_names(inputs, extension)]
    _require_no_loss(inputs, paths)
    return paths


def make_folder_for(path: str) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MirError(f"cannot make its folder: {error.strerror}", Position(path)) from None


def _beside(path: str, extension: str) -> str:
    return path if path == "-" else os.path.splitext(path)[0] + extension


def _distinct_names(inputs: Sequence[str], extension: str) -> list[str]:
    """Inputs of the same name keep the folders that tell them apart."""
    paths = [os.path.abspath(_beside("stdin" if p == "-" else p, extension)) for p in inputs]
    counts = Counter(map(os.path.basename, paths))
    common = os.path.commonpath([os.path.dirname(path) for path in paths])
    return [
        os.path.relpath(path, common) if counts[name] > 1 else name
        for path, name in zip(paths, map(os.path.basename, paths), strict=True)
    ]


def _require_no_loss(inputs: Sequence[str], outputs: Sequence[str]) -> None:
    sources = {os.path.realpath(path) for path in inputs if path != "-"}
    writers: dict[str, str] = {}
    for source, output in zip(inputs, outputs, strict=True):
        real = os.path.realpath(output)
        if output != "-" and real in sources:
            raise MirError(
                "the output would replace an input", Position(output), "choose another -o"
            )
        if real in writers:
            message = f"both {writers[real]} and {source} would be written here"
            raise MirError(message, Position(output), "rename one, or compile them apart")
        writers[real] = source
