"""The default pipeline on the corpus, beside llc and Triton: modelled clocks, and its cost."""

import gzip
import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from common import (
    CORPUS,
    MIRTOOLS,
    Kernel,
    argument_parser,
    cost_of,
    kernels,
    print_table,
    straight_llc_cost,
)

from mirtools import CompileOptions, Pass, Stage, compile_file
from mirtools.analysis.cycles import model_function
from mirtools.driver.assembly import read_launched
from mirtools.driver.measure import Figures, measure

TRITON = {"gfx1250": CORPUS / "simulated", "gfx950": CORPUS / "triton-gfx950"}


@dataclass(frozen=True)
class Idle(Pass):
    """Named as the only pass, it gives llc's code with nothing but the mends."""

    name = "idle"
    stage = Stage.SSA

    def run(self, function, context):
        pass


class Row(NamedTuple):
    """`code` has each column's figures. `distance` is our clocks over the `limit`."""

    kernel: Kernel
    code: dict[str, Figures]
    distance: float
    limit: str
    time_over_llc: float
    megabytes: float
    seconds: Counter[str]

    def ratio(self, column: str, is_slow: bool = False) -> float:
        return self.code[column].time_ratio(self.code["mended"], is_slow)


def figures_of(assembly: bytes, kernel: Kernel) -> Figures:
    code = read_launched(assembly.decode(), kernel.name, kernel.cpu, kernel.lds_bytes)
    [figures] = measure(code).values()
    return figures


def compare(kernel: Kernel, folder: Path) -> Row:
    output, log = folder / "out.s", folder / "log.json"
    flags = [f"-mcpu={kernel.cpu}", f"--lds-bytes={kernel.lds_bytes}", f"--json={log}"]
    cost = cost_of([*MIRTOOLS, "compile", kernel.path, *flags, "-o", output])
    parts = json.loads(log.read_text())["files"][0]["seconds"]
    seconds = Counter({**parts, "start-up and the rest": cost.wall - sum(parts.values())})

    texts = {"mirtools": output.read_bytes()}
    for column, passes in (("llc", []), ("mended", [Idle()])):
        options = CompileOptions(cpu=kernel.cpu, passes=passes, check=False)
        texts[column] = compile_file(kernel.path, options).output
    for column, scheduler in (("Triton", "default"), ("Triton coexec", "coexec")):
        packed = TRITON[kernel.cpu] / f"{kernel.path.stem}.{scheduler}.s.gz"
        texts[column] = gzip.decompress(packed.read_bytes())
    code = {column: figures_of(text, kernel) for column, text in texts.items()}

    ours = read_launched(texts["mirtools"].decode(), kernel.name, kernel.cpu, kernel.lds_bytes)
    loops = model_function(ours.module.functions[0], ours.target).loops
    slowest = max(loops, key=lambda loop: loop.clocks)
    distance = sum(loop.clocks for loop in loops) / sum(loop.limit for loop in loops)
    time_over_llc = cost.cpu / straight_llc_cost(kernel).cpu
    return Row(kernel, code, distance, slowest.limit_by, time_over_llc, cost.megabytes, seconds)


def cells(row: Row) -> list[object]:
    mended, ours = row.code["mended"], row.code["mirtools"]
    return [
        row.kernel.name,
        f"{mended.loop_clocks} ({mended.waves_per_simd})",
        f"{ours.loop_clocks} ({ours.waves_per_simd})",
        row.ratio("mirtools"),
        f"{mended.matrix_efficiency:.0%} to {ours.matrix_efficiency:.0%}",
        f"{row.distance:.2f} ({row.limit})",
        f"{row.time_over_llc:.1f}",
    ]


def spread(values: Sequence[float]) -> list[str]:
    return [f"{value:.3f}" for value in (geometric_mean(values), min(values), max(values))]


def print_summary(title: str, rows: Sequence[Row]) -> None:
    columns = ("llc", "Triton", "Triton coexec", "mirtools")
    lines = {f"{column} / mended": [row.ratio(column) for row in rows] for column in columns}
    lines["the same, with memory twice as slow"] = [row.ratio("mirtools", True) for row in rows]
    lines["mirtools / limit"] = [row.distance for row in rows]
    lines["CPU time / llc's"] = [row.time_over_llc for row in rows]
    lines["peak MB"] = [row.megabytes for row in rows]
    table = ([name, *spread(values)] for name, values in lines.items())
    print_table([title, "geometric mean", "least", "most"], table)


def main() -> None:
    chosen = kernels(argument_parser(__doc__).parse_args().patterns)
    rows: list[Row] = []

    def measured(kernel: Kernel) -> list[object]:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(compare(kernel, Path(folder)))
        return cells(rows[-1])

    headings = ["Kernel", "Mended", "mirtools", "Ratio", "Matrix efficiency", "Over its limit"]
    print_table([*headings, "CPU time / llc's"], map(measured, chosen))
    for cpu in dict.fromkeys(kernel.cpu for kernel in chosen):
        print_summary(cpu, [row for row in rows if row.kernel.cpu == cpu])
    print_summary("all", rows)
    seconds = sum((row.seconds for row in rows), Counter[str]())
    shares = [[name, f"{part / seconds.total():.0%}"] for name, part in seconds.most_common()]
    print_table(["Part", "Share of the time"], shares)


if __name__ == "__main__":
    main()
