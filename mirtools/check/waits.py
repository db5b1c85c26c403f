"""Check that code which has its waits still touches no register while a load may be using it.

Until llc has inserted the waits there is nothing to keep. So each kind of fault is looked for
only if the original has none of that kind, and no read of an unfinished load at all.
"""

from collections.abc import Iterator
from functools import cache
from typing import Final, NamedTuple

from mirtools.check.findings import Finding, quote, refuted
from mirtools.check.locations import FIRST_VIRTUAL, Location, is_read
from mirtools.check.program import Program
from mirtools.mir import Imm, MachineInstr, Reg, RegFlag
from mirtools.target import InstrDesc

_READ: Final = "may read a register before it is loaded by"
_OVERWRITE: Final = "may write a register that is then overwritten by"
_REPLAY: Final = "may overwrite a register before it is read by"
_SCALAR_REPLAY: Final = "may overwrite a scalar register before it is read by"
_EARLY: Final = "may now come before the end of"

# Scalar loads finish in any order, so only a wait for 0 covers one. The others finish in order.
_VECTOR, _LDS, _SCALAR, _ADDRESS = range(4)
# For each wait: the counters, with the position and size of their fields.
_FIELDS = {
    "S_WAIT_LOADCNT": ((_VECTOR, 0, 16),),
    "S_WAIT_DSCNT": ((_LDS, 0, 16),),
    "S_WAIT_KMCNT": ((_SCALAR, 0, 16),),
    "S_WAIT_XCNT": ((_ADDRESS, 0, 16),),
    "S_WAIT_LOADCNT_DSCNT": ((_VECTOR, 8, 6), (_LDS, 0, 6)),
    "S_WAIT_STORECNT_DSCNT": ((_LDS, 0, 6),),
    "S_WAITCNT": ((_VECTOR, 0, 4), (_LDS, 8, 4), (_SCALAR, 8, 4)),
}


class Fault(NamedTuple):
    """`places` are those of a copy and its reader among the uses of LDS, where these matter."""

    kind: str
    instr: MachineInstr
    access: MachineInstr
    places: tuple[int, ...] = ()


class Pending(NamedTuple):
    """The access that last used a register, and its number on its counter."""

    number: int
    instr: MachineInstr


class Counters:
    """The registers that unfinished accesses write; for `_ADDRESS`, those that they read."""

    def __init__(self) -> None:
        self.issued = [0] * 4
        self.pending: list[dict[Location, Pending]] = [{} for _ in range(4)]

    def issue(self, counter: int, registers: list[Location], instr: MachineInstr) -> None:
        self.issued[counter] += 1
        self.pending[counter].update(dict.fromkeys(registers, Pending(self.issued[counter], instr)))

    def wait(self, counter: int, count: int) -> None:
        if counter == _SCALAR and count:
            return
        pending, done = self.pending[counter], self.issued[counter] - count
        finished = {item.instr for item in pending.values() if item.number <= done}
        self.pending[counter] = {at: item for at, item in pending.items() if item.number > done}
        # An access that has finished has read its address, and so have those before it.
        read = [item.number for item in self.pending[_ADDRESS].values() if item.instr in finished]
        if counter == _VECTOR and not count:
            self.pending[_ADDRESS] = {}
        elif counter == _VECTOR and read:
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
    if len(old) == len(new) and all(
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


def _faults(program: Program) -> Iterator[Fault]:
    # A copy to LDS shares gfx950's counter of loads. It stands among them as a negative location.
    describe = program.locations.target.desc
    in_order = [i for i in program.function.walk() if _concerns_lds(describe(i))]
    lds_places = {instr: place for place, instr in enumerate(in_order)}
    entering = {0: Counters()}
    pending = {0}
    while pending:
        pending.remove(place := min(pending))
        counters = Counters()
        counters.absorb(entering[place])
        for stretch in program.blocks[place].stretches:
            for instr in dict.fromkeys(stretch.instrs):
                yield from _run(instr, program, counters)
                if instr in lds_places and program.locations.target.cpu == "gfx950":
                    yield from _follow_copies(instr, describe(instr), lds_places[instr], counters)
            for target in stretch.targets:
                is_new = target not in entering
                if entering.setdefault(target, Counters()).absorb(counters) or is_new:
                    pending.add(target)


@cache
def _concerns_lds(desc: InstrDesc) -> bool:
    return "DS" in desc.flags or desc.name == "S_BARRIER" or {"VMEM", "VALU"} <= desc.flags


def _follow_copies(
    instr: MachineInstr, desc: InstrDesc, place: int, counters: Counters
) -> Iterator[Fault]:
    loads = counters.pending[_VECTOR]
    if "VMEM" in desc.flags:
        loads[~place] = Pending(counters.issued[_VECTOR], instr)
    else:
        yield from (Fault(_EARLY, instr, loads[at].instr, (at, place)) for at in loads if at < 0)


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
    reads: list[Location] = []
    writes: list[Location] = []
    for op in instr.operands:
        if type(op) is Reg and not (op.flags & RegFlag.IMPLICIT and "gpr" in op.name):
            if op.flags & RegFlag.DEF:
                writes += program.builder.place(op).dwords
            elif is_read(op):
                reads += program.builder.place(op).dwords
    own = _counters_of(desc, target.cpu)
    for counter, pending in enumerate(counters.pending):
        if not pending:
            continue
        if counter != _ADDRESS:
            yield from (Fault(_READ, instr, pending[at].instr) for at in reads if at in pending)
        if counter == _SCALAR or counter not in own:
            kinds = (_SCALAR_REPLAY, _REPLAY) if counter == _ADDRESS else (_OVERWRITE, _OVERWRITE)
            written = filter(pending.__contains__, writes)
            yield from (Fault(kinds[at & 1], instr, pending[at].instr) for at in written)
    for counter in own:
        registers = reads if counter == _ADDRESS else writes
        # llc does not keep the sources of an asynchronous copy.
        counters.issue(counter, [] if "ASYNC_CNT" in desc.flags else registers, instr)
    if "Call" in desc.flags:
        counters.pending = [{} for _ in counters.pending]


@cache
def _counters_of(desc: InstrDesc, cpu: str) -> tuple[int, ...]:
    flags = desc.flags
    if "SMRD" in flags:
        return (_SCALAR,)
    counters = []
    is_generic = "FLAT" in flags and flags.isdisjoint(("FlatGlobal", "FlatScratch"))
    is_async = "ASYNC_CNT" in flags or "TENSOR_CNT" in flags
    if ("DS" in flags or is_generic) and not is_async:
        counters.append(_LDS)
    if "VMEM" in flags and (cpu == "gfx950" or desc.num_defs):
        counters.append(_VECTOR)
    if "VMEM" in flags and cpu == "gfx1250":
        counters.append(_ADDRESS)
    return tuple(counters)
