"""Parse one comma-separated field of an instruction: a register, a number or an expression."""

import re
import struct
from functools import lru_cache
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
_WRAPPERS = (("neg(", ")", NEG), ("abs(", ")", ABS), ("|", "|", ABS), ("sext(", ")", SEXT))
_LITERAL = re.compile(r"lit(?:64)?\((.*)\)")
_INTEGER = re.compile(r"-?(?:0x[\da-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})", re.I | re.A)
_FLOAT = re.compile(r"-?\d{1,20}\.\d{0,20}(?:e[-+]?\d{1,2})?", re.ASCII)

# LLVM 22's operand types whose constants are not 32 bits wide.
_TYPES_64 = frozenset({14, 17, 29, 33, 40, 43})
_TYPES_F16 = frozenset({19, 21, 22, 24, 31, 36, 39})
_TYPES_BF16 = frozenset({18, 20, 30, 35})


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
    if literal := _LITERAL.fullmatch(core):
        core = literal[1]
    number = float(core) if _FLOAT.fullmatch(core) else parse_integer(core)
    if number is not None:
        return Field(text, "value", "", number, modifiers)
    if re.match(r"[vsa]\[", core):
        raise SyntaxFault(f"expected a register range in numbers, such as {core[0]}[0:3]", core)
    return Field(text, "value")


def _without_modifiers(text: str) -> tuple[str, int]:
    modifiers = 0
    if text.startswith("-") and not text[1:2].isdigit():
        text, modifiers = text[1:], NEG
    for opening, closing, bit in _WRAPPERS:
        if text.startswith(opening) and text.endswith(closing):
            text, modifiers = text[len(opening) : -1], modifiers | bit
    return text, modifiers


def constant_bits(number: int | float, operand_type: int) -> int:
    """The immediate that MIR holds for a number written in an operand of this type."""
    if isinstance(number, int):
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
