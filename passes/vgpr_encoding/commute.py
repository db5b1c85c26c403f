"""Exchange the first two sources of a VALU instruction, which moves them to each other's slot."""

import re
from functools import cache

from mirtools.mir import MachineInstr
from mirtools.target.opcodes import InstrDesc

# LLVM's `Commutable` is too wide to trust alone: it is also set on shifts that have no mirror
# image, on DPP, whose lane pattern stays with src0, and on scalar 16-bit forms, which keep the
# half of their result in src0's modifiers.
_SAFE = re.compile(
    r"""V_(
        ( ADD|ADDC|ADD_CO|ADD3|ADD_LSHL|SUB(REV)?(_CO)?|SUBB(REV)?
        | MUL(_LO|_HI|_LEGACY)?|MAD(_NC)?|FMA|FMAC|FMAAK
        | AND|AND_OR|OR3?|XOR3?|XAD|MIN(3|_NUM|IMUM)?|MAX(3|_NUM|IMUM)?|MED3|CMP_[A-Z]+
        ) (_[BFIU](24|32|64))+ (_pseudo|_gfx11)? (_e32|_e64)?
      | PK_(ADD|MUL|FMA|MIN|MAX)(_LO|_NUM)?_(B?F16|F32|[IU]16)
    )""",
    re.VERBOSE,
)


@cache
def is_commutable(desc: InstrDesc) -> bool:
    """Whether src0 and src1 can change places when both are VGPRs."""
    return "Commutable" in desc.flags and _SAFE.fullmatch(desc.name) is not None


@cache
def commutes_any_source(desc: InstrDesc) -> bool:
    """Whether they can also when one is an SGPR or a constant."""
    if not is_commutable(desc):
        return False
    first, second = (desc.operands[desc.index[name]] for name in ("src0", "src1"))
    return (first.reg_class, first.type) == (second.reg_class, second.type)


def commute(instr: MachineInstr, desc: InstrDesc) -> None:
    operands = list(instr.operands)
    for suffix in ("", "_modifiers"):
        if f"src0{suffix}" in desc.index:
            first, second = desc.index[f"src0{suffix}"], desc.index[f"src1{suffix}"]
            operands[first], operands[second] = operands[second], operands[first]
    instr.operands = tuple(operands)
    instr.opcode = desc.related.get("commuted", instr.opcode)
