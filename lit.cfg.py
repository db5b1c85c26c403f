"""lit configuration: `lit .` runs every suite under test/."""

import os
import sys
from pathlib import Path

import lit.formats

from mirtools.llvm.toolchain import find_toolchain

root = Path(__file__).parent

config.name = "mirtools"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mir", ".ll", ".s", ".test"]
config.excludes = [
    *(path.name for path in root.iterdir() if path.name != "test"),
    "inputs",
    "unit",
]
config.test_source_root = str(root)
config.test_exec_root = str(root / "build" / "lit")

for name in ("HOME", "XDG_CACHE_HOME", "MIRTOOLS_LLC", "NUMBA_CACHE_DIR"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

llc = find_toolchain().llc
config.substitutions += [
    ("%llc", f"timeout 120 '{llc}' -mtriple=amdgcn-amd-amdhsa"),
    ("%inputs", str(root / "test" / "inputs")),
    ("%corpus", str(root / "benchmarks" / "corpus" / "kernels")),
    ("%examples", str(root / "examples")),
    ("%python", sys.executable),
]
