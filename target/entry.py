"""The instructions with which a gfx1250 kernel must begin (LLVM PRs #208467 and #210874).

The first vector memory access of a wave must stand outside any clause, so a prefetch of address 0
goes first. Only the write of MODE's replay bit comes earlier.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Final

from mirtools.mir import Imm, MachineInstr, Reg, RegFlag

ENTRY_SGPRS: Final = 66  # that the descriptor must count

_ADDRESS = "$sgpr64_sgpr65"
_SCOPE_SE = 8
_REPLAY_MODE = 25 << 6 | 1  # hwreg(HW_REG_WAVE_MODE, 25, 1)
_EXEC = Reg("$exec", RegFlag.IMPLICIT)


def entry_sequence() -> list[MachineInstr]:
    address = [Reg(_ADDRESS), Reg("$vgpr0", RegFlag.UNDEF)]
    return [
        MachineInstr("S_MOV_B64", [Reg(_ADDRESS, RegFlag.DEF), Imm(0)]),
        MachineInstr("V_NOP_e32", [_EXEC]),
        MachineInstr("GLOBAL_PREFETCH_B8_SADDR", [*address, Imm(0), Imm(_SCOPE_SE), _EXEC]),
    ]


def sets_replay_mode(instr: MachineInstr) -> bool:
    return instr.opcode.startswith("S_SETREG_IMM32") and instr.operands[1] == Imm(_REPLAY_MODE)


def find_entry_sequence(issued: Iterable[MachineInstr]) -> list[MachineInstr]:
    """The sequence at the start of the instructions that issue; [] if it is not there."""
    expected = list(map(_essence, entry_sequence()))
    start = [instr for instr in islice(issued, len(expected) + 1) if not sets_replay_mode(instr)]
    found = start[: len(expected)]
    return found if list(map(_essence, found)) == expected else []


def _essence(instr: MachineInstr) -> list[object]:
    operands = instr.explicit_operands()
    return [instr.opcode, *(each.name if type(each) is Reg else each for each in operands)]
