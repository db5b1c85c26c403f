"""The two spellings of an implicit VCC in wave32 code.

LLVM's tables list `$vcc`. In wave32 llc holds and prints `$vcc_lo`, yet parses only `$vcc`.
In memory we always hold `$vcc_lo`, so that analyses see the register that is really touched.
"""

from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target.description import Target


def narrow_vcc(function: MachineFunction, target: Target) -> None:
    """Read `$vcc` as llc does. This does not count as an edit."""
    if target.wave_size != 32:
        return
    for instr in function.walk():
        for place, operand in enumerate(instr.operands):
            if type(operand) is Reg and operand.name == "$vcc" and _is_narrowed(instr, operand):
                edited = instr.is_edited
                instr.set_operand(place, operand.renamed("$vcc_lo"))
                if instr.source and not edited:
                    instr.source = instr.source._replace(content=instr.content)


def widen_vcc(instr: MachineInstr, target: Target) -> None:
    """Spell the opcode's own implicit operands so that llc parses them."""
    desc = target.desc(instr)
    for names, role in ((desc.implicit_uses, 0), (desc.implicit_defs, RegFlag.DEF)):
        if "$vcc" not in names:
            continue
        implicit = [
            (place, operand)
            for place, operand in enumerate(instr.operands)
            if type(operand) is Reg and operand.is_implicit and operand.flags & RegFlag.DEF == role
        ]
        narrow = [(place, operand) for place, operand in implicit if operand.name == "$vcc_lo"]
        # A VOPD repeats the operands of its halves; llc needs only one of them wide.
        if narrow and all(operand.name != "$vcc" for _, operand in implicit):
            place, operand = narrow[0]
            instr.set_operand(place, operand.renamed("$vcc"))


def _is_narrowed(instr: MachineInstr, operand: Reg) -> bool:
    return operand.is_implicit and not instr.opcode.startswith("INLINEASM")
