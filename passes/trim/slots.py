"""Find where a kernel keeps its spilled values: in scratch memory, or in the lanes of a VGPR."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mirtools.mir import MachineInstr
from mirtools.passes.registers.accesses import Access, Step
from mirtools.passes.trim.survey import Survey
from mirtools.target.kernel import Kernel

_AT_CONSTANT_ADDRESS = re.compile(r"SCRATCH_(LOAD|STORE)_DWORD(X[234])?_ST$")
_APERTURES = ("$src_private", "$src_flat_scratch")
_LANE_MOVES = ("V_WRITELANE_B32", "V_READLANE_B32")


class Transfer(NamedTuple):
    """A spill or a reload of the registers of `data`, from the dword `first` of an area on."""

    step: Step
    data: Access
    first: int

    @property
    def is_reload(self) -> bool:
        return self.data.writes


Area = list[Transfer]  # all that touch some dwords, and no others


def is_transfer(instr: MachineInstr) -> bool:
    return instr.opcode in _LANE_MOVES or _AT_CONSTANT_ADDRESS.match(instr.opcode) is not None


def find_areas(survey: Survey) -> list[Area]:
    areas = [*_scratch_areas(survey), *_lane_areas(survey)]
    return [area for area in areas if all(survey.is_free(item.step) for item in area)]


def _scratch_areas(survey: Survey) -> list[Area]:
    """None if anything could reach scratch memory through an address that it computes."""
    transfers = []
    for step in survey.webs.steps():
        instr, desc = step.instr, step.desc
        offset = desc.imm(instr, "offset") if _AT_CONSTANT_ADDRESS.match(desc.name) else None
        if offset is not None and offset % 4 == 0 and len(step.accesses) == 1:
            transfers.append(Transfer(step, step.accesses[0], offset // 4))
        elif desc.name.startswith(("SCRATCH_", "INLINEASM")) or desc.flags & {"Unknown", "Call"}:
            return []
        if any(operand.name.startswith(_APERTURES) for operand in instr.uses()):
            return []
    if not Kernel.of(survey.function, survey.target).is_entry_point:
        return []
    areas: list[Area] = []
    stop = -1 << 30
    for transfer in sorted(transfers, key=lambda transfer: transfer.first):
        if transfer.first >= stop:
            areas.append([])
        areas[-1].append(transfer)
        stop = max(stop, transfer.first + transfer.data.width)
    return areas


def _lane_areas(survey: Survey) -> Iterator[Area]:
    """Each lane of a VGPR that nothing uses but moves of SGPRs to and from constant lanes."""
    for web in survey.webs.webs:
        if web.accesses[0][0].desc.name != _LANE_MOVES[0]:
            continue
        lanes: dict[int, Area] = {}
        for step in dict.fromkeys(step for step, _ in web.accesses):
            data = [at for at in step.accesses if survey.webs.webs[at.web] is not web]
            lane = step.desc.imm(step.instr, "src1") if step.desc.name in _LANE_MOVES else None
            if lane is None or len(data) != 1:
                break
            lanes.setdefault(lane % survey.target.wave_size, []).append(Transfer(step, data[0], 0))
        else:
            yield from (area for area in lanes.values() if not area[0].is_reload)
