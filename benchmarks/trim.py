"""What the passes that trim loops take out of llc's assembly, before any scheduling.

Each figure is "llc > with the passes", counted in the innermost loops of the printed text, without
waits, nops, delays and switches. A VOPD counts as two. Every rewrite is proved.
"""

import re
import sys
import time
from typing import NamedTuple

from common import argument_parser, kernels, llc_command, output_of, print_table

from mirtools import Analyses, CompileOptions, Reg
from mirtools.driver.assembly import compile_assembly
from mirtools.passes.lower import lift
from mirtools.target.assembly import parse_assembly

PASSES = ["coalesce-copies", "promote-spills", "fold-shifts", "hoist-invariants"]
COPY = re.compile(r"V_ACCVGPR_|[VS]_MOV_B(32|64)(_e32)?$")


class Counts(NamedTuple):
    instructions: int
    copies: int
    spills: int


def count(assembly: str) -> Counts:
    code = parse_assembly(assembly)
    (function,) = code.module.functions
    lift(function, code.target)
    loops = Analyses.of(function, code.target).loops
    outer = {loop.parent for loop in loops}
    blocks = [
        function.block(number) for loop in loops if loop not in outer for number in loop.blocks
    ]
    looping = [i for block in blocks for i in block if "Meta" not in code.target.desc(i).flags]
    return Counts(
        sum(not instr.opcode.startswith(("S_WAIT", "S_NOP", "V_NOP")) for instr in looping),
        sum(bool(COPY.match(i.opcode)) and type(i.operands[1]) is Reg for i in looping),
        sum(instr.opcode.startswith("SCRATCH_") for instr in looping),
    )


def main() -> None:
    rows: list[list[object]] = []
    totals: dict[str, list[int]] = {}
    for kernel in kernels(argument_parser(__doc__).parse_args().patterns):
        before = output_of(llc_command(kernel.cpu, kernel.path, "-o", "-"))
        started = time.process_time()
        options = CompileOptions(passes=[f"amdgpu-{name}" for name in PASSES])
        result = compile_assembly(before, options)
        seconds = time.process_time() - started
        for remark in result.remarks:
            if "rewrite dropped" in remark.message:
                sys.exit(f"{kernel.name}: {remark}")
        both = [*count(before), *count(result.output.decode())]
        totals[kernel.cpu] = [
            a + b for a, b in zip(both, totals.get(kernel.cpu, [0] * 6), strict=True)
        ]
        rows.append([kernel.name, *cells(both), seconds])
    rows += ([f"all of {cpu}", *cells(total), ""] for cpu, total in totals.items())
    print_table(["kernel", *Counts._fields, "CPU seconds, with the proof"], rows)


def cells(both: list[int]) -> list[str]:
    return [f"{old} > {new}" for old, new in zip(both[:3], both[3:], strict=True)]


if __name__ == "__main__":
    main()
