"""Check that code which has its waits still relies on no access that may be unfinished.

Until llc has inserted the waits there is nothing to keep. So each kind of fault is looked for
only if the original has none of that kind, and no read of an unfinished load at all.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from typing import Final, NamedTuple

from mirtools.check.findings import Finding, quote, refuted
from mirtools.check.locations import FIRST_VIRTUAL, Location, is_read
from mirtools.check.program import Program
from mirtools.mir import Imm, MachineInstr, Reg, RegFlag
from mirtools.target import Cpu, InstrDesc

_READ: Final = "may read a register before it is loaded by"
_OVERWRITE: Final = "may write a register that is then overwritten by"
_REPLAY: Final = "may overwrite a register before it is read by"
_SCALAR_REPLAY: Final = "may overwrite a scalar register before it is read by"
_LOAD_REPLAY: Final = "may overwrite the address of"
_EARLY: Final = "may now come before the end of"

# Scalar loads finish in any order, so only a wait for 0 covers one. The others finish in order.
_COUNTERS: Final = range(6)
_VECTOR, _LDS, _SCALAR, _STORES, _ADDRESS, _SCALAR_ADDRESS = _COUNTERS
_ADDRESSES: Final = (_ADDRESS, _SCALAR_ADDRESS)
_SCALAR_RESULTS: Final = ("S_SENDMSG_RTN", "S_BARRIER_SIGNAL_ISFIRST", "S_GET_BARRIER_STATE")
# The fault of overwriting a scalar and a vector source.
_OVERWRITES = {_ADDRESS: (_SCALAR_REPLAY, _REPLAY), _SCALAR_ADDRESS: (_LOAD_REPLAY, _LOAD_REPLAY)}
# For each wait: the counters, with the position and size of their fields.
_FIELDS = {
    "S_WAIT_LOADCNT": ((_VECTOR, 0, 16),),
    "S_WAIT_DSCNT": ((_LDS, 0, 16),),
    "S_WAIT_KMCNT": ((_SCALAR, 0, 16), (_SCALAR_ADDRESS, 0, 16)),
    "S_WAIT_STORECNT": ((_STORES, 0, 16),),
    "S_WAIT_XCNT": ((_ADDRESS, 0, 16), (_SCALAR_ADDRESS, 0, 16)),
    "S_WAIT_LOADCNT_DSCNT": ((_VECTOR, 8, 6), (_LDS, 0, 6)),
    "S_WAIT_STORECNT_DSCNT": ((_STORES, 8, 6), (_LDS, 0, 6)),
    "S_WAITCNT": ((_VECTOR, 0, 4), (_LDS, 8, 4), (_SCALAR, 8, 4)),
}


class Fault(NamedTuple):
    """`places` tell, in both versions of the code, which store is early and for what."""

    kind: str
    instr: MachineInstr
    access: MachineInstr
    places: tuple[Hashable, ...] = ()


class Pending(NamedTuple):
    """The access that last used a register, and its number on its counter."""

    number: int
    instr: MachineInstr


class Counters:
    """The registers that unfinished accesses write; for `_ADDRESSES`, those that they read.

    An access that writes memory stands among them as a negative location.
    """

    def __init__(self) -> None:
        self.issued = [0 for _ in _COUNTERS]
        self.pending: list[dict[Location, Pending]] = [{} for _ in _COUNTERS]

    def issue(self, counter: int, registers: list[Location], instr: MachineInstr) -> None:
        self.issued[counter] += 1
        self.pending[counter].update(dict.fromkeys(registers, Pending(self.issued[counter], instr)))

    def wait(self, counter: int, count: int) -> None:
        if counter in (_SCALAR, _SCALAR_ADDRESS) and count:
            return
        pending, done = self.pending[counter], self.issued[counter] - count
        finished = {item.instr for item in pending.values() if item.number <= done}
        self.pending[counter] = {at: item for at, item in pending.items() if item.number > done}
        if counter not in (_VECTOR, _STORES):
            return
        # An access that has finished has read its address, and so have those before it.
        read = [
            number
            for number, instr in self.pending[_ADDRESS].values()
            if instr in finished or (not count and _returns(instr) == (counter == _VECTOR))
        ]
        if read:
            self.wait(_ADDRESS, self.issued[_ADDRESS] - max(read))

    def absorb(self, other: "Counters") -> bool:
        """Assume the worse of the two. True if that is worse than before."""
        changed = False
        for counter, mine in enumerate(self.pending):
            shift = self.issued[counter] - other.issued[counter]
            for register, (number, instr) in other.pending[counter].items():
                if register not in mine or mine[register].number < number + shift:
                    mine[register], changed = Pending(number + shift, instr), True
        return changed


def compare_waits(before: Program, after: Program) -> Iterator[Finding]:
    if not before.builder.has_waits:
        return
    old, new = list(before.steps()), list(after.steps())
    if _lengths(before) == _lengths(after) and all(
        was is now or (was.results == now.results and was.swap and {*was.sources} == {*now.sources})
        for was, now in zip(old, new, strict=True)
    ):
        return
    if any(result >= FIRST_VIRTUAL for step in old for result in step.results):
        return
    tolerated = set()
    for fault in _faults(before):
        if fault.kind == _READ:
            return
        tolerated.add((fault.kind, fault.places))
    for kind, instr, access, places in _faults(after):
        if (kind, places) not in tolerated:
            yield refuted(f"without a wait, {quote(instr)} {kind} {quote(access)}")
            return


def _lengths(program: Program) -> list[int]:
    return [len(stretch.steps) for block in program.blocks for stretch in block.stretches]


def _returns(instr: MachineInstr) -> bool:
    return any(not result.is_implicit for result in instr.defs())


def _faults(program: Program) -> Iterator[Fault]:
    stores = Stores(program)
    entering = {0: Counters()}
    pending = {0}
    while pending:
        pending.remove(place := min(pending))
        counters = Counters()
        counters.absorb(entering[place])
        for stretch in program.blocks[place].stretches:
            for instr in dict.fromkeys(stretch.instrs):
                yield from _run(instr, program, counters)
                yield from stores.follow(instr, counters)
            for target in stretch.targets:
                is_new = target not in entering
                if entering.setdefault(target, Counters()).absorb(counters) or is_new:
                    pending.add(target)


class Stores:
    """Finds the stores that are unfinished at a barrier, and gfx950's copies at a use of LDS."""

    def __init__(self, program: Program) -> None:
        self.target = program.locations.target
        code = [(instr, self.target.desc(instr)) for instr in program.function.walk()]
        stores = (instr for instr, desc in code if "MayStore" in desc.flags)
        self.locations = {instr: ~place for place, instr in enumerate(stores)}
        self.barriers = _numbered(i for i, desc in code if desc.name.startswith("S_BARRIER"))
        self.lds_uses = _numbered(i for i, desc in code if "DS" in desc.flags or _is_copy(desc))

    def follow(self, instr: MachineInstr, counters: Counters) -> Iterator[Fault]:
        desc = self.target.desc(instr)
        if instr in self.barriers:
            for store in self._unfinished(counters):
                # Stores that may change places differ in their memory operands.
                name = self.lds_uses[store] if self._copies(store) else store.memory_operands
                yield Fault(_EARLY, instr, store, (name, "barrier", self.barriers[instr]))
        elif "DS" in desc.flags and not self.target.hardware.has_split_counters:
            for copy in filter(self._copies, self._unfinished(counters)):
                yield Fault(_EARLY, instr, copy, (self.lds_uses[copy], self.lds_uses[instr]))
        if instr in self.locations:
            for counter in {_VECTOR, _LDS, _STORES} & {*_counters_of(desc, self.target.hardware)}:
                entry = Pending(counters.issued[counter], instr)
                counters.pending[counter][self.locations[instr]] = entry

    def _copies(self, instr: MachineInstr) -> bool:
        return _is_copy(self.target.desc(instr))

    def _unfinished(self, counters: Counters) -> Iterator[MachineInstr]:
        for pending in counters.pending:
            yield from (item.instr for at, item in pending.items() if at < 0)


