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
import tempfile
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from mirtools.mir import MirError
from mirtools.native.records import Record

Entry = Callable[[Any], int]

SYMBOL = "mirtools_entry"
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_BUILDER = str(Path(__file__).with_name("build.py"))
_TIME_LIMIT = 900
_DIGEST_SIZE = 32


class NativeFunction:
    """`entry` takes a record or a sequence of integer arrays. All that it calls is in `modules`."""

    def __init__(self, entry: Entry, modules: Sequence[ModuleType]) -> None:
        import llvmlite
        from llvmlite import binding

        digest = hashlib.sha256(f"{platform.machine()} {llvmlite.__version__}".encode())
        for path in [_BUILDER, inspect.getfile(entry), *map(inspect.getfile, modules)]:
            digest.update(Path(path).read_bytes())
        cached = _cache_folder() / f"{entry.__name__}-{digest.hexdigest()[:20]}.o"
        code = _load(cached)
        if code is None:
            code = _compile_in_child(entry, modules)
            _store(cached, code)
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


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()) / "mirtools"


def _load(path: Path) -> bytes | None:
    """The cached code, unless it is missing or damaged: running that would crash."""
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_SIZE:]).digest() == stored[:_DIGEST_SIZE]:
            return stored[_DIGEST_SIZE:]
    return None


def _store(path: Path, code: bytes) -> None:
    with suppress(OSError):  # without a writable cache, every run compiles
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(hashlib.sha256(code).digest() + code)
        Path(partial.name).replace(path)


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
