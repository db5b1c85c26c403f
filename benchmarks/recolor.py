"""What recolouring gains and costs on the gfx1250 kernels that use more than 256 VGPRs.

Pairs of figures are "llc > recoloured", both counted in final assembly. The pass is given llc's
assembly, and the seconds are the CPU time from that text to ours, with the proof and lint.
"""

import time
from collections.abc import Sequence
from typing import NamedTuple

from common import (
    argument_parser,
    kernels,
    llc_command,
    output_of,
    print_table,
)

from mirtools import Analyses, CompileOptions
from mirtools.driver.assembly import compile_assembly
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
    )


def total(counts: Sequence[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def pairs(before: Counts, after: Counts) -> list[str]:
    return [f"{old} > {new}" for old, new in zip(before, after, strict=True)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--effort", type=int, default=1, help="rounds of search")
    arguments = parser.parse_args()
    options = CompileOptions(passes=[RECOLOR], pass_options={f"{RECOLOR}-effort": arguments.effort})
    rows: list[list[object]] = []
    spill_free = []
    for kernel in (item for item in kernels(arguments.patterns) if item.cpu == "gfx1250"):
        assembly = output_of(llc_command(kernel.cpu, kernel.path, "-o", "-"))
        if (before := count(assembly)).vgprs <= GROUP_SIZE:
            continue
        started = time.process_time()
        output = compile_assembly(assembly, options).output.decode()
        seconds = time.process_time() - started
        after = count(output)
        rows.append([kernel.path.stem, *pairs(before, after), seconds])
        spill_free += [] if before.spills else [(before, after)]
    if spill_free:
        before, after = (total(side) for side in zip(*spill_free, strict=True))
        rows.append([f"the {len(spill_free)} without spills", *pairs(before, after), ""])
    print_table(["kernel", *Counts._fields, "seconds"], rows)


if __name__ == "__main__":
    main()
