"""What recolouring gains and costs on the gfx1250 kernels that use more than 256 VGPRs.

Pairs of figures are "without the pass > with it", both from the final assembly of `mirtools
compile` with our lowering; cycles are modelled. "x llc" is the CPU time of that whole command,
with its runs of llc, the proof and lint, over that of a straight llc run.
"""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from common import (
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

from mirtools import Analyses, CompileOptions, compile_file
from mirtools.driver.measure import measure
from mirtools.target.assembly import parse_assembly
from mirtools.target.msb import GROUP_SIZE, SWITCH

RECOLOR = "amdgpu-vgpr-recolor"


class Counts(NamedTuple):
    switches: int
    in_loops: int
    vgprs: int
    occupancy: int
    spills: int
    vopd_pairs: int
    instructions: int
    loop_cycles: int


class Row(NamedTuple):
    name: str
    straight: Counts
    without: Counts
    recolored: Counts
    ratio: float
    megabytes: float


def count(assembly: str) -> Counts:
    code = parse_assembly(assembly, "<assembly>", "gfx1250")
    (function,) = code.module.functions
    figures = measure(code)[function.name]
    loops = Analyses.of(function, code.target).loops
    looping = [instr for block in function.blocks if loops.depth(block.number) for instr in block]
    return Counts(
        figures.switches,
        sum(instr.opcode == SWITCH for instr in looping),
        figures.vgprs,
        figures.occupancy,
        figures.spills,
        sum(instr.opcode.startswith("V_DUAL_") for instr in function.walk()),
        figures.instructions,
        figures.loop_cycles,
    )


def run(kernel: Kernel, straight: Counts, effort: int, repeats: int) -> Row:
    lowering = CompileOptions(cpu=kernel.cpu, passes=["amdgpu-lower-vgpr-encoding"])
    without = count(compile_file(kernel.path, lowering).output.decode())
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "kernel.s"
        flags = [f"-mcpu={kernel.cpu}", f"-passes={RECOLOR}", f"-{RECOLOR}-effort={effort}"]
        cost = cost_of([*MIRTOOLS, "compile", kernel.path, *flags, "-o", output], repeats)
        recolored = count(output.read_text())
    ratio = cost.cpu / straight_llc_cost(kernel, repeats).cpu
    return Row(kernel.path.stem, straight, without, recolored, ratio, cost.megabytes)


def total(counts: list[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def pairs(before: Counts, after: Counts) -> list[str]:
    return [f"{old} > {new}" for old, new in zip(before, after, strict=True)]


def summarise(rows: list[Row]) -> None:
    straight = total([row.straight for row in rows])
    without = total([row.without for row in rows])
    recolored = total([row.recolored for row in rows])
    print(f"The {len(rows)} kernels without spills:\n")
    print_table(
        ["", *Counts._fields], [["llc", *straight], ["without", *without], ["with", *recolored]]
    )
    print(
        f"Left of llc's switches: {recolored.switches / straight.switches:.0%}, "
        f"in loops {recolored.in_loops / max(straight.in_loops, 1):.0%}.\n"
        f"Cost: {geometric_mean(row.ratio for row in rows):.1f} x llc (geometric mean), "
        f"at most {max(row.megabytes for row in rows):.0f} MB."
    )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--effort", type=int, default=1, help="rounds of search")
    parser.add_argument("--repeats", type=int, default=2, help="time the least of this many runs")
    arguments = parser.parse_args()
    rows = []
    for kernel in (item for item in kernels(arguments.patterns) if item.cpu == "gfx1250"):
        straight = count(output_of(llc_command(kernel.cpu, kernel.path, "-o", "-")))
        if straight.vgprs > GROUP_SIZE:
            rows.append(run(kernel, straight, arguments.effort, arguments.repeats))
    print_table(
        ["kernel", *Counts._fields, "x llc", "MB"],
        ([r.name, *pairs(r.without, r.recolored), r.ratio, round(r.megabytes)] for r in rows),
    )
    if spill_free := [row for row in rows if not row.straight.spills]:
        summarise(spill_free)
    for name, _, without, recolored, *_ in rows:
        if recolored.switches > without.switches or recolored.in_loops > without.in_loops:
            sys.exit(f"{name} has more switches than without the pass")


if __name__ == "__main__":
    main()
