"""Strip LLVM's code of its waits and nops, lower it again, and count them on both sides.

LLVM's count is taken after mending, which adds only what its code lacks. The last column names
the rules that ask for that.
"""

import gzip
from collections import Counter
from typing import NamedTuple

from common import CORPUS, Kernel, argument_parser, kernels, llc_command, output_of, print_table

from mirtools.check.lint import lint_code
from mirtools.mir import MachineFunction
from mirtools.passes.lower import lift, lower, mend
from mirtools.target import Target
from mirtools.target.assembly import parse_assembly

KINDS = ("memory waits", "register waits", "nop states")
_REGISTER_WAITS = ("S_WAITCNT_DEPCTR", "S_WAIT_XCNT")


class Counts(NamedTuple):
    written: Counter[str]
    mended: Counter[str]
    lowered: Counter[str]
    rules: list[str]


def padding(function: MachineFunction, target: Target) -> Counter[str]:
    counts: Counter[str] = Counter()
    for instr in function.walk():
        if instr.opcode in ("S_NOP", "V_NOP_e32"):
            counts["nop states"] += (target.desc(instr).imm(instr, "simm16") or 0) + 1
        elif instr.opcode.startswith("S_WAIT"):
            counts[KINDS[instr.opcode in _REGISTER_WAITS]] += 1
    return counts


def relower(text: str) -> Counts:
    code = parse_assembly(text)
    [written], target = code.module.functions, code.target
    mended, lowered = written.clone(), written.clone()
    mend(mended, target)
    lift(lowered, target)
    lower(lowered, target)
    rules = sorted({finding.rule for finding in lint_code(code)})
    before, safe, after = (padding(item, target) for item in (written, mended, lowered))
    return Counts(before, safe, after, rules)


def assembly_of(kernel: Kernel, compiler: str) -> str:
    if compiler == "llc":
        return output_of(llc_command(kernel.cpu, kernel.path, "-o", "-"))
    folder = "simulated" if kernel.cpu == "gfx1250" else "triton-gfx950"
    path = CORPUS / folder / f"{kernel.path.stem}.default.s.gz"
    return gzip.decompress(path.read_bytes()).decode()


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--compiler", choices=("llc", "triton"), default="llc")
    arguments = parser.parse_args()
    results = {
        kernel.name: relower(assembly_of(kernel, arguments.compiler))
        for kernel in kernels(arguments.patterns)
    }
    for cpu in sorted({name.partition("/")[0] for name in results}):
        own = [counts for name, counts in results.items() if name.startswith(cpu + "/")]
        sums = [sum((counts[side] for counts in own), Counter()) for side in range(3)]
        results[f"all {len(own)} for {cpu}"] = Counts(*sums, [])
    print("Each cell: as written, mended, and lowered again.\n")
    print_table(
        ["Kernel", *KINDS, "Rules that LLVM's code breaks"],
        (
            [
                name,
                *(" ".join(str(side[kind]) for side in row[:3]) for kind in KINDS),
                " ".join(row.rules),
            ]
            for name, row in results.items()
        ),
    )


if __name__ == "__main__":
    main()
