"""Compile other compilers' assembly, and judge the output by all means that we have.

The input is Triton's assembly of the corpus, or with `--index` the kernels that a table lists: its
columns `cpu`, `name` and `lds_bytes` stand for the file `CPU/NAME.s` beside it. Needs Triton,
whose assembler judges the text.
"""

import csv
import gzip
import time
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from common import CORPUS, argument_parser, kernels, print_table

from mirtools.check.assembly import check_assembly
from mirtools.check.lint import lint_code
from mirtools.driver.assembly import compile_assembly, read_launched
from mirtools.driver.measure import Figures
from mirtools.driver.options import CompileOptions
from mirtools.execute import RunOptions, run_codes
from mirtools.target.assembly import Code
from mirtools.target.assembly.spelling import spell_instruction


class Sample(NamedTuple):
    name: str
    text: str
    lds_bytes: int  # that the launch adds

    @property
    def cpu(self) -> str:
        return self.name.partition("/")[0]


class Judged(NamedTuple):
    """`failures` names each claim that does not hold."""

    before: Figures
    after: Figures
    seconds: float
    failures: list[str]


def listed_samples(index: Path) -> list[Sample]:
    with index.open(newline="") as file:
        rows = [
            (f"{row['cpu']}/{row['name']}", row) for row in csv.DictReader(file, delimiter="\t")
        ]
    return [
        Sample(name, (index.parent / f"{name}.s").read_text(), int(row["lds_bytes"]))
        for name, row in rows
    ]


def corpus_samples() -> list[Sample]:
    samples = []
    for kernel in kernels():
        folder = "simulated" if kernel.cpu == "gfx1250" else "triton-gfx950"
        data = (CORPUS / folder / f"{kernel.path.stem}.default.s.gz").read_bytes()
        samples.append(Sample(kernel.name, gzip.decompress(data).decode(), kernel.lds_bytes))
    return samples


def respelled(code: Code) -> str:
    """The text with every instruction printed from its opcode and operands alone."""
    lines = list(code.lines)
    for function in code.module.functions:
        labels = {block.number: block.label for block in code.bodies[function.name].blocks}
        for instr in function.walk():
            lines[instr.line - 1] = f"\t{spell_instruction(instr, code.target, labels)}\n"
    return "".join(lines)


def judge(sample: Sample, executes: bool = True) -> Judged:
    from triton.backends.amd.compiler import assemble_amdgcn

    lds_bytes = sample.lds_bytes
    kept = compile_assembly(sample.text, CompileOptions(passes=[], lds_bytes=lds_bytes))
    started = time.process_time()
    result = compile_assembly(sample.text, CompileOptions(lds_bytes=lds_bytes))
    seconds = time.process_time() - started
    texts = sample.text, kept.output.decode(), result.output.decode()
    original, unchanged, _ = (assemble_amdgcn(text, sample.cpu, "") for text in texts)
    before, after = (read_launched(text, sample.name, None, lds_bytes) for text in texts[::2])
    [function] = result.functions
    claims = {
        "-passes=none": original == unchanged,
        "spelling": original == assemble_amdgcn(respelled(before), sample.cpu, ""),
        "proof": all(verdict.status == "proved" for verdict in check_assembly(before, after)),
        "lint": all(finding.severity != "error" for finding in lint_code(after)),
        "speed": function.after.time_ratio(function.before) <= 1,
        "occupancy": function.after.waves_per_simd >= function.before.waves_per_simd,
        "no warning": all(
            remark.pass_name != "guard" or remark.kind != "warning" for remark in result.remarks
        ),
    }
    if executes and texts[2] != texts[0]:
        [outcome] = run_codes(before, after, options=RunOptions(lds_bytes=lds_bytes))
        claims["execution"] = outcome.is_equal
    failures = [claim for claim, holds in claims.items() if not holds]
    return Judged(function.before, function.after, seconds, failures)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--index", type=Path, help="a table of kernels, instead of the corpus")
    parser.add_argument("--no-execution", action="store_true", help="the slowest judge")
    arguments = parser.parse_args()
    samples = listed_samples(arguments.index) if arguments.index else corpus_samples()
    results: list[Judged] = []

    def row(sample: Sample) -> list[object]:
        results.append(judge(sample, not arguments.no_execution))
        before, after, seconds, failures = results[-1]
        pairs = [
            (before.loop_clocks, after.loop_clocks),
            (before.loop_cycles, after.loop_cycles),
            (before.waves_per_simd, after.waves_per_simd),
        ]
        return [
            sample.name,
            *(f"{old} -> {new}" for old, new in pairs),
            f"{after.time_ratio(before):.3f}",
            seconds,
            " ".join(failures),
        ]

    patterns = arguments.patterns or [""]
    chosen = [sample for sample in samples if any(part in sample.name for part in patterns)]
    headings = [
        "Kernel",
        "Modelled loop clocks",
        "One wave's cycles",
        "Waves",
        "Modelled time",
        "CPU seconds",
        "Failed",
    ]
    print_table(headings, map(row, chosen))
    ratios = [item.after.time_ratio(item.before) for item in results]
    faster = sum(ratio < 1 for ratio in ratios)
    alone = sum(item.after.gains_on(item.before) for item in results) - faster
    print(
        f"Of {len(results)}, {faster} take fewer clocks, {alone} more gain only as one wave alone, "
        f"{sum(bool(item.failures) for item in results)} fail a claim; modelled time "
        f"{geometric_mean(ratios):.3f} times the input's, in "
        f"{geometric_mean(item.seconds for item in results):.2f} CPU seconds (geometric means)"
    )


if __name__ == "__main__":
    main()
