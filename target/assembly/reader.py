"""Read an assembly file line by line, and gather its instructions into functions."""

import re
from pathlib import PurePath

from mirtools.mir import MachineFunction, MachineInstr, MirError, Module, Position, parse_mir
from mirtools.mir.errors import SyntaxFault
from mirtools.mir.instr import Source
from mirtools.mir.text import BOM, StrPath, decode, display_name, read_bytes, split_lines
from mirtools.target.assembly.arithmetic import evaluate, with_plain_registers
from mirtools.target.assembly.blocks import Label, build_blocks
from mirtools.target.assembly.code import INLINE_ASM, Aside, Body, Code, Location, Statement
from mirtools.target.assembly.comments import Comments
from mirtools.target.assembly.descriptor import Usage
from mirtools.target.assembly.formulas import Formulas
from mirtools.target.assembly.functions import Item, block_texts, gather_functions
from mirtools.target.assembly.groups import apply_groups
from mirtools.target.assembly.lifter import Lifted, lifter_for, unread_operands
from mirtools.target.assembly.resources import StatedResources
from mirtools.target.cpus import CPUS
from mirtools.target.description import Target, get_target
from mirtools.target.kernel import state_descriptor
from mirtools.target.limits import require_shallow_loops, require_small_assembly
from mirtools.target.prepare import prepare
from mirtools.target.select import select_target

