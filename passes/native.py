"""Run integer-only Python as machine code.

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
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from mirtools.mir import MirError

Entry = Callable[[Sequence[Any]], int]

_SYMBOL = "mirtools_entry"
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_TIME_LIMIT = 900
_DIGEST_SIZE = 32

# Numba's calling convention returns a status, and passes the result and any exception by address.
_CALLER = """
define i64 @{symbol}(ptr %arrays) {{
  %result = alloca i64
  %exception = alloca ptr
  call i32 @"{inner}"(ptr %result, ptr %exception, ptr %arrays)
  %value = load i64, ptr %result
  ret i64 %value
}}
"""


class NativeFunction:
    """`entry`, which takes a sequence of integer arrays, with all that it calls in `modules`."""

    def __init__(self, entry: Entry, modules: Sequence[ModuleType]) -> None:
        import llvmlite
        from llvmlite import binding

        digest = hashlib.sha256(f"{platform.machine()} {llvmlite.__version__}".encode())
        for path in [__file__, inspect.getfile(entry), *map(inspect.getfile, modules)]:
            digest.update(Path(path).read_bytes())
        cached = _cache_folder() / f"{entry.__name__}-{digest.hexdigest()[:20]}.o"
        code = _load(cached)
        if code is None:
            code = _compile_in_child(entry, modules)
            _store(cached, code)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _host())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._call = _SIGNATURE(self._engine.get_function_address(_SYMBOL))

    def bind(self, arrays: Sequence["array[int]"]) -> Callable[[], int]:
        """A call of the entry on `arrays`, which the caller must keep and never resize."""
        table = (ctypes.c_void_p * len(arrays))(*(values.buffer_info()[0] for values in arrays))
        return lambda: int(self._call(table))


def _host() -> Any:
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
    # Numba need not optimise each function: `_compile` optimises them together.
    settings = {"NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0", "NUMBA_BOUNDSCHECK": "0"}
    environment = os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)}
    failure = "the search could not be compiled to machine code"
    try:
        done = subprocess.run(
            [sys.executable, "-m", __name__, *names],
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


def _compile(entry: Entry, modules: Sequence[ModuleType]) -> bytes:
    import numba
    from llvmlite import binding
    from numba.extending import register_jitable

    options: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
    for source in modules:
        for _, function in inspect.getmembers(source, inspect.isfunction):
            if function.__module__ == source.__name__ and function is not entry:
                register_jitable(**options, no_cfunc_wrapper=True)(function)
    arrays = numba.types.CPointer(numba.types.CPointer(numba.int64))
    compiled = numba.cfunc(numba.int64(arrays), **options)(entry)

    # With everything else internal, LLVM inlines freely and drops the paths into Numba's runtime.
    caller = _CALLER.format(symbol=_SYMBOL, inner=compiled.native_name.removeprefix("cfunc."))
    module = binding.parse_assembly(compiled.inspect_llvm() + caller)
    for value in [*module.functions, *module.global_variables]:
        if value.name != _SYMBOL and not value.is_declaration:
            value.linkage = "internal"
    host = _host()
    builder = binding.create_pass_builder(host, binding.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    names = [value.name for value in [*module.functions, *module.global_variables]]
    needed = [name for name in names if name.startswith(("numba_", "NRT_", ".const.pickle"))]
    assert not needed, f"{entry.__name__} may raise or allocate: it needs {needed}"
    return bytes(host.emit_object(module))


if __name__ == "__main__":
    home, name, *helpers = sys.argv[1:]
    sources = [import_module(helper) for helper in helpers]
    sys.stdout.buffer.write(_compile(getattr(import_module(home), name), sources))
