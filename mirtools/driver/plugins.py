"""Load users' own passes from Python files."""

import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from mirtools.mir import MirError, Position
from mirtools.mir.text import StrPath, read_bytes
from mirtools.passes import Pass, Stage
from mirtools.passes.registry import BUILT_IN


def load_passes(paths: Iterable[StrPath]) -> list[type[Pass]]:
    """Run each file, and return the passes that it defines."""
    found: dict[str, type[Pass]] = {}
    for path in dict.fromkeys(map(str, paths)):
        for pass_type in _passes_in(_execute(path), path):
            if pass_type.name in found or pass_type.name in BUILT_IN:
                raise MirError(f"there is already a pass named '{pass_type.name}'", Position(path))
            found[pass_type.name] = pass_type
    return list(found.values())


def is_built_in(rewrite: Pass) -> bool:
    return type(rewrite).__module__.startswith("mirtools.")


def place_of(error: BaseException, path: str | None) -> Position:
    """The last line of `path` that an exception passed through, or else where it was raised."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    frame = [frames[-1], *(frame for frame in frames if frame.filename == path)][-1]
    return Position(frame.filename, frame.lineno or 0, (frame.colno or 0) + 1)


def _execute(path: str) -> ModuleType:
    module = ModuleType(f"mirtools_plugin:{Path(path).resolve()}")
    module.__file__ = path
    # Dataclasses look their module up by name.
    sys.modules[module.__name__] = module
    source = read_bytes(path)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except SyntaxError as error:
        where = Position(path, error.lineno or 0, error.offset or 1, error.text or "")
        raise MirError(error.msg, where) from None
    except Exception as error:
        raise MirError(f"{type(error).__name__}: {error}", place_of(error, path)) from error
    return module


def _passes_in(module: ModuleType, path: str) -> list[type[Pass]]:
    own = [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Pass)
        and value.__module__ == module.__name__
    ]
    named = [pass_type for pass_type in own if hasattr(pass_type, "name")]
    if not named:
        note = "subclass mirtools.Pass and give it a name, a stage and a run method"
        raise MirError("the file defines no pass", Position(path), note)
    for pass_type in named:
        stages = pass_type.stages() if hasattr(pass_type, "stage") else ()
        if not stages or not all(isinstance(stage, Stage) for stage in stages):
            note = f"set it to one of {', '.join(f'Stage.{stage.name}' for stage in Stage)}"
            raise MirError(f"the pass '{pass_type.name}' has no stage", Position(path), note)
    return named
