"""Run every rule that applies to a function's CPU."""

from collections.abc import Iterator

from mirtools.check.lint.clauses import check_clauses
from mirtools.check.lint.delays import check_delays
from mirtools.check.lint.findings import Fault, Finding
from mirtools.check.lint.groups import check_groups
from mirtools.check.lint.instructions import (
    check_entry_sgprs,
    check_errata,
    check_known,
    check_vopd,
)
from mirtools.check.lint.spacing import check_spacing
from mirtools.check.lint.waits import check_waits
from mirtools.mir import MachineFunction, Reg
from mirtools.target import Target
from mirtools.target.assembly import Code
from mirtools.target.issued import IssuedCode


def lint_code(code: Code) -> list[Finding]:
    """The findings of every function, in the order of the file."""
    findings = []
    for function in code.module.functions:
        faults = check_entry_sgprs(function, code.descriptors.get(function.name, {}))
        findings += [Finding.of(fault, function) for fault in faults]
        findings += lint_function(function, code.target)
    return findings


def lint_function(function: MachineFunction, target: Target) -> list[Finding]:
    """The findings in layout order. Raises MirError if registers are not allocated yet."""
    _require_allocated(function)
    faults = list(_faults(IssuedCode(function, target)))
    if faults:
        order = {instr: place for place, instr in enumerate(function.walk())}
        faults.sort(key=lambda fault: order[fault.instr])
    return [Finding.of(fault, function) for fault in faults]


def _faults(code: IssuedCode) -> Iterator[Fault]:
    yield from check_known(code)
    if code.target.hardware.has_vgpr_groups:
        yield from check_groups(code)
    if code.target.hardware.has_hard_clauses:
        yield from check_clauses(code)
    yield from check_vopd(code)
    yield from check_errata(code)
    yield from check_delays(code)
    yield from check_spacing(code)
    yield from check_waits(code)


def _require_allocated(function: MachineFunction) -> None:
    for instr in function.walk():
        for operand in instr.operands:
            if type(operand) is Reg and operand.name[0] == "%":
                raise function.error(
                    instr,
                    f"lint needs final code, but @{function.name} still uses {operand.name}",
                    "dump it later in the pipeline: llc -stop-after=branch-relaxation",
                )
