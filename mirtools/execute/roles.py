"""Learn what arguments and buffers are for, by following their values through a run.

Metadata tells only which arguments are pointers. So each register carries the set of sources that
it came from, as three integers with a bit for each: those that it is a copy of, those that it is a
sum with, and those that it depends on through integer arithmetic.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np

from mirtools.execute.filling import (
    ARGUMENT,
    BUFFER,
    COUNT,
    DOUBLE,
    FLOAT,
    INDICES,
    OFFSETS,
    POINTER,
    SCALES,
    SIZES,
    WIDE,
    WORKGROUP,
    Filling,
    Roles,
    Source,
)
from mirtools.execute.launch import ARGUMENTS_BASE, Launch
from mirtools.execute.memory import MOST_BUFFERS, buffer_base, buffer_number
from mirtools.execute.numbers import Array
from mirtools.execute.wave import EXEC, SCALARS, Flow, Op, Slots, Wave

Trace = tuple[int, int, int]  # copy of, sum with, depends on
_NONE: Trace = (0, 0, 0)

# The bits: three coordinates, _SPILLS, the even and odd dwords of each buffer, the arguments.
_FIRST_BUFFER = 4
_FIRST_ARGUMENT = _FIRST_BUFFER + 2 * MOST_BUFFERS
_SPILLS = 1 << 3  # no source: it marks a VGPR whose lanes hold SGPRs
_BUFFERS = (1 << _FIRST_ARGUMENT) - (1 << _FIRST_BUFFER)

_MOVE = re.compile(r"[SV]_(PK_MOV|MOV|CSELECT|CNDMASK|ACCVGPR|READFIRSTLANE|READLANE|WRITELANE)_")
_SUM = re.compile(r"[SV]_(ADD|ADDC|LSHL_ADD|AND|OR|BITSET1|MAD|MAD_NC)_(CO_)?[UIB](32|64)")
_WIDE_USE = re.compile(
    r"[SV]_(CMP_\w+|ADD|SUB|MUL|LSHL|LSHLREV|LSHL_ADD)_[UIB]64|._(ADDC|SUBB)_U32"
)
_COUNTING = re.compile(r"[SV]_(CMPK?_[LG][TE]|ADD|SUB|MUL|MUL_LO|MIN|MAX)_[UI]32")
_MEMORY = re.compile(r"(GLOBAL|BUFFER|FLAT|SCRATCH|DS|TENSOR|S_LOAD|S_BUFFER)_(?!B?PERMUTE|SWIZ)")
_MOST_TRIPS = 20
LEAST_SIZE = 3  # to which a size that makes a loop long is reduced


class Learned(Exception):
    """The run is not worth finishing: a role is new, or the sources named make a loop too long."""

    def __init__(self, too_large: Iterable[Source] = ()) -> None:
        super().__init__()
        self.too_large = list(too_large)


def sources_of(bits: int) -> list[Source]:
    found: list[Source] = []
    bits &= ~_SPILLS
    while bits:
        bit = (bits & -bits).bit_length() - 1
        bits &= bits - 1
        if bit >= _FIRST_ARGUMENT:
            found.append((ARGUMENT, bit - _FIRST_ARGUMENT))
        else:
            found.append((BUFFER, (bit - _FIRST_BUFFER) // 2) if bit > 2 else (WORKGROUP, bit))
    return list(dict.fromkeys(found))


@cache
def _kind(name: str) -> tuple[bool, ...]:
    return tuple(bool(each.match(name)) for each in (_MEMORY, _MOVE, _SUM, _WIDE_USE, _COUNTING))


class Tracer:
    """A watcher for a workgroup. It adds to `roles`, and notes what each branch depends on."""

    def __init__(self, launch: Launch, roles: Roles, filling: Filling) -> None:
        self.launch = launch
        self.roles = roles
        self.filling = filling
        self.has_learned = False
        self.branches: dict[int, int] = defaultdict(int)  # by position
        self.stores = 0  # what the addresses of stores depend on
        self._registers: dict[int, list[Trace]] = {}
        # By wave: the slots that may have a trace. Most instructions touch none.
        self._traced: dict[int, int] = defaultdict(lambda: (1 << SCALARS) - 1)
        self._spilled: dict[tuple[int, ...], Trace] = {}
        self._lds = np.zeros(1 << 17, np.uint64)  # by dword: a bit for each of the first buffers
        self._trips: dict[tuple[int, int], int] = defaultdict(int)
        self._read: dict[int, set[int]] = defaultdict(set)  # by buffer: the first uniform offsets
        self._gathered: set[int] = set()
        self._known: dict[str, int] = defaultdict(int)
        self._last_branch = 0
        # The odd dwords that may be the high half of a pointer or a long.
        self._maybe_high = sum(2 << _FIRST_BUFFER + 2 * number for number in range(MOST_BUFFERS))
        self._values = 0
        for _, kind, offset, size in launch.arguments:
            for dword in range(offset // 4, -(-(offset + size) // 4)) if kind == "by_value" else ():
                self._values |= 1 << _FIRST_ARGUMENT + dword
                self._maybe_high |= (size >= 8 and dword & 1) << _FIRST_ARGUMENT + dword
                self._known[WIDE] |= (size == 8) << _FIRST_ARGUMENT + dword

    def _argument(self, dword: int) -> Trace:
        bit = self._values & 1 << _FIRST_ARGUMENT + dword
        return bit, bit, bit

    def registers(self, wave: Wave) -> list[Trace]:
        if wave.number not in self._registers:
            traces = self._registers[wave.number] = [_NONE] * self.launch.slots
            for register, dword in self.launch.preloaded.items():
                traces[register] = self._argument(dword)
            for axis, register, _ in self.launch.id_registers:
                traces[register] = (0, 0, traces[register][2] | 1 << axis)
        return self._registers[wave.number]

    def _learn(self, role: str, bits: int) -> None:
        if new := bits & ~self._known[role]:
            self._known[role] |= new
            for source in sources_of(new):
                self._give(source, role)

    def _learn_count(self, bits: int) -> None:
        """Integer arithmetic outweighs a use as a float, which may be a packed one's idle half."""
        for source in sources_of(bits & ~self._known[COUNT]):
            before = self.roles.get(source, frozenset())
            self.roles[source] = before - {FLOAT} | {COUNT}
            if FLOAT in before:
                raise Learned
        self._known[COUNT] |= bits

    def _give(self, source: Source, role: str) -> None:
        before = self.roles.get(source, frozenset())
        if role not in before and not (role == FLOAT and COUNT in before):
            self.roles[source] = before | {role}
            self.has_learned = True
            # Other roles change no address or branch, so the run may go on to learn more.
            if role not in (FLOAT, DOUBLE, SCALES):
                raise Learned

    def _decides(self, bits: int) -> None:
        """These sources decide an address or a branch, so buffers among them hold integers."""
        for _, number in sources_of(bits & _BUFFERS):
            uniform = OFFSETS if len(self._read[number]) > 1 else SIZES
            self._give((BUFFER, number), INDICES if number in self._gathered else uniform)

    def __call__(self, wave: Wave, op: Op, position: int) -> None:
        traced = self._traced[wave.number]
        if op.touches & traced == 0 and not wave.named and op.writes:
            return
        traces = self.registers(wave)
        self._follow(wave, op, position, traces)
        is_traced = any(
            traces[slot][2] for flow in op.flows for each in flow.results for slot in each
        )
        self._traced[wave.number] = traced | op.writes if is_traced else traced & ~op.writes

    def _follow(self, wave: Wave, op: Op, position: int, traces: list[Trace]) -> None:
        for flow in op.flows:
            is_memory, is_move, is_sum, is_wide, is_counting = _kind(flow.name)
            if is_memory:
                self._access(wave, flow, traces)
            elif flow.floats or flow.scales:
                self._arithmetic(flow, traces)
            elif flow.name.startswith("S_CBRANCH"):
                self._branch(wave, position, _union(traces, flow.sources, 2))
            elif flow.results:
                if is_counting:
                    self._learn_count(_union(traces, flow.sources, 0) & self._values)
                if is_wide:
                    highs = [
                        slots[-1:] for slots in flow.sources if len(slots) == 2 or "32" in flow.name
                    ]
                    self._learn(WIDE, _union(traces, highs, 0) & self._maybe_high)
                self._integer(wave, flow, traces, is_move, is_sum)

    def _arithmetic(self, flow: Flow, traces: list[Trace]) -> None:
        floats = flow.floats
        if flow.name.endswith("_F64"):
            self._learn(DOUBLE, _union(traces, [slots[1:2] for slots in floats], 0) & self._values)
        else:
            self._learn(FLOAT, _union(traces, floats + flow.scales, 0) & self._values)
        self._learn(SCALES, _union(traces, flow.scales, 2) & _BUFFERS)
        for slots in flow.results:
            for slot in slots:
                traces[slot] = _NONE

    def _integer(
        self, wave: Wave, flow: Flow, traces: list[Trace], is_move: bool, is_sum: bool
    ) -> None:
        sources, first = flow.sources, flow.results[0]
        if flow.name in ("V_READLANE_B32", "V_WRITELANE_B32"):  # an SGPR spilled to a lane
            lane = getattr(wave.op.instr.operands[2], "value", -1)
            if "WRITE" in flow.name:
                self._spilled[wave.number, first[0], lane] = (
                    traces[sources[0][0]] if sources[0] else _NONE
                )
                traces[first[0]] = 0, 0, _SPILLS
            else:
                key = wave.number, sources[0][0], lane
                traces[first[0]] = self._spilled.get(key, traces[sources[0][0]])
            return
        depends = _union(traces, sources, 2)
        new = [(0, 0, depends)] * len(first)
        if depends and (is_move or is_sum):
            for at in range(len(first)):
                alike = [slots[at : at + 1] for slots in sources if len(slots) == len(first)]
                own = _union(traces, alike, 2) if "_MOV_B64" in flow.name else depends
                new[at] = _union(traces, alike, 0) * is_move, _union(traces, alike, 1), own
        if wave.exec + 1 != 1 << wave.lanes and first[0] >= SCALARS:  # other lanes keep theirs
            new = [(a, b, c | traces[slot][2]) for (a, b, c), slot in zip(new, first, strict=True)]
        traces[first[0] : first[-1] + 1] = new
        for slots in flow.results[1:]:
            traces[slots[0] : slots[-1] + 1] = [(0, 0, depends)] * len(slots)
        if depends & _BUFFERS and any(EXEC in slots for slots in flow.results):
            self._decides(depends)

    def _branch(self, wave: Wave, position: int, depends: int) -> None:
        self._decides(depends)
        # A branch on constants follows the one that chose among them.
        self._last_branch = depends or self._last_branch
        self.branches[position] |= self._last_branch
        self._trips[wave.number, position] += 1
        if self._trips[wave.number, position] == _MOST_TRIPS:
            sizes = [each for each in sources_of(depends) if each[0] != WORKGROUP]
            if sizes := [each for each in sizes if self.filling.value(each) > LEAST_SIZE]:
                raise Learned(sizes)

    def _access(self, wave: Wave, flow: Flow, traces: list[Trace]) -> None:
        named = wave.named
        addresses, in_lds, in_scratch = (
            named.pop(key, None) for key in ("global", "lds", "scratch")
        )
        depends = _union(traces, flow.addresses, 2)
        self._decides(depends)
        loaded = flow.results[0] if flow.results else ()
        stored = [slots for slots in flow.sources if slots not in flow.addresses][-1:]
        is_store = "STORE" in flow.name or "WRITE" in flow.name or "ATOMIC" in flow.name
        new = [_NONE] * len(loaded)
        if addresses is not None and is_store:
            self.stores |= depends | traces[EXEC][2]
        elif addresses is not None and len(addresses):
            new = self._load(addresses, max(len(loaded), 1))
            if in_lds is not None:
                self._lds[in_lds >> 2] = _buffer_bits(new[0][2])
        elif in_lds is not None and is_store:
            self._lds[in_lds >> 2] = _buffer_bits(_union(traces, stored, 2))
        elif in_lds is not None:
            bits = int(np.bitwise_or.reduce(self._lds[in_lds >> 2]))
            new = [(0, 0, bits << _FIRST_BUFFER)] * len(loaded)
        elif in_scratch is not None and len(in_scratch):
            keys = [(wave.number, int(in_scratch[0]) + 4 * at) for at in range(4)]
            if is_store:
                self._spilled.update(zip(keys, [traces[slot] for slot in stored[0]], strict=False))
            new = [self._spilled.get(key, _NONE) for key in keys]
        for slot, trace in zip(loaded, new, strict=False):
            traces[slot] = trace

    def _load(self, addresses: Array, dwords: int) -> list[Trace]:
        address = int(addresses[0])
        number = buffer_number(address)
        if number < 0:
            return [self._argument((address - ARGUMENTS_BASE) // 4 + at) for at in range(dwords)]
        if addresses[-1] != address or addresses[len(addresses) // 2] != address:
            self._gathered.add(number)
        elif len(self._read[number]) < 2:
            is_wide = WIDE in self.roles.get((BUFFER, number), ())
            offset = address - buffer_base(number)
            self._read[number] |= {offset + 4 * at >> 2 + is_wide for at in range(dwords)}
        bits = [1 << _FIRST_BUFFER + 2 * number + (address // 4 + at) % 2 for at in range(dwords)]
        return [(bit, bit, bit) for bit in bits]

    def explain_wild_access(self, wave: Wave) -> list[Source]:
        """Raises Learned if a role may explain it. Else returns what the address depends on."""
        traces, flow = self.registers(wave), wave.op.flows[0]
        depends = _union(traces, flow.addresses, 2)
        summed = _union(traces, [slots[1:2] for slots in flow.addresses], 1) & self._maybe_high
        if not any(POINTER in self.roles.get(source, ()) for source in sources_of(summed)):
            self._learn(POINTER, summed & -summed)
        self._decides(depends)
        for source in sources_of(depends & self._maybe_high):
            if POINTER not in self.roles.get(source, ()):
                self._give(source, WIDE)
        return sources_of(depends)

    def explain_bad_offset(self, wave: Wave) -> list[Source]:
        """The same for an address in LDS or scratch."""
        flow = wave.op.flows[0]
        # Only a store has a source that is not part of an address.
        is_store = "STORE" in flow.name or (flow.name.startswith("DS") and not flow.results)
        depends = _union(self.registers(wave), flow.sources[: -1 if is_store else None], 2)
        self._decides(depends)
        return sources_of(depends)


def _union(traces: list[Trace], groups: list[Slots], which: int) -> int:
    bits = 0
    for slots in groups:
        for slot in slots:
            bits |= traces[slot][which]
    return bits


def _buffer_bits(bits: int) -> int:
    return bits >> _FIRST_BUFFER & (1 << 64) - 1
