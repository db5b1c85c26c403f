"""What the vector ALU computes in each lane: the types of result and sources, and a function.

Names are LLVM's opcodes without `V_`. A `b` type is bits on which `neg` and `abs` may act.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, Final

import numpy as np

from mirtools.execute.numbers import (
    Array,
    encode,
    fma,
    half_towards_zero,
    larger,
    maximum,
    minimum,
    saturated,
    smaller,
)

Function = Callable[..., Any]
Table = dict[str, tuple[str, Function]]


def _same(a: Array) -> Array:
    return a


def _all_of(function: Function) -> Function:
    return lambda *values: reduce(function, values)


def _nested(outer: Function, inner: Function) -> Function:
    return lambda a, b, c: outer(inner(a, b), c)


def _median(low: Function, high: Function) -> Function:
    return lambda a, b, c: high(low(a, b), low(high(a, b), c))


def _float_median(a: Array, b: Array, c: Array) -> Array:
    has_nan = np.isnan(a) | np.isnan(b) | np.isnan(c)
    return np.where(has_nan, smaller(smaller(a, b), c), _median(smaller, larger)(a, b, c))


def _in_f64(function: Function) -> Function:
    """So that the result is the nearest to the true one, on any host."""
    return lambda a: function(a.astype(np.float64))


def _turns(function: Function) -> Function:
    return _in_f64(lambda a: function(2 * np.pi * (a - np.trunc(a))))


def _fixup(quotient: Array, denominator: Array, numerator: Array) -> Array:
    exact = numerator.astype(np.float64) / denominator
    is_ordinary = np.isfinite(exact) & (exact != 0) & np.isfinite(quotient)
    return np.where(is_ordinary, np.copysign(quotient, exact), exact)


def _floats(kind: str, below_one: float) -> Table:
    one, two, three = (" ".join([kind] * count) for count in (2, 3, 4))
    exponent = "i16" if kind == "f16" else "i32"
    table: Table = {
        "ADD": (two, operator.add),
        "SUB": (two, operator.sub),
        "SUBREV": (two, lambda a, b: b - a),
        "MUL": (two, operator.mul),
        "MUL_LEGACY": (two, lambda a, b: np.where((a == 0) | (b == 0), 0, a * b)),
        **dict.fromkeys(["FMA", "FMAC", "FMAAK", "FMAMK"], (three, fma)),
        **dict.fromkeys(
            ["MAD", "MAC", "MADAK", "MADMK"],
            (three, lambda a, b, c: (a * b).astype(f"f{int(kind[-2:]) // 8}") + c),
        ),
        "MAX": (two, larger),
        "MIN": (two, smaller),
        "MAXIMUM": (two, maximum),
        "MINIMUM": (two, minimum),
        "MAX3": (three, _all_of(larger)),
        "MIN3": (three, _all_of(smaller)),
        "MAXIMUM3": (three, _all_of(maximum)),
        "MINIMUM3": (three, _all_of(minimum)),
        "MAXMIN": (three, _nested(smaller, larger)),
        "MINMAX": (three, _nested(larger, smaller)),
        "MAXIMUMMINIMUM": (three, _nested(minimum, maximum)),
        "MINIMUMMAXIMUM": (three, _nested(maximum, minimum)),
        "MED3": (three, _float_median),
        "CEIL": (one, np.ceil),
        "FLOOR": (one, np.floor),
        "TRUNC": (one, np.trunc),
        "RNDNE": (one, np.rint),
        "FRACT": (one, lambda a: np.minimum(a - np.floor(a), below_one)),
        "FREXP_MANT": (one, lambda a: np.frexp(a)[0]),
        f"FREXP_EXP_{exponent.upper()}": (f"{exponent} {kind}", lambda a: np.frexp(a)[1]),
        "LDEXP": (f"{one} {exponent}", np.ldexp),
        "RCP": (one, lambda a: 1 / a),
        "RCP_IFLAG": (one, lambda a: 1 / a),
        "SQRT": (one, np.sqrt),
        "RSQ": (one, _in_f64(lambda a: 1 / np.sqrt(a))),
        "EXP": (one, _in_f64(np.exp2)),
        "LOG": (one, _in_f64(np.log2)),
        "TANH": (one, _in_f64(np.tanh)),
        "SIN": (one, _turns(np.sin)),
        "COS": (one, _turns(np.cos)),
        "DIV_FIXUP": (three, _fixup),
    }
    return {f"{name}_{kind.upper()}": entry for name, entry in table.items()}


def _integers(kind: str) -> Table:
    two, three = " ".join([kind] * 3), " ".join([kind] * 4)
    table: Table = {
        **dict.fromkeys(["ADD", "ADD_NC"], (two, operator.add)),
        **dict.fromkeys(["SUB", "SUB_NC"], (two, operator.sub)),
        "SUBREV": (two, lambda a, b: b - a),
        **dict.fromkeys(["MUL", "MUL_LO"], (two, operator.mul)),
        "MAD": (three, lambda a, b, c: a * b + c),
        "MAX": (two, np.maximum),
        "MIN": (two, np.minimum),
        "MAX3": (three, _all_of(np.maximum)),
        "MIN3": (three, _all_of(np.minimum)),
        "MAXMIN": (three, _nested(np.minimum, np.maximum)),
        "MINMAX": (three, _nested(np.maximum, np.minimum)),
        "MED3": (three, _median(np.minimum, np.maximum)),
    }
    return {f"{name}_{kind.upper()}": entry for name, entry in table.items()}


def _bitwise(n: int) -> Table:
    kind, count = f"b{n}", f"u{min(n, 32)}"
    two, shift = f"{kind} {kind} {kind}", f"{kind} {count} {kind}"
    return {
        f"MOV_B{n}": (f"{kind} {kind}", _same),
        f"NOT_B{n}": (f"{kind} {kind}", operator.invert),
        f"AND_B{n}": (two, operator.and_),
        f"OR_B{n}": (two, operator.or_),
        f"XOR_B{n}": (two, operator.xor),
        f"XNOR_B{n}": (two, lambda a, b: ~(a ^ b)),
        f"LSHLREV_B{n}": (shift, lambda a, b: b << (a & n - 1)),
        f"LSHRREV_B{n}": (shift, lambda a, b: b >> (a & n - 1)),
        f"ASHRREV_I{n}": (f"i{n} i{min(n, 32)} i{n}", lambda a, b: b >> (a & n - 1)),
    }


def _wide(a: Array) -> Array:
    return a.astype(np.int64 if a.dtype.kind == "i" else np.uint64)


def _low24(a: Array) -> Array:
    """A signed source keeps the sign of bit 23."""
    return _wide(a.astype("i4" if a.dtype.kind == "i" else "u4") << 8 >> 8)


def _signed_field(a: Array, offset: Array, width: Array) -> Array:
    above = 32 - (width & 31)
    return np.where(width & 31, a >> (offset & 31) << above >> above, 0)


def _joined(high: Array, low: Array) -> Array:
    return np.asarray(_wide(high) << 32 | low)


def _permute(a: Array, b: Array, selectors: Array) -> Array:
    octets = _joined(a, b).view(np.uint8).reshape(-1, 8)
    choices = np.zeros((len(a), 14), np.uint8)
    choices[:, :8], choices[:, 8:12], choices[:, 13] = octets, (octets[:, 1::2] >> 7) * 255, 255
    chosen = np.minimum(selectors.view(np.uint8).reshape(-1, 4), 13)
    return choices[np.arange(len(a))[:, None], chosen].view(np.uint32)[:, 0]


def _reversed_bits(a: Array) -> Array:
    return np.packbits(np.unpackbits(a.byteswap().view(np.uint8)), bitorder="little").view("u4")


def _leading_zeros(a: Array) -> Array:
    return np.where(a, 32 - np.frexp(a.astype(np.float64))[1], -1)


def _lanes_below(a: Array, first: int) -> Array:
    below = np.clip(np.arange(len(a)) - first, 0, 32)
    return np.bitwise_count(a & (1 << below) - 1)


def pack(low: Array, high: Array) -> Array:
    return low.astype(np.uint16) | high.astype(np.uint32) << 16


def _pack_as(kind: str, change: Function = _same) -> Function:
    return lambda a, b: pack(encode(change(a), kind), encode(change(b), kind))


def _saturate(kind: str, first: Function = _same) -> Function:
    return lambda a: saturated(first(a), kind)


def _byte(number: int) -> Function:
    return lambda a: a >> 8 * number & 255


def _shift_and_pack(kind: str) -> Function:
    def function(a: Array, b: Array, count: Array) -> Array:
        low, high = (saturated(value >> (count & 31), kind).view(np.uint8) for value in (a, b))
        return low | high.astype(np.uint16) << 8

    return function


def _absolute_differences(bits: int) -> Function:
    def function(a: Array, b: Array, c: Array) -> Any:
        x, y = (value.view(f"u{bits // 8}").reshape(len(c), -1).astype(int) for value in (a, b))
        return abs(x - y).sum(axis=1) + c

    return function


_U2, _U3, _I2, _I3 = "u32 u32 u32", "u32 u32 u32 u32", "i32 i32 i32", "i32 i32 i32 i32"
_TO_FLOAT = "f32 i32, f32 u32, f64 i32, f64 u32, f16 i16, f16 u16, i32 i16, u32 u16"
_BETWEEN_FLOATS = "f32 f16, f16 f32, f32 f64, f64 f32, f32 bf16"
_TO_INTEGER = "i32 f32, u32 f32, i32 f64, u32 f64, i16 f16, u16 f16"

TABLE: Final[Table] = {
    **_floats("f16", 1 - 2**-11),
    **_floats("bf16", 1 - 2**-8),
    **_floats("f32", 1 - 2**-24),
    **_floats("f64", 1 - 2**-53),
    **{k: v for s in "ui" for n in (16, 32, 64) for k, v in _integers(f"{s}{n}").items()},
    **{name: entry for n in (16, 32, 64) for name, entry in _bitwise(n).items()},
    **{f"ACCVGPR_{name}_B32": ("b32 b32", _same) for name in ("READ", "WRITE", "MOV")},
    **{
        f"CVT_{types.upper().replace(' ', '_')}": (types, _same)
        for types in f"{_TO_FLOAT}, {_BETWEEN_FLOATS}".split(", ")
    },
    **{
        f"CVT_{types.upper().replace(' ', '_')}": (types, _saturate(types[:3]))
        for types in _TO_INTEGER.split(", ")
    },
    **{f"CVT_F32_UBYTE{number}": ("f32 u32", _byte(number)) for number in range(4)},
    "CVT_FLR_I32_F32": ("i32 f32", _saturate("i32", np.floor)),
    "CVT_RPI_I32_F32": ("i32 f32", _saturate("i32", lambda a: np.floor(a + 0.5))),
    "CVT_OFF_F32_I4": ("f32 i32", lambda a: (a << 28 >> 28) / 16),
    "CVT_PK_F16_F32": ("u32 f32 f32", _pack_as("f16")),
    "CVT_PK_BF16_F32": ("u32 f32 f32", _pack_as("bf16")),
    "CVT_PKRTZ_F16_F32": ("u32 f32 f32", _pack_as("f16", half_towards_zero)),
    "CVT_PK_I16_I32": ("u32 i32 i32", _pack_as("i16", _saturate("i16"))),
    "CVT_PK_U16_U32": (_U2, _pack_as("u16", _saturate("u16"))),
    "CVT_PK_I16_F32": ("u32 f32 f32", _pack_as("i16", _saturate("i16"))),
    "CVT_PK_U16_F32": ("u32 f32 f32", _pack_as("u16", _saturate("u16"))),
    "PACK_B32_F16": ("u32 b16 b16", pack),
    "ASHR_PK_I8_I32": ("u16 i32 i32 i32", _shift_and_pack("i8")),
    "ASHR_PK_U8_I32": ("u16 i32 i32 i32", _shift_and_pack("u8")),
    "ADD3_U32": (_U3, _all_of(operator.add)),
    "OR3_B32": (_U3, _all_of(operator.or_)),
    "XOR3_B32": (_U3, _all_of(operator.xor)),
    "AND_OR_B32": (_U3, lambda a, b, c: a & b | c),
    "XAD_U32": (_U3, lambda a, b, c: (a ^ b) + c),
    "ADD_LSHL_U32": (_U3, lambda a, b, c: a + b << (c & 31)),
    "LSHL_ADD_U32": (_U3, lambda a, b, c: (a << (b & 31)) + c),
    "LSHL_ADD_U64": ("u64 u64 u32 u64", lambda a, b, c: (a << (b & 7)) + c),
    "LSHL_OR_B32": (_U3, lambda a, b, c: a << (b & 31) | c),
    "BFE_U32": (_U3, lambda a, b, c: a >> (b & 31) & (1 << (c & 31)) - 1),
    "BFE_I32": (_I3, _signed_field),
    "BFI_B32": (_U3, lambda a, b, c: a & b | ~a & c),
    "BFM_B32": (_U2, lambda a, b: (1 << (a & 31)) - 1 << (b & 31)),
    "BFREV_B32": ("u32 u32", _reversed_bits),
    "BCNT_U32_B32": (_U2, lambda a, b: np.bitwise_count(a) + b),
    "FFBH_U32": ("i32 u32", _leading_zeros),
    "FFBH_I32": ("i32 i32", lambda a: _leading_zeros(a ^ a >> 31)),
    "FFBL_B32": ("i32 u32", lambda a: _leading_zeros(_reversed_bits(a))),
    "MBCNT_LO_U32_B32": (_U2, lambda a, b: _lanes_below(a, 0) + b),
    "MBCNT_HI_U32_B32": (_U2, lambda a, b: _lanes_below(a, 32) + b),
    "ALIGNBIT_B32": (_U3, lambda a, b, c: _joined(a, b) >> (c & 31)),
    "ALIGNBYTE_B32": (_U3, lambda a, b, c: _joined(a, b) >> 8 * (c & 3)),
    "PERM_B32": (_U3, _permute),
    **{f"SAD_U{bits}": (_U3, _absolute_differences(bits)) for bits in (8, 16, 32)},
    "MUL_HI_U32": (_U2, lambda a, b: _wide(a) * b >> 32),
    "MUL_HI_I32": (_I2, lambda a, b: _wide(a) * b >> 32),
    "MUL_U32_U24": (_U2, lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF)),
    "MUL_I32_I24": (_I2, lambda a, b: _low24(a) * _low24(b)),
    "MUL_HI_U32_U24": (_U2, lambda a, b: _low24(a) * _low24(b) >> 32),
    "MUL_HI_I32_I24": (_I2, lambda a, b: _low24(a) * _low24(b) >> 32),
    "MAD_U32_U24": (_U3, lambda a, b, c: (a & 0xFFFFFF) * (b & 0xFFFFFF) + c),
    "MAD_I32_I24": (_I3, lambda a, b, c: _low24(a) * _low24(b) + c),
    "MAD_U32_U16": ("u32 u16 u16 u32", lambda a, b, c: _wide(a) * b + c),
    "MAD_I32_I16": ("i32 i16 i16 i32", lambda a, b, c: _wide(a) * b + c),
    "MAD_NC_U64_U32": ("u64 u32 u32 u64", lambda a, b, c: _wide(a) * b + c),
    "MAD_NC_I64_I32": ("i64 i32 i32 i64", lambda a, b, c: _wide(a) * b + c),
}


def _add_then(kind: str, choose: Function) -> tuple[str, Function]:
    """The sum saturates."""
    return f"{kind} " * 4, lambda a, b, c: choose(saturated(a.astype(int) + b, kind), c)


TABLE.update(
    {
        f"ADD_{name}_{kind.upper()}": _add_then(kind, choose)
        for name, choose in (("MAX", np.maximum), ("MIN", np.minimum))
        for kind in ("u16", "i16", "u32", "i32")
    }
)
