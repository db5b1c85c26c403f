"""Made-up arguments, and buffers whose contents are a function of the address."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Final, NamedTuple

import numpy as np

from mirtools.execute.faults import OverBudget
from mirtools.execute.launch import Launch, Triple
from mirtools.execute.memory import MOST_BUFFERS, buffer_base
from mirtools.execute.numbers import Array

# A *source* is something that a filling chooses: a dword of the arguments, the contents of a
# buffer, or a coordinate of the workgroup.
ARGUMENT, BUFFER, WORKGROUP = "argument", "buffer", "workgroup"
Source = tuple[str, int]

# What runs have shown a source to be. Without any, it is an integer argument or a buffer of data.
POINTER, FLOAT, COUNT, DOUBLE, WIDE = "pointer", "float", "count", "double", "wide"
SIZES, OFFSETS, INDICES, SCALES = "sizes", "offsets", "indices", "scales"
Roles = dict[Source, frozenset[str]]

_PERIOD: Final = 8 * 65521
_MOST_STORED_BYTES: Final = 4 << 20
_TABLE_SPACING = 1 << 28  # between the places that a buffer of pointers points to


@dataclass(frozen=True)
class Filling:
    """Every integer is `size`, plus some multiple of `spread`, unless `chosen` has it."""

    size: int
    spread: int = 0
    is_positive: bool = False  # data have no sign, for the sake of roots and logarithms
    chosen: dict[Source, int] = field(default_factory=dict)

    def value(self, source: Source) -> int:
        kind, number = source
        usual = (
            0 if kind == WORKGROUP else self.size + self.spread * (number % 13) * (kind == ARGUMENT)
        )
        return self.chosen.get(source, usual)

    @property
    def ids(self) -> Triple:
        return self.value((WORKGROUP, 0)), self.value((WORKGROUP, 1)), self.value((WORKGROUP, 2))

    def choosing(self, values: dict[Source, int]) -> "Filling":
        return Filling(self.size, self.spread, self.is_positive, self.chosen | values)


def pointer_dwords(launch: Launch, roles: Roles) -> list[int]:
    """Where each buffer's address starts among the arguments. New ones are added at the end."""
    stated = [each.offset // 4 for each in launch.arguments if each.kind == "global_buffer"]
    found = [n - 1 for (kind, n), role in roles.items() if kind == ARGUMENT and POINTER in role]
    return (stated + found)[:MOST_BUFFERS]


def made_up_arguments(launch: Launch, roles: Roles, filling: Filling) -> bytearray:
    data = bytearray(launch.arguments_size + 8)
    for _, kind, offset, size in launch.arguments:
        if kind == "dynamic_shared_pointer":
            struct.pack_into("<I", data, offset, -(-launch.static_lds_bytes // 16) * 16)
        elif size < 4:
            is_half = size == 2 and FLOAT in roles.get((ARGUMENT, offset // 4), ())
            value = 0x3E00 if is_half else filling.chosen.get((ARGUMENT, offset // 4), 1)
            data[offset : offset + size] = (value % 256**size).to_bytes(size, "little")
        else:
            for dword in range(offset // 4, (offset + size) // 4):
                is_high = size == 8 and 4 * dword > offset
                struct.pack_into("<I", data, 4 * dword, _dword(roles, filling, dword, is_high))
    for number, dword in enumerate(pointer_dwords(launch, roles)):
        struct.pack_into("<Q", data, 4 * dword, buffer_base(number))
    return data


def _dword(roles: Roles, filling: Filling, dword: int, is_high: bool) -> int:
    source = ARGUMENT, dword
    role = roles.get(source, frozenset())
    if DOUBLE in role:
        return 0x3FC80000 + (dword << 10)
    if FLOAT in role:
        return 0x3E400000 + (dword << 13)  # near 0.19, which keeps a softmax soft
    if WIDE in role or is_high:
        return filling.chosen.get(source, 0)
    return filling.value(source) & 0xFFFFFFFF


@cache
def _random_bytes(seed: int, is_scale: bool, is_positive: bool) -> Array:
    """Bytes that make moderate numbers in every float format, or else scales near 1."""
    random = np.random.default_rng(seed)
    if is_scale:
        data = random.integers(125, 130, _PERIOD, np.uint8)
    else:
        data = random.integers(0x20, 0x48, _PERIOD, np.uint8)
        high = np.array([0x3B, 0x3C, 0x3D, 0x3E, 0x3E, 0x3F, 0x3F, 0x3F], np.uint8)
        data[1::2] = high[random.integers(0, 8, _PERIOD // 2, np.uint8)]
        data |= random.integers(0, 1 if is_positive else 2, _PERIOD, np.uint8) << 7
    return np.concatenate((data, data[:64]))


class Store(NamedTuple):
    wave: int
    line: int
    offsets: Array
    data: Array


class MadeUpBuffer:
    """It has no bounds. Stores are kept in a list, and looked at only if a load follows."""

    def __init__(self, number: int, role: frozenset[str], filling: Filling, seed: int) -> None:
        self.number = number
        self.role = role
        self.step = filling.value((BUFFER, number))
        self.random = _random_bytes(seed, SCALES in role, filling.is_positive)
        self.stores: list[Store] = []
        self.stored_bytes = 0
        self.writer: Callable[[], tuple[int, int]] = lambda: (0, 0)  # the running wave and line
        self._latest: dict[int, int] = {}
        self._merged = 0

    def initial(self, octets: Array) -> Array:
        if self.role.isdisjoint((SIZES, OFFSETS, INDICES, POINTER)):
            return np.asarray(self.random.take((octets + self.number * 8 * 7919) % _PERIOD))
        width = 8 if WIDE in self.role or POINTER in self.role else 4
        element = octets // width
        if POINTER in self.role:
            values = buffer_base(MOST_BUFFERS - 1 - self.number) + element % 1024 * _TABLE_SPACING
        elif INDICES in self.role:
            values = element % max(self.step, 1)
        else:
            # A size exceeds the distance between offsets, as a context exceeds its queries.
            values = self.step * (element if OFFSETS in self.role else np.full_like(element, 2))
        return np.asarray((values >> 8 * (octets % width)).astype(np.uint8))

    def read(self, addresses: Array, size: int) -> Array:
        octets = addresses[:, None] + np.arange(size)
        data = self.initial(octets)
        if not self.stores:
            return data
        for store in self.stores[self._merged :]:
            stored = store.offsets[:, None] + np.arange(store.data.shape[1])
            self._latest.update(zip(stored.ravel().tolist(), store.data.tobytes(), strict=True))
        self._merged = len(self.stores)
        merged = bytearray(map(self._latest.get, octets.ravel().tolist(), data.tobytes()))
        return np.frombuffer(merged, np.uint8).reshape(data.shape)

    def write(self, addresses: Array, data: Array) -> None:
        self.stored_bytes += data.size
        if max(self.stored_bytes, 64 * len(self.stores)) > _MOST_STORED_BYTES:
            raise OverBudget(
                f"the workgroup stores over {_MOST_STORED_BYTES >> 20} MiB, or too often"
            )
        self.stores.append(Store(*self.writer(), addresses, data))
