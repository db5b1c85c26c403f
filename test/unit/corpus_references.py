"""Inputs for each corpus kernel, and its result as NumPy computes it from the source."""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np

import mirtools

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
}
LDS_BYTES = {"gfx950": 160 << 10, "gfx1250": 320 << 10}


class Case(NamedTuple):
    """`expected` is what `output`, one of the arguments or a view of one, should then hold."""

    grid: tuple
    arguments: list
    output: np.ndarray
    expected: np.ndarray
    tolerance: float  # a fraction of the largest element


def error_of(name, assembly, trips, **options):
    """The kernel's largest error as a multiple of the tolerance. `name` is 'CPU/kernel'."""
    cpu, _, kernel = name.partition("/")
    case = CASES[kernel.split("_")[0]](kernel, trips, np.random.default_rng(trips))
    lds_bytes = 0 if kernel.startswith("lds") else LDS_BYTES[cpu]
    mirtools.run_kernel(assembly, case.grid, case.arguments, lds_bytes=lds_bytes, **options)
    got, expected = case.output.astype(float), case.expected
    if not np.array_equal(np.isfinite(got), np.isfinite(expected)):
        return np.inf
    got, expected = np.nan_to_num(got), np.nan_to_num(expected)
    return abs(got - expected).max() / (case.tolerance * max(abs(expected).max(), 1e-9))


def _shape(kernel):
    return map(int, re.search(r"\d+(x\d+)+(_d\d+)?", kernel)[0].replace("_d", "x").split("x"))


def _normal(random, dtype, *shape):
    return random.normal(size=shape).astype(np.float32).astype(dtype)


def _factors(kernel, trips, random, count):
    """The depth, A, and `count` transposes of B. There is one tile of rows and two of columns."""
    m, n, tile = _shape(kernel)
    dtype, depth = TYPES[kernel.split("_")[1]], tile * trips
    return depth, *(_normal(random, dtype, rows, depth + 32) for rows in [m] + [2 * n] * count)


def _product(a, b, start, stop):
    return a[:, start:stop].astype(float) @ b[:, start:stop].astype(float).T


def _gemm(kernel, trips, random):
    depth, a, b = _factors(kernel, trips, random, 1)
    c = np.full((len(a), len(b)), 7, TYPES["f16" if "_f16_" in kernel else "bf16"])
    bias, alpha = _normal(random, np.float32, len(b)), 0.25
    expected = _product(a, b, 0, depth)
    if "relu" in kernel:
        expected = np.maximum(expected * alpha + bias, 0)
    if "hardswish" in kernel:
        expected = expected * alpha + bias
        expected = expected * np.clip(expected / 6 + 0.5, 0, 1)
    if kernel.endswith("_nn"):
        b = b.T.copy()
    arguments = [a, b, c, bias, depth, a.shape[1], b.shape[1], c.shape[1], alpha]
    return Case((1, 2), arguments, c, expected, 2**-7)


def _gated(kernel, trips, random):
    depth, a, g, u = _factors(kernel, trips, random, 2)
    c = np.full((len(a), len(g)), 7, a.dtype)
    gate = _product(a, g, 0, depth)
    expected = gate / (1 + np.exp(-gate)) * _product(a, u, 0, depth)
    arguments = [a, g, u, c, depth, a.shape[1], g.shape[1], c.shape[1]]
    return Case((1, 2), arguments, c, expected, 2**-7)


def _blockscale(kernel, trips, random):
    depth, a, b = _factors(kernel, trips, random, 1)
    m, n, tile = _shape(kernel)
    c = np.full((m, 2 * n), 7, TYPES["bf16"])
    row_scales = _normal(random, np.float32, trips + 1, m)
    tile_scales = _normal(random, np.float32, 2 * trips + 1)
    expected = np.zeros(c.shape)
    for trip in range(trips):
        factors = np.outer(row_scales[trip], tile_scales[[trip, trips + trip]].repeat(n))
        expected += _product(a, b, trip * tile, (trip + 1) * tile) * factors
    arguments = [a, b, c, row_scales, tile_scales, depth, a.shape[1], b.shape[1], 2 * n, m]
    return Case((1, 2), arguments, c, expected, 2**-7)


