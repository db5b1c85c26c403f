"""The cost of the default compile as one kernel grows to ten times the largest of the corpus."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from common import MIRTOOLS, Kernel, argument_parser, cost_of, kernels, llc_command, print_table

_KERNEL = re.compile(r"^define .*amdgpu_kernel void @(\w+)\((.*)\) ([^()\n]*)\{$", re.MULTILINE)


def repeated(ir: str, times: int) -> str:
    """A kernel that runs the body of another several times. llc inlines each call."""
    match = _KERNEL.search(ir)
    assert match, "the kernel has an unusual signature"
    parameters = match[2]
    body = f"define internal void @body({parameters}) alwaysinline convergent {{"
    calls = f"  call void @body({parameters})\n" * times
    return f"{ir.replace(match[0], body)}\n{match[0]}\n{calls}  ret void\n}}\n"


def rows(kernel: Kernel, sizes: list[int]) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernel.ll")
        for times in sizes:
            source.write_text(repeated(kernel.path.read_text(), times))
            llc = cost_of(llc_command(kernel.cpu, source, "-o", "-"))
            ours = cost_of([*MIRTOOLS, "compile", f"-mcpu={kernel.cpu}", source])
            yield [times, llc.wall, ours.wall, ours.wall / times, round(ours.megabytes)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 3, 10])
    arguments = parser.parse_args()
    kernel = max(kernels(arguments.patterns), key=lambda item: item.path.stat().st_size)
    headings = [f"copies of {kernel.name}", "llc, s", "mirtools, s", "per copy, s", "peak MB"]
    print_table(headings, rows(kernel, arguments.sizes))


if __name__ == "__main__":
    main()
