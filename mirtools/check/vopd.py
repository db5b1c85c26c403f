"""Translate a VOPD as the two instructions that it pairs, which read before either writes."""

from mirtools.check.moves import translator_of
from mirtools.check.operations import translate_operation
from mirtools.check.steps import Builder
from mirtools.mir import Imm, MachineInstr, Operand
from mirtools.target import InstrDesc
from mirtools.target.vopd import HALF_OPERANDS, TRUTH_TABLES

_BIT_OPERATIONS = {table: opcode for opcode, table in TRUTH_TABLES.items()}


def translate_pair(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    """False if some operand has no counterpart in the ordinary instructions."""
    unused = {name: instr.operands[place] for name, place in desc.index.items()}
    halves = [
        _half(builder, opcode, letter, unused)
        for opcode, letter in zip(desc.vopd_halves, "XY", strict=True)
    ]
    if unused or len(desc.index) != len(desc.operands) or None in halves:
        return False
    builder.defer_writes()
    for half in filter(None, halves):
        own = builder.target.desc(half)
        translator = translator_of(own)
        if not (translator and translator(builder, half, own)):
            translate_operation(builder, half, own, None, ())
    return True


def _half(
    builder: Builder, opcode: str, letter: str, unused: dict[str, Operand]
) -> MachineInstr | None:
    table = unused.get("bitop3")
    if letter == "Y" and type(table) is Imm and table.value in _BIT_OPERATIONS:
        opcode = _BIT_OPERATIONS[table.value]
        del unused["bitop3"]
    desc = builder.target.opcode(opcode)
    has_more = f"src0{letter}_modifiers" in unused or f"vsrc2{letter}" in unused
    if has_more and "e64" in desc.related:
        desc = builder.target.opcode(desc.related["e64"])
    operands = []
    for operand in desc.operands:
        names = [name.format(letter) for name in HALF_OPERANDS.get(operand.name, ())]
        name = next((name for name in names if name in unused), None)
        if name is None and not operand.name.endswith(("_modifiers", "clamp", "omod")):
            return None
        operands.append(unused.pop(name) if name else Imm(0))
    return None if desc.is_unknown else MachineInstr(desc.name, operands)
