"""The default pipeline on the corpus, beside llc and Triton: modelled loop cycles, and its cost."""

import gzip
import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

from common import (
    CORPUS,
    MIRTOOLS,
    Kernel,
    argument_parser,
    cost_of,
    kernels,
    llc_command,
    output_of,
    print_table,
    straight_llc_cost,
)

from mirtools import CompileOptions, compile_file, compile_text
from mirtools.analysis.cycles import model_function
from mirtools.driver.measure import Figures, measure
from mirtools.target.assembly import parse_assembly

TRITON = {"gfx1250": CORPUS / "simulated", "gfx950": CORPUS / "triton-gfx950"}
COLUMNS = ["llc", "no edit", "Triton", "Triton coexec", "mirtools", "at its occupancy"]
PASSES = {
    "gfx1250": [
        "amdgpu-lower-vgpr-encoding",
        "si-materialize-wmma-scale",
        "coexec-scheduler",
        "amdgpu-vgpr-recolor",
    ],
    "gfx950": ["coexec-scheduler", "amdgpu-unpack-mfma-shadow"],
}


def figures_of(assembly: str | bytes, cpu: str) -> Figures:
    text = assembly if isinstance(assembly, str) else assembly.decode()
    [figures] = measure(parse_assembly(text, "<assembly>", cpu)).values()
    return figures


def compare(kernel: Kernel) -> tuple[dict[str, Figures], int]:
    """The figures of each column, and the lower bound for our instructions."""
    cpu = kernel.cpu
    row = {"llc": figures_of(output_of(llc_command(cpu, kernel.path, "-o", "-")), cpu)}
    stop = CompileOptions(cpu=cpu, passes=[], stop_before="machine-scheduler", filetype="mir")
    resume = CompileOptions(cpu=cpu, passes=[], start_before="machine-scheduler")
    resumed = compile_text(compile_file(kernel.path, stop).output.decode(), resume)
    row["no edit"] = figures_of(resumed.output, cpu)
    for column, scheduler in (("Triton", "default"), ("Triton coexec", "coexec")):
        packed = (TRITON[cpu] / f"{kernel.path.stem}.{scheduler}.s.gz").read_bytes()
        row[column] = figures_of(gzip.decompress(packed), cpu)

    ours = compile_file(kernel.path, CompileOptions(cpu=cpu))
    row["mirtools"] = row["at its occupancy"] = ours.functions[0].after
    if (waves := row["Triton coexec"].occupancy) < row["llc"].occupancy:
        allowed = CompileOptions(cpu=cpu, pass_options={"coexec-scheduler-occupancy": waves})
        row["at its occupancy"] = compile_file(kernel.path, allowed).functions[0].after
    code = parse_assembly(ours.output.decode(), "<assembly>", cpu)
    timing = model_function(code.module.functions[0], code.target, final=True)
    return row, sum(loop.bound for loop in timing.loops)


def contributions(kernel: Kernel) -> list[int]:
    """Modelled loop cycles as the passes are added one by one, with no guard."""
    names = PASSES[kernel.cpu]
    lists = [names[: count + 1] for count in range(len(names))]
    options = [CompileOptions(cpu=kernel.cpu, passes=passes, check=False) for passes in lists]
    outputs = [compile_file(kernel.path, item).output for item in options]
    return [figures_of(output, kernel.cpu).loop_cycles for output in outputs]


def print_cycles(chosen: list[Kernel], pool: ProcessPoolExecutor, with_passes: bool) -> None:
    rows, bounds = zip(*pool.map(compare, chosen), strict=True)
    print_table(
        ["modelled loop cycles (waves)", *COLUMNS, "bound"],
        (
            [kernel.path.stem, *(_cell(row[column], row["llc"], column) for column in COLUMNS), low]
            for kernel, row, low in zip(chosen, rows, bounds, strict=True)
        ),
    )
    cycles = {column: [row[column].loop_cycles for row in rows] for column in COLUMNS}
    ratios = [[f"{c} / llc", *_spread(cycles[c], cycles["llc"])] for c in COLUMNS[1:]]
    for title, ours, theirs in (
        ("at its occupancy / Triton coexec", cycles["at its occupancy"], cycles["Triton coexec"]),
        ("mirtools / bound", cycles["mirtools"], bounds),
    ):
        ratios.append([title, *_spread(ours, theirs)])
    if with_passes:
        steps = zip(*pool.map(contributions, chosen), strict=True)
        for name, step in zip(PASSES[chosen[0].cpu], steps, strict=True):
            ratios.append([f"up to {name} / llc", *_spread(step, cycles["llc"])])
    print_table([chosen[0].cpu, "geometric mean", "best", "worst"], ratios)


def _cell(figures: Figures, reference: Figures, column: str) -> str:
    shows_waves = column == "llc" or figures.occupancy != reference.occupancy
    return f"{figures.loop_cycles}" + f" ({figures.occupancy})" * shows_waves


def _spread(ours: Sequence[int], theirs: Sequence[int]) -> list[str]:
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    return [f"{ratio:.3f}" for ratio in (geometric_mean(ratios), min(ratios), max(ratios))]


def print_costs(chosen: list[Kernel]) -> None:
    ratios, megabytes, seconds = [], [], Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.json")
        for kernel in chosen:
            flags = [f"-mcpu={kernel.cpu}", "-o", f"{folder}/out.s", f"--json={log}"]
            cost = cost_of([*MIRTOOLS, "compile", kernel.path, *flags])
            ratios.append(cost.wall / straight_llc_cost(kernel).wall)
            megabytes.append(cost.megabytes)
            parts = json.loads(log.read_text())["files"][0]["seconds"]
            seconds.update({**parts, "start-up and MIR text": cost.wall - sum(parts.values())})
    print_table(
        ["default compile", "geometric mean", "least", "most"],
        [
            [title, geometric_mean(values), min(values), max(values)]
            for title, values in (("time / straight llc", ratios), ("peak MB", megabytes))
        ],
    )
    shares = [[name, f"{part / seconds.total():.0%}"] for name, part in seconds.most_common()]
    print_table([f"where {seconds.total():.0f} s went", "share"], shares)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=("cycles", "cost"), help="leave out the other tables")
    arguments = parser.parse_args()
    chosen = kernels(arguments.patterns)
    if arguments.only != "cost":
        with ProcessPoolExecutor() as pool:
            for cpu in dict.fromkeys(kernel.cpu for kernel in chosen):
                own = [kernel for kernel in chosen if kernel.cpu == cpu]
                print_cycles(own, pool, with_passes=arguments.only is None)
    if arguments.only != "cycles":
        print_costs(chosen)


if __name__ == "__main__":
    main()
