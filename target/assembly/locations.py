"""Keep a function's line table true while its instructions move."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target.assembly.code import Aside
from mirtools.target.assembly.comments import indented

_IS_STATEMENT = re.compile(r" is_stmt (\d)")
_ONCE = re.compile(r" (?:prologue_end|epilogue_begin)")


class _Row(NamedTuple):
    """A `.loc` without its `is_stmt`, which the assembler carries from one to the next."""

    text: str
    comment: str
    is_statement: str


class LineTable:
    def __init__(self, asides: list[Aside]) -> None:
        self._files = [aside for aside in asides if _directive(aside) == ".file"]
        self._lines: list[int] = []
        self._rows: list[_Row] = []
        self._printed: set[int] = set()
        self._current = -1
        # '' until the function states it: then it is what the function before left.
        self._is_statement = is_statement = ""
        for aside in asides:
            if _directive(aside) == ".loc":
                is_statement = "".join(_IS_STATEMENT.findall(aside.code)[-1:]) or is_statement
                comment = aside.text.partition(";")[2]
                self._lines.append(aside.line)
                self._rows.append(_Row(_IS_STATEMENT.sub("", aside.code), comment, is_statement))

    @staticmethod
    def owns(aside: Aside) -> bool:
        return _directive(aside) in (".loc", ".file")

    def opening(self, printed: list[Aside]) -> list[str]:
        """A file must be declared before its first use, which may now be anywhere."""
        for aside in printed:
            if _directive(aside) == ".loc":
                self._current = self._lines.index(aside.line)
                self._printed.add(self._current)
                self._is_statement = self._rows[self._current].is_statement
        return [aside.text for aside in self._files if aside not in printed]

    def before(self, instr: MachineInstr) -> Iterator[str]:
        """The `.loc` that an instruction needs. One that we added takes that of the one before."""
        place = bisect_right(self._lines, instr.line) - 1
        if place >= 0 and (self._current < 0 or self._rows[place] != self._rows[self._current]):
            yield self._spell(place)

    def closing(self) -> Iterator[str]:
        """Leave `is_stmt` as the next function expects it."""
        if self._rows and self._rows[-1].is_statement != self._is_statement:
            yield self._spell(len(self._rows) - 1)

    def _spell(self, place: int) -> str:
        text, comment, is_statement = self._rows[place]
        if place in self._printed:
            text = _ONCE.sub("", text)
        if is_statement != self._is_statement:
            text += f" is_stmt {is_statement or 1}"
        self._printed.add(place)
        self._current, self._is_statement = place, is_statement
        return indented(text, comment)


def _directive(aside: Aside) -> str:
    return aside.code.split()[0] if aside.kind == "directive" else ""
