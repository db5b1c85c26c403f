"""Where in the program's source an instruction came from, and what that line says."""

import re
from functools import lru_cache
from pathlib import Path, PurePath

from mirtools.mir import MachineInstr, MirError
from mirtools.mir.ir import IRModule
from mirtools.mir.text import BOM, decode, read_bytes, split_lines
from mirtools.target.assembly import Code, Location

_FIELD = re.compile(r'(\w+): ("[^"]*"|!?\d{1,9})')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2})")


def source_of(instr: MachineInstr, code: Code) -> Location | None:
    """From `.loc` in assembly, and from `debug-location` in MIR."""
    if code.is_assembly:
        return code.location(instr)
    node = instr.annotation("debug-location")
    return _debug_location(node, code.module.ir) if node else None


@lru_cache(maxsize=1 << 10)
def _debug_location(node: str, ir: IRModule) -> Location | None:
    def fields(name: str) -> dict[str, str]:
        """Of a numbered node, or of one that MIR spells out in place."""
        return dict(_FIELD.findall(ir.metadata.get(name, name)))

    place = fields(node)
    line, column = (place.get(key, "") for key in ("line", "column"))
    if not line.isdecimal() or not int(line):
        return None
    file = fields(fields(place.get("scope", "")).get("file", ""))
    path = PurePath(*(_unquote(file.get(key, "")) for key in ("directory", "filename")))
    return Location(str(path), int(line), int(column) if column.isdecimal() else 0)


def _unquote(text: str) -> str:
    data = text.strip('"').encode("utf-8", "surrogateescape")
    return decode(_ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]), data))


def name_of(location: Location) -> str:
    return f"{PurePath(location.file).name}:{location.line}"


class SourceFiles:
    """Finds a file where the debug information says, or else beside the input."""

    def __init__(self, input_path: str) -> None:
        self._folder = Path(input_path).parent
        self._lines: dict[str, list[str]] = {}

    def text(self, location: Location) -> str:
        """The line's text; '' if the file is not to be had."""
        if location.file not in self._lines:
            self._lines[location.file] = self._read(Path(location.file))
        return "".join(self._lines[location.file][location.line - 1 : location.line]).strip()

    def _read(self, file: Path) -> list[str]:
        for path in (file, self._folder / file, self._folder / file.name):
            try:
                if path.is_file():
                    return split_lines(decode(read_bytes(path)).removeprefix(BOM), str(path))
            except (MirError, OSError):
                continue
        return []
