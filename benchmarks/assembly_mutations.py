"""Make seeded harmful changes to compiled assembly, and check each against the compiler's input.

The changes are edits of text. Harm is judged by code that the checker and lint have no part in:
the executor sees a fault or another store, or llc puts a deleted nop or wait back.
"""

import gc
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from common import TIME_LIMIT, argument_parser, llc_command, print_table
from real import Sample, corpus_samples, listed_samples

from mirtools.check.assembly import check_assembly, with_lint
from mirtools.driver.assembly import compile_assembly
from mirtools.driver.options import CompileOptions
from mirtools.execute import RunOptions, Trial
from mirtools.mir import MachineFunction, MirError, Module, format_mir
from mirtools.target.assembly import Code, parse_assembly

_ATTEMPTS = 6  # in a row without harm, after which a kernel is taken to have no more of a kind
_INSTRUCTION = re.compile(r"\s+(?:[sv]|ds|buffer|global|scratch|tensor)_")
_CONTROL = re.compile(r"\S|\s+s_(?:c?branch|endpgm)")
_WAIT = r"s_waitcnt |s_wait_(?!alu|xcnt)"

# It edits the lines near one that matches its pattern, or returns False.
Edit = Callable[[list[str], int, random.Random], bool]


def _replacing(pattern: str, new: Callable[[re.Match[str], random.Random], str]) -> Edit:
    def edit(lines: list[str], at: int, rng: random.Random) -> bool:
        line = lines[at]
        if found := list(re.finditer(pattern, line.partition(";")[0])):
            match = rng.choice(found)
            lines[at] = line[: match.start()] + new(match, rng) + line[match.end() :]
        return lines[at] != line

    return edit


def _dropped(lines: list[str], at: int, _: random.Random) -> bool:
    lines[at] = ""
    return True


def _moving_past(obstacle: str, steps: tuple[int, ...] = (-1, 1)) -> Edit:
    def edit(lines: list[str], at: int, rng: random.Random) -> bool:
        step = rng.choice(steps)
        for there in range(at + step, at + 60 * step, step):
            if _CONTROL.match(lines[there]) and not lines[there].startswith((".Ltmp", ";")):
                break
            if _INSTRUCTION.match(lines[there]) and re.search(obstacle, lines[there]):
                lines.insert(there, lines.pop(at))
                return True
        return False

    return edit


def _past_a_sharer(lines: list[str], at: int, rng: random.Random) -> bool:
    registers = re.findall(r"\b[vsa](?:\d+\b|\[\d+:\d+\])", lines[at])
    return bool(registers) and _moving_past(re.escape(registers[0]) + r"(?!\d)")(lines, at, rng)


def _other_register(match: re.Match[str], rng: random.Random) -> str:
    first, last = int(match[2]), int(match[3] or match[2])
    step = rng.choice((-1, 1)) * (min(last - first + 1, 4) + (last - first == 2))
    step = abs(step) if first + step < 0 else step
    return f"{match[1]}[{first + step}:{last + step}]"


def _other_modifier(lines: list[str], at: int, rng: random.Random) -> bool:
    edits = [
        _replacing(r"(?<=[\[,])[01](?=[\],])", lambda m, _: str(1 - int(m[0]))),
        _replacing(r"(?<=, )-(?=[vs|])|\|(v\d+)\|", lambda m, _: m[1] or ""),
        _replacing(r" (?:op_sel\w*|neg_\w+|cbsz|blgp|matrix_\w+|src\d_sel):\S+", lambda *_: ""),
        _replacing(
            r"\bv_(?:add|mul|fma|max3?|exp)_f32(?:_e64)? \S+ (?=v)", lambda m, _: m[0] + "-"
        ),
        _replacing(r"\bv_(?:pk_\w+|fma)_f32 .*\S", lambda m, _: m[0] + " clamp"),
        _replacing(r"\bv_pk_(?:add|mul)_f32 [^_]*\]", lambda m, _: m[0] + " neg_hi:[0,1]"),
    ]
    return any(edit(lines, at, rng) for edit in rng.sample(edits, len(edits)))


