"""Compile a function once, and load its machine code from then on.

Numba compiles the code once, in a child process. Importing Numba takes longer than a whole search,
so the object code is kept in the user's cache, under a hash of its source, and later runs load it
with llvmlite alone. The code runs without Numba's runtime, so it must not allocate or raise.
"""

import ctypes
import hashlib
import inspect
import os
import platform
import subprocess
import sys
from array import array
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from mirtools.mir import MirError
from mirtools.native.cache import cached_code
from mirtools.native.records import Record

Entry = Callable[[Any], int]

SYMBOL = "mirtools_entry"
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_BUILDER = str(Path(__file__).with_name("build.py"))
_TIME_LIMIT = 900
# By package, in the words of the manual.
_PURPOSES = {
    "cycles": "the cycle model",
    "coexec": "coexec-scheduler",
    "recolor": "amdgpu-vgpr-recolor",
    "registers": "the register assigner",
}


class NativeFunction:
    """`entry` takes a record or a sequence of integer arrays. All that it calls is in `modules`."""

    def __init__(self, entry: Entry, modules: Sequence[ModuleType]) -> None:
        import llvmlite
        from llvmlite import binding

        digest = hashlib.sha256(f"{platform.machine()} {llvmlite.__version__}".encode())
        for path in [_BUILDER, inspect.getfile(entry), *map(inspect.getfile, modules)]:
            digest.update(Path(path).read_bytes())
        home = entry.__module__.split(".")
        purpose = next((_PURPOSES[part] for part in home if part in _PURPOSES), entry.__module__)
        build = partial(_compile_in_child, entry, modules)
        code = cached_code(entry.__name__, digest.hexdigest()[:20], purpose, build)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), host_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._call = _SIGNATURE(self._engine.get_function_address(SYMBOL))

    def __call__(self, argument: Record) -> int:
        return int(self._call(ctypes.addressof(argument)))

    def bind(self, arrays: Sequence["array[int]"]) -> Callable[[], int]:
        """A call of the entry on `arrays`, which the caller must keep and never resize."""
        table = (ctypes.c_void_p * len(arrays))(*(values.buffer_info()[0] for values in arrays))
        return lambda: int(self._call(table))


def host_machine() -> Any:
    """The baseline CPU of this architecture, so that machines can share a home folder."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_default_triple().create_target_machine(opt=3, jit=True)


def _compile_in_child(entry: Entry, modules: Sequence[ModuleType]) -> bytes:
    names = [entry.__module__, entry.__name__, *(module.__name__ for module in modules)]
    # Numba need not optimise each function: the builder optimises them together.
    settings = {"NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0", "NUMBA_BOUNDSCHECK": "0"}
    environment = os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)}
    failure = f"{entry.__module__} could not be compiled to machine code"
    try:
        done = subprocess.run(
            [sys.executable, "-m", "mirtools.native.build", *names],
            capture_output=True,
            env=environment,
            timeout=_TIME_LIMIT,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise MirError(failure, note=f"it took over {_TIME_LIMIT} seconds") from error
    if done.returncode:
        raise MirError(failure, note=done.stderr.decode(errors="replace").strip()[-2000:])
    return done.stdout
