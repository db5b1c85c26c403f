"""The MIR dialect of the LLVM 24 inside Triton 3.9, described in LLVM 22's terms.

The rules come from comparing the instruction tables of that build with ours. A description keeps
its LLVM 22 `name`, so a pass that asks the target sees one dialect. An instruction that fits no
description, by its opcode or by its number of operands, is unknown, and so a barrier.
"""

import re
from functools import cache
from typing import Any

from mirtools.mir import MachineInstr, Reg
from mirtools.target.description import Target, require_supported
from mirtools.target.opcodes import InstrDesc

Record = dict[str, Any]

# LLVM 24's name, and LLVM 22's.
_RENAMED = (
    (r"(TENSOR_\w+_LDS)_d2(?:_gfx1250)?", r"\1_D2"),
    (r"(TENSOR_\w+_LDS)_d4(?:_gfx1250)?", r"\1"),
    (r"(V_PK_(?:ADD|MUL|FMA)_F32)_gfx1250", r"\1"),
    (r"(V_CVT_F32_[BF][FP]8)_op_sel(\w+)", r"\1_OP_SEL\2"),
    (r"(V_CVT_PK_[BF][FP]8_F16)((?:_t16|_fake16)?_e64\w*)", r"\1_gfx1250\2"),
)
# Opcodes, and the operands that they lost.
_REMOVED = (
    (r"V_WMMA_\w+_16X16X(32_B?F16|4_F32)_w32_\w+", ("src0_modifiers", "src1_modifiers")),
    (r"V_CVT_PK_[BF][FP]8_F16_\w+", ("clamp",)),
)
# Opcodes, the immediates that they gained, and the operand that those follow ('' for the last).
_ADDED = (
    (r"BUFFER_LOAD_\w+_LDS_\w+|GLOBAL_LOAD_LDS_\w+|WAIT_ASYNCMARK", ("async",), ""),
    (r"S_(BUFFER_)?PREFETCH_\w+|S_ATC_PROBE_\w+", ("cpol",), ""),
    (r"V_(COS|EXP|LOG|RCP|RSQ|SIN|SQRT|TANH)_BF16\w*_e64\w*", ("clamp", "omod"), "src0"),
)
_GAINED_SIDE_EFFECTS = re.compile(r"\w+_PREFETCH_\w+")
# These close and await a group of asynchronous copies. Like WAVE_BARRIER they emit nothing
# themselves, and no memory access may cross them.
_ASYNC_MARKS = ("ASYNCMARK", "WAIT_ASYNCMARK")
_IMMEDIATE = ("", 1, -1, 0)  # class, operand type, tie, early clobber


class Llvm24Target(Target):
    """A CPU as LLVM 24 spells it."""

    llvm_major = 24

    def opcode(self, name: str) -> InstrDesc:
        if name not in self._opcodes:
            old = _old_name(name)
            record = self.table.record("opcodes", "WAVE_BARRIER" if old in _ASYNC_MARKS else old)
            self._opcodes[name] = (
                InstrDesc.from_record(old, _updated(old, record)) if record else _unknown(name)
            )
        return self._opcodes[name]

    def desc(self, instr: MachineInstr) -> InstrDesc:
        desc = super().desc(instr)
        return desc if _fits(instr, desc) else _unknown(instr.opcode)


@cache
def get_llvm24_target(cpu: str) -> Target:
    require_supported(cpu)
    return Llvm24Target(cpu)


@cache
def _unknown(name: str) -> InstrDesc:
    return InstrDesc.unknown(name)


def _old_name(name: str) -> str:
    for new, old in _RENAMED:
        if match := re.fullmatch(new, name):
            return match.expand(old)
    return name


def _updated(name: str, record: Record) -> Record:
    """LLVM 22's record of an opcode, as it would be in LLVM 24."""
    operands = list(record["operands"])
    for pattern, names in _REMOVED:
        if re.fullmatch(pattern, name):
            operands = [operand for operand in operands if operand[0] not in names]
    for pattern, names, previous in _ADDED:
        if re.fullmatch(pattern, name):
            labels = [operand[0] for operand in operands]
            place = labels.index(previous) + 1 if previous else len(operands)
            operands[place:place] = [[label, *_IMMEDIATE] for label in names]
    if operands != record["operands"]:
        moved = [operands.index(old) if old in operands else -1 for old in record["operands"]]
        msb = [[moved[place] for place in slot] for slot in record.get("msb", ())]
        record = record | {"operands": operands, "msb": msb}
    if _GAINED_SIDE_EFFECTS.fullmatch(name):
        record = record | {"flags": [*record["flags"], "SideEffects"]}
    return record


def _fits(instr: MachineInstr, desc: InstrDesc) -> bool:
    """Whether the explicit operands end where the description says. A bare opcode always fits."""
    operands, count = instr.operands, len(desc.operands)
    if not operands:
        return True
    if len(operands) < count or (count and _is_implicit(operands[count - 1])):
        return False
    if len(operands) == count or _is_implicit(operands[count]):
        return True
    return "Variadic" in desc.flags or "Call" in desc.flags


def _is_implicit(operand: object) -> bool:
    return type(operand) is Reg and operand.is_implicit
