"""Run a Triton kernel's real AMD code on NumPy arrays, with no GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mirtools.mir import MirError
from mirtools.target import get_target
from mirtools.triton.launches import Launch, planned_launch

DEFAULT_CPU = "gfx950"

_SCALAR_TYPES = {"i1": "bool", "u1": "bool", "bf16": "bfloat16", "f32": "float32"}
_SCALAR_KINDS = {"i": "int", "u": "uint", "fp": "float"}


def run(kernel: Any, grid: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Do what `kernel[grid](*args, **kwargs)` does, on the executor. Returns the compiled kernel.

    `arch="gfx942"`, one of Triton's own launch options, chooses the CPU.
    """
    launch = launch_without_gpu(kernel, grid, args, kwargs)
    execute(launch)
    return launch.compiled


def launch_without_gpu(kernel: Any, grid: Any, args: Any, kwargs: dict[str, Any]) -> Launch:
    from triton import knobs

    from mirtools.triton.tensors import as_triton_arguments

    kwargs = dict(kwargs)
    asked = None if "arch" in kernel.arg_names else kwargs.pop("arch", None)
    with _compiling_for(knobs.runtime.override_arch or asked or DEFAULT_CPU):
        return planned_launch(kernel, grid, *as_triton_arguments((tuple(args), kwargs)))


def execute(launch: Launch) -> None:
    """Arrays are updated in place."""
    import numpy as np

    from mirtools.api import run_kernel

    compiled, metadata = launch.compiled, launch.compiled.metadata
    kinds = tuple(compiled.src.signature.values())
    arguments = list(_flattened(kinds, tuple(launch.arguments.values()), metadata))
    # Triton's launcher adds two buffers of its own.
    for name in ("global_scratch_size", "profile_scratch_size"):
        size = getattr(metadata, name, 0) * int(np.prod(launch.grid))
        arguments.append(np.zeros(size, np.uint8) if size else None)
    code = compiled.asm["amdgcn"]
    run_kernel(code, launch.grid, arguments, kernel=compiled.name, lds_bytes=metadata.shared)


def _flattened(kind: Any, value: Any, metadata: Any) -> Iterator[Any]:
    """The arguments as the kernel receives them."""
    import ml_dtypes
    import numpy as np

    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _flattened(*pair, metadata)
    elif kind.startswith("tensordesc"):
        from triton.backends.driver import decompose_descriptor, expand_signature

        if getattr(metadata, "tensordesc_meta", None):
            note = "make it in the kernel, with tl.make_tensor_descriptor"
            raise MirError("only a GPU's driver can encode a tensor descriptor", note=note)
        kinds = tuple(expand_signature([kind], None, "tensordesc"))
        yield from _flattened(kinds, decompose_descriptor(value), metadata)
    elif kind.startswith("*"):
        yield None if value is None else np.asarray(value)
    elif kind != "constexpr":
        prefix = kind.rstrip("0123456789")
        name = _SCALAR_TYPES.get(kind) or _SCALAR_KINDS[prefix] + kind.removeprefix(prefix)
        yield np.dtype(getattr(ml_dtypes, name, name)).type(value)


@dataclass(frozen=True)
class _CompileOnlyDriver:
    """All that Triton asks of a driver to compile a launch. Its device is the CPU's name."""

    cpu: str

    def get_current_device(self) -> str:
        return self.cpu

    def get_current_stream(self, device: str) -> None:
        return None

    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        return GPUTarget("hip", self.cpu, get_target(self.cpu).wave_size)


@contextmanager
def _compiling_for(cpu: str) -> Iterator[None]:
    from triton.runtime import driver

    # Asking for `active` would look for a GPU.
    previous = driver._active
    driver.set_active(_CompileOnlyDriver(get_target(cpu).cpu))
    try:
        yield
    finally:
        driver.set_active(previous)
