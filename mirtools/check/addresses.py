"""Which bytes of LDS an access may touch, in any lane, as far as its address shows."""

import re
from itertools import count
from typing import NamedTuple

from mirtools.check.execution import Execution
from mirtools.check.locations import FIRST_TEMPORARY, physical
from mirtools.check.machine import Event
from mirtools.check.values import Value
from mirtools.target import InstrDesc
from mirtools.target.kernel import Kernel

_DWORD = 0xFFFFFFFF
_DEEPEST = 32
_WORK_ITEM_FIELDS = 1 | 1 << 10 | 1 << 20  # x, y and z in v0
_SHORTEST_WRAP = 1 << 16  # hardware may drop the higher bits of an address
_DS = re.compile(r"DS_(?:READ|WRITE|LOAD|STORE)(2|2ST64)?_(?:TR\d+_)?[BIU](\d+)(?:_\w+)?")
_DMA = re.compile(r"(?:BUFFER|GLOBAL)_LOAD_(?:LDS_)?(?:DWORD(X[34])?|[US](?:BYTE|SHORT))(?:_\w+)?")
_ASYNC = re.compile(r"GLOBAL_LOAD_ASYNC_TO_LDS_B(\d+)(?:_SADDR)?")


class Bounds(NamedTuple):
    """An unsigned number lies from `low` to `high`, and has no bit but those of `bits`."""

    low: int = 0
    high: int = _DWORD
    bits: int = _DWORD

    @classmethod
    def between(cls, low: int, high: int, bits: int = _DWORD) -> "Bounds":
        if low >> 32 != high >> 32:
            return cls(0, bits & _DWORD, bits & _DWORD)
        bits &= (1 << (high & _DWORD).bit_length()) - 1
        return cls(low & _DWORD, min(high & _DWORD, bits), bits)


class Span(NamedTuple):
    """Bytes from `start` to before `stop`, above a sum of values that all lanes share."""

    base: tuple[tuple[Value, int], ...]
    start: int
    stop: int


class Addresses:
    def __init__(self, execution: Execution) -> None:
        self._execution, self._values = execution, execution.values
        self._builder = execution.programs[0].builder
        self._terms: dict[Value, tuple[int, tuple[Value, ...]]] = {}
        self._shapes: list[object] = []
        self._shared: set[Value] = set()
        self._bounds: dict[Value, Bounds] = {}
        self._spans: dict[tuple[Value, bool], Span | None] = {}

    def are_apart(self, first: Event, second: Event, is_same_run: bool) -> bool:
        """Whether two accesses to LDS, copies into it included, touch no common byte of it.

        Unless both are from one run of one block, the same value may stand for two numbers.
        """
        if not self._shapes:
            self._prepare()
        for is_relative in (False, True) if is_same_run else (False,):
            one, other = (self._span(event, is_relative) for event in (first, second))
            if one and other and one.base == other.base:
                limit = _SHORTEST_WRAP if one.base else self._builder.target.hardware.lds_bytes
                lowest = min(one.start, other.start) if one.base else 0
                is_near = max(one.stop, other.stop) - lowest <= limit
                if is_near and (one.stop <= other.start or other.stop <= one.start):
                    return True
        return False

    def _prepare(self) -> None:
        execution = self._execution
        self._shapes = list(self._values.shapes)
        self._terms = {value: key for key, value in self._values.terms.items()}
        held = list(execution.inputs.items())
        for traces in execution.traces.values():
            for step, arguments, first, _ in traces[0].computed:
                held += zip(step.sources, arguments, strict=True)
                held += zip(step.results, count(first))
        self._shared = {value for at, value in held if at < FIRST_TEMPORARY and not at & 1}
        program = execution.programs[0]
        kernel = Kernel.of(program.function, self._builder.target)
        ids = execution.inputs.get(physical("vgpr", 0))
        if ids and program.rules.is_from_assembly and program.is_kernel and kernel.workgroup_size:
            bits = ((1 << (kernel.workgroup_size - 1).bit_length()) - 1) * _WORK_ITEM_FIELDS
            self._bounds[ids] = Bounds(0, bits, bits)

    def _span(self, event: Event, is_relative: bool) -> Span | None:
        if (event.identity, is_relative) not in self._spans:
            self._spans[event.identity, is_relative] = self._find_span(event, is_relative)
        return self._spans[event.identity, is_relative]

    def _find_span(self, event: Event, is_relative: bool) -> Span | None:
        builder, instr = self._builder, event.instr
        desc = builder.target.desc(instr)
        if not (extent := _extent(event, desc, builder.target.wave_size)):
            return None
        operand = desc.reg(instr, extent[0])
        (location, *_) = (
            builder.place(operand).dwords if operand else builder.locations.implicit("$m0")
        )
        if location not in event.step.sources:
            return None
        address = event.arguments[event.step.sources.index(location)]
        if not is_relative:
            low, high, _ = self.bounds(address, _DEEPEST)
            return Span((), low + extent[1], high + extent[2])
        number, addends = self._values.sums.get(address, (0, ((address, 1),)))
        low = high = _signed(number)
        for value, factor in addends:
            if value not in self._shared:
                ends = [_signed(factor) * end for end in self.bounds(value, _DEEPEST)[:2]]
                low, high = low + min(ends), high + max(ends)
        base = tuple(addend for addend in addends if addend[0] in self._shared)
        return Span(base, low + extent[1], high + extent[2]) if base else None

    def bounds(self, value: Value, depth: int) -> Bounds:
        if value not in self._bounds:
            self._bounds[value] = self._work_out(value, depth - 1) if depth else Bounds()
        return self._bounds[value]

    def _work_out(self, value: Value, depth: int) -> Bounds:
        if value in self._values.sums:
            number, addends = self._values.sums[value]
            if not addends:
                return Bounds(number, number, number)
            low = high = bits = number
            for addend, factor in addends:
                own = self.bounds(addend, depth)
                ends = [_signed(factor) * end for end in own[:2]]
                low, high = low + min(ends), high + max(ends)
                bits = bits | own.bits if factor == 1 and not bits & own.bits else _DWORD
            return Bounds.between(low, high, bits)
        shape, arguments = self._terms.get(value, (None, ()))
        match None if shape is None else self._shapes[shape]:
            case "AND" | "OR" | "XOR" as bitwise if len(arguments) == 2:
                name = str(bitwise)
            case (str(opcode), (), tuple(sources), int()) if not any(bits for bits, _ in sources):
                name = _OPERATIONS.get(opcode, "")
            case _:
                return Bounds()
        return (
            _apply(name, [self.bounds(item, depth) for item in arguments[:3]]) if name else Bounds()
        )


