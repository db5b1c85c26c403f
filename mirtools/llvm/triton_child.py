"""The child process of triton.py: `compile TRIPLE CPU FUSE FLAG...` or `assemble CPU`."""

import ctypes
import sys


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


def _compile(triple: str, cpu: str, fuse: str, *flags: str) -> None:
    from triton._C import libtriton

    llvm = libtriton.llvm
    llvm.init_targets()
    _set_options(libtriton.__file__, [flag for flag in flags if flag != "-x=mir"])
    settings: tuple[object, ...] = (triple, cpu, "", [], fuse == "fuse", False, False)
    if "-x=mir" in flags:
        text = llvm.translate_mir_to_asm("/dev/stdin", *settings)
    else:
        text = llvm.translate_to_asm(sys.stdin.buffer.read().decode(), *settings)
    sys.stdout.buffer.write(text.encode())


def _assemble(cpu: str) -> None:
    from triton.backends.amd.compiler import assemble_amdgcn

    assemble_amdgcn(sys.stdin.buffer.read().decode(), cpu, "")


if __name__ == "__main__":
    if sys.argv[1] == "compile":
        _compile(*sys.argv[2:])
    else:
        _assemble(*sys.argv[2:])
