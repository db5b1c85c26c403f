"""Turn what `llvm-objdump -d` prints into assembly, line for line."""

import re
from collections.abc import Container
from typing import NamedTuple

from mirtools.mir import MirError, Position
from mirtools.mir.text import BOM, split_lines

_SYMBOL = re.compile(r"[ \t]*(?:[0-9a-f]{8,16} )?<(.+)>:\s*$")
_INSTRUCTION = re.compile(r"[ \t]*([a-z.].*?)\s*// ([0-9A-F]{8,16}):((?: [0-9A-F]{2,8})*)")
_IS_LISTING = re.compile(r"// [0-9A-F]{12}: [0-9A-F]{8}")
_HEADING = re.compile(r"Disassembly of section |[0-9a-f]{16} <.+>:")
# These follow the switches in the order of the text, and not along the branches as hardware does.
_GROUP_COMMENT = re.compile(r" ?/\*v[^*]*\*/")
_BRANCH = re.compile(r"s_c?branch\w*")
_NEVER_FALLS_THROUGH = ("s_endpgm", "s_branch", "s_setpc", "s_set_pc", "s_code_end")
_PADDING = ("s_nop 0", "s_code_end")


class Listed(NamedTuple):
    """An instruction of a listing. Each section of an object counts its addresses from 0."""

    line: int
    code: str
    section: int
    address: int
    first_word: int

    @property
    def destination(self) -> tuple[int, int] | None:
        """A branch holds a signed count of words from the next instruction."""
        if not _BRANCH.match(self.code):
            return None
        words = (self.first_word & 0xFFFF ^ 0x8000) - 0x8000
        return self.section, self.address + 4 + 4 * words


def is_listing(text: str) -> bool:
    return bool(_IS_LISTING.search(text) and _HEADING.search(text))


def listed_instructions(lines: list[str]) -> list[Listed]:
    found, section = [], 0
    for number, line in enumerate(lines, 1):
        section += line.startswith("Disassembly of section")
        if match := _INSTRUCTION.match(line):
            code = _GROUP_COMMENT.sub("", match[1])
            word = "".join(match[3].split()[:1]) or "0"
            found.append(Listed(number, code, section, int(match[2], 16), int(word, 16)))
    return found


def assembly_of_listing(
    text: str, path: str, functions: Container[str] = (), left_out: Container[str] = ()
) -> str:
    """Branches get labels, and padding goes. `functions` are symbols known to start one."""
    lines = split_lines(text.removeprefix(BOM), path)
    listed = {item.line: item for item in listed_instructions(lines)}
    places = {(item.section, item.address) for item in listed.values()}
    destinations = {item.destination for item in listed.values()}
    assembly = [""] * len(lines)
    declared: list[str] = []
    symbols: list[tuple[int, str]] = []
    is_reached = is_skipped = False
    for number, line in enumerate(lines, 1):
        if symbol := _SYMBOL.match(line):
            symbols.append((number, symbol[1]))
        if (item := listed.get(number)) is None:
            continue
        is_destination = (item.section, item.address) in destinations
        starts = [pair for pair in symbols if pair[1] in functions]
        if symbols and not (starts or is_reached or (is_destination and declared)):
            starts = symbols
        for place, name in starts[:1]:
            is_reached, is_skipped = True, name in left_out
            if not is_skipped:
                declared.append(_quoted(name))
                assembly[place - 1] = f"{declared[-1]}:"
        symbols = []
        if is_skipped or (item.code in _PADDING and not (is_reached or is_destination)):
            continue
        code = item.code
        if destination := item.destination:
            if destination not in places:
                where = Position(path, number, 1, line)
                raise MirError("the branch leads to no instruction of the listing", where)
            code = f"{code.split()[0]} {_label(*destination)}"
        label = f"{_label(item.section, item.address)}:" if is_destination else ""
        assembly[number - 1] = f"{label}\t{code} // {item.address:012X}"
        is_reached = not code.startswith(_NEVER_FALLS_THROUGH)
    assembly += [f".type {name},@function" for name in declared]
    return "\n".join(assembly) + "\n"


def _label(section: int, address: int) -> str:
    return f".L{section}_{address:x}"


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w.$]+", name, re.ASCII) else f'"{name}"'
