"""Lint llc's assembly, Triton's and ours, and disassemble the objects with llvm-objdump.

An instruction is misread if the VGPRs that llvm-objdump finds in the object differ from those
that the assembly states. That comparison is of text alone, and shares no code with lint.
"""

import gzip
import re
import sys
import tempfile
from collections import Counter
from itertools import chain, zip_longest
from pathlib import Path

from common import (
    CORPUS,
    MIRTOOLS,
    Kernel,
    argument_parser,
    kernels,
    llc_command,
    output_of,
    print_table,
)

from mirtools.check.lint import lint_code
from mirtools.llvm.toolchain import find_toolchain
from mirtools.target.assembly import parse_assembly

MISREAD = "a VGPR that llvm-objdump reads differently"
INSTRUCTION = re.compile(r"^\s+([a-z]\w+) (.*?)(?:;|// |$)", re.MULTILINE)
# A VGPR, or the comment that gives its full number.
VGPR = re.compile(r"\b(v\d+|v\[\d+:\d+\])(?:\.[lh])?(?: ?/\*(v\d+|v\[\d+:\d+\])(?:\.[lh])?\*/)?")


def vgpr_operands(listing: str) -> list[tuple[str, list[str]]]:
    """The mnemonic and the full VGPRs of each instruction that has any."""
    found = [
        (mnemonic, [full or encoded for encoded, full in VGPR.findall(operands)])
        for mnemonic, operands in INSTRUCTION.findall(listing.partition(".amdgpu_metadata")[0])
    ]
    return [item for item in found if item[1]]


def misread(assembly: str, code_object: Path) -> int:
    listing = output_of([find_toolchain().tool("llvm-objdump"), "-d", code_object])
    meant = vgpr_operands(assembly)
    assert meant
    return sum(one != other for one, other in zip_longest(meant, vgpr_operands(listing)))


def errors(assembly: str) -> Counter[str]:
    """How many errors each rule finds."""
    findings = lint_code(parse_assembly(assembly))
    return Counter(finding.rule for finding in findings if finding.severity == "error")


def by_llc(kernel: Kernel, folder: Path) -> tuple[str, Path]:
    output_of(llc_command(kernel.cpu, kernel.path, "-filetype=obj", "-o", folder / "llc.o"))
    return output_of(llc_command(kernel.cpu, kernel.path, "-o", "-")), folder / "llc.o"


def by_mirtools(kernel: Kernel, folder: Path, *flags: str) -> tuple[str, Path]:
    assembly, code_object = folder / "ours.s", folder / "ours.o"
    output_of([*MIRTOOLS, "compile", kernel.path, f"-mcpu={kernel.cpu}", *flags, "-o", assembly])
    assembler = [find_toolchain().tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-filetype=obj"]
    output_of([*assembler, f"-mcpu={kernel.cpu}", assembly, "-o", code_object])
    return assembly.read_text(), code_object


def by_triton(kernel: Kernel) -> list[str]:
    folder = "simulated" if kernel.cpu == "gfx1250" else "triton-gfx950"
    paths = sorted((CORPUS / folder).glob(f"{kernel.path.stem}.*.s.gz"))
    return [gzip.decompress(path.read_bytes()).decode() for path in paths]


def measure(kernel: Kernel, flags: list[str]) -> list[Counter[str]]:
    """The errors by rule, and the instructions misread: of llc, of Triton and of ours."""
    with tempfile.TemporaryDirectory() as folder:
        built = by_llc(kernel, Path(folder)), by_mirtools(kernel, Path(folder), *flags)
        theirs, ours = (errors(item[0]) + Counter({MISREAD: misread(*item)}) for item in built)
    return [theirs, sum(map(errors, by_triton(kernel)), Counter()), ours]


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--passes", help="as for compile (default: its default pipeline)")
    arguments = parser.parse_args()
    flags = [f"-passes={arguments.passes}"] if arguments.passes else []
    results = []

    def rows():
        for kernel in kernels(arguments.patterns):
            results.append(measure(kernel, flags))
            yield kernel.name, *(found.total() for found in results[-1])

    compilers = ["llc", "Triton 3.9", "mirtools"]
    print_table(["errors", *compilers], rows())
    columns = [Counter(chain(*column)) for column in zip(*results, strict=True)]
    kinds = sorted(set(chain(*columns)))
    print_table(["kernels with", *compilers], ([k, *(own[k] for own in columns)] for k in kinds))
    return int(any(columns[1:]))


if __name__ == "__main__":
    sys.exit(main())
