"""Build dump.cpp against LLVM, run it for each CPU and write the packed tables."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from mirtools.target import CPUS
from mirtools.target.generator.describe import describe
from mirtools.target.table import Table, table_path

_TIME_LIMIT_SECONDS = 600


def _output(*command: str | Path) -> str:
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=_TIME_LIMIT_SECONDS
    ).stdout


def _build_dumper(llvm_config: str, folder: Path) -> Path:
    source, program = Path(__file__).with_name("dump.cpp"), folder / "dump"
    flags = _output(llvm_config, "--cxxflags", "--ldflags", "--link-static", "--libs", "amdgpu")
    # --system-libs would ask for zstd's development package.
    _output(
        "c++", "-O0", "-DNDEBUG", source, "-o", program, *flags.split(), "-lz", "-l:libzstd.so.1"
    )
    return program


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m mirtools.target.generator")
    parser.add_argument("--llvm-config", default="llvm-config-22")
    parser.add_argument("--check", action="store_true", help="compare instead of writing")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        dumper = _build_dumper(arguments.llvm_config, Path(folder))
        tables = {cpu: Table.pack(describe(json.loads(_output(dumper, cpu)))) for cpu in CPUS}
    for cpu, table in tables.items():
        if not arguments.check:
            table.save(table_path(cpu))
        elif table.lines != Table.load(table_path(cpu)).lines:
            print(f"{table_path(cpu)} differs from this LLVM's description", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
