"""Insert the `s_set_vgpr_msb` switches that let gfx1250 reach VGPRs above 255.

This replaces llc's pass of the same name. Unlike llc 22 it never moves a switch above an
instruction that needs the old mode (PR #176206), puts an `s_nop` between a write of MODE and a
switch, which hardware would drop (PRs #184904, #209620), never changes the mode with an
`s_setreg` (PR #186491), and restores it after one that writes a register's value (PR #218941).
It finds the fewest switches that each block allows, commuting operands where that helps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from mirtools.mir import Imm, MachineBasicBlock, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.passes.base import Context, Pass
from mirtools.passes.stage import Stage
from mirtools.passes.vgpr_encoding.clauses import find_clauses
from mirtools.passes.vgpr_encoding.commute import commute
from mirtools.passes.vgpr_encoding.demands import (
    RESET,
    Demand,
    block_demands,
    fewest_switches,
    slots_of,
)
from mirtools.passes.vgpr_encoding.placement import Stretch, gap_costs, place_switches
from mirtools.target import Target, cpus_where
from mirtools.target.description import LLVM_MAJOR
from mirtools.target.entry import find_entry_sequence
from mirtools.target.msb import SWITCH, group_of, mode_field, with_mode
from mirtools.target.opcodes import InstrDesc

_DEFINES_MODE = Reg("$mode", RegFlag.IMPLICIT | RegFlag.DEF)

# What to insert before an instruction, or at the end of the block for None.
_Insertions = dict[MachineInstr | None, list[MachineInstr]]


@dataclass(frozen=True)
class LowerVgprEncoding(Pass):
    """Insert the fewest s_set_vgpr_msb that give each operand its VGPR group."""

    name = "amdgpu-lower-vgpr-encoding"
    stage = Stage.PRE_EMIT
    cpus = cpus_where(lambda cpu: cpu.has_vgpr_groups)

    def run(self, function: MachineFunction, context: Context) -> None:
        if context.target.llvm_major > LLVM_MAJOR and any(
            instr.opcode == SWITCH for instr in function.walk()
        ):
            context.missed(None, "a later LLVM placed these switches, which may stand for waits")
            return
        _require_encodable(function, context)
        follows_mode_write = False
        for block in function.blocks:
            follows_mode_write = _lower_block(block, follows_mode_write, context)


def _require_encodable(function: MachineFunction, context: Context) -> None:
    for instr in function.walk():
        desc = context.target.desc(instr)
        if desc.is_unknown:
            if _groups_of(instr, range(len(instr.operands))) - {0}:
                message = f"{instr.opcode} is unknown, so its VGPRs above 255 cannot be encoded"
                raise function.error(instr, message, "check the opcode's spelling and -mcpu")
            context.missed(instr, "the opcode is unknown, so it runs with all groups 0")
        elif desc.vopd_halves and any(len(_groups_of(instr, at)) > 1 for at in desc.msb_slots):
            message = "the halves of this VOPD need different VGPR groups in one slot"
            raise function.error(instr, message, "split it into two instructions")
        elif (places := _places_without_slot(desc)) and _groups_of(instr, places) - {0}:
            message = f"{instr.opcode} has a VGPR above 255 in an operand that no slot serves"
            raise function.error(instr, message, "use a register from v0 to v255 there")


@cache
def _places_without_slot(desc: InstrDesc) -> list[int]:
    """The register operands that are always read as group 0, such as a WMMA's scales."""
    served: set[int | None] = {place for slot in slots_of(desc) for place in slot}
    served |= {desc.operands[place].tied_to for slot in slots_of(desc) for place in slot} - {None}
    return [
        place
        for place, operand in enumerate(desc.operands)
        # The `old` value of a DPP instruction is its result's, even where LLVM does not tie them.
        if operand.reg_class
        and operand.name != "old"
        and served.isdisjoint((place, operand.tied_to))
    ]


def _groups_of(instr: MachineInstr, places: Sequence[int]) -> set[int | None]:
    operands = [instr.operands[place] for place in places]
    return {group_of(op.name) for op in operands if type(op) is Reg and not op.is_implicit} - {None}


def _lower_block(block: MachineBasicBlock, follows_mode_write: bool, context: Context) -> bool:
    """Lower one block. Takes and returns whether the last instruction so far writes MODE."""
    target = context.target
    instrs, demands = block_demands(block.walk(), target)
    if block is context.function.blocks[0]:
        # Nothing may stand in or before the entry sequence, so it runs in the kernel's first mode.
        for instr in find_entry_sequence(instrs):
            demands[instrs.index(instr)] = RESET
    clauses = find_clauses(block, target)
    stretches = [Stretch(0, len(demands), 0)]
    if fewest_switches(demands):
        costs = gap_costs(block, instrs, demands, clauses, follows_mode_write, target)
        stretches = place_switches(demands, costs)

    after_write = [follows_mode_write, *(demand.keeps is not None for demand in demands[:-1])]
    anchors = [*instrs, None]
    insertions: _Insertions = {}
    previous = 0
    for start, _, mode in stretches[1:]:
        switch = MachineInstr(SWITCH, (Imm(previous << 8 | mode), _DEFINES_MODE))
        padding = [MachineInstr("S_NOP", (Imm(0),))] if after_write[start] else []
        insertions[anchors[start]] = [*padding, switch]
        previous = mode

    commuted = sum(_fit(instrs, demands, stretch, target) for stretch in stretches)
    removed = _replace_switches(block, insertions, set(instrs))
    if removed or insertions:
        switched = {anchor for anchor in insertions if anchor}
        for clause in clauses:
            clause.cover(switched, block)
    if removed or insertions or commuted:
        summary = f"{len(insertions)} inserted, {removed} removed, {commuted} commuted"
        context.applied(None, f"switches in bb.{block.number}: {summary}")
    return after_write[-1] and None not in insertions


def _fit(
    instrs: Sequence[MachineInstr], demands: Sequence[Demand], stretch: Stretch, target: Target
) -> int:
    """Make the instructions of a stretch agree with its mode. Returns how many it commuted."""
    start, stop, mode = stretch
    commuted = 0
    for instr, demand in zip(instrs[start:stop], demands[start:stop], strict=False):
        if not demand.as_written >> mode & 1:
            commute(instr, target.desc(instr))
            commuted += 1
        elif demand.keeps is not None:
            desc = target.desc(instr)
            value = desc.imm(instr, "imm")
            if value is not None and (field := mode_field(instr, desc)) and field.has_spare_bits:
                instr.set_operand(desc.index["imm"], Imm(with_mode(value, mode)))
    return commuted


def _replace_switches(
    block: MachineBasicBlock, insertions: _Insertions, visible: set[MachineInstr]
) -> int:
    """Put the new switches in the place of the old ones. Returns how many it removed."""
    removed = sum(instr.opcode == SWITCH for instr in block.walk())
    if not removed and not insertions:
        return 0
    result: list[MachineInstr] = []
    for header in block:
        first = header
        if header.bundled:
            # A switch for a bundle's first instruction goes before the bundle.
            first = next((member for member in header.walk() if member in visible), header)
            members: list[MachineInstr] = []
            for member in header.bundled:
                if member is not first:
                    members += insertions.get(member, ())
                if member.opcode != SWITCH:
                    members.append(member)
            header.bundled = tuple(members)
        result += insertions.get(first, ())
        result += header.bundled if header.opcode == SWITCH else (header,)
    block.instructions = [*result, *insertions.get(None, ())]
    return removed
