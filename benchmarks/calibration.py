"""Compare the cycle model with AMD's static simulator on Triton's gfx1250 assembly.

Each file in corpus/simulated states the simulator's cycles for a warm iteration of each loop block.
The model reads the instructions alone. Every third kernel, in name order, was held out of tuning.
"""

import gzip
import re
import statistics
from typing import NamedTuple

from common import CORPUS, argument_parser, print_table

from mirtools.analysis.cycles import model_function
from mirtools.target.assembly import parse_assembly

SIMULATED = CORPUS / "simulated"
SCHEDULERS = ("default", "coexec")
CLEAR_MARGIN = 1.05


class Sample(NamedTuple):
    simulated: int
    modelled: int

    @property
    def error(self) -> float:
        return abs(self.modelled / self.simulated - 1)


def kernel_names() -> list[str]:
    return sorted({path.name.partition(".")[0] for path in SIMULATED.glob("*.s.gz")})


def held_out() -> list[str]:
    return kernel_names()[2::3]


def measure(kernel: str, scheduler: str) -> Sample:
    path = SIMULATED / f"{kernel}.{scheduler}.s.gz"
    text = gzip.decompress(path.read_bytes()).decode()
    simulated = sum(map(int, re.findall(r"Block \(loop\): Cold=\d+cyc Warm=(\d+)", text)))
    code = parse_assembly(text, path.name, "gfx1250")
    timings = [model_function(item, code.target, final=True) for item in code.module.functions]
    return Sample(simulated, sum(timing.loop_cycles for timing in timings))


def summary(pairs: list[tuple[Sample, Sample]]) -> list[object]:
    errors = [sample.error for pair in pairs for sample in pair]
    clear = [
        (one, other)
        for one, other in pairs
        if max(one.simulated, other.simulated) > CLEAR_MARGIN * min(one.simulated, other.simulated)
    ]
    agreed = sum(
        (one.simulated - other.simulated) * (one.modelled - other.modelled) > 0
        for one, other in clear
    )
    ninetieth = statistics.quantiles(errors, n=10, method="inclusive")[-1]
    spread = statistics.median(errors), ninetieth, max(errors)
    return [len(errors), *(f"{error:.1%}" for error in spread), f"{agreed} of {len(clear)}"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--each", action="store_true", help="print a line for each file")
    arguments = parser.parse_args()
    results = {
        kernel: (measure(kernel, "default"), measure(kernel, "coexec"))
        for kernel in kernel_names()
        if any(pattern in f"gfx1250/{kernel}" for pattern in arguments.patterns or [""])
    }
    if arguments.each:
        print_table(
            ["file", "simulated", "modelled", "error"],
            (
                [f"{kernel}.{scheduler}", *sample, f"{sample.error:.1%}"]
                for kernel, pair in results.items()
                for scheduler, sample in zip(SCHEDULERS, pair, strict=True)
            ),
        )
    unseen = held_out()
    groups = {
        "tuning": [pair for kernel, pair in results.items() if kernel not in unseen],
        "held out": [pair for kernel, pair in results.items() if kernel in unseen],
        "all": list(results.values()),
    }
    print_table(
        ["files", "count", "median error", "90th percentile", "worst", "same winner"],
        ([title, *summary(pairs)] for title, pairs in groups.items() if pairs),
    )


if __name__ == "__main__":
    main()
