"""The hook's `measure` mode: hold the contest at a kernel's first launch, and keep the winner."""

import inspect
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from mirtools.triton.compiled import adopt
from mirtools.triton.contest import hold_contest
from mirtools.triton.improve import Improver
from mirtools.triton.launches import Launch

# In `metadata.mirtools` until the first launch: the key of the hook that will measure it.
UNMEASURED = "unmeasured"

_improvers: dict[str, Improver] = {}
_original_run: list[property] = []


def watch_first_launches(key: str, improver: Improver) -> Callable[[], None]:
    """Returns what ends the watch."""
    from triton.compiler import CompiledKernel

    if not _improvers:
        _original_run[:] = [CompiledKernel.run]
        CompiledKernel.run = property(_launcher)
    _improvers[key] = improver

    def stop() -> None:
        if _improvers.pop(key, None) and not _improvers:
            CompiledKernel.run = _original_run[0]

    return stop


def _launcher(compiled: Any) -> Any:
    launcher = _original_run[0].__get__(compiled)
    result = getattr(compiled.metadata, "mirtools", None)
    improver = result and _improvers.get(result.get(UNMEASURED))
    if not improver or _is_tuning() or _is_recording_a_graph():
        return launcher
    return partial(_first_launch, compiled, improver)


def _first_launch(compiled: Any, improver: Improver, *arguments: Any) -> None:
    """Takes the arguments of Triton's launcher."""
    x, y, z, stream, _, *rest = arguments
    names = getattr(compiled.src, "signature", ())
    launch = Launch(compiled, (x, y, z), dict(zip(map(str, names), rest[4:], strict=True)))
    # The contest launches copies of this kernel, which must not start another.
    result = dict(compiled.metadata.mirtools, reason="it could not be measured")
    del result[UNMEASURED]
    adopt(compiled, compiled, result)
    try:
        comparison = hold_contest(launch, improver)
        if comparison.differences:
            warnings.warn(f"mirtools left @{compiled.name} to Triton:\n{comparison}", stacklevel=1)
        comparison.store()
    except Exception as error:  # such as no memory for the copies: the launch must go on
        warnings.warn(f"mirtools could not measure @{compiled.name}: {error}", stacklevel=1)
    launcher = compiled.run
    launcher(x, y, z, stream, compiled.function, *rest)


def _is_tuning() -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_code.co_qualname != "Autotuner._bench":
        frame = frame.f_back
    return frame is not None


def _is_recording_a_graph() -> bool:
    from triton.runtime import driver

    return bool(driver.active.get_device_interface().is_current_stream_capturing())
