"""How many bytes code takes, as far as that is known without an assembler."""

from itertools import accumulate

from mirtools.mir import BlockRef, Imm, MachineBasicBlock, MachineFunction, MachineInstr, Symbolic
from mirtools.target.assembly.fields import spell_constant
from mirtools.target.description import Target
from mirtools.target.opaque import is_opaque, zero_bytes

# A branch holds a signed 16-bit count of dwords.
_BRANCH_REACH = 4 << 15
_LARGEST_INSTRUCTION = 20


def instruction_bytes(instr: MachineInstr, target: Target) -> int:
    desc = target.desc(instr)
    literal = zero_bytes(instr) or 0
    for described, operand in zip(desc.operands, instr.operands, strict=False):
        if not (described.reg_class and described.takes_literal):
            continue
        if type(operand) is Symbolic and not is_opaque(operand):
            literal = 8 if "64" in operand.text.rpartition("@")[2] else 4
        elif type(operand) is Imm and "0x" in (
            text := spell_constant(operand.value, described.type)
        ):
            literal = 8 if len(text) > 10 and target.hardware.has_vop3_literals else 4
    has_own_literal = "imm" in desc.index or "immX" in desc.index
    return desc.size + (0 if has_own_literal else literal)


def block_bytes(block: MachineBasicBlock, target: Target) -> int:
    return sum(instruction_bytes(instr, target) for instr in block.walk())


def require_reachable_branches(function: MachineFunction, target: Target) -> None:
    """Raise MirError if the function has grown beyond the reach of one of its branches."""
    if sum(zero_bytes(instr) or _LARGEST_INSTRUCTION for instr in function.walk()) < _BRANCH_REACH:
        return
    ends = list(accumulate(block_bytes(block, target) for block in function.blocks))
    starts = dict(zip((block.number for block in function.blocks), [0, *ends], strict=False))
    for block, end in zip(function.blocks, ends, strict=True):
        for instr in block.instructions[-2:]:
            for operand in instr.operands:
                if type(operand) is BlockRef and abs(starts[operand.number] - end) >= _BRANCH_REACH:
                    raise function.error(instr, "the branch would no longer reach its label")
