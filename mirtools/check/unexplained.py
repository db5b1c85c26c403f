"""Find the nops, and the waits for XCNT and the ALU, that no known rule accounts for."""

from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import Final

from mirtools.check.lint.spacing import LookBack
from mirtools.mir import Imm, MachineFunction, MachineInstr
from mirtools.target import Target
from mirtools.target.counters import ALU_WAIT
from mirtools.target.footprint import VECTOR_REGISTERS, Footprint
from mirtools.target.hazards.exposure import Exposure
from mirtools.target.hazards.rule import Slot
from mirtools.target.hazards.traits import Trait
from mirtools.target.issued import IssuedCode

REPLAY_WAIT: Final = "S_WAIT_XCNT"
# A field is named by its bits in `s_wait_alu`, where XCNT has none.
_VA_VDST, _VM_VSRC, _XCNT = 0xF000, 0x1C, 0
_ALU_FIELDS = (_VA_VDST, _VM_VSRC, 0xE00, 0x100, 0x80, 0x2, 0x1)


def field_counts(wait: MachineInstr) -> dict[int, int]:
    """The fields that an `s_wait_alu` or `s_wait_xcnt` waits on."""
    if wait.opcode not in (ALU_WAIT, REPLAY_WAIT):
        return {}
    value = bits.value if type(bits := wait.operands[0]) is Imm else 0
    if wait.opcode == REPLAY_WAIT:
        return {_XCNT: value}
    return {field: value & field for field in _ALU_FIELDS if value & field != field}


def find_unexplained(function: MachineFunction, target: Target) -> dict[Hashable, set[int]]:
    """Each by its line and content, which its copies share; a wait with the fields in question."""
    look = LookBack(IssuedCode(function, target))
    found: dict[Hashable, set[int]] = {}
    for place, block in enumerate(look.blocks):
        for start, stop in _pauses(block):
            pause = [item.instr for item in block[start:stop]]
            nops = [item.instr for item in block[start:stop] if item.is_nop]
            if nops and not _is_needed(look, place, start, stop):
                found |= {(nop.line, nop.content): set() for nop in nops}
            for wait in pause:
                fields = set(field_counts(wait))
                if fields and (fields := fields - _protecting(block[stop : stop + 1])):
                    found[wait.line, wait.content] = fields
    return found


def _pauses(block: list[Exposure]) -> Iterator[tuple[int, int]]:
    start = 0
    for is_idle, members in groupby(block, lambda item: item.is_nop or item.is_bookkeeping):
        stop = start + len(list(members))
        if is_idle:
            yield start, stop
        start = stop


def _is_needed(look: LookBack, place: int, start: int, stop: int) -> bool:
    """Whether some rule would be broken by one slot less."""
    block = look.blocks[place]
    readers = [(place, index) for index in range(start, min(stop + 1, len(block)))]
    if stop == len(block) or "Terminator" in block[stop].desc.flags:
        reach = look.code.target.hardware.hazards.reach
        for other in look.code.successors[place]:
            readers += [(other, index) for index in range(min(len(look.blocks[other]), 2 * reach))]
    if any(next(look.closeness(*reader, spare=1), None) for reader in reversed(readers)):
        return True
    if stop - start > 1 or block[start].fills[Slot.WAIT_STATE] > 1:
        return False
    if block[start].traits & Trait.V_NOP:
        return bool(start and block[start - 1].traits & Trait.PERM_PK16)
    # One wait state parts two runs of accesses that XNACK may replay.
    kind = block[stop].traits & (Trait.VMEM | Trait.SMEM) if stop < len(block) else 0
    return bool(kind and (not start or block[start - 1].traits & kind))


def _protecting(following: list[Exposure]) -> set[int]:
    """The fields that the registers of the next instruction may call for."""
    if not following or "Branch" in following[0].desc.flags:
        return {_VA_VDST, _VM_VSRC, _XCNT}
    desc, (_, writes) = following[0].desc, Footprint.of(following[0].instr)
    is_access = not desc.flags.isdisjoint(("VMEM", "DS", "SMRD", "TENSOR_CNT", "ASYNC_CNT"))
    needs = {_VA_VDST: is_access, _VM_VSRC: writes & VECTOR_REGISTERS, _XCNT: writes}
    return {field for field, is_needed in needs.items() if is_needed}
