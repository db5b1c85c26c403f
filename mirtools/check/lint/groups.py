"""Replay gfx1250's VGPR groups along every path, and compare them with the registers meant."""

from collections.abc import Iterator
from functools import cache

from mirtools.check.lint.findings import Fault
from mirtools.mir import MachineInstr, Reg
from mirtools.target.assembly.groups import (
    GROUP_SIZE,
    SLOTS,
    SWITCH,
    group_of,
    mode_written,
    slot_registers,
    writes_mode,
)
from mirtools.target.footprint import NUMBERED_REGISTERS, VCC, VECTOR_REGISTERS
from mirtools.target.issued import Issued, IssuedCode
from mirtools.target.opcodes import InstrDesc
from mirtools.target.registers import BANK_START, numbered_register

# The modes that can be in force, each with an instruction that set it. None is an unknown mode.
_Modes = dict[int | None, MachineInstr | None]
# The instructions of a block that set the mode, in order, each with the mode that it leaves.
_Settings = dict[MachineInstr, int | None]

_HIGH_VGPRS = (1 << 2 * BANK_START["agpr"]) - (1 << 2 * GROUP_SIZE)


def check_groups(code: IssuedCode) -> Iterator[Fault]:
    settings = [_settings(block) for block in code.blocks]
    if not any(
        mode or instr.opcode == SWITCH for block in settings for instr, mode in block.items()
    ) and (high := next((item for item in code if _touched(item) & _HIGH_VGPRS), None)):
        message = "uses a VGPR above 255, but amdgpu-lower-vgpr-encoding has added no switch"
        yield Fault("error", "vgpr-group", high.instr, message)
        return
    for place, modes in sorted(_entry_modes(code, settings).items()):
        yield from _check_block(code, place, modes, settings[place])


def _touched(item: Issued) -> int:
    return item.reads | item.writes


def _settings(block: list[Issued]) -> _Settings:
    settings = {}
    for index, (instr, desc, reads, _) in enumerate(block):
        if desc.name == SWITCH or writes_mode(instr, desc):
            mode = mode_written(instr, desc)
            source = reads & (NUMBERED_REGISTERS | VCC)
            settings[instr] = 0 if source and _holds_short_field(block[:index], source) else mode
    return settings


def _holds_short_field(earlier: list[Issued], register: int) -> bool:
    """Whether `s_getreg` left bits 19:12 of a register 0, as when a division saves MODE."""
    writer = next((item for item in reversed(earlier) if item.writes & register), None)
    if writer is None or not writer.desc.name.startswith("S_GETREG"):
        return False
    selector = writer.desc.imm(writer.instr, "simm16")
    return selector is not None and selector >> 11 & 31 < 12


def _entry_modes(code: IssuedCode, settings: list[_Settings]) -> dict[int, _Modes]:
    """The modes in which each reachable block is entered."""
    entries: dict[int, _Modes] = {0: {0: None}} if code.blocks else {}
    pending = list(entries)
    while pending:
        place = pending.pop()
        modes = entries[place]
        if settings[place]:
            instr, mode = next(reversed(settings[place].items()))
            modes = {mode: instr}
        for successor in code.successors[place]:
            known = entries.get(successor, {})
            if not modes.keys() <= known.keys():
                entries[successor] = modes | known
                pending.append(successor)
    return entries


def _check_block(
    code: IssuedCode, place: int, modes: _Modes, settings: _Settings
) -> Iterator[Fault]:
    is_zero = list(modes) == [0]
    for item in code.blocks[place]:
        instr, desc = item.instr, item.desc
        if _touched(item) & (_HIGH_VGPRS if is_zero else VECTOR_REGISTERS):
            if fault := _wrong_register(item, modes):
                yield fault
        elif instr in settings:
            mode = settings[instr]
            if desc.name != SWITCH and mode and mode not in modes and _misses_groups(item):
                message = "relies on a hardware fault to set the VGPR groups from spare bits"
                yield Fault("warning", "groups-set-by-setreg", instr, message)
            modes, is_zero = {mode: instr}, mode == 0
        elif not is_zero and _leaves_function(desc, code.successors[place]):
            cause = next(setter for mode, setter in modes.items() if mode != 0)
            message = "calls and returns need all VGPR groups to be 0"
            yield Fault("error", "vgpr-group", instr, message, cause)


def _misses_groups(setreg: Issued) -> bool:
    """Whether the field that is named is anything but one from bit 0 that holds the groups."""
    selector = setreg.desc.imm(setreg.instr, "simm16") or 0
    return bool(selector >> 6 & 31) or selector >> 11 & 31 < 19


def _leaves_function(desc: InstrDesc, successors: list[int]) -> bool:
    returns = "Return" in desc.flags or ("IndirectBranch" in desc.flags and not successors)
    return "Call" in desc.flags or (returns and not desc.name.startswith("S_ENDPGM"))


def _wrong_register(item: Issued, modes: _Modes) -> Fault | None:
    instr, desc = item.instr, item.desc
    for slot, place, register in slot_registers(instr, desc):
        meant = register.first
        for mode, setter in modes.items():
            if mode is not None and group_of(mode, slot) == meant // GROUP_SIZE:
                continue
            if mode is None:
                problem = "its group is unknown after MODE was written from a register"
            else:
                actual = group_of(mode, slot) * GROUP_SIZE + meant % GROUP_SIZE
                problem = f"the group of {SLOTS[slot]} is {group_of(mode, slot)}"
                problem += f"{' on one path' * (len(modes) > 1)}, which gives v{actual}"
            verb = "write" if place < desc.num_defs else "read"
            message = f"means to {verb} v{meant}, but {problem}"
            return Fault("error", "vgpr-group", instr, message, setter)
    for place in _places_without_slot(desc):
        operand = instr.operands[place]
        scale = numbered_register(operand.name) if type(operand) is Reg else None
        if scale and scale.bank == "vgpr" and scale.first >= GROUP_SIZE:
            message = f"v{scale.first} cannot be encoded: a scale must lie in v0 to v255"
            return Fault("error", "vgpr-group", instr, message)
    return None


@cache
def _places_without_slot(desc: InstrDesc) -> list[int]:
    return [place for name, place in desc.index.items() if name.startswith("scale_src")]
