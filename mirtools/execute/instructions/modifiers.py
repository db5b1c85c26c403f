"""A vector instruction's sources and result as numbers, through its modifiers.

A source is taken from another lane (DPP), cut (a half, or SDWA), given its sign, and typed.
"""

from collections.abc import Callable

import numpy as np

from mirtools.execute.faults import NotModelled
from mirtools.execute.numbers import (
    DTYPES,
    Array,
    bits_of,
    encode,
    float_table,
    flushed,
    is_float,
    unsigned,
)
from mirtools.execute.operands import Operands, Read, Write
from mirtools.execute.wave import ALL_LANES, Wave

# The bits of a source's modifiers. In the first source's, HIGH_RESULT is about the result.
NEG, ABS, HIGH, HIGH_RESULT, SEXT = 1, 2, 4, 8, 16
# The shift and width that each SDWA selector names.
_SDWA_FIELDS = ((0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32))
_PAD, _SIGN_EXTEND = 0, 1
_OUTPUT_FACTORS = (1, 2, 4, 0.5)
_ROUNDING, _KEEPS_F32_DENORMALS, _CLAMPS_OVERFLOW = 0xF, 0x30, 1 << 23  # in MODE


def then(read: Read, change: Callable[[Array], Array]) -> Read:
    return lambda wave: change(read(wave))


def clamps_overflow(operands: Operands) -> bool:
    return bool(operands.mode.register & _CLAMPS_OVERFLOW)


def _flushes(operands: Operands, kind: str) -> bool:
    return kind == "f32" and not operands.mode.register & _KEEPS_F32_DENORMALS


def source(operands: Operands, name: str, kind: str) -> Read:
    bits = bits_of(kind)
    modifiers = operands.imm(f"{name}_modifiers")
    register = operands.register(name)
    if bits == 64 and register and register.dwords != 2:
        raise NotModelled("half of a 64-bit source")
    read = operands.qword(name) if bits == 64 else operands.dword(name)
    if is_float(kind):
        operands.mark(operands.flow.floats)
    if name == "src0" and "DPP" in operands.desc.flags:
        read = _from_other_lanes(operands, read)
    if operands.has(f"{name}_sel"):
        read = _sdwa_field(read, operands.imm(f"{name}_sel"), bool(modifiers & SEXT))
    if bits == 16:
        is_high = register.half == "hi16" if register and register.half else modifiers & HIGH
        read = half(read, bool(is_high))
    return typed(operands, with_sign(read, bits, modifiers & NEG, modifiers & ABS), kind)


def half(read: Read, is_high: bool) -> Read:
    return then(read, lambda bits: bits.view(np.uint16)[is_high::2])


def with_sign(read: Read, bits: int, negates: int, absolute: int) -> Read:
    sign = 1 << bits - 1
    if absolute:
        read = then(read, lambda values: values & sign - 1)
    return then(read, lambda values: values ^ sign) if negates else read


def typed(operands: Operands, read: Read, kind: str) -> Read:
    """16-bit floats become F32."""
    if kind in ("f16", "bf16"):
        return then(read, float_table(kind).take)
    dtype = DTYPES[kind]
    if dtype.kind == "u":
        return read
    if _flushes(operands, kind):
        return lambda wave: flushed(read(wave).view(dtype))
    return lambda wave: read(wave).view(dtype)


def _sdwa_field(read: Read, selector: int, extends: bool) -> Read:
    shift, width = _SDWA_FIELDS[selector]
    dtype = np.int32 if extends else np.uint32
    return then(
        read, lambda bits: ((bits << 32 - shift - width).view(dtype) >> 32 - width).view(np.uint32)
    )


def encoder(operands: Operands, kind: str, clamps: bool = True) -> Callable[[Array], Array]:
    """From a result to its bits."""
    bits = unsigned(bits_of(kind))
    if not is_float(kind):
        return lambda values: values.astype(bits, copy=False)
    if operands.mode.register & _ROUNDING:
        raise NotModelled("a rounding mode other than to nearest")
    factor = _OUTPUT_FACTORS[operands.imm("omod")]
    clamps = clamps and bool(operands.imm("clamp"))
    flushes, saturates = _flushes(operands, kind), kind == "f16" and clamps_overflow(operands)

    def general(values: Array) -> Array:
        values = values * factor
        if clamps:
            values = np.where(values > 0, np.minimum(values, 1), 0.0)
        return encode(flushed(values.astype(np.float32)) if flushes else values, kind, saturates)

    def plain_f32(values: Array) -> Array:
        values = values.astype(np.float32, copy=False)
        squares = values.dot(values)  # the quickest test for a NaN
        return values.view(bits) if squares == squares else encode(values, kind)

    return plain_f32 if kind == "f32" and factor == 1 and not (clamps or flushes) else general


def result(operands: Operands, kind: str) -> Write:
    to_bits, write = encoder(operands, kind), raw_result(operands, bits_of(kind))
    return lambda wave, values: write(wave, to_bits(values))


