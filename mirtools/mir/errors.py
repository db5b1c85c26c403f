"""The error raised for bad input, and the place that it points at."""

from typing import NamedTuple

_EXCERPT_COLUMNS = 160


class Position(NamedTuple):
    """A place in a file. Lines and columns count from 1; line 0 means the whole file."""

    path: str
    line: int = 0
    column: int = 1
    text: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}" if self.line else self.path

    def excerpt(self) -> list[str]:
        """The source line and a caret under the column, cut to a readable width."""
        if not self.text.strip():
            return []
        start = max(0, self.column - _EXCERPT_COLUMNS // 2)
        shown = self.text.rstrip()[start : start + _EXCERPT_COLUMNS]
        printable = "".join(char if char.isprintable() else " " for char in shown)
        return [printable, " " * (self.column - 1 - start) + "^"]


class MirError(Exception):
    """Bad input or usage: what is wrong, where, and in `note` what to do next."""

    exit_code = 2

    def __init__(self, message: str, position: Position | None = None, note: str = "") -> None:
        super().__init__(message, position, note)
        self.message = message
        self.position = position
        self.note = note

    def __str__(self) -> str:
        lines = [f"{self.position or 'mirtools'}: error: {self.message}"]
        if self.position:
            lines += self.position.excerpt()
        if self.note:
            lines.append(f"note: {self.note}")
        return "\n".join(lines)


class SyntaxFault(Exception):
    """A fault inside one line. The reader, which knows the file and line, makes it a MirError."""

    def __init__(self, message: str, fragment: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fragment = fragment

    def at(self, path: str, line: int, text: str) -> MirError:
        start = text.find(self.fragment) if self.fragment else -1
        if start < 0:
            start = len(text) - len(text.lstrip())
        return MirError(self.message, Position(path, line, start + 1, text))
