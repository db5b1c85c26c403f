"""What a run left in its buffers, and where two runs differ."""

from typing import NamedTuple

import numpy as np

from mirtools.execute.filling import MadeUpBuffer, Store
from mirtools.execute.numbers import Array


class Mismatch(NamedTuple):
    """The first dword that differs. Where a run stored nothing, its value and store are None."""

    buffer: int
    offset: int
    values: tuple[int | None, int | None]
    stores: tuple[Store | None, Store | None]
    differing_bytes: int


class _Image(NamedTuple):
    octets: Array  # sorted
    values: Array


def _octets(store: Store) -> Array:
    return (store.offsets[:, None] + np.arange(store.data.shape[1])).ravel()


def _image(buffer: MadeUpBuffer) -> _Image:
    if not buffer.stores:
        return _Image(np.zeros(0, np.int64), np.zeros(0, np.uint8))
    octets = np.concatenate([_octets(store) for store in buffer.stores])
    values = np.concatenate([store.data.ravel() for store in buffer.stores])
    order = np.argsort(octets, kind="stable")
    last = order[np.append(np.diff(octets[order]) != 0, True)]
    return _Image(octets[last], values[last])


def _same_stores(a: MadeUpBuffer, b: MadeUpBuffer) -> bool:
    return len(a.stores) == len(b.stores) and all(
        x.offsets.tobytes() == y.offsets.tobytes() and x.data.tobytes() == y.data.tobytes()
        for x, y in zip(a.stores, b.stores, strict=True)
    )


def _contested(buffer: MadeUpBuffer) -> Array:
    """The bytes that several waves store, whose value depends on their order."""
    pairs = np.unique(np.concatenate([_octets(store) * 64 + store.wave for store in buffer.stores]))
    octets = pairs >> 6
    contested: Array = octets[1:][np.diff(octets) == 0]
    return contested


def _differing(a: _Image, b: _Image) -> Array:
    if np.array_equal(a.octets, b.octets):
        differing: Array = a.octets[a.values != b.values]
        return differing
    return np.unique(np.setxor1d(a.octets << 8 | a.values, b.octets << 8 | b.values) >> 8)


def first_mismatch(
    first: list[MadeUpBuffer], second: list[MadeUpBuffer], has_same_order: bool
) -> Mismatch | None:
    found, count = None, 0
    for a, b in zip(first, second, strict=True):
        if _same_stores(a, b):
            continue
        images = _image(a), _image(b)
        differing = _differing(*images)
        if len(differing) and a.stores and not has_same_order:
            differing = np.setdiff1d(differing, _contested(a))
        count += len(differing)
        if len(differing) and found is None:
            byte = int(differing[0])
            values = _dword(images[0], byte), _dword(images[1], byte)
            stores = _last_store(a, byte), _last_store(b, byte)
            found = Mismatch(a.number, byte & ~3, values, stores, 0)
    return found and found._replace(differing_bytes=count)


def _dword(image: _Image, byte: int) -> int | None:
    if byte not in image.octets:
        return None
    chosen = image.octets >> 2 == byte >> 2
    return int((image.values[chosen].astype(int) << 8 * (image.octets[chosen] & 3)).sum())


def _last_store(buffer: MadeUpBuffer, byte: int) -> Store | None:
    return next((store for store in reversed(buffer.stores) if byte in _octets(store)), None)


def has_variety(buffers: list[MadeUpBuffer]) -> bool:
    """False if all that was stored is one number, such as 0 or a NaN."""
    stored = b"".join(store.data.tobytes() for buffer in buffers for store in buffer.stores)
    return len(stored) <= 8 or stored[8:] != stored[:-8]
