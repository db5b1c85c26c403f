"""The scalar ALU's integer instructions, on Python's integers."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from mirtools.execute.numbers import signed
from mirtools.execute.operands import Operands, ReadScalar
from mirtools.execute.wave import SCC, Action, Wave

Function = Callable[..., int]


class Scalar(NamedTuple):
    """A source is an operand's name and type. `scc` takes the exact result, then the sources."""

    sources: str
    function: Function
    scc: Function | None = None


def _nonzero(bits: int) -> Function:
    return lambda result, *_: result % (1 << bits) != 0


def _carries(result: int, *_: int) -> bool:
    return result >> 32 != 0


def _overflows(result: int, *_: int) -> bool:
    return result != signed(result, 32)


def _bit_field(value: int, field: int, bits: int, is_signed: bool) -> int:
    width = field >> 16 & 127
    result = value >> field % bits & (1 << width) - 1
    return signed(result, width) if is_signed and width else result


def _lowest_one(value: int) -> int:
    return (value & -value).bit_length() - 1


def _leading_zeros(value: int, bits: int) -> int:
    return bits - value.bit_length() if value else -1


_LOGIC: dict[str, Function] = {
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "NAND": lambda a, b: ~(a & b),
    "NOR": lambda a, b: ~(a | b),
    "XNOR": lambda a, b: ~(a ^ b),
    "ANDN1": lambda a, b: ~a & b,
    "ANDN2": lambda a, b: a & ~b,
    "ORN1": lambda a, b: ~a | b,
    "ORN2": lambda a, b: a | ~b,
}
_U32, _I32 = "src0:u32 src1:u32", "src0:i32 src1:i32"
_U64 = "src0:u64 src1:u64"


def _of_width(n: int) -> dict[str, Scalar]:
    one, two, nonzero = f"src0:u{n}", f"src0:u{n} src1:u{n}", _nonzero(n)
    shift, signed_shift, bit = f"{one} src1:u32", f"src0:i{n} src1:u32", f"sdst:u{n} src0:u32"
    return {
        **{f"{name}_B{n}": Scalar(two, function, nonzero) for name, function in _LOGIC.items()},
        f"MOV_B{n}": Scalar(one, int),
        f"CMOV_B{n}": Scalar(f"{one} sdst:u{n} scc:u32", lambda a, b, scc: a if scc else b),
        f"CSELECT_B{n}": Scalar(f"{two} scc:u32", lambda a, b, scc: a if scc else b),
        f"NOT_B{n}": Scalar(one, operator.invert, nonzero),
        f"LSHL_B{n}": Scalar(shift, lambda a, b: a << b % n, nonzero),
        f"LSHR_B{n}": Scalar(shift, lambda a, b: a >> b % n, nonzero),
        f"ASHR_I{n}": Scalar(signed_shift, lambda a, b: a >> b % n, nonzero),
        f"BFE_U{n}": Scalar(shift, lambda a, b: _bit_field(a, b, n, False), nonzero),
        f"BFE_I{n}": Scalar(signed_shift, lambda a, b: _bit_field(a, b, n, True), nonzero),
        f"BFM_B{n}": Scalar(_U32, lambda a, b: (1 << a % n) - 1 << b % n),
        f"BREV_B{n}": Scalar(one, lambda a: int(f"{a:0{n}b}"[::-1], 2)),
        f"BCNT0_I32_B{n}": Scalar(one, lambda a: n - a.bit_count(), nonzero),
        f"BCNT1_I32_B{n}": Scalar(one, int.bit_count, nonzero),
        f"FF0_I32_B{n}": Scalar(one, lambda a: _lowest_one(~a % (1 << n))),
        f"FF1_I32_B{n}": Scalar(one, _lowest_one),
        f"FLBIT_I32_B{n}": Scalar(one, lambda a: _leading_zeros(a, n)),
        f"BITSET0_B{n}": Scalar(bit, lambda a, b: a & ~(1 << b % n)),
        f"BITSET1_B{n}": Scalar(bit, lambda a, b: a | 1 << b % n),
        f"BITCMP0_B{n}": Scalar(shift, lambda a, b: ~a >> b % n & 1, nonzero),
        f"BITCMP1_B{n}": Scalar(shift, lambda a, b: a >> b % n & 1, nonzero),
    }


def _shift_and_add(count: int) -> Scalar:
    return Scalar(_U32, lambda a, b: (a << count) + b, _carries)


