"""Split packed F32 instructions whose sources are put together by moves, and drop those moves.

LLVM's vectoriser pairs values that lie at odd places in a matrix result. Each half can read its
value where it is, and the halves are then packed again with their true neighbours.
"""

from mirtools.mir import MachineInstr, Reg
from mirtools.passes.registers.accesses import Step
from mirtools.passes.registers.operands import VGPR
from mirtools.passes.trim.edits import Edits, move
from mirtools.passes.trim.survey import Slot, Survey, slots_of
from mirtools.passes.unpack.split import split_packed

_MOVES = ("V_MOV_B32_e32", "V_PK_MOV_B32")

Bypass = dict[Slot, tuple[Step, Slot]]  # for a slot, the move that writes it and what that reads


def find_shuffled(survey: Survey) -> dict[Step, Bypass]:
    """The packed instructions in loops that are the only readers of some moves."""
    found = {}
    for step in survey.webs.steps():
        if "PackedFP32" in step.desc.flags and survey.weight(step) > 1 and survey.is_pure(step):
            slots = (slot for at in step.accesses if at.reads for slot in slots_of(at))
            bypass = {slot: moved for slot in slots if (moved := _moved(slot, step, survey))}
            movers = [mover for mover, _ in bypass.values()]
            if any(movers.count(mover) == mover.accesses[0].width for mover in movers):
                found[step] = bypass
    return found


def unshuffle(shuffled: dict[Step, Bypass], edits: Edits) -> int:
    """Returns how many instructions were split."""
    target = edits.survey.target
    bypassed: Bypass = {}
    count = 0
    for step, bypass in shuffled.items():
        split = split_packed(edits.virtual(step), edits.code.function, target)
        if isinstance(split, str):
            continue
        sources = {
            _key(edits.operand(slot)): edits.operand(moved[1]) for slot, moved in bypass.items()
        }
        edits.instead[step] = [_reading(half, sources) for half in (split.first, split.second)]
        bypassed |= bypass
        count += 1
    for mover in dict.fromkeys(mover for mover, _ in bypassed.values()):
        edits.instead[mover] = [
            move(mover.instr, edits.operand(slot), edits.operand(source), VGPR, target)
            for slot, source in _transfers(mover).items()
            if slot not in bypassed
        ]
    return count


def _key(register: Reg) -> tuple[str, str]:
    return register.name, register.subreg


def _reading(half: MachineInstr, sources: dict[tuple[str, str], Reg]) -> MachineInstr:
    half.operands = tuple(
        sources.get(_key(operand), operand) if type(operand) is Reg and operand.is_use else operand
        for operand in half.operands
    )
    return half


def _moved(slot: Slot, reader: Step, survey: Survey) -> tuple[Step, Slot] | None:
    accesses = survey.webs.webs[slot[0]].accesses
    touching = [step for step, access in accesses if slot[1] in access.used]
    mover, start = touching[0], survey.stretch_at(reader.time).start
    if mover.instr.opcode not in _MOVES or any(step is not reader for step in touching[1:]):
        return None
    is_full = survey.webs.exec.partial.isdisjoint((mover.time, reader.time))
    if not (start < mover.time < reader.time and is_full and survey.is_pure(mover)):
        return None
    source = _transfers(mover).get(slot)
    if source is None or slot[0] not in survey.names or source[0] not in survey.names:
        return None
    is_stale = any(mover.time <= writer.time <= reader.time for writer in survey.writers(source))
    is_chained = any(writer.instr.opcode in _MOVES for writer in survey.writers(source))
    return None if is_stale or is_chained else (mover, source)


def _transfers(mover: Step) -> dict[Slot, Slot]:
    """What a move copies, if that is from VGPRs to the VGPRs of another web."""
    result, *sources = mover.accesses
    if len(sources) != result.width or any(
        at.bank != VGPR or at.web == result.web for at in sources
    ):
        return {}
    return {slot: (at.web, at.used[0]) for slot, at in zip(slots_of(result), sources, strict=True)}
