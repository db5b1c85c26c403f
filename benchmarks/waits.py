"""Delete single waits from final code, and count how often lint notices.

Also delete every wait for registers, and count those that lowering puts back. The inputs are
files of assembly; without any, they are llc's code for the corpus, with the waits that it lacks.
"""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from common import argument_parser, kernels, llc_command, output_of, print_table

from mirtools.check.lint.waits import check_waits
from mirtools.mir import MachineFunction, MachineInstr
from mirtools.passes.lower import mend
from mirtools.passes.lower.waits import drop_replay_waits, insert_waits, lift_waits
from mirtools.target import Target
from mirtools.target.assembly import parse_assembly
from mirtools.target.issued import IssuedCode

KINDS = {"S_WAITCNT_DEPCTR": "s_wait_alu", "S_WAIT_XCNT": "s_wait_xcnt"}
MEMORY = "memory waits"


def waits_of(function: MachineFunction, target: Target) -> dict[str, list[MachineInstr]]:
    waits: dict[str, list[MachineInstr]] = {kind: [] for kind in (*KINDS.values(), MEMORY)}
    for instr in function.walk():
        if target.hardware.counters.is_wait(instr.opcode):
            waits[KINDS.get(instr.opcode, MEMORY)].append(instr)
    return waits


def severities(function: MachineFunction, target: Target) -> Counter[str]:
    return Counter(fault.severity for fault in check_waits(IssuedCode(function, target)))


def errs_without(wait: MachineInstr, function: MachineFunction, target: Target) -> bool:
    block = next(block for block in function.blocks if wait in block.instructions)
    whole = block.instructions
    block.instructions = [instr for instr in whole if instr is not wait]
    errors = severities(function, target)["error"]
    block.instructions = whole
    return errors > 0


def inputs(patterns: list[str]) -> Iterator[tuple[str, MachineFunction, Target]]:
    files = [Path(pattern) for pattern in patterns if pattern.endswith(".s")]
    for path in files:
        code = parse_assembly(path.read_text(), str(path))
        yield from ((str(path), function, code.target) for function in code.module.functions)
    for kernel in () if files else kernels(patterns):
        code = parse_assembly(output_of(llc_command(kernel.cpu, kernel.path, "-o", "-")))
        for function in code.module.functions:
            mend(function, code.target)
            yield kernel.name, function, code.target


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--share", type=float, default=0.2, help="of the waits to try (0.2)")
    parser.add_argument("--kind", action="append", help="only these waits, such as s_wait_xcnt")
    parser.add_argument("--misses", action="store_true", help="list the waits that are not missed")
    arguments = parser.parse_args()
    rng = random.Random(0)
    figures: dict[str, Counter[str]] = {kind: Counter() for kind in (*KINDS.values(), MEMORY)}
    untouched: Counter[str] = Counter()
    for name, function, target in inputs(arguments.patterns):
        untouched += severities(function, target)
        for kind, waits in waits_of(function, target).items():
            figures[kind]["written"] += len(waits)
            for wait in waits if kind in (arguments.kind or figures) else ():
                if rng.random() < arguments.share:
                    is_found = errs_without(wait, function, target)
                    figures[kind].update(tried=1, found=is_found)
                    if arguments.misses and not is_found:
                        print(f"{name}:{wait.line}: {target.hardware.counters.counts(wait)}")
        lift_waits(function, target)
        insert_waits(function, target)
        drop_replay_waits(function, target)
        for kind, waits in waits_of(function, target).items():
            figures[kind]["lowered"] += len(waits)
    print(f"Untouched: {untouched['error']} errors, {untouched['warning']} warnings.\n")
    columns = ["written", "lowered", "tried", "found"]
    print_table(
        ["Kind", "In the input", "Lowered again", "Deleted", "Of those, an error"],
        ([kind, *(counts[column] for column in columns)] for kind, counts in figures.items()),
    )


if __name__ == "__main__":
    main()
