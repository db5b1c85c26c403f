"""Input as lines of text, and the limits past which any input is refused."""

import io
import sys
from os import PathLike

from mirtools.mir.errors import MirError, Position

MAX_FILE_BYTES = 256 << 20
MAX_LINE_LENGTH = 4 << 20
MAX_LABEL_LENGTH = 8192
MAX_NESTING = 64

BOM = "\ufeff"

StrPath = str | PathLike[str]


def display_name(path: StrPath) -> str:
    return "<stdin>" if path == "-" else str(path)


def read_bytes(path: StrPath) -> bytes:
    """The content of a file, or of standard input for `-`."""
    where = Position(display_name(path))
    try:
        if path == "-":
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise MirError(f"cannot read the file: {error.strerror}", where) from None
    if len(data) > MAX_FILE_BYTES:
        raise MirError(f"the file is over the limit of {MAX_FILE_BYTES >> 20} MiB", where)
    return data


def decode(data: bytes) -> str:
    """Text that `encode` turns back into the same bytes, whatever a comment holds."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def split_lines(text: str, path: str) -> list[str]:
    """The lines with their LF, CRLF or CR endings. Refuses what is not text."""
    lines = text.splitlines(keepends=True)
    if len(lines) != text.count("\n") + (not text.endswith("\n")):
        # `splitlines` is quicker, but also breaks at form feeds and Unicode's separators.
        lines = io.StringIO(text, newline="").readlines()
    if "\0" in text:
        number, line = next(item for item in enumerate(lines, 1) if "\0" in item[1])
        raise MirError(
            "found a NUL byte: the file is binary or UTF-16",
            Position(path, number, line.index("\0") + 1),
            "save it as UTF-8 text",
        )
    longest = max(lines, key=len, default="")
    if len(longest) > MAX_LINE_LENGTH:
        raise MirError(
            f"the line is over the limit of {MAX_LINE_LENGTH:,} characters",
            Position(path, lines.index(longest) + 1),
        )
    return lines
