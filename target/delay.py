"""The immediate of `s_delay_alu`, and the dependences that need no delay."""

from typing import Final

from mirtools.mir import MachineInstr, Reg, Symbolic
from mirtools.target.description import Target

DELAY: Final = "S_DELAY_ALU"

# An id names what to wait for: the n-th last VALU is n, the n-th last transcendental is
# TRANS_ID + n, and n cycles of the SALU are SALU_ID + n.
TRANS_ID: Final = 4
SALU_ID: Final = 8
MAX_SKIP: Final = 5

_ID_NAMES = {
    **{n: f"VALU_DEP_{n}" for n in (1, 2, 3, 4)},
    **{TRANS_ID + n: f"TRANS32_DEP_{n}" for n in (1, 2, 3)},
    **{SALU_ID + n: f"SALU_CYCLE_{n}" for n in (1, 2, 3)},
}
_SKIP_NAMES = ("SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4")


def delay_operand(first: int, skip: int = 0, second: int = 0) -> Symbolic:
    """The immediate as llc spells it. `second` guards the instruction `skip` after `first`'s."""
    text = f".id0_{_ID_NAMES[first]}"
    if second:
        text += f"_skip_{_SKIP_NAMES[skip]}_id1_{_ID_NAMES[second]}"
    return Symbolic("mnemonic", text)


def continues_accumulator(previous: MachineInstr, instr: MachineInstr, target: Target) -> bool:
    """Whether `instr` is a WMMA or SWMMAC that accumulates in place into the result of another."""
    before, desc = target.desc(previous), target.desc(instr)
    if not (before.is_wmma and desc.is_wmma):
        return False
    result = before.reg(previous, "vdst")
    return result is not None and any(
        declared.tied_to is not None and type(operand) is Reg and operand.name == result.name
        for declared, operand in zip(desc.operands, instr.operands, strict=False)
    )
