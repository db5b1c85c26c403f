"""Words of an instruction that no operand of its opcode can hold, such as `dpp8:[...]`.

Each becomes an operand of its own after the explicit ones, so that it is compared and printed
again. In MIR it is spelled as an external symbol, `&"asm:WORD"`.
"""

from mirtools.mir import MachineInstr, Operand, Symbolic

_PREFIX = '&"asm:'
_ESCAPED_QUOTE = "\\22"


def opaque_operand(word: str) -> Symbolic:
    return Symbolic("symbol", _PREFIX + word.replace('"', _ESCAPED_QUOTE) + '"')


def is_opaque(operand: Operand) -> bool:
    return type(operand) is Symbolic and operand.text.startswith(_PREFIX)


def opaque_words(instr: MachineInstr) -> list[str]:
    """What an instruction says that its named operands do not."""
    return [
        str(operand)[len(_PREFIX) : -1].replace(_ESCAPED_QUOTE, '"')
        for operand in instr.operands
        if is_opaque(operand)
    ]


def zero_bytes(instr: MachineInstr) -> int | None:
    """How many bytes a directive such as `.space 64` leaves empty; None for anything else."""
    is_filler = instr.opcode in (".space", ".skip", ".zero")
    size = "".join(opaque_words(instr)) if is_filler else ""
    return int(size) if size.isdecimal() else None
