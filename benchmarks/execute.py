"""Run kernels with no recipe: is the run conclusive, what does it cost, and what does it notice?

Each kernel is run alone by the command. Then copies are compared with it in which one matrix
instruction of the main loop is deleted, and one in which the waits for LDS are. A copy counts as
seen if its stores differ, or if it has a fault and the original has none.
"""

import csv
import gc
import random
import re
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from common import (
    MIRTOOLS,
    TIME_LIMIT,
    argument_parser,
    cost_of,
    kernels,
    llc_command,
    print_table,
)

from mirtools import CompileOptions, compile_file
from mirtools.analysis import Analyses
from mirtools.execute import RunOptions, Trial
from mirtools.target.assembly import Code, parse_assembly

_LDS_WAIT = re.compile(r"s_wait_dscnt .*|lgkmcnt\(\d+\)|(s_wait_\w+cnt)_dscnt (\w+)")
# Lets `cost_of` take a run that ends with a finding.
_ANY_EXIT = ["sh", "-c", '"$@"; test $? -ne 2', "sh"]


class Subject(NamedTuple):
    name: str
    assembly: Path
    ir: Path
    lds_bytes: int | None


def subjects(directory: Path | None, patterns: list[str], scratch: Path) -> Iterator[Subject]:
    if directory is None:
        for kernel in kernels(patterns):
            (scratch / "kernel.s").write_bytes(
                compile_file(kernel.path, CompileOptions(cpu=kernel.cpu)).output
            )
            yield Subject(kernel.name, scratch / "kernel.s", kernel.path, None)
        return
    with (directory / "index.tsv").open() as index:
        for row in csv.DictReader(index, delimiter="\t"):
            name = f"{row['cpu']}/{row['name']}"
            if not patterns or any(pattern in name for pattern in patterns):
                paths = directory / f"{name}.s", directory / f"{name}.ll"
                yield Subject(name, *paths, int(row["lds_bytes"]))


def main_loop_matrix_lines(code: Code) -> list[int]:
    """Those of the loop that has the most."""
    function = code.module.functions[0]
    loops = Analyses(function, code.target).loops
    lines: dict[int, list[int]] = {}
    for block in function.blocks:
        if loop := loops.innermost(block.number):
            found = [instr.line for instr in block if code.target.desc(instr).is_matrix]
            lines.setdefault(loop.header, []).extend(found)
    return max(lines.values(), key=len, default=[])


def without_lds_waits(text: str) -> str:
    def rest(wait: re.Match[str]) -> str:
        if wait[1]:
            return f"{wait[1]} {int(wait[2], 0) >> 8}"
        return "lgkmcnt(15)" if wait[0].startswith("lgkm") else ""

    lines, has_scalar_load = text.split("\n"), False
    for at, line in enumerate(lines):
        has_scalar_load |= "s_load_" in line.split(";")[0].replace("ds_load_", "")
        if not (has_scalar_load and "lgkmcnt" in line):
            lines[at] = _LDS_WAIT.sub(rest, line)
        has_scalar_load &= "lgkmcnt(0)" not in line
    return "\n".join(lines)


def llc_seconds(subject: Subject) -> float | None:
    """None where there is no IR, or llc cannot read what a newer LLVM wrote."""
    if not subject.ir.exists():
        return None
    with tempfile.NamedTemporaryFile("w", suffix=".ll") as ir:
        ir.write(re.sub(r"(?m)^target triple.*", "", subject.ir.read_text()))
        ir.flush()
        command = llc_command(subject.name.split("/")[0], ir.name, "-o", "-")
        fails = subprocess.run(command, capture_output=True, timeout=TIME_LIMIT).returncode
        return None if fails else cost_of(command).cpu


def row_of(subject: Subject, tries: int, is_timed: bool) -> list[object]:
    text = subject.assembly.read_text()
    code = parse_assembly(text, "original")
    trial = Trial(code, None, RunOptions(lds_bytes=subject.lds_bytes))
    status = trial.judge().status

    def is_seen(changed: str) -> bool:
        outcome = trial.judge(parse_assembly(changed, "changed"))
        known = {fault.kind for fault in outcome.faults if fault.path == "original"}
        return bool(outcome.difference or {fault.kind for fault in outcome.faults} - known)

    lines, candidates = text.split("\n"), main_loop_matrix_lines(code)
    chosen = random.Random(0).sample(candidates, min(tries, len(candidates)))
    seen = sum(is_seen("\n".join(lines[: line - 1] + lines[line:])) for line in chosen)
    loose = without_lds_waits(text)
    waits = "none" if loose == text else "seen" if is_seen(loose) else "missed"
    row: list[object] = [subject.name, status, seen, len(chosen), waits]
    if not is_timed:
        return [*row, "", "", ""]
    flags = [f"--lds-bytes={subject.lds_bytes}"] * (subject.lds_bytes is not None)
    cost = cost_of([*_ANY_EXIT, *MIRTOOLS, "run", subject.assembly, *flags])
    llc = llc_seconds(subject)
    return [*row, cost.cpu, cost.cpu / llc if llc else "", round(cost.megabytes)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--directory", type=Path, help="with index.tsv, CPU/NAME.s and .ll")
    parser.add_argument("--tries", type=int, default=4, help="deletions in each kernel")
    parser.add_argument("--untimed", action="store_true")
    arguments = parser.parse_args()
    gc.set_threshold(1 << 20)
    rows = []

    def measured() -> Iterator[list[object]]:
        with tempfile.TemporaryDirectory() as scratch:
            for subject in subjects(arguments.directory, arguments.patterns, Path(scratch)):
                rows.append(row_of(subject, arguments.tries, not arguments.untimed))
                yield rows[-1]

    headings = ["Kernel", "Outcome", "Deletions seen", "Tried", "No LDS waits"]
    print_table([*headings, "CPU s", "Times llc", "MB"], measured())
    _, statuses, seen, tried, waits, _, ratios, megabytes = zip(*rows, strict=True)
    print(f"conclusive: {len(rows) - statuses.count('inconclusive')} of {len(rows)}")
    print(f"matrix deletions seen: {sum(seen)} of {sum(tried)}")
    print(f"deleted waits seen: {waits.count('seen')} of {len(rows) - waits.count('none')}")
    if ratios := [ratio for ratio in ratios if ratio]:
        print(f"times llc: a median of {statistics.median(ratios):.1f} over {len(ratios)} kernels")
    print(f"most MB: {max(megabytes)}")


if __name__ == "__main__":
    main()
