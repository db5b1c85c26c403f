"""The child process of triton.py, a filter: `compile`, `cut`, `assemble` or `link`."""

import ctypes
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


def _compile(data: bytes, triple: str, cpu: str, features: str, fuses: str) -> bytes:
    from triton.backends.amd import compiler

    text: str = compiler.compile_amdgpu(
        data.decode(),
        triple,
        cpu,
        features,
        flags=compiler.get_llvm_flags(cpu),
        enable_fp_fusion=fuses == "1",
        disable_optimization=False,
        canonicalize_gep=False,
        disabled_passes="",
        dump_ir=False,
        enable_timing=False,
    )
    return text.encode()


def _cut(data: bytes, triple: str, cpu: str, features: str, fuses: str, *flags: str) -> bytes:
    from triton._C import libtriton

    llvm = libtriton.llvm
    llvm.init_targets()
    _set_options(libtriton.__file__, [flag for flag in flags if flag != "-x=mir"])
    settings: tuple[object, ...] = (triple, cpu, features, [], fuses == "1", False, False)
    if "-x=mir" not in flags:
        return str(llvm.translate_to_asm(data.decode(), *settings)).encode()
    with tempfile.NamedTemporaryFile() as mir:
        Path(mir.name).write_bytes(data)
        return str(llvm.translate_mir_to_asm(mir.name, *settings)).encode()


def _set_options(path: str, flags: list[str]) -> None:
    """Set LLVM's options for good.

    Triton resumes MIR only before the scheduler, by setting `start-before` by name. Once the
    names are off LLVM's list, the values that we gave stand.
    """
    library = ctypes.CDLL(path)
    words = [b"triton-llvm", *(flag.encode() for flag in flags)]
    library.LLVMParseCommandLineOptions(len(words), (ctypes.c_char_p * len(words))(*words), None)
    top_level = library["_ZN4llvm2cl10SubCommand11getTopLevelEv"]
    top_level.restype = ctypes.c_void_p
    library["_ZN4llvm2cl10SubCommand5resetEv"](ctypes.c_void_p(top_level()))


def _assemble(data: bytes, cpu: str, features: str) -> bytes:
    from triton.backends.amd.compiler import assemble_amdgcn

    return bytes(assemble_amdgcn(data.decode(), cpu, features))


def _link(data: bytes) -> bytes:
    from triton._C.libtriton import amd

    with tempfile.TemporaryDirectory() as folder:
        relocatable, linked = Path(folder, "kernel.o"), Path(folder, "kernel.hsaco")
        relocatable.write_bytes(data)
        amd.link_hsaco(str(relocatable), str(linked))
        return linked.read_bytes()


def main(action: str, *settings: str) -> None:
    actions: dict[str, Callable[..., bytes]]
    actions = {"compile": _compile, "cut": _cut, "assemble": _assemble, "link": _link}
    try:
        output = actions[action](sys.stdin.buffer.read(), *settings)
    except (RuntimeError, ImportError, AttributeError) as error:
        sys.exit(f"Triton: {error}")
    sys.stdout.buffer.write(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
