"""Instructions on two halves at once, mixed precision, and dot products."""

import re

import numpy as np

from mirtools.execute.instructions.arithmetic import TABLE, pack
from mirtools.execute.instructions.modifiers import (
    ABS,
    HIGH,
    NEG,
    encoder,
    field_result,
    half,
    result,
    source,
    then,
    typed,
    with_sign,
)
from mirtools.execute.instructions.vector import applied, clamped
from mirtools.execute.numbers import Array, bits_of, elements, fields, fma, is_float, saturated
from mirtools.execute.operands import Operands, Read
from mirtools.execute.wave import Action, Wave

# In a packed source's modifiers, the bits about the high half of the result.
_NEG_HI, _HIGH_HI = 2, 8
_MIX = re.compile(r"V_FMA_MIX(LO|HI)?_(F32_BF16|F32|F16|BF16)")
_DOT = re.compile(r"V_DOT(\d)(C?)_([FIU]32)_(\w+)")
# The 16-bit inline constants -0.5 to -4, which the reader extends with their sign.
_NEGATIVE_CONSTANTS = {
    bits - 0x10000 for bits in (0xB800, 0xBC00, 0xC000, 0xC400, 0xBF00, 0xBF80, 0xC080)
}


def decode(operands: Operands) -> Action | None:
    name = operands.name
    if mix := _MIX.fullmatch(name):
        return _mixed(operands, mix[1], "bf16" if "BF16" in name else "f16")
    if dot := _DOT.fullmatch(name):
        return _dot(operands, int(dot[1]), dot[3].lower(), dot[4].lower().split("_"))
    if name == "V_PK_MOV_B32":
        return _move(operands)
    key = name.removeprefix("V_PK_").replace("_NUM", "")
    return _packed(operands, key) if name.startswith("V_PK_") and key in TABLE else None


def _part(operands: Operands, name: str, kind: str, is_high: bool) -> Read:
    """A half of a packed source, as bits."""
    register = operands.register(name)
    if bits_of(kind) == 32:
        has_pair = register and (register.is_vector or operands.hardware.packed_reads_scalar_pairs)
        read = operands.dword(name, int(is_high and bool(has_pair)))
    elif register is None and is_high and operands.imm(name) in _NEGATIVE_CONSTANTS:
        read = half(then(operands.dword(name), np.zeros_like), True)
    else:
        read = half(operands.dword(name), is_high)
    if is_float(kind):
        operands.mark(operands.flow.floats)
    return read


def _half_source(operands: Operands, name: str, kind: str, for_high: bool) -> Read:
    name = name if operands.has(name) else "vdst"
    # Without modifiers, as in `v_pk_fmac_f16`, each half reads its own.
    modifiers = operands.imm(f"{name}_modifiers") if "VOP3P" in operands.desc.flags else _HIGH_HI
    read = _part(operands, name, kind, bool(modifiers & (_HIGH_HI if for_high else HIGH)))
    negates = modifiers & (_NEG_HI if for_high else NEG)
    return typed(operands, with_sign(read, bits_of(kind), negates, 0), kind)


def _packed(operands: Operands, key: str) -> Action:
    types, function = TABLE[key]
    kind, *kinds = types.split()
    low, high = (
        applied(
            clamped(operands, function, kind),
            [_half_source(operands, f"src{n}", each, for_high) for n, each in enumerate(kinds)],
        )
        for for_high in (False, True)
    )
    to_bits, write = encoder(operands, kind), operands.set_rows("vdst")
    if bits_of(kind) == 16:
        return lambda wave: write(wave, pack(to_bits(low(wave)), to_bits(high(wave))))
    return lambda wave: write(wave, to_bits(np.concatenate((low(wave), high(wave)))).reshape(2, -1))


def _move(operands: Operands) -> Action:
    low, high = (_half_source(operands, name, "b32", False) for name in ("src0", "src1"))
    write = operands.set_rows("vdst")
    return lambda wave: write(wave, np.array((low(wave), high(wave))))


def _mixed(operands: Operands, written_half: str | None, narrow: str) -> Action:
    """`op_sel_hi` says which sources are narrow, and `neg_hi` is `abs`."""
    reads = []
    for name in ("src0", "src1", "src2"):
        modifiers = operands.imm(f"{name}_modifiers")
        kind = narrow if modifiers & _HIGH_HI else "f32"
        if kind == narrow:
            read = _part(operands, name, kind, bool(modifiers & HIGH))
        elif operands.register(name) is None and 64 < abs(operands.imm(name)) < 0x8000:
            read = _widened_constant(operands, name, narrow)
        else:
            read = operands.dword(name)
            operands.mark(operands.flow.floats)
        read = with_sign(read, bits_of(kind), modifiers & NEG, modifiers & ABS)
        reads.append(typed(operands, read, kind))
    compute = applied(fma, reads)
    if written_half is None:
        write = result(operands, "f32")
        return lambda wave: write(wave, compute(wave))
    to_bits = encoder(operands, narrow)
    write = field_result(operands, 16 * (written_half == "HI"), 16)
    return lambda wave: write(wave, to_bits(compute(wave)))


def _widened_constant(operands: Operands, name: str, narrow: str) -> Read:
    """The reader takes an inline constant to be narrow, but here it is the same number in F32."""
    read = typed(operands, half(operands.dword(name), False), narrow)
    return then(read, lambda values: values.view(np.uint32))


def _factors(operands: Operands, name: str, count: int, kind: str) -> Read:
    """The numbers in a source of a dot product, a row for each lane."""
    if count == 2:
        low, high = (_half_source(operands, name, kind, for_high) for for_high in (False, True))
        return lambda wave: np.stack((low(wave), high(wave)), axis=1)
    read = operands.dword(name)
    if is_float(kind):
        return then(read, lambda bits: elements(bits[None], kind))
    # For `iu`, `neg_lo` says that the source is signed.
    is_signed = operands.imm(f"{name}_modifiers") & NEG if kind[:2] == "iu" else kind[0] == "i"
    sign = 1 << 32 // count - 1 if is_signed else 0
    return then(read, lambda bits: (fields(bits[None], 32 // count).astype(int) ^ sign) - sign)


def _dot(operands: Operands, count: int, kind: str, factor_kinds: list[str]) -> Action:
    a = _factors(operands, "src0", count, factor_kinds[0])
    b = _factors(operands, "src1", count, factor_kinds[-1])
    c, write = source(operands, "src2", kind), result(operands, kind)
    saturates = not is_float(kind) and operands.imm("clamp")

    def run(wave: Wave) -> None:
        total: Array = (a(wave).astype(np.float64) * b(wave)).sum(axis=1) + c(wave)
        if not is_float(kind):
            total = saturated(total, kind) if saturates else total.astype(int)
        write(wave, total)

    return run
