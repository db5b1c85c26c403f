"""`SYNC`: a wait that stays through lifting. docs/waits.md describes it.

`SYNC .lds_reads, 0, .copies, 8` says that every LDS read has finished here, and every copy but
the youngest eight. Lowering computes the wait, if one is needed. Two rules keep that meaning:

- No access crosses a `SYNC` that names its traffic. A name without a count asks for only that:
  it marks where the youngest accesses of a later `SYNC` begin.
- An instruction that `observed_by` relates to the traffic stays below a `SYNC` that counts it.
  If that traffic is among the `WRITES`, every access does.
"""

from collections.abc import Mapping
from enum import StrEnum, auto
from functools import cache
from typing import Final, NamedTuple

from mirtools.mir import Imm, MachineInstr, Operand, Symbolic
from mirtools.target.counters import Counters, Queue, is_cache_op, is_copy, is_flat, writes_lds
from mirtools.target.opcodes import InstrDesc

SYNC: Final = "SYNC"
SYNC_DESC: Final = InstrDesc(SYNC, frozenset({"Meta", "SideEffects", "Variadic"}))


class Traffic(StrEnum):
    """A class of accesses. Scratch is in none, so that a pass may add and remove spills."""

    LDS_READS = auto()
    LDS_WRITES = auto()  # atomics too
    LOADS = auto()  # from global memory; atomics that return a value too
    STORES = auto()
    COPIES = auto()  # LDS DMA and asynchronous copies
    TENSORS = auto()
    SCALAR = auto()
    FLAT_VECTOR = auto()  # where flat accesses have queues of their own
    FLAT_LDS = auto()


ALL_TRAFFIC: Final = frozenset(Traffic)
_FLAT: Final = frozenset({Traffic.FLAT_VECTOR, Traffic.FLAT_LDS})
_LDS: Final = frozenset({Traffic.LDS_READS, Traffic.LDS_WRITES})
_COPIES: Final = frozenset({Traffic.COPIES, Traffic.TENSORS})
_WRITES_TO_GLOBAL: Final = _FLAT | _COPIES | {Traffic.STORES}
WRITES: Final = _WRITES_TO_GLOBAL | {Traffic.LDS_WRITES}
# LLVM gives these side effects, but nothing outside the wave can tell what was in flight at them.
_PRIVATE_EFFECTS: Final = (
    "S_WAIT",
    "S_NOP",
    "V_NOP",
    "S_SETPRIO",
    "S_SET_",
    "S_SETREG",
    "S_DELAY_ALU",
    "S_CLAUSE",
    "S_DENORM_MODE",
    "S_ROUND_MODE",
    "SCHED_",
    "IGLP_OPT",
    SYNC,
)


class Sync(NamedTuple):
    """For each traffic that it names, how many of the youngest may be in flight; None for any."""

    limits: Mapping[Traffic, int | None]

    @classmethod
    def of(cls, instr: MachineInstr) -> "Sync":
        """The meaning of a `SYNC`. Raises ValueError if its operands have none."""
        limits: dict[Traffic, int | None] = {}
        named = None
        for operand in instr.operands:
            if named and type(operand) is Imm and operand.value >= 0:
                limits[named], named = operand.value, None
            else:
                named = Traffic(str(operand).removeprefix("."))
                limits[named] = None
        return cls(limits)

    @property
    def counts(self) -> dict[Traffic, int]:
        return {traffic: count for traffic, count in self.limits.items() if count is not None}

    def instr(self) -> MachineInstr:
        operands: list[Operand] = []
        for traffic in filter(self.limits.__contains__, Traffic):
            operands.append(Symbolic("mnemonic", f".{traffic}"))
            if (count := self.limits[traffic]) is not None:
                operands.append(Imm(count))
        return MachineInstr(SYNC, operands)


@cache
def queue_of(traffic: Traffic, counters: Counters) -> Queue | None:
    """The one queue that holds this traffic, if the CPU has such traffic."""
    queue = Queue.LDS if traffic in _LDS else Queue.VECTOR
    queue = Queue.__members__.get(traffic.name, queue)
    if queue in counters.counter_of:
        return queue
    return Queue.VECTOR if traffic in (Traffic.STORES, Traffic.COPIES) else None


@cache
def traffic_of(desc: InstrDesc, counters: Counters) -> tuple[Traffic, ...]:
    """The traffic that an instruction belongs to. A flat access belongs to two."""
    flags = desc.flags
    touches_memory = "MayLoad" in flags or "MayStore" in flags or is_cache_op(desc)
    if not touches_memory or ("FlatScratch" in flags and not is_copy(desc)):
        return ()
    found = []
    for queue in counters.joined(desc):
        if queue == Queue.LDS:
            found.append(Traffic.LDS_WRITES if "MayStore" in flags else Traffic.LDS_READS)
        elif queue != Queue.VECTOR:
            found += [Traffic[queue.name]] if queue.name in Traffic.__members__ else []
        elif is_copy(desc):
            found.append(Traffic.COPIES if writes_lds(desc) else Traffic.STORES)
        else:
            loads = desc.num_defs or desc.name == "GLOBAL_INV"
            found.append(Traffic.LOADS if loads else Traffic.STORES)
    return tuple(found)


def observed_by(instr: MachineInstr, desc: InstrDesc) -> frozenset[Traffic]:
    """The traffic of which whatever had finished before this instruction must still have."""
    if any(operand.is_ordered for operand in instr.memory_operands):
        return ALL_TRAFFIC
    return _observed_by(desc)


def unseen_by(instr: MachineInstr, desc: InstrDesc, counters: Counters) -> frozenset[Traffic]:
    """What a plain global load cannot tell after all: whether LDS DMA has finished.

    Asynchronous copies, which have a queue of their own, may also write global memory.
    """
    is_plain_load = traffic_of(desc, counters) == (Traffic.LOADS,) and desc.flags.isdisjoint(
        ("MayStore", "SideEffects")
    )
    is_plain_load &= not any(operand.is_ordered for operand in instr.memory_operands)
    is_dma = Queue.COPIES not in counters.counter_of
    return frozenset({Traffic.COPIES} if is_plain_load and is_dma else ())


@cache
def _observed_by(desc: InstrDesc) -> frozenset[Traffic]:
    flags = desc.flags
    loads, stores = "MayLoad" in flags, "MayStore" in flags
    if desc.name.startswith("S_ENDPGM"):
        return _WRITES_TO_GLOBAL
    if desc.name.startswith(_PRIVATE_EFFECTS) or "PREFETCH" in desc.name:
        return frozenset()
    if not flags.isdisjoint(("Call", "Return")) or desc.name.startswith("INLINEASM"):
        return ALL_TRAFFIC
    if "SideEffects" in flags:
        return frozenset() if "VALU" in flags or "Branch" in flags else ALL_TRAFFIC
    if ("FlatScratch" in flags and not is_copy(desc)) or not (loads or stores):
        return frozenset()
    if "DS" in flags and not (loads and stores):  # LDS accesses run in order
        return ALL_TRAFFIC - _LDS - {Traffic.SCALAR} if stores else _COPIES | _FLAT
    return ALL_TRAFFIC if stores or is_flat(desc) else _WRITES_TO_GLOBAL
