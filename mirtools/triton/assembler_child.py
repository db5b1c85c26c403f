"""The child process of improve.py: Triton's assembler for a CPU, on standard input."""

import sys
from types import SimpleNamespace

if __name__ == "__main__":
    from triton.backends.amd.compiler import HIPBackend

    HIPBackend.make_hsaco(sys.stdin.buffer.read().decode(), {}, SimpleNamespace(arch=sys.argv[1]))
