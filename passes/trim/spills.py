"""Take spills out of loops: recompute the value, or keep it in a register that is free.

llc spills to stay within the registers of the occupancy that the attributes ask for. It does not
know the LDS that a launch adds, which often allows fewer waves, and so more registers for each.
"""

from dataclasses import dataclass

from mirtools.mir import MachineFunction, Reg
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.registers.operands import SGPR, VGPR
from mirtools.passes.registers.pressure import Pressure
from mirtools.passes.registers.webs import Piece
from mirtools.passes.stage import Stage
from mirtools.passes.trim.copies import CoalesceCopies
from mirtools.passes.trim.edits import Edits, move
from mirtools.passes.trim.recompute import recompute
from mirtools.passes.trim.slots import Area, find_areas, is_transfer
from mirtools.passes.trim.survey import Survey, has_loop_with

_SPARES = (0, 8)  # registers that are left free, in each attempt, as tuples do not pack perfectly


@dataclass(frozen=True)
class PromoteSpills(Pass):
    """Keep spilled values in registers that the real occupancy leaves free, or recompute them."""

    name = "amdgpu-promote-spills"
    stage = Stage.POST_RA

    recompute: bool = option(True, "compute a value again if three instructions are enough")

    def run(self, function: MachineFunction, context: Context) -> None:
        if not has_loop_with(function, is_transfer):
            return
        survey = Survey(function, context.target, everywhere=True)
        areas = sorted(find_areas(survey), key=lambda area: -_heat(area, survey))
        hot = [area for area in areas if _heat(area, survey) > 1]
        if not hot:
            return
        for spare in _SPARES:
            edits = Edits(survey)
            recomputed = recompute(hot, edits) if self.recompute else []
            others = [area for area in areas if area[0].step not in edits.instead]
            kept = _keep_in_registers(others, edits, spare)
            if not (recomputed or kept):
                break
            if edits.commit(function):
                left = sum(area[0].step not in edits.instead for area in hot)
                message = (
                    f"{len(kept)} spill slots are now registers, {len(recomputed)} are recomputed"
                )
                context.applied(None, f"{message}, and {left} are still used in loops")
                CoalesceCopies().run(function, context)
                return
        context.missed(None, f"no register is free for the {len(hot)} spill slots that loops use")


def _heat(area: Area, survey: Survey) -> int:
    return max(survey.weight(item.step) for item in area)


def _keep_in_registers(areas: list[Area], edits: Edits, spare: int) -> list[Area]:
    """Those that fit, in their order. Areas that no loop uses go only if all others do."""
    if not areas:
        return []
    survey, budget = edits.survey, edits.survey.budget
    names = [{register.name for register in _replace(area, edits)} for area in areas]
    webs = edits.code.webs(edits.edited())
    owners = {webs.locator.origins[name]: at for at, own in enumerate(names) for name in own}
    pieces: list[list[Piece]] = [[] for _ in areas]
    for web in webs.webs:
        if web.first in owners:
            pieces[owners[web.first]] += web.pieces
    pressures = (
        Pressure(webs, lambda web: web.bank != SGPR and web.first not in owners),
        Pressure(webs, lambda web: web.bank == SGPR and web.first not in owners),
    )
    limits = budget.vgprs + budget.agprs - spare, budget.sgprs - spare
    kept = []
    for area, held in zip(areas, pieces, strict=True):
        kind = area[0].data.bank == SGPR
        pressures[kind].add(held)
        if pressures[kind].peak(held)[0] <= limits[kind]:
            kept.append(area)
        else:
            pressures[kind].add(held, -1)
    if len(kept) < len(areas):
        kept = [area for area in kept if _heat(area, survey) > 1]
    staying = {area[0].step for area in kept}
    for item in (item for area in areas if area[0].step not in staying for item in area):
        del edits.instead[item.step]
    return kept


def _replace(area: Area, edits: Edits) -> list[Reg]:
    """Turn the transfers of an area into moves, and return its new registers."""
    bank = SGPR if area[0].data.bank == SGPR else VGPR
    registers: dict[int, Reg] = {}
    for step, data, first in area:
        code = edits.instead[step] = []
        for dword, register in enumerate(data.used, first):
            own = registers.get(dword) or registers.setdefault(dword, edits.code.new(bank))
            other = edits.operand((data.web, register))
            result, source = (other, own) if data.writes else (own, other)
            code.append(move(step.instr, result, source, bank, edits.survey.target))
    return list(registers.values())
