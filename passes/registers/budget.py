"""How many registers of each bank a function may have without losing a wave."""

from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.analysis.cycles.launch import Launch
from mirtools.mir import MachineFunction
from mirtools.target import Target
from mirtools.target.kernel import integers
from mirtools.target.occupancy import Occupancy

_AGPR_ALIGNMENT = 4
# With `amdgpu-waves-per-eu` this high, llc reserves more SGPRs than occupancy explains.
_SGPR_BOUND_WAVES = 7


class Budget(NamedTuple):
    """The registers below these numbers may be used. It is never less than the function has."""

    vgprs: int
    agprs: int
    sgprs: int

    @classmethod
    def of(cls, function: MachineFunction, target: Target, waves: int | None = None) -> "Budget":
        """At the launch's occupancy, or at `waves` per SIMD if that is lower."""
        analyses = Analyses.of(function, target)
        occupancy, used, files = analyses.occupancy, analyses.registers, target.hardware.registers
        waves = min(analyses.waves, waves or Launch.of(analyses).waves_per_simd)
        total, sgprs = occupancy.vgpr_budget(waves), occupancy.sgpr_budget(waves)
        most_vgprs, most_agprs = files.vgprs, files.agprs
        if function.name in function.ir.definitions:  # llc will finish it
            most_vgprs, most_agprs = _llc_split(function, occupancy)
            is_bound = files.agprs and occupancy.fewest_waves >= _SGPR_BOUND_WAVES
            sgprs = 0 if is_bound or "amdgpu-num-sgpr" in function.attributes else sgprs
        vgprs = min((total - used.agpr) // _AGPR_ALIGNMENT * _AGPR_ALIGNMENT, most_vgprs)
        vgprs = max(vgprs, used.vgpr)
        agprs = min(total + -vgprs // _AGPR_ALIGNMENT * _AGPR_ALIGNMENT, most_agprs)
        return cls(vgprs, max(agprs, used.agpr), max(sgprs, used.sgpr))

    def without_agprs(self, function: MachineFunction, target: Target) -> "Budget":
        """The same registers, all of them VGPRs as far as those reach."""
        most = target.hardware.registers.vgprs
        if function.name in function.ir.definitions:
            most = _llc_split(function, Occupancy.of(function, target))[0]
        vgprs = max(min(self.vgprs + self.agprs, most), self.vgprs)
        return Budget(vgprs, self.vgprs + self.agprs - vgprs, self.sgprs)


def _llc_split(function: MachineFunction, occupancy: Occupancy) -> tuple[int, int]:
    """llc reserves the VGPRs and AGPRs from these on. Without an attribute, each gets half."""
    files, total = occupancy.hardware.registers, occupancy.vgpr_limit
    if not files.agprs:
        return total, 0
    asked = integers(function.attributes.get("amdgpu-agpr-alloc"))
    fewest = -(-asked[0] // _AGPR_ALIGNMENT) * _AGPR_ALIGNMENT if asked else total // 2
    most = max(fewest, [*asked, total][1]) if asked else fewest
    vgprs = min(total - min(fewest, files.agprs, total), files.vgprs)
    return vgprs, min(total - vgprs, most, files.agprs)
