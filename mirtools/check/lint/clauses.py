"""Check what an `s_clause` covers. The source is LLVM's SIInsertHardClauses.cpp."""

from collections.abc import Iterator

from mirtools.check.lint.findings import Fault
from mirtools.target.issued import Issued, IssuedCode

_LENGTH_BITS = 63
_ALLOWED = ("S_NOP", "S_SET_VGPR_MSB", "S_DELAY_ALU")
_KINDS = ("VMEM", "SMRD", "DS", "VALU")


def check_clauses(code: IssuedCode) -> Iterator[Fault]:
    issued = list(code)
    for place, marker in enumerate(issued):
        if marker.desc.name != "S_CLAUSE":
            continue
        length = ((marker.desc.imm(marker.instr, "simm16") or 0) & _LENGTH_BITS) + 1
        members = [
            item
            for item in issued[place + 1 : place + 1 + length]
            if item.desc.name not in _ALLOWED and not item.desc.is_unknown
        ]
        strays = (item for item in members if not _kind(item) or _kind(item) != _kind(members[0]))
        if stray := next(strays, None):
            message = "lies in a clause, which may hold only one kind of access or vector work"
            yield Fault("warning", "clause", stray.instr, message, marker.instr)


def _kind(item: Issued) -> str:
    return next((kind for kind in _KINDS if kind in item.desc.flags), "")
