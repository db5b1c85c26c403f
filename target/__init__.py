"""What mirtools knows about gfx1250 and gfx950.

`tables/` is generated from LLVM by `generator/`. The other modules either read those tables or
hold rules that LLVM keeps as code, each with its source.
"""

from mirtools.target.description import CPUS, Target, get_target
from mirtools.target.opcodes import InstrDesc, OperandDesc, SchedClass
from mirtools.target.registers import PhysReg, RegClass, SubReg

__all__ = [
    "CPUS",
    "InstrDesc",
    "OperandDesc",
    "PhysReg",
    "RegClass",
    "SchedClass",
    "SubReg",
    "Target",
    "get_target",
]
