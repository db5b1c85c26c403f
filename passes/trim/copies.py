"""Remove the copies in loops, by giving both sides of each the same register.

llc chooses between VGPR and AGPR for whole classes of values, and splits lives where its greedy
allocator runs short. Afterwards all lives are known, and most copies turn out to be needless. Two
values may share a register unless one is written while the other lives on with another content.
"""

from bisect import bisect
from dataclasses import dataclass
from typing import NamedTuple

from mirtools.mir import Imm, MachineFunction, MachineInstr, Reg
from mirtools.passes.base import Context, Pass
from mirtools.passes.registers.accesses import Access, Step
from mirtools.passes.registers.operands import SGPR, VECTOR_MOVES
from mirtools.passes.registers.virtual import Join, VirtualNames
from mirtools.passes.stage import Stage
from mirtools.passes.trim.banks import Banks
from mirtools.passes.trim.edits import Edits
from mirtools.passes.trim.survey import Slot, Survey, has_loop_with

_MOVES = VECTOR_MOVES | {"V_MOV_B64_e32", "S_MOV_B32", "S_MOV_B64"}
_SHARES = (1, 2, 4)  # of the copies, where fewer are tried because the registers did not fit


class Copy(NamedTuple):
    step: Step
    result: Access
    source: Access


@dataclass(frozen=True)
class CoalesceCopies(Pass):
    """Remove copies from loops, choosing between AGPR and VGPR for each value."""

    name = "amdgpu-coalesce-copies"
    stage = Stage.POST_RA

    def run(self, function: MachineFunction, context: Context) -> None:
        if not has_loop_with(function, _is_move):
            return
        survey = Survey(function, context.target)
        copies = sorted(_find_copies(survey), key=lambda copy: -survey.weight(copy.step))
        hot = [copy for copy in copies if survey.weight(copy.step) > 1]
        for share in _SHARES:
            groups = _Groups(survey, copies)
            reasons = {copy.step: groups.join(copy) for copy in hot[: len(hot) // share]}
            if not groups.joins:
                break
            for copy in copies[len(hot) :]:
                if groups.has_grown(copy.result.web) or groups.has_grown(copy.source.web):
                    groups.join(copy)
            edits = Edits(survey, groups.joins)
            edits.instead = {copy.step: [] for copy in copies if groups.is_idle(copy)}
            groups.banks.park(edits)
            if edits.commit(function):
                gone = sum(copy.step in edits.instead for copy in hot)
                context.applied(None, f"{gone} of the {len(hot)} copies in loops are gone")
                break
            reasons = dict.fromkeys(reasons, "the registers do not fit without it")
        for step, reason in reasons.items():
            if reason:
                context.missed(step.instr, reason)


def _is_move(instr: MachineInstr) -> bool:
    """Triton adds the address of its LDS, which turns out to be 0."""
    if instr.opcode == "V_ADD_U32_e32":
        return instr.operands[1] == Imm(0)
    return instr.opcode in _MOVES and type(instr.operands[1]) is Reg


def _find_copies(survey: Survey) -> list[Copy]:
    """A move under a partial EXEC merges two values, and is no copy."""
    copies = []
    for step in survey.webs.steps():
        if _is_move(step.instr) and len(step.accesses) == 2 and survey.is_pure(step):
            result, source = step.accesses
            is_whole = result.bank == SGPR or step.time not in survey.webs.exec.partial
            is_indexed = any(operand.name == "$m0" for operand in step.instr.uses())
            if is_whole and not is_indexed and (result.bank == SGPR) == (source.bank == SGPR):
                copies.append(Copy(step, result, source))
    return copies


class _Groups:
    """Webs that share registers. Each group lies within the registers of its widest, the leader."""

    def __init__(self, survey: Survey, copies: list[Copy]) -> None:
        self._survey, self._webs = survey, survey.webs.webs
        self._copies = {copy.step.time: copy for copy in copies}
        self._members: dict[int, list[int]] = {}
        self._writes: dict[Slot, list[int]] = {}
        self.joins: dict[int, Join] = {}
        self.banks = Banks(survey)

    def has_grown(self, web: int) -> bool:
        return web in self.joins or web in self._members

    def is_idle(self, copy: Copy) -> bool:
        return self._place(copy.result) == self._place(copy.source)

    def join(self, copy: Copy) -> str:
        """Give both sides the same register and return '', or else the reason not to."""
        (leader, register), (other, theirs) = sorted(
            map(self._place, copy[1:]), key=lambda slot: -self._webs[slot[0]].width
        )
        if leader == other:
            return "" if register == theirs else "it moves a value within one tuple"
        distance, wide, narrow = register - theirs, self._webs[leader], self._webs[other]
        if wide.is_pinned or narrow.is_pinned:
            return "one side has a fixed register"
        is_inside = wide.first <= narrow.first + distance <= wide.stop - narrow.width
        if not is_inside or distance % narrow.stride or narrow.stride > wide.stride:
            return "the tuples on its two sides do not line up"
        staying, moving = (self._members.get(web, [web]) for web in (leader, other))
        joins = {web: Join(leader, self._join_of(web).distance + distance) for web in moving}
        if any(self._clash(web, join.distance, staying) for web, join in joins.items()):
            return "both sides are live at once, with different values"
        names = VirtualNames(self._survey.webs, [leader], joins)
        if leader not in names or not all(map(names.can_name, moving)):
            return "the tuples on its two sides do not line up"
        if not self.banks.unite(staying, moving, self._survey.weight(copy.step)):
            return "the VGPRs have no room for the value"
        self.joins |= joins
        self._members[leader] = staying + self._members.pop(other, moving)
        return ""

    def _join_of(self, web: int) -> Join:
        return self.joins.get(web, Join(web, 0))

    def _place(self, access: Access) -> Slot:
        leader, distance = self._join_of(access.web)
        return leader, access.first + distance

    def _clash(self, web: int, distance: int, others: list[int]) -> bool:
        for register in range(self._webs[web].first, self._webs[web].stop):
            for other in others:
                theirs = register + distance - self._join_of(other).distance
                if self._webs[other].first <= theirs < self._webs[other].stop:
                    one, two = (web, register), (other, theirs)
                    if self._overwrites(one, two) or self._overwrites(two, one):
                        return True
        return False

    def _overwrites(self, slot: Slot, other: Slot) -> bool:
        return any(
            self._survey.is_live(other, time)
            and self._content(slot, time) != self._content(other, time)
            for time in self._times(slot)
        )

    def _times(self, slot: Slot) -> list[int]:
        if slot not in self._writes:
            self._writes[slot] = [step.time for step in self._survey.writers(slot)]
        return self._writes[slot]

    def _content(self, slot: Slot, time: int) -> tuple[Slot, int]:
        """Where and when the value that a slot has after `time` arose in its block, or entered."""
        start = self._survey.stretch_at(time).start
        while True:
            times = self._times(slot)
            place = bisect(times, time)
            written = max(times[place - 1], start) if place else start
            if (copy := self._copies.get(written)) is None:
                return slot, written
            slot = copy.source.web, copy.source.first + slot[1] - copy.result.first
            time = written - 1