def _shorter_nop(lines: list[str], at: int, rng: random.Random) -> bool:
    shorter = _replacing(r"(?<=s_nop )[1-9]\d*", lambda m, _: str(int(m[0]) - 1))
    return shorter(lines, at, rng) or _dropped(lines, at, rng)


_WORK = r"^\s+(?!s_wait|s_nop|v_nop|s_delay|s_clause|s_set_vgpr|s_c?branch|s_endpgm)[a-z]"
_REGISTER = r"\b([vsa])\[?(\d+)(?::(\d+)\])?(?![\w/]| /)"
# For each kind: the lines that it starts from, and the edit.
KINDS: dict[str, tuple[str, Edit]] = {
    "wrong register": (_WORK, _replacing(_REGISTER, _other_register)),
    "wrong immediate": (
        _WORK,
        _replacing(
            r"(?:(?<=, )|(?<=offset:))(?:0x[\da-f]+|\d+)\b(?!\.)",
            lambda m, _: str(int(m[0], 0) ^ 8),
        ),
    ),
    "wrong modifier": (r"^\s+v_", _other_modifier),
    "dropped instruction": (_WORK, _dropped),
    "move across a dependence": (_WORK, _past_a_sharer),
    "move across a barrier": (r"^\s+ds_|lds", _moving_past("s_barrier")),
    "inverted branch": (
        "s_cbranch_scc",
        _replacing(r"(?<=scc)[01]", lambda m, _: str(1 - int(m[0]))),
    ),
    "wrong VGPR group": (
        "s_set_vgpr_msb",
        _replacing(r"(?<=msb )\w+", lambda m, rng: str(int(m[0], 0) ^ rng.choice((1, 4, 16, 64)))),
    ),
    "too few registers": (
        "next_free_[vs]gpr",
        _replacing(r"(?<=gpr )\d+", lambda m, rng: str(int(m[0]) - rng.randrange(8, 24))),
    ),
    "dropped wait": (_WAIT, _dropped),
    "weaker wait": (
        _WAIT,
        _replacing(r"(?<=[( ])(?:0x[\da-f]+|\d+)\b", lambda m, _: str(int(m[0], 0) + 1)),
    ),
    "later wait": (_WAIT, _moving_past(_WORK, steps=(1,))),
    "shorter nop": (r"^\s+[sv]_nop", _shorter_nop),
    "dropped ALU or XCNT wait": ("s_wait_(alu|xcnt)", _dropped),
}
_JUDGED_BY_LLC = {
    "shorter nop": ["-run-pass=post-RA-hazard-rec"],
    "dropped ALU or XCNT wait": ["-run-pass=si-insert-waitcnts"],
}


class Subject:
    """A kernel, and what `compile` makes of it."""

    def __init__(self, sample: Sample) -> None:
        lds_bytes = sample.lds_bytes
        result = compile_assembly(sample.text, CompileOptions(lds_bytes=lds_bytes or 0))
        self.lines = result.output.decode().split("\n")
        self.input = parse_assembly(sample.text, "input")
        self.output = parse_assembly(result.output.decode(), "output")
        self._trial = Trial(self.output, None, RunOptions(lds_bytes=lds_bytes))
        self._is_clean = not self._trial.judge().faults
        # One filling is enough to see most harm, and a search for more would take the most time.
        self._trial.pairs, self._trial.doubt = self._trial.pairs[:1], "no further search"
        # A change that makes a loop endless is given up early, and not counted.
        steps = max((run.group.steps for pair in self._trial.pairs for run in pair), default=0)
        self._trial.options = replace(self._trial.options, max_steps=2 * steps + 1000)
        self._pauses: dict[str, int] = {}

    def mutants(self, kind: str, rng: random.Random) -> Iterator[Code]:
        """Harmful ones, each at another line."""
        pattern, edit = KINDS[kind]
        places = [
            at for at, line in enumerate(self.lines) if re.search(pattern, line.split(";")[0])
        ]
        harmless = 0
        for at in rng.sample(places, len(places)):
            lines = list(self.lines)
            try:
                mutant = edit(lines, at, rng) and parse_assembly("\n".join(lines), f"line {at + 1}")
                is_harmful = mutant and self._is_harmful(kind, mutant)
            except MirError:
                continue
            if mutant and is_harmful:
                harmless = 0
                yield mutant
            elif mutant and (harmless := harmless + 1) == _ATTEMPTS:
                return

    def _is_harmful(self, kind: str, mutant: Code) -> bool:
        if kind not in _JUDGED_BY_LLC:
            harms = ("different", "fault") if self._is_clean else ("different",)
            return self._trial.judge(mutant).status in harms
        if kind not in self._pauses:
            self._pauses[kind] = _pauses_after_llc(self.output, _JUDGED_BY_LLC[kind])
        return _pauses_after_llc(mutant, _JUDGED_BY_LLC[kind]) >= self._pauses[kind]

    def status(self, mutant: Code) -> str:
        (verdict,) = check_assembly(self.input, mutant)
        if verdict.status == "proved":
            (verdict,) = with_lint([verdict], self.output, mutant)
            return "proved" if verdict.status == "proved" else "lint"
        return verdict.status


