"""Part a line's code from its comments, some of which give a VGPR's full number."""

import re
from functools import lru_cache

from mirtools.mir.errors import SyntaxFault
from mirtools.target.assembly.fields import parse_register
from mirtools.target.assembly.groups import GROUP_SIZE

_COMMENT_COLUMN = 40
_COMMENT_START = re.compile(r';|//|/\*|"')
# A VGPR as it is encoded, then in a comment as it is meant.
_INTENDED_VGPR = re.compile(r"\b(v[\d\[][\d:\].lh]{0,20}) ?/\*(v[\d\[][\d:\].lh]{0,20})\*/")


class Comments:
    def __init__(self) -> None:
        self.open_line = 0  # where the /* comment that we are inside began
        self.states_groups = False  # whether any has given a VGPR's full number

    def split(self, number: int, line: str) -> tuple[str, str]:
        """The code with each VGPR as it is meant, and the comment that ends the line."""
        if "/*v" in line:
            line, count = _INTENDED_VGPR.subn(_intended_register, line)
            self.states_groups |= count > 0
        if not (self.open_line or "/" in line or '"' in line):
            code, _, comment = line.partition(";")
            return code.strip(), comment
        pieces: list[str] = []
        start = 0
        while True:
            if self.open_line:
                start = line.find("*/", start) + 2
                if start == 1:
                    return "".join(pieces).strip(), ""
                self.open_line = 0
            mark = _COMMENT_START.search(line, start)
            if mark is None or mark[0] in (";", "//"):
                pieces.append(line[start : mark.start() if mark else None])
                return "".join(pieces).strip(), line[mark.end() :] if mark else ""
            if mark[0] == '"':
                end = line.find('"', mark.end()) + 1 or len(line)
                pieces.append(line[start:end])
                start = end
            else:
                pieces.append(line[start : mark.start()] + " ")
                start, self.open_line = mark.end(), number


def indented(code: str, comment: str) -> str:
    """A line as llc lays it out."""
    line = f"\t{code}"
    padding = max(_COMMENT_COLUMN - len(line.expandtabs()), 1)
    return f"{line}{' ' * padding};{comment}" if comment else line


def _intended_register(match: re.Match[str]) -> str:
    if not _agrees(match[1], match[2]):
        message = f"{match[1]} cannot encode {match[2]}: correct the register or its comment"
        raise SyntaxFault(message, match[0])
    return match[2]


@lru_cache(maxsize=1 << 12)
def _agrees(encoded_text: str, intended_text: str) -> bool:
    encoded, intended = parse_register(encoded_text), parse_register(intended_text)
    return intended is not None and encoded == intended._replace(first=intended.first % GROUP_SIZE)