def _numbered(instrs: Iterable[MachineInstr]) -> dict[MachineInstr, int]:
    return {instr: place for place, instr in enumerate(instrs)}


def _is_copy(desc: InstrDesc) -> bool:
    return "VMEM" in desc.flags and "VALU" in desc.flags


def _run(instr: MachineInstr, program: Program, counters: Counters) -> Iterator[Fault]:
    target = program.locations.target
    desc = target.desc(instr)
    if instr.opcode in _FIELDS and type(operand := instr.operands[0]) is Imm:
        for counter, shift, bits in _FIELDS[instr.opcode]:
            count = operand.value >> shift & (1 << bits) - 1
            if instr.opcode == "S_WAITCNT" and counter == _VECTOR:
                count |= operand.value >> 10 & 0x30
            counters.wait(counter, count)
        return
    if "Meta" in desc.flags:
        return
    if instr.opcode == "S_BARRIER_WAIT":  # it ends the signal that was to set SCC
        results = counters.pending[_SCALAR].items()
        counters.pending[_SCALAR] = {at: x for at, x in results if "ISFIRST" not in x.instr.opcode}
    is_indexed = "MOVREL" in desc.name or "indirect" in desc.name
    reads: list[Location] = []
    writes: list[Location] = []
    for op in instr.operands:
        if type(op) is Reg and (is_indexed or not (op.is_implicit and "gpr" in op.name)):
            if op.flags & RegFlag.DEF:
                writes += program.builder.place(op).dwords
            elif is_read(op):
                reads += program.builder.place(op).dwords
    own = _counters_of(desc, target.cpu)
    if not {*own}.isdisjoint(_ADDRESSES):  # hardware waits between a scalar and a vector access
        counters.wait(_ADDRESS if _SCALAR_ADDRESS in own else _SCALAR_ADDRESS, 0)
    for counter, pending in enumerate(counters.pending):
        if not pending:
            continue
        if counter not in _ADDRESSES:
            yield from (Fault(_READ, instr, pending[at].instr) for at in reads if at in pending)
        if counter == _SCALAR or counter not in own:
            kinds = _OVERWRITES.get(counter, (_OVERWRITE, _OVERWRITE))
            written = filter(pending.__contains__, writes)
            yield from (Fault(kinds[at & 1], instr, pending[at].instr) for at in written)
    for counter in own:
        registers = reads if counter in _ADDRESSES else writes
        # llc does not keep the sources of an asynchronous copy.
        counters.issue(counter, [] if "ASYNC_CNT" in desc.flags else registers, instr)
    if "Call" in desc.flags:
        counters.pending = [{} for _ in counters.pending]


@cache
def _counters_of(desc: InstrDesc, cpu: Cpu) -> tuple[int, ...]:
    flags = desc.flags
    if "SMRD" in flags and cpu.has_split_counters:
        return (_SCALAR, _SCALAR_ADDRESS)
    if "SMRD" in flags or desc.name.startswith(_SCALAR_RESULTS):
        return (_SCALAR,)
    counters = []
    is_generic = "FLAT" in flags and flags.isdisjoint(("FlatGlobal", "FlatScratch"))
    is_async = "ASYNC_CNT" in flags or "TENSOR_CNT" in flags
    if ("DS" in flags or is_generic) and not is_async:
        counters.append(_LDS)
    if "VMEM" in flags and (not cpu.has_split_counters or desc.num_defs):
        counters.append(_VECTOR)
    elif "VMEM" in flags and "MayStore" in flags and not is_async:
        counters.append(_STORES)
    if "VMEM" in flags and cpu.has_split_counters:
        counters.append(_ADDRESS)
    return tuple(counters)
