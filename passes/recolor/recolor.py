"""Reassign allocated VGPRs so that gfx1250 needs fewer `s_set_vgpr_msb`.

An operand names only the low 8 bits of its register; the group of 256 comes from a mode, and each
change of mode is an instruction. llc's allocator does not know this. PR #216909 gives it hints;
this pass works after it instead, where the order of instructions and the spills are known. It
starts from llc's assignment, moves no instruction and adds none, so it can always decline.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mirtools.analysis import Analyses
from mirtools.analysis.cycles import LoopTiming, model_function
from mirtools.analysis.pressure import allocated_registers
from mirtools.mir import MachineFunction, MachineInstr
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.recolor.accesses import build_timeline, is_inline_asm
from mirtools.passes.recolor.exec_mask import find_exec_facts
from mirtools.passes.recolor.kernels.tables import NONE
from mirtools.passes.recolor.lifetimes import find_lifetimes
from mirtools.passes.recolor.prices import block_prices
from mirtools.passes.recolor.problem import build_problem
from mirtools.passes.recolor.reserved import reserved_registers
from mirtools.passes.recolor.rewrite import rename_operands, update_bookkeeping
from mirtools.passes.recolor.search import Searcher, Switches
from mirtools.passes.recolor.webs import build_webs
from mirtools.passes.stage import Stage
from mirtools.passes.vgpr_encoding import count_switches
from mirtools.target import cpus_where
from mirtools.target.msb import GROUP_SIZE, SWITCH

# How many times the busiest block may outweigh the entry. The lighter scale is for when loops
# could gain only by adding to the function's total.
_HEAVY, _LIGHT = 64, 2
_MOST_SEARCHES = 3

_UNTRACKED = re.compile("exec|cmpx|movrel|swaprel|vgpr_msb|s_call|pc_[bi]64", re.IGNORECASE)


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
            if reason := _obstacle(instr, analyses):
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
            f"VGPRs {registers} -> {allocated_registers(function, analyses.lanes).vgpr}",
        )

    def _recolor(self, analyses: Analyses, before: Switches, context: Context) -> Switches | None:
        """Rename the function's VGPRs and return its new count; or leave it as it is."""
        ranges = _LiveRanges(analyses)
        loops = model_function(analyses.function, analyses.target, final=False).loops
        heaviest = _HEAVY
        for _ in range(_MOST_SEARCHES):
            distances = ranges.search(heaviest, self.effort)
            # The search knows neither commuting nor timing, so the lowering and the model judge.
            rename_operands(ranges.timeline, distances)
            after = _switches(analyses)
            gains = after != before and not after.exceed(before)
            slowed = self._slowed(loops, context) if gains else []
            if gains and not slowed:
                update_bookkeeping(ranges.timeline, ranges.webs, distances, ranges.reserved)
                return after
            rename_operands(ranges.timeline, [-distance for distance in distances])
            if slowed:
                ranges.pin_blocks({number for loop in slowed for number in loop.blocks})
            elif loops and heaviest == _HEAVY:
                heaviest = _LIGHT
            else:
                break
        return None

    def _slowed(self, loops: Sequence[LoopTiming], context: Context) -> list[LoopTiming]:
        renamed = model_function(context.function, context.target, final=False).loops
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
        function, target, flow = analyses.function, analyses.target, analyses.control_flow
        self.timeline = timeline = build_timeline(function, target)
        facts = find_exec_facts(timeline, flow, target)
        self.reserved = reserved_registers(function, timeline, facts)
        self.webs = build_webs(timeline, flow, find_lifetimes(timeline, flow, facts), self.reserved)

    def pin_blocks(self, numbers: set[int]) -> None:
        for stretch in self.timeline:
            for step in stretch.steps if stretch.block.number in numbers else ():
                for access in step.accesses:
                    self.webs.webs[access.web].is_pinned = True

    def search(self, heaviest: int, rounds: int) -> list[int]:
        """How far each web should move."""
        analyses, webs = self.analyses, self.webs.webs
        prices = block_prices(analyses.frequencies, heaviest)
        problem = build_problem(self.timeline, webs, self.reserved, prices, analyses)
        registers = analyses.registers.vgpr
        budget = max(registers, analyses.occupancy.vgpr_budget(analyses.waves))
        searcher = Searcher(problem, registers, budget)
        for _ in range(rounds):
            searcher.run_round()
        return [
            0 if number == NONE else searcher.best.bases[number] - web.first
            for web, number in zip(webs, problem.numbers, strict=True)
        ]


def _obstacle(instr: MachineInstr, analyses: Analyses) -> str:
    """Why no register of a function with this instruction may be renamed, or ''."""
    desc = analyses.target.desc(instr)
    if desc.is_unknown:
        return "the opcode is unknown, and so are the registers that it may reach"
    if desc.name == SWITCH:
        return "its switches are already in place"
    if is_inline_asm(instr) and _UNTRACKED.search(str(instr.operands[0])):
        return "this inline assembly may change EXEC or reach registers that it does not name"
    if "MOVREL" in desc.name or "SWAPREL" in desc.name:
        implicit = (op.name for op in instr.uses() if op.is_implicit)
        if not any(name.startswith("$vgpr") for name in implicit):
            return "this indexes registers without naming the tuple that it may reach"
    return ""


def _switches(analyses: Analyses) -> Switches:
    counts = count_switches(analyses.function, analyses.target)
    in_loops = (count for number, count in counts.items() if analyses.loops.depth(number))
    return Switches(sum(counts.values()), sum(in_loops))
