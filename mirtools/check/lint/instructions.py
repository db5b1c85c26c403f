"""The rules that one instruction breaks alone."""

from collections.abc import Iterator

from mirtools.check.lint.findings import Fault
from mirtools.target.issued import IssuedCode
from mirtools.target.vopd import register_conflict, scalar_conflict


def check_known(code: IssuedCode) -> Iterator[Fault]:
    reported = set()
    for item in code:
        if item.desc.is_unknown and item.desc.name not in reported:
            reported.add(item.desc.name)
            message = f"cannot be checked: not a {code.target.cpu} instruction that LLVM 22 knows"
            yield Fault("warning", "unknown-instruction", item.instr, message)


def check_vopd(code: IssuedCode) -> Iterator[Fault]:
    for instr, desc, _, _ in code:
        if desc.vopd_halves:
            operands = instr.operands
            if conflict := register_conflict(desc, operands) or scalar_conflict(desc, operands):
                yield Fault("error", "vopd", instr, conflict)
