"""Compare one wave's cycles with AMD's static simulator, on Triton's expert-mode gfx1250 kernels.

Each file in corpus/simulated states the simulator's cycles for a warm iteration of each loop block.
The model reads the instructions alone. Outside expert mode hardware contradicts the simulator, so
those kernels are left out.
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
    without_copy_waits: int

    @property
    def error(self) -> float:
        return abs(self.modelled / self.simulated - 1)

    @property
    def error_without_copy_waits(self) -> float:
        return abs(self.without_copy_waits / self.simulated - 1)


def read(kernel: str, scheduler: str) -> str:
    return gzip.decompress((SIMULATED / f"{kernel}.{scheduler}.s.gz").read_bytes()).decode()


def measure(text: str) -> Sample:
    simulated = sum(map(int, re.findall(r"Block \(loop\): Cold=\d+cyc Warm=(\d+)", text)))
    code = parse_assembly(text, "kernel.s", "gfx1250")
    timing = model_function(code.module.functions[0], code.target, waves_per_simd=1)
    exposure = sum(loop.copy_exposure for loop in timing.loops)
    return Sample(simulated, timing.loop_cycles, timing.loop_cycles - exposure)


def measure_all(patterns: list[str]) -> dict[str, list[Sample]]:
    """A sample for each scheduler, by kernel."""
    names = sorted({path.name.partition(".")[0] for path in SIMULATED.glob("*.s.gz")})
    return {
        name: [measure(read(name, scheduler)) for scheduler in SCHEDULERS]
        for name in names
        if any(pattern in f"gfx1250/{name}" for pattern in patterns or [""])
        if "SCHED_MODE" in read(name, SCHEDULERS[0])
    }


def summary(pairs: list[list[tuple[int, int]]]) -> list[object]:
    """Each pair has the simulated and the modelled cycles of two schedules."""
    errors = [abs(modelled / simulated - 1) for pair in pairs for simulated, modelled in pair]
    clear = [(fast, slow) for fast, slow in map(sorted, pairs) if slow[0] > CLEAR_MARGIN * fast[0]]
    agreed = sum(fast[1] < slow[1] for fast, slow in clear)
    ninetieth = statistics.quantiles(errors, n=10, method="inclusive")[-1]
    spread = statistics.median(errors), ninetieth, max(errors)
    return [len(errors), *(f"{error:.1%}" for error in spread), f"{agreed} of {len(clear)}"]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--each", action="store_true", help="print a line for each file")
    arguments = parser.parse_args()
    results = measure_all(arguments.patterns)
    if arguments.each:
        print_table(
            ["file", "simulated", "modelled", "without copy waits", "error"],
            (
                [f"{kernel}.{scheduler}", *sample, f"{sample.error:.1%}"]
                for kernel, pair in results.items()
                for scheduler, sample in zip(SCHEDULERS, pair, strict=True)
            ),
        )
    charged = [[(s.simulated, s.modelled) for s in pair] for pair in results.values()]
    free = [[(s.simulated, s.without_copy_waits) for s in pair] for pair in results.values()]
    print_table(
        ["copy waits", "files", "median error", "90th percentile", "worst", "same winner"],
        [["charged", *summary(charged)], ["left out", *summary(free)]],
    )


if __name__ == "__main__":
    main()
