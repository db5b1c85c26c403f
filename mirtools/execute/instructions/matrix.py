"""MFMA and WMMA, dense, sparse and scaled.

Lane layouts are those of AMD's matrix instruction calculator and of its emulator, rocjitsu. Sums
are taken in F64 and rounded once, which hardware does not do.
"""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from mirtools.execute.faults import NotModelled
from mirtools.execute.instructions.conversions import native
from mirtools.execute.instructions.modifiers import ABS, HIGH, HIGH_RESULT, NEG, source, then
from mirtools.execute.numbers import (
    Array,
    bits_of,
    elements,
    encode,
    fields,
    float_table,
    is_float,
    registers,
    saturated,
)
from mirtools.execute.operands import Operands, Read
from mirtools.execute.wave import Action, Wave

_NAME = re.compile(
    r"V_(MFMA|SMFMAC|WMMA)(?:_SCALE(?:16)?)?_([A-Z0-9]+)_(\d+)X(\d+)X(\d+)_?([A-Z]\w*?)(?:_1K)?"
)
_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
_SCALE_FORMATS = {0: "e8m0", 2: "fp8"}
_ALIASES = {"f4": "fp4", "xf32": "f32", "iu8": "u8"}


class Shape(NamedTuple):
    m: int
    n: int
    k: int
    blocks: int  # independent products
    is_wmma: bool


def decode(operands: Operands) -> Action | None:
    match = _NAME.fullmatch(operands.name)
    if match is None:
        return None
    # `bf16f32` takes C in F32 and gives D in BF16.
    d_kind, c_kind = ("bf16", "f32") if match[2] == "BF16F32" else (match[2].lower(),) * 2
    m, n, k = map(int, match.group(3, 4, 5))
    result = operands.result("vdst")
    blocks = result.dwords * 32 * operands.lanes // (m * n * bits_of(d_kind))
    shape = Shape(m, n, k, blocks, match[1] == "WMMA")
    a_kind, b_kind = _factor_kinds(operands, match[6].lower())
    if match[1] == "SMFMAC":
        a, b = _sparse_factors(operands, shape, a_kind, b_kind)
    else:
        a, b = _factor(operands, shape, 0, a_kind), _factor(operands, shape, 1, b_kind)
    c = _addend(operands, c_kind)
    order = _result_order(shape, operands.lanes, bits_of(d_kind))
    rows = slice(result.first, result.first + result.dwords)
    saturates = operands.imm("clamp")

    def run(wave: Wave) -> None:
        """Matrix instructions ignore EXEC, unless it is 0 for a WMMA."""
        total = (a(wave) @ b(wave).swapaxes(1, 2)).take(order) + c(wave)
        if d_kind == "f32" and not np.isnan(total.sum()):
            wave.f[rows] = total.T
            return
        if d_kind == "i32":
            total = saturated(total, d_kind) if saturates else total.astype(np.int64)
        wave.v[rows] = registers(encode(total, d_kind), bits_of(d_kind))

    return (lambda wave: run(wave) if wave.exec else None) if shape.is_wmma else run


def _factor_kinds(operands: Operands, spelled: str) -> list[str]:
    if spelled == "f8f6f4":
        names = ("cbsz", "blgp") if operands.has("cbsz") else ("matrix_a_fmt", "matrix_b_fmt")
        if any(operands.imm(name) >= len(_FORMATS) for name in names):
            raise NotModelled("this matrix format")
        return [_FORMATS[operands.imm(name)] for name in names]
    if spelled == "iu8":
        return ["i8" if operands.imm(f"src{n}_modifiers") & NEG else "u8" for n in (0, 1)]
    kinds = [native(operands, _ALIASES.get(kind, kind)) for kind in spelled.split("_")]
    if kinds[0] == "iu4":
        raise NotModelled
    return [kinds[0], kinds[-1]]


