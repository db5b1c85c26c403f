"""Copy the scalar scales of WMMAs to VGPRs where that pays (LLVM PR #234104).

A vector instruction that reads an SGPR occupies the one-bit `va_ssrc` counter, so a run of WMMAs
with SGPR scales is thought to serialise. A copy occupies it once. A WMMA gains only when neither
scale is an SGPR, so the copies are chosen together.

Departures from the PR: its rule is solved exactly at any size; a copy goes after `SI_END_CF` and
serves only uses whose EXEC it covers; and the default policy weighs by block frequency, sinks
copies to colder blocks and stays under the VGPR limit.
"""

from dataclasses import dataclass

from mirtools.mir import MachineFunction
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.stage import Stage
from mirtools.target import cpus_where

__all__ = ["MaterializeWmmaScale"]


@dataclass(frozen=True)
class MaterializeWmmaScale(Pass):
    """Copy shared SGPR scales of WMMAs to low VGPRs, so that the WMMAs read no SGPR."""

    name = "si-materialize-wmma-scale"
    stage = Stage.SSA
    cpus = cpus_where(lambda cpu: cpu.has_wmma)

    policy: str = option(
        "frequency",
        "weigh by block frequency within the VGPR limit, or count as the pull request does",
        choices=("frequency", "pr"),
    )
    depth: int = option(1, "how many SGPR-reading WMMAs one copy costs as much as")
    uniform_only: bool = option(False, "copy only values whose bytes are proved equal")

    def run(self, function: MachineFunction, context: Context) -> None:
        from mirtools.passes.wmma_scale.materialize import materialize

        materialize(context, self.policy, self.depth, self.uniform_only)
