"""What the descriptor and the metadata say of a kernel, and the state in which its waves start."""

import struct
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any, Final, NamedTuple

import numpy as np

from mirtools.execute.memory import RUNTIME_REGION, Bytes, region_base
from mirtools.execute.wave import SCALARS, TTMP, Mode, Wave
from mirtools.mir import MirError, Position
from mirtools.target.assembly import Code

Triple = tuple[int, int, int]

CODE_BASE: Final = 0x3F << 40
# The runtime's region: the arguments, the dispatch packet, and the file's own variables.
ARGUMENTS_BASE: Final = region_base(RUNTIME_REGION)
_PACKET, _IMAGE = 1 << 16, 2 << 16
IMAGE_BASE: Final = ARGUMENTS_BASE + _IMAGE

# The user SGPRs, in the order in which those that are enabled are handed out.
_USER_SGPRS = {
    "private_segment_buffer": 4,
    "dispatch_ptr": 2,
    "queue_ptr": 2,
    "kernarg_segment_ptr": 2,
    "dispatch_id": 2,
    "flat_scratch_init": 2,
    "private_segment_size": 1,
}
TRITON_POINTERS: Final = 2
_DYNAMIC_STACK_BYTES = 16 << 10
_UNBOUNDED_WORKGROUP, _USUAL_WORKGROUP = 1024, 256


class Argument(NamedTuple):
    name: str
    kind: str  # the metadata's `value_kind`
    offset: int
    size: int


class Dispatch(NamedTuple):
    grid: Triple  # in workgroups
    workgroup: Triple  # in threads
    lds_bytes: int  # static, plus what the launch adds


