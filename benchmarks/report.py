"""The CPU time of `mirtools report` on llc's assembly, in straight llc runs of the same kernel."""

import os
import statistics
import tempfile
from pathlib import Path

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

REPEATS = 3


def measure(kernel: Kernel, folder: Path) -> tuple[str, int, float, float, float]:
    assembly = folder / "kernel.s"
    output_of(llc_command(kernel.cpu, kernel.path, "-o", assembly))
    llc = straight_llc_cost(kernel, REPEATS).cpu
    table = cost_of([*MIRTOOLS, "report", assembly], REPEATS)
    page = cost_of([*MIRTOOLS, "report", assembly, "--html", folder / "page.html"], REPEATS)
    return kernel.name, round(1000 * llc), table.cpu / llc, page.cpu / llc, table.megabytes


def main() -> None:
    patterns = argument_parser(__doc__).parse_args().patterns
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, so a checkout is measured with it too.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        rows = [measure(kernel, Path(folder)) for kernel in kernels(patterns)]
    print_table(["kernel", "llc ms", "report / llc", "with --html", "MB"], rows)
    ratios = [[row[2] for row in rows], [row[3] for row in rows]]
    print_table(
        ["", "report / llc", "with --html"],
        [["geometric mean", *map(statistics.geometric_mean, ratios)], ["worst", *map(max, ratios)]],
    )


if __name__ == "__main__":
    main()
