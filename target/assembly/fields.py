"""Parse one comma-separated field of an instruction: a register, a number or an expression."""

import re
import struct
from functools import cache, lru_cache
from typing import NamedTuple

from mirtools.mir.errors import SyntaxFault
from mirtools.target.registers import PhysReg, numbered_register

# The bits of a `srcN_modifiers` operand (LLVM's SISrcMods).
NEG, ABS, SEXT = 1, 2, 16

_BANKS = {"v": "vgpr", "a": "agpr", "acc": "agpr", "s": "sgpr", "ttmp": "ttmp"}
_REGISTER = re.compile(
    r"(v|s|a|acc|ttmp)(?:(\d{1,9})|\[(\d{1,9})(?::(\d{1,9}))?\])(\.[lh])?", re.ASCII
)
_HALVES = {None: "", ".l": "lo16", ".h": "hi16"}
_MAX_DWORDS = 32
_SAME_NAME = """vcc vcc_lo vcc_hi exec exec_lo exec_hi m0 xnack_mask xnack_mask_lo xnack_mask_hi
src_scc src_vccz src_execz src_shared_base src_shared_limit src_private_base src_private_limit
src_flat_scratch_base_lo src_flat_scratch_base_hi src_pops_exiting_wave_id"""
_SPECIAL_REGISTERS = {name: "$" + name for name in _SAME_NAME.split()} | {
    "null": "$sgpr_null",
    "scc": "$src_scc",
    "vccz": "$src_vccz",
    "execz": "$src_execz",
    "flat_scratch": "$flat_scr",
    "flat_scratch_lo": "$flat_scr_lo",
    "flat_scratch_hi": "$flat_scr_hi",
}
_SPECIAL_REGISTERS |= {
    name: "$src_" + name
    for name in ("shared_base", "shared_limit", "private_base", "private_limit")
}
_SPECIAL_SPELLINGS = {name: text for text, name in reversed(_SPECIAL_REGISTERS.items())} | {
    "$sgpr_null64": "null",
    "$src_flat_scratch_base": "src_flat_scratch_base_lo",
    **{f"$src_{name}_lo": f"src_{name}" for name in _SPECIAL_REGISTERS if name[:2] in ("sh", "pr")},
}
_PREFIXES = {"vgpr": "v", "agpr": "a", "sgpr": "s", "ttmp": "ttmp"}
# An instruction holds 8 bits of a VGPR's number.
_ENCODED_VGPRS = 256
_WRAPPERS = (("neg(", ")", NEG), ("abs(", ")", ABS), ("|", "|", ABS), ("sext(", ")", SEXT))
_WIDE_LITERAL = re.compile(r"lit64\((.*)\)")
_INTEGER = re.compile(r"-?(?:0x[\da-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})", re.I | re.A)
_FLOAT = re.compile(r"-?\d{1,20}\.\d{0,20}(?:e[-+]?\d{1,2})?", re.ASCII)

# LLVM 22's operand types whose constants are not 32 bits wide.
_TYPES_64 = frozenset({14, 17, 29, 33, 40, 43})
_TYPES_F64 = frozenset({17, 33, 40, 43})
_TYPES_F16 = frozenset({19, 21, 22, 24, 31, 36, 39})
_TYPES_BF16 = frozenset({18, 20, 30, 35})
_TYPES_16 = frozenset({15, 18, 19, 27, 30, 31, 39})
_TYPES_KIMM = frozenset({38, 39, 40})
_INLINE_FLOATS = ("0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0")
_INLINE_INTEGERS = range(-16, 65)


class Field(NamedTuple):
    """`shape` is all that choosing an opcode needs: `vgpr4`, `sgpr1`, `$vcc`, `off` or `value`."""

    text: str
    shape: str
    register: str = ""
    number: int | float | None = None
    modifiers: int = 0


def register_shape(register: PhysReg) -> str:
    bank = "sgpr" if register.bank == "ttmp" else register.bank
    return f"{bank}{'.h' if register.half else register.dwords}"


def parse_integer(text: str) -> int | None:
    if not _INTEGER.fullmatch(text):
        return None
    digits = text.lstrip("-")
    return int(text, 8 if digits[0] == "0" and digits.isdecimal() else 0)


def parse_register(text: str) -> PhysReg | None:
    """The numbered register that `text` spells, such as `v[4:7]` or `v3.h`."""
    match = _REGISTER.fullmatch(text)
    if match is None:
        return None
    first = int(match[2] or match[3])
    dwords = int(match[4] or first) - first + 1
    register = PhysReg(_BANKS[match[1]], first, dwords, _HALVES[match[5]])
    if not 0 < dwords <= _MAX_DWORDS or numbered_register(register.name) is None:
        raise SyntaxFault(f"there is no register {text}", text)
    return register


