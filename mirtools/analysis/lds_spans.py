"""Which bytes of LDS an access may touch, where constants and the work-item id decide that."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Final, NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.mir import Imm, MachineFunction, MachineInstr, Operand, Reg
from mirtools.target import InstrDesc, Target
from mirtools.target.footprint import EXEC, M0, Footprint, register_set
from mirtools.target.kernel import Kernel
from mirtools.target.opaque import opaque_words

_MASK: Final = (1 << 32) - 1
_LDS_SPACE: Final = 3
_FROM, _TO = "!lds.from", "!lds.to"
_PLAIN_DS: Final = re.compile(r"DS_(?:READ|WRITE|LOAD)(2|2ST64)?_(?:TR\d+_)?[BIU](\d+)(?:_\w+)?")
_ASYNC_LOAD: Final = re.compile(r"GLOBAL_LOAD_ASYNC_TO_LDS_B(\d+)\w*")
_DMA: Final = re.compile(r"BUFFER_LOAD_DWORD(X[34])?_LDS_\w+|GLOBAL_LOAD_LDS_DWORD(X[34])?\w*")


class Number(NamedTuple):
    """In every lane, `fixed` plus some of the bits of `loose`."""

    fixed: int
    loose: int = 0

    @property
    def bits(self) -> int:
        """All that may be set."""
        if not self.fixed & self.loose:
            return self.fixed | self.loose
        return (1 << (self.fixed + self.loose).bit_length()) - 1


_ANY: Final = Number(0, _MASK)


def _add(a: Number, b: Number) -> Number:
    loose = a.loose | b.loose
    if a.loose & b.loose:
        loose = (1 << (a.loose + b.loose).bit_length()) - 1
    return Number(a.fixed + b.fixed, loose)


def _and(a: Number, b: Number) -> Number:
    return Number(0, a.bits & b.bits) if a.loose or b.loose else Number(a.fixed & b.fixed)


def _or(a: Number, b: Number) -> Number:
    return Number(0, a.bits | b.bits) if a.bits & b.bits else _add(a, b)


def _xor(a: Number, b: Number) -> Number:
    return Number(0, a.bits | b.bits)


def _left(a: Number, b: Number) -> Number:
    return _ANY if b.loose else Number(a.fixed << b.fixed % 32, a.loose << b.fixed % 32)


def _right(a: Number, b: Number) -> Number:
    return _ANY if b.loose else Number(0, a.bits >> b.fixed % 32)


_OPERATIONS: Final[dict[str, Callable[..., Number]]] = {
    "S_MOV_B32": lambda a: a,
    "S_ADD_I32": _add,
    "S_ADD_U32": _add,
    "S_AND_B32": _and,
    "S_OR_B32": _or,
    "V_MOV_B32": lambda a: a,
    "V_ADD_U32": _add,
    "V_AND_B32": _and,
    "V_OR_B32": _or,
    "V_XOR_B32": _xor,
    "S_LSHL_B32": _left,
    "V_LSHLREV_B32": lambda a, b: _left(b, a),
    "V_LSHRREV_B32": lambda a, b: _right(b, a),
    "V_OR3_B32": lambda *sources: reduce(_or, sources),
    "V_AND_OR_B32": lambda a, b, c: _or(_and(a, b), c),
    "V_LSHL_OR_B32": lambda a, b, c: _or(_checked(_left(a, b)), c),
    "V_LSHL_ADD_U32": lambda a, b, c: _add(_checked(_left(a, b)), c),
}

# Each known register, as a set of registers.
Known = dict[int, Number]


def _checked(number: Number) -> Number:
    return number if number.fixed + number.loose <= _MASK else _ANY


def find_spans(function: MachineFunction, target: Target) -> dict[MachineInstr, range]:
    """For allocated code. Nothing is known where EXEC changes, or a register varies by trip."""
    flow, kernel = ControlFlow(function, target), Kernel.of(function, target)
    if not flow.order or not all(_is_plain(instr, target) for instr in function.walk()):
        return {}
    start: Known = {}
    if kernel.is_entry_point and kernel.workgroup_size:
        largest_id = (1 << (kernel.workgroup_size - 1).bit_length()) - 1
        start[register_set("$vgpr0")] = Number(0, largest_id * (1 | 1 << 10 | 1 << 20))
    entering, pending = {flow.order[0]: start}, [flow.order[0]]
    spans: dict[MachineInstr, range | None] = {}
    while pending:
        known = dict(entering[number := pending.pop()])
        for instr in flow.blocks[number].walk():
            spans[instr] = _span(instr, known, target)
            known = _after(instr, known, target)
        for successor in flow.successors[number]:
            before = entering.get(successor)
            agreed = known if before is None else dict(before.items() & known.items())
            if agreed != before:
                entering[successor] = agreed
                pending.append(successor)
    return {instr: span for instr, span in spans.items() if span}


def _is_plain(instr: MachineInstr, target: Target) -> bool:
    desc = target.desc(instr)
    if desc.is_unknown or "Call" in desc.flags or Footprint.of(instr).writes & EXEC:
        return False
    return not any(word in desc.name for word in ("MOVREL", "GPR_IDX", "SWAPREL", "INLINEASM"))


def _value(operand: Operand | None, known: Known) -> Number:
    if type(operand) is Imm:
        return Number(operand.value & _MASK)
    return known.get(register_set(operand.name), _ANY) if type(operand) is Reg else _ANY


def _after(instr: MachineInstr, known: Known, target: Target) -> Known:
    desc, result = target.desc(instr), _ANY
    name = desc.name.removesuffix("_e32").removesuffix("_e64")
    if name == "S_MOVK_I32" and (constant := desc.imm(instr, "simm16")) is not None:
        result = Number(constant) if 0 <= constant < 1 << 15 else _ANY
    elif name in _OPERATIONS and not (any(_modifiers(instr, desc)) or opaque_words(instr)):
        sources = [desc.operand(instr, f"src{n}") for n in range(3) if f"src{n}" in desc.index]
        result = _checked(_OPERATIONS[name](*(_value(source, known) for source in sources)))
    if writes := Footprint.of(instr).writes:
        known = {register: value for register, value in known.items() if not register & writes}
    if result != _ANY and (register := register_set(instr.defs()[0].name)):
        known[register] = result
    return known


def _modifiers(instr: MachineInstr, desc: InstrDesc) -> list[int | None]:
    return [desc.imm(instr, name) for name in desc.index if name == "clamp" or "modifiers" in name]


def _span(instr: MachineInstr, known: Known, target: Target) -> range | None:
    desc = target.desc(instr)
    if "MayLoad" not in desc.flags and "MayStore" not in desc.flags:
        return None
    offsets = [desc.imm(instr, "offset")]
    if match := _DMA.fullmatch(desc.name):
        # Each lane has a slot of 4 bytes, or of 16 if it loads more.
        address, size = known.get(M0, _ANY), target.wave_size * (16 if any(match.groups()) else 4)
    elif match := _ASYNC_LOAD.fullmatch(desc.name):
        address, size = _value(desc.operand(instr, "vdst"), known), int(match[1]) // 8
    elif (match := _PLAIN_DS.fullmatch(desc.name)) and not desc.imm(instr, "gds"):
        address, size = _value(desc.operand(instr, "addr"), known), int(match[2]) // 8
        if match[1]:
            stride = size * (64 if match[1] == "2ST64" else 1)
            offsets = [stride * (desc.imm(instr, f"offset{n}") or 0) for n in (0, 1)]
    else:
        return None
    numbers = [offset for offset in offsets if offset is not None and offset >= 0]
    if numbers != offsets or opaque_words(instr):
        return None
    stop = address.fixed + address.loose + max(numbers) + size
    return range(address.fixed + min(numbers), stop) if stop <= target.hardware.lds_bytes else None


def record_span(instr: MachineInstr, span: range) -> None:
    """Note a span on the access's memory operand, where the dependence graph finds it."""
    if recorded_span(instr) is None:
        notes = (f"{_FROM} {span.start}", f"{_TO} {span.stop}")
        instr.memory_operands = tuple(
            operand._replace(attributes=operand.attributes + notes)
            if operand.address_space == _LDS_SPACE
            else operand
            for operand in instr.memory_operands
        )


def recorded_span(instr: MachineInstr) -> range | None:
    for operand in instr.memory_operands:
        start, stop = operand.attribute(_FROM) or "", operand.attribute(_TO) or ""
        if start.isdecimal() and stop.isdecimal():
            return range(int(start), int(stop))
    return None
