"""MIR's syntax: an object model, a reader and two writers. Nothing here knows an opcode."""

from mirtools.mir.block import LiveIn, MachineBasicBlock, Successor
from mirtools.mir.errors import MirError, Position
from mirtools.mir.exact import format_mir_exactly
from mirtools.mir.function import MachineFunction, Module
from mirtools.mir.instr import MachineInstr
from mirtools.mir.operands import BlockRef, Imm, MemOperand, Operand, Reg, RegFlag, Symbolic
from mirtools.mir.parser import parse_instruction
from mirtools.mir.reader import parse_mir, read_mir
from mirtools.mir.writer import format_mir

__all__ = [
    "BlockRef",
    "Imm",
    "LiveIn",
    "MachineBasicBlock",
    "MachineFunction",
    "MachineInstr",
    "MemOperand",
    "MirError",
    "Module",
    "Operand",
    "Position",
    "Reg",
    "RegFlag",
    "Successor",
    "Symbolic",
    "format_mir",
    "format_mir_exactly",
    "parse_instruction",
    "parse_mir",
    "read_mir",
]
