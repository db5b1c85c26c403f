"""Compute a spilled value again where it is reloaded, from values that are still at hand."""

from mirtools.mir import MachineInstr, Reg
from mirtools.passes.registers.accesses import Step
from mirtools.passes.registers.operands import SGPR, VGPR
from mirtools.passes.trim.edits import Edits, plain
from mirtools.passes.trim.slots import Area, Transfer
from mirtools.passes.trim.survey import Slot
from mirtools.target.footprint import EXEC, NUMBERED_REGISTERS, Footprint

_MOST_INSTRUCTIONS = 3  # for each reload
_REACH = 16  # instructions for which a recomputed value is kept, to compute the next from


def recompute(areas: list[Area], edits: Edits) -> list[Area]:
    """Take some of the areas out of the code, and return those."""
    recomputer = _Recomputer(edits)
    done = []
    for area in sorted(areas, key=lambda area: max(item.step.time for item in area)):
        spills = [item for item in area if not item.is_reload]
        if len(spills) != 1 or any(item.data.width > 1 or item.data.bank == SGPR for item in area):
            continue
        slot = spills[0].data.web, spills[0].data.first
        if not recomputer.runs_once(spills[0].step):
            continue
        codes = {item: recomputer.code_for(slot, item) for item in area if item.is_reload}
        if all(codes.values()):
            edits.instead[spills[0].step] = []
            for item, code in codes.items():
                edits.instead[item.step] = code
                recomputer.remember(slot, item)
            done.append(area)
    return done


class _Recomputer:
    def __init__(self, edits: Edits) -> None:
        self._edits, self._survey = edits, edits.survey
        webs = edits.survey.webs
        self._recent: dict[Slot, list[tuple[int, Reg]]] = {}
        # Irreducible cycles count too, so take all that a branch upwards spans.
        self._cycles = [
            range(webs.stretches[successor].start, stretch.stop)
            for stretch in webs.timeline
            for successor in webs.flow.successors[stretch.block.number]
        ]

    def runs_once(self, step: Step) -> bool:
        """At most once, and in all lanes."""
        is_repeated = any(step.time in cycle for cycle in self._cycles)
        return not is_repeated and step.time not in self._survey.webs.exec.partial

    def code_for(self, slot: Slot, reload: Transfer) -> list[MachineInstr]:
        code: list[MachineInstr] = []
        result = self._edits.virtual(reload.step).defs()[0]
        is_found = self._compute(slot, reload.step, code, result, _MOST_INSTRUCTIONS)
        return code if is_found and len(code) <= _MOST_INSTRUCTIONS else []

    def remember(self, slot: Slot, reload: Transfer) -> None:
        own, survey = (reload.data.web, reload.data.first), self._survey
        is_full = reload.step.time not in survey.webs.exec.partial
        if is_full and own[0] in survey.names and len(survey.writers(own)) == 1:
            result = self._edits.virtual(reload.step).defs()[0]
            self._recent.setdefault(slot, []).append((reload.step.time, result))

    def _is_constant(self, slot: Slot) -> bool:
        """Whether it only ever has one value."""
        writers = self._survey.writers(slot)
        is_pinned = self._survey.webs.webs[slot[0]].is_pinned
        return not writers or (len(writers) == 1 and not is_pinned and self.runs_once(writers[0]))

    def _compute(
        self, slot: Slot, at: Step, code: list[MachineInstr], result: Reg, depth: int
    ) -> bool:
        writers = self._survey.writers(slot)
        if not (depth and writers and self._is_constant(slot) and self._is_cheap(writers[0])):
            return False
        instr = self._edits.virtual(writers[0]).clone()
        for access in writers[0].accesses:
            operand = instr.operands[access.place]
            assert type(operand) is Reg
            source = access.web, access.first
            if access.writes:
                operand = plain(result).with_flags(operand.flags)
            elif not self._is_constant(source):
                return False
            elif not self._is_at_hand(source, at):
                start = max(at.time - _REACH, self._survey.stretch_at(at.time).start)
                recent = (
                    found for time, found in self._recent.get(source, ()) if start < time < at.time
                )
                if found := next(recent, None):
                    operand = plain(found)
                elif not self._compute(
                    source, at, code, operand := self._edits.code.new(VGPR), depth - 1
                ):
                    return False
            instr.set_operand(access.place, operand)
        code.append(instr)
        return True

    def _is_at_hand(self, slot: Slot, at: Step) -> bool:
        """An SGPR is kept alive for this; a VGPR would only take the spilled value's place."""
        survey = self._survey
        can_stay = survey.webs.webs[slot[0]].bank == SGPR and slot[0] in survey.names
        return can_stay or survey.is_live(slot, at.time - 1)

    def _is_cheap(self, step: Step) -> bool:
        reads, writes = (part & ~NUMBERED_REGISTERS for part in Footprint.of(step.instr))
        results = [access.bank for access in step.accesses if access.writes]
        if results != [VGPR] or writes or reads & ~EXEC or step.demands.ties:
            return False
        is_plain = all(
            access.width == 1 and access.halves.bit_count() == 2 for access in step.accesses
        )
        return is_plain and self._survey.is_pure(step)