_OPERATIONS = {
    f"V_{name}_B32_e64": name
    for name in ("AND", "OR", "XOR", "OR3", "AND_OR", "LSHL_OR", "LSHLREV", "LSHRREV", "CNDMASK")
} | {
    "S_LSHL_B32": "LSHL",
    "S_LSHR_B32": "LSHR",
    "S_CSELECT_B32": "CNDMASK",
    "S_MUL_I32": "MUL",
    "V_MUL_LO_U32_e64": "MUL",
    "V_BFE_U32_e64": "BFE",
}


def _apply(name: str, sources: list[Bounds]) -> Bounds:
    a, b = sources[1::-1] if name.endswith("REV") else sources[:2]
    match name.removesuffix("REV"):
        case "AND":
            return Bounds.between(0, min(a.high, b.high), a.bits & b.bits)
        case "OR":
            return Bounds.between(max(a.low, b.low), min(a.high + b.high, _DWORD), a.bits | b.bits)
        case "XOR":
            return Bounds.between(0, min(a.high + b.high, _DWORD), a.bits | b.bits)
        case "OR3" | "AND_OR" | "LSHL_OR":
            first = _apply("OR" if name == "OR3" else name.removesuffix("_OR"), sources)
            return _apply("OR", [first, sources[2]])
        case "CNDMASK":
            return Bounds(min(a.low, b.low), max(a.high, b.high), a.bits | b.bits)
        case "MUL":
            return Bounds.between(a.low * b.low, a.high * b.high)
        case "LSHL" if b.low == b.high:
            return Bounds.between(a.low << b.low % 32, a.high << b.low % 32, a.bits << b.low % 32)
        case "LSHR" if b.low == b.high:
            return Bounds(*(field >> b.low % 32 for field in a))
        case "BFE" if sources[2].low == sources[2].high:
            mask = (1 << sources[2].low % 32) - 1
            return _apply("AND", [_apply("LSHR", sources), Bounds(mask, mask, mask)])
    return Bounds()


def _extent(event: Event, desc: InstrDesc, wave_size: int) -> tuple[str, int, int] | None:
    """The operand with the address, or none for M0; and the bytes that are touched above that."""
    offset = desc.imm(event.instr, "offset") or 0
    if len(event.instr.explicit_operands()) != len(desc.operands) or desc.imm(event.instr, "gds"):
        return None
    if (match := _DS.fullmatch(desc.name)) and "addr" in desc.index:
        size = int(match[2]) // 8
        if not match[1]:
            return "addr", offset, offset + size
        stride = size * (64 if match[1] == "2ST64" else 1)
        offsets = [stride * (desc.imm(event.instr, f"offset{n}") or 0) for n in (0, 1)]
        return "addr", min(offsets), max(offsets) + size
    if (match := _DMA.fullmatch(desc.name)) and "LDS" in desc.name and offset >= 0:
        return "", offset, offset + wave_size * (16 if match[1] else 4)
    if (match := _ASYNC.fullmatch(desc.name)) and offset >= 0:
        return "vdst", offset, offset + int(match[1]) // 8
    return None


def _signed(number: int) -> int:
    return (number + (1 << 31) & _DWORD) - (1 << 31)
