"""Report instructions that follow a matrix or transcendental one too closely."""

from collections.abc import Iterator

from mirtools.check.lint.findings import Fault
from mirtools.target.copy_waits import find_missing_waits
from mirtools.target.hazards import Hazard, find_hazards
from mirtools.target.issued import IssuedCode


def check_spacing(code: IssuedCode) -> Iterator[Fault]:
    for instr, hazards in find_hazards(code).items():
        worst = max(hazards, key=lambda hazard: (_hits_every_stepping(hazard), hazard.missing))
        rule, message, cause = worst.guard.rule, worst.describe(code.target), worst.first.instr
        if _hits_every_stepping(worst):
            yield Fault("error", rule, instr, message, cause)
        else:
            message += f"; {worst.guard.later_gap} will do only on later steppings"
            yield Fault("warning", rule, instr, message, cause)


def check_copy_waits(code: IssuedCode) -> Iterator[Fault]:
    """Only a warning, as a wait for a count above 0 may already cover a copy's sources."""
    for instr, fault in {fault.second.instr: fault for fault in find_missing_waits(code)}.items():
        yield Fault("warning", "copy-wait", instr, fault.describe(), fault.first.instr)


def _hits_every_stepping(hazard: Hazard) -> bool:
    return hazard.guard.later_gap is None or hazard.distance < hazard.guard.later_gap
