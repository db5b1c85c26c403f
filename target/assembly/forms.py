"""The ways in which a mnemonic can be written, and which of them fit a statement's shape."""

import re
from functools import cache
from typing import NamedTuple

from mirtools.mir import Imm, Operand, Reg, RegFlag
from mirtools.target.assembly.fields import Field, register_shape
from mirtools.target.assembly.modifiers import DPP_PATTERNS, KEYWORDS
from mirtools.target.cpus import CPUS
from mirtools.target.description import Target, get_target
from mirtools.target.opcodes import InstrDesc, OperandDesc
from mirtools.target.registers import PhysReg

# Words that only some encodings of an operation have room for.
_NEED_OPERAND = frozenset({"clamp", "offset", "dst_sel", "src0_sel"})
_RENAMING = "gfx12-insts"
_ADDRESSING = re.compile("_(?:OFFSET|OFFEN|IDXEN|BOTHEN)")
_SUFFIX = re.compile("_(?:e32|e64|dpp|e64_dpp|sdwa)$")
_CARRIES = ("$vcc", "$vcc_lo")


class Form(NamedTuple):
    """An opcode as it is printed. A field is an operand's index, or fixed text such as `off`."""

    desc: InstrDesc
    fields: tuple[int | str, ...]
    keywords: frozenset[str]
    blank: tuple[Operand, ...]  # zeros for the explicit operands, then the implicit ones

    def takes(self, fields: list[Field], keys: frozenset[str], target: Target) -> bool:
        """Whether this form has room for these fields and for words with these keys."""
        desc = self.desc
        return (
            len(fields) == len(self.fields)
            and keys & KEYWORDS == self.keywords
            and all(key in desc.index for key in keys & _NEED_OPERAND)
            and ("DPP" in desc.flags) != keys.isdisjoint(DPP_PATTERNS)
            and all(self.takes_field(place, field, target) for place, field in enumerate(fields))
        )

    def takes_field(self, place: int, field: Field, target: Target) -> bool:
        index = self.fields[place]
        if isinstance(index, str):
            return field.text == index or (index.startswith("vcc") and field.shape in _CARRIES)
        operand = self.desc.operands[index]
        if field.modifiers and f"{operand.name}_modifiers" not in self.desc.index:
            return False
        if field.shape == "value":
            return not operand.reg_class or operand.takes_inline_constant
        if "GWS" in self.desc.flags:
            # Its one register is declared as a pair, to keep it even.
            return field.shape in ("vgpr1", "agpr1")
        shapes = _register_shapes(operand, target)
        if field.shape.startswith("$src_") and index >= self.desc.num_defs:
            # These constants of the hardware stand for a scalar of either width.
            return "sgpr1" in shapes or "sgpr2" in shapes
        return field.shape in shapes


@cache
def _register_shapes(operand: OperandDesc, target: Target) -> frozenset[str]:
    """Alignment and range are left to the assembler: they never decide the opcode."""
    reg_class = target.reg_class(operand.reg_class)
    if reg_class is None:
        return frozenset()
    shapes = {register_shape(PhysReg(run.bank, 0, run.dwords, run.half)) for run in reg_class.runs}
    shapes |= reg_class.special | {name.removesuffix("_lo") for name in reg_class.special}
    if "sgpr" in reg_class.banks:
        shapes.add("$sgpr_null")
    if "$vcc" in shapes:
        # A lane mask is as wide as the wave.
        shapes |= {"$vcc_lo", "$exec_lo"}
    return frozenset(shapes)


def forms_of(mnemonic: str, target: Target) -> list[Form]:
    """The forms of a mnemonic, first the one that llc prefers; none if the CPU lacks it."""
    record = target.table.record("mnemonics", mnemonic)
    if record is None:
        renamed = _present_name(mnemonic, target)
        return forms_of(renamed, target) if renamed else []
    return [_form(name, fields, keywords, target) for name, fields, keywords in record["forms"]]


def _present_name(mnemonic: str, target: Target) -> str:
    """gfx12 renamed many instructions, such as `ds_read_b32`. Its assembler takes both names."""
    if _RENAMING not in target.features or "::" in mnemonic:
        return ""
    for older in map(get_target, CPUS):
        record = None if _RENAMING in older.features else older.table.record("mnemonics", mnemonic)
        for opcode, *_ in record["forms"] if record else ():
            # A buffer opcode of gfx12 has its encoding in its name.
            for name in (opcode, _ADDRESSING.sub(r"_VBUFFER\g<0>", opcode)):
                if present := _mnemonics_by_opcode(target).get(name):
                    return present if _SUFFIX.search(mnemonic) else _SUFFIX.sub("", present)
    return ""


@cache
def form_of_opcode(opcode: str, target: Target) -> tuple[str, Form] | None:
    """The mnemonic and form that llc prints for an opcode; None if it has no encoding."""
    mnemonic = _mnemonics_by_opcode(target).get(opcode)
    if mnemonic is None:
        return None
    return mnemonic, next(form for form in forms_of(mnemonic, target) if form.desc.name == opcode)


@cache
def _mnemonics_by_opcode(target: Target) -> dict[str, str]:
    """An opcode is also listed without its suffix, and a VOP3 that needs none with `_e64`."""
    listed = {
        mnemonic: [form[0] for form in (target.table.record("mnemonics", mnemonic) or {})["forms"]]
        for mnemonic in sorted(target.table.index["mnemonics"], key=len)
    }
    found = {}
    for mnemonic, opcodes in listed.items():
        is_optional = mnemonic.endswith("_e64") and f"{mnemonic[:-4]}_e32" not in listed
        for opcode in opcodes:
            if not (is_optional and opcode in found):
                found[opcode] = mnemonic
    return found


def _form(name: str, fields: list[int | str], keywords: list[str], target: Target) -> Form:
    desc = target.opcode(name)
    blank = (*[Imm(0)] * len(desc.operands), *implicit_operands(desc, target))
    return Form(desc, tuple(fields), frozenset(keywords), blank)


@cache
def implicit_operands(desc: InstrDesc, target: Target) -> tuple[Operand, ...]:
    """What follows the explicit operands of a new instruction."""
    vcc = "$vcc_lo" if target.wave_size == 32 else "$vcc"
    return tuple(
        Reg(vcc if register == "$vcc" else register, RegFlag.IMPLICIT | role)
        for registers, role in ((desc.implicit_defs, RegFlag.DEF), (desc.implicit_uses, 0))
        for register in registers
    )
