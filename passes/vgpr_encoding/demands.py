"""What each instruction asks of the VGPR mode, and the fewest switches that satisfy a block.

A block starts and ends in mode 0. Between two switches the mode must lie in the intersection of
all demands, and a shorter stretch never has a smaller intersection. So switching only when the
intersection runs empty gives the fewest switches.
"""

import re
from collections.abc import Iterable
from enum import Enum
from functools import cache
from typing import NamedTuple

from mirtools.mir import MachineFunction, MachineInstr, Reg
from mirtools.passes.vgpr_encoding.commute import commutes_any_source, is_commutable
from mirtools.target import Target
from mirtools.target.msb import (
    ANY_MODE,
    NO_MODE,
    SWITCH,
    ZERO_MODE,
    group_of,
    mode_field,
    modes_kept_by,
    modes_with,
)
from mirtools.target.opcodes import InstrDesc

_NAMES_VGPR = re.compile(r"(?:\b|\\0[9A])v(?:\d|\s*\[)", re.IGNORECASE)
_WRITES_MODE = re.compile(
    r"s_set_vgpr_msb|s_setreg(?!\w*\W+hwreg\(\s*(?:HW_REG_(?!(?:WAVE_)?MODE)|[2-9]|1\d))",
    re.IGNORECASE,
)
_COPY_SLOTS = ((1,), (), (), (0,))

Groups = tuple[int | None, ...]


class Demand(NamedTuple):
    """Sets of modes. `keeps` is None unless the instruction writes the MODE register."""

    modes: int  # in which the instruction can run
    as_written: int  # in which it can without commuting
    keeps: int | None = None  # which it leaves in force; any other is lost


FREE = Demand(ANY_MODE, ANY_MODE)
RESET = Demand(ZERO_MODE, ZERO_MODE)


class Role(Enum):
    """How an opcode relates to the mode."""

    INVISIBLE = "emits no code, or is a switch"
    FREE = "runs in any mode"
    SLOTS = "takes the groups of its operands from slots"
    RESET = "needs mode 0"
    END = "ends the wave"
    SPECIAL = "depends on its operands: inline assembly and accesses to MODE"


@cache
def role_of(desc: InstrDesc) -> Role:
    name, flags = desc.name, desc.flags
    if "Meta" in flags or name in ("BUNDLE", SWITCH):
        return Role.INVISIBLE
    if name.startswith("S_ENDPGM"):
        return Role.END
    if name.startswith(("INLINEASM", "S_SETREG", "S_GETREG", "S_ROUND_MODE", "S_DENORM_MODE")):
        return Role.SPECIAL
    if not flags.isdisjoint(("Terminator", "Call", "Unknown")):
        return Role.RESET
    return Role.SLOTS if any(slots_of(desc)) else Role.FREE


def slots_of(desc: InstrDesc) -> tuple[tuple[int, ...], ...]:
    """The operand indices that each slot serves. A `COPY` counts as the move it will become."""
    return _COPY_SLOTS if desc.name == "COPY" else desc.msb_slots


def demand_of(instr: MachineInstr, desc: InstrDesc) -> Demand:
    role = role_of(desc)
    if role is Role.SLOTS:
        return demand_for_groups(desc, _groups(instr, desc))
    if role is Role.SPECIAL:
        return _special_demand(instr, desc)
    return RESET if role is Role.RESET else FREE


@cache
def demand_for_groups(desc: InstrDesc, groups: Groups) -> Demand:
    """The demand of an opcode with these groups in its four slots; None where it has no VGPR."""
    first, second, *others = groups
    modes = as_written = _modes_for(groups)
    if commutes_any_source(desc) or (is_commutable(desc) and None not in (first, second)):
        modes |= _modes_for((second, first, *others))
    return Demand(modes, as_written)


def fewest_switches(demands: Iterable[Demand]) -> int:
    """The switches that a sequence of demands needs, starting in mode 0."""
    switches, allowed = 0, ZERO_MODE
    for modes, _, keeps in demands:
        if modes != ANY_MODE:
            allowed &= modes
            if not allowed:
                switches, allowed = switches + 1, modes
        if keeps is not None:
            allowed &= keeps
    return switches


def block_demands(
    instrs: Iterable[MachineInstr], target: Target
) -> tuple[list[MachineInstr], list[Demand]]:
    """The instructions that emit code, and their demands followed by that of the block's end."""
    visible, demands = [], []
    role = Role.FREE
    for instr in instrs:
        desc = target.desc(instr)
        if role_of(desc) is not Role.INVISIBLE:
            role = role_of(desc)
            visible.append(instr)
            demands.append(demand_of(instr, desc))
    demands.append(FREE if role is Role.END else RESET)
    return visible, demands


def count_switches(function: MachineFunction, target: Target) -> dict[int, int]:
    """How many switches the lowering gives each block, by block number. Nothing is edited."""
    return {
        block.number: fewest_switches(block_demands(block.walk(), target)[1])
        for block in function.blocks
    }


def _groups(instr: MachineInstr, desc: InstrDesc) -> Groups:
    operands = instr.operands
    groups = []
    for places in slots_of(desc):
        group = None
        for place in places:
            operand = operands[place]
            if group is None and type(operand) is Reg:
                group = group_of(operand.name)
        groups.append(group)
    return tuple(groups)


def _modes_for(groups: Groups) -> int:
    modes = ANY_MODE
    for slot, group in enumerate(groups):
        if group is not None:
            modes &= modes_with(slot, group)
    return modes


def _special_demand(instr: MachineInstr, desc: InstrDesc) -> Demand:
    if desc.name.startswith("INLINEASM"):
        return _inline_asm_demand(instr)
    if desc.name in ("S_ROUND_MODE", "S_DENORM_MODE"):
        return FREE._replace(keeps=ANY_MODE)
    field = mode_field(instr, desc)
    if field is None:
        return FREE
    if desc.name.startswith("S_GETREG"):
        # What the program reads must not depend on where we put the switches.
        return RESET if field.covers_groups else FREE
    return FREE._replace(keeps=modes_kept_by(field, desc.imm(instr, "imm")))


def _inline_asm_demand(instr: MachineInstr) -> Demand:
    text = str(instr.operands[0]) if instr.operands else ""
    if _WRITES_MODE.search(text):
        return RESET._replace(keeps=NO_MODE)
    has_vgpr = any(type(op) is Reg and group_of(op.name) is not None for op in instr.operands)
    return RESET if has_vgpr or _NAMES_VGPR.search(text) else FREE
