"""What mirtools knows about each CPU.

`tables/` is generated from LLVM by `generator/`. The other modules either read those tables or
hold rules that LLVM keeps as code, each with its source.
"""

from mirtools.target.cpus import CPUS, Cpu, cpus_where
from mirtools.target.description import Target, get_target
from mirtools.target.opcodes import InstrDesc, OperandDesc, SchedClass
from mirtools.target.registers import PhysReg, RegClass, SubReg

__all__ = [
    "CPUS",
    "Cpu",
    "InstrDesc",
    "OperandDesc",
    "PhysReg",
    "RegClass",
    "SchedClass",
    "SubReg",
    "Target",
    "cpus_where",
    "get_target",
]
