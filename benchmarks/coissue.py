"""What copying WMMA scales (gfx1250) and unpacking (gfx950) leave in final assembly, and cost.

Every compile runs llc's verifier and the checker. Cycles are modelled. The cost is the pass's own
time, without reading, writing and checking, over the CPU time of one straight llc run.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from common import Kernel, argument_parser, kernels, print_table, straight_llc_cost

from mirtools.driver.compile import compile_data
from mirtools.driver.measure import Figures, measure
from mirtools.driver.options import CompileOptions
from mirtools.driver.result import CompileResult
from mirtools.target.assembly import parse_assembly

SCALE, UNPACK = "si-materialize-wmma-scale", "amdgpu-unpack-mfma-shadow"
BEFORE_ALLOCATION = "greedy,2"

SGPR_SCALE = re.compile(r"^\tv_wmma_scale\S* (?:[^,\n]+, ){4,5}(?:s[\d\[]|ttmp|vcc)", re.MULTILINE)
PACKED = re.compile(r"v_pk_(add|mul|fma)_f32")


class Outcome(NamedTuple):
    """`left` counts what the pass is meant to remove."""

    assembly: str
    left: int
    figures: Figures
    seconds: float


def packed_in_shadows(assembly: str) -> int:
    """Packed F32 operations among the N - 1 instructions after an N-pass MFMA of their block.

    N comes from the mnemonic, and `s_nop n` counts n + 1: nothing is shared with the pass.
    """
    count = shadow = 0
    for line in assembly.splitlines():
        if re.match(r"\.LBB\w+:|; %bb\.", line):
            shadow = 0
        elif re.match(r"\t[a-z]", line):
            mnemonic, *operands = line.split()
            count += shadow > 0 and PACKED.match(mnemonic) is not None
            shadow -= int(operands[0], 0) + 1 if mnemonic == "s_nop" else 1
            if mnemonic.startswith("v_mfma"):
                shadow = (8 if "32x32" in mnemonic else 4) * (2 if "f8f6f4" in mnemonic else 1) - 1
    return count


def compiled(kernel: Kernel, data: bytes, options: CompileOptions) -> CompileResult:
    options = replace(options, cpu=kernel.cpu, llc_flags=["-verify-machineinstrs"])
    result = compile_data(str(kernel.path), data, options)
    for remark in result.remarks:
        if remark.kind == "warning" and remark.pass_name in (SCALE, UNPACK):
            sys.exit(str(remark))
    return result


def outcome(kernel: Kernel, options: CompileOptions, cut: str = "") -> Outcome:
    """With a `cut`, the passes run at their last stage before it."""
    data = kernel.path.read_bytes()
    if cut:
        result = compiled(kernel, data, replace(options, stop_before=cut, filetype="mir"))
        resume = CompileOptions(language="mir", passes=[], start_before=cut)
        final = compiled(kernel, result.output, resume)
    else:
        result = final = compiled(kernel, data, options)
    assembly = final.output.decode()
    left = len(SGPR_SCALE.findall(assembly)) + packed_in_shadows(assembly)
    (figures,) = measure(parse_assembly(assembly, kernel.name, kernel.cpu)).values()
    seconds = sum(result.seconds.get(name, 0.0) for name in (SCALE, UNPACK))
    return Outcome(assembly, left, figures, seconds)


def scale_outcomes(kernel: Kernel) -> list[Outcome]:
    return [
        outcome(kernel, CompileOptions(passes=[SCALE], pass_options={f"{SCALE}-policy": policy}))
        for policy in ("frequency", "pr")
    ]


def unpack_outcomes(kernel: Kernel) -> list[Outcome]:
    options = CompileOptions(passes=[UNPACK])
    return [
        outcome(kernel, options),
        outcome(kernel, replace(options, pass_options={f"{UNPACK}-last-slot": False})),
        outcome(kernel, options, BEFORE_ALLOCATION),
    ]


def rows(chosen: Sequence[Kernel]) -> Iterator[list[object]]:
    totals = []
    for kernel in chosen:
        plain = outcome(kernel, CompileOptions(passes=[]))
        ours = scale_outcomes(kernel) if kernel.cpu == "gfx1250" else unpack_outcomes(kernel)
        counts = [
            (item.left, item.figures.loop_cycles, item.figures.vgprs, item.figures.spills)
            for item in (plain, *ours)
        ]
        totals.append(counts)
        cost = max(item.seconds for item in ours) / straight_llc_cost(kernel).cpu
        is_same = instructions(ours[0].assembly) == instructions(plain.assembly)
        yield [kernel.name, *cells(counts), "same" if is_same else "changed", cost]
    sums = [tuple(map(sum, zip(*column, strict=True))) for column in zip(*totals, strict=True)]
    yield ["total", *cells(sums), "", ""]


def cells(counts: Sequence[Sequence[int]]) -> list[str]:
    return [" / ".join(map(str, figure)) for figure in zip(*counts, strict=True)]


def instructions(assembly: str) -> list[str]:
    """Without delays and hazard padding, which are our own whenever any pass is given."""
    return re.findall(r"^\t(?!s_delay_alu|v_nop)[a-z][^;\n]*", assembly, re.MULTILINE)


def main() -> None:
    chosen = kernels(argument_parser(__doc__).parse_args().patterns)
    rest = ["modelled loop cycles", "VGPRs", "spills", "code", "cost in llc runs"]
    if scaled := [item for item in chosen if "wmma.scale" in item.path.read_text()]:
        print("llc / policy=frequency / policy=pr\n")
        print_table(["kernel", "WMMAs with an SGPR scale", *rest], rows(scaled))
    if packed := [item for item in chosen if item.cpu == "gfx950"]:
        print("llc / after allocation / the same with last-slot=false / before allocation\n")
        print_table(["kernel", "packed in a shadow", *rest], rows(packed))


if __name__ == "__main__":
    main()
