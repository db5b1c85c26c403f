"""Where an access goes: the memory, and the address of each active lane in it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mirtools.execute.faults import Fatal, NotModelled
from mirtools.execute.memory import PRIVATE_BASE, SHARED_BASE, Memory, Ranged
from mirtools.execute.numbers import Array, signed
from mirtools.execute.operands import Operands, Read
from mirtools.execute.wave import Wave

_SCALE_OFFSET = 2048  # in `cpol`


class Spot(NamedTuple):
    memory: Memory
    addresses: Array
    in_lds: Array | None = None  # the addresses of those lanes that reach LDS


Locate = Callable[[Wave], Spot]


class Resource(NamedTuple):
    """A buffer resource."""

    base: int
    records: int
    stride: int


def resource(operands: Operands, name: str) -> Callable[[Wave], Resource]:
    read = operands.scalar(name, 128)
    operands.mark(operands.flow.addresses)
    is_wide = _has_wide_resources(operands)

    def parse(wave: Wave) -> Resource:
        bits = read(wave)
        if bits >> 124 if is_wide else bits >> 63 & 1 or bits >> 119 & 1:
            raise NotModelled("a swizzled buffer resource")
        if is_wide:
            stride = (bits >> 108 & 0x3FFF) * (1, 4, 8, 32)[bits >> 122 & 3]
            return Resource(bits % (1 << 57), (bits >> 57) % (1 << 45), stride)
        return Resource(bits % (1 << 48), bits >> 64 & 0xFFFFFFFF, bits >> 48 & 0x3FFF)

    return parse


def _has_wide_resources(operands: Operands) -> bool:
    return "45-bit-num-records-buffer-resource" in operands.program.target.features


def offset_scale(operands: Operands, size: int) -> int:
    return size if operands.imm("cpol") & _SCALE_OFFSET else 1


def locator(operands: Operands, size: int) -> Locate:
    return _SPACES[operands.name.split("_")[0]](operands, size)


def _lane_offsets(operands: Operands, name: str, is_signed: bool, part: int | None = None) -> Read:
    read, dtype = operands.dword(name, part), np.int32 if is_signed else np.uint32
    operands.mark(operands.flow.addresses)
    return lambda wave: read(wave).view(dtype)[wave.active].astype(np.int64)


def _pointers(operands: Operands, size: int) -> Read:
    offset = operands.imm("offset")
    if not operands.has("saddr"):
        read = operands.qword("vaddr")
        operands.mark(operands.flow.addresses)
        return lambda wave: read(wave)[wave.active].view(np.int64) + offset
    base = operands.scalar("saddr", 64)
    operands.mark(operands.flow.addresses)
    # LLVM's `hasSignedGVSOffset`.
    offsets = _lane_offsets(operands, "vaddr", "gfx1250-insts" in operands.program.target.features)
    scale = offset_scale(operands, size)
    return lambda wave: offsets(wave) * scale + signed(base(wave) + offset, 64)


def _global(operands: Operands, size: int) -> Locate:
    pointers = _pointers(operands, size)

    def locate(wave: Wave) -> Spot:
        addresses = wave.named["global"] = pointers(wave)
        return Spot(wave.group.memory, addresses)

    return locate


def _buffer(operands: Operands, size: int) -> Locate:
    described = resource(operands, "srsrc")
    soffset, offset = operands.scalar("soffset"), operands.imm("offset")
    operands.mark(operands.flow.addresses)
    words = operands.name.split("_")
    has_index = "IDXEN" in words or "BOTHEN" in words
    has_offset = "OFFEN" in words or "BOTHEN" in words
    indices = _lane_offsets(operands, "vaddr", False, 0) if has_index else None
    offsets = _lane_offsets(operands, "vaddr", False, int(has_index)) if has_offset else None
    is_wide = _has_wide_resources(operands)
    zeros = np.zeros(operands.lanes, np.int64)

    def locate(wave: Wave) -> Spot:
        """Only the wide resources count `soffset` towards the range, which they give in bytes."""
        base, records, stride = described(wave)
        start = base + soffset(wave)
        within = (offsets(wave) if offsets else zeros[wave.active]) + offset
        within = within if is_wide else within & 0xFFFFFFFF
        end = (base if is_wide else start) + records
        if indices and stride:
            index = indices(wave)
            within += index * stride
            if not is_wide:
                end = 1 << 62
                within[index >= records] = end
        addresses = within + start
        is_inside = not len(addresses) or addresses.max() <= end - size
        wave.named["global"] = addresses if is_inside else addresses[addresses < end]
        return Spot(wave.group.memory if is_inside else Ranged(wave.group.memory, end), addresses)

    return locate


def _in_scratch(wave: Wave, offsets: Array, lanes: Array, size: int) -> Array:
    """Each lane has a stretch of the wave's scratch."""
    each = len(wave.scratch.data) // wave.lanes
    if len(offsets) and not 0 <= offsets.min() <= offsets.max() <= each - size:
        worst = offsets.min() if offsets.min() < 0 else offsets.max() + size - 1
        message = f"scratch byte {worst} is beyond the {each} bytes of the kernel descriptor"
        raise Fatal("descriptor", message, True)
    wave.named["scratch"] = offsets
    addresses: Array = offsets + lanes * each
    return addresses


