"""Compare the cycle model with AMD's static simulator on Triton's gfx1250 assembly.

Each file in corpus/simulated states the simulator's cycles for a warm iteration of each loop block.
The model reads the instructions alone. Every third kernel, in name order, was held out of tuning.
"""

import argparse
import gzip
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from mirtools.analysis.cycles import model_function
from mirtools.target.assembly import parse_assembly

SIMULATED = Path(__file__).parent / "corpus" / "simulated"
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


def summary(pairs: list[tuple[Sample, Sample]]) -> str:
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
    return (
        f"{len(errors)} | {statistics.median(errors):.1%} | {ninetieth:.1%} | {max(errors):.1%} | "
        f"{agreed} of {len(clear)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning-only", action="store_true", help="leave out the held-out third")
    parser.add_argument("--each", action="store_true", help="print a line for each file")
    arguments = parser.parse_args()
    groups = {"Tuning": [name for name in kernel_names() if name not in held_out()]}
    if not arguments.tuning_only:
        groups |= {"Held out": held_out(), "All": kernel_names()}
    results = {}
    for kernel in groups.get("All", groups["Tuning"]):
        default, coexec = (measure(kernel, scheduler) for scheduler in SCHEDULERS)
        results[kernel] = default, coexec
        if arguments.each:
            cells = (
                f"{item.simulated:6} {item.modelled:6} {item.error:6.1%}"
                for item in results[kernel]
            )
            print(f"{kernel:38}", *cells)
    print("| Files | Count | Median error | 90th percentile | Worst | Same winner |")
    print("|---|---|---|---|---|---|")
    for title, kernels in groups.items():
        print(f"| {title} | {summary([results[kernel] for kernel in kernels])} |")


if __name__ == "__main__":
    main()
