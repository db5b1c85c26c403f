"""Write MIR back with every byte that no edit touched, comments and line endings included."""

from collections.abc import Iterator

from mirtools.mir.function import MachineFunction, Module, Original
from mirtools.mir.instr import MachineInstr
from mirtools.mir.writer import format_function, format_ir, heading_lines, instruction_lines


def format_mir_exactly(module: Module) -> str:
    """The text that the module was read from, changed only where the module was."""
    pieces = [format_ir(module) if module.prologue is None else module.prologue]
    for function in module.functions:
        if function.original is None:
            pieces.append(format_function(function))
        else:
            pieces += _Splicer(function, function.original).pieces()
    pieces.append(module.epilogue)
    *inner, last = [piece for piece in pieces if piece] or [""]
    # The file's last line may lack an ending and no longer be last.
    return "".join([p if p[-1] in "\r\n\ufeff" else p + "\n" for p in inner]) + last


class _Splicer:
    """Mixes a function's original lines with new text for its edited pieces."""

    def __init__(self, function: MachineFunction, original: Original) -> None:
        self.function = function
        self.original = original
        first = original.lines[function.line - 1]
        self.newline = first[len(first.rstrip("\r\n")) :] or "\n"
        self.key_margin = _margin(first)

    def pieces(self) -> Iterator[str]:
        original, header = self.original, self.function.header.clone()
        if header.get("name") != self.function.name:
            header.set("name", self.function.name)
        spans = list(original.keys.values())
        yield self._copy(range(original.start, spans[0].start))
        for key, entry in header.entries.items():
            if key not in original.keys:
                yield self._new(entry.text, self.key_margin)
        for key, span in original.keys.items():
            if key == "body":
                yield from self._body(span)
            elif key in header.entries:
                text, line = header.entries[key]
                yield self._copy(span) if line else self._new(text, self.key_margin)
        yield self._copy(range(spans[-1].stop, original.end))

    def _body(self, body: range) -> Iterator[str]:
        original = self.original
        yield original.lines[body.start]
        label = original.lines[min(original.headings) - 1] if original.headings else "  bb"
        margin = _margin(label)
        for block in self.function.blocks:
            span, heading = original.headings.get(block.line, (range(0), ()))
            if heading == block.heading:
                yield self._copy(span)
            else:
                yield self._comments(span) + self._new("".join(heading_lines(block, margin)))
            for instr in block.instructions:
                yield self._instruction(instr, margin + "  ")
        pieces = [*original.headings.values(), original.extent(max(original.starts, default=0))]
        end = max((span.stop for span, _ in pieces if span), default=body.start + 1)
        yield self._copy(range(end, body.stop))

    def _instruction(self, instr: MachineInstr, margin: str) -> str:
        line, as_read = instr.line, instr.as_read()
        span, members = self.original.extent(line)
        # An instruction that came from another file has a line of that file.
        own_text = self.original.lines[line - 1] if span else None
        is_untouched = as_read and as_read[0] is own_text and len(instr.bundled) == members
        if is_untouched and (not members or _is_intact(instr, span)):
            return self._copy(span)
        source = instr.source
        if not (source and source.content and source.text is own_text):
            return self._new(instruction_lines(instr, margin))
        return self._comments(span) + self._new(instruction_lines(instr, _margin(source.text)))

    def _copy(self, span: range) -> str:
        return "".join(self.original.lines[span.start : span.stop])

    def _comments(self, span: range) -> str:
        lines = self.original.lines[span.start : span.stop]
        return "".join(line for line in lines if line.lstrip()[:1] in ("", ";", "#"))

    def _new(self, text: str, margin: str = "") -> str:
        return "".join(margin + line + self.newline for line in text.rstrip("\n").split("\n"))


def _is_intact(header: MachineInstr, span: range) -> bool:
    """Whether the members of a bundle are the ones that were read, unedited and in order."""
    previous = header.line
    for member in header.bundled:
        if member.is_edited or not previous <= member.line <= span.stop:
            return False
        previous = member.line
    return True


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
