"""Whether the scheduler's gains survive other memory latencies, and which stalls they remove.

Each kernel is compiled once, for the model's latencies. That code and llc's are then modelled with
the latencies halved and doubled, and with waits for asynchronous copies charged.
"""

from collections import Counter
from statistics import geometric_mean
from typing import NamedTuple

from common import Kernel, argument_parser, kernels, llc_command, output_of, print_table

from mirtools import CompileOptions, compile_file
from mirtools.analysis.cycles import FunctionTiming, model_function
from mirtools.target.assembly import parse_assembly

# The scale of memory latencies, and whether waits for copies are charged.
MODELS = {
    "as modelled": (1.0, False),
    "latencies halved": (0.5, False),
    "latencies doubled": (2.0, False),
    "copy waits charged": (1.0, True),
}
LARGEST = 5
SMALLEST_SHARE = 0.05  # of the gain, for a cause to be named


class Result(NamedTuple):
    """The timings of llc's code and of ours, under each of MODELS."""

    kernel: Kernel
    before: list[FunctionTiming]
    after: list[FunctionTiming]

    @property
    def ratios(self) -> list[float]:
        pairs = zip(self.before, self.after, strict=True)
        return [after.loop_cycles / before.loop_cycles for before, after in pairs]

    @property
    def changed_stalls(self) -> str:
        before, after = stalls_of(self.before[0]), stalls_of(self.after[0])
        least = SMALLEST_SHARE * (self.before[0].loop_cycles - self.after[0].loop_cycles)
        causes = sorted(before | after, key=lambda cause: after[cause] - before[cause])
        changed = (cause for cause in causes if abs(after[cause] - before[cause]) > least)
        return ", ".join(f"{cause} {before[cause]} to {after[cause]}" for cause in changed)


def stalls_of(timing: FunctionTiming) -> Counter[str]:
    return sum((Counter(loop.stalls) for loop in timing.loops), Counter())


def timings(assembly: str, cpu: str) -> list[FunctionTiming]:
    code = parse_assembly(assembly, "<assembly>", cpu)
    [function] = code.module.functions
    return [
        model_function(function, code.target, final=True, latency_scale=scale, copy_waits=charged)
        for scale, charged in MODELS.values()
    ]


def measure(kernel: Kernel) -> Result:
    ours = compile_file(kernel.path, CompileOptions(cpu=kernel.cpu)).output.decode()
    theirs = output_of(llc_command(kernel.cpu, kernel.path, "-o", "-"))
    return Result(kernel, timings(theirs, kernel.cpu), timings(ours, kernel.cpu))


def main() -> None:
    results = list(map(measure, kernels(argument_parser(__doc__).parse_args().patterns)))
    rows = []
    for cpu in dict.fromkeys(result.kernel.cpu for result in results):
        ratios = [result.ratios for result in results if result.kernel.cpu == cpu]
        for title, summarise in (("geometric mean", geometric_mean), ("worst", max)):
            columns = zip(*ratios, strict=True)
            rows.append([f"{cpu}, {title}", *(f"{summarise(column):.3f}" for column in columns)])
    print_table(["modelled loop cycles / llc's", *MODELS], rows)
    largest = sorted(results, key=lambda result: result.ratios[0])[:LARGEST]
    print_table(
        ["largest gains", *MODELS, "stall cycles"],
        ([item.kernel.name, *item.ratios, item.changed_stalls] for item in largest),
    )


if __name__ == "__main__":
    main()
