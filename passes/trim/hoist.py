"""Compute before a loop what is the same in each of its iterations.

llc recomputes cheap values inside loops to save registers, whether or not the launch's occupancy
leaves any free. A part of the free registers is spent here, and the rest is left to the scheduler.
"""

from dataclasses import dataclass, field

from mirtools.analysis.loops import Loop
from mirtools.mir import MachineFunction, MachineInstr, Reg
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.registers.accesses import Step
from mirtools.passes.registers.operands import SGPR
from mirtools.passes.registers.pressure import Pressure
from mirtools.passes.stage import Stage
from mirtools.passes.trim.edits import Edits
from mirtools.passes.trim.sums import Sum, find_sums, rewrite_sum
from mirtools.passes.trim.survey import Slot, Survey, has_loop_with, slots_of
from mirtools.target.footprint import EXEC, NUMBERED_REGISTERS, SCC, Footprint

_SPARE_SGPRS = 4  # tuples do not pack perfectly
_SCALAR_SHARE = 0.75


@dataclass(frozen=True)
class HoistInvariants(Pass):
    """Move arithmetic that is the same in every iteration in front of its loop."""

    name = "amdgpu-hoist-invariants"
    stage = Stage.POST_RA

    share: float = option(0.25, "the share of a loop's free vector registers that may be spent")
    sums: bool = option(True, "regroup integer sums, so that their invariant terms are added once")

    def run(self, function: MachineFunction, context: Context) -> None:
        if not has_loop_with(function, lambda instr: True):
            return
        survey = Survey(function, context.target)
        outer = {loop.parent for loop in survey.loops}
        loops = [loop for loop in survey.loops if loop not in outer]
        for scale in (1.0, 0.0):
            plans = [_Planner(survey, loop).plan(self, scale) for loop in loops]
            if not any(plan.hoisted or plan.sums for plan in plans):
                break
            edits = Edits(survey)
            for plan in plans:
                plan.apply(edits)
            if edits.commit(function):
                break
            plans = [_Plan(plan.loop, reason="the registers do not fit") for plan in plans]
        for plan in plans:
            subject = f"the loop at bb.{plan.loop.header}"
            if saved := len(plan.hoisted) + sum(total.saving for total in plan.sums):
                context.applied(None, f"{subject} has {saved} instructions fewer")
            if plan.reason:
                context.missed(None, f"{subject}: {plan.reason}")


@dataclass
class _Plan:
    loop: Loop
    entry: int = -1  # the block before the loop
    hoisted: list[Step] = field(default_factory=list)
    sums: list[Sum] = field(default_factory=list)
    reason: str = ""

    def apply(self, edits: Edits) -> None:
        before: list[MachineInstr] = edits.appended.setdefault(self.entry, [])
        for step in self.hoisted:
            edits.instead[step] = []
            before.append(edits.virtual(step))
        made: dict[object, Reg] = {}
        for total in self.sums:
            before += rewrite_sum(total, edits, made)


