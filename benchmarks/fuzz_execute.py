"""Compile random kernels, and execute what comes out against llc's own code.

A kernel is compiled from its IR or, for every other seed of a CPU, from llc's assembly. Ours must
store the same bits as llc's with 0, 1, 2 and 5 trips, and have no fault. One that fails is reduced.
"""

import argparse
import gc
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import TIME_LIMIT, llc_command
from random_kernels import MOST_RESULTS, TABLE_SIZE, RandomKernel, Statement, random_kernel
from random_statements import ir_of

from mirtools import CompileOptions, KernelFault, MirError, compile_text
from mirtools.driver.assembly import compile_assembly
from mirtools.execute.arrays import run_grid
from mirtools.execute.program import Program
from mirtools.execute.workgroup import EARLY, LATE, Limits, Timing
from mirtools.target.assembly import parse_assembly

TRIPS = (0, 1, 2, 5)


def llc_assembly(ir: str, cpu: str, *flags: str) -> str:
    command = llc_command(cpu, *flags, "-o", "-")
    done = subprocess.run(command, input=ir, capture_output=True, text=True, timeout=TIME_LIMIT)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cautious_assembly(kernel: RandomKernel) -> str:
    """llc 22 at times gets a VGPR group wrong, and on the other CPUs a wait after an LDS DMA."""
    if kernel.cpu != "gfx1250":
        return llc_assembly(ir_of(kernel), kernel.cpu, "-amdgpu-waitcnt-forcezero")
    one_group = '#0 = { "amdgpu-waves-per-eu"="4,4"'
    return llc_assembly(ir_of(kernel).replace("#0 = {", one_group), kernel.cpu)


def results(assembly: str, threads: int, timing: Timing) -> list[bytes]:
    program, random = Program(parse_assembly(assembly, "kernel.s")), np.random.default_rng(0)
    floats = random.normal(size=4 * TABLE_SIZE).astype(np.float32)
    integers = random.integers(0, 1 << 32, 4 * TABLE_SIZE, np.uint32)
    halves = random.normal(size=8 * TABLE_SIZE).astype(np.float16)
    found = []
    for trips in TRIPS:
        out, counters = np.zeros(4 * MOST_RESULTS * threads, np.uint32), np.zeros(32, np.uint32)
        arguments = [floats, integers, halves, out, counters, trips]
        run_grid(program, 1, arguments, 0, None, Limits(), [timing])
        found.append(out.tobytes() + counters.tobytes())
    return found


def judge(kernel: RandomKernel, is_from_assembly: bool) -> tuple[str, str, dict[str, str]]:
    """The kind of outcome, what there is to say of it, and the texts that were made."""
    ir = ir_of(kernel)
    theirs = llc_assembly(ir, kernel.cpu)
    texts = {".ll": ir, ".llc.s": theirs}
    try:
        compiled = (
            compile_assembly(theirs, CompileOptions()) if is_from_assembly else compile_text(ir)
        )
    except MirError as error:
        return "refused", str(error), texts
    except Exception as error:
        return "crash", repr(error), texts
    ours = texts[".ours.s"] = compiled.output.decode()
    notes = [str(remark) for remark in compiled.remarks if remark.kind == "warning"]
    try:
        reference = cautious_assembly(kernel) if "s_set_vgpr_msb" in theirs else theirs
        expected = results(reference, kernel.threads, EARLY)
    except KernelFault as fault:
        notes.append(f"llc's own code: {fault.faults[0]}")
        expected = results(cautious_assembly(kernel), kernel.threads, EARLY)
    try:
        # With no race, the late run is the harder one to pass.
        if results(ours, kernel.threads, LATE) != expected:
            return "different", "", texts
    except KernelFault as fault:
        return fault.faults[0].kind, str(fault.faults[0]), texts
    return "unchanged" if ours == texts[".llc.s"] else "equal", "\n".join(notes), texts


def without_one(statements: tuple[Statement, ...]) -> Iterator[tuple[Statement, ...]]:
    for at, statement in reversed(list(enumerate(statements))):
        yield statements[:at] + statements[at + 1 :]
        for body in without_one(statement.body):
            yield (*statements[:at], statement._replace(body=body), *statements[at + 1 :])


def reduced(kernel: RandomKernel, is_from_assembly: bool, kind: str) -> RandomKernel:
    """One pass that deletes each statement without which the outcome stays."""
    kept = 0
    while (smaller := list(without_one(kernel.statements))[kept:]) != []:
        candidate = kernel._replace(statements=smaller[0])
        if judge(candidate, is_from_assembly)[0] == kind:
            kernel = candidate
        else:
            kept += 1
    return kernel


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a directory for the kernels that fail")
    parser.add_argument("--reduce", action="store_true", help="make those smaller first")
    arguments = parser.parse_args()
    gc.set_threshold(1 << 20)
    counts: Counter[str] = Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        kernel, is_from_assembly = random_kernel(seed), seed % 2 == 1
        kind, detail, texts = judge(kernel, is_from_assembly)
        counts[kind] += 1
        has_failed = kind not in ("equal", "unchanged")
        if has_failed and arguments.reduce:
            _, detail, texts = judge(reduced(kernel, is_from_assembly, kind), is_from_assembly)
        if has_failed or detail:
            route = "assembly" if is_from_assembly else "IR"
            print(f"seed {seed}, {kernel.cpu} from {route}: {kind}\n{detail}", flush=True)
            for suffix, text in texts.items() if arguments.keep else ():
                arguments.keep.mkdir(parents=True, exist_ok=True)
                (arguments.keep / f"{seed}{suffix}").write_text(text)
        if (seed + 1) % 50 == 0:
            print(f"to seed {seed}: {dict(counts)}", file=sys.stderr)
    summary = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))
    print(f"{summary}; {time.process_time():.0f} CPU seconds, without llc's")
    return int(counts["equal"] + counts["unchanged"] < arguments.count)


if __name__ == "__main__":
    sys.exit(main())
