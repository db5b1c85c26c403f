"""Read an assembly file line by line, and gather its instructions into functions."""

import re
from functools import lru_cache
from pathlib import PurePath

from mirtools.mir import MachineFunction, MachineInstr, MirError, Module, Position, parse_mir
from mirtools.mir.errors import SyntaxFault
from mirtools.mir.instr import Source
from mirtools.mir.text import BOM, StrPath, decode, display_name, read_bytes, split_lines
from mirtools.target.assembly.blocks import Label, branch_label, build_blocks
from mirtools.target.assembly.code import INLINE_ASM, Code, Location
from mirtools.target.assembly.fields import parse_register
from mirtools.target.assembly.groups import GROUP_SIZE, SWITCH, apply_groups
from mirtools.target.assembly.lifter import Lifted, lifter_for
from mirtools.target.assembly.resources import StatedResources
from mirtools.target.cpus import CPUS
from mirtools.target.description import Target, get_target
from mirtools.target.prepare import prepare
from mirtools.target.select import select_target

_TARGET = re.compile(r'[ \t]*\.amdgcn_target[ \t]+"[^"\n]{0,80}?(gfx[\w-]+)')
_MIR_LINE = re.compile(r"(?:^|[\r\n])[ \t]{0,8}(?:body:[ \t]{1,80}\||name:[ \t]{1,80}\S)")
_LABEL = re.compile(r'([\w.$@]+|"[^"]*")[ \t]*:(?!:)', re.ASCII)
_ASSIGNMENT = re.compile(r"[\w.$]+[ \t]*=", re.ASCII)
_BLOCK_COMMENT = re.compile(r"%bb\.\d+(?=:)", re.ASCII)
_COMMENT_START = re.compile(r';|//|/\*|"')
# A VGPR as it is encoded, then in a comment as it is meant.
_INTENDED_VGPR = re.compile(r"\b(v[\d\[][\d:\].lh]{0,20}) ?/\*(v[\d\[][\d:\].lh]{0,20})\*/")
_QUOTED = re.compile(r'"([^"]*)"')
_NEEDS_EXPANDING = frozenset({".macro", ".rept", ".irp", ".irpc", ".include"})
_INLINE_ASM_MARKS: dict[str, tuple[str, ...]] = {
    ";#ASMSTART": (INLINE_ASM,),
    ";#ASMEND": (),
    "Start of file scope inline assembly": (INLINE_ASM,),
    "End of file scope inline assembly": (),
}
_METADATA_DIRECTIVES = (".amdgpu_metadata", ".amdgpu_pal_metadata", ".amd_kernel_code_t")


def read_code(path: StrPath, cpu: str | None = None) -> Code:
    """Read assembly or MIR, whichever the file holds, ready for analysis."""
    return parse_code(decode(read_bytes(path)), display_name(path), cpu)


def parse_code(text: str, path: str = "<string>", cpu: str | None = None) -> Code:
    suffix = PurePath(path).suffix
    if suffix in (".ll", ".bc", ".o", ".hsaco"):
        note = "to get assembly from IR, run: mirtools compile FILE -o FILE.s"
        raise MirError("expected assembly or MIR", Position(path), note)
    if suffix == ".mir" or (suffix != ".s" and _MIR_LINE.search(text.removeprefix(BOM))):
        module = parse_mir(text, path)
        return Code(module, prepare(module, cpu))
    return parse_assembly(text, path, cpu)


def read_assembly(path: StrPath, cpu: str | None = None) -> Code:
    """Read an assembly file, or standard input for `-`. Raises MirError for bad input."""
    return parse_assembly(decode(read_bytes(path)), display_name(path), cpu)


def parse_assembly(text: str, path: str = "<string>", cpu: str | None = None) -> Code:
    """Read assembly from a string. `path` names it in messages."""
    lines = split_lines(text.removeprefix(BOM), path)
    reader = _Reader(path, _target(lines, path, cpu))
    for number, line in enumerate(lines, 1):
        try:
            reader.read_line(number, line)
        except SyntaxFault as fault:
            raise fault.at(path, number, line) from None
    return reader.finish(lines)


