"""Vector instructions that work lane by lane, alone or in a VOPD, and scalar floating point."""

import operator
import re
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from mirtools.execute.faults import NotModelled
from mirtools.execute.instructions.arithmetic import TABLE, Function
from mirtools.execute.instructions.modifiers import dpp_enabled, result, source
from mirtools.execute.numbers import (
    DTYPES,
    Array,
    bits_of,
    exact_fma,
    float_table,
    fma,
    is_float,
    saturated,
)
from mirtools.execute.operands import Operands, Read, Write
from mirtools.execute.wave import SCC, Action, Flow, Wave, lane_flags

# An instruction in two steps, since both halves of a VOPD read before either writes.
Steps = tuple[Callable[[Wave], Any], Callable[[Wave, Any], None]]

_COMPARE = re.compile(r"([VS])_CMP(X?)_([A-Z]+)_([FIU](?:16|32|64))")
_ORDERED: dict[str, Function] = {
    **{name.upper(): getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ge", "ne")},
    "F": lambda a, b: np.zeros(len(a), bool),
    "LG": lambda a, b: (a < b) | (a > b),
    "O": lambda a, b: (a == a) & (b == b),
}
_NEGATED = {"T": "F", "TRU": "F", "U": "O"} | {f"N{name}": name for name in _ORDERED}
_CARRIES: dict[str, Function] = {
    "V_ADD_CO_U32": operator.add,
    "V_SUB_CO_U32": operator.sub,
    "V_SUBREV_CO_U32": lambda a, b: b - a,
    "V_ADDC_U32": lambda a, b, carry: a + b + carry,
    "V_SUBB_U32": lambda a, b, borrow: a - b - borrow,
    "V_SUBBREV_U32": lambda a, b, borrow: b - a - borrow,
}
_SCALAR_NAMES = {"S_CVT_PK_RTZ_F16_F32": "CVT_PKRTZ_F16_F32"}
_DUAL = re.compile(r"V_DUAL_(\w+)_X_(\w+)")


def decode(operands: Operands) -> Action | None:
    if halves := _DUAL.fullmatch(operands.name):
        return _dual(operands, halves[1], halves[2])
    steps = _steps(operands)
    if steps is None:
        return None
    compute, write = steps
    return lambda wave: write(wave, compute(wave))


def _steps(operands: Operands) -> Steps | None:
    name = operands.name
    if compare := _COMPARE.fullmatch(name):
        return _compare(operands, compare[3], compare[4].lower(), bool(compare[2]))
    if name in _CARRIES:
        return _with_carry(operands, _CARRIES[name])
    family, _, kind = name.rpartition("_")
    if family in _SPECIAL:
        return _SPECIAL[family](operands, kind.lower())
    if name == "S_CVT_HI_F32_F16":
        return _plain(operands, "f32 u32", lambda a: float_table("f16")[a >> 16])
    key = _SCALAR_NAMES.get(name) or re.sub(r"^(V_S|V|S)_|_NUM", "", name)
    return _plain(operands, *TABLE[key]) if key in TABLE and key != name else None


def applied(function: Function, reads: list[Read]) -> Read:
    match reads:
        case [a]:
            return lambda wave: function(a(wave))
        case [a, b]:
            return lambda wave: function(a(wave), b(wave))
    return lambda wave: function(*[read(wave) for read in reads])


def _sources(operands: Operands, kinds: list[str]) -> list[Read]:
    names = ["src0", "src1", "src2"]
    if operands.has("imm"):
        names = ["src0", "imm", "src1"] if "MK_" in operands.name else ["src0", "src1", "imm"]
    return [source(operands, name, kind) for name, kind in zip(names, kinds, strict=False)]


def clamped(operands: Operands, function: Function, kind: str) -> Function:
    """With `clamp`, an integer result saturates."""
    if is_float(kind) or not operands.imm("clamp"):
        return function
    if bits_of(kind) > 32 or operands.flow.floats:
        raise NotModelled("clamp on this instruction")
    return lambda *values: saturated(function(*[value.astype(int) for value in values]), kind)


def _plain(operands: Operands, types: str, function: Function) -> Steps:
    kind, *kinds = types.split()
    reads = _sources(operands, kinds)
    return applied(clamped(operands, function, kind), reads), result(operands, kind)


def _flags(operands: Operands, name: str) -> Read:
    read, lanes = operands.mask(name if operands.has(name) else "vcc"), operands.lanes
    return lambda wave: lane_flags(read(wave), lanes)


def _both(first: Write, second: Write) -> Callable[[Wave, Any], None]:
    def write(wave: Wave, values: tuple[Array, Array]) -> None:
        second(wave, values[1])
        first(wave, values[0])

    return write


def _carry_out(operands: Operands) -> Write:
    return operands.set_mask("sdst" if operands.has("sdst") else "vcc")


def _compare(operands: Operands, relation: str, kind: str, writes_exec: bool) -> Steps:
    if relation == "CLASS":
        reads = _sources(operands, [f"b{kind[1:]}", "u32"])
        operands.flow.floats.append(operands.flow.sources[0])
        compute = applied(lambda a, b: (b >> _float_class(a.view(DTYPES[kind])) & 1) != 0, reads)
    elif relation in _ORDERED:
        compute = applied(_ORDERED[relation], _sources(operands, [kind, kind]))
    else:
        opposite = _ORDERED[_NEGATED[relation]]
        compute = applied(lambda a, b: ~opposite(a, b), _sources(operands, [kind, kind]))
    if "DPP" in operands.desc.flags:
        enabled, unmasked = dpp_enabled(operands), compute
        compute = lambda wave: unmasked(wave) & enabled(wave)  # noqa: E731
    if operands.name.startswith("S_"):
        operands.result("scc")
        return compute, lambda wave, flags: wave.s.__setitem__(SCC, int(flags[0]))
    if not writes_exec:
        return compute, _carry_out(operands)
    if "nosdst" in operands.instr.opcode:
        return compute, operands.set_mask("exec")
    return applied(lambda flags: (flags, flags), [compute]), _both(
        operands.set_mask("exec"), _carry_out(operands)
    )


def _float_class(a: Array) -> Array:
    """0 and 1 are the NaNs, signalling first; 2 to 9 go from -infinity to +infinity."""
    limits = np.finfo(a.dtype)
    size = (a != 0).astype(int) + (abs(a) >= limits.tiny) + np.isinf(a)
    is_quiet = a.view(f"u{a.itemsize}") >> limits.nmant - 1 & 1
    return np.asarray(
        np.where(np.isnan(a), is_quiet.astype(int), np.where(np.signbit(a), 5 - size, 6 + size))
    )


def _with_carry(operands: Operands, function: Function) -> Steps:
    reads = _sources(operands, ["u32", "u32"])
    if "_CO_" not in operands.name:
        reads.append(_flags(operands, "src2"))
    clamps = operands.imm("clamp")

    def compute(*values: Array) -> tuple[Array, Array]:
        exact = function(*[value.astype(np.int64) for value in values])
        return saturated(exact, "u32") if clamps else exact, exact >> 32 != 0

    return applied(compute, reads), _both(result(operands, "u32"), _carry_out(operands))


def _wide_multiply_add(operands: Operands, kind: str) -> Steps:
    wide = f"{kind[0]}64"

    def compute(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
        product = a.astype(c.dtype) * b
        total = product + c
        if kind == "u32":
            return total, total < c
        return total, np.where(product ^ c < 0, total, c) < 0  # bit 64 of the signed sum

    reads = _sources(operands, [kind, kind, wide])
    return applied(compute, reads), _both(result(operands, wide), _carry_out(operands))


def _select(operands: Operands, kind: str) -> Steps:
    reads = [*_sources(operands, [kind, kind]), _flags(operands, "src2")]
    return applied(lambda a, b, flags: np.where(flags, b, a), reads), result(operands, kind)


def _truth_table(operands: Operands, kind: str) -> Steps:
    """Bit 4a + 2b + c of `bitop3` is the result. In a VOPD, c is 0."""
    table = operands.imm("bitop3")
    has_third = "BITOP3" in operands.name
    rows = [row for row in range(0, 8, 1 if has_third else 2) if table >> row & 1]

    def compute(*values: Array) -> Array:
        choices = [(~value, value) for value in values]
        total = np.zeros_like(values[0])
        for row in rows:
            term = choices[0][row >> 2] & choices[1][row >> 1 & 1]
            total |= term & choices[2][row & 1] if has_third else term
        return total

    return applied(compute, _sources(operands, [kind] * (2 + has_third))), result(operands, kind)


def _division_scale(operands: Operands, kind: str) -> Steps:
    """Scales a division's operands to keep its steps normal, and flags a scaled quotient."""
    step, widest, lowest = (64, 96, 23) if kind == "f32" else (128, 768, 53)
    limits = np.finfo(DTYPES[kind])

    def exponent(a: Array) -> Array:
        return np.asarray(
            (a.view(f"u{a.itemsize}") >> limits.nmant).astype(int) & 2 * limits.maxexp - 1
        )

    def compute(value: Array, denominator: Array, numerator: Array) -> tuple[Array, Array]:
        tiny_inverse = abs(1 / denominator) < limits.tiny
        tiny_quotient = abs(numerator / denominator) < limits.tiny
        cases = [
            (
                exponent(numerator) - exponent(denominator) >= widest,
                step * (value == denominator),
                1,
            ),
            (abs(denominator) < limits.tiny, step, 0),
            (tiny_inverse & tiny_quotient, -step * (value == denominator), 1),
            (tiny_inverse, -step, 0),
            (tiny_quotient, step * (value == numerator), 1),
            (exponent(numerator) <= lowest, step, 0),
        ]
        conditions, powers, flags = map(list, zip(*cases, strict=True))
        has_zero = (numerator == 0) | (denominator == 0)
        scaled = np.where(has_zero, np.nan, np.ldexp(value, np.select(conditions, powers)))
        return scaled, (np.select(conditions, flags) != 0) & ~has_zero

    reads = _sources(operands, [kind] * 3)
    return applied(compute, reads), _both(result(operands, kind), _carry_out(operands))


def _division_fma(operands: Operands, kind: str) -> Steps:
    def compute(a: Array, b: Array, c: Array, flags: Array) -> Array:
        direction = np.where(abs(c) >= 1, 1, -1) * flags
        if kind == "f64":
            return exact_fma(a, b, c, 128 * direction)
        scaled: Array = np.ldexp(fma(a, b, c), 64 * direction)
        return scaled

    reads = [*_sources(operands, [kind] * 3), _flags(operands, "vcc")]
    return applied(compute, reads), result(operands, kind)


_SPECIAL: dict[str, Callable[[Operands, str], Steps]] = {
    "V_CNDMASK": _select,
    "V_BITOP2": _truth_table,
    "V_BITOP3": _truth_table,
    "V_MAD_U64": _wide_multiply_add,
    "V_MAD_I64": _wide_multiply_add,
    "V_DIV_SCALE": _division_scale,
    "V_DIV_FMAS": _division_fma,
}


def _half_of(operands: Operands, name: str, letter: str) -> Steps:
    """A half of a VOPD, with its operands under the names that they have alone."""
    half = copy(operands)
    half.flow = Flow(f"V_{name}")
    half.index = {
        re.sub("^vsrc", "src", label.replace(letter, "")): place
        for label, place in operands.index.items()
        if letter in label
    }
    if "bitop3" in operands.index:
        half.index["bitop3"] = operands.index["bitop3"]
    if name.startswith(("FMAAK", "FMAMK")) and "imm" not in half.index:
        half.index["imm"] = operands.index["imm"]
    operands.flows.append(half.flow)
    steps = _steps(half)
    if steps is None:
        raise NotModelled
    return steps


def _dual(operands: Operands, first: str, second: str) -> Action:
    compute_x, write_x = _half_of(operands, first, "X")
    compute_y, write_y = _half_of(operands, second, "Y")

    def run(wave: Wave) -> None:
        y = compute_y(wave).copy()
        write_x(wave, compute_x(wave))
        write_y(wave, y)

    return run
