"""Decide whether two functions compute the same. docs/checker.md says what that covers."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from mirtools.check.barriers import compare_barriers
from mirtools.check.effects import ASYNC_COPIES_MAY_SINK
from mirtools.check.encoding import compare_encodings
from mirtools.check.events import compare_events
from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, UnsupportedError, undecided
from mirtools.check.legality import compare_operands
from mirtools.check.locations import Locations
from mirtools.check.placement import (
    compare_indexed_spans,
    compare_matrix_reuse,
    compare_padding,
    compare_ties,
)
from mirtools.check.program import Program, Translations
from mirtools.check.structure import compare_edges, compare_frames, has_same_classes
from mirtools.check.values import Values
from mirtools.check.waits import compare_waits
from mirtools.mir import MachineFunction, MirError, Module, Position
from mirtools.target import Target
from mirtools.target.prepare import prepare
from mirtools.target.select import stated_cpus

__all__ = ["ASSUMPTIONS", "Verdict", "check_function", "check_modules"]

ASSUMPTIONS = (ASYNC_COPIES_MAY_SINK,)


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
    if unknown := sorted(assumptions.difference(ASSUMPTIONS)):
        note = f"the checker knows: {', '.join(ASSUMPTIONS)}"
        raise MirError(f"'{unknown[0]}' is not an assumption", note=note)
    doubts = []
    try:
        for finding in _findings(before, after, target, ASYNC_COPIES_MAY_SINK in assumptions):
            if finding.status == "refuted":
                return Verdict(before.name, *finding)
            doubts.append(finding)
    except UnsupportedError as error:
        doubts.append(undecided(str(error)))
    return Verdict(before.name, *doubts[0]) if doubts else Verdict(before.name, "proved")


def _findings(
    before: MachineFunction, after: MachineFunction, target: Target, copies_sink: bool
) -> Iterator[Finding]:
    yield from compare_frames(before, after)
    same_classes = has_same_classes(before, after)
    if same_classes and before.fingerprint() == after.fingerprint():
        return
    if len(before.blocks) != len(after.blocks):
        counts = f"from {len(before.blocks)} to {len(after.blocks)} blocks"
        raise UnsupportedError(f"the control flow has changed, {counts}")
    if not before.blocks:
        return
    locations, translations = Locations(target, Values()), Translations()
    old = Program(before, (before, after), locations, translations)
    new = Program(after, (before, after), locations, translations if same_classes else {})
    if finding := compare_edges(old, new):
        yield finding
        return
    execution = Execution(old, new, copies_sink)
    yield from compare_events(execution)
    yield from compare_matrix_reuse(execution)
    yield from compare_ties(old, new)
    yield from compare_operands(before, after, target, same_classes)
    yield from compare_indexed_spans(old, new)
    yield from compare_encodings(old, new)
    yield from compare_waits(old, new)
    yield from compare_padding(old, new)
    yield from compare_barriers(execution)
