"""Why two functions were not proved equal."""

import re
from typing import Literal, NamedTuple

from mirtools.mir import MachineInstr

_TUPLE = re.compile(r"\$([vas])gpr(\d+)(?:_\1gpr\d+)*_\1gpr(\d+)")
_NOISE = re.compile(r"\b(?:renamable|killed|nofpexcept) |, implicit \$(?:exec|mode)\b| :: .*")
_MIR = re.compile(r"[$%]|^[A-Z]")
_LONGEST = 200


class UnsupportedError(Exception):
    """Something that keeps the checker from deciding."""


class Finding(NamedTuple):
    status: Literal["refuted", "undecided"]
    reason: str


def refuted(reason: str) -> Finding:
    return Finding("refuted", reason)


def undecided(reason: str) -> Finding:
    return Finding("undecided", reason)


def shorten(text: str) -> str:
    """MIR with tuples as `$vgpr[4:7]`, and without the words that are on every instruction."""
    text = _NOISE.sub("", _TUPLE.sub(r"$\1gpr[\2:\3]", text))
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "..."


def quote(instr: MachineInstr) -> str:
    _, written = instr.as_read() or ("", "")
    text = " ".join(written.split()) if written and not _MIR.search(written) else str(instr)
    return f"'{shorten(text)}'" + (f" (line {instr.line})" if instr.line else "")