_RELATIONS = {"EQ": "eq", "LG": "ne", "GT": "gt", "GE": "ge", "LT": "lt", "LE": "le"}
_COMPARED = {
    "CMP_{}_U32": _U32,
    "CMP_{}_I32": _I32,
    "CMP_{}_U64": _U64,
    "CMPK_{}_U32": "sdst:u32 simm16:u16",
    "CMPK_{}_I32": "sdst:i32 simm16:i16",
}
TABLE = {
    **_of_width(32),
    **_of_width(64),
    **{
        name.format(relation): Scalar(sources, getattr(operator, function), _nonzero(32))
        for name, sources in _COMPARED.items()
        for relation, function in _RELATIONS.items()
    },
    **{f"LSHL{count}_ADD_U32": _shift_and_add(count) for count in (1, 2, 3, 4)},
    "ADD_U32": Scalar(_U32, operator.add, _carries),
    "SUB_U32": Scalar(_U32, operator.sub, _carries),
    "ADD_I32": Scalar(_I32, operator.add, _overflows),
    "SUB_I32": Scalar(_I32, operator.sub, _overflows),
    "ADDC_U32": Scalar(f"{_U32} scc:u32", lambda a, b, scc: a + b + scc, _carries),
    "SUBB_U32": Scalar(f"{_U32} scc:u32", lambda a, b, scc: a - b - scc, _carries),
    "ADD_U64": Scalar(_U64, operator.add),
    "SUB_U64": Scalar(_U64, operator.sub),
    "MUL_U64": Scalar(_U64, operator.mul),
    "MUL_I32": Scalar(_U32, operator.mul),
    "MUL_HI_U32": Scalar(_U32, lambda a, b: a * b >> 32),
    "MUL_HI_I32": Scalar(_I32, lambda a, b: a * b >> 32),
    "MIN_U32": Scalar(_U32, min, lambda _, a, b: a < b),
    "MIN_I32": Scalar(_I32, min, lambda _, a, b: a < b),
    "MAX_U32": Scalar(_U32, max, lambda _, a, b: a >= b),
    "MAX_I32": Scalar(_I32, max, lambda _, a, b: a >= b),
    "ABS_I32": Scalar("src0:i32", abs, _nonzero(32)),
    "ABSDIFF_I32": Scalar(_I32, lambda a, b: abs(signed(a - b, 32)), _nonzero(32)),
    "SEXT_I32_I8": Scalar("src0:i8", int),
    "SEXT_I32_I16": Scalar("src0:i16", int),
    "FLBIT_I32": Scalar("src0:i32", lambda a: _leading_zeros(max(a, ~a), 32)),
    "FLBIT_I32_I64": Scalar("src0:i64", lambda a: _leading_zeros(max(a, ~a), 64)),
    "BITREPLICATE_B64_B32": Scalar("src0:u32", lambda a: 3 * int(f"{a:b}", 4)),
    "PACK_LL_B32_B16": Scalar(_U32, lambda a, b: a & 0xFFFF | b << 16),
    "PACK_LH_B32_B16": Scalar(_U32, lambda a, b: a & 0xFFFF | b & 0xFFFF0000),
    "PACK_HL_B32_B16": Scalar(_U32, lambda a, b: a >> 16 | b << 16),
    "PACK_HH_B32_B16": Scalar(_U32, lambda a, b: a >> 16 | b & 0xFFFF0000),
    "MOVK_I32": Scalar("simm16:i16", int),
    "CMOVK_I32": Scalar("simm16:i16 sdst:u32 scc:u32", lambda a, b, scc: a if scc else b),
    "ADDK_I32": Scalar("sdst:i32 simm16:i16", operator.add, _overflows),
    "MULK_I32": Scalar("sdst:i32 simm16:i16", operator.mul),
}
_EXEC = re.compile(r"S_(\w+)_(SAVE|WR)EXEC_B(32|64)")


def decode(operands: Operands) -> Action | None:
    if match := _EXEC.fullmatch(operands.name):
        return _change_exec(operands, _LOGIC[match[1]], match[2] == "SAVE", int(match[3]))
    entry = TABLE.get(operands.name[2:]) if operands.name.startswith("S_") else None
    if entry is None:
        return None
    reads = [_read(operands, *source.split(":")) for source in entry.sources.split()]
    write = operands.set_scalar("sdst") if operands.desc.num_defs else None
    _, function, scc = entry
    if scc:
        operands.result("scc")

    def run(wave: Wave) -> None:
        values = [read(wave) for read in reads]
        result = function(*values)
        if write:
            write(wave, result)
        if scc:
            wave.s[SCC] = int(scc(result, *values))

    return run


def _read(operands: Operands, name: str, kind: str) -> ReadScalar:
    bits = int(kind[1:])
    read = operands.scalar(name, bits)
    return (lambda wave: signed(read(wave), bits)) if kind[0] == "i" else read


def _change_exec(operands: Operands, function: Function, saves: bool, bits: int) -> Action:
    read, read_exec = operands.scalar("src0", bits), operands.mask("exec")
    write, write_exec = operands.set_scalar("sdst"), operands.set_scalar("exec")
    operands.result("scc")

    def run(wave: Wave) -> None:
        before = read_exec(wave)
        write_exec(wave, function(read(wave), before))
        write(wave, before if saves else wave.exec)
        wave.s[SCC] = int(wave.exec != 0)

    return run
