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
    r"V_(MFMA|SMFMAC|WMMA|SWMMAC)(?:_SCALE(?:16)?)?_([A-Z0-9]+)_(\d+)X(\d+)X(\d+)_?([A-Z]\w*?)(?:_1K)?"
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
    # The tables also hold RDNA's WMMAs, which these CPUs lack.
    if match is None or (operands.desc.is_wmma and "_w32" not in operands.instr.opcode):
        return None
    # `bf16f32` takes C in F32 and gives D in BF16.
    d_kind, c_kind = ("bf16", "f32") if match[2] == "BF16F32" else (match[2].lower(),) * 2
    m, n, k = map(int, match.group(3, 4, 5))
    result = operands.result("vdst")
    blocks = result.dwords * 32 * operands.lanes // (m * n * bits_of(d_kind))
    shape = Shape(m, n, k, blocks, "WMMA" in match[1])
    a_kind, b_kind = _factor_kinds(operands, match[6].lower())
    is_sparse = match[1] in ("SMFMAC", "SWMMAC")
    if is_sparse:
        a, b = _sparse_factors(operands, shape, a_kind, b_kind)
    else:
        a, b = _factor(operands, shape, 0, a_kind), _factor(operands, shape, 1, b_kind)
    c = _addend(operands, "vdst" if is_sparse else "src2", c_kind)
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


def _sparse_orders(shape: Shape, bits: int, lanes: int) -> tuple[Array, Array, Array]:
    """Among the lanes' elements: A's [row, K / 2], their indices, and B's [column, K]."""
    groups, held = lanes // shape.m, shape.m * shape.k // 2 // lanes
    row, k = np.ogrid[: shape.m, : shape.k]

    def order(k: Array, run: int, stride: int) -> Array:
        group, element = k // run % groups, k // (run * groups) * run + k % run
        return np.asarray((row + shape.m * group) * stride + element)

    c = k[:, : shape.k // 2]
    if shape.is_wmma:
        return order(c, held // 2, held), order(c, held, held), order(k, held, 2 * held)
    if held == 16:  # CDNA4's 8-bit shapes
        group = c >> 4 if groups == 2 else c >> 4 & 2 | c >> 3 & 1
        element = c & 3 | (c >> groups // 2 & 4) | c << 1 & 8
        a = (row + shape.m * group) * held + element
    else:
        a = order(c, held if bits == 16 else 4, held)
    return a, a, order(k, 8, 2 * held)


def _sparse_factors(
    operands: Operands, shape: Shape, a_kind: str, b_kind: str
) -> tuple[Read, Read]:
    """A holds two of every four elements along K, and an index of two bits for each."""
    keys = [operands.imm(f"index_key_{bits}bit") for bits in (8, 16, 32)]
    if any(keys) or (
        is_float(a_kind) and operands.imm("src0_modifiers") | operands.imm("src1_modifiers")
    ):
        raise NotModelled("an index key or negation on a sparse WMMA")
    a_order, index_order, b_order = _sparse_orders(shape, bits_of(a_kind), operands.lanes)
    held = a_order.size // operands.lanes
    a, b = operands.rows("src0"), operands.rows("src1")
    operands.flow.floats += operands.flow.sources[-2:]
    index = operands.rows("src2" if shape.is_wmma else "idx")
    first = 0 if operands.imm("cbsz") else operands.imm("abid") * held % 16
    row, quad = np.arange(shape.m)[:, None], np.arange(shape.k // 2) // 2 * 4

    def dense(wave: Wave) -> Array:
        values = np.zeros((1, shape.m, shape.k))
        places = fields(index(wave), 2)[:, first : first + held].take(index_order)
        np.add.at(values[0], (row, quad + places), elements(a(wave), a_kind).take(a_order))
        return values

    return dense, lambda wave: elements(b(wave), b_kind).take(b_order)[None].astype(np.float64)


def _addend(operands: Operands, name: str, kind: str) -> Read:
    """C, as a row of elements for each lane."""
    if not operands.is_vector(name):
        read = then(source(operands, name, kind), lambda values: values[:, None])
    else:
        rows, modifiers = operands.rows(name), operands.imm(f"{name}_modifiers")
        if kind == "f32":
            read = then(rows, lambda bits: bits.view(np.float32).T)
        else:
            read = then(rows, lambda bits: elements(bits, kind))
        read = then(read, np.abs) if modifiers & ABS else read
        read = then(read, np.negative) if modifiers & NEG else read
    return then(read, np.negative) if kind == "f64" and operands.imm("blgp") & 4 else read
