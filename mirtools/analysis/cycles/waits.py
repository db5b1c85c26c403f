"""What a wait, a fence or a delay waits for."""

import re
from typing import Final

from mirtools.analysis.cycles import machine as m
from mirtools.mir import Imm, MachineFunction, MachineInstr
from mirtools.target import Target

# Each counter of a gfx1250 wait: the position and mask of its field. A full one does not wait.
_FIELDS: Final[dict[str, dict[int, tuple[int, int]]]] = {
    "S_WAIT_DSCNT": {m.LDS: (0, 63)},
    "S_WAIT_LOADCNT": {m.LOADS: (0, 63)},
    "S_WAIT_STORECNT": {m.STORES: (0, 63)},
    "S_WAIT_KMCNT": {m.SCALAR_LOADS: (0, 31)},
    "S_WAIT_TENSORCNT": {m.TENSORS: (0, 63)},
    "S_WAIT_ASYNCCNT": {m.COPIES: (0, 63)},
    "S_WAIT_LOADCNT_DSCNT": {m.LOADS: (8, 63), m.LDS: (0, 63)},
    "S_WAIT_STORECNT_DSCNT": {m.STORES: (8, 63), m.LDS: (0, 63)},
    "S_WAITCNT_DEPCTR": {m.WRITEBACKS: (12, 15)},
}
_SINGLE_THREAD: Final = 0


def wait_limits(instr: MachineInstr, target: Target) -> dict[int, int]:
    """How many accesses of each counter a wait leaves in flight."""
    name = target.desc(instr).name.removesuffix("_soft")
    value = next((operand.value for operand in instr.operands if isinstance(operand, Imm)), 0)
    if name == "S_WAITCNT":
        return {m.LOADS: value & 15 | value >> 10 & 48, m.LDS: value >> 8 & 15}
    fields = _FIELDS.get(name, {}).items()
    return {
        counter: value >> shift & mask
        for counter, (shift, mask) in fields
        if value >> shift & mask != mask
    }


def fence_limits(instr: MachineInstr, function: MachineFunction, target: Target) -> dict[int, int]:
    """The waits that llc lowers a fence to, taking its scope for the workgroup."""
    if instr.operands[1:2] == (Imm(_SINGLE_THREAD),):
        return {}
    spaces = function.ir.metadata.get(instr.annotation("mmra") or "", "")
    if not target.hardware.has_split_counters or ('"local"' in spaces and '"global"' not in spaces):
        return {m.LDS: 0}
    return {m.LDS: 0, m.LOADS: 0, m.STORES: 0}


def delay_immediate(instr: MachineInstr) -> int:
    operand = instr.operands[0]
    if isinstance(operand, Imm):
        return operand.value
    ids = [
        "NONE",
        *(f"VALU_DEP_{n}" for n in range(1, 5)),
        *(f"TRANS32_DEP_{n}" for n in (1, 2, 3)),
    ]
    ids += ["", *(f"SALU_CYCLE_{n}" for n in (1, 2, 3))]
    skips = ["SAME", "NEXT", *(f"SKIP_{n}" for n in range(1, 5))]
    parts = [*re.split(r"\.id0_|_skip_|_id1_", str(operand))[1:], "SAME", "NONE"]
    return (
        ids.index(parts[0])
        | skips.index(parts[1]) << 4
        | ids.index(parts[2] if len(parts) > 3 else "NONE") << 7
    )