class _Planner:
    def __init__(self, survey: Survey, loop: Loop) -> None:
        self._survey, self._loop, webs = survey, loop, survey.webs
        blocks = set(loop.blocks)
        self._entries = [at for at in webs.flow.predecessors[loop.header] if at not in blocks]
        self._stretches = [webs.stretches[at] for at in webs.flow.order if at in blocks]
        self._steps = [step for stretch in self._stretches for step in stretch.steps]
        self._writes: dict[Slot, int] = {}  # how many of them remain in the loop
        self._special = 0  # what it writes of VCC, EXEC and their kin
        for step in self._steps:
            self._special |= Footprint.of(step.instr).writes & ~NUMBERED_REGISTERS
            for slot in (slot for at in step.accesses if at.writes for slot in slots_of(at)):
                self._writes[slot] = self._writes.get(slot, 0) + 1

    def plan(self, options: HoistInvariants, scale: float) -> _Plan:
        """With a `scale` of 0, only what takes no further register."""
        webs = self._survey.webs
        if len(self._entries) != 1:
            return _Plan(self._loop, reason="it has more than one way in")
        plan = _Plan(self._loop, self._entries[0])
        branches = self._branches(plan.entry)
        is_opaque = any(step.demands.keeps_names or step.desc.is_unknown for step in self._steps)
        if is_opaque or any(step.instr.defs() for step in branches):
            return plan
        shares = options.share * scale, _SCALAR_SHARE * scale
        room = [int(share * self._free(bool(kind))) for kind, share in enumerate(shares)]
        occupied = {(web, register) for register, web in webs.live_out(plan.entry).items()}
        occupied.update(slot for step in branches for at in step.accesses for slot in slots_of(at))
        for step in self._steps:
            results = [at for at in step.accesses if at.writes]
            slots = [slot for at in results for slot in slots_of(at)]
            if not (slots and self._is_invariant(step, plan.entry) and occupied.isdisjoint(slots)):
                continue
            if any(self._writes[slot] > 1 or webs.webs[slot[0]].is_pinned for slot in slots):
                continue
            left = room.copy()
            for access in results:
                left[access.bank == SGPR] -= access.width
            for web, _ in self._last_reads(step):
                left[webs.webs[web].bank == SGPR] += 1
            if min(left) < 0:
                plan.reason = "too few registers are free to hoist all that is invariant"
                continue
            room = left
            plan.hoisted.append(step)
            self._writes.update(dict.fromkeys(slots, 0))
        if options.sums:
            self._plan_sums(plan, room[0])
        return plan

    def _plan_sums(self, plan: _Plan, room: int) -> None:
        hoisted = set(plan.hoisted)
        for stretch in self._stretches:
            steps = [
                s for s in stretch.steps if s not in hoisted and self._keeps_exec(s, plan.entry)
            ]
            sums = find_sums(self._survey, steps, lambda slot: not self._writes.get(slot))
            # A sum nearly always frees the register of one of its terms.
            plan.sums += sums[: max(2 * room + 2 - len(plan.sums), 0)]

    def _free(self, is_scalar: bool) -> int:
        held, budget = Pressure.of_file(self._survey.webs, is_scalar).held, self._survey.budget
        peak = max(max(held[stretch.start : stretch.stop]) for stretch in self._stretches)
        limit = budget.sgprs - _SPARE_SGPRS if is_scalar else budget.vgprs + budget.agprs
        return max(limit - peak, 0)

    def _is_invariant(self, step: Step, entry: int) -> bool:
        sources = (slot for at in step.accesses if at.reads for slot in slots_of(at))
        if any(map(self._writes.get, sources)) or not self._survey.is_pure(step):
            return False
        reads, writes = (part & ~NUMBERED_REGISTERS for part in Footprint.of(step.instr))
        if reads & self._special & ~EXEC or writes & ~SCC:
            return False
        # A saved mask stays beside its branch, where the assigner and the checker can follow it.
        if reads & EXEC and ("SALU" in step.desc.flags or not self._keeps_exec(step, entry)):
            return False
        if not writes:
            return True
        block, start, _, steps = self._survey.stretch_at(step.time)
        is_used = self._needs_scc(block.number, steps[step.time - start :])
        return not is_used and not self._needs_scc(entry, self._branches(entry))

    def _keeps_exec(self, step: Step, entry: int) -> bool:
        """Whether it runs with the lanes that enter the loop."""
        facts, header = self._survey.webs.exec, self._stretches[0]
        is_full = step.time not in facts.partial and header.start + 1 not in facts.partial
        return is_full or not self._special & EXEC

    def _needs_scc(self, block: int, steps: list[Step]) -> bool:
        """Whether SCC is live before the last steps of a block."""
        webs = self._survey.webs
        pending, seen = [(block, steps)], set()
        while pending:
            number, steps = pending.pop()
            footprints = (Footprint.of(step.instr) for step in steps)
            first = next((item for item in footprints if (item.reads | item.writes) & SCC), None)
            if first and first.reads & SCC:
                return True
            following = (
                [] if first else [at for at in webs.flow.successors[number] if at not in seen]
            )
            seen.update(following)
            pending += ((at, webs.stretches[at].steps) for at in following)
        return False

    def _branches(self, block: int) -> list[Step]:
        steps = self._survey.webs.stretches[block].steps
        return [step for step in steps[-4:] if "Terminator" in step.desc.flags]

    def _last_reads(self, step: Step) -> set[Slot]:
        """The sources that need no register in the loop once this step has left it."""
        start = self._stretches[0].start
        return {
            slot
            for access in step.accesses
            if access.reads and self._loop.parent is None
            if all(
                other is step or other.time < start or at.writes
                for other, at in self._survey.webs.webs[access.web].accesses
            )
            for slot in slots_of(access)
        }
