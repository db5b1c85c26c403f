"""Reassign allocated VGPRs so that gfx1250 needs fewer `s_set_vgpr_msb`.

An operand names only the low 8 bits of its register; the group of 256 comes from a mode, and each
change of mode is an instruction. llc's allocator does not know this. PR #216909 gives it hints;
this pass works after it instead, where the order of instructions and the spills are known. It
starts from llc's assignment, moves no instruction and adds none, so it can always decline.
"""

import re
from dataclasses import dataclass

from mirtools.analysis import Analyses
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
from mirtools.target.msb import GROUP_SIZE, SWITCH

# How many times the busiest block may outweigh the entry. The lighter scale is for when loops
# could gain only by adding to the function's total.
_HEAVIEST = (64, 2)

_UNTRACKED = re.compile("exec|cmpx|movrel|swaprel|vgpr_msb|s_call|pc_[bi]64", re.IGNORECASE)


@dataclass(frozen=True)
class VgprRecolor(Pass):
    """Reassign allocated VGPRs so that fewer s_set_vgpr_msb are needed."""

    name = "amdgpu-vgpr-recolor"
    stage = Stage.POST_RA
    cpus = ("gfx1250",)
    needs_final_order = True

    effort: int = option(1, "rounds of search, each of a fixed number of steps per live range")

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
        after = _recolor(analyses, before, self.effort) if before.total else None
        if after is None:
            context.missed(None, f"found nothing better; switches {before.total}")
            return
        context.applied(
            None,
            f"switches {before.total} -> {after.total}, "
            f"in loops {before.in_loops} -> {after.in_loops}, "
            f"VGPRs {registers} -> {Analyses.of(function, context.target).registers.vgpr}",
        )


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


def _recolor(analyses: Analyses, before: Switches, effort: int) -> Switches | None:
    """Rename the function's VGPRs and return its new count; or leave it as it is."""
    function, target, flow = analyses.function, analyses.target, analyses.control_flow
    registers = analyses.registers.vgpr
    budget = max(registers, analyses.occupancy.vgpr_budget(analyses.waves))
    timeline = build_timeline(function, target)
    facts = find_exec_facts(timeline, flow, target)
    reserved = reserved_registers(function, timeline, facts)
    webs = build_webs(timeline, flow, find_lifetimes(timeline, flow, facts), reserved)
    for heaviest in _HEAVIEST if len(analyses.loops) else _HEAVIEST[:1]:
        prices = block_prices(analyses.frequencies, heaviest)
        problem = build_problem(timeline, webs.webs, reserved, prices, analyses)
        searcher = Searcher(problem, registers, budget)
        for _ in range(effort):
            searcher.run_round()
        distances = [
            0 if number == NONE else searcher.best.bases[number] - web.first
            for web, number in zip(webs.webs, problem.numbers, strict=True)
        ]
        # The search does not know which operands the lowering can commute, so ask the lowering.
        rename_operands(timeline, distances)
        after = _switches(analyses)
        if after != before and not after.exceed(before):
            update_bookkeeping(timeline, webs, distances, reserved)
            return after
        rename_operands(timeline, [-distance for distance in distances])
    return None


def _switches(analyses: Analyses) -> Switches:
    counts = count_switches(analyses.function, analyses.target)
    in_loops = (count for number, count in counts.items() if analyses.loops.depth(number))
    return Switches(sum(counts.values()), sum(in_loops))