def raw_result(operands: Operands, bits: int) -> Write:
    name = "vdst" if operands.has("vdst") else "sdst"
    if not operands.is_vector(name):
        write_scalar = operands.set_scalar(name)
        return lambda wave, values: write_scalar(wave, int(values[0]))
    if operands.has("dst_sel"):
        shift, width = _SDWA_FIELDS[operands.imm("dst_sel")]
        write = field_result(operands, shift, width, operands.imm("dst_unused"))
    elif bits == 16 and _keeps_other_half(operands):
        register = operands.register(name)
        assert register
        modifiers = operands.imm("src0_modifiers")
        is_high = register.half == "hi16" if register.half else modifiers & HIGH_RESULT
        write = field_result(operands, 16 * bool(is_high), 16)
    elif bits == 64:
        write = _pair_result(operands.set_rows(name))
    else:
        write = operands.set_rows(name)
    return _to_enabled_lanes(operands, write) if "DPP" in operands.desc.flags else write


def _pair_result(write: Write) -> Write:
    return lambda wave, values: write(wave, values.copy().view(np.uint32).reshape(-1, 2).T)


def _keeps_other_half(operands: Operands) -> bool:
    """Else it is cleared, as LLVM's `zeroesHigh16BitsOfDest` has it."""
    return (
        "true16" in operands.program.target.features
        or operands.has("op_sel")
        or operands.name.startswith(("V_MAC_", "V_MADAK_", "V_MADMK_"))
    )


def field_result(operands: Operands, shift: int, width: int, unused: int = 2) -> Write:
    """Write some bits of vdst. `unused` is SDWA's word on the others, which by default stay."""
    row, write = operands.result("vdst").first, operands.set_rows("vdst")
    mask = (1 << width) - 1 << shift

    def merge(wave: Wave, values: Array) -> None:
        values = values.astype(np.uint32) << shift & mask
        if unused == _SIGN_EXTEND:
            above = 32 - shift - width
            values = ((values << above).view(np.int32) >> above).view(np.uint32)
        elif unused != _PAD:
            values |= wave.v[row] & (mask ^ 0xFFFFFFFF)
        write(wave, values)

    return merge


def _dpp_lanes(operands: Operands) -> Array:
    """The lane that each lane reads; -1 if there is none."""
    lane = np.arange(operands.lanes)
    if listed := operands.words.get("dpp8"):
        return np.asarray(lane & ~7 | np.array(listed.strip("[]").split(","), int)[lane & 7])
    control = operands.imm("dpp_ctrl")
    row, column, n = lane & ~15, lane & 15, control & 15
    if control < 0x100:
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    patterns = {
        0x100 + n: np.where(column + n < 16, lane + n, -1),  # row_shl
        0x110 + n: np.where(column >= n, lane - n, -1),  # row_shr
        0x120 + n: row | column - n & 15,  # row_ror
        0x130: np.where(lane < 63, lane + 1, -1),  # wave_shl
        0x134: lane + 1 & 63,  # wave_rol
        0x138: lane - 1,  # wave_shr
        0x13C: lane - 1 & 63,  # wave_ror
        0x140: lane ^ 15,  # row_mirror
        0x141: lane ^ 7,  # row_half_mirror
        0x142: row - 1,  # row_bcast:15
        0x143: np.where(lane >= 32, 31, -1),  # row_bcast:31
        0x150 + n: row | n,  # row_share
        0x160 + n: lane ^ n,  # row_xmask
    }
    return patterns[control]


def _dpp_valid(operands: Operands) -> Read:
    lanes = _dpp_lanes(operands)
    exists = lanes >= 0
    if operands.imm("fi") or operands.words.get("fi") == "1":  # it fetches from inactive lanes too
        return lambda wave: exists
    return lambda wave: exists & wave.enabled[lanes]


def _from_other_lanes(operands: Operands, read: Read) -> Read:
    lanes, valid = _dpp_lanes(operands), _dpp_valid(operands)
    return lambda wave: read(wave)[lanes] * valid(wave)


def dpp_enabled(operands: Operands) -> Read:
    """The lanes that a DPP instruction writes."""
    lane = np.arange(operands.lanes)
    rows, banks = operands.imm("row_mask", 15), operands.imm("bank_mask", 15)
    chosen = (rows >> (lane >> 4) & banks >> (lane >> 2 & 3) & 1).astype(bool)
    if operands.imm("bound_ctrl") or "dpp8" in operands.words:
        return lambda wave: wave.enabled & chosen
    valid = _dpp_valid(operands)
    return lambda wave: wave.enabled & chosen & valid(wave)


def _to_enabled_lanes(operands: Operands, write: Write) -> Write:
    enabled = dpp_enabled(operands)

    def masked(wave: Wave, values: Array) -> None:
        flags = enabled(wave)
        wave.enabled, wave.active = flags, ALL_LANES if flags.all() else flags
        write(wave, values)
        wave.follow_exec()

    return masked
