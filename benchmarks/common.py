"""What the benchmarks share: the corpus, plain llc, timing and tables."""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mirtools.llvm.toolchain import find_toolchain

CORPUS = Path(__file__).with_name("corpus")
MIRTOOLS = [str(Path(sys.executable).with_name("mirtools"))]
TIME_LIMIT = 600


class Kernel(NamedTuple):
    path: Path

    @property
    def cpu(self) -> str:
        return self.path.parent.name

    @property
    def name(self) -> str:
        return f"{self.cpu}/{self.path.stem}"

    @property
    def lds_bytes(self) -> int:
        """What its launch adds. The OpenCL kernels have only static LDS."""
        with open(CORPUS / "launches.tsv", newline="") as table:
            rows = csv.DictReader(table, delimiter="\t")
            sizes = {f"{row['cpu']}/{row['name']}": int(row["lds_bytes"]) for row in rows}
        return sizes.get(self.name, 0)


class Cost(NamedTuple):
    """Of a process and its children. `megabytes` is the peak of the largest."""

    wall: float
    cpu: float
    megabytes: float


def kernels(patterns: Sequence[str] = ()) -> list[Kernel]:
    """The corpus kernels whose names hold one of the patterns, or all of them."""
    found = map(Kernel, sorted(CORPUS.glob("kernels/*/*.ll")))
    return [item for item in found if not patterns or any(p in item.name for p in patterns)]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("patterns", nargs="*", help="only kernels whose names hold one of these")
    return parser


def llc_command(cpu: str, *flags: str | Path) -> list[str]:
    fixed = ["-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={cpu}"]
    return [find_toolchain().llc, *fixed, *map(str, flags)]


def output_of(command: Sequence[str | Path]) -> str:
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=TIME_LIMIT
    ).stdout


def cost_of(command: Sequence[str | Path], repeats: int = 1) -> Cost:
    """The least of several runs, whose output is thrown away."""
    costs = [_cost_once(command) for _ in range(repeats)]
    return Cost(*map(min, zip(*costs, strict=True)))


def straight_llc_cost(kernel: Kernel, repeats: int = 3) -> Cost:
    return cost_of(llc_command(kernel.cpu, kernel.path, "-o", "-"), repeats)


def _cost_once(command: Sequence[str | Path]) -> Cost:
    with tempfile.TemporaryFile() as messages:
        started = time.perf_counter()
        child = subprocess.Popen(
            ["timeout", str(TIME_LIMIT), *command], stdout=subprocess.DEVNULL, stderr=messages
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            messages.seek(0)
            sys.exit(f"{command} failed:\n{messages.read().decode()}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is known. The first column is text."""
    print("| " + " | ".join(headings) + " |")
    print("|---|" + "--:|" * (len(headings) - 1))
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
