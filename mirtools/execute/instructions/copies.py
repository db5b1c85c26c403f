"""Copies between global memory and LDS that pass no register: DMA, asynchronous and tensor."""

import re
from math import prod

import numpy as np

from mirtools.execute.faults import NotModelled
from mirtools.execute.instructions.addresses import locator
from mirtools.execute.instructions.loads import is_signed, size_of
from mirtools.execute.numbers import Array
from mirtools.execute.operands import Operands
from mirtools.execute.races import READ, WRITE
from mirtools.execute.wave import COPIES_IN, COPIES_OUT, LDS, LOADS, TENSORS, Action, Wave

_DMA = re.compile(r"BUFFER_LOAD_([A-Z0-9]+)_LDS_\w+|(?:GLOBAL|SCRATCH)_LOAD_LDS_([A-Z0-9]+)\w*")
_ASYNCHRONOUS = re.compile(r"GLOBAL_(LOAD_ASYNC_TO|STORE_ASYNC_FROM)_LDS_(B\d+)(?:_SADDR)?")
_MOST_ELEMENTS = 1 << 20


def decode(operands: Operands) -> Action | None:
    if dma := _DMA.fullmatch(operands.name):
        return _dma(operands, dma[1] or dma[2])
    if copy := _ASYNCHRONOUS.fullmatch(operands.name):
        return _asynchronous(operands, size_of(copy[2]), copy[1].startswith("LOAD"))
    if operands.name.startswith(("TENSOR_LOAD_TO_LDS", "TENSOR_STORE_FROM_LDS")):
        return _tensor(operands)
    return None


def _copy_in(wave: Wave, queue: str, in_lds: Array, data: Array) -> None:
    """Its data come from afar, so the wave's earlier LDS instructions go first, as LLVM assumes."""
    wave.hasten(LDS)
    use = wave.group.use_lds(wave, WRITE, in_lds, data.shape[1], data, is_copy=True)
    wave.issue(queue, lambda: wave.group.lds.write(in_lds, data), use)


def _copy_out(wave: Wave, queue: str, in_lds: Array, addresses: Array, size: int) -> None:
    group, op = wave.group, wave.op
    use = group.use_lds(wave, READ, in_lds, size, is_copy=True)

    def finish() -> None:
        running, wave.op = wave.op, op
        group.memory.write(addresses, group.lds.read(in_lds, size))
        wave.op = running

    wave.issue(queue, finish, use)


def _dma(operands: Operands, word: str) -> Action:
    """The lanes' data lie side by side from M0. What a buffer's range excludes is written as 0."""
    size = size_of(word)
    locate, m0 = locator(operands, size), operands.scalar("m0")
    places = np.arange(operands.lanes) * (4 if size <= 4 else 16) + operands.imm("offset")
    dtype = f"{'i' if is_signed(word) else 'u'}{size}"

    def run(wave: Wave) -> None:
        memory, addresses, _ = locate(wave)
        data = memory.read(addresses, size)
        if size < 4:
            data = data.view(dtype).astype(np.uint32).view(np.uint8)
        _copy_in(wave, LOADS, places[wave.active] + (m0(wave) & 0x3FFFF), data)

    return run


def _asynchronous(operands: Operands, size: int, is_load: bool) -> Action:
    """A lane whose LDS address is beyond any LDS does nothing, which is how Triton masks one."""
    locate, read = locator(operands, size), operands.dword("vdst" if is_load else "vdata")
    operands.mark(operands.flow.addresses)
    offset, all_lds = operands.imm("offset"), operands.hardware.lds_bytes

    def run(wave: Wave) -> None:
        memory, addresses, _ = locate(wave)
        in_lds = read(wave)[wave.active].astype(np.int64) + offset & 0xFFFFFFFF
        is_on = in_lds < all_lds
        addresses = wave.named["global"] = addresses[is_on]
        if is_load:
            _copy_in(wave, COPIES_IN, in_lds[is_on], memory.read(addresses, size))
        else:
            _copy_out(wave, COPIES_OUT, in_lds[is_on], addresses, size)

    return run


class _Tile:
    """The elements that a tensor descriptor names. Its fields are as rocjitsu reads them."""

    def __init__(self, groups: list[int]) -> None:
        self.groups = groups
        field = self.field
        if field(1, 18, 2) or field(1, 0, 16):
            raise NotModelled("a tensor copy that iterates, multicasts or signals a barrier in LDS")
        self.size = 1 << field(1, 16, 2)
        bounds = [field(1, 48, 32), field(1, 80, 32), field(2, 0, 32), field(2, 32, 32)]
        bounds.append(field(3, 48, 32))
        extents = [field(1, 112, 16), field(1, 128, 16), field(1, 144, 16), field(2, 112, 16)]
        extents.append(field(3, 80, 16))
        strides = [1, field(1, 160, 48), field(1, 208, 48), field(2, 64, 48), field(3, 0, 48)]
        rank = max((axis + 1 for axis, extent in enumerate(extents) if extent), default=1)
        axes = [np.arange(extent if field(0, 0, 2) else 0) for extent in extents[:rank]]
        if field(0, 31, 1):  # a gather: groups 2 and 3 list the rows
            listed = (groups[2] | groups[3] << 128).to_bytes(32, "little")
            rows = np.frombuffer(listed, "u4" if field(0, 30, 1) else "u2")
            axes = [axes[0], rows[: extents[1]].astype(np.int64)]
        if prod(map(len, axes)) > _MOST_ELEMENTS:
            raise NotModelled("a tile larger than LDS")
        offsets, inside = np.zeros(1, np.int64), np.ones(1, bool)
        for coordinates, bound, stride in zip(axes, bounds, strides, strict=False):
            offsets = np.add.outer(coordinates * stride, offsets).ravel()
            inside = np.logical_and.outer(coordinates < bound, inside).ravel()
        self.inside = inside
        self.addresses = field(0, 64, 57) + offsets * self.size

    def field(self, group: int, first: int, width: int) -> int:
        return self.groups[group] >> first & (1 << width) - 1

    def in_lds(self, pads: bool) -> Array:
        places = np.arange(len(self.addresses)) * self.size
        if pads and self.field(1, 20, 1):
            places += places // (8 << self.field(1, 22, 3)) * 4 * (self.field(1, 25, 7) + 1)
        return places + self.field(0, 32, 32)


def _tensor(operands: Operands) -> Action:
    """Outside the tensor's bounds, a load gives zeros and a store does nothing."""
    reads = []
    for name in filter(operands.has, ("vaddr0", "vaddr1", "vaddr2", "vaddr3")):
        reads.append(operands.scalar(name, 256))
        operands.mark(operands.flow.addresses)
    is_load = "LOAD" in operands.name

    def run(wave: Wave) -> None:
        tile = _Tile([*[read(wave) for read in reads], 0, 0])
        in_lds, inside = tile.in_lds(pads=is_load), tile.inside
        addresses = wave.named["global"] = tile.addresses[inside]
        if is_load:
            data = np.zeros((len(in_lds), tile.size), np.uint8)
            data[inside] = wave.group.memory.read(addresses, tile.size)
            _copy_in(wave, TENSORS, in_lds, data)
        else:
            _copy_out(wave, TENSORS, in_lds[inside], addresses, tile.size)

    return run
