"""Mutate small MIR files, and take each through reading, validation, a pass and writing.

An input may give a result, or a MirError with a position. Anything else is a fault: another
exception, a pass that crashes, a hang, or written text that does not read back as the same.
The seeds are the functions of the lit tests and the files in test/inputs/syntax.
"""

import argparse
import random
import re
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path

from mirtools.driver.opt import format_for_llc
from mirtools.driver.runner import PassRunner
from mirtools.llvm.process import CompileError
from mirtools.mir import MirError, Module, format_mir, format_mir_exactly, parse_mir
from mirtools.mir.text import decode
from mirtools.passes.registry import Registry
from mirtools.passes.stage import possible_stages
from mirtools.target.prepare import prepare

TESTS = Path(__file__).resolve().parents[1] / "test"
LARGEST_SEED = 2500
HANG_CPU_SECONDS = 30  # the first search compiles native code, which takes about 10

TOKEN = re.compile(r"[\w$%.-]+|\s+|.", re.DOTALL)
NUMBER = re.compile(r"\d+")
OPERAND = re.compile(r"(?<=, )[^,\n]+|(?<=[A-Z\d] )[$%\d-][^,\n]*")
NUMBERS = ["0", "1", "-1", "7", "255", "256", "1023", "1024", "65536", "4294967296", "9" * 30]
OPERANDS = [
    *("$noreg", "$exec", "$vcc", "$scc", "$m0", "$sgpr0", "$vgpr0", "$vgpr1023", "$agpr0", "_"),
    *("$vgpr0_vgpr1", "$vgpr0_lo16", "$vgpr255_vgpr256", "%0", "%0.sub1", "%9:vgpr_32", "%bb.0"),
    *("undef $vgpr3", "def $vgpr0", "implicit $exec", "implicit-def $vcc", "$vgpr0(tied-def 9)"),
    *("-1", "0", "9" * 30, "@f", "&x", "%stack.0", "!0", "csr_amdgpu", "i32 1", ".id0_VALU_DEP_1"),
]
FRAGMENTS = [
    *"{}()[]<>\"'`,:;=#|!%$@&*-\t\r\n\0\x0c\x85\u2028\ufeff\udcff\u00e9\u0663",
    *("::", "/*", "*/", "---\n", "...\n", "--- |\n", "bb.1:", "BUNDLE {", "successors:"),
    *("liveins:", "body: |", "name: f\n", "registers: ", "- { id: 0, class: x }", "debug-location"),
    *("machineFunctionInfo: ", "stack: ", " :: (load (s32))", "&a ", "*a ", "? ", "!!set "),
]


class Hang(BaseException):
    """Not an Exception, so that the pass runner lets it through."""


class Fault(Exception):
    pass


def seeds(patterns=()) -> list[tuple[str, str]]:
    """Small MIR texts, each with its CPU."""
    found = []
    for path in sorted(TESTS.rglob("*.mir")):
        if patterns and not any(pattern in str(path.relative_to(TESTS)) for pattern in patterns):
            continue
        text = decode(path.read_bytes())
        cpu = "gfx950" if "gfx950" in text and "gfx1250" not in text else "gfx1250"
        try:
            module = parse_mir(text)
        except MirError:
            module = Module()
        if path.parent.name == "syntax" or not module.functions:
            texts = [text]
        else:
            texts = [format_mir(Module([function], module.ir)) for function in module.functions]
        found += [(text, cpu) for text in texts if len(text) <= LARGEST_SEED]
    return found


def mutate(text: str, other: str, rng: random.Random) -> str:
    """One change. Many keep the syntax, so that they get as far as the passes."""
    lines, donors = text.splitlines(keepends=True) or [""], other.splitlines(keepends=True) or [""]
    line, place = rng.randrange(len(lines)), rng.randint(0, len(text))
    match rng.randrange(12):
        case 0:
            return text[:place] + rng.choice(FRAGMENTS) + text[place:]
        case 1:
            return text[:place] + text[place + rng.choice([1, 2, 8, len(text)]) :]
        case 2:
            return text[:place] + rng.choice(FRAGMENTS) * rng.choice([3, 70, 3000]) + text[place:]
        case 3:
            return _replace(TOKEN, text, rng.choice(TOKEN.findall(other) + FRAGMENTS), rng)
        case 4 | 5:
            return _replace(NUMBER, text, rng.choice(NUMBERS), rng)
        case 6 | 7:
            return _replace(OPERAND, text, rng.choice(OPERANDS), rng)
        case 8:
            del lines[line]
        case 9:
            lines.insert(line, rng.choice(lines))
        case 10:
            lines.insert(line, lines.pop(rng.randrange(len(lines))))
        case _:
            lines.insert(line, rng.choice(donors))
    return "".join(lines)


