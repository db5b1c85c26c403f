"""Run integer-only Python as machine code.

Numba compiles the code once. Importing Numba takes longer than a whole search, so the object code
is kept in the user's cache, under a hash of its source, and later runs load it with llvmlite alone.
"""

import ctypes
import hashlib
import inspect
import os
import platform
import tempfile
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

Entry = Callable[[Sequence[Any]], int]

_SYMBOL = "mirtools_entry"
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)


class NativeFunction:
    """`entry`, which takes a sequence of integer arrays, with all that it calls in `modules`."""

    def __init__(self, entry: Entry, modules: Sequence[ModuleType]) -> None:
        import llvmlite
        from llvmlite import binding

        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(opt=3, jit=True)
        digest = hashlib.sha256(f"{platform.machine()} {llvmlite.__version__}".encode())
        for path in [__file__, *map(inspect.getfile, modules)]:
            digest.update(Path(path).read_bytes())
        cached = _cache_folder() / f"{entry.__name__}-{digest.hexdigest()[:20]}.o"
        code = _load(cached)
        if code is None:
            code = _compile(entry, modules, machine)
            _store(cached, code)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self._call = _SIGNATURE(self._engine.get_function_address(_SYMBOL))

    def bind(self, arrays: Sequence["array[int]"]) -> Callable[[], int]:
        """A call of the entry on `arrays`, which the caller must keep and never resize."""
        table = (ctypes.c_void_p * len(arrays))(*(values.buffer_info()[0] for values in arrays))
        return lambda: int(self._call(table))


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mirtools"


def _load(path: Path) -> bytes | None:
    """The cached code, unless it is missing or damaged: running that would crash."""
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    return None


def _store(path: Path, code: bytes) -> None:
    with suppress(OSError):  # without a writable cache, every run compiles
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            partial.write(hashlib.sha256(code).digest() + code)
        Path(partial.name).replace(path)


def _compile(entry: Entry, modules: Sequence[ModuleType], machine: Any) -> bytes:
    import numba
    from llvmlite import binding
    from numba.extending import register_jitable

    options = {"_nrt": False, "error_model": "numpy"}
    for source in modules:
        for _, function in inspect.getmembers(source, inspect.isfunction):
            if function.__module__ == source.__name__ and function is not entry:
                register_jitable(**options)(function)
    arrays = numba.types.CPointer(numba.types.CPointer(numba.int64))
    compiled = numba.cfunc(numba.int64(arrays), **options)(entry)

    # With everything else internal, LLVM inlines freely and drops the paths into Numba's runtime.
    module = binding.parse_assembly(compiled.inspect_llvm())
    for value in [*module.functions, *module.global_variables]:
        if value.name == compiled.native_name:
            value.name = _SYMBOL
        elif not value.is_declaration:
            value.linkage = "internal"
    builder = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))
