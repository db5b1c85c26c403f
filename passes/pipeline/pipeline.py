"""The pass `amdgpu-pipeline-loops`.

An iteration starts with a barrier, loads and LDS reads, while the matrix unit has nothing to do,
and ends with matrix work alone. No order within the iteration mends that. Moving the last matrix
work across the back edge does, and needs no alias knowledge and no load that the original lacks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.analysis.cycles.clocks import Clocks, loop_clocks
from mirtools.analysis.cycles.encode import Encoder
from mirtools.analysis.cycles.engine import Conditions
from mirtools.analysis.cycles.launch import Launch
from mirtools.analysis.cycles.paths import is_staggered, loop_bodies
from mirtools.analysis.loops import Loop
from mirtools.mir import MachineFunction, MachineInstr
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.coexec import CoexecScheduler
from mirtools.passes.coexec.refine import schedule_loop
from mirtools.passes.lower.marks import PHASE_OPCODES
from mirtools.passes.pipeline.reshape import has_plain_branches, rotate
from mirtools.passes.pipeline.tail import Tails, is_vector_copy
from mirtools.passes.registers import VirtualCode
from mirtools.passes.stage import Stage
from mirtools.passes.trim import CoalesceCopies
from mirtools.target import Target

_NOT_COPIED = ("INLINEASM", "EH_LABEL", "S_GETPC", "S_GET_PC")
_STUCK = "nothing at its end can move, or fits the registers once it has"
_COPY_SHARE = 0.05  # of its instructions, which a loop must lose to be worth twice the size


class _Version(NamedTuple):
    """A function with one loop reshaped, which now holds this many of the original's iterations."""

    function: MachineFunction
    description: str
    iterations: int = 1


