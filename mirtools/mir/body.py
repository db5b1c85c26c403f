"""Read the `body:` of a function: block headings, instructions and bundles."""

import re

from mirtools.mir.block import LiveIn, MachineBasicBlock, Successor
from mirtools.mir.deferred import defer, plain_shapes
from mirtools.mir.errors import MirError, Position, SyntaxFault
from mirtools.mir.function import Original
from mirtools.mir.instr import MachineInstr, Source
from mirtools.mir.operands import BlockRef
from mirtools.mir.parser import hide_quoted, parse_content, split_list, strip_comments
from mirtools.mir.text import MAX_LABEL_LENGTH

# llc prints the IR name of a block unquoted, whatever it holds.
_LABEL = re.compile(
    r"bb\.(\d{1,9})(?:\.(.*?))??\s*+(?:(?<![^\s\d])\((.*)\))?\s*+:\s*+(?:;.*)?", re.ASCII
)
_SUCCESSOR = re.compile(
    r"%bb\.(\d{1,9})(?:\.[^()]*)?\s*(?:\((0x[\da-fA-F]+|\d{1,10})\))?", re.ASCII
)
_LIVE_IN = re.compile(r"(\$[a-z][a-z0-9_]*)(?:\s*:\s*(0x[\da-fA-F]+|\d{1,20}))?", re.ASCII)
_BRACE = re.compile(r"[{}]")
_METADATA_TUPLE = re.compile(r"!\{[^{}]*\}")
_HEADING_STARTS = ("bb.", "successors:", "liveins:")


class BodyReader:
    """Reads the lines of one body, noting in `original` where each piece stood."""

    def __init__(self, path: str, original: Original) -> None:
        self.path = path
        self.original = original
        self.blocks: dict[int, MachineBasicBlock] = {}
        self.block: MachineBasicBlock | None = None
        self.bundle: MachineInstr | None = None
        self.members: list[MachineInstr] = []
        self.references: list[MachineInstr] = []
        self.unclaimed = 0  # the first line that belongs to no piece yet

    def read(self, span: range) -> list[MachineBasicBlock]:
        lines = self.original.lines
        self.unclaimed = span.start
        for index, shape in zip(span, plain_shapes(lines[span.start : span.stop]), strict=True):
            text = lines[index]
            if shape and self.block:
                self._place(defer(index + 1, text, shape), self.block, index + 1)
                continue
            code = text.strip()
            if not code or code[0] in ";#":
                continue
            try:
                if code.startswith(_HEADING_STARTS):
                    self._read_heading(code, index)
                elif ";" in code or "/*" in code or "{" in code or "}" in code:
                    self._read_braces(strip_comments(code), text, index)
                else:
                    self._add(code, text, index)
            except SyntaxFault as fault:
                raise fault.at(self.path, index + 1, text) from None
        if self.bundle:
            raise self._error(self.bundle.line, "this bundle has no closing '}'", "{")
        self._check_references()
        return list(self.blocks.values())

    def _add(self, code: str, text: str, index: int) -> None:
        if self.block is None:
            raise SyntaxFault("expected a block label such as 'bb.0:' before any instruction")
        content = parse_content(code)
        instr = MachineInstr(*content)
        instr.source = Source(index + 1, text, code, content)
        if "%bb." in code:
            self.references.append(instr)
        self._place(instr, self.block, index + 1)

    def _place(self, instr: MachineInstr, block: MachineBasicBlock, line: int) -> None:
        if self.bundle:
            self.members.append(instr)
        else:
            block.instructions.append(instr)
            self.original.starts[line] = self.unclaimed
            self.unclaimed = line

    def _read_braces(self, code: str, text: str, index: int) -> None:
        hidden = _METADATA_TUPLE.sub(lambda found: "_" * len(found[0]), hide_quoted(code))
        start = 0
        for brace in _BRACE.finditer(hidden):
            piece = code[start : brace.start()].strip()
            start = brace.end()
            if piece:
                self._add(piece, text, index)
            if brace[0] == "}":
                self._close_bundle(index)
                if code[start:].strip():
                    raise SyntaxFault("expected a new line after '}'", code[start:].strip())
            elif self.bundle:
                raise SyntaxFault("bundles cannot nest", "{")
            elif piece and self.block:
                self.bundle = self.block.instructions[-1]
            else:
                raise SyntaxFault("expected an instruction before '{'", "{")
        if code[start:].strip():
            self._add(code[start:].strip(), text, index)

    def _close_bundle(self, index: int) -> None:
        if self.bundle is None:
            raise SyntaxFault("this '}' closes no bundle", "}")
        self.bundle.bundled = tuple(self.members)
        self.original.bundles[self.bundle.line] = (index + 1, len(self.members))
        self.bundle, self.members, self.unclaimed = None, [], index + 1

    def _read_heading(self, code: str, index: int) -> None:
        if self.bundle:
            raise SyntaxFault("expected '}' to close the bundle above")
        start = self.unclaimed
        if code.startswith("bb."):
            self.block = self._start_block(code, index)
        else:
            key, _, items = strip_comments(code).partition(":")
            if self.block is None or self.block.instructions:
                raise SyntaxFault(f"'{key}:' belongs straight after a block label")
            if key == "successors":
                found = _parse_items(items, _SUCCESSOR, "a block such as '%bb.1'")
                edges = (Successor(int(number), weight) for number, weight in found)
                self.block.successors = (*(self.block.successors or ()), *edges)
            else:
                found = _parse_items(items, _LIVE_IN, "a physical register")
                self.block.live_ins += tuple(LiveIn(name, lanes) for name, lanes in found)
            start = self.original.headings[self.block.line][0].start
        self.original.headings[self.block.line] = (range(start, index + 1), self.block.heading)
        self.unclaimed = index + 1

    def _start_block(self, code: str, index: int) -> MachineBasicBlock:
        if len(code) > MAX_LABEL_LENGTH:
            raise SyntaxFault(f"the label is over the limit of {MAX_LABEL_LENGTH:,} characters")
        match = _LABEL.fullmatch(code)
        if match is None:
            raise SyntaxFault("expected a block label such as 'bb.0:'")
        number = int(match[1])
        if number in self.blocks:
            raise SyntaxFault(f"bb.{number} is defined twice")
        attributes = tuple(piece.strip() for piece in split_list(match[3])) if match[3] else ()
        self.blocks[number] = MachineBasicBlock(number, match[2] or "", attributes, line=index + 1)
        return self.blocks[number]

    def _check_references(self) -> None:
        references = [
            (instr.line, operand.number)
            for instr in self.references
            for operand in instr.operands
            if isinstance(operand, BlockRef)
        ]
        for block in self.blocks.values():
            references += [(block.line, edge.number) for edge in block.successors or ()]
        for line, number in references:
            if number not in self.blocks:
                raise self._error(line, f"there is no block bb.{number}", f"%bb.{number}")

    def _error(self, line: int, message: str, fragment: str) -> MirError:
        text = self.original.lines[line - 1]
        return MirError(message, Position(self.path, line, max(text.find(fragment), 0) + 1, text))


def _parse_items(text: str, item: re.Pattern[str], wanted: str) -> list[tuple[str, int | None]]:
    """Comma-separated names, each with an optional number."""
    items = []
    for piece in filter(None, map(str.strip, text.split(","))):
        match = item.fullmatch(piece)
        if match is None:
            raise SyntaxFault(f"expected {wanted}", piece)
        name, number = match.groups()
        items.append((name, int(number, 16 if "x" in number else 10) if number else None))
    return items
