"""Report instructions that follow another too closely, by looking back from each on every path."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import chain
from operator import or_
from typing import NamedTuple

from mirtools.check.lint.findings import Fault, Severity
from mirtools.target.footprint import spell_registers
from mirtools.target.hazards.exposure import Exposure, Guard
from mirtools.target.hazards.rule import Slot
from mirtools.target.hazards.traits import Trait
from mirtools.target.issued import IssuedCode
from mirtools.target.kernel import Kernel

# llc looks no further back into a run of accesses, unless the function uses a0.
_LLC_RUN_WINDOW = 5


class Closeness(NamedTuple):
    """A guard of `first` applies `distance` slots later. `doubt` is why it may not matter."""

    first: Exposure
    guard: Guard
    distance: int
    doubt: str


class _Path(NamedTuple):
    """What lies between the end of a block and the instruction that is being judged."""

    distance: int = 0
    copies: int = 0
    matrix_registers: int = 0  # that the matrix instructions on it guard
    skips_nops: bool = False


class LookBack:
    def __init__(self, code: IssuedCode) -> None:
        self.code = code
        target = code.target
        self.blocks = [[Exposure(item.instr, target) for item in block] for block in code.blocks]
        present = 0
        for block in self.blocks:
            for item in block:
                present |= item.traits
        self._rules = [rule for rule in target.hardware.hazards.rules if rule.first & present]
        self._reaches: dict[int, dict[Slot, int]] = {}

    def closeness(self, place: int, index: int, spare: int = 0) -> Iterator[Closeness]:
        """The guards that an instruction would break if it came `spare` slots sooner.

        That asks why a compiler padded it, and so leaves out the nops behind a back edge, which the
        compiler had not written yet.
        """
        second = self.blocks[place][index]
        touched, traits = second.touched, second.traits
        for slot, reach in self._reach(traits).items():
            paths, seen = [(place, index, _Path())], set()
            for current, stop, (distance, copies, taken, skips_nops) in paths:
                block = self.blocks[current]
                for position in range(stop - 1, -1, -1):
                    first = block[position]
                    if (shared := first.guarded & touched) or first.watched & traits:
                        if distance - spare < first.reaches[slot]:
                            path = _Path(distance, copies, taken)
                            yield from _broken(first, second, slot, path, spare)
                        taken |= shared if first.traits & Trait.MATRIX else 0
                    distance += 0 if skips_nops and first.is_nop else first.fills[slot]
                    if distance >= reach + spare:
                        break
                    if first.traits & Trait.COPY and slot is Slot.VALU:
                        copies = min(copies + 1, reach)
                else:
                    for source in self.code.predecessors[current]:
                        skips = skips_nops or (spare > 0 and source >= current)
                        step = (
                            source,
                            len(self.blocks[source]),
                            _Path(distance, copies, taken, skips),
                        )
                        if step not in seen:
                            seen.add(step)
                            paths.append(step)

    def _reach(self, traits: int) -> dict[Slot, int]:
        if traits not in self._reaches:
            reaches = self._reaches[traits] = {}
            for rule in self._rules:
                if rule.second & traits:
                    reaches[rule.slot] = max(rule.longest_gap, reaches.get(rule.slot, 0))
        return self._reaches[traits]


def _broken(
    first: Exposure, second: Exposure, slot: Slot, path: _Path, spare: int
) -> Iterator[Closeness]:
    if (first.traits | second.traits) & Trait.UNKNOWN:
        return
    for guard in first.guards:
        if guard.rule.slot is not slot or path.distance - spare >= guard.gap:
            continue
        if shared := first.clash(guard, second):
            doubt = guard.rule.doubt
            if first.traits & Trait.MATRIX and shared & path.matrix_registers:
                doubt = doubt or "LLVM looks only at the later matrix instruction between them"
            if path.distance + path.copies >= guard.gap:
                doubt = doubt or "LLVM counts the copies between them as vector instructions"
            yield Closeness(first, guard, path.distance, doubt)


def check_spacing(code: IssuedCode) -> Iterator[Fault]:
    look = LookBack(code)
    for place, block in enumerate(look.blocks):
        for index, second in enumerate(block):
            if found := list(look.closeness(place, index)):
                yield _report(second, found)
        yield from _missing_alu_waits(block, code)
    target = code.target
    if Kernel.of(code.function, target).has_xnack:
        yield from _spoilt_runs(chain(*look.blocks), target.hardware.hazards.replayed)


def _report(second: Exposure, found: list[Closeness]) -> Fault:
    first, guard, distance, doubt = max(
        found, key=lambda each: (not each.doubt, each.guard.gap - each.distance)
    )
    # Where a doubtful rule asks for more of the same pair, say how much satisfies both.
    same_pair = (each for each in found if (each.first, each.distance) == (first, distance))
    same_rule = (each.guard for each in same_pair if each.guard.rule.name == guard.rule.name)
    longest = max(same_rule, key=lambda other: (other.gap, other is guard))
    message = first.describe(longest, second, distance) + (f"; {doubt}" if doubt else "")
    severity: Severity = "warning" if doubt else "error"
    return Fault(severity, guard.rule.name, second.instr, message, first.instr)


def _missing_alu_waits(block: list[Exposure], code: IssuedCode) -> Iterator[Fault]:
    for rule in code.target.hardware.hazards.alu_waits:
        has_waited = False
        for item in reversed(block) if rule.is_after else block:
            if item.traits & rule.traits and not has_waited:
                yield Fault("error", rule.name, item.instr, rule.describe())
            has_waited = item.waits_for(rule.fields) or (has_waited and item.is_bookkeeping)


def _spoilt_runs(code: Iterable[Exposure], replayed: int) -> Iterator[Fault]:
    run: list[Exposure] = []
    results = inputs = 0
    for item in code:
        is_joining = run and run[-1].traits & item.traits & replayed
        problem = _replay_problem(results, inputs, item) if is_joining else ""
        if problem:
            window = run[-_LLC_RUN_WINDOW:]
            near_results = reduce(or_, (member.results for member in window))
            near_inputs = reduce(or_, (member.inputs for member in window))
            if _replay_problem(near_results, near_inputs, item):
                yield Fault("error", "xnack-replay", item.instr, problem, run[-1].instr)
            else:
                problem += "; LLVM does not look this far back"
                yield Fault("warning", "xnack-replay", item.instr, problem, run[-1].instr)
        if problem or not is_joining:
            run, results, inputs = [], 0, 0
        run.append(item)
        results, inputs = results | item.results, inputs | item.inputs


def _replay_problem(results: int, inputs: int, item: Exposure) -> str:
    """Why an access may not join a run that has these registers; '' if it may."""
    remedy = "that XNACK may replay; one wait state must end the run first"
    if results and item.traits & Trait.STORE:
        return f"stores in a run of loads {remedy}"
    if results and (shared := (results | item.results) & (inputs | item.inputs)):
        return f"{spell_registers(shared)} is both result and source in a run {remedy}"
    return ""
