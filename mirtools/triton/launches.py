"""What `kernel[grid](...)` would launch, found without launching it."""

import copy
from typing import Any, NamedTuple


class Launch(NamedTuple):
    """`arguments` has every parameter of the kernel's function, in order."""

    compiled: Any
    grid: tuple[int, int, int]
    arguments: dict[str, Any]

    def on_gpu(self) -> None:
        self.compiled[self.grid](*self.arguments.values())


def planned_launch(kernel: Any, grid: Any, args: Any, kwargs: dict[str, Any]) -> Launch:
    """An autotuner gives the configuration that it chose for such arguments, or else its first."""
    launch: Launch = _with_planner(kernel).run(*args, grid=grid, warmup=False, **kwargs)
    return launch


def _with_planner(kernel: Any) -> Any:
    """Autotuners and heuristics are copied, so that they learn nothing from this."""
    from triton.runtime import Autotuner, JITFunction

    if isinstance(kernel, JITFunction):
        return _Planner(kernel)
    wrapper = copy.copy(kernel)
    wrapper.fn = _with_planner(kernel.fn)
    if isinstance(wrapper, Autotuner):
        wrapper.cache, wrapper.cache_results = dict(wrapper.cache), False
        wrapper.do_bench = lambda *_, **__: [0.0] * 3
    return wrapper


class _Planner(NamedTuple):
    fn: Any

    def run(self, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Launch:
        compiled = self.fn.run(*args, grid=grid, warmup=True, **kwargs)
        named = {name: value for name, value in kwargs.items() if name in self.fn.arg_names}
        bound = self.fn.signature.bind(*args, **named)
        bound.apply_defaults()
        x, y, z = (*(grid(bound.arguments) if callable(grid) else grid), 1, 1)[:3]
        return Launch(compiled, (x, y, z), dict(bound.arguments))
