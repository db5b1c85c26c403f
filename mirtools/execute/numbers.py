"""The number formats of registers, and arithmetic that NumPy lacks or leaves to the host."""

from fractions import Fraction
from functools import cache
from typing import Any, Final

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPES: Final[dict[str, np.dtype[Any]]] = {
    name: np.dtype(dtype)
    for name, dtype in {
        **{f"{kind}{bits}": f"u{bits // 8}" for kind in "bu" for bits in (8, 16, 32, 64)},
        **{f"i{bits}": f"i{bits // 8}" for bits in (8, 16, 32, 64)},
        **{f"f{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
        "bf16": ml_dtypes.bfloat16,
        "fp8": ml_dtypes.float8_e4m3fn,
        "bf8": ml_dtypes.float8_e5m2,
        "fp8_fnuz": ml_dtypes.float8_e4m3fnuz,
        "bf8_fnuz": ml_dtypes.float8_e5m2fnuz,
        "fp6": ml_dtypes.float6_e2m3fn,
        "bf6": ml_dtypes.float6_e3m2fn,
        "fp4": ml_dtypes.float4_e2m1fn,
        "e8m0": ml_dtypes.float8_e8m0fnu,
    }.items()
}
_NARROW_BITS = {"fp6": 6, "bf6": 6, "fp4": 4}


def bits_of(kind: str) -> int:
    return _NARROW_BITS.get(kind, 8 * DTYPES[kind].itemsize)


def is_float(kind: str) -> bool:
    return kind[0] == "f" or kind.startswith("bf")


def unsigned(bits: int) -> np.dtype[Any]:
    return DTYPES[f"u{max(bits, 8)}"]


def signed(value: int, bits: int) -> int:
    return (value & (1 << bits) - 1 ^ 1 << bits - 1) - (1 << bits - 1)


@cache
def float_table(kind: str) -> Array:
    """The F32 value of each bit pattern of a format of up to 16 bits."""
    bits = bits_of(kind)
    return np.arange(1 << bits, dtype=unsigned(bits)).view(DTYPES[kind]).astype(np.float32)


def fields(rows: Array, bits: int) -> Array:
    """Cut registers (a row each) into fields, lowest first: a row for each lane."""
    lanes = np.ascontiguousarray(rows.T)
    if bits >= 8:
        return lanes.view(unsigned(bits))
    flat = np.unpackbits(lanes.view(np.uint8), axis=1, bitorder="little")
    return np.packbits(flat.reshape(len(lanes), -1, bits), axis=2, bitorder="little")[:, :, 0]


def registers(values: Array, bits: int) -> Array:
    """The inverse of `fields`."""
    if bits < 8:
        flat = np.unpackbits(values[:, :, None], axis=2, count=bits, bitorder="little")
        values = np.packbits(flat.reshape(len(values), -1), axis=1, bitorder="little")
    return np.ascontiguousarray(values).view(np.uint32).T


def elements(rows: Array, kind: str) -> Array:
    """The numbers that registers hold, a row for each lane. Narrow floats become F32."""
    bits = bits_of(kind)
    if is_float(kind) and bits <= 16:
        return float_table(kind).take(fields(rows, bits))
    return fields(rows, bits).view(DTYPES[kind])


def encode(values: Array, kind: str, saturates: bool = False) -> Array:
    """The bits of the nearest numbers of a format. Every NaN becomes the same one."""
    dtype = DTYPES[kind]
    if is_float(kind):
        values = np.where(values != values, np.nan, values)
        if saturates:
            top = float_table(kind)[np.isfinite(float_table(kind))].max()
            values = np.where(np.isinf(values), values, np.clip(values, -top, top))
    return values.astype(dtype).view(unsigned(8 * dtype.itemsize))


def flushed(values: Array) -> Array:
    """F32 denormals become zeros of the same sign."""
    return np.where(abs(values) < np.finfo(np.float32).tiny, values * 0, values)


def fma(a: Array, b: Array, c: Array) -> Array:
    if a.dtype == np.float64:
        return exact_fma(a, b, c, 0)
    # The product is exact in F64.
    result: Array = np.multiply(a, b, dtype=np.float64) + c
    return result


def exact_fma(a: Array, b: Array, c: Array, exponent: Array | int) -> Array:
    """(a * b + c) * 2**exponent in F64, rounded once."""
    result: Array = np.ldexp(a * b + c, exponent)
    exponents = np.broadcast_to(exponent, a.shape)
    for at in zip(*np.nonzero(np.isfinite(a) & np.isfinite(b) & np.isfinite(c)), strict=True):
        value = Fraction(a[at]) * Fraction(b[at]) + Fraction(c[at])
        try:
            result[at] = value * Fraction(2) ** int(exponents[at]) or result[at] * 0
        except OverflowError:
            result[at] = np.inf if value > 0 else -np.inf
    return result


def larger(a: Array, b: Array) -> Array:
    """Ignores a NaN, and puts +0 above -0."""
    return np.where(a == b, np.where(np.signbit(a), b, a), np.fmax(a, b))


def smaller(a: Array, b: Array) -> Array:
    return np.where(a == b, np.where(np.signbit(a), a, b), np.fmin(a, b))


def maximum(a: Array, b: Array) -> Array:
    """As `larger`, but a NaN wins."""
    return np.where(np.isnan(a) | np.isnan(b), np.nan, larger(a, b))


def minimum(a: Array, b: Array) -> Array:
    return np.where(np.isnan(a) | np.isnan(b), np.nan, smaller(a, b))


def saturated(values: Array, kind: str) -> Array:
    """Towards zero into an integer type of up to 32 bits; a NaN gives 0."""
    limits = np.iinfo(DTYPES[kind])
    wide = np.where(values != values, 0, values).astype(np.float64)
    return np.minimum(np.maximum(wide, limits.min), limits.max).astype(DTYPES[kind])


def half_towards_zero(values: Array) -> Array:
    nearest = values.astype(np.float16)
    return np.where(abs(nearest) > abs(values), np.nextafter(nearest, np.float16(0)), nearest)
