"""Triton kernels whose results depend on lane layouts that the corpus does not exercise."""

import triton
import triton.language as tl


@triton.jit
def product(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    x, y = tl.load(a + m[:, None] * K + k), tl.load(b + k[:, None] * N + n)
    tl.store(c + m[:, None] * N + n, tl.dot(x, y, out_dtype=c.dtype.element_ty))


@triton.jit
def scaled_product(a, a_scales, b, b_scales, c, A: tl.constexpr, B: tl.constexpr, M: tl.constexpr):
    KA: tl.constexpr = 128 if A == "e2m1" else 256
    KB: tl.constexpr = 128 if B == "e2m1" else 256
    m, blocks = tl.arange(0, M), tl.arange(0, 8)
    x = tl.load(a + m[:, None] * KA + tl.arange(0, KA))
    y = tl.load(b + tl.arange(0, KB)[:, None] + m * KB)
    x_scales = tl.load(a_scales + m[:, None] * 8 + blocks)
    y_scales = None if B == "bf16" else tl.load(b_scales + m[:, None] * 8 + blocks)
    tl.store(c + m[:, None] * M + m, tl.dot_scaled(x, x_scales, A, y, y_scales, B))


@triton.jit
def convert(x, y):
    at = tl.arange(0, 1024)
    tl.store(y + at, tl.load(x + at).to(y.dtype.element_ty))


@triton.jit
def across_lanes(x, sums, scans, ordered, counts, totals):
    rows, columns = tl.arange(0, 4), tl.arange(0, 128)
    at = rows[:, None] * 128 + columns
    values = tl.load(x + at)
    tl.store(sums + rows, tl.sum(values, 1))
    tl.store(scans + at, tl.cumsum(values, 1))
    tl.store(ordered + at, tl.sort(values, 1))
    tl.store(counts + tl.arange(0, 32), tl.histogram(tl.ravel(values), 32))
    tl.atomic_add(totals + values, 1.0)


@triton.jit
def functions(x, y):
    at = tl.arange(0, 128)
    v = tl.load(x + at)
    tl.store(y + at, tl.exp(v) + tl.log(tl.abs(v)) + tl.sin(v * 1000) + tl.erf(v) + tl.rsqrt(v * v))
