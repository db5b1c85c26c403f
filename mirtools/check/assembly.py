"""Decide whether one file of assembly may stand for another. Lint must judge the second too."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, takewhile

from mirtools.check import lint
from mirtools.check.descriptor import compare_descriptors, entry_registers
from mirtools.check.entries import compare_preload_headers, find_subroutines
from mirtools.check.equivalence import Verdict, compare_functions, verdict_of
from mirtools.check.findings import Finding, quote, refuted, undecided
from mirtools.check.in_place import only_pauses_longer
from mirtools.check.jumps import resolve_program_counter
from mirtools.check.listing import Listing, compare_directives, compare_listings
from mirtools.check.mended import state_as_meant
from mirtools.mir import MachineFunction, MirError, Position
from mirtools.target import Target
from mirtools.target.assembly import Code
from mirtools.target.calls import is_called
from mirtools.target.kernel import Kernel
from mirtools.target.unstated import binds_next

__all__ = ["FilePair", "check_assembly", "with_lint"]

_NAMES = re.compile(r"\b[vsa](?:\d+|\[\d+:\d+\])|line \d+")


def check_assembly(
    before: Code, after: Code, assumptions: frozenset[str] = frozenset()
) -> list[Verdict]:
    """A verdict for each function of either. A changed directive counts against all of them."""
    files = FilePair(before, after)
    names = (function.name for code in (before, after) for function in code.module.functions)
    return [files.verdict(name, assumptions) for name in dict.fromkeys(names)]


class FilePair:
    """Two files, whose functions can then be judged one at a time."""

    def __init__(self, before: Code, after: Code) -> None:
        if before.target is not after.target:
            message = f"the inputs are for {before.target.cpu} and {after.target.cpu}"
            raise MirError(message, Position(after.module.path))
        self._codes = before, after
        self._listings = Listing(before), Listing(after)
        self._shared = list(compare_listings(*self._listings))

    def verdict(self, name: str, assumptions: frozenset[str] = frozenset()) -> Verdict:
        if name not in self._listings[1].among_code:
            return Verdict(name, "refuted", "the function is gone")
        if name not in self._listings[0].among_code:
            return Verdict(name, "undecided", "the function is new")
        own = _findings(*self._codes, name, self._listings, assumptions)
        return verdict_of(name, chain(self._shared, own))


def with_lint(verdicts: list[Verdict], before: Code, after: Code) -> list[Verdict]:
    """The verdicts once lint has judged `after`. What it finds in `before` too is not held against
    it; a new error refutes, and a new kind of warning is a doubt.
    """
    found = lint.lint_code(after)
    inherited = Counter(map(_kind, lint.lint_code(before) if found else ()))
    new: dict[str, list[Finding]] = {verdict.function: [] for verdict in verdicts}
    for item in found:
        is_error = item.severity == "error"
        if inherited[_kind(item)] < 1:
            reason = f"line {item.position.line}: {item.message} [{item.rule}]"
            new[item.function].append(refuted(reason) if is_error else undecided(reason))
        inherited[_kind(item)] -= is_error
    return [
        verdict_of(name, [*([] if status == "proved" else [Finding(status, why)]), *new[name]])
        for name, status, why in verdicts
    ]


def _kind(item: lint.Finding) -> tuple[object, ...]:
    cause = item.cause and item.cause.opcode
    message = _NAMES.sub("", item.message)  # with its distance, so a closer pair is another fault
    return item.function, item.severity, item.rule, item.instr.opcode, cause, message


def _findings(
    before: Code,
    after: Code,
    name: str,
    listings: tuple[Listing, Listing],
    assumptions: frozenset[str],
) -> Iterator[Finding]:
    target, descriptor = before.target, before.descriptors.get(name)
    old, new = (_as_written(code.module.function(name)) for code in (before, after))
    counts_on_place = any(instr.opcode.startswith(("S_GETPC", "S_ADD_PC")) for instr in old.walk())
    is_same = before.lines == after.lines or (
        not counts_on_place and old.fingerprint() == new.fingerprint()
    )
    preloads = descriptor and descriptor.get("user_sgpr_kernarg_preload_length")
    if preloads and target.hardware.skips_preload_header:
        findings = compare_preload_headers((old, new), listings)
        yield from (item for item in findings if item.status == "refuted" or not is_same)
    if not is_same:
        for instr in (instr for instr in old.walk() if binds_next(instr.opcode)):
            yield undecided(f"nothing may come between {quote(instr)} and the next instruction")
        state_as_meant(old, new, target, is_called(name, before.lines))
        for function, listing in zip((old, new), listings, strict=True):
            yield from compare_directives(listing, name)
            resolve_program_counter(function, listing.labels)
            function.blocks[0].live_ins = entry_registers(descriptor) if descriptor else ()
    if not (is_same or only_pauses_longer(old, new, target)):
        yield from find_subroutines(old, target)
        yield from _compare_first_waits(old, new, target)
        yield from compare_functions(old, new, target, assumptions, is_final=True)
    if before.lines != after.lines:
        yield from compare_descriptors(before, after, name)


def _as_written(function: MachineFunction) -> MachineFunction:
    """A copy whose instructions messages will quote as assembly."""
    function = function.clone()
    for instr in function.walk():
        instr.source = instr.source and instr.source._replace(content=instr.content)
    return function


def _compare_first_waits(
    before: MachineFunction, after: MachineFunction, target: Target
) -> Iterator[Finding]:
    """A callee starts by waiting for its caller's loads, which may be to any register."""
    if Kernel.of(before, target).is_entry_point:
        return
    counters = target.hardware.counters
    was, now = (
        {
            counter
            for instr in takewhile(lambda i: i.opcode.startswith(("S_WAIT", "S_SET")), side.walk())
            for counter, count in counters.counts(instr).items()
            if not count
        }
        for side in (before, after)
    )
    if lost := sorted(was - now):
        yield refuted(f"it no longer starts by waiting for its caller's {lost[0]}")
