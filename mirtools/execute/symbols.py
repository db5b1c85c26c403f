"""The variables that assembly defines: tables of constants, and `__device__` data."""

import re

_LABEL = re.compile(r'"?([^\s":]+)"?:\s*(?:;.*)?')
_DIRECTIVE = re.compile(r'\s*\.(\w+)\s*("(?:[^"\\]|\\.)*"|[^;]*)')
_WIDTHS = {"byte": 1, "short": 2, "long": 4, "quad": 8}
_MOST_BYTES = 16 << 20


def variables(lines: list[str]) -> dict[str, bytes]:
    """The first bytes of each object whose every directive is a plain number or string."""
    names = {
        line.split(None, 1)[1].rpartition(",")[0].strip(' "')
        for line in lines
        if "@object" in line and line.lstrip().startswith(".type")
    }
    found: dict[str, bytes] = {}
    name, data = "", bytearray()
    for line in lines if names else ():
        if label := _LABEL.fullmatch(line.strip()):
            name, data = (label[1], bytearray()) if label[1] in names else (name, data)
        elif name and (directive := _DIRECTIVE.match(line)):
            try:
                if directive[1] == "size":
                    found[name], name = bytes(data), ""
                else:
                    data += _bytes_of(directive[1], directive[2].strip())
            except ValueError:
                name = ""
    return found


def _bytes_of(directive: str, text: str) -> bytes:
    if directive in _WIDTHS:
        width = _WIDTHS[directive]
        numbers = [int(each, 0) % 256**width for each in text.split(",")]
        return b"".join(number.to_bytes(width, "little") for number in numbers)
    if directive == "zero" and int(text, 0) <= _MOST_BYTES:
        return bytes(int(text, 0))
    if directive in ("ascii", "asciz"):
        string = text[1:-1].encode("latin-1").decode("unicode_escape").encode("latin-1")
        return string + b"\0" * (directive == "asciz")
    raise ValueError(directive)
