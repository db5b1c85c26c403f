"""Count `s_set_vgpr_msb` in the final assembly of the gfx1250 kernels, as total / in loops.

llc: a straight run. lowering: our lowering of llc's allocation. resumed: that, after stopping
before allocation with no edit. affinity and recolor: each pass with our lowering.
Every result of ours must be proved, lint-clean and clean under llc's verifier.
"""

import sys
from typing import NamedTuple

from common import Kernel, argument_parser, kernels, llc_command, output_of, print_table

from mirtools import Analyses, CompileOptions, compile_file
from mirtools.target.assembly import parse_assembly
from mirtools.target.msb import GROUP_SIZE, SWITCH

AFFINITY = "amdgpu-vgpr-msb-affinity"
# The pass and the options behind each column.
COLUMNS: dict[str, tuple[str, dict[str, bool]]] = {
    "lowering": ("amdgpu-lower-vgpr-encoding", {}),
    "resumed": (AFFINITY, {AFFINITY: False}),
    "affinity": (AFFINITY, {}),
    "recolor": ("amdgpu-vgpr-recolor", {}),
}


class Count(NamedTuple):
    total: int
    in_loops: int

    def __str__(self) -> str:
        return f"{self.total} / {self.in_loops}"


class Row(NamedTuple):
    name: str
    counts: list[Count]
    is_large: bool  # over 256 VGPRs in llc's hands, with no spill
    has_plan: bool


def count(assembly: str) -> Count:
    code = parse_assembly(assembly, "<assembly>", "gfx1250")
    total = in_loops = 0
    for function in code.module.functions:
        loops = Analyses.of(function, code.target).loops
        for block in function.blocks:
            switches = sum(instr.opcode == SWITCH for instr in block.walk())
            total += switches
            in_loops += switches if loops.depth(block.number) else 0
    return Count(total, in_loops)


def measure(kernel: Kernel, columns: list[str]) -> Row:
    straight = output_of(llc_command(kernel.cpu, kernel.path, "-o", "-"))
    counts, has_plan = [count(straight)], False
    for name, settings in map(COLUMNS.__getitem__, columns):
        options = CompileOptions(
            cpu=kernel.cpu,
            passes=[name],
            pass_options=settings,
            llc_flags=["-verify-machineinstrs"],
        )
        result = compile_file(kernel.path, options)
        for remark in result.remarks:
            if remark.kind == "warning" and remark.pass_name != "llc":
                sys.exit(f"{kernel.name}: {remark}")
            has_plan |= (remark.kind, remark.pass_name) == ("applied", AFFINITY)
        counts.append(count(result.output.decode()))
    resources = parse_assembly(straight, "<assembly>", kernel.cpu).resources.values()
    is_large = any((item.vgprs or 0) > GROUP_SIZE and not item.vgpr_spills for item in resources)
    return Row(kernel.path.stem, counts, is_large, has_plan)


def totals(title: str, rows: list[Row]) -> list[object]:
    columns = zip(*(row.counts for row in rows), strict=True)
    sums = [Count(*map(sum, zip(*column, strict=True))) for column in columns]
    return [f"{title} ({len(rows)})", *sums]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", action="append", choices=COLUMNS, help="measure just this column")
    arguments = parser.parse_args()
    columns = arguments.only or list(COLUMNS)
    rows = [measure(item, columns) for item in kernels(arguments.patterns) if item.cpu == "gfx1250"]
    headings = ["kernel", "llc", *columns]
    print_table(headings, ([row.name + "*" * row.has_plan, *row.counts] for row in rows))
    selections = {
        "all": rows,
        "over 256 VGPRs, no spill": [row for row in rows if row.is_large],
        "* with an affinity plan": [row for row in rows if row.has_plan],
    }
    print_table(headings, (totals(title, chosen) for title, chosen in selections.items() if chosen))


if __name__ == "__main__":
    main()