@dataclass(frozen=True)
class Launch:
    descriptor: dict[str, int]
    metadata: dict[str, Any]
    registers: dict[str, int]  # how many of each bank the kernel may use
    lanes: int
    ids_in_ttmps: bool

    @classmethod
    def of(cls, code: Code, name: str) -> "Launch":
        """Code without a descriptor gets every register, and its arguments behind s[0:1]."""
        descriptor = code.descriptors.get(name, {"user_sgpr_kernarg_segment_ptr": 1})
        files = code.target.hardware.registers
        ids_in_ttmps = "architected-sgprs" in code.target.features
        total = descriptor.get("next_free_vgpr", files.vgprs + files.agprs)
        vgprs = min(total, descriptor.get("accum_offset", files.vgprs))
        # Where the numbers are in TTMPs, a wave also gets every SGPR.
        sgprs = files.sgprs if ids_in_ttmps else descriptor.get("next_free_sgpr", files.sgprs)
        registers = {"vgpr": vgprs, "agpr": min(total - vgprs, files.agprs), "sgpr": sgprs}
        return cls(
            descriptor, _metadata(code, name), registers, code.target.wave_size, ids_in_ttmps
        )

    @property
    def arguments(self) -> list[Argument]:
        """Those that the caller gives. With no metadata, they are one block of bytes."""
        if not self.metadata:
            return [Argument("", "by_value", 0, self.descriptor.get("kernarg_size") or 256)]
        return [each for each in self._all_arguments if not each.kind.startswith("hidden_")]

    @property
    def _all_arguments(self) -> list[Argument]:
        return [
            Argument(
                str(each.get(".name", "")), each[".value_kind"], each[".offset"], each[".size"]
            )
            for each in self.metadata.get(".args", ())
        ]

    @property
    def arguments_size(self) -> int:
        return max((each.offset + each.size for each in self.arguments), default=0)

    @property
    def static_lds_bytes(self) -> int:
        return self.descriptor.get("group_segment_fixed_size", 0)

    @property
    def scratch_bytes(self) -> int:
        stack = _DYNAMIC_STACK_BYTES * self.descriptor.get("uses_dynamic_stack", 0)
        return self.descriptor.get("private_segment_fixed_size", 0) + stack

    @property
    def workgroups(self) -> list[Triple]:
        """The shapes that it may be meant for, the likeliest first."""
        if required := self.metadata.get(".reqd_workgroup_size"):
            return [(required[0], required[1], required[2])]
        size = self.metadata.get(".max_flat_workgroup_size", self.lanes)
        if self.is_from_triton:
            return [(size, 1, 1)]
        # LLVM's default limit says nothing.
        sizes = [_USUAL_WORKGROUP, 128, 64, 32] if size == _UNBOUNDED_WORKGROUP else [size]
        has_rows = self.descriptor.get("system_vgpr_workitem_id") and ".language" in self.metadata
        return [
            (size // rows, rows, 1)
            for size in sizes
            for rows in ((1, 16, 8) if has_rows and size % 64 == 0 else (1,))
        ]

    @property
    def is_from_triton(self) -> bool:
        """It ends every kernel's arguments with two pointers of its own, and names none."""
        last = [(each.name, each.kind) for each in self.arguments[-TRITON_POINTERS:]]
        return (
            ".language" not in self.metadata
            and last == [("", "global_buffer")] * TRITON_POINTERS
            and bool(self.metadata.get(".uniform_work_group_size"))
        )

    def runtime_memory(self, arguments: bytes, dispatch: Dispatch, image: bytes) -> Bytes:
        data = bytearray(_IMAGE) + image
        data[: len(arguments)] = arguments
        hidden = {"grid_dims": 3, "dynamic_lds_size": dispatch.lds_bytes - self.static_lds_bytes}
        for axis, count, size in zip("xyz", dispatch.grid, dispatch.workgroup, strict=True):
            hidden |= {f"block_count_{axis}": count, f"group_size_{axis}": size}
        for _, kind, offset, size in self._all_arguments:
            if value := hidden.get(kind.removeprefix("hidden_")):
                data[offset : offset + size] = value.to_bytes(size, "little")
        threads = [count * size for count, size in zip(*dispatch[:2], strict=True)]
        sizes = (*dispatch.workgroup, *threads, self.scratch_bytes, dispatch.lds_bytes)
        struct.pack_into("<2xH3H2x5I8xQ", data, _PACKET, 3, *sizes, ARGUMENTS_BASE)
        return Bytes("the kernel's arguments", np.frombuffer(data, np.uint8))

    def _user_sgprs(self) -> list[int]:
        values = {
            "dispatch_ptr": ARGUMENTS_BASE + _PACKET,
            "kernarg_segment_ptr": ARGUMENTS_BASE,
            "private_segment_size": self.scratch_bytes,
        }
        return [
            values.get(name, 0) >> 32 * at & 0xFFFFFFFF
            for name, dwords in _USER_SGPRS.items()
            if self.descriptor.get(f"user_sgpr_{name}")
            for at in range(dwords)
        ]

    @property
    def preloaded(self) -> dict[int, int]:
        """The dword of the arguments that each SGPR starts with."""
        first = len(self._user_sgprs())
        skipped = self.descriptor.get("user_sgpr_kernarg_preload_offset", 0)
        count = self.descriptor.get("user_sgpr_kernarg_preload_length", 0)
        return {first + at: skipped + at for at in range(count)}

    @property
    def id_registers(self) -> list[tuple[int, int, int]]:
        """For each coordinate of the workgroup that is given: its axis, register and shift."""
        if self.ids_in_ttmps:
            return [(0, TTMP + 9, 0), (1, TTMP + 7, 0), (2, TTMP + 7, 16)]
        first = self.descriptor.get(
            "user_sgpr_count", len(self._user_sgprs()) + len(self.preloaded)
        )
        axes = [
            axis
            for axis, letter in enumerate("xyz")
            if self.descriptor.get(f"system_sgpr_workgroup_id_{letter}", axis == 0)
        ]
        return [(axis, first + at, 0) for at, axis in enumerate(axes)]

    @property
    def slots(self) -> int:
        return SCALARS + max(self.registers["vgpr"] + self.registers["agpr"], 1)

    def start(self, wave: Wave, runtime: Bytes, ids: Triple, workgroup: Triple) -> None:
        """Whatever this leaves alone keeps its random bits."""
        user = self._user_sgprs()
        wave.s[: len(user)] = user
        for register, dword in self.preloaded.items():
            wave.s[register] = int(runtime.data[:_PACKET].view(np.uint32)[dword])
        for axis, register, shift in self.id_registers:
            wave.s[register] = (wave.s[register] if shift else 0) | ids[axis] << shift
        if self.ids_in_ttmps:
            wave.s[TTMP + 6], wave.s[TTMP + 8] = 0, wave.number << 25
        thread = wave.number * self.lanes + np.arange(self.lanes)
        x, y, _ = workgroup
        packed = thread % x | thread // x % y << 10 | thread // (x * y) << 20
        wave.v[0] = packed & (1 << 10 + 10 * self.descriptor.get("system_vgpr_workitem_id", 0)) - 1
        wave.set_exec((1 << min(self.lanes, prod(workgroup) - wave.number * self.lanes)) - 1)
        wave.set_mode(Mode(0, self._mode_register()))

    def _mode_register(self) -> int:
        stated = self.descriptor.get
        return (
            stated("float_round_mode_32", 0)
            | stated("float_round_mode_16_64", 0) << 2
            | stated("float_denorm_mode_32", 0) << 4
            | stated("float_denorm_mode_16_64", 3) << 6
            | stated("fp16_overflow", 0) << 23
        )


@lru_cache(maxsize=4)
def _kernels(metadata: str) -> dict[str, dict[str, Any]]:
    import yaml

    try:
        document = yaml.load(metadata, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
        kernels = {str(each[".name"]): each for each in document.get("amdhsa.kernels", ())}
        for kernel in kernels.values():
            for each in kernel.get(".args", ()):
                is_inside = 0 <= each[".offset"] <= each[".offset"] + each[".size"] < _PACKET
                if not (is_inside and isinstance(each[".value_kind"], str)):
                    raise ValueError("an argument has no kind, or lies outside the first 64 KiB")
    except KeyError as error:
        raise ValueError(f"{error} is missing") from None
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise ValueError(" ".join(str(error).split())) from None
    return kernels


def _metadata(code: Code, name: str) -> dict[str, Any]:
    try:
        return _kernels(code.metadata).get(name, {})
    except ValueError as error:
        message = f"the .amdgpu_metadata block is not valid: {error}"
        raise MirError(message, Position(code.module.path)) from None
