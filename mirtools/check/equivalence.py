"""Decide whether two functions compute the same. docs/checker.md says what that covers."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from mirtools.check.addresses import Addresses
from mirtools.check.alignment import Aligned, align
from mirtools.check.barriers import compare_barriers
from mirtools.check.completion import compare_completion
from mirtools.check.encoding import compare_encodings
from mirtools.check.events import compare_events, pair_events
from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, UnsupportedError, undecided
from mirtools.check.legality import compare_operands
from mirtools.check.locations import Locations
from mirtools.check.mended import may_be_mended, state_as_meant
from mirtools.check.padding import compare_padding
from mirtools.check.placement import compare_indexed_spans, compare_matrix_reuse, compare_ties
from mirtools.check.program import Program
from mirtools.check.rules import ASSUMPTIONS, Rules
from mirtools.check.structure import compare_edges, compare_frames, has_same_classes
from mirtools.check.translation import Translations
from mirtools.check.values import Values
from mirtools.check.waits import compare_waits
from mirtools.mir import MachineFunction, MirError, Module, Position
from mirtools.target import Target
from mirtools.target.prepare import prepare
from mirtools.target.select import stated_cpus

__all__ = ["ASSUMPTIONS", "Verdict", "check_function", "check_modules"]


class Verdict(NamedTuple):
    """The outcome for one function. `reason` explains any status but `proved`."""

    function: str
    status: Literal["proved", "refuted", "undecided"]
    reason: str = ""


def check_modules(
    before: Module,
    after: Module,
    cpu: str | None = None,
    assumptions: frozenset[str] = frozenset(),
) -> list[Verdict]:
    """A verdict for each function of either module. Functions are paired by name."""
    cpu = cpu or next(iter(stated_cpus(before.ir) or stated_cpus(after.ir)), None)
    target = prepare(before, cpu)
    if prepare(after, cpu) is not target:
        raise MirError("the two inputs are from different versions of LLVM", Position(after.path))
    rewritten = {function.name: function for function in after.functions}
    verdicts = [
        check_function(function, rewritten.pop(function.name), target, assumptions)
        if function.name in rewritten
        else Verdict(function.name, "refuted", "the function is gone")
        for function in before.functions
    ]
    return verdicts + [Verdict(name, "undecided", "the function is new") for name in rewritten]


def check_function(
    before: MachineFunction,
    after: MachineFunction,
    target: Target,
    assumptions: frozenset[str] = frozenset(),
) -> Verdict:
    """Whether `after` may stand for `before`. Both must have been prepared for the target."""
    if may_be_mended(before, after, target):
        before, after = before.clone(), after.clone()
        state_as_meant(before, after, target, is_called=True)
    return verdict_of(before.name, compare_functions(before, after, target, assumptions))


def verdict_of(name: str, findings: Iterable[Finding]) -> Verdict:
    """The first refutation, or else the first doubt."""
    doubts = []
    try:
        for finding in findings:
            if finding.status == "refuted":
                return Verdict(name, *finding)
            doubts.append(finding)
    except UnsupportedError as error:
        doubts.append(undecided(str(error)))
    return Verdict(name, *doubts[0]) if doubts else Verdict(name, "proved")


def compare_functions(
    before: MachineFunction,
    after: MachineFunction,
    target: Target,
    assumptions: frozenset[str],
    is_final: bool = False,
) -> Iterator[Finding]:
    if unknown := sorted(assumptions.difference(ASSUMPTIONS)):
        note = f"the checker knows: {', '.join(ASSUMPTIONS)}"
        raise MirError(f"'{unknown[0]}' is not an assumption", note=note)
    yield from compare_frames(before, after)
    same_classes = has_same_classes(before, after)
    if same_classes and before.fingerprint() == after.fingerprint():
        return
    if not (before.blocks and after.blocks):
        raise UnsupportedError("only one of the two has code")
    rules = Rules.of((before, after), target, assumptions, is_final)
    aligned = _aligned(before, after, target, rules)
    pair = aligned.before, aligned.after
    locations, translations = Locations(target, Values()), Translations()
    old = Program(aligned.before, pair, locations, translations, rules)
    new = Program(aligned.after, pair, locations, translations if same_classes else {}, rules)
    if finding := compare_edges(old, new):
        yield finding
        return
    execution = Execution(old, new, aligned.is_unfolded)
    pairings, addresses = pair_events(execution), Addresses(execution)
    yield from compare_events(execution, pairings, addresses)
    yield from compare_matrix_reuse(execution)
    yield from compare_ties(old, new)
    yield from compare_operands(before, after, target, same_classes)
    yield from compare_indexed_spans(old, new)
    yield from compare_encodings(old, new)
    yield from compare_waits(execution)
    yield from compare_completion(execution, pairings, addresses)
    yield from compare_padding(execution, before)
    yield from compare_barriers(execution)


def _aligned(
    before: MachineFunction, after: MachineFunction, target: Target, rules: Rules
) -> Aligned:
    """MIR whose blocks are as they were is compared as it stands, PHIs and all."""
    layouts = [
        [(block.number, {edge.number for edge in block.successors or ()}) for block in side.blocks]
        for side in (before, after)
    ]
    if rules.is_from_assembly or layouts[0] != layouts[1]:
        try:
            return align(before, after, target)
        except UnsupportedError:
            if len(before.blocks) != len(after.blocks):
                raise
    return Aligned(before, after, is_unfolded=False)
