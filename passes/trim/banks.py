"""Keep count of the values that need VGPRs, and park others in AGPRs to make room.

Only a wave that has the SIMD to itself gains by AGPRs: with two waves or more, all its registers
can be VGPRs. A parked value is copied at each operand that takes no AGPR, so an accumulator that
only the epilogue reads with the vector ALU is the cheapest to park.
"""

from functools import cached_property

from mirtools.mir import Reg, RegFlag
from mirtools.passes.registers.accesses import Access, Step
from mirtools.passes.registers.exec_mask import reads_across_lanes
from mirtools.passes.registers.operands import AGPR, SGPR, VGPR
from mirtools.passes.registers.pressure import Pressure
from mirtools.passes.registers.webs import Piece
from mirtools.passes.trim.edits import Edits, move
from mirtools.passes.trim.survey import Survey

_SPARE_VGPRS = 6  # tuples do not pack perfectly


class Banks:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._webs = survey, survey.webs.webs
        self._budget = survey.budget.without_agprs(survey.function, survey.target)
        self._joined: set[int] = set()
        self._parked: list[int] = []

    def unite(self, one: list[int], other: list[int], gain: int) -> bool:
        """Whether two groups of webs can lie in one bank, at a cost in copies below `gain`."""
        masks = [self._mask(group) for group in (one, other)]
        if not masks[0] & masks[1] or not set(self._parked).isdisjoint(one + other):
            return False
        if masks[0] != masks[1] and masks[0] & masks[1] == VGPR and self._budget.agprs:
            newcomers = one if masks[0] != VGPR else other
            pieces = [piece for web in newcomers for piece in self._webs[web].pieces]
            if not self._make_room(pieces, set(one + other), gain):
                return False
        self._joined.update(one + other)
        return True

    def park(self, edits: Edits) -> None:
        """Give each operand of a parked web that needs a VGPR one of its own."""
        target = self._survey.target
        for number in self._parked:
            for step, access in self._needing_vgprs(number):
                instr, own = edits.virtual(step), edits.code.new(VGPR, access.width)
                operand = instr.operands[access.place]
                assert type(operand) is Reg
                instr.set_operand(access.place, own.with_flags(operand.flags))
                code = edits.instead.setdefault(step, [instr])
                for register in access.used:
                    part = edits.code.part(own, register - access.first)
                    parked = edits.operand((number, register))
                    if operand.flags & RegFlag.DEF:
                        code.append(move(instr, parked, part, VGPR, target))
                    else:
                        code.insert(0, move(instr, part, parked, VGPR, target))

    def _mask(self, group: list[int]) -> int:
        mask = VGPR | AGPR | SGPR
        for number in group:
            mask &= self._webs[number].banks
        return mask

    def _make_room(self, pieces: list[Piece], spared: set[int], gain: int) -> bool:
        pressure, parked = self._pressure, []
        pressure.add(pieces)
        while (peak := pressure.peak(pieces))[0] > self._budget.vgprs - _SPARE_VGPRS:
            for price, number in self._prices:
                is_taken = number in spared or number in self._joined or number in self._parked
                is_live = any(at.start <= peak[1] < at.end for at in self._webs[number].pieces)
                if price < gain and is_live and not is_taken and number not in parked:
                    parked.append(number)
                    pressure.add(self._webs[number].pieces, -1)
                    break
            else:
                pressure.add(pieces, -1)
                pressure.add(piece for number in parked for piece in self._webs[number].pieces)
                return False
        self._parked += parked
        return True

    @cached_property
    def _pressure(self) -> Pressure:
        return Pressure(self._survey.webs, lambda web: web.banks == VGPR)

    @cached_property
    def _prices(self) -> list[tuple[float, int]]:
        """The long-lived webs that could be parked, with the copies for each of their registers."""
        prices = []
        for number in {
            web: None for live in self._survey.webs.live_in.values() for web in live.values()
        }:
            web = self._webs[number]
            if web.banks == VGPR and not web.is_pinned and web.width in (1, 2, 4, 8, 16, 32):
                needing = self._needing_vgprs(number)
                if all(self._can_copy(step, access) for step, access in needing):
                    copies = sum(self._survey.weight(step) * at.width for step, at in needing)
                    prices.append((copies / web.width, number))
        return sorted(prices)

    def _needing_vgprs(self, number: int) -> list[tuple[Step, Access]]:
        """An MFMA whose result is not its addend ties their banks, so it counts too."""
        return [
            (step, access)
            for step, access in self._webs[number].accesses
            if not access.banks & AGPR
            or any(
                access.place in places and other.place in places and other.web != number
                for places in [step.demands.accumulator or ()]
                for other in step.accesses
            )
        ]

    def _can_copy(self, step: Step, access: Access) -> bool:
        is_tied = access.partner or any(other.partner is access for other in step.accesses)
        is_whole = access.reads or access.replaces
        is_partial = step.time in self._survey.webs.exec.partial and reads_across_lanes(step.desc)
        is_plain = access.place < len(step.desc.operands) and access.halves.bit_count() > 1
        return is_plain and is_whole and not (is_tied or is_partial) and self._survey.is_free(step)
