"""Replay gfx1250's VGPR group mode, which supplies the high bits of each VGPR number.

A mode is the byte of `s_set_vgpr_msb`: two bits each for the slots src0, src1, src2 and dst.
This follows the hardware and shares nothing with the pass that places the switches.
"""

from collections.abc import Iterator

from mirtools.mir import MachineFunction, MachineInstr, Reg
from mirtools.target.description import Target
from mirtools.target.opcodes import InstrDesc
from mirtools.target.registers import PhysReg, numbered_register

GROUP_SIZE = 256
SLOTS = ("src0", "src1", "src2", "dst")
SWITCH = "S_SET_VGPR_MSB"

_MODE_REGISTER = 1
_GROUP_BITS_OFFSET = 12


def group_of(mode: int, slot: int) -> int:
    return mode >> 2 * slot & 3


def writes_mode(instr: MachineInstr, desc: InstrDesc) -> bool:
    """Whether this is an `s_setreg` of MODE."""
    if not desc.name.startswith("S_SETREG"):
        return False
    return (desc.imm(instr, "simm16") or 0) & 63 == _MODE_REGISTER


def mode_written(instr: MachineInstr, desc: InstrDesc) -> int | None:
    """The mode that a switch or a MODE write leaves; None if it comes from a register.

    Whatever field a MODE write names, it takes the groups from bits 19:12 of its value, in the
    order dst, src0, src1, src2 (LLVM PR #174681).
    """
    value = getattr(instr.operands[0], "value", None)
    if value is None:
        return None
    if desc.name == SWITCH:
        return int(value & 255)
    bits = int(value >> _GROUP_BITS_OFFSET & 255)
    return bits >> 2 | (bits & 3) << 6


def slot_registers(instr: MachineInstr, desc: InstrDesc) -> Iterator[tuple[int, int, PhysReg]]:
    """The slot, operand index and register of each VGPR operand that takes a group."""
    for slot, places in enumerate(desc.msb_slots):
        for place in places:
            operand = instr.operands[place]
            register = numbered_register(operand.name) if type(operand) is Reg else None
            if register and register.bank == "vgpr":
                yield slot, place, register


def apply_groups(function: MachineFunction, target: Target) -> None:
    """Give full numbers to VGPRs that are written as the 8 bits that are encoded.

    A block that is entered in several modes gets the first; lint reports the others.
    """
    entry_modes: dict[int, int] = {}
    mode = 0
    for block in function.blocks:
        mode = entry_modes.get(block.number, mode)
        for instr in block:
            desc = target.desc(instr)
            if desc.name == SWITCH or writes_mode(instr, desc):
                mode = mode_written(instr, desc) or 0
            elif mode:
                _renumber(instr, desc, mode)
        for successor in block.successors or ():
            entry_modes.setdefault(successor.number, mode)


def _renumber(instr: MachineInstr, desc: InstrDesc, mode: int) -> None:
    names = {}
    for slot, place, register in slot_registers(instr, desc):
        moved = register._replace(first=register.first + GROUP_SIZE * group_of(mode, slot))
        if register.first < GROUP_SIZE and numbered_register(moved.name):
            names[place] = moved.name
    for place, described in enumerate(desc.operands):
        if described.tied_to in names:
            names.setdefault(place, names[described.tied_to])
        elif described.tied_to is not None and place in names:
            names[described.tied_to] = names[place]
    for place, name in names.items():
        operand = instr.operands[place]
        if isinstance(operand, Reg):
            instr.set_operand(place, operand.renamed(name))
