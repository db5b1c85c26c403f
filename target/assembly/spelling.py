"""Print one instruction: as it was written but for its registers, or from opcode and operands."""

import re
from functools import lru_cache
from typing import NamedTuple

from mirtools.mir import BlockRef, Imm, MachineInstr, Operand, Reg
from mirtools.mir.errors import SyntaxFault
from mirtools.target.assembly.fields import ABS, NEG, SEXT, spell_constant, spell_register
from mirtools.target.assembly.forms import Form, form_of_opcode
from mirtools.target.assembly.immediates import spell_immediate, spell_symbol
from mirtools.target.assembly.lifter import lifter_for
from mirtools.target.assembly.spelled_modifiers import spell_modifiers, takes_negation_lists
from mirtools.target.description import Target
from mirtools.target.opaque import opaque_words
from mirtools.target.registers import numbered_register

_REGISTER = re.compile(r"(?<![\w.$@])(?:[vsa]|acc|ttmp)(?:\d+\b|\[[^\]]*\])(?:\.[lh]\b)?")


class Spelling(NamedTuple):
    """An instruction's text, cut at its numbered registers. `places` are their operand indices."""

    opcode: str
    operands: tuple[Operand, ...]
    pieces: tuple[str, ...]
    places: tuple[int, ...]

    def applied_to(self, instr: MachineInstr) -> str | None:
        """The text with the registers of `instr`; None if anything else differs."""
        operands = instr.explicit_operands()
        if instr.opcode != self.opcode or len(operands) != len(self.operands):
            return None
        if any(_outline(a) != _outline(b) for a, b in zip(operands, self.operands, strict=True)):
            return None
        registers = [spell_register(getattr(operands[at], "name", "")) for at in self.places]
        return "".join(map("".join, zip(self.pieces, [*registers, ""], strict=True)))


def _outline(operand: Operand) -> object:
    """An operand, less what a span can change: the number and vector bank of a register."""
    if type(operand) is not Reg:
        return operand
    register = numbered_register(operand.name)
    return (register.is_vector, register.dwords, register.half) if register else operand.name


@lru_cache(maxsize=1 << 13)
def spelling_of(code: str, target: Target) -> Spelling | None:
    """None for an unknown mnemonic, and where a symbol looks like a register."""
    form, operands = lifter_for(target).lift_form(code)
    if form is None:
        return None
    places = tuple(
        place
        for place in form.fields
        if isinstance(place, int) and numbered_register(getattr(operands[place], "name", ""))
    )
    pieces = tuple(_REGISTER.split(code))
    explicit = tuple(MachineInstr("", operands).explicit_operands())
    is_sure = len(pieces) == len(places) + 1
    return Spelling(form.desc.name, explicit, pieces, places) if is_sure else None


def spell_instruction(
    instr: MachineInstr, target: Target, labels: dict[int, str] | None = None
) -> str:
    """An instruction as llc prints it. `labels` names the blocks. Raises SyntaxFault."""
    found = form_of_opcode(instr.opcode, target)
    if found is None:
        if target.desc(instr).is_unknown and instr.opcode.islower():
            return " ".join([instr.opcode, *opaque_words(instr)])
        raise SyntaxFault(f"{instr.opcode} is not an instruction of {target.cpu}")
    mnemonic, form = found
    fields = [_spell_field(instr, form, place, labels or {}, target) for place in form.fields]
    words = spell_modifiers(instr, form, target)
    first, _, second = mnemonic.partition("::")
    if not second:
        return " ".join(filter(None, [mnemonic, ", ".join(fields), *words]))
    cut = form.fields.index(form.desc.index["vdstY"])
    halves = f"{first} {', '.join(fields[:cut])} :: {second} {', '.join(fields[cut:])}"
    return " ".join([halves, *words])


def _spell_field(
    instr: MachineInstr, form: Form, place: int | str, labels: dict[int, str], target: Target
) -> str:
    if isinstance(place, str):
        return place
    operand, described = instr.operands[place], form.desc.operands[place]
    if type(operand) is Reg:
        text = spell_register(operand.name)
    elif type(operand) is BlockRef:
        text = labels.get(operand.number) or f".LBB0_{operand.number}"
    elif type(operand) is not Imm:
        text = spell_symbol(str(operand))
    elif described.takes_inline_constant:
        text = spell_constant(operand.value, described.type)
    else:
        text = spell_immediate(instr.opcode, described.name, operand.value, target)
    modifiers = form.desc.imm(instr, f"{described.name}_modifiers")
    if not modifiers or takes_negation_lists(form.desc):
        return text
    if modifiers & SEXT:
        return f"sext({text})"
    if modifiers & ABS:
        text = f"|{text}|"
    if modifiers & NEG:
        text = f"-{text}" if type(operand) is Reg or modifiers & ABS else f"neg({text})"
    return text