def _attention(kernel, trips, random):
    """A causal kernel's trips follow from its tile of queries, so it cannot make none."""
    queries, keys, d = _shape(kernel)
    tiles = min(trips + 1, 3) if "causal" in kernel else 1
    length = tiles * queries if "causal" in kernel else trips * keys
    dtype, scale = TYPES[kernel.split("_")[1]], 0.125
    q = _normal(random, dtype, tiles * queries, d)
    k, v = (_normal(random, dtype, max(length, 1), d) for _ in range(2))
    out = np.full(q.shape, 7, dtype)
    weights = np.exp2(_product(q, k[:length], 0, d) * scale)
    if "causal" in kernel:
        weights = np.tril(weights)
    with np.errstate(invalid="ignore"):
        expected = weights @ v[:length].astype(float) / weights.sum(axis=1, keepdims=True)
    return Case((tiles, 1), [q, k, v, out, length, scale], out, expected, 2**-6)


def _tile(fragments, run):
    """[..., 16 rows, K] from the elements of 32 lanes, whose halves take turns at `run` of K."""
    *outer, _, count = fragments.shape
    split = fragments.astype(float).reshape(*outer, 2, 16, count // run, run)
    return np.moveaxis(split, -4, -2).reshape(*outer, 16, 2 * count)


def _lanes(tiles):
    """[..., 32 lanes, 8] from [..., 16, 16]."""
    outer = tiles.shape[:-2]
    return tiles.reshape(*outer, 2, 8, 16).swapaxes(-1, -2).reshape(*outer, 32, 8)


def _lds_gemm(kernel, trips, random):
    mi, ni, ki = _shape(kernel)
    given = _normal(random, np.float16, trips + 2, 2 * (mi + ni), ki, 32, 16)
    out = np.full((mi, ni, 2, 2, 32, 8), 7, np.float32)
    tiles = _tile(given[:trips], 8)
    x = tiles[:, : 2 * mi].reshape(trips, 2, mi, ki, 16, 32)
    y = tiles[:, 2 * mi :].reshape(trips, 2, ni, ki, 16, 32)
    expected = _lanes(np.einsum("tridmk,tcjdnk->ijrcmn", x, y, optimize=True))
    return Case((1,), [given, out, trips], out, expected, 1e-5)


def _mx_gemm(kernel, trips, random):
    mi, ni = _shape(kernel)
    blocks = 8 if "scale16" in kernel else 4
    steps = max(trips, 1)
    a = _normal(random, TYPES["fp8"], steps, mi, 4, 32, 64)
    if "fp4" in kernel:
        b = random.integers(0, 256, (steps, ni, 32, 64), np.uint8)
        nibbles = np.stack((b & 15, b >> 4), axis=-1).reshape(steps, ni, 32, 128)[..., :64]
        y = _tile(nibbles.view(ml_dtypes.float4_e2m1fn), 32)
    else:
        b = _normal(random, TYPES["fp8"], steps, ni, 32, 64)
        y = _tile(b, 16)
    x = _tile(a, 16)
    sa, sb = (random.integers(124, 131, (steps * mi * ni, blocks), np.uint8) for _ in range(2))
    per_lane = random.integers(124, 131, (steps, mi, 4, 32, blocks), np.uint8)

    def scaled(tiles, octets):
        return tiles * np.exp2(octets.astype(int) - 127.0).repeat(128 // blocks, axis=-1)

    def product(k, i, j, p, q):
        return scaled(x[k, i], p) @ scaled(y[k, j], q).T

    def scales(k, i, j):
        if "shared" in kernel or "divergent" in kernel:
            return sa[k], sa[k]
        if "invariant" in kernel:
            return sa[i], sb[j]
        if "mixed" in kernel:
            return per_lane[k, i, :, :16], sb[k]
        if "unpaired" in kernel:
            return sa[k], sb[(k * mi + i) * ni + j]
        return sa[k * mi + i], sb[k * ni + j]

    expected = np.zeros((mi, ni, 4, 16, 16))
    for i, j in np.ndindex(mi, ni):
        for k in range(trips):
            expected[i, j] += product(k, i, j, *scales(k, i, j))
        if "divergent" in kernel:
            last = sa[trips - 1] if trips else np.array([127, 0, 0, 0])
            expected[i, j] += product(0, i, j, last, last)
    if "divergent" in kernel:
        per_lane = np.full(128, trips, np.int32)
    c = np.full((mi, ni, 4, 32, 8), 7, np.float32)
    return Case((1, 1), [a, b, c, sa, sb, per_lane, trips], c, _lanes(expected), 1e-5)


CASES = {
    "gemm": _gemm,
    "gated": _gated,
    "blockscale": _blockscale,
    "attn": _attention,
    "lds": _lds_gemm,
    "mx": _mx_gemm,
}
