"""Mutate small assembly files, and take each through the reader and lint.

An input may give a result, or a MirError with a position. Anything else is a fault: another
exception, or a hang. The seeds are the assembly in the tests and pieces of Triton's output.
"""

import argparse
import gzip
import random
import re
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path

from mirtools.check.lint import lint_code
from mirtools.mir import MirError
from mirtools.target.assembly import parse_assembly

ROOT = Path(__file__).resolve().parents[1]
PIECE_LINES = 12
HANG_CPU_SECONDS = 5

TOKEN = re.compile(r"[\w.$]+|\s+|.", re.DOTALL)
NUMBER = re.compile(r"\d+")
OPERAND = re.compile(r"(?<=, )[^,\n]+|(?<=\w )[\w|-][^,\n]*")
NUMBERS = ["0", "1", "-1", "7", "255", "256", "1023", "1024", "65536", "4294967296", "9" * 5000]
OPERANDS = [
    *("v0", "v255", "v1023", "v[0:1]", "v[1:0]", "v[0:99]", "v1.h", "a0", "s0", "s[0:1]", "vcc"),
    *("null", "off", "exec", "m0", "ttmp3", "-|v0|", "sext(v1)", "0", "-1", "1.0", "1.0e99", "08"),
    *("lit(1)", "sym@rel32@lo+4", ".L1", "1b", "1f", "hwreg(1)", "hwreg(HW_REG_MODE, 40, 0)", ""),
    *("v0 /*v256*/", "v0 /*v257*/", "vmcnt(99)", "instid0(X)", "op_sel:[1,1,1,1,1]", "offset:x"),
]
FRAGMENTS = [
    *"{}()[]<>\"'`,:;=#|!%$@&*-+\t\r\n\0\x0c\x85\u2028\ufeff\udcff\u00e9\u0663\u00b2",
    *("::", "/*", "*/", "//", "\n1:", "\n.L1:", "\nf:", "\n; %bb.1:", "\n.type f,@function"),
    *("\n;;#ASMSTART\n", "\n;;#ASMEND\n", "\n.amdgpu_metadata\n", "\n.end_amdgpu_metadata\n"),
    *("\n.loc 1 2 3\n", '\n.file 1 "a" "b"\n', "\n.amdhsa_kernel f\n", "\n.macro m\n"),
    *("\ns_branch .L1\n", "\ns_cbranch_scc0 1b\n", "\ns_endpgm\n", "\ns_set_vgpr_msb 0xff\n"),
    *("\ns_setreg_b32 hwreg(1), s0\n", "\ns_set_pc_i64 s[0:1]\n", "\ns_nop x\n", " * 5" * 300),
]


class Hang(Exception):
    pass


def seeds(patterns=()) -> list[tuple[str, str]]:
    """Small texts, each with its CPU."""
    rng, found = random.Random(0), []
    for path in sorted([*ROOT.glob("test/**/*.s"), *ROOT.glob("benchmarks/corpus/*/*.s.gz")]):
        if patterns and not any(pattern in path.name for pattern in patterns):
            continue
        data = path.read_bytes()
        text = (gzip.decompress(data) if path.suffix == ".gz" else data).decode()
        cpu = "gfx950" if "gfx950" in text else "gfx1250"
        if path.suffix == ".s":
            found += [(text, cpu)] * 10
            continue
        lines = [line for line in text.splitlines(keepends=True) if "Sim" not in line]
        for start in (0, len(lines) - PIECE_LINES, *rng.sample(range(len(lines)), 8)):
            found.append(("".join(lines[start : start + PIECE_LINES]), cpu))
    return found


def replace_match(pattern: re.Pattern[str], choices: list[str], text: str, rng) -> str:
    spans = [match.span() for match in pattern.finditer(text)]
    start, stop = rng.choice(spans) if spans else (0, 0)
    return text[:start] + rng.choice(choices) + text[stop:]


def mutate(text: str, other: str, rng: random.Random) -> str:
    place, lines = rng.randrange(len(text) + 1), text.splitlines(keepends=True) or [""]
    match rng.randrange(8):
        case 0:
            return text[:place] + rng.choice(FRAGMENTS) + text[place:]
        case 1:
            return text[:place] + text[place + rng.choice((1, 3, 20, len(text))) :]
        case 2:
            return replace_match(NUMBER, NUMBERS, text, rng)
        case 3:
            return replace_match(OPERAND, OPERANDS, text, rng)
        case 4:
            return replace_match(TOKEN, TOKEN.findall(other), text, rng)
        case 5:
            lines.insert(rng.randrange(len(lines)), rng.choice(FRAGMENTS) + "\n")
        case 6:
            lines.insert(rng.randrange(len(lines)), rng.choice(other.splitlines(keepends=True)))
        case _:
            rng.shuffle(lines)
    return "".join(lines)


def outcome(text: str, cpu: str) -> str:
    try:
        findings = lint_code(parse_assembly(text, "fuzz.s", cpu))
    except MirError as error:
        assert error.position, f"no position: {error}"
        assert 1 <= error.position.line <= len(text), f"no line: {error}"
        str(error)
        return "refused"
    for finding in findings:
        str(finding).encode()
    return "findings" if findings else "clean"


def fuzz(count: int, seed: int = 0, patterns=()) -> tuple[Counter[str], dict[str, str]]:
    """How many inputs had each outcome, and for each fault the shortest input that shows it."""

    def interrupt(*_: object) -> None:
        raise Hang

    rng, pool = random.Random(seed), seeds(patterns)
    outcomes: Counter[str] = Counter()
    faults: dict[str, str] = {}
    previous = signal.signal(signal.SIGVTALRM, interrupt)
    for _ in range(count):
        text, cpu = rng.choice(pool)
        for _ in range(rng.randint(1, 3)):
            text = mutate(text, rng.choice(pool)[0], rng)
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG_CPU_SECONDS)
        try:
            outcomes[outcome(text, cpu)] += 1
        except Exception as error:
            outcomes["faults"] += 1
            frame = traceback.extract_tb(error.__traceback__)[-1]
            key = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            faults[key] = min(faults.get(key, text), text, key=len)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous)
    return outcomes, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="only seeds whose names hold one of these")
    parser.add_argument("--count", type=int, help="inputs (default: 100,000; 500 with a pattern)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    count = arguments.count or (500 if arguments.patterns else 100_000)
    outcomes, faults = fuzz(count, arguments.seed, arguments.patterns)
    for key, text in faults.items():
        print(f"{key}: {text[:600]!r}")
    print(f"{count:,} inputs:", ", ".join(f"{n:,} {name}" for name, n in sorted(outcomes.items())))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
