"""Compare the cycle model with loops that others timed on hardware, and state every miss.

The folder holds `loops.tsv`, with a row for each measurement, and the assembly in `loops/`.
"""

import csv
import itertools
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from common import argument_parser, print_table

from mirtools.analysis.cycles import model_function
from mirtools.target.assembly import read_code

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "measured"
# The prefix of each family of loops, and the error above which a loop counts as a miss.
FAMILIES = {"gluon": 0.08, "mb": 0.10, "att": 0.15, "align": 0.08}
# Schedules of one kernel. Of `mi455` only the ratio is known.
SAME_WORK = (
    "gluon_v5_.*",
    "align_.*",
    "mi455_gemm_.*",
    "mb5_p(1w1d|4w4d)",
    "mb5_p(1w1dv|4w4dv)",
)
CLEAR_MARGIN = 1.03


class Sample(NamedTuple):
    loop: str
    waves: int
    measured: float
    modelled: int

    @property
    def error(self) -> float:
        return self.modelled / self.measured - 1


def measure(folder: Path, patterns: list[str]) -> list[Sample]:
    samples = []
    with (folder / "loops.tsv").open(newline="") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if any(pattern in row["loop"] for pattern in patterns or [""]):
                code = read_code(folder / "loops" / f"{row['loop']}.s", row["cpu"])
                timing = model_function(
                    code.module.functions[0],
                    code.target,
                    waves_per_simd=int(row["waves_per_simd"]),
                    waves_per_workgroup=int(row["waves_per_workgroup"]),
                )
                clocks = max(loop.clocks for loop in timing.loops)
                samples.append(
                    Sample(row["loop"], timing.waves_per_simd, float(row["clocks"]), clocks)
                )
    return samples


def family(samples: list[Sample], prefix: str) -> list[Sample]:
    return [sample for sample in samples if sample.loop.startswith(prefix)]


def clear_pairs(samples: list[Sample]) -> list[tuple[Sample, Sample]]:
    """The faster and the slower schedule, wherever hardware tells two apart."""
    return [
        (fast, slow)
        for pattern in SAME_WORK
        for fast, slow in itertools.permutations(samples, 2)
        if re.fullmatch(pattern, fast.loop) and re.fullmatch(pattern, slow.loop)
        if fast.waves == slow.waves and slow.measured > CLEAR_MARGIN * fast.measured
    ]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--folder", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--each", action="store_true", help="print every loop, not only misses")
    arguments = parser.parse_args()
    samples = measure(arguments.folder, arguments.patterns)
    summary, listed = [], []
    for prefix, tolerance in FAMILIES.items():
        if members := family(samples, prefix):
            errors = [abs(sample.error) for sample in members]
            misses = [sample for sample in members if abs(sample.error) > tolerance]
            spread = f"{statistics.median(errors):.1%}", f"{max(errors):.1%}"
            summary.append([prefix, len(members), *spread, f"{len(misses)} over {tolerance:.0%}"])
            listed += members if arguments.each else misses
    print_table(["family", "loops", "median error", "worst", "misses"], summary)
    print_table(
        ["loop", "waves", "measured", "modelled", "error"],
        ([*sample, f"{sample.error:+.1%}"] for sample in listed),
    )
    print_table(
        ["faster", "slower", "waves", "measured", "modelled", "same order"],
        (
            [
                fast.loop,
                slow.loop,
                fast.waves,
                f"{fast.measured / slow.measured:.3f}",
                f"{fast.modelled / slow.modelled:.3f}",
                "yes" if fast.modelled < slow.modelled else "NO",
            ]
            for fast, slow in clear_pairs(samples)
        ),
    )


if __name__ == "__main__":
    main()
