"""How many waves fit on a SIMD, and how many registers each may have.

The figures are those of llc 22's `; Occupancy:` comment, against which they are tested.
"""

from dataclasses import dataclass
from typing import NamedTuple

from mirtools.mir import MachineFunction
from mirtools.target.description import Target


class _Hardware(NamedTuple):
    waves: int  # per SIMD
    vector_registers: int  # per SIMD; on gfx950 VGPRs and AGPRs share them
    granule: int  # vector registers are handed out in blocks of this many
    lds_bytes: int  # per compute unit
    sgprs: int  # that a wave can be given, without VCC and the like
    sgprs_at_full_occupancy: int  # with those; one more costs a wave


_HARDWARE = {
    "gfx1250": _Hardware(16, 1024, 16, 320 << 10, 106, 1 << 10),
    "gfx950": _Hardware(8, 512, 8, 160 << 10, 102, 100),
}
_SIMDS = 4  # per compute unit
_BARRIERS = 16  # per compute unit; a workgroup of several waves needs one
_LARGEST_WORKGROUP = 1024
_AGPR_ALIGNMENT = 4
_GFX950_SPECIAL_SGPRS = 6  # VCC, FLAT_SCRATCH and XNACK_MASK


@dataclass(frozen=True)
class Occupancy:
    """The limits of one function, in waves per SIMD.

    `most_waves` is what LDS, the workgroup size and `amdgpu-waves-per-eu` allow with few registers.
    The allocator spills rather than fall below `fewest_waves`.
    """

    cpu: str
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
        """The sizes are the function's own unless given. LDS that a launch adds is not in them."""
        hardware = _HARDWARE[target.cpu]
        attributes = function.attributes
        if workgroup_size:
            attributes["amdgpu-flat-work-group-size"] = f"1,{workgroup_size}"
        if lds_bytes is None:
            stated = function.header.mapping("machineFunctionInfo").get("ldsSize")
            lds_bytes = (_numbers(stated) or _numbers(attributes.get("amdgpu-lds-size")) or [0])[0]
        sizes = _workgroup_waves(attributes, target.wave_size)
        fewest = -(-sizes[-1] // _SIMDS)
        most = _resident_waves(hardware, sizes, lds_bytes)
        asked = [*_numbers(attributes.get("amdgpu-waves-per-eu")), hardware.waves]
        if (
            len(asked) > 1
            and fewest <= asked[0] <= min(most, asked[1]) <= hardware.waves >= asked[1]
        ):
            fewest, most = asked[0], min(most, asked[1])
        fewest = min(fewest, most)
        limit = _vector_budget(hardware, fewest)
        for count in _numbers(attributes.get("amdgpu-num-vgpr"))[:1]:
            # On gfx950 the attribute counts VGPRs, and brings as many AGPRs.
            count *= 2 if target.cpu == "gfx950" else 1
            limit = count if 0 < count < limit else limit
        return cls(target.cpu, fewest, most, limit)

    def waves(self, vgprs: int, agprs: int = 0, sgprs: int = 0) -> int:
        """The occupancy with this many registers. `sgprs` leaves out VCC and the like."""
        hardware = _HARDWARE[self.cpu]
        total = _round_up(vgprs, _AGPR_ALIGNMENT) + agprs if agprs else vgprs
        waves = hardware.vector_registers // _round_up(max(total, 1), hardware.granule)
        if sgprs + _GFX950_SPECIAL_SGPRS > hardware.sgprs_at_full_occupancy:
            waves = min(waves, hardware.waves - 1)
        return max(1, min(waves, self.most_waves))

    def vgpr_budget(self, waves: int) -> int:
        """The most vector registers, AGPRs included, with which this many waves still fit."""
        waves = max(1, min(waves, self.most_waves))
        return min(self.vgpr_limit, _vector_budget(_HARDWARE[self.cpu], waves))

    def sgpr_budget(self, waves: int) -> int:
        """The most SGPRs, without VCC and the like, with which this many waves still fit."""
        hardware = _HARDWARE[self.cpu]
        if min(waves, self.most_waves) < hardware.waves:
            return hardware.sgprs
        return min(hardware.sgprs, hardware.sgprs_at_full_occupancy - _GFX950_SPECIAL_SGPRS)


def _workgroup_waves(attributes: dict[str, str], wave_size: int) -> range:
    """The sizes that a workgroup may have, in waves."""
    threads = _numbers(attributes.get("amdgpu-flat-work-group-size"))
    if len(threads) != 2 or not 1 <= threads[0] <= threads[1] <= _LARGEST_WORKGROUP:
        threads = [1, _LARGEST_WORKGROUP]
    return range(-(-threads[0] // wave_size), -(-threads[1] // wave_size) + 1)


def _resident_waves(hardware: _Hardware, sizes: range, lds_bytes: int) -> int:
    """llc tries the largest workgroup; if that is worse, the smallest, grown into free slots."""
    slots = hardware.waves * _SIMDS

    def groups(size: int) -> int:
        with_barriers = _BARRIERS if size > 1 else slots
        return max(1, min(slots // size, hardware.lds_bytes // max(lds_bytes, 1), with_barriers))

    smallest, largest = sizes[0], sizes[-1]
    waves = groups(largest) * largest
    if waves < groups(smallest) * smallest:
        waves = groups(smallest) * min(largest, slots // groups(smallest))
    return -(-waves // _SIMDS)


def _vector_budget(hardware: _Hardware, waves: int) -> int:
    return hardware.vector_registers // waves // hardware.granule * hardware.granule


def _round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _numbers(text: object) -> list[int]:
    """The integers of an attribute such as "1,256"; none if it is absent or malformed."""
    parts = [part.strip() for part in str(text).split(",")]
    return [int(part) for part in parts] if all(part.isdecimal() for part in parts) else []
