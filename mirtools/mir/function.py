"""A machine function, and the module that holds it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mirtools.mir.block import MachineBasicBlock
from mirtools.mir.errors import MirError, Position
from mirtools.mir.header import Entry, Header
from mirtools.mir.instr import MachineInstr
from mirtools.mir.ir import IRModule
from mirtools.mir.operands import Reg

# How llc prints an item of `registers:`. There are thousands, too many for a YAML parser.
_PRINTED_REGISTER = re.compile(
    r"- \{ id: (\d{1,9}), class: (\w+), preferred-register: '([^']*)',\s*flags: \[([\w ,]*)\] \}"
)


class VirtualRegister(NamedTuple):
    """What a function declares about a virtual register."""

    reg_class: str
    preferred: str = ""
    flags: str = ""


class Original(NamedTuple):
    """The text that a function was read from, cut into the pieces that an edit may replace."""

    lines: list[str]  # of the whole file
    start: int
    end: int
    keys: dict[str, range]  # the lines of each key, `body` included
    headings: dict[int, tuple[range, tuple[object, ...]]]  # by a block's line
    starts: dict[int, int]  # by an instruction's line: where the comments before it start
    bundles: dict[int, tuple[int, int]]  # by a header's line: the last line, the number of members

    def extent(self, line: int) -> tuple[range, int]:
        """The lines of the instruction read at `line`, comments first, and its bundle's size."""
        stop, members = self.bundles.get(line, (line, 0))
        return range(self.starts.get(line, stop), stop), members


@dataclass(eq=False)
class MachineFunction:
    """A function: its YAML header, its blocks in layout order, and the IR that it came from."""

    name: str
    blocks: list[MachineBasicBlock] = field(default_factory=list, repr=False)
    header: Header = field(default_factory=Header, repr=False)
    ir: IRModule = field(default_factory=IRModule, repr=False)
    path: str = ""
    line: int = 0
    original: Original | None = field(default=None, repr=False)
    _registers: dict[str, VirtualRegister] | None = field(default=None, repr=False)
    _next_register: int = field(default=0, repr=False)

    @property
    def attributes(self) -> dict[str, str]:
        """The attributes of the IR function."""
        return self.ir.attributes(self.name)

    def walk(self) -> Iterator[MachineInstr]:
        """Every instruction in layout order, bundle members included."""
        for block in self.blocks:
            for instr in block.instructions:
                yield instr
                if instr.bundled:
                    yield from instr.bundled

    def block(self, number: int) -> MachineBasicBlock:
        return next(block for block in self.blocks if block.number == number)

    @property
    def virtual_registers(self) -> dict[str, VirtualRegister]:
        """The virtual registers that are declared in `registers:` or beside an operand."""
        if self._registers is None:
            self._registers = self._declared_registers()
            self._note_operand_classes(self._registers)
        return self._registers

    def reg_class(self, name: str) -> str:
        """The class of a virtual register such as `%12`; '' if it has none."""
        registers = self.virtual_registers
        if name not in registers:
            self._note_operand_classes(registers)
        return registers.setdefault(name, VirtualRegister("")).reg_class

    def create_virtual_register(self, reg_class: str) -> Reg:
        """A use of a new register. Its operand spells the class, which declares it to llc."""
        registers = self.virtual_registers
        if not self._next_register:
            numbers = (int(name[1:]) for name in registers if name[1:].isdecimal())
            self._next_register = max(numbers, default=-1) + 1
        name = f"%{self._next_register}"
        self._next_register += 1
        registers[name] = VirtualRegister(reg_class)
        return Reg(name, reg_class=reg_class)

    def prefer_registers(self, preferences: dict[str, str]) -> None:
        """Give llc's allocator hints: a physical register for each numbered virtual one."""
        registers = self.virtual_registers
        for name, physical in preferences.items():
            registers[name] = registers[name]._replace(preferred=physical)
        items = [
            f"  - {{ id: {name[1:]}, class: {declared.reg_class}, "
            f"preferred-register: '{declared.preferred}', flags: [ {declared.flags} ] }}\n"
            for name, declared in registers.items()
            if name[1:].isdecimal() and declared.reg_class
        ]
        self.header.entries["registers"] = Entry("registers:\n" + "".join(items))

    def position(self, instr: MachineInstr | None = None, fragment: str = "") -> Position:
        """Where an instruction, or `fragment` in it, was read; else where the function was."""
        if instr is None or instr.source is None:
            return Position(self.path, self.line)
        line, text, code, _ = instr.source
        column = text.find(fragment if fragment and fragment in text else code)
        return Position(self.path, line, max(column, 0) + 1, text)

    def error(self, instr: MachineInstr | None, message: str, note: str = "") -> MirError:
        return MirError(message, self.position(instr), note)

    def clone(self) -> "MachineFunction":
        """A copy that no edit of this function reaches."""
        return replace(
            self,
            blocks=[block.clone() for block in self.blocks],
            header=self.header.clone(),
            _registers=self._registers and dict(self._registers),
        )

    def restore(self, snapshot: "MachineFunction") -> None:
        """Undo every edit since `snapshot = clone()`, taking over the snapshot's blocks."""
        vars(self).update(vars(snapshot))

    def fingerprint(self) -> list[object]:
        """A value that is equal for two functions exactly when their bodies print the same."""
        parts: list[object] = []
        for block in self.blocks:
            parts.append(block.heading)
            for instr in block.instructions:
                parts.append(instr.content)
                if instr.bundled:
                    parts.append([member.content for member in instr.bundled])
        return parts

    def _declared_registers(self) -> dict[str, VirtualRegister]:
        text = self.header.entries.get("registers", Entry("")).text
        printed = _PRINTED_REGISTER.findall(text)
        if len(printed) == text.count("id:") and "#" not in text:
            return {
                f"%{number}": VirtualRegister(reg_class, preferred, flags.strip())
                for number, reg_class, preferred, flags in printed
            }
        return {
            f"%{item.get('id')}": VirtualRegister(
                str(item.get("class", "")),
                str(item.get("preferred-register", "")),
                ", ".join(map(str, item.get("flags", ()))),
            )
            for item in self.header.records("registers")
        }

    def _note_operand_classes(self, registers: dict[str, VirtualRegister]) -> None:
        for instr in self.walk():
            for operand in instr.operands:
                if type(operand) is Reg and operand.reg_class and operand.name not in registers:
                    registers[operand.name] = VirtualRegister(operand.reg_class)


@dataclass(eq=False)
class Module:
    """A MIR file: an optional IR module, then machine functions."""

    functions: list[MachineFunction] = field(default_factory=list)
    ir: IRModule = field(default_factory=IRModule, repr=False)
    path: str = ""
    prologue: str | None = field(default=None, repr=False)  # the text before the first function
    epilogue: str = field(default="", repr=False)  # the text after the last one

    def function(self, name: str) -> MachineFunction:
        for function in self.functions:
            if function.name == name:
                return function
        raise MirError(f"there is no function @{name}", Position(self.path))

    def clone(self) -> "Module":
        return replace(self, functions=[function.clone() for function in self.functions])