@cache
def _factor_order(shape: Shape, rows: int, lanes: int, bits: int, stride: int) -> Array:
    """Where element [block, row, k] is among the lanes, each of which has `stride` elements."""
    block, row, k = np.ogrid[: shape.blocks, :rows, : shape.k]
    if shape.is_wmma:
        groups, run = 2, min(shape.k // 2, {16: 8, 8: 16}.get(bits, 32))
        lane = row % 16 + 16 * (k // run % groups) + block
        start = row // 16 * (shape.k // groups)
    else:
        groups = lanes // (rows * shape.blocks)
        run = min(shape.k // groups, 128 // bits if bits >= 8 else 32)
        lane = row + rows * (block + shape.blocks * (k // run % groups))
        start = 0
    order: Array = lane * stride + start + k // (run * groups) * run + k % run
    return order


@cache
def _result_order(shape: Shape, lanes: int, bits: int) -> Array:
    """For each lane and each of its elements, the flat index of [block, row, column]."""
    m, n, _, blocks, is_wmma = shape
    block, row, column = np.ogrid[:blocks, :m, :n]
    if is_wmma:
        lane, element = column + 16 * (row // 8 % 2), row % 8 + 8 * (row // 16)
    elif bits == 64:
        lane, element = column + n * (block + blocks * (row % 4)), row // 4
    elif m == 4:
        lane, element = column + n * block, row
    else:
        groups = lanes // n
        lane = column + n * (row // 4 % groups)
        element = block * (m // groups) + row // (4 * groups) * 4 + row % 4
    order = np.empty((lanes, blocks * m * n // lanes), np.intp)
    order[lane, element] = np.arange(blocks * m * n).reshape(blocks, m, n)
    return order


def _broadcast_lanes(operands: Operands, side: int, kind: str, shape: Shape) -> Array | None:
    """The lanes that `cbsz` and `abid` (for A) or `blgp` (for B) put in each lane's place."""
    code, lane = operands.imm(("cbsz", "blgp")[side]), np.arange(64)
    if not code or kind == "f64" or operands.name.endswith("F8F6F4"):
        return None
    if side == 0:
        block = lane // shape.m % shape.blocks
        return lane + shape.m * ((block >> code << code) + operands.imm("abid") - block)
    patterns = [lane % 32, lane % 32 + 32, (lane + 16) % 64]
    return [*patterns, *[lane % 16 + 16 * row for row in range(4)]][code - 1]


def _factor(operands: Operands, shape: Shape, side: int, kind: str) -> Read:
    """A, or the transpose of B, as [block, row, k]."""
    name, rows, bits = f"src{side}", shape[side], bits_of(kind)
    read = operands.rows(name)
    operands.mark(operands.flow.floats)
    stride = len(operands.flow.sources[-1]) * 32 // bits
    if stride * operands.lanes < shape.blocks * rows * shape.k:
        raise NotModelled("a factor with too few registers for its format")
    order = _factor_order(shape, rows, operands.lanes, bits, stride)
    if (lanes := _broadcast_lanes(operands, side, kind, shape)) is not None:
        order = lanes[order // stride] * stride + order % stride
    signs = np.ones(shape.k)
    if kind == "f64" and operands.imm("blgp") >> side & 1:
        signs = -signs
    elif shape.is_wmma and is_float(kind):
        # `neg_lo` and `neg_hi` negate the elements in the low and the high halves.
        modifiers = operands.imm(f"{name}_modifiers")
        signs[0::2] = -1 if modifiers & NEG else 1
        signs[1::2] = -1 if modifiers & (ABS if bits == 16 else NEG) else 1
    if operands.has(f"scale_{name}"):
        scales = _scales(operands, shape, side)
        return lambda wave: elements(read(wave), kind).take(order) * scales(wave)
    if operands.name.endswith("XF32"):
        read = then(read, lambda rows: rows & 0xFFFFE000)
    return lambda wave: elements(read(wave), kind).take(order) * signs


def _scales(operands: Operands, shape: Shape, side: int) -> Read:
    """The scale of each [row, k]."""
    name, letter = f"scale_src{side}", "ab"[side]
    kind = _SCALE_FORMATS.get(operands.imm(f"matrix_{letter}_scale_fmt"))
    if kind is None:
        raise NotModelled("this format of scales")
    count = 8 if "SCALE16" in operands.name else 4
    read = operands.qword(name) if count == 8 else operands.dword(name)
    operands.mark(operands.flow.scales)
    row, k = np.ogrid[: shape[side], : shape.k]
    if shape.is_wmma:
        lane = row + 16 * (operands.imm(f"matrix_{letter}_scale") if shape[side] == 16 else 0)
        order = lane * count + k * count // shape.k
    else:
        modifiers = operands.imm(f"src{side}_modifiers")
        byte = bool(modifiers & HIGH) + 2 * bool(modifiers & HIGH_RESULT)
        order = (row + shape[side] * (k // 32)) * count + byte
    is_scalar = shape.is_wmma and not operands.is_vector(name)
    values = float_table(kind).astype(np.float64)

    def scales(wave: Wave) -> Array:
        octets = np.ascontiguousarray(read(wave)).view(np.uint8)
        if is_scalar and wave.group.options.sgpr_scale == "low-byte":
            return values[octets[:1]]
        return np.asarray(values.take(octets).take(order))

    return scales


def _sparse_factors(
    operands: Operands, shape: Shape, a_kind: str, b_kind: str
) -> tuple[Read, Read]:
    """A holds two of every four elements along K, and `idx` two bits for the place of each."""
    bits = bits_of(a_kind)
    held = shape.m * shape.k // 128
    if held * bits != 64:
        raise NotModelled("a sparse MFMA of CDNA4's shapes")
    read, index = operands.rows("src0"), operands.dword("idx")
    b = operands.rows("src1")
    order = _factor_order(shape, shape.m, 64, bits, 2 * held)
    first = 0 if operands.imm("cbsz") else operands.imm("abid") % (16 // held) * held
    lane, quad = np.arange(64)[:, None], np.arange(held) // 2 * 4

    def dense(wave: Wave) -> Array:
        values = np.zeros((64, 2 * held))
        places = fields(index(wave)[None], 2)[:, first : first + held]
        np.add.at(values, (lane, quad + places), elements(read(wave), a_kind))
        return values.take(order)

    return dense, lambda wave: elements(b(wave), b_kind).take(order).astype(np.float64)


def _addend(operands: Operands, kind: str) -> Read:
    """C, as a row of elements for each lane."""
    if not operands.is_vector("src2"):
        read = then(source(operands, "src2", kind), lambda values: values[:, None])
    else:
        rows, modifiers = operands.rows("src2"), operands.imm("src2_modifiers")
        if kind == "f32":
            read = then(rows, lambda bits: bits.view(np.float32).T)
        else:
            read = then(rows, lambda bits: elements(bits, kind))
        read = then(read, np.abs) if modifiers & ABS else read
        read = then(read, np.negative) if modifiers & NEG else read
    return then(read, np.negative) if kind == "f64" and operands.imm("blgp") & 4 else read