_TARGET = re.compile(r'[ \t]*\.amdgcn_target[ \t]+"[^"\n]{0,80}?(gfx[\w-]+)')
_MIR_LINE = re.compile(r"(?:^|[\r\n])[ \t]{0,8}(?:body:[ \t]{1,80}\||name:[ \t]{1,80}\S)")
_LABEL = re.compile(r'([\w.$@]+|"[^"]*")[ \t]*:(?!:)', re.ASCII)
_ASSIGNMENT = re.compile(r"([\w.$]+)[ \t]*=(.*)", re.ASCII)
_SET = re.compile(r'\.(?:set|equ)[ \t]+("[^"]*"|[\w.$]+)[ \t]*,(.*)', re.ASCII)
_BLOCK_COMMENT = re.compile(r"%bb\.\d+(?=:)", re.ASCII)
_DATA = frozenset(
    {".long", ".int", ".word", ".4byte", ".byte", ".short", ".2byte", ".quad", ".8byte", ".fill"}
    | {".inst", ".zero", ".space", ".skip", ".incbin", ".ascii", ".asciz"}
)
_SECTIONS = frozenset(
    {".text", ".data", ".rodata", ".bss", ".section", ".pushsection", ".popsection", ".previous"}
)
_TEXT_SECTION = re.compile(r'[\s"]\.text\b|,\s*"[a-zA-Z]*x[a-zA-Z]*"|#execinstr')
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
    require_small_assembly(text, path)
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
        self.items: list[Item] = []
        self.asides: list[Aside] = []
        self.texts: dict[int, tuple[str, str, str]] = {}  # each instruction's code, text, comment
        self.declared: set[str] = set()  # the symbols that directives call functions
        self.exported: set[str] = set()
        self.resources = StatedResources()
        self.subject = ""  # the function that comments and descriptor lines are about
        self.files: dict[str, str] = {}
        self.location: Location | None = None
        self.flags: tuple[str, ...] = ()
        self.lifter = lifter_for(target)
        self.lifted: dict[str, Lifted] = {}
        self.symbols: dict[str, int] = {}
        self.formulas = Formulas(target.hardware)
        self.metadata: list[tuple[int, str]] = []
        self.metadata_line = 0  # where the metadata that we are inside began
        self.comments = Comments()
        self.in_text = True  # whether the section holds code
        self.has_ended = False  # whether the last function has been given its size
        self.has_xnack = True

    def read_line(self, number: int, line: str) -> None:
        line = line.rstrip("\r\n")
        if self.metadata_line:
            self._read_metadata(number, line)
            return
        is_plain = not self.comments.open_line
        has_registers = "[" in line and not line.lstrip().startswith(".")
        plain = with_plain_registers(line, self.symbols) if has_registers else line
        code, comment = self.comments.split(number, plain)
        is_plain = is_plain and not self.comments.open_line
        labels = []
        while ":" in code and code not in self.lifted and (label := _LABEL.match(code)):
            labels.append(label[1])
            code = code[label.end() :].lstrip()
        # A line that holds one thing alone can be printed again as it is.
        text = line if is_plain and len(labels) + bool(code) <= 1 else ""
        for name in labels:
            self._read_label(number, name.strip('"'), text or f"{name}:")
        if not code:
            if not labels:
                self._read_comment(number, comment.strip(), text or f"; {line}")
        elif code[0] == "#":
            self.asides.append(Aside(number, "comment", code, text or code))
        elif code[0] == "." or ("=" in code and _ASSIGNMENT.match(code)):
            self._read_directive(number, line, code, text or f"\t{code}")
        else:
            self.has_ended = False
            self._add(number, line, code, self._lift(code))
            self.texts[number] = code, text, comment

    def _read_label(self, number: int, name: str, text: str) -> None:
        self.items.append(Label(name, number))
        self.asides.append(Aside(number, "label", name, text))
        if name in self.declared:
            self.subject, self.has_ended = name, False
        self.has_ended |= name.startswith(".Lfunc_end")

    def _lift(self, code: str) -> Lifted:
        lifted = self.lifted.get(code)
        if lifted is None:
            try:
                lifted = self.lifted[code] = self.lifter.lift(code)
            except SyntaxFault:
                if not self.flags:
                    raise
                # llc copies inline assembly unread, and only an assembler can expand it.
                lifted = code.split()[0].lower(), unread_operands(code)
        return lifted

    def _add(self, number: int, line: str, code: str, lifted: Lifted) -> None:
        instr = MachineInstr(*lifted, self.flags)
        written = code if code in line else line.partition(";")[0].strip()
        instr.source = Source(number, line, written, None)
        self.items.append(instr)
        if self.location:
            self.code.locations[number] = self.location

    def _read_comment(self, number: int, comment: str, text: str) -> None:
        if comment in _INLINE_ASM_MARKS:
            self.flags = _INLINE_ASM_MARKS[comment]
        elif block := _BLOCK_COMMENT.match(comment):
            self.items.append(Label(block[0], number))
            self.asides.append(Aside(number, "label", block[0], text))
        else:
            self.resources.note(self.subject, comment, number)
            self.asides.append(Aside(number, "comment", comment, text))

    def _read_directive(self, number: int, line: str, code: str, text: str) -> None:
        name, *arguments = code.split()
        if name in _DATA and self.in_text and not self.has_ended:
            # These may be any instructions, a branch among them.
            self._add(number, line, code, (name, unread_operands(code)))
            self.texts[number] = code, text, ""
            return
        self.asides.append(Aside(number, "directive", code, text))
        if name == ".loc":
            self._read_location(arguments)
        elif assigned := _SET.match(code) or _ASSIGNMENT.match(code):
            self._assign(assigned[1].strip('"'), assigned[2], number)
        elif name == ".file" and arguments:
            self.files[arguments[0]] = str(PurePath(*_QUOTED.findall(code)[:2]))
        elif name == ".type" and code.endswith("function"):
            self.declared.add(code[len(name) :].rpartition(",")[0].strip(' \t"'))
        elif name in (".globl", ".global", ".weak"):
            self.exported.add(code[len(name) :].strip(' \t"'))
        elif name == ".amdhsa_kernel":
            self.subject = code[len(name) :].strip(' \t"')
            self.declared.add(self.subject)
            self.code.descriptors[self.subject] = {}
        elif name in _METADATA_DIRECTIVES:
            self.metadata_line = number
        elif name in _SECTIONS:
            self.in_text = name not in (".data", ".rodata", ".bss") and (
                not arguments or _TEXT_SECTION.search(code) is not None
            )
        elif (name in _NEEDS_EXPANDING or name.startswith(".if")) and not self.flags:
            raise SyntaxFault(f"{name} is not supported: expand the file with llvm-mc first")
        else:
            self.has_ended |= name == ".size"
            self.has_xnack &= name != ".amdgcn_target" or ":xnack-" not in code
            self.resources.note(self.subject, code, number)
            if name.startswith(".amdhsa_") and self.subject in self.code.descriptors:
                self.resources.directives[self.subject][name] = code[len(name) :]

    def _assign(self, symbol: str, expression: str, number: int) -> None:
        self.resources.note_symbol(symbol, number)
        self.formulas.define(symbol, expression)
        value = evaluate(expression, self.symbols)
        if value is None:
            self.symbols.pop(symbol, None)
        else:
            self.symbols[symbol] = value

    def _read_location(self, arguments: list[str]) -> None:
        file, line, column = [*arguments, "", "", ""][:3]
        self.location = None
        if _number(line):
            self.location = Location(self.files.get(file, ""), _number(line), _number(column))

    def _read_metadata(self, number: int, line: str) -> None:
        if line.lstrip().startswith(".end_amd"):
            self.metadata_line = 0
        else:
            self.metadata.append((number, line))

    def finish(self, lines: list[str]) -> Code:
        code, module = self.code, self.code.module
        if unclosed := self.metadata_line or self.comments.open_line:
            fault = SyntaxFault(f"the {'metadata' if self.metadata_line else 'comment'} never ends")
            raise fault.at(module.path, unclosed, lines[unclosed - 1])
        self.resources.note_metadata(self.metadata)
        code.lines, code.metadata = lines, "\n".join(line for _, line in self.metadata)
        code.states_groups = self.comments.states_groups
        for name, descriptor in code.descriptors.items():
            for key, expression in self.resources.directives[name].items():
                plain = evaluate(expression, self.symbols)
                if (
                    value := self.formulas.value(expression) if plain is None else plain
                ) is not None:
                    descriptor[key.removeprefix(".amdhsa_")] = value
        for label, items in gather_functions(self.items, self.declared, module.path, code.target):
            if label.name in code.resources:
                fault = SyntaxFault(f"'{label.name[:60]}' is defined twice")
                raise fault.at(module.path, label.line, lines[label.line - 1])
            module.functions.append(self._function(label, items))
        return code

    def _function(self, label: Label, items: list[Item]) -> MachineFunction:
        code, name = self.code, label.name
        function = MachineFunction(name, path=code.module.path, line=label.line)
        labels = build_blocks(function, items, code.target)
        require_shallow_loops(function, code.target)
        last = function.blocks[-1]
        last_line = last.instructions[-1].line if last.instructions else last.line
        lines = range(label.line, last_line + 1)
        if not code.states_groups and code.target.hardware.has_vgpr_groups:
            apply_groups(function, code.target)
        statements = {
            instr.line: Statement(*self.texts[instr.line], instr.opcode, instr.operands)
            for instr in function.walk()
        }
        blocks = block_texts(function, labels, self.asides, lines)
        own = [item.name for item in items if isinstance(item, Label) and item.name != name]
        exported = [label for label in own if label in self.exported]
        code.bodies[name] = Body(lines, blocks, statements, exported, self.resources.lines[name])
        resources = code.resources[name] = self.resources.of(name)
        returns = any(
            block.instructions[-1].opcode.startswith("S_SETPC") and not block.successors
            for block in function.blocks
            if block.instructions
        )
        allocated = code.descriptors.get(name, {}).get("next_free_vgpr", 0)
        state_descriptor(
            function,
            is_entry_point=name in code.descriptors or not (code.descriptors or returns),
            lds_bytes=resources.lds_bytes or 0,
            workgroup_size=resources.workgroup_size,
            has_xnack=self.has_xnack,
            is_excerpt=not code.descriptors,
            least_vgprs=allocated if allocated > max(Usage.of(function).total, 1) else 0,
        )
        return function


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 10 else 0
