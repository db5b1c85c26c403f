"""Hold lint's spacing rules to llc's hazard recogniser, and to the nops in another compiler's code.

With no file, pad random code with llc. Lint must pass the result, and find an error once any one
padding is a slot shorter. With files of assembly, delete each nop in turn and look for an error.
"""

import argparse
import itertools
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from common import TIME_LIMIT, llc_command, print_table
from random_code import RandomCode

from mirtools.check.lint import lint_code
from mirtools.check.lint.findings import Fault
from mirtools.check.lint.spacing import check_spacing
from mirtools.mir import Imm, MachineFunction, MachineInstr, parse_mir
from mirtools.passes.lower.nops import insert_nops
from mirtools.target import CPUS, Target, get_target
from mirtools.target.assembly import parse_assembly
from mirtools.target.entry import find_entry_sequence
from mirtools.target.issued import IssuedCode
from mirtools.target.unstated import keeps_result

AGREED = "lint and llc agree"
PADDED = "llc pads"
UNEXPLAINED = "UNEXPLAINED"
_NUMBER = "debug-instr-number"


def faults(function: MachineFunction, target: Target) -> list[Fault]:
    return list(check_spacing(IssuedCode(function, target)))


def errors(function: MachineFunction, target: Target) -> list[Fault]:
    return [fault for fault in faults(function, target) if fault.severity == "error"]


def padded_by_llc(bodies: list[str], cpu: str) -> list[MachineFunction]:
    """Each instruction that llc has not added bears a number. Any that it refuses is left out."""
    numbers = itertools.count(1)
    functions = [
        [_numbered(line, next(numbers)) if line[0] == " " else line for line in body.splitlines()]
        for body in bodies
    ]
    plain = [line for lines in functions for line in lines if not re.search("bb|S_END", line)]
    complaints = _recognise([["bb.0:", *plain]], cpu).stderr
    refused = set(re.findall(r"- instruction: .* (\d+)$", complaints, re.MULTILINE))
    done = _recognise(
        [[line for line in lines if line.split()[-1] not in refused] for lines in functions], cpu
    )
    assert done.returncode == 0, done.stderr[:2000]
    return parse_mir(done.stdout).functions


def _numbered(line: str, number: int) -> str:
    return f"{line.rstrip()}{',' * (not line.endswith(' '))} {_NUMBER} {number}"


def _recognise(functions: list[list[str]], cpu: str) -> subprocess.CompletedProcess[str]:
    text = "".join(
        f"---\nname: f{number}\nbody: |\n" + "".join(f"  {line}\n" for line in lines) + "...\n"
        for number, lines in enumerate(functions)
    )
    command = llc_command(cpu, "-x=mir", "-run-pass=post-RA-hazard-rec", "-o", "-")
    quiet = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    return subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=TIME_LIMIT, env=quiet
    )


def is_added(instr: MachineInstr) -> bool:
    return instr.annotation(_NUMBER) is None


def shortened(function: MachineFunction, padding: MachineInstr, whole: bool) -> MachineFunction:
    """A copy that lacks an instruction, or one wait state of it."""
    copy = function.clone()
    for block, own in zip(function.blocks, copy.blocks, strict=True):
        if padding in block.instructions:
            place = block.instructions.index(padding)
            if padding.opcode == "S_NOP" and padding.operands[0].value and not whole:
                own.instructions[place].set_operand(0, Imm(padding.operands[0].value - 1))
            else:
                del own.instructions[place]
    return copy


def without_padding(function: MachineFunction) -> MachineFunction:
    copy = function.clone()
    for block in copy.blocks:
        block.instructions = [instr for instr in block if not is_added(instr)]
    return copy


def idle_slots(function: MachineFunction) -> int:
    added = filter(is_added, function.walk())
    return sum(instr.operands[0].value + 1 if instr.opcode == "S_NOP" else 1 for instr in added)


def differences(function: MachineFunction, target: Target) -> Iterator[str]:
    """The reason for each disagreement over a function that llc has padded."""
    found = faults(function, target)
    for fault in found:
        if fault.severity == "error":
            yield "lint errs on llc's code: " + _why_stricter(fault, function, target)
    bare = without_padding(function)
    if len(function.blocks) > 2:
        # llc pads a loop's head before its end, so that not every slot is needed.
        paddings = [] if errors(bare, target) else list(filter(is_added, function.walk()))[:1]
        trials = [(padding, bare) for padding in paddings]
    else:
        paddings = list(filter(is_added, function.walk()))
        trials = [(padding, shortened(function, padding, whole=False)) for padding in paddings]
    for padding, trial in trials:
        new = Counter(map(_said, faults(trial, target))) - Counter(map(_said, found))
        if not any(severity == "error" for severity, _ in new):
            yield "llc pads, lint does not err: " + _why_laxer(padding, list(new), function, target)
    ours = bare.clone()
    insert_nops(ours, target)
    if faults(ours, target):
        yield f"{UNEXPLAINED}: lint faults our own padding"
    if idle_slots(ours) > idle_slots(function) and not found:
        is_plain = len(function.blocks) == 2
        yield "we pad more: " + (UNEXPLAINED if is_plain else "in other places among the branches")


