"""The child process of improve.py: Triton's assembler for a CPU, on standard input."""

import sys
from types import SimpleNamespace

if __name__ == "__main__":
    from triton._C.libtriton import llvm
    from triton.backends.amd.compiler import HIPBackend

    llvm.init_targets()  # Triton 3.8 leaves that to its earlier stages
    HIPBackend.make_hsaco(sys.stdin.buffer.read().decode(), {}, SimpleNamespace(arch=sys.argv[1]))
