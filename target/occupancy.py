"""How many waves fit on a SIMD, and how many registers each may have.

The figures are those of llc 22's `; Occupancy:` comment, against which they are tested.
"""

from dataclasses import dataclass

from mirtools.mir import MachineFunction
from mirtools.target.cpus import Cpu
from mirtools.target.description import Target
from mirtools.target.kernel import Kernel, integers

_SIMDS = 4  # per compute unit
_BARRIERS = 16  # per compute unit; a workgroup of several waves needs one
LARGEST_WORKGROUP = 1024
_AGPR_ALIGNMENT = 4


@dataclass(frozen=True)
class Occupancy:
    """The limits of one function, in waves per SIMD.

    `most_waves` is what LDS, the workgroup size and `amdgpu-waves-per-eu` allow with few registers.
    The allocator spills rather than fall below `fewest_waves`.
    """

    hardware: Cpu
    fewest_waves: int
    most_waves: int
    vgpr_limit: int  # the most vector registers that the allocator will use

    @classmethod
    def of(
        cls,
        function: MachineFunction,
        target: Target,
        lds_bytes: int | None = None,
        workgroup_size: int | None = None,
    ) -> "Occupancy":
        """The sizes are the function's own unless given."""
        hardware, kernel = target.hardware, Kernel.of(function, target)
        attributes = function.attributes
        if "amdgpu-flat-work-group-size" not in attributes:
            workgroup_size = workgroup_size or kernel.workgroup_size
        if workgroup_size:
            attributes["amdgpu-flat-work-group-size"] = f"1,{workgroup_size}"
        if lds_bytes is None:
            lds_bytes = kernel.lds_bytes
        sizes = _workgroup_waves(attributes, target.wave_size)
        fewest = -(-sizes[-1] // _SIMDS)
        most = _resident_waves(hardware, sizes, lds_bytes)
        asked = [*integers(attributes.get("amdgpu-waves-per-eu")), hardware.waves_per_simd]
        if (
            len(asked) > 1
            and fewest <= asked[0] <= min(most, asked[1]) <= hardware.waves_per_simd >= asked[1]
        ):
            fewest, most = asked[0], min(most, asked[1])
        if kernel.least_vgprs:
            # This is how assembly states the upper bound of `amdgpu-waves-per-eu`.
            most = cls(hardware, fewest, most, 0).waves(kernel.least_vgprs)
        fewest = min(fewest, most)
        limit = _vector_budget(hardware, fewest)
        for count in integers(attributes.get("amdgpu-num-vgpr"))[:1]:
            # The attribute counts VGPRs, and brings as many AGPRs.
            count *= 2 if hardware.registers.agprs else 1
            limit = count if 0 < count < limit else limit
        return cls(hardware, fewest, most, limit)

    def waves(self, vgprs: int, agprs: int = 0, sgprs: int = 0) -> int:
        """The occupancy with this many registers. `sgprs` leaves out VCC and the like."""
        hardware, files = self.hardware, self.hardware.registers
        total = _round_up(vgprs, _AGPR_ALIGNMENT) + agprs if agprs else vgprs
        waves = files.vector_registers // _round_up(max(total, 1), files.granule)
        if sgprs > files.sgprs_at_full_occupancy:
            waves = min(waves, hardware.waves_per_simd - 1)
        return max(1, min(waves, self.most_waves))

    def vgpr_budget(self, waves: int) -> int:
        """The most vector registers, AGPRs included, with which this many waves still fit."""
        waves = max(1, min(waves, self.most_waves))
        return min(self.vgpr_limit, _vector_budget(self.hardware, waves))

    def sgpr_budget(self, waves: int) -> int:
        """The most SGPRs, without VCC and the like, with which this many waves still fit."""
        hardware = self.hardware
        if min(waves, self.most_waves) < hardware.waves_per_simd:
            return hardware.registers.sgprs
        return hardware.registers.sgprs_at_full_occupancy


def llc_register_split(function: MachineFunction, target: Target) -> tuple[int, int]:
    """The VGPRs and AGPRs that llc gives a function of its MIR. It reserves the rest."""
    files, limit = target.hardware.registers, Occupancy.of(function, target).vgpr_limit
    if not files.agprs or function.name not in function.ir.definitions:
        return files.vgprs, files.agprs
    asked = integers(function.attributes.get("amdgpu-agpr-alloc"))
    fewest = min(_round_up(asked[0], _AGPR_ALIGNMENT), files.agprs, limit) if asked else limit // 2
    most = max(fewest, *asked[1:] or [files.agprs]) if asked else fewest
    vgprs = min(limit - fewest, files.vgprs)
    return vgprs, min(limit - vgprs, most, files.agprs)


def _workgroup_waves(attributes: dict[str, str], wave_size: int) -> range:
    """The sizes that a workgroup may have, in waves."""
    threads = integers(attributes.get("amdgpu-flat-work-group-size"))
    if len(threads) != 2 or not 1 <= threads[0] <= threads[1] <= LARGEST_WORKGROUP:
        threads = [1, LARGEST_WORKGROUP]
    return range(-(-threads[0] // wave_size), -(-threads[1] // wave_size) + 1)


def _resident_waves(hardware: Cpu, sizes: range, lds_bytes: int) -> int:
    """llc tries the largest workgroup; if that is worse, the smallest, grown into free slots."""
    slots = hardware.waves_per_simd * _SIMDS

    def groups(size: int) -> int:
        with_barriers = _BARRIERS if size > 1 else slots
        return max(1, min(slots // size, hardware.lds_bytes // max(lds_bytes, 1), with_barriers))

    smallest, largest = sizes[0], sizes[-1]
    waves = groups(largest) * largest
    if waves < groups(smallest) * smallest:
        waves = groups(smallest) * min(largest, slots // groups(smallest))
    return -(-waves // _SIMDS)


def _vector_budget(hardware: Cpu, waves: int) -> int:
    files = hardware.registers
    return files.vector_registers // waves // files.granule * files.granule


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step
