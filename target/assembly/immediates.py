"""The immediates that assembly spells with names: waits, delays, hardware registers, messages.

The encodings are those of llvm-mc 22, against which the tests compare them.
"""

import re

from mirtools.mir.errors import SyntaxFault
from mirtools.target.assembly.fields import parse_integer

_CALL = re.compile(r"([a-z_0-9]{1,24})\(([^()]{0,200})\)")

_DELAY_IDS = """NO_DEP VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2
TRANS32_DEP_3 FMA_ACCUM_CYCLE_1 SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3"""
_DELAY_SKIPS = "SAME NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4"
_DELAY_VALUES = {
    name: value for names in (_DELAY_IDS, _DELAY_SKIPS) for value, name in enumerate(names.split())
}
# By opcode: the value with no field given, and the bits of each field, lowest first.
_BIT_FIELDS: dict[str, tuple[int, dict[str, list[int]]]] = {
    "S_WAITCNT": (
        0xCF7F,
        {"vmcnt": [0, 1, 2, 3, 14, 15], "expcnt": [4, 5, 6], "lgkmcnt": [8, 9, 10, 11]},
    ),
    "S_WAITCNT_DEPCTR": (
        0xFF9F,
        {
            "depctr_sa_sdst": [0],
            "depctr_va_vcc": [1],
            "depctr_vm_vsrc": [2, 3, 4],
            "depctr_hold_cnt": [7],
            "depctr_va_ssrc": [8],
            "depctr_va_sdst": [9, 10, 11],
            "depctr_va_vdst": [12, 13, 14, 15],
        },
    ),
    "S_DELAY_ALU": (0, {"instid0": [0, 1, 2, 3], "instskip": [4, 5, 6], "instid1": [7, 8, 9, 10]}),
}
_HARDWARE_REGISTERS = {"MODE": 1, "STATUS": 2, "GPR_ALLOC": 5, "LDS_ALLOC": 6, "SCHED_MODE": 26}
_MESSAGES = {"MSG_INTERRUPT": 1, "MSG_DEALLOC_VGPRS": 3}


def named_immediate(opcode: str, text: str) -> int | None:
    """The value of an immediate written without spaces; None for a symbol or a rare name."""
    if opcode in _BIT_FIELDS:
        return _bit_fields(opcode, text)
    call = _CALL.fullmatch(text)
    if call and call[1] == "hwreg":
        return _hardware_register(call[2].split(","), text)
    return _MESSAGES.get(call[2]) if call and call[1] == "sendmsg" else None


def _bit_fields(opcode: str, text: str) -> int:
    value, fields = _BIT_FIELDS[opcode]
    if _CALL.sub("", text).strip("|&,"):
        raise SyntaxFault(f"expected a number or fields such as {next(iter(fields))}(...)", text)
    for name, spelled in _CALL.findall(text):
        if name not in fields:
            raise SyntaxFault(f"expected one of {', '.join(fields)}", name)
        number = _DELAY_VALUES.get(spelled) if opcode == "S_DELAY_ALU" else parse_integer(spelled)
        if number is None or not 0 <= number < 1 << len(fields[name]):
            raise SyntaxFault(f"'{spelled}' is not a value of {name}", name)
        for place, bit in enumerate(fields[name]):
            value = value & ~(1 << bit) | (number >> place & 1) << bit
    return value


def _hardware_register(arguments: list[str], text: str) -> int | None:
    name, *field = arguments
    name = name.removeprefix("HW_REG_").removeprefix("WAVE_")
    number = _HARDWARE_REGISTERS.get(name, parse_integer(name))
    match [parse_integer(argument) for argument in field or ("0", "32")]:
        case [int(offset), int(width)] if 0 <= offset < 32 and 0 < width <= 32:
            return None if number is None else number & 63 | offset << 6 | width - 1 << 11
    raise SyntaxFault("expected hwreg(REGISTER) or hwreg(REGISTER, offset, width)", text[:6])