def _said(fault: Fault) -> tuple[str, str]:
    return fault.severity, fault.message


def _why_stricter(fault: Fault, function: MachineFunction, target: Target) -> str:
    desc = target.desc(fault.instr)
    if fault.rule == "store-data" and "the 1 wait state" in fault.message:
        return "a wide store with an SGPR offset (PR #197267)"
    if "after 19 of the 20" in fault.message:
        return "llc looks back only 19 wait states (PR #222040)"
    if fault.rule in ("wmma-spacing", "trans-spacing") and desc.num_defs > 1:
        return "llc sees only one result of a VOPD or a swap (PR #183573)"
    if fault.rule == "wmma-spacing" and "TRANS" in desc.flags:
        return "a transcendental after a WMMA (PR #186269)"
    if fault.rule == "wmma-spacing" and "matrix C" in fault.message:
        return "a write of a WMMA's matrix C (issue #222932)"
    if keeps_result(desc.name) or (fault.cause and keeps_result(fault.cause.opcode)):
        return "llc does not know that it keeps a part of its result"
    code = list(function.walk())
    if len(function.blocks) > 2:
        return "llc measures the first path that it finds, not the shortest"
    if sum(target.desc(instr).is_matrix for instr in code[: code.index(fault.instr)]) > 1:
        return "llc stops at the first of two matrix instructions that it finds"
    return UNEXPLAINED


def _why_laxer(
    padding: MachineInstr, new: list[tuple[str, str]], function: MachineFunction, target: Target
) -> str:
    if new:
        return "it warns, as " + new[0][1].rpartition("; ")[2]
    code = list(function.walk())
    following = next(instr for instr in code[code.index(padding) :] if not is_added(instr))
    if padding.opcode == "S_WAITCNT_DEPCTR" or following.opcode.startswith("S_SETREG"):
        return "llc pads a write of MODE or an arrival even where the padding is there already"
    if {"VALU", "MayLoad"} <= target.desc(following).flags:
        return "llc 22 takes a copy for a VALU (PR #203292)"
    if len(function.blocks) > 2 and sum(target.desc(instr).is_mfma for instr in code) > 1:
        return "llc takes the distance of one path with the MFMA of another"
    return UNEXPLAINED


def compare_with_llc(cpu: str, count: int, seed: int) -> Counter[str]:
    """How many functions show each kind of difference. One in four has branches."""
    target = get_target(cpu)
    code = RandomCode(target, seed)
    bodies = [code.body(1 if number % 4 else 4) for number in range(count)]
    outcomes = Counter[str]()
    for function in padded_by_llc(bodies, cpu):
        outcomes[PADDED] += any(map(is_added, function.walk()))
        outcomes.update(set(differences(function, target)) or [AGREED])
    return outcomes


def missed_deletions(function: MachineFunction, target: Target) -> tuple[int, list[MachineInstr]]:
    """How many nops there are, and those that lint does not miss. Each is deleted alone."""
    nops = [instr for instr in function.walk() if instr.opcode in ("S_NOP", "V_NOP_e32")]
    nops = [nop for nop in nops if nop not in find_entry_sequence(function.walk())]
    known = len(errors(function, target))
    return len(nops), [
        nop for nop in nops if len(errors(shortened(function, nop, whole=True), target)) <= known
    ]


def report_deletions(paths: list[Path]) -> int:
    missed, false_errors = [], []

    def rows():
        for path in paths:
            code = parse_assembly(path.read_text(), str(path))
            wrong = [finding for finding in lint_code(code) if finding.severity == "error"]
            false_errors.extend(wrong)
            for function in code.module.functions:
                count, own = missed_deletions(function, code.target)
                missed.extend(function.position(nop) for nop in own)
                yield path, len(wrong), count, count - len(own)

    print_table(["file", "errors as it is", "nops", "deletions found"], rows())
    for position in missed:
        print(f"{position}: not found")
    return int(bool(false_errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--count", type=int, default=10000, help="random functions for each CPU")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.files:
        return report_deletions(arguments.files)
    outcomes = [compare_with_llc(cpu, arguments.count, arguments.seed) for cpu in CPUS]
    kinds = sorted(set().union(*outcomes))
    print_table(["functions", *CPUS], ([kind, *(own[kind] for own in outcomes)] for kind in kinds))
    return int(any(UNEXPLAINED in kind for kind in kinds))


if __name__ == "__main__":
    sys.exit(main())
