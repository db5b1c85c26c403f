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
)

ROUNDS = 5


def measure(kernel: Kernel, folder: Path) -> tuple[str, int, float, float, float]:
    assembly = folder / "kernel.s"
    output_of(llc_command(kernel.cpu, kernel.path, "-o", assembly))
    report = [*MIRTOOLS, "report", str(assembly)]
    commands = [
        llc_command(kernel.cpu, kernel.path, "-o", "-"),
        report,
        [*report, "--html", str(folder / "page.html")],
    ]
    # In turn, so that a busy moment slows all three alike.
    rounds = [[cost_of(command) for command in commands] for _ in range(ROUNDS)]
    llc, table, page = (min(cost.cpu for cost in costs) for costs in zip(*rounds, strict=True))
    return kernel.name, round(1000 * llc), table / llc, page / llc, rounds[-1][-1].megabytes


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
