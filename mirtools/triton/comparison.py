"""`compare`: is our code for a launch the same as Triton's, and faster?"""

from typing import Any

from mirtools.driver.options import CompileOptions
from mirtools.triton.contest import Comparison, hold_contest
from mirtools.triton.execute import execute, launch_without_gpu
from mirtools.triton.hook import Hook
from mirtools.triton.improve import Improver
from mirtools.triton.launches import planned_launch

__all__ = ["Comparison", "compare"]


def compare(kernel: Any, grid: Any, /, *args: Any, **kwargs: Any) -> Comparison:
    """Launch both on copies of the arguments of `kernel[grid](*args, **kwargs)`; print the result.

    Our code is made with the settings of the hook, if one is enabled.
    """
    from triton import knobs
    from triton.runtime import JITFunction

    from mirtools.triton.tensors import copied

    hook = knobs.runtime.add_stages_inspection_hook
    improver = hook.improver if isinstance(hook, Hook) else Improver(CompileOptions())
    if not _has_gpu():
        launch = launch_without_gpu(kernel, grid, *copied((args, kwargs)))
        comparison = hold_contest(launch, improver, execute)
    else:
        if not isinstance(kernel, JITFunction):
            tuning_args, tuning_kwargs = copied((args, kwargs))
            kernel[grid](*tuning_args, **tuning_kwargs)
        launch = planned_launch(kernel, grid, *copied((args, kwargs)))
        comparison = hold_contest(launch, improver)
    print(comparison)
    return comparison


def _has_gpu() -> bool:
    from triton.runtime import driver

    try:
        return bool(driver.active.get_current_target().backend == "hip")
    except RuntimeError:  # no driver is active
        return False