def _pauses_after_llc(code: Code, flags: list[str]) -> int:
    (function,) = code.module.functions
    bare = MachineFunction("f", function.blocks)
    bare.header.set("machineFunctionInfo", {"isEntryFunction": True})
    if any("SCHED_MODE" in line for line in code.lines):
        flags = [*flags, "-amdgpu-expert-scheduling-mode"]
    command = llc_command(code.target.cpu, "-x=mir", *flags, "-o", "-")
    done = subprocess.run(
        command,
        input=re.sub(r"(implicit\S* \$vcc)_lo", r"\1", format_mir(Module([bare]))),
        capture_output=True,
        text=True,
        timeout=TIME_LIMIT,
        check=False,
    )
    if done.returncode:
        raise MirError(f"llc cannot judge it: {done.stderr[:200]}")
    nops = sum(int(count) + 1 for count in re.findall(r"S_NOP (\d+)", done.stdout))
    return nops + len(re.findall("V_NOP|S_WAITCNT_DEPCTR|S_WAIT_XCNT", done.stdout))


def mutation_counts(sample: Sample, wanted: int) -> Counter[tuple[str, str]]:
    """How many of each kind got each status. The kinds take turns."""
    subject, counts = Subject(sample), Counter[tuple[str, str]]()
    turns = [(kind, subject.mutants(kind, random.Random(sample.name + kind))) for kind in KINDS]
    while turns and counts.total() < wanted:
        kind, mutants = turn = turns.pop(0)
        if mutant := next(mutants, None):
            counts[kind, status := subject.status(mutant)] += 1
            turns.append(turn)
            if status == "proved":
                print(f"proved: {sample.name}: {kind} at {mutant.module.path}", file=sys.stderr)
    return counts


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("--index", type=Path, help="a table of kernels, as for real.py")
    parser.add_argument("--mutations", type=int, default=55, help="per kernel")
    arguments = parser.parse_args()
    gc.set_threshold(1 << 20)  # as the command does
    counts = Counter[tuple[str, str]]()
    for sample in listed_samples(arguments.index) if arguments.index else corpus_samples():
        if not arguments.patterns or any(part in sample.name for part in arguments.patterns):
            counts += mutation_counts(sample, arguments.mutations)
            print(f"{sample.name}: {counts.total()} so far", file=sys.stderr)
    statuses = ("refuted", "undecided", "lint", "proved")
    rows = [[counts[kind, status] for status in statuses] for kind in KINDS]
    rows.append(list(map(sum, zip(*rows, strict=True))))
    headings = ["harmful change", "made", "refuted", "undecided", "found by lint", "proved"]
    print_table(
        headings, ([k, sum(row), *row] for k, row in zip([*KINDS, "all"], rows, strict=True))
    )
    return int(rows[-1][-1] > 0)


if __name__ == "__main__":
    sys.exit(main())
