"""The address space of a run, and the memories in it.

Each buffer has a region of its own, far from any other, so an address tells which it belongs to.
"""

from collections.abc import Iterator
from typing import Final, Protocol

import numpy as np

from mirtools.execute.faults import Fatal, WildAccess
from mirtools.execute.numbers import Array

REGION_BITS: Final = 40
RUNTIME_REGION: Final = 0x40  # what the runtime supplies; buffers follow it
MOST_BUFFERS: Final = 0xFF - RUNTIME_REGION  # a buffer resource may hold only 48 bits

# The windows through which flat accesses reach LDS and scratch.
SHARED_BASE: Final = 0x1000 << 48
PRIVATE_BASE: Final = 0x2000 << 48


def region_base(region: int) -> int:
    """The middle of the region, so that a negative offset stays inside."""
    return (2 * region + 1) << REGION_BITS - 1


def buffer_base(number: int) -> int:
    return region_base(RUNTIME_REGION + 1 + number)


def buffer_number(address: int) -> int:
    return (address >> REGION_BITS) - RUNTIME_REGION - 1


class Memory(Protocol):
    """Each address starts a row of bytes."""

    def read(self, addresses: Array, size: int) -> Array: ...

    def write(self, addresses: Array, data: Array) -> None: ...


class Bytes:
    """A plain array of bytes, whose addresses start at 0."""

    def __init__(self, name: str, data: Array) -> None:
        self.name = name
        self.data = data
        self._windows: dict[int, Array] = {}

    def rows(self, size: int) -> Array:
        """A view whose row n is the `size` bytes from address n."""
        if size not in self._windows:
            shape = max(len(self.data) - size + 1, 0), size
            self._windows[size] = np.lib.stride_tricks.as_strided(self.data, shape, (1, 1))
        return self._windows[size]

    def check(self, addresses: Array, size: int) -> None:
        # As unsigned, a negative address is the largest.
        if len(addresses) and int(addresses.view(np.uint64).max()) + size > len(self.data):
            first = int(addresses[(addresses < 0) | (addresses > len(self.data) - size)][0])
            where = f"bytes {first} to {first + size - 1} are outside {self.name}"
            raise Fatal("out-of-bounds", f"{where}, which has {len(self.data)} bytes", True)

    def read(self, addresses: Array, size: int) -> Array:
        self.check(addresses, size)
        data: Array = self.rows(size)[addresses]
        return data

    def write(self, addresses: Array, data: Array) -> None:
        self.check(addresses, data.shape[1])
        self.rows(data.shape[1])[addresses] = data


class GlobalMemory:
    """The runtime's region, then a region for each buffer."""

    def __init__(self, regions: list[Memory]) -> None:
        self.regions = regions

    def _split(self, addresses: Array) -> Iterator[tuple[Memory, Array | slice, Array]]:
        numbers = addresses >> REGION_BITS
        distinct = dict.fromkeys(numbers.tolist())
        for number in distinct:
            chosen = slice(None) if len(distinct) == 1 else numbers == number
            if not 0 <= number - RUNTIME_REGION < len(self.regions):
                raise WildAccess(int(addresses[chosen][0]))
            offsets = addresses[chosen] - region_base(number)
            yield self.regions[number - RUNTIME_REGION], chosen, offsets

    def read(self, addresses: Array, size: int) -> Array:
        data = np.empty((len(addresses), size), np.uint8)
        for region, chosen, offsets in self._split(addresses):
            data[chosen] = region.read(offsets, size)
        return data

    def write(self, addresses: Array, data: Array) -> None:
        for region, chosen, offsets in self._split(addresses):
            region.write(offsets, data[chosen])


class Ranged:
    """Memory behind a buffer resource. From `end` on, each dword reads as 0 and is not written."""

    def __init__(self, memory: Memory, end: int) -> None:
        self.memory = memory
        self.end = end

    def _pieces(self, addresses: Array, size: int) -> Iterator[tuple[Array, slice]]:
        crosses = (addresses < self.end) & (addresses > self.end - size)
        step = min(size, 4) if crosses.any() else size
        for start in range(0, size, step):
            yield addresses <= self.end - start - step, slice(start, start + step)

    def read(self, addresses: Array, size: int) -> Array:
        data = np.zeros((len(addresses), size), np.uint8)
        for inside, piece in self._pieces(addresses, size):
            width = piece.stop - piece.start
            data[inside, piece] = self.memory.read(addresses[inside] + piece.start, width)
        return data

    def write(self, addresses: Array, data: Array) -> None:
        for inside, piece in self._pieces(addresses, data.shape[1]):
            self.memory.write(addresses[inside] + piece.start, data[inside, piece])
