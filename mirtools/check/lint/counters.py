"""Which queue a memory access joins, and how far a wait drains each queue.

The accesses of one queue finish in order, scalar loads aside. Several queues may share a
counter; a wait for n then still leaves at most n of each in flight.
"""

from functools import cache
from typing import Final

from mirtools.mir import Imm
from mirtools.target import Cpu
from mirtools.target.issued import Issued
from mirtools.target.opcodes import InstrDesc

VECTOR, LDS, SCALAR, MESSAGE = QUEUES = range(4)

# By whether the CPU has split counters.
COUNTER_NAMES: Final = {
    True: ("loadcnt", "dscnt", "kmcnt", "kmcnt"),
    False: ("vmcnt", "lgkmcnt", "lgkmcnt", "lgkmcnt"),
}

# For each wait of gfx1250, the queues that it drains, with the position and mask of the count.
_FIELDS: Final = {
    "S_WAIT_LOADCNT": ((VECTOR, 0, 63),),
    "S_WAIT_DSCNT": ((LDS, 0, 63),),
    "S_WAIT_KMCNT": ((SCALAR, 0, 31), (MESSAGE, 0, 31)),
    "S_WAIT_LOADCNT_DSCNT": ((VECTOR, 8, 63), (LDS, 0, 63)),
    "S_WAIT_STORECNT_DSCNT": ((LDS, 0, 63),),
}
_DRAIN_ALL: Final = dict.fromkeys(QUEUES, 0)


@cache
def queues_of(desc: InstrDesc, cpu: Cpu) -> tuple[int, ...]:
    """A flat access joins two queues, since its address may be in either memory."""
    flags = desc.flags
    if desc.is_unknown:
        # Counting it can only hide a missing wait; leaving it out could invent one.
        return () if desc.name[:2].lower() in ("v_", "s_") else (VECTOR, LDS)
    if "DS" in flags:
        return (LDS,) if "LGKM_CNT" in flags else ()
    if "SMRD" in flags:
        return (SCALAR,)
    if desc.name.startswith(("S_SENDMSG_RTN", "S_GET_BARRIER_STATE")):
        return (MESSAGE,)
    if "VMEM" not in flags or "VM_CNT" not in flags:
        return ()
    is_flat = "FLAT" in flags and flags.isdisjoint(("FlatGlobal", "FlatScratch"))
    is_counted = not cpu.has_split_counters or desc.num_defs > 0 or desc.name == "GLOBAL_INV"
    return (VECTOR,) * is_counted + (LDS,) * is_flat


@cache
def is_wait(desc: InstrDesc) -> bool:
    """A call counts: the callee waits for everything as it starts and before it returns."""
    name = desc.name.removesuffix("_soft")
    return name in _FIELDS or name in ("S_WAITCNT", "S_WAIT_IDLE") or "Call" in desc.flags


def left_in_flight(wait: Issued, cpu: Cpu) -> dict[int, int]:
    """At most how many accesses a wait leaves in each queue that it drains."""
    name = wait.desc.name.removesuffix("_soft")
    operand = wait.instr.operands[0] if wait.instr.operands else None
    if not isinstance(operand, Imm):
        return _DRAIN_ALL
    value = operand.value
    if name == "S_WAITCNT" and not cpu.has_split_counters:
        counts = dict.fromkeys((LDS, SCALAR, MESSAGE), (value >> 8 & 15, 15))
        counts[VECTOR] = value & 15 | value >> 10 & 48, 63
    elif name in _FIELDS:
        counts = {queue: (value >> shift & mask, mask) for queue, shift, mask in _FIELDS[name]}
    else:
        return _DRAIN_ALL
    return {
        queue: count
        for queue, (count, full) in counts.items()
        if count != full and not (queue == SCALAR and count)
    }
