"""How many waves share a SIMD, and which of them meet at a barrier."""

from typing import NamedTuple

from mirtools.analysis.analyses import Analyses
from mirtools.target.cpus.timing import SIMDS
from mirtools.target.kernel import Kernel


class Launch(NamedTuple):
    waves_per_simd: int
    waves_per_workgroup: int

    @classmethod
    def of(
        cls,
        analyses: Analyses,
        waves_per_simd: int | None = None,
        waves_per_workgroup: int | None = None,
    ) -> "Launch":
        """What is not given follows from the registers, the LDS and the largest workgroup.

        A workgroup of unstated size has a wave on each SIMD. Only whole workgroups run.
        """
        target = analyses.target
        if not waves_per_workgroup:
            threads = Kernel.of(analyses.function, target).workgroup_size
            waves_per_workgroup = -(-threads // target.wave_size) if threads else SIMDS
        if not waves_per_simd:
            siblings = -(-waves_per_workgroup // SIMDS)
            waves_per_simd = analyses.waves // siblings * siblings or analyses.waves
        return cls(waves_per_simd, waves_per_workgroup)

    @property
    def siblings(self) -> int:
        """The waves of one workgroup on a SIMD."""
        return min(-(-self.waves_per_workgroup // SIMDS), self.waves_per_simd)
