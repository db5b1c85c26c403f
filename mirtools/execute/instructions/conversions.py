"""Conversions to and from the floats of 8 bits and fewer, with or without a scale."""

import re
from typing import Final

import numpy as np

from mirtools.execute.faults import NotModelled
from mirtools.execute.instructions.modifiers import (
    HIGH,
    HIGH_RESULT,
    clamps_overflow,
    field_result,
    raw_result,
    source,
)
from mirtools.execute.numbers import Array, bits_of, elements, encode, float_table, registers
from mirtools.execute.operands import Operands, Read, Write
from mirtools.execute.wave import Action, Wave

_NARROW: Final = ("fp8", "bf8", "fp6", "bf6", "fp4")
_CONVERSION = re.compile(r"V_CVT_(SCALEF32_|SCALE_)?(PK(\d*)_)?([A-Z]+\d+)_([A-Z]+\d+)(_OP_SEL)?")
# By whether the source has 8 bits, and `scale_sel`: the byte that scales lanes 16 to 31.
_UPPER_SCALE_BYTE = {(False, 0): 1, (True, 0): 0, (True, 8): 1}


def native(operands: Operands, kind: str) -> str:
    """CDNA3's 8-bit floats have another bias, and no infinity or negative zero."""
    features = operands.program.target.features
    is_fnuz = "gfx940-insts" in features and "gfx950-insts" not in features
    return f"{kind}_fnuz" if is_fnuz and kind in ("fp8", "bf8") else kind


def decode(operands: Operands) -> Action | None:
    match = _CONVERSION.fullmatch(operands.name)
    if match is None:
        return None
    to, origin = match[4].lower(), match[5].lower()
    count = int(match[3] or 2) if match[2] else 1
    if to not in _NARROW and origin not in _NARROW:
        return None
    if operands.imm("clamp") or operands.imm("omod"):
        raise NotModelled("clamp on this conversion")
    convert = _widen if origin in _NARROW else _narrow
    return convert(operands, native(operands, to), native(operands, origin), count, bool(match[1]))


def _scale(operands: Operands, name: str, is_scaled: bool) -> Read:
    """Only the exponent of a scale counts."""
    if not is_scaled:
        return lambda wave: np.ones(1)
    read = operands.dword(name)
    operands.mark(operands.flow.scales)
    if operands.has("scale_sel"):
        return _shared_scale(operands, read)

    def scale(wave: Wave) -> Array:
        exponent = (read(wave) >> 23 & 255).astype(int)
        return np.where(exponent == 255, np.nan, np.ldexp(1.0, exponent - 127))[:, None]

    return scale


def _shared_scale(operands: Operands, read: Read) -> Read:
    """Both halves of the wave take their scales from the lower one, as MLIR's lowering has it.

    Sources disagree about selectors other than those that Triton uses, which therefore run only
    where they make no difference.
    """
    lane = np.arange(operands.lanes)
    upper_byte = _UPPER_SCALE_BYTE.get((operands.name.endswith("8"), operands.imm("scale_sel")))
    order = lane % 16 * 4 + lane // 16 * (upper_byte or 0)

    def scale(wave: Wave) -> Array:
        octets = read(wave).view(np.uint8)
        if upper_byte is None and (octets != octets[0]).any():
            raise NotModelled("this scale_sel, with scales that differ,")
        return np.asarray(float_table("e8m0")[octets[order], None], np.float64)

    return scale


def _selected(operands: Operands, name: str) -> int:
    return int(bool(operands.imm(f"{name}_modifiers") & HIGH))


def _widen(operands: Operands, to: str, origin: str, count: int, is_scaled: bool) -> Action:
    width = count * bits_of(origin)
    register = operands.register("src0")
    if operands.has("src0_sel"):
        shift = (0, 8, 16, 24, 0, 16, 0)[operands.imm("src0_sel")]
    elif operands.has("byte_sel"):
        shift = 8 * operands.imm("byte_sel")
    elif register and register.half:
        shift = 16 * (register.half == "hi16")
    elif width == 8:
        shift = 8 * _selected(operands, "src0") + 16 * _selected(operands, "src1")
    else:
        shift = 16 * _selected(operands, "src0")
    read = operands.rows("src0") if width > 32 else operands.dword("src0")
    operands.mark(operands.flow.floats)
    scale = _scale(operands, "src1", is_scaled)
    write = raw_result(operands, 16) if count * bits_of(to) == 16 else operands.set_rows("vdst")

    def run(wave: Wave) -> None:
        values = elements(np.atleast_2d(read(wave) >> shift), origin)[:, :count]
        _store(wave, write, encode(values * scale(wave), to), bits_of(to))

    return run


def _store(wave: Wave, write: Write, codes: Array, bits: int) -> None:
    width = codes.shape[1] * bits
    if width > 32:
        write(wave, registers(codes, bits))
    else:
        shifts = np.arange(0, width, bits, dtype=np.uint32)
        write(wave, (codes << shifts).sum(axis=1, dtype=np.uint32))


def _narrow(operands: Operands, to: str, origin: str, count: int, is_scaled: bool) -> Action:
    if count == 2 and origin == "f32":
        a, b = source(operands, "src0", origin), source(operands, "src1", origin)
        scale = _scale(operands, "src2", is_scaled)

        def read(wave: Wave) -> Array:
            return np.stack((a(wave), b(wave)), axis=1)
    else:
        if operands.imm("src0_modifiers") & 3:
            raise NotModelled("neg or abs on this conversion")
        rows = operands.rows("src0") if count > 2 else operands.dword("src0")
        operands.mark(operands.flow.floats)
        scale = _scale(operands, "src1", is_scaled)

        def read(wave: Wave) -> Array:
            return elements(np.atleast_2d(rows(wave)), origin)

    width = count * bits_of(to)
    if width == 8:
        is_high = bool(operands.imm("src0_modifiers") & HIGH_RESULT)
        write = field_result(operands, 16 * is_high + 8 * _selected(operands, "src2"), 8)
    else:
        write = raw_result(operands, 16) if width == 16 else operands.set_rows("vdst")
    saturates = clamps_overflow(operands)
    return lambda wave: _store(
        wave, write, encode(read(wave) / scale(wave), to, saturates), bits_of(to)
    )
