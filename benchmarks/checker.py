"""The checker: its cost against llc, how that grows, and what it makes of harmful changes."""

import dataclasses
import gc
import random
import statistics
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from functools import cache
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
from mutations import KINDS, WAIT_KINDS, Mutator, renamed, reordered

from mirtools.check.equivalence import check_function
from mirtools.mir import BlockRef, MachineFunction, Module, Operand, Reg, format_mir, parse_mir
from mirtools.passes import Stage
from mirtools.target import Target
from mirtools.target.prepare import prepare

PARTS = ("proofs", "cost", "scaling", "mutations")
MUTATIONS_PER_KERNEL = 55
# Later than this the graph's orders are not legal: it does not know what a wait protects.
LAST_REORDERED = Stage.POST_RA


@cache
def _dump(kernel: Kernel, stage: Stage) -> str:
    return output_of(llc_command(kernel.cpu, kernel.path, stage.stop_flag, "-o", "-"))


def load(kernel: Kernel, stage: Stage) -> tuple[MachineFunction, Target]:
    module = parse_mir(_dump(kernel, stage), kernel.name)
    return module.functions[0], prepare(module, kernel.cpu)


def seconds_to_prove(before: MachineFunction, after: MachineFunction, target: Target) -> float:
    gc.collect()
    started = time.process_time()
    verdict = check_function(before, after, target)
    seconds = time.process_time() - started
    if verdict.status != "proved":
        sys.exit(f"@{before.name} is {verdict.status}: {verdict.reason}")
    return seconds


def proof_rows(selected: list[Kernel]) -> Iterator[list[object]]:
    for stage in Stage:
        counts = Counter[str]()
        for kernel in selected:
            function, target = load(kernel, stage)
            rng = random.Random(kernel.name)
            variants = {"same": load(kernel, stage)[0], "renamed": renamed(function, target, rng)}
            if stage <= LAST_REORDERED:
                variants["reordered"] = reordered(function, target, rng)
            for name, variant in variants.items():
                counts[name] += check_function(function, variant, target).status == "proved"
        yield [stage.title, *(counts.get(name, "-") for name in ("same", "reordered", "renamed"))]


def cost_rows(selected: list[Kernel], folder: Path) -> Iterator[list[object]]:
    """Each function is checked against a reordered and renamed copy, so no work is shared."""
    ratios = []
    for kernel in selected:
        llc = straight_llc_cost(kernel).cpu
        seconds = []
        for stage in (Stage.SSA, Stage.POST_RA):
            function, target = load(kernel, stage)
            rng = random.Random(kernel.name)
            variant = renamed(reordered(function, target, rng), target, rng)
            seconds.append(min(seconds_to_prove(function, variant, target) for _ in range(2)))
        paths = folder / "before.mir", folder / "after.mir"
        for path, side in zip(paths, (function, variant), strict=True):
            path.write_text(format_mir(Module([side], side.ir)))
        seconds.append(cost_of([*MIRTOOLS, "check", f"-mcpu={kernel.cpu}", *paths], 2).cpu)
        ratios.append([item / llc for item in seconds])
        yield [kernel.name, llc, *ratios[-1]]
    yield ["geometric mean", "", *map(statistics.geometric_mean, zip(*ratios, strict=True))]
    yield ["worst", "", *map(max, zip(*ratios, strict=True))]


def repeated(function: MachineFunction, times: int) -> MachineFunction:
    """The body several times over, each copy with its own blocks and virtual registers."""
    blocks = []
    stride = max(block.number for block in function.blocks) + 1
    for copy in range(times):

        def shifted(operand: Operand, copy: int = copy) -> Operand:
            if isinstance(operand, BlockRef):
                return BlockRef(operand.number + copy * stride)
            if isinstance(operand, Reg) and operand.is_virtual:
                reg_class = function.reg_class(operand.name)
                return operand._replace(name=f"{operand.name}{copy:02}", reg_class=reg_class)
            return operand

        for block in function.clone().blocks:
            for instr in block.walk():
                instr.operands = tuple(map(shifted, instr.operands))
                if instr.opcode == "S_ENDPGM" and copy + 1 < times:
                    instr.opcode, instr.operands = "S_BRANCH", (BlockRef((copy + 1) * stride),)
            number = block.number + copy * stride
            blocks.append(dataclasses.replace(block, number=number, successors=None))
    header = function.header.clone()
    header.entries.pop("registers", None)
    return MachineFunction(function.name, blocks, header, function.ir)


def scaling_rows(selected: list[Kernel]) -> Iterator[list[object]]:
    kernel = max(selected, key=lambda item: item.path.stat().st_size)
    for stage in (Stage.SSA, Stage.POST_RA):
        function, target = load(kernel, stage)
        for times in (1, 2, 5, 10):
            large = repeated(function, times)
            variant = renamed(large, target, random.Random(0))
            seconds = seconds_to_prove(large, variant, target)
            tracemalloc.start()
            check_function(large, variant, target)
            megabytes = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            size = sum(1 for _ in large.walk())
            yield [f"{kernel.name} x{times}, {stage.title}", size, seconds, megabytes]


def mutation_counts(selected: list[Kernel], per_kernel: int) -> dict[str, Counter[str]]:
    """The verdicts by kind. Kinds and stages take turns, where a kernel has a place for them."""
    counts = {kind: Counter[str]() for kind in KINDS | WAIT_KINDS}
    for kernel in selected:
        rng = random.Random(kernel.name)
        mutators = {stage: Mutator(*load(kernel, stage), rng) for stage in Stage}
        turns = [(kind, stage) for kind in KINDS for stage in Stage]
        turns += [(kind, stage) for kind in WAIT_KINDS for stage in Stage if stage > LAST_REORDERED]
        rng.shuffle(turns)
        made = 0
        while turns and made < per_kernel:
            kind, stage = turn = turns.pop(0)
            mutator = mutators[stage]
            if mutant := mutator.harmful(kind):
                verdict = check_function(mutator.function, mutant, mutator.target)
                counts[kind][verdict.status] += 1
                if verdict.status != "refuted":
                    print(kernel.name, stage.name, kind, *verdict[1:], sep=": ", file=sys.stderr)
                turns.append(turn)
                made += 1
    return counts


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=PARTS, help="run just one part")
    parser.add_argument("--mutations", type=int, default=MUTATIONS_PER_KERNEL, help="per kernel")
    arguments = parser.parse_args()
    selected, parts = kernels(arguments.patterns), [arguments.only] if arguments.only else PARTS
    gc.set_threshold(1 << 20)  # as the command does
    if "proofs" in parts:
        headings = [f"proved, of {len(selected)}", "to itself", "reordered", "renamed"]
        print_table(headings, proof_rows(selected))
    if "cost" in parts:
        headings = ["kernel", "llc CPU s", "SSA / llc", "allocated / llc", "command / llc"]
        with tempfile.TemporaryDirectory() as folder:
            print_table(headings, cost_rows(selected, Path(folder)))
    if "scaling" in parts:
        print_table(["function", "instructions", "CPU s", "peak MB"], scaling_rows(selected))
    if "mutations" in parts:
        counts = mutation_counts(selected, arguments.mutations)
        counts["all"] = sum(counts.values(), Counter[str]())
        statuses = ("refuted", "undecided", "proved")
        rows = (
            [kind, c.total(), *(c[status] for status in statuses)] for kind, c in counts.items()
        )
        print_table(["harmful change", "made", *statuses], rows)
        if counts["all"]["proved"]:
            sys.exit("a harmful change was proved")


if __name__ == "__main__":
    main()