@dataclass(frozen=True)
class PipelineLoops(Pass):
    """Overlap the end of each iteration with the next one's barrier and loads."""

    name = "amdgpu-pipeline-loops"
    stage = Stage.POST_RA
    needs_final_order = True

    unroll: bool = option(True, "unroll a loop by two where that saves copies")
    min_gain: float = option(2.0, "the percent of its modelled clocks that a loop must gain")
    force: bool = option(False, "reshape each loop that can be, whatever the model says")
    effort: float = option(1.0, "how long to search for the order of a changed loop")
    keep_phases: bool = option(True, "leave loops with scheduling barriers or s_setprio alone")

    def run(self, function: MachineFunction, context: Context) -> None:
        loops = Analyses.of(function, context.target).loops
        outer = {loop.parent for loop in loops}
        for loop in [loop for loop in loops if loop not in outer]:
            if reason := self._obstacle(loop, function, context) or self._improve(loop, context):
                context.missed(None, f"the loop at bb.{loop.header}: {reason}")

    def _obstacle(self, loop: Loop, function: MachineFunction, context: Context) -> str:
        code = _code_of(loop, function)
        descs = [context.target.desc(instr) for instr in code]
        if not any(desc.is_matrix for desc in descs):
            return "it has no matrix work"
        if self.keep_phases and any(desc.name in PHASE_OPCODES for desc in descs):
            return "scheduling barriers, s_setprio or unexplained nops divide it into phases"
        for desc in descs:
            if desc.is_unknown or "Call" in desc.flags or desc.name.startswith(_NOT_COPIED):
                return f"its {desc.name} cannot be copied into a prologue"
        if not has_plain_branches(loop, function, context.target):
            return "it is not a loop of direct branches with one way back"
        return ""

    def _improve(self, loop: Loop, context: Context) -> str:
        """Why the loop stays as it is, or ''."""
        function, target = context.function, context.target
        launch = Launch.of(Analyses.of(function, target))
        best = before = _clocks(function, loop, target, launch)
        chosen, reason = None, f"it is within {self.min_gain:g}% of what its busiest unit allows"
        wanted = 1 - self.min_gain / 100
        for make in (self._half_sunk, self._all_sunk, self._unrolled):
            is_near_limit = best.limit > wanted * best.usual and not self.force
            # Sinking everything seldom pays where sinking a part did not.
            if make != self._unrolled and (
                is_near_limit or (make == self._all_sunk and not chosen)
            ):
                continue
            if (version := make(loop, context)) is None:
                reason = _STUCK if make == self._half_sunk else reason
                continue
            options = CoexecScheduler(effort=self.effort)
            schedule_loop(version.function, loop.header, target, options, launch=launch)
            whole = _clocks(version.function, loop, target, launch)
            after = Clocks(*(clocks // version.iterations for clocks in whole))
            is_forced = self.force and (chosen is None or version.iterations > 1)
            if is_forced or (after.usual <= wanted * before.usual and after.ratio_to(best) < 1):
                chosen, best = version, after
            elif after.usual <= wanted * before.usual:
                reason = f"{version.description}, it is slower at twice the memory latency"
            else:
                reason = f"{version.description}, it takes {after.usual} modelled clocks"
                reason += f" against {before.usual}"
        if chosen is None:
            return reason
        function.blocks = chosen.function.blocks
        gain = f"modelled clocks go from {before.usual} to {best.usual}"
        context.applied(None, f"the loop at bb.{loop.header}: {chosen.description}, {gain}")
        return ""

    def _half_sunk(self, loop: Loop, context: Context) -> _Version | None:
        return _sunk(loop, context, 0.5) or _sunk(loop, context, 0.25)

    def _all_sunk(self, loop: Loop, context: Context) -> _Version | None:
        return _sunk(loop, context, 1.0)

    def _unrolled(self, loop: Loop, context: Context) -> _Version | None:
        """With two iterations, a value and its successor can take turns in two registers."""
        copies = _copies(loop, context.function)
        wanted = _COPY_SHARE * len(_code_of(loop, context.function))
        if not self.unroll or copies < wanted:
            return None
        if (rotated := _rotated(loop, context, Tails.moves, unrolls=True)) is None:
            return None
        function = rotated[0]
        CoalesceCopies().run(function, replace(context, function=function, remarks=[]))
        doubled = Analyses.of(function, context.target).loops.innermost(loop.header)
        is_saving = doubled and copies - _copies(doubled, function) / 2 >= wanted
        return _Version(function, "unrolled by two to save copies", 2) if is_saving else None


def _sunk(loop: Loop, context: Context, share: float) -> _Version | None:
    rotated = _rotated(loop, context, lambda tails: tails.matrix_work(share))
    return rotated and _Version(rotated[0], f"with {rotated[1]} instructions an iteration later")


def _rotated(
    loop: Loop,
    context: Context,
    choose: Callable[[Tails], list[MachineInstr]],
    unrolls: bool = False,
) -> tuple[MachineFunction, int] | None:
    """A copy of the function with the chosen tail moved, and the tail's length."""
    code = VirtualCode(context.function, context.target, loop.blocks)
    latch = code.function.block(loop.latches[0])
    tail = choose(Tails(latch, Analyses.of(code.function, context.target)))
    if not tail:
        return None
    rotate(code.function, context.target, loop, tail, unrolls)
    allocated = code.allocated()
    return (allocated, len(tail)) if allocated else None


def _code_of(loop: Loop, function: MachineFunction) -> list[MachineInstr]:
    return [instr for number in loop.blocks for instr in function.block(number).walk()]


def _copies(loop: Loop, function: MachineFunction) -> int:
    return sum(map(is_vector_copy, _code_of(loop, function)))


def _clocks(function: MachineFunction, loop: Loop, target: Target, launch: Launch) -> Clocks:
    analyses = Analyses.of(function, target)
    [blocks] = (
        item.blocks for item in loop_bodies(analyses) if item.blocks[0].number == loop.header
    )
    conditions = Conditions(launch, is_staggered=is_staggered(analyses, blocks))
    return loop_clocks(Encoder(function, target, final=False), blocks, conditions)
