"""Run every test that needs no more than LLVM 22, which is fetched if it is missing.

Arguments go to pytest: `-m outside`, for one, runs a marked set in place of all this.
"""

import compileall
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TOOLS = Path(sys.executable).parent


def main(arguments):
    # The tests start mirtools hundreds of times, and Python may be set not to cache its bytecode.
    for package in ("mirtools", "mirtools/passes", "mirtools/target"):
        compileall.compile_dir(ROOT / package, quiet=1)
    if subprocess.call([TOOLS / "mirtools", "toolchain", "install", "--if-missing"]):
        return 1
    # The first compile builds the search loops, which each test would otherwise wait for.
    warm_up = [TOOLS / "mirtools", "compile", "-q", "examples/gemm.ll", "-o", "/dev/null"]
    pytest = [TOOLS / "pytest", "-q", "--numprocesses=auto", "--dist=worksteal", *arguments]
    commands = [pytest] if arguments else [warm_up, [TOOLS / "lit", "-sv", "."], pytest]
    return max([subprocess.call(command, cwd=ROOT) != 0 for command in commands])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
