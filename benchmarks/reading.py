"""Read and write 100,000 instructions, beside `llc -run-pass=none`; and `opt`'s start-up.

The large file is the corpus, dumped at a stage and repeated under new names until it is large
enough. Registers are renumbered in each virtual copy, so that no copy repeats another's operands.
Every mode of `opt` parses every operand; --reprint also prints each from its parsed form.
"""

import re
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from common import MIRTOOLS, argument_parser, cost_of, kernels, llc_command, output_of, print_table

from mirtools.driver.opt import format_for_llc
from mirtools.mir import Module, format_mir, parse_mir
from mirtools.passes import Stage

SMALL = Path(__file__).resolve().parents[1] / "test" / "inputs" / "syntax" / "plain.mir"
CPU = "gfx1250"
REPEATS = 3
ONE_WAVE = '"amdgpu-flat-work-group-size"="1,32"'  # so that every VGPR may be used
REGISTER_NUMBER = re.compile(r"(?:(?<=%)|(?<={ id: )(?=\d+, class))\d+")


def without_ir(path: Path, stage: Stage) -> tuple[str, int]:
    """A kernel's MIR without references to its IR, so that kernels can be joined; and its size."""
    module = parse_mir(output_of(llc_command(CPU, path, stage.stop_flag, "-o", "-")))
    (function,) = parse_mir(format_for_llc(module, CPU)).functions
    for block in function.blocks:
        block.name = ""
        block.attributes = tuple(item for item in block.attributes if "%ir" not in item)
    for instr in function.walk():
        instr.annotations = ()
        instr.memory_operands = tuple(
            access._replace(
                base=access.base if access.base.startswith("%stack") else "",
                attributes=tuple(item for item in access.attributes if item[0] != "!"),
            )
            for access in instr.memory_operands
        )
    return format_mir(Module([function])), sum(1 for _ in function.walk())


def large_file(paths: list[Path], stage: Stage, wanted: int) -> tuple[str, int]:
    """The text, and how many instructions it holds."""
    dumps = cycle(without_ir(path, stage) for path in paths)
    stubs, functions, total = [], [], 0
    while total < wanted:
        text, size = next(dumps)
        name, shift = f"copy{len(functions)}", 7 * (len(functions) // len(paths))
        stubs.append(f"  define amdgpu_kernel void @{name}() {ONE_WAVE} {{ ret void }}\n")
        text = re.sub(r"(?m)^name:.*", f"name: {name}", text)
        functions.append(REGISTER_NUMBER.sub(_adding(shift), text))
        total += size
    return "".join(["--- |\n", *stubs, "...\n", *functions]), total


def _adding(shift: int):
    return lambda number: str(int(number[0]) + shift)


def rows(paths: list[Path], wanted: int, file: Path):
    for stage in (Stage.SSA, Stage.PRE_SCHED, Stage.PRE_EMIT):
        text, total = large_file(paths, stage, wanted)
        file.write_text(text)
        llc = cost_of(llc_command(CPU, "-run-pass=none", file, "-o", "-"), REPEATS)
        for mode in ([], ["--exact"], ["--reprint"]):
            ours = cost_of([*MIRTOOLS, "opt", *mode, file], REPEATS)
            times = ours.cpu, llc.cpu, ours.cpu / llc.cpu
            sizes = round(ours.megabytes), round(llc.megabytes), ours.megabytes / llc.megabytes
            yield f"{stage.title}: {' '.join(['opt', *mode])}", total, *times, *sizes


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--instructions", type=int, help="default: 100,000; 5,000 with patterns")
    arguments = parser.parse_args()
    wanted = arguments.instructions or (5_000 if arguments.patterns else 100_000)
    paths = [kernel.path for kernel in kernels(arguments.patterns) if kernel.cpu == CPU]
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["input and mode", "instructions", "CPU s", "llc s", "ratio", "MB", "llc MB", "ratio"],
            rows(paths, wanted, Path(folder, "large.mir")) if paths else [],
        )
    yaml = cost_of([sys.executable, "-c", "import yaml"], 4 * REPEATS).cpu
    with_pass = [f"-mcpu={CPU}", "-run-pass=amdgpu-insert-delay-alu"]
    costs = [
        (name, cost_of([*MIRTOOLS, "opt", *flags, SMALL], 4 * REPEATS).cpu)
        for name, flags in (("opt", []), ("opt with a pass", with_pass))
    ]
    print_table(
        ["small file", "CPU ms", "import yaml ms", "ratio"],
        ((name, round(1000 * ours), round(1000 * yaml), ours / yaml) for name, ours in costs),
    )


if __name__ == "__main__":
    main()
