"""Scheduling regions: the stretches of a block between instructions that never move."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mirtools.analysis.lanes import LaneSet, RegisterLanes, is_debug
from mirtools.mir import Imm, MachineBasicBlock, MachineInstr, Reg, RegFlag
from mirtools.target import Target

_FIXED_FLAGS = frozenset({"Terminator", "Call", "Unknown"})
_FIXED_OPCODES = (
    "PHI",
    "EH_LABEL",
    "GC_LABEL",
    "ANNOTATION_LABEL",
    "CFI_INSTRUCTION",
    "INLINEASM_BR",
    "S_SETPRIO",
    "S_SETREG",
    "S_SET_GPR_IDX_",
    # These speak of the instructions around them.
    "S_SET_VGPR_MSB",
    "S_DELAY_ALU",
    "S_CLAUSE",
    "V_WMMA_LD_SCALE",
    "V_MFMA_LD_SCALE",
    # Neither their operands nor their flags say what these do.
    "S_WAITCNT_DEPCTR",
    "S_WAITCNT_lds_direct",
    "S_WAIT_IDLE",
    "V_NOP",
    "V_PIPEFLUSH",
    "V_CLREXCP",
    "S_MOVREL",
    "V_MOVREL",
    "LIFETIME_",
)


@dataclass(frozen=True, eq=False)
class Region:
    """`block.instructions[start:stop]`, of which `instructions` leaves out the debug ones.

    `pinned` says why the present order must be kept, or is ''.
    """

    block: MachineBasicBlock
    start: int
    stop: int
    instructions: tuple[MachineInstr, ...] = field(repr=False)
    pinned: str = ""


def find_regions(block: MachineBasicBlock, target: Target, lanes: RegisterLanes) -> list[Region]:
    """The regions of a block that are not empty, from the top."""
    cuts = [place for place, instr in enumerate(block) if _is_boundary(instr, target, lanes)]
    regions = []
    for above, stop in zip([-1, *cuts], [*cuts, len(block.instructions)], strict=True):
        code = tuple(instr for instr in block.instructions[above + 1 : stop] if not is_debug(instr))
        if code:
            regions.append(Region(block, above + 1, stop, code, _reason_to_pin(code, target)))
    return regions


def _is_boundary(instr: MachineInstr, target: Target, lanes: RegisterLanes) -> bool:
    for member in instr.walk():
        desc = target.desc(member)
        if not _FIXED_FLAGS.isdisjoint(desc.flags) or desc.name.startswith(_FIXED_OPCODES):
            return True
        if desc.name == "SCHED_BARRIER" and member.operands[0] == Imm(0):
            return True
    exec_mask = lanes.of("$exec")
    assert exec_mask
    return any(
        written.key == exec_mask.key and written.mask & exec_mask.mask
        for written in lanes.effects(instr).writes
    )


def _reason_to_pin(code: Sequence[MachineInstr], target: Target) -> str:
    for header in code:
        for instr in header.walk():
            desc = target.desc(instr)
            if desc.name in ("SCHED_GROUP_BARRIER", "IGLP_OPT"):
                return f"{desc.name} asks for an order of its own"
            if desc.is_wmma and any(desc.imm(instr, f"matrix_{side}_reuse") for side in "ab"):
                return "a WMMA reuses a matrix of the one before it"
    return ""


def reorder(region: Region, order: Sequence[int], lanes: RegisterLanes) -> None:
    """Put `region.instructions[i] for i in order` in the block, and correct their flags.

    The order must respect the region's dependence graph. A debug instruction stays behind the
    instruction that it followed. The other regions of the block keep their places.
    """
    assert sorted(order) == list(range(len(region.instructions)))
    groups: list[list[MachineInstr]] = [[]]
    for instr in region.block.instructions[region.start : region.stop]:
        if not is_debug(instr):
            groups.append([])
        groups[-1].append(instr)
    leading, *followed = groups
    assert tuple(group[0] for group in followed) == region.instructions, "the region is stale"
    _move_undef_flags(region.instructions, order)
    lanes.forget(region.instructions)
    _drop_early_kills([region.instructions[index] for index in order], lanes)
    moved = [instr for index in order for instr in followed[index]]
    region.block.instructions[region.start : region.stop] = leading + moved


def rearranged(region: Region, order: Sequence[int]) -> list[MachineInstr]:
    """The region in another order, unedited: an instruction whose `undef` may move is a copy."""
    code = [instr.clone() if _writes_a_part(instr) else instr for instr in region.instructions]
    _move_undef_flags(code, order)
    return [code[index] for index in order]


def _writes_a_part(header: MachineInstr) -> bool:
    return any(operand.subreg for instr in header.walk() for operand in instr.defs())


def _move_undef_flags(code: Sequence[MachineInstr], order: Sequence[int]) -> None:
    """Of the writes that build a register from nothing, the one that now comes first is `undef`."""
    rank = {index: place for place, index in enumerate(order)}
    holders: dict[str, tuple[int, MachineInstr, int]] = {}
    for index, header in enumerate(code):
        for instr in header.walk():
            for place, operand in enumerate(instr.operands):
                if type(operand) is not Reg or not operand.flags & RegFlag.DEF:
                    continue
                holder = holders.get(operand.name)
                if not operand.subreg:
                    holders.pop(operand.name, None)
                elif operand.is_undef:
                    holders[operand.name] = rank[index], instr, place
                elif holder and rank[index] < holder[0]:
                    _change_flags(*holder[1:], remove=RegFlag.UNDEF)
                    _change_flags(instr, place, add=RegFlag.UNDEF)
                    holders[operand.name] = rank[index], instr, place


def _drop_early_kills(code: Sequence[MachineInstr], lanes: RegisterLanes) -> None:
    read_later: LaneSet = {}
    for header in reversed(code):
        reads, writes, _ = lanes.effects(header)
        for key, mask, _, _ in writes:
            read_later[key] = read_later.get(key, 0) & ~mask
        for instr in header.walk():
            for place, operand in enumerate(instr.operands):
                if type(operand) is Reg and operand.flags & RegFlag.KILL:
                    whole = lanes.of(operand.name)
                    if whole and read_later.get(whole.key, 0) & whole.mask:
                        _change_flags(instr, place, remove=RegFlag.KILL)
        for key, mask, _, _ in reads:
            read_later[key] = read_later.get(key, 0) | mask


def _change_flags(instr: MachineInstr, place: int, add: int = 0, remove: int = 0) -> None:
    operand = instr.operands[place]
    assert isinstance(operand, Reg)
    instr.set_operand(place, operand.with_flags(add, remove))
