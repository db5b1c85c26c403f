"""Write MIR in llc's layout, without comments."""

import re
from collections.abc import Iterator

from mirtools.mir.block import MachineBasicBlock
from mirtools.mir.function import MachineFunction, Module
from mirtools.mir.instr import MachineInstr

_BLANK_LINE = "  \n"  # as llc prints it, so that its CHECK lines match
_IDENTIFIER = re.compile(r"[-\w$.]*", re.ASCII)
_LINE_END = re.compile(r"\r\n?|\n")
_YAML_STRING_OR_COMMENT = re.compile(r"""('[^'\n]*'|"[^"\n]*")|(?:^|[ \t])#.*""", re.MULTILINE)


def format_mir(module: Module, *, reprint: bool = False) -> str:
    """The module as text. With `reprint`, even untouched instructions come from their parts."""
    return format_ir(module) + "".join(
        format_function(function, reprint=reprint) for function in module.functions
    )


def format_ir(module: Module) -> str:
    if not module.ir.text.strip():
        return ""
    lines = module.ir.text.strip("\n").split("\n")
    code = [f"  {line}\n" for line in lines if not line.lstrip().startswith(";")]
    return "--- |\n" + "".join(code) + "...\n" if code else ""


def format_function(function: MachineFunction, *, reprint: bool = False) -> str:
    """One function as a YAML document."""
    header = function.header.clone()
    if "name" not in header.entries or header.get("name") != function.name:
        header.set("name", function.name)
    parts = ["---\n", *(_clean_entry(entry.text) for entry in header.entries.values())]
    if function.blocks:
        parts += ["body:             |\n", format_body(function, reprint=reprint)]
    return "".join(parts) + "...\n"


def format_body(function: MachineFunction, *, reprint: bool = False) -> str:
    return _BLANK_LINE.join([_format_block(block, reprint) for block in function.blocks])


def heading_lines(block: MachineBasicBlock, margin: str = "  ") -> Iterator[str]:
    label, attributes = f"bb.{block.number}", block.attributes
    if not _IDENTIFIER.fullmatch(block.name):
        # llc prints such a name bare, but reads it only in quotes.
        escaped = block.name.replace("\\", "\\5C").replace('"', "\\22")
        attributes = (f'%ir-block."{escaped}"', *attributes)
    elif block.name:
        label += f".{block.name}"
    if attributes:
        label += f" ({', '.join(attributes)})"
    yield f"{margin}{label}:\n"
    if block.successors is not None:
        yield f"{margin}  successors: {', '.join(map(str, block.successors))}".rstrip() + "\n"
    if block.live_ins:
        yield f"{margin}  liveins: {', '.join(map(str, block.live_ins))}\n"


def instruction_lines(instr: MachineInstr, margin: str = "    ", reprint: bool = False) -> str:
    """An instruction with the rest of its bundle."""
    as_read = None if reprint else instr.as_read()
    code = as_read[1] if as_read else str(instr)
    if not instr.bundled:
        return f"{margin}{code}\n"
    members = "".join(instruction_lines(item, margin + "  ", reprint) for item in instr.bundled)
    return f"{margin}{code} {{\n{members}{margin}}}\n"


def _format_block(block: MachineBasicBlock, reprint: bool) -> str:
    lines = list(heading_lines(block))
    if block.instructions and (block.successors is not None or block.live_ins):
        lines.append(_BLANK_LINE)
    lines += [instruction_lines(instr, "    ", reprint) for instr in block.instructions]
    return "".join(lines)


def _clean_entry(text: str) -> str:
    if "\r" in text:
        text = _LINE_END.sub("\n", text)
    if "#" in text:
        text = _YAML_STRING_OR_COMMENT.sub(r"\1", text)
    return (text.expandtabs() if "\t" in text else text).rstrip() + "\n"
