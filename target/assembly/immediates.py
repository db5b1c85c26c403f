"""The immediates that assembly spells with names: waits, delays, hardware registers, messages.

The encodings are those of llvm-mc 22, against which the tests compare them.
"""

import re

from mirtools.mir.errors import SyntaxFault
from mirtools.target.assembly.fields import parse_integer
from mirtools.target.description import Target

_CALL = re.compile(r"([a-z_0-9]{1,24})\(([^()]{0,200})\)")
_MIR_DELAY = re.compile(r"\.id0_(\w+?)(?:_skip_(\w+?)_id1_(\w+))?")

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


def _numbered(text: str) -> dict[str, int]:
    return {name: int(number) for name, number in re.findall(r"(\w+)=(\d+)", text)}


# No name has two numbers among our CPUs.
_HARDWARE_REGISTERS = _numbered("""MODE=1 STATUS=2 TRAPSTS=3 HW_ID=4 STATE_PRIV=4 GPR_ALLOC=5
LDS_ALLOC=6 IB_STS=7 PERF_SNAPSHOT_DATA=10 PERF_SNAPSHOT_PC_LO=11 PERF_SNAPSHOT_PC_HI=12
SH_MEM_BASES=15 PERF_SNAPSHOT_DATA1=15 TBA_LO=16 PERF_SNAPSHOT_DATA2=16 TBA_HI=17 EXCP_FLAG_PRIV=17
TMA_LO=18 EXCP_FLAG_USER=18 TMA_HI=19 TRAP_CTRL=19 XCC_ID=20 SCRATCH_BASE_LO=20 SCRATCH_BASE_HI=21
SQ_PERF_SNAPSHOT_DATA=21 SQ_PERF_SNAPSHOT_DATA1=22 SQ_PERF_SNAPSHOT_PC_LO=23 HW_ID1=23
SQ_PERF_SNAPSHOT_PC_HI=24 HW_ID2=24 SCHED_MODE=26 IB_STS2=28 SHADER_CYCLES_LO=29 SHADER_CYCLES_HI=30
DVGPR_ALLOC_LO=31 DVGPR_ALLOC_HI=32 XNACK_STATE_PRIV=33 XNACK_MASK=34""")
_MESSAGES = _numbered("""MSG_INTERRUPT=1 MSG_HS_TESSFACTOR=2 MSG_DEALLOC_VGPRS=3 MSG_SAVEWAVE=4
MSG_STALL_WAVE_GEN=5 MSG_HALT_WAVES=6 MSG_ORDERED_PS_DONE=7 MSG_EARLY_PRIM_DEALLOC=8
MSG_GS_ALLOC_REQ=9 MSG_GET_DOORBELL=10 MSG_SAVEWAVE_HAS_TDM=10 MSG_RTN_GET_DOORBELL=128
MSG_RTN_GET_DDID=129 MSG_RTN_GET_TMA=130 MSG_RTN_GET_REALTIME=131 MSG_RTN_SAVE_WAVE=132
MSG_RTN_GET_TBA=133 MSG_RTN_GET_TBA_TO_PC=134 MSG_RTN_GET_SE_AID_ID=135
MSG_RTN_GET_CLUSTER_BARRIER_STATE=136""")
# llc prints these immediates in decimal, and others of 16 bits in hexadecimal.
_DECIMAL = ("S_NOP", "S_SLEEP", "S_SETPRIO", "S_TRAP", "S_ENDPGM", "S_BARRIER", "S_SENDMSG")


def named_immediate(opcode: str, text: str) -> int | None:
    """The value of an immediate written without spaces; None for a symbol or a rare name."""
    if opcode in _BIT_FIELDS:
        return _bit_fields(opcode, text)
    call = _CALL.fullmatch(text)
    if call and call[1] == "hwreg":
        return _hardware_register(call[2].split(","), text)
    return _MESSAGES.get(call[2]) if call and call[1] == "sendmsg" else None


def spell_immediate(opcode: str, operand_name: str, value: int, target: Target) -> str:
    """An immediate that is no source of arithmetic."""
    if opcode in _BIT_FIELDS:
        return _spell_bit_fields(opcode, value & 0xFFFF)
    if opcode.startswith(("S_SETREG", "S_GETREG")) and operand_name == "simm16":
        prefix = "HW_REG_WAVE_" if "gfx12-insts" in target.features else "HW_REG_"
        names = ["MODE", *["SCHED_MODE"] * target.hardware.has_expert_mode]
        named = {_HARDWARE_REGISTERS[name]: prefix + name for name in names}
        register = named.get(value & 63, value & 63)
        return f"hwreg({register}, {value >> 6 & 31}, {(value >> 11 & 31) + 1})"
    if opcode == "S_ENDPGM" and not value:
        return ""
    if opcode.startswith(_DECIMAL) or (opcode.startswith("S_SET") and 0 <= value <= 64):
        return str(value)
    return hex(value & 0xFFFF if operand_name == "simm16" else value)


def spell_symbol(text: str) -> str:
    """Any other operand. MIR has a notation of its own for a delay."""
    delay = _MIR_DELAY.fullmatch(text)
    if delay is None:
        return text
    fields = zip(_BIT_FIELDS["S_DELAY_ALU"][1], delay.groups(), strict=True)
    return " | ".join(f"{name}({value})" for name, value in fields if value not in (None, "SAME"))


def _spell_bit_fields(opcode: str, value: int) -> str:
    default, fields = _BIT_FIELDS[opcode]
    words = []
    for name, bits in fields.items():
        number, unset = (
            sum((whole >> bit & 1) << place for place, bit in enumerate(bits))
            for whole in (value, default)
        )
        names = (_DELAY_SKIPS if name == "instskip" else _DELAY_IDS).split()
        is_named = opcode == "S_DELAY_ALU" and number < len(names)
        if number != unset:
            words.append(f"{name}({names[number] if is_named else number})")
    try:
        is_exact = bool(words) and _bit_fields(opcode, "".join(words)) == value
    except SyntaxFault:
        is_exact = False
    return (" | " if opcode == "S_DELAY_ALU" else " ").join(words) if is_exact else hex(value)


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
