"""Split packed instructions that would otherwise wait for an MFMA (LLVM PR #151704).

gfx950 issues ordinary vector instructions beside a running MFMA, but no packed ones. Inside that
shadow two ordinary instructions are free; outside it they only cost.

Departures from the PR: FMA and the 16-bit operations are split too; scalar sources are read
directly, within the constant bus; the high half goes first where that is the safe order; a shadow
ends where llc will pad for a hazard; and halves may move ahead of an instruction that never
co-issues.
"""

from dataclasses import dataclass
from itertools import pairwise

from mirtools.mir import MachineBasicBlock, MachineFunction
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.stage import Stage
from mirtools.passes.unpack.llc_scan import faults_after, llc_unpacking_faults
from mirtools.passes.unpack.shadow import Hazard, Shadow
from mirtools.target import cpus_where
from mirtools.target.footprint import Numbering

__all__ = ["UnpackMfmaShadow", "llc_unpacking_faults"]

_MISLEADS_LLC = "llc's unpacking: it would then reach an instruction that it fails on"


@dataclass(frozen=True)
class UnpackMfmaShadow(Pass):
    """Split packed instructions in the shadow of an MFMA, so that they issue beside it."""

    name = "amdgpu-unpack-mfma-shadow"
    stage = (Stage.PRE_RA, Stage.PRE_HAZARD)
    cpus = cpus_where(lambda cpu: cpu.has_mfma)

    hoist: bool = option(True, "move halves ahead of instructions that wait for the MFMA")
    last_slot: bool = option(True, "also split where only the first half fits in the shadow")
    whole_loops: bool = option(
        False, "unpack all of a loop where the cycle model finds that faster"
    )

    def run(self, function: MachineFunction, context: Context) -> None:
        changed = [self._run_on_block(block, context) for block in function.blocks]
        if self.whole_loops and context.stage != Stage.PRE_RA:
            self._unpack_loops(function, context)
        # A virtual register that is written half by half has two definitions.
        if any(changed) and function.header.flag("isSSA"):
            function.header.set("isSSA", False)

    def _unpack_loops(self, function: MachineFunction, context: Context) -> None:
        from mirtools.passes.unpack.loops import shared_loops

        for choice in list(shared_loops(function, context.target)):
            before, after = choice.clocks()
            if after.ratio_to(before) < 1:
                subject = f"the loop at bb.{choice.blocks[0].number}"
                clocks = f"predicted clocks go from {before.usual} to {after.usual}"
                context.applied(None, f"{subject}: {choice.unpack()} more are split; {clocks}")

    def _run_on_block(self, block: MachineBasicBlock, context: Context) -> bool:
        function, target = context.function, context.target
        listing = list(block.walk())
        bundled = {member for instr in block for member in instr.bundled}
        starts = [place for place, instr in enumerate(listing) if target.desc(instr).is_mfma]
        if not starts:
            return False
        rewritten = listing[: starts[0]]
        numbering = Numbering(function, target)
        hazards: list[Hazard] = []
        for start, end in pairwise([*starts, len(listing)]):
            mfma, run = listing[start], listing[start + 1 : end]
            shadow = Shadow(mfma, context, numbering, bundled, hazards, self.hoist, self.last_slot)
            for instr in run:
                shadow.add(instr)
            hazards = shadow.remaining_hazards()
            # What we split or move may be what keeps llc from going further.
            faults = faults_after(mfma, shadow.instructions, bundled, function, target)
            misleads = bool(faults) and not faults_after(mfma, run, bundled, function, target)
            rewritten += [mfma, *(run if misleads else shadow.instructions)]
            for instr, is_split, reason in shadow.decisions:
                if is_split and not misleads:
                    context.applied(instr, reason)
                else:
                    context.missed(instr, _MISLEADS_LLC if is_split else reason)
        block.instructions = [instr for instr in rewritten if instr not in bundled]
        return len(rewritten) != len(listing)
