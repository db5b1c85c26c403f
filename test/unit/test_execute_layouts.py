"""Lane layouts, scales and conversions, as Triton's compiler relies on them, against NumPy."""

import math
import re

import ml_dtypes
import numpy as np
import pytest

from mirtools.target import CPUS

pytestmark = pytest.mark.triton

FORMATS = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "bf16": ml_dtypes.bfloat16,
}


def run(name, cpu, *arguments, **options):
    import layout_kernels

    from mirtools.triton.execute import run

    kernel = getattr(layout_kernels, name)
    return run(kernel, (1,), *arguments, arch=cpu, **options).asm["amdgcn"]


def small_numbers(seed, dtype, *shape):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32).astype(dtype)


@pytest.mark.parametrize(
    ("cpu", "dtype", "result", "shape", "mnemonic"),
    [
        ("gfx942", np.float32, np.float32, (32, 32, 16), "_xf32"),
        ("gfx950", np.float32, np.float32, (32, 32, 16), "v_mfma_f32_32x32x2"),
        ("gfx942", np.float64, np.float64, (16, 16, 16), "v_mfma_f64_16x16x4"),
        ("gfx942", np.float16, np.float32, (4, 64, 64), "v_mfma_f32_4x4x4"),
        ("gfx942", ml_dtypes.float8_e4m3fnuz, np.float32, (16, 16, 64), "_fp8_fp8"),
        ("gfx950", np.int8, np.int32, (32, 32, 64), "ds_read_b64_tr_b8"),
        ("gfx1250", np.int8, np.int32, (32, 32, 64), "ds_load_tr8_b64"),
        ("gfx1250", np.float32, np.float32, (16, 16, 16), "v_wmma_f32_16x16x4"),
    ],
)
def test_a_product_is_exact(cpu, dtype, result, shape, mnemonic):
    m, n, k = shape
    a, b, c = small_numbers(0, dtype, m, k), small_numbers(1, dtype, k, n), np.zeros((m, n), result)
    assert mnemonic in run("product", cpu, a, b, c, m, n, k, num_warps=1)
    assert np.array_equal(c, a.astype(float) @ b.astype(float))


def scaled_factor(seed, name, rows):
    """Its bytes, its scales, and the numbers that they stand for."""
    random = np.random.default_rng(seed)
    scales = random.integers(125, 130, (rows, 8), np.uint8)
    if name == "e2m1":
        data = random.integers(0, 256, (rows, 128), np.uint8)
        values = (
            np.stack((data & 15, data >> 4), -1).reshape(rows, -1).view(ml_dtypes.float4_e2m1fn)
        )
    else:
        data = values = small_numbers(seed, FORMATS[name], rows, 256)
    factors = 1 if name == "bf16" else np.exp2(scales - 127.0).repeat(32, axis=1)
    data = data if name == "bf16" else data.view(np.uint8)
    return data, scales, values.astype(float) * factors


@pytest.mark.parametrize(
    ("cpu", "formats", "rows", "mnemonic"),
    [
        ("gfx950", "e4m3 e2m1", 32, "v_mfma_scale_f32_32x32x64"),
        ("gfx950", "e2m1 e5m2", 16, "v_mfma_scale_f32_16x16x128"),
        ("gfx950", "e2m1 bf16", 32, "v_cvt_scalef32_pk_bf16_fp4"),
        ("gfx1250", "e4m3 e2m1", 32, "v_wmma_scale_f32_16x16x128"),
        ("gfx1250", "e2m1 e2m1", 32, "v_wmma_scale_f32"),
        ("gfx1250", "e2m1 bf16", 32, "v_cvt_scale_pk8_bf16_fp4"),
        ("gfx1250", "e4m3 bf16", 32, "v_cvt_scale_pk8_bf16_fp8"),
    ],
)
def test_a_scaled_product_is_exact(cpu, formats, rows, mnemonic):
    a, b = (scaled_factor(seed, name, rows) for seed, name in enumerate(formats.split()))
    c = np.zeros((rows, rows), np.float32)
    arguments = [*a[:2], *b[:2], c, *formats.split(), rows]
    assembly = run("scaled_product", cpu, *arguments, num_warps=2)
    assert np.array_equal(c, a[2] @ b[2].T)
    assert mnemonic in assembly, set(re.findall(r"v_\w*(?:mfma|wmma|cvt)\w*", assembly))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("wide", [np.float32, ml_dtypes.bfloat16])
def test_8_bit_floats_convert_both_ways(cpu, wide):
    narrow = ml_dtypes.float8_e4m3fnuz if cpu == "gfx942" else FORMATS["e4m3"]
    x = (np.random.default_rng(0).normal(size=1024) * 20).astype(np.float32).astype(wide)
    y, z = np.zeros(1024, narrow), np.zeros(1024, wide)
    run("convert", cpu, x, y, num_warps=1)
    run("convert", cpu, y, z, num_warps=1)
    assert np.array_equal(z, x.astype(np.float32).astype(narrow).astype(np.float32))


@pytest.mark.parametrize("cpu", CPUS)
def test_reductions_scans_sorts_and_atomics(cpu):
    x = np.random.default_rng(0).integers(0, 32, (4, 128), np.int32)
    sums, counts, totals = np.zeros(4, np.int32), np.zeros(32, np.int32), np.zeros(32, np.float32)
    scans, ordered = np.zeros_like(x), np.zeros_like(x)
    run("across_lanes", cpu, x, sums, scans, ordered, counts, totals, num_warps=8)
    assert np.array_equal(sums, x.sum(axis=1))
    assert np.array_equal(scans, x.cumsum(axis=1))
    assert np.array_equal(ordered, np.sort(x))
    assert counts.tolist() == totals.tolist() == np.bincount(x.ravel(), minlength=32).tolist()


@pytest.mark.parametrize(("cpu", "dtype"), [("gfx950", np.float64), ("gfx1250", np.float32)])
def test_library_functions(cpu, dtype):
    x = np.random.default_rng(0).normal(size=128).astype(dtype)
    y = np.zeros_like(x)
    run("functions", cpu, x, y)
    expected = np.exp(x) + np.log(abs(x)) + np.sin(x * 1000) + list(map(math.erf, x)) + 1 / abs(x)
    np.testing.assert_allclose(y, expected, rtol=50 * np.finfo(dtype).eps, atol=1e-6)
