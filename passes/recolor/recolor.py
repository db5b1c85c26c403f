"""Reassign allocated VGPRs so that gfx1250 needs fewer `s_set_vgpr_msb`.

An operand names only the low 8 bits of its register; the group of 256 comes from a mode, and each
change of mode is an instruction. llc's allocator does not know this. PR #216909 gives it hints;
this pass works after it instead, where the order of instructions and the spills are known. It
starts from llc's assignment, moves no instruction and adds none, so it can always decline.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mirtools.analysis import Analyses
from mirtools.analysis.cycles import LoopTiming, model_function
from mirtools.mir import MachineFunction
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.recolor.kernels.tables import NONE
from mirtools.passes.recolor.prices import block_prices
from mirtools.passes.recolor.problem import build_problem
from mirtools.passes.recolor.search import Searcher, Switches
from mirtools.passes.registers import Budget, Webs
from mirtools.passes.registers.operands import VGPR
from mirtools.passes.registers.reserved import obstacle
from mirtools.passes.registers.rewrite import with_bases
from mirtools.passes.stage import Stage
from mirtools.passes.vgpr_encoding import count_switches
from mirtools.target import cpus_where
from mirtools.target.msb import GROUP_SIZE

# How many times the busiest block may outweigh the entry. The lighter scale is for when loops
# could gain only by adding to the function's total.
_HEAVY, _LIGHT = 64, 2
_MOST_SEARCHES = 3


@dataclass(frozen=True)
class VgprRecolor(Pass):
    """Reassign allocated VGPRs so that fewer s_set_vgpr_msb are needed."""

    name = "amdgpu-vgpr-recolor"
    stage = Stage.POST_RA
    cpus = cpus_where(lambda cpu: cpu.has_vgpr_groups)
    needs_final_order = True

    effort: int = option(1, "rounds of search, each of a fixed number of steps per live range")
    max_slowdown: float = option(2.0, "percent of its modelled cycles that a loop may lose")

    def run(self, function: MachineFunction, context: Context) -> None:
        analyses = Analyses.of(function, context.target)
        registers = analyses.registers.vgpr
        if registers <= GROUP_SIZE:
            context.missed(None, f"its {registers} VGPRs are all in group 0")
            return
        for instr in function.walk():
            if reason := obstacle(instr, context.target.desc(instr)):
                context.missed(instr, reason)
                return
        before = _switches(analyses)
        after = self._recolor(analyses, before, context) if before.total else None
        if after is None:
            context.missed(None, f"found nothing better; switches {before.total}")
            return
        context.applied(
            None,
            f"switches {before.total} -> {after.total}, "
            f"in loops {before.in_loops} -> {after.in_loops}, "
            f"VGPRs {registers} -> {Analyses.of(function, context.target).registers.vgpr}",
        )

    def _recolor(self, analyses: Analyses, before: Switches, context: Context) -> Switches | None:
        """Rename the function's VGPRs and return its new count; or leave it as it is."""
        ranges = _LiveRanges(analyses)
        loops = model_function(analyses.function, analyses.target, final=False).loops
        heaviest = _HEAVY
        for _ in range(_MOST_SEARCHES):
            renamed = with_bases(ranges.webs, ranges.search(heaviest, self.effort))
            # The search knows neither commuting nor timing, so the lowering and the model judge.
            after = _switches(Analyses(renamed, analyses.target))
            gains = after != before and not after.exceed(before)
            slowed = self._slowed(loops, renamed, context) if gains else []
            if gains and not slowed:
                analyses.function.blocks = renamed.blocks
                return after
            if slowed:
                ranges.pin_blocks({number for loop in slowed for number in loop.blocks})
            elif loops and heaviest == _HEAVY:
                heaviest = _LIGHT
            else:
                break
        return None

    def _slowed(
        self, loops: Sequence[LoopTiming], function: MachineFunction, context: Context
    ) -> list[LoopTiming]:
        renamed = model_function(function, context.target, final=False).loops
        slowed = []
        for old, new in zip(loops, renamed, strict=True):
            if new.cycles > old.cycles * (1 + self.max_slowdown / 100):
                slowed.append(old)
                context.missed(
                    None,
                    f"the loop at bb.{old.header} keeps its registers: "
                    f"it would take {new.cycles} modelled cycles, not {old.cycles}",
                )
        return slowed


class _LiveRanges:
    """A function's webs, as they are in the input."""

    def __init__(self, analyses: Analyses) -> None:
        self.analyses = analyses
        self.webs = Webs(analyses.function, analyses.target, VGPR)
        self.timeline = self.webs.timeline

    def pin_blocks(self, numbers: set[int]) -> None:
        for stretch in self.timeline:
            for step in stretch.steps if stretch.block.number in numbers else ():
                for access in step.accesses:
                    self.webs.webs[access.web].is_pinned = True

    def search(self, heaviest: int, rounds: int) -> list[int]:
        """The first register of each web."""
        analyses, webs = self.analyses, self.webs.webs
        prices = block_prices(analyses.frequencies, heaviest)
        problem = build_problem(self.timeline, webs, self.webs.reserved, prices, analyses)
        registers = analyses.registers.vgpr
        budget = Budget.of(analyses.function, analyses.target).vgprs
        searcher = Searcher(problem, registers, budget)
        for _ in range(rounds):
            searcher.run_round()
        return [
            web.first if number == NONE else searcher.best.bases[number]
            for web, number in zip(webs, problem.numbers, strict=True)
        ]


def _switches(analyses: Analyses) -> Switches:
    counts = count_switches(analyses.function, analyses.target)
    in_loops = (count for number, count in counts.items() if analyses.loops.depth(number))
    return Switches(sum(counts.values()), sum(in_loops))