def _replace(pattern: re.Pattern[str], text: str, new: str, rng: random.Random) -> str:
    start, end = rng.choice([found.span() for found in pattern.finditer(text)] or [(0, 0)])
    return text[:start] + new + text[end:]


def try_input(text: str, cpu: str, rng: random.Random) -> str:
    """How far the input got. Raises whatever is a fault."""
    step = "the reader"
    try:
        module = parse_mir(text, "input.mir")
        _require_round_trips(module, text)
        step = "validation"
        target = prepare(module, cpu)
        step = "a pass"
        stages = {stage for item in module.functions for stage in possible_stages(item, target)[0]}
        passes = Registry().build(Registry().names, {"coexec-scheduler-effort": 0.002})
        fitting = [item for item in passes if cpu in item.cpus and stages & set(item.stages())]
        PassRunner(target).run_module(module, rng.sample(fitting, min(len(fitting), 1)))
        step = "the writer"
        _read_back(format_for_llc(module, cpu))
    except MirError as error:
        if isinstance(error, CompileError) and not isinstance(error.__cause__, MirError | None):
            raise error.__cause__ from None
        if error.position is None:
            raise Fault(f"no position: {error.message}") from error
        str(error)
        return f"refused by {step}"
    return "result"


def _require_round_trips(module: Module, text: str) -> None:
    if format_mir_exactly(module) != text:
        raise Fault("the exact writer changed the text")
    for reprint in (False, True):
        again = _read_back(format_mir(module, reprint=reprint))
        if _instructions(again) != _instructions(module):
            raise Fault("the written text holds other instructions")


def _read_back(text: str) -> Module:
    try:
        return parse_mir(text)
    except MirError as error:
        raise Fault(f"the written text cannot be read: {error.message[:30]}") from error


def _instructions(module: Module) -> list[object]:
    return [(item.name, [instr.content for instr in item.walk()]) for item in module.functions]


def _stop_hang(*_: object) -> None:
    raise Hang


def fuzz(count: int, seed: int, patterns=()) -> tuple[Counter[str], dict[str, tuple[str, str]]]:
    """How many inputs had each outcome, and the shortest input and its CPU for each fault."""
    pool, outcomes, faults = seeds(patterns), Counter(), {}
    signal.signal(signal.SIGPROF, _stop_hang)
    for number in range(count):
        rng = random.Random(f"{seed}.{number}")
        text, cpu = rng.choice(pool)
        for _ in range(rng.choice([1, 1, 2, 4])):
            text = mutate(text, rng.choice(pool)[0], rng)
        signal.setitimer(signal.ITIMER_PROF, HANG_CPU_SECONDS)
        try:
            outcomes[try_input(text, cpu, rng)] += 1
        except (Exception, Hang) as error:
            outcomes["fault"] += 1
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(frame.filename).name}:{frame.lineno}"
            kind = str(error) if isinstance(error, Fault) else f"{type(error).__name__} at {where}"
            if kind not in faults or len(text) < len(faults[kind][0]):
                faults[kind] = text, cpu
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return outcomes, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="mutate only tests whose paths hold one")
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not seeds(arguments.patterns):
        print("no test matches")
        return 0
    outcomes, faults = fuzz(arguments.count, arguments.seed, arguments.patterns)
    for kind, (text, cpu) in faults.items():
        print(f"{kind} on {cpu}:\n{text!r}\n")
    print(f"{arguments.count} inputs, {outcomes.pop('fault', 0)} faults")
    for outcome, number in outcomes.most_common():
        print(f"{number:8} {outcome}")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
