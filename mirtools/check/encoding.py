"""Check that gfx1250's mode switches give each VGPR operand the register that it names."""

from collections.abc import Iterator

from mirtools.check.findings import Finding, quote, refuted
from mirtools.check.program import Program
from mirtools.mir import BlockRef, Imm, MachineInstr, Reg
from mirtools.target import InstrDesc
from mirtools.target.msb import SLOTS, SWITCH, group_of, mode_field

# The group in each slot, or None where it is not known.
Groups = tuple[int | None, ...]

_ZERO: Groups = (0, 0, 0, 0)
_UNKNOWN: Groups = (None, None, None, None)
_COPY_SLOTS = ((1,), (), (), (0,))
_GROUP_BITS = 12  # of MODE, which has dst first


def compare_encodings(before: Program, after: Program) -> Iterator[Finding]:
    """Code without switches has not been lowered yet. A fault of the original is not ours."""
    if not before.locations.target.hardware.has_vgpr_groups:
        return
    if before.rules.waits_come_later and SWITCH not in after.opcodes:
        return
    was, now = _mode_writes(before), _mode_writes(after)
    is_lowered = any(opcode == SWITCH for opcode, _ in was)
    # Delays come after the lowering, which inserts nothing if all registers are low.
    has_delays = any(instr.opcode == "S_DELAY_ALU" for instr in before.function.walk())
    is_final = before.rules.is_final
    if not (is_final or is_lowered or was != now or has_delays) or not (faults := _faults(after)):
        return
    old = [(instr.opcode, instr.operands, why) for instr, why in _faults(before)]
    if old and not (is_lowered or is_final):
        if was == now:
            return
        old = []
    for instr, why in faults:
        if (instr.opcode, instr.operands, why) not in old:
            yield refuted(f"{quote(instr)} {why}")
            return
        old.remove((instr.opcode, instr.operands, why))


def _mode_writes(program: Program) -> list[tuple[str, list[Imm]]]:
    return [
        (instr.opcode, [operand for operand in instr.operands if type(operand) is Imm])
        for instr in program.function.walk()
        if instr.opcode.startswith((SWITCH, "S_SETREG"))
    ]


def _faults(program: Program) -> list[tuple[MachineInstr, str]]:
    places = {block.source.number: place for place, block in enumerate(program.blocks)}
    entering = {0: _ZERO}
    faults: dict[int, list[tuple[MachineInstr, str]]] = {}
    pending = [0]
    while pending:
        place = pending.pop()
        block, groups = program.blocks[place], entering[place]
        faults[place], leaving = [], []
        follows_setreg = False
        for instr in block.source.walk():
            desc = program.locations.target.desc(instr)
            if "Meta" in desc.flags or instr.opcode == "BUNDLE":
                continue
            if why := _fault(instr, desc, groups):
                faults[place].append((instr, why))
            if "Terminator" in desc.flags or "Variadic" in desc.flags:
                targets = [op.number for op in instr.operands if type(op) is BlockRef]
                leaving += [(places[number], groups) for number in targets]
            is_setreg = desc.name.startswith("S_SETREG") and mode_field(instr, desc) is not None
            if is_setreg:
                groups = _after_setreg(instr, desc)
            elif instr.opcode == SWITCH:
                mode = instr.operands[0]
                new = _groups(mode.value) if type(mode) is Imm else _UNKNOWN
                # Hardware may drop a switch that comes straight after a write of MODE.
                groups = _common(groups, new) if follows_setreg else new
            follows_setreg = is_setreg
        leaving += [(target, groups) for target in block.stretches[-1].targets]
        for target, arriving in leaving:
            common = _common(entering.get(target, arriving), arriving)
            if common != entering.get(target):
                entering[target] = common
                pending.append(target)
    return [fault for place in sorted(faults) for fault in faults[place]]


def _groups(mode: int) -> Groups:
    return tuple(mode >> 2 * slot & 3 for slot in range(len(SLOTS)))


def _common(first: Groups, second: Groups) -> Groups:
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def _after_setreg(instr: MachineInstr, desc: InstrDesc) -> Groups:
    """Hardware takes the groups from bits 19:12 of the value, whatever field is named."""
    value = desc.imm(instr, "imm")
    if value is None:
        return _UNKNOWN
    dst, *sources = _groups(value >> _GROUP_BITS)
    return (*sources, dst)


def _fault(instr: MachineInstr, desc: InstrDesc, groups: Groups) -> str:
    slots = _COPY_SLOTS if instr.opcode == "COPY" else desc.msb_slots
    for slot, places in enumerate(slots):
        for place in places:
            operand = instr.operands[place]
            needed = group_of(operand.name) if type(operand) is Reg else None
            if needed is not None and needed != groups[slot]:
                actual = "an unknown group" if groups[slot] is None else f"group {groups[slot]}"
                return f"needs VGPR group {needed} in {SLOTS[slot]}, but the mode has {actual}"
    if not slots and groups != _ZERO and _needs_zero(instr, desc):
        return f"needs VGPR group 0 in every slot, but the mode may have another: {groups}"
    return ""


def _needs_zero(instr: MachineInstr, desc: InstrDesc) -> bool:
    if desc.name.startswith("S_GETREG"):
        field = mode_field(instr, desc)
        return field is not None and field.covers_groups
    if desc.name.startswith("INLINEASM"):
        return any(type(op) is Reg and group_of(op.name) is not None for op in instr.operands)
    leaves = "Call" in desc.flags or "Return" in desc.flags or desc.is_unknown
    return leaves and not desc.name.startswith("S_ENDPGM")