@lru_cache(maxsize=1 << 14)
def parse_field(text: str) -> Field:
    """Parse a field that has no spaces."""
    if text == "off":
        return Field(text, "off")
    core, modifiers = _without_modifiers(text)
    if register := parse_register(core):
        return Field(text, register_shape(register), register.name, None, modifiers)
    if special := _SPECIAL_REGISTERS.get(core):
        return Field(text, special, special, None, modifiers)
    if literal := _WIDE_LITERAL.fullmatch(core):
        core = literal[1]
    number = float(core) if _FLOAT.fullmatch(core) else parse_integer(core)
    if number is not None:
        return Field(text, "value", "", number, modifiers)
    if re.match(r"[vsa]\[", core):
        raise SyntaxFault(f"expected a register range in numbers, such as {core[0]}[0:3]", core)
    # `lit(1.0)` stays as it is written: it is not the inline constant, and MIR cannot say so.
    return Field(text, "value")


def _without_modifiers(text: str) -> tuple[str, int]:
    modifiers = 0
    if text.startswith("-") and not text[1:2].isdigit():
        text, modifiers = text[1:], NEG
    for opening, closing, bit in _WRAPPERS:
        if text.startswith(opening) and text.endswith(closing):
            text, modifiers = text[len(opening) : -1], modifiers | bit
    return text, modifiers


def constant_bits(number: int | float, operand_type: int, is_wide: bool = False) -> int:
    """The immediate that MIR holds for a number written in an operand of this type."""
    if isinstance(number, int):
        is_short = not is_wide and -(1 << 31) <= number < 1 << 32
        if operand_type in _TYPES_F64 and is_short and number not in _INLINE_INTEGERS:
            # A 32-bit literal is the high half of a double.
            number = (number & 0xFFFFFFFF) << 32
        width = 64 if operand_type in _TYPES_64 else 32
        return number - (1 << width) if number >> width - 1 == 1 else number
    try:
        code = "d" if operand_type in _TYPES_64 else "e" if operand_type in _TYPES_F16 else "f"
        packed = struct.pack("<" + code, number)
    except OverflowError:
        raise SyntaxFault(f"{number} does not fit the operand") from None
    return int.from_bytes(
        packed[2:] if operand_type in _TYPES_BF16 else packed, "little", signed=True
    )


def spell_constant(value: int, operand_type: int) -> str:
    """The inverse of `constant_bits`."""
    is_64 = operand_type in _TYPES_64
    bits = value & (1 << (64 if is_64 else 32)) - 1
    signed = value if is_64 else constant_bits(bits, operand_type)
    if signed in _INLINE_INTEGERS:
        return str(signed)
    if text := _inline_floats(operand_type).get(signed):
        return text
    if operand_type in _TYPES_F64:
        high, low = divmod(bits, 1 << 32)
        if not high or (not low and constant_bits(high, 0) in _INLINE_INTEGERS):
            return f"lit({high:#x})" if high else f"lit64({low:#x})"
        return hex(bits if low else high)
    return hex(bits & 0xFFFF if operand_type in _TYPES_16 else bits)


@cache
def _inline_floats(operand_type: int) -> dict[int, str]:
    inverse_two_pi = "0.15915494309189532" if operand_type in _TYPES_64 else "0.15915494"
    texts = () if operand_type in _TYPES_KIMM else (*_INLINE_FLOATS, inverse_two_pi)
    return {constant_bits(float(text), operand_type): text for text in texts}


@lru_cache(maxsize=1 << 12)
def spell_register(name: str) -> str:
    """A MIR register as llc prints it. A high VGPR is its 8 bits, then a comment with them all."""
    register = numbered_register(name)
    if register is None:
        if name not in _SPECIAL_SPELLINGS:
            raise SyntaxFault(f"{name[:60]} is not a register that an instruction can name")
        return _SPECIAL_SPELLINGS[name]
    if register.first < _ENCODED_VGPRS:
        return _spell_numbered(register)
    encoded = register._replace(first=register.first % _ENCODED_VGPRS)
    return f"{_spell_numbered(encoded)} /*{_spell_numbered(register)}*/"


def _spell_numbered(register: PhysReg) -> str:
    last = register.first + register.dwords - 1
    numbers = f"[{register.first}:{last}]" if register.dwords > 1 else str(last)
    return _PREFIXES[register.bank] + numbers + (register.half and "." + register.half[0])
