"""Read a MIR file: split it into YAML documents, and each function into its keys.

This follows YAML's block structure by hand, so that every byte keeps its place for the writer.
"""

import re
from collections.abc import Iterator

from mirtools.mir.body import BodyReader
from mirtools.mir.errors import MirError, Position
from mirtools.mir.function import MachineFunction, Module, Original
from mirtools.mir.header import Entry, Header
from mirtools.mir.ir import IRModule
from mirtools.mir.text import BOM, StrPath, decode, display_name, read_bytes, split_lines

_MARKER = re.compile(r"(---|\.\.\.)(?:\s|$)")
_BLOCK_SCALAR = re.compile(r"\s*+\|[-+\d]*+\s*+(?:#.*+)?\s*+")
_KEY = re.compile(r"([ \t]*)([A-Za-z_][\w-]*)[ \t]*:(?:\s|$)", re.ASCII)
# Triton appends its dependence graph as a last document that is not YAML.
_TRITON_TRAILER = "========== SCHEDULING DAG"


def read_mir(path: StrPath) -> Module:
    """Read a MIR file, or standard input for `-`. Raises MirError for bad input."""
    return parse_mir(decode(read_bytes(path)), display_name(path))


def parse_mir(text: str, path: str = "<string>") -> Module:
    """Read MIR from a string. `path` names it in messages."""
    lines = split_lines(text.removeprefix(BOM), path)
    module = Module(path=path)
    names: set[str] = set()
    prologue_end = claimed = 0
    for opener, span in _documents(lines):
        first = next((index for index in span if not _is_blank(lines[index])), None)
        if _BLOCK_SCALAR.fullmatch(opener):
            if module.functions or module.ir.text:
                raise _error(lines, path, span.start - 1, "the IR module must come first")
            module.ir = _read_ir(lines[span.start : span.stop])
        elif not _is_blank(opener):
            raise _error(lines, path, span.start - 1, "expected nothing or '|' after '---'")
        elif first is not None and lines[first].startswith(_TRITON_TRAILER):
            break
        elif first is not None:
            if not module.functions:
                prologue_end = claimed = span.start - _opens_with_dashes(lines, span)
            end = span.stop + (span.stop < len(lines) and lines[span.stop].startswith("..."))
            original = Original(lines, claimed, end, {}, {}, {}, {})
            function = _read_function(range(first, span.stop), original, module)
            if function.name in names:
                raise _error(lines, path, first, f"@{function.name} is defined twice")
            names.add(function.name)
            module.functions.append(function)
            claimed = end
    module.prologue = BOM * text.startswith(BOM) + "".join(lines[:prologue_end])
    module.epilogue = "".join(lines[claimed:])
    return module


def _documents(lines: list[str]) -> Iterator[tuple[str, range]]:
    """For each document, the text after its `---` and the lines that it holds."""
    opener, start = "", 0
    for index in [index for index, line in enumerate(lines) if line[0] in "-."]:
        if marker := _MARKER.match(lines[index]):
            yield opener, range(start, index)
            opener, start = lines[index][3:] if marker[1] == "---" else "", index + 1
    yield opener, range(start, len(lines))


def _opens_with_dashes(lines: list[str], span: range) -> bool:
    return span.start > 0 and lines[span.start - 1].startswith("---")


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _read_ir(lines: list[str]) -> IRModule:
    code = [line.rstrip("\r\n") for line in lines if not line.startswith("#")]
    first = next((line for line in code if line.strip()), "")
    margin = first[: len(first) - len(first.lstrip())]
    return IRModule("".join([line.removeprefix(margin) + "\n" for line in code]))


def _read_function(span: range, original: Original, module: Module) -> MachineFunction:
    lines, path = original.lines, module.path
    original.keys.update(_split_keys(lines, span, path))
    header = Header(path)
    margin = len(lines[span.start]) - len(lines[span.start].lstrip())
    for key, key_span in original.keys.items():
        if key != "body":
            own = lines[key_span.start : key_span.stop]
            text = "".join([line[margin:] or "\n" for line in own] if margin else own)
            header.entries[key] = Entry(text, key_span.start + 1)
    header.require_shallow()
    name = header.get("name")
    if not name or not isinstance(name, str) or "\n" in name:
        raise _error(lines, path, span.start, "expected the function to have a 'name:' of one line")
    function = MachineFunction(name, [], header, module.ir, path, span.start + 1, original)
    if body := original.keys.get("body"):
        value = lines[body.start].partition(":")[2]
        if not (_BLOCK_SCALAR.fullmatch(value) or value.strip() in ("''", '""')):
            raise _error(lines, path, body.start, "expected '|' after 'body:'")
        function.blocks = BodyReader(path, original).read(body[1:])
    return function


def _split_keys(lines: list[str], span: range, path: str) -> dict[str, range]:
    """The lines of each top-level key. The first key sets their indentation."""
    first = _KEY.match(lines[span.start])
    if first is None:
        note = "MIR is what 'llc -stop-after=PASS' writes"
        raise _error(lines, path, span.start, "expected a MIR key such as 'name:'", note)
    margin = len(first[1])
    starts: dict[str, int] = {}
    for index in [index for index in span if not lines[index][: margin + 1].isspace()]:
        line = lines[index]
        if _is_blank(line) or line[margin:].startswith(("-", "]")):
            continue
        match = _KEY.match(line)
        if match is None or len(match[1]) != margin:
            note = "the lines of a body or of a key's value must be indented"
            raise _error(lines, path, index, "expected a key such as 'body:'", note)
        if match[2] in starts:
            raise _error(lines, path, index, f"the key '{match[2]}' appears twice")
        starts[match[2]] = index
    ends = [*list(starts.values())[1:], span.stop]
    return {key: range(start, end) for (key, start), end in zip(starts.items(), ends, strict=True)}


def _error(lines: list[str], path: str, index: int, message: str, note: str = "") -> MirError:
    line = lines[index]
    column = len(line) - len(line.lstrip()) + 1
    return MirError(message, Position(path, index + 1, column, line), note)