def _scratch(operands: Operands, size: int) -> Locate:
    offsets = _lane_offsets(operands, "vaddr", True) if operands.has("vaddr") else None
    base = operands.scalar("saddr") if operands.has("saddr") else None
    offset, scale = operands.imm("offset"), offset_scale(operands, size)
    numbers = np.arange(operands.lanes)

    def locate(wave: Wave) -> Spot:
        lanes = numbers[wave.active]
        within = offsets(wave) * scale if offsets else 0 * lanes
        within += offset + (signed(base(wave), 32) if base else 0)
        return Spot(wave.scratch, _in_scratch(wave, within, lanes, size))

    return locate


class _Flat:
    """The three memories that a flat access may reach."""

    def __init__(self, wave: Wave) -> None:
        self.wave = wave

    def _split(self, addresses: Array) -> Iterator[tuple[Memory, Array, Array]]:
        group, window = self.wave.group, addresses >> 60 << 60
        for memory, base in (group.lds, SHARED_BASE), (self.wave.scratch, PRIVATE_BASE):
            yield memory, window == base, addresses[window == base] - base
        elsewhere = (window != SHARED_BASE) & (window != PRIVATE_BASE)
        yield group.memory, elsewhere, addresses[elsewhere]

    def read(self, addresses: Array, size: int) -> Array:
        data = np.empty((len(addresses), size), np.uint8)
        for memory, chosen, within in self._split(addresses):
            data[chosen] = memory.read(within, size)
        return data

    def write(self, addresses: Array, data: Array) -> None:
        for memory, chosen, within in self._split(addresses):
            memory.write(within, data[chosen])


def _flat(operands: Operands, size: int) -> Locate:
    pointers, numbers = _pointers(operands, size), np.arange(operands.lanes)

    def locate(wave: Wave) -> Spot:
        addresses = pointers(wave)
        window = addresses >> 60 << 60
        is_shared, is_private = window == SHARED_BASE, window == PRIVATE_BASE
        wave.named["global"] = addresses[~is_shared & ~is_private]
        lanes, offsets = numbers[wave.active][is_private], addresses[is_private] & 0xFFFFFFFF
        addresses[is_private] = PRIVATE_BASE + _in_scratch(wave, offsets, lanes, size)
        in_lds = addresses[is_shared] - SHARED_BASE if is_shared.any() else None
        return Spot(_Flat(wave), addresses, in_lds)

    return locate


def _lds(operands: Operands, size: int) -> Locate:
    """An access with two addresses has two for each lane, one after the other."""
    if operands.imm("gds"):
        raise NotModelled("GDS")
    offsets = np.array([operands.imm("offset")])
    if operands.has("offset1"):
        step = size * (64 if "ST64" in operands.name else 1)
        offsets = np.array([operands.imm("offset0"), operands.imm("offset1")]) * step
    if "ADDTID" in operands.name:
        m0, numbers = operands.scalar("m0"), 4 * np.arange(operands.lanes)

        def read(wave: Wave) -> Array:
            return numbers + (m0(wave) & 0xFFFFF)
    else:
        read = operands.dword("addr")  # type: ignore[assignment]

    def locate(wave: Wave) -> Spot:
        addresses = (read(wave)[wave.active, None] + offsets).ravel() & 0xFFFFFFFF
        return Spot(wave.group.lds, addresses, addresses)

    return locate


_SPACES = {"GLOBAL": _global, "BUFFER": _buffer, "SCRATCH": _scratch, "FLAT": _flat, "DS": _lds}