def _target(lines: list[str], path: str, cpu: str | None) -> Target:
    for number, line in enumerate(lines, 1):
        if stated := _TARGET.match(line):
            where = Position(path, number, stated.start(1) + 1, line)
            if stated[1] not in CPUS:
                note = f"mirtools supports {', '.join(CPUS)}"
                raise MirError(f"the input is for {stated[1]}", where, note)
            if cpu and get_target(cpu).cpu != stated[1]:
                message = f"the input is for {stated[1]}, but -mcpu={cpu} was given"
                raise MirError(message, where, f"drop -mcpu, or use -mcpu={stated[1]}")
            return get_target(stated[1])
    return select_target(Module().ir, cpu, path)


class _Reader:
    def __init__(self, path: str, target: Target) -> None:
        self.code = Code(Module(path=path), target, is_assembly=True)
        self.items: list[Label | MachineInstr] = []
        self.declared: set[str] = set()  # the symbols that directives call functions
        self.resources = StatedResources()
        self.subject = ""  # the function that comments and descriptor lines are about
        self.files: dict[str, str] = {}
        self.location: Location | None = None
        self.flags: tuple[str, ...] = ()
        self.lifter = lifter_for(target)
        self.lifted: dict[str, Lifted] = {}
        self.metadata: list[str] = []
        self.metadata_line = 0  # where the metadata that we are inside began
        self.comment_line = 0  # likewise for a /* comment
        self.states_groups = False

    def read_line(self, number: int, line: str) -> None:
        if self.metadata_line:
            self._read_metadata(line)
            return
        code, comment = self._split_comment(number, line)
        while ":" in code and code not in self.lifted and (label := _LABEL.match(code)):
            name = label[1].strip('"')
            self.items.append(Label(name, number))
            self.subject = name if name in self.declared else self.subject
            code = code[label.end() :].lstrip()
        if not code:
            self._read_comment(number, comment.strip())
        elif code[0] == ".":
            self._read_directive(number, code)
        elif code[0] != "#" and not ("=" in code and _ASSIGNMENT.match(code)):
            self._read_instruction(number, line, code)

    def _split_comment(self, number: int, line: str) -> tuple[str, str]:
        """The code with each VGPR as it is meant, and the comment that ends the line."""
        if "/*v" in line:
            line, count = _INTENDED_VGPR.subn(_intended_register, line)
            self.states_groups |= count > 0
        if not (self.comment_line or "/" in line or '"' in line):
            code, _, comment = line.partition(";")
            return code.strip(), comment
        pieces: list[str] = []
        start = 0
        while True:
            if self.comment_line:
                start = line.find("*/", start) + 2
                if start == 1:
                    return "".join(pieces).strip(), ""
                self.comment_line = 0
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
                start, self.comment_line = mark.end(), number

    def _read_instruction(self, number: int, line: str, code: str) -> None:
        lifted = self.lifted.get(code)
        if lifted is None:
            try:
                lifted = self.lifted[code] = self.lifter.lift(code)
            except SyntaxFault:
                if not self.flags:
                    raise
                # llc copies inline assembly unread, and only an assembler can expand it.
                lifted = code.split()[0].lower(), ()
        instr = MachineInstr(*lifted, self.flags)
        written = code if code in line else line.partition(";")[0].strip()
        instr.source = Source(number, line, written, None)
        self.items.append(instr)
        if self.location:
            self.code.locations[number] = self.location

    def _read_comment(self, number: int, comment: str) -> None:
        if comment in _INLINE_ASM_MARKS:
            self.flags = _INLINE_ASM_MARKS[comment]
        elif block := _BLOCK_COMMENT.match(comment):
            self.items.append(Label(block[0], number))
        else:
            self.resources.note(self.subject, comment)

    def _read_directive(self, number: int, code: str) -> None:
        name, *arguments = code.split()
        if name == ".loc":
            self._read_location(arguments)
        elif name == ".file" and arguments:
            self.files[arguments[0]] = str(PurePath(*_QUOTED.findall(code)[:2]))
        elif name == ".type" and code.endswith("function"):
            self.declared.add(code[len(name) :].rpartition(",")[0].strip(' \t"'))
        elif name == ".amdhsa_kernel":
            self.subject = code[len(name) :].strip(' \t"')
            self.declared.add(self.subject)
        elif name in _METADATA_DIRECTIVES:
            self.metadata_line = number
        elif (name in _NEEDS_EXPANDING or name.startswith(".if")) and not self.flags:
            raise SyntaxFault(f"{name} is not supported: expand the file with llvm-mc first")
        else:
            self.resources.note(self.subject, code)

    def _read_location(self, arguments: list[str]) -> None:
        file, line, column = [*arguments, "", "", ""][:3]
        self.location = None
        if _number(line):
            self.location = Location(self.files.get(file, ""), _number(line), _number(column))

    def _read_metadata(self, line: str) -> None:
        if line.lstrip().startswith(".end_amd"):
            self.metadata_line = 0
        else:
            self.metadata.append(line)

    def finish(self, lines: list[str]) -> Code:
        code, module = self.code, self.code.module
        if unclosed := self.metadata_line or self.comment_line:
            fault = SyntaxFault(f"the {'metadata' if self.metadata_line else 'comment'} never ends")
            raise fault.at(module.path, unclosed, lines[unclosed - 1])
        self.resources.note_metadata(self.metadata)
        for label, items in self._functions():
            function = MachineFunction(label.name, path=module.path, line=label.line)
            if label.name in code.resources:
                fault = SyntaxFault(f"'{label.name[:60]}' is defined twice")
                raise fault.at(module.path, label.line, lines[label.line - 1])
            build_blocks(function, items, code.target)
            if not self.states_groups and not code.target.opcode(SWITCH).is_unknown:
                apply_groups(function, code.target)
            module.functions.append(function)
            code.resources[label.name] = self.resources.of(label.name)
        return code

    def _functions(self) -> list[tuple[Label, list[Label | MachineInstr]]]:
        """Code before any function is named after its first label, or else after the file."""
        starts = self.declared or self._undeclared_functions()
        functions: list[tuple[Label, list[Label | MachineInstr]]] = []
        for item in self.items:
            if isinstance(item, Label) and item.name in starts:
                functions.append((item, []))
            elif not functions:
                is_named = isinstance(item, Label) and item.name[:1].isalpha()
                name = getattr(item, "name", "") if is_named else self._file_name()
                functions.append((Label(name, item.line), []))
            functions[-1][1].append(item)
        return [
            (label, items)
            for label, items in functions
            if any(isinstance(item, MachineInstr) for item in items)
        ]

    def _file_name(self) -> str:
        name = PurePath(self.code.module.path).stem
        return f"<{name}>" if name in self.declared else name

    def _undeclared_functions(self) -> set[str]:
        """With no `.type`, a function starts at a label that nothing runs into or branches to."""
        target = self.code.target
        starts, branched_to = set(), set()
        is_reached = False
        for item in self.items:
            if isinstance(item, MachineInstr):
                branched_to.add(branch_label(item, target))
                flags = target.desc(item).flags
                is_reached = "Return" not in flags and "IndirectBranch" not in flags
            elif not is_reached and (item.name[:1].isalpha() or item.name.startswith("_")):
                starts.add(item.name)
                is_reached = True
        return starts - branched_to


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _intended_register(match: re.Match[str]) -> str:
    if not _agrees(match[1], match[2]):
        message = f"{match[1]} cannot encode {match[2]}: correct the register or its comment"
        raise SyntaxFault(message, match[0])
    return match[2]


@lru_cache(maxsize=1 << 12)
def _agrees(encoded_text: str, intended_text: str) -> bool:
    encoded, intended = parse_register(encoded_text), parse_register(intended_text)
    return intended is not None and encoded == intended._replace(first=intended.first % GROUP_SIZE)
