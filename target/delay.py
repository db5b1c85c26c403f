"""The immediate of `s_delay_alu`, and the dependences that need no delay."""

from mirtools.mir import MachineInstr, Reg
from mirtools.target.description import Target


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
