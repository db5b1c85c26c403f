"""The counters of a CPU: the queues that an instruction joins, and the waits that drain them.

Several queues may share a counter. A wait for n leaves at most n of each queue in flight: the
youngest n where the queue finishes in order, and any where it does not, unless n is 0.
The source is LLVM's SIInsertWaitcnts, as of version 22 unless a pull request is named.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache
from typing import Final

from mirtools.mir import Imm, MachineInstr
from mirtools.target.opcodes import InstrDesc


class Queue(IntEnum):
    # An access leaves these when it has finished, and has written its result.
    VECTOR = 0  # global and scratch loads; where there is no store counter, stores and DMA too
    LDS = auto()
    SCALAR = auto()
    MESSAGES = auto()
    STORES = auto()
    SCRATCH_STORES = auto()
    COPIES = auto()  # asynchronous ones
    TENSORS = auto()
    FLAT_VECTOR = auto()  # where a flat access may report early on the counter that it does not use
    FLAT_LDS = auto()
    # It leaves these when it can no longer be replayed, and so needs none of its sources.
    VECTOR_REPLAY = auto()
    SCALAR_REPLAY = auto()
    # In expert mode, it leaves these when it has read its VGPRs.
    LDS_SOURCES = auto()
    FLAT_SOURCES = auto()  # global and scratch too
    BUFFER_SOURCES = auto()
    # In expert mode, a VALU instruction leaves its pipe when it has read and written its VGPRs.
    CORE = auto()
    TRANS = auto()
    MATRIX = auto()
    UNSURE_PIPE = auto()  # F64 and F32 matrix work, of which LLVM puts some in the core pipe


MEMORY_QUEUES: Final = tuple(Queue)[: Queue.VECTOR_REPLAY]
REPLAY_QUEUES: Final = (Queue.VECTOR_REPLAY, Queue.SCALAR_REPLAY)
SOURCE_QUEUES: Final = (Queue.LDS_SOURCES, Queue.FLAT_SOURCES, Queue.BUFFER_SOURCES)
PIPES: Final = (Queue.CORE, Queue.TRANS, Queue.MATRIX, Queue.UNSURE_PIPE)
UNORDERED: Final = frozenset(
    {Queue.SCALAR, Queue.FLAT_VECTOR, Queue.FLAT_LDS, Queue.SCALAR_REPLAY, Queue.UNSURE_PIPE}
)

ALU_WAIT: Final = "S_WAITCNT_DEPCTR"
NO_ALU_WAIT: Final = 0xFF9F
# Every path between two tensor copies waits for this count or less (PR #214885).
TENSOR_DEPTH: Final = 10

AGENT_SCOPE: Final = 2  # of `cache_scope`
SCHED_MODE: Final = 26  # the register of `s_setreg` whose low two bits choose expert mode

_REGISTER_AND_OFFSET: Final = 0x7FF
_SCALAR_RESULTS: Final = ("S_GET_BARRIER_STATE", "S_BARRIER_SIGNAL_ISFIRST")
_UNSURE_PIPE: Final = re.compile(r"_F64|^V_WMMA")
# PRs #188527 and #198823. Branches, calls and returns do so too.
_ENDS_REPLAY: Final = (
    "S_SET_VGPR_MSB",
    "S_BARRIER_SIGNAL",
    "S_BARRIER_WAIT",
    "S_SENDMSG",
    "S_SETREG",
    "S_GETREG",
)


@dataclass(frozen=True, eq=False)
class Counters:
    """`waits` gives, for each opcode and counter, the bits of the immediate that hold the count.

    An opcode that waits for several counters comes before those that wait for one of them.
    """

    counter_of: Mapping[Queue, str]
    waits: Mapping[str, Mapping[str, int]]
    # For a load of one queue, the queues whose unfinished results it may overwrite.
    writes_after: Mapping[Queue, tuple[Queue, ...]]

    @cache  # noqa: B019
    def queues_on(self, counter: str) -> tuple[Queue, ...]:
        return tuple(queue for queue, name in self.counter_of.items() if name == counter)

    @cache  # noqa: B019
    def largest(self, counter: str) -> int:
        """The count that fills the counter's field, and so does not wait."""
        bits = next(fields[counter] for fields in self.waits.values() if counter in fields)
        return (1 << bits.bit_count()) - 1

    @cache  # noqa: B019
    def joined(self, desc: InstrDesc) -> tuple[Queue, ...]:
        """The memory queues that an instruction joins. A flat access joins two."""
        flags = desc.flags
        if "TENSOR_CNT" in flags:
            return (Queue.TENSORS,)
        if "ASYNC_CNT" in flags:
            return (Queue.COPIES,)
        if "DS" in flags:
            return (Queue.LDS,)
        if "SMRD" in flags or desc.name.startswith(_SCALAR_RESULTS):
            return (Queue.SCALAR,)
        if desc.name.startswith("S_SENDMSG"):
            return (Queue.MESSAGES,)
        # Hardware may count an invalidation (PR #220694). A wait that ignores it is right anyway.
        if "VM_CNT" not in flags or desc.name.startswith(("BUFFER_INV", "BUFFER_WBINV")):
            return ()
        queue = Queue.VECTOR
        if Queue.STORES in self.counter_of and not (desc.num_defs or desc.name == "GLOBAL_INV"):
            queue = Queue.SCRATCH_STORES if "FlatScratch" in flags else Queue.STORES
        if not is_flat(desc):
            return (queue,)
        if Queue.FLAT_LDS in self.counter_of:
            return (Queue.FLAT_VECTOR, Queue.FLAT_LDS)
        return (queue, Queue.LDS)

    @cache  # noqa: B019
    def replay_queue(self, desc: InstrDesc) -> Queue | None:
        """Its place in XCNT. Hardware empties either queue before an access joins the other."""
        if Queue.VECTOR_REPLAY not in self.counter_of:
            return None
        if "SMRD" in desc.flags:
            return Queue.SCALAR_REPLAY
        return Queue.VECTOR_REPLAY if "VM_CNT" in desc.flags and not is_cache_op(desc) else None

    @cache  # noqa: B019
    def expert_queues(self, desc: InstrDesc) -> tuple[Queue, ...]:
        """What it joins in expert mode. A scaled WMMA joins its pipe twice (PR #196353)."""
        flags = desc.flags
        if Queue.CORE not in self.counter_of:
            return ()
        if "DS" in flags:
            return (Queue.LDS_SOURCES,)
        if "VMEM" in flags:  # with asynchronous copies, which LLVM 22 takes for VALU (PR #203292)
            return (Queue.FLAT_SOURCES if "FLAT" in flags else Queue.BUFFER_SOURCES,)
        if "VALU" not in flags or "TENSOR_CNT" in flags or desc.name.startswith("V_NOP"):
            return ()
        if "XDL" in flags:
            return (Queue.MATRIX,) * (2 if desc.name.startswith("V_WMMA_SCALE") else 1)
        if "TRANS" in flags:
            return (Queue.TRANS,)
        return (Queue.UNSURE_PIPE if _UNSURE_PIPE.search(desc.name) else Queue.CORE,)

    def is_wait(self, opcode: str) -> bool:
        return opcode.removesuffix("_soft") in self.waits or opcode == "S_WAIT_IDLE"

    def counts(self, instr: MachineInstr) -> dict[str, int]:
        """The counters that an instruction waits for, if any, each with its count."""
        if instr.opcode == "S_WAIT_IDLE":
            return dict.fromkeys(self.counter_of.values(), 0)
        fields = self.waits.get(instr.opcode.removesuffix("_soft"))
        if not (fields and instr.operands and type(operand := instr.operands[0]) is Imm):
            return {}
        return {
            counter: _extract(operand.value, bits)
            for counter, bits in fields.items()
            if operand.value & bits != bits
        }

    def left_in_flight(self, instr: MachineInstr) -> dict[Queue, int]:
        """For each queue that a wait says something about, how many of the youngest it leaves."""
        return {
            queue: count
            for counter, count in self.counts(instr).items()
            for queue in self.queues_on(counter)
            if not (count and queue in UNORDERED)
        }

    def encode(self, counts: Mapping[str, int]) -> list[tuple[str, int]]:
        """The fewest waits for these counts, each as its opcode and immediate."""
        left, encoded = dict(counts), []
        for opcode, fields in self.waits.items():
            own = [counter for counter in fields if counter in left]
            has_single_forms = opcode.endswith("CNT_DSCNT")
            if own and not (has_single_forms and len(own) < len(fields)):
                value = NO_ALU_WAIT if opcode == ALU_WAIT else sum(fields.values())
                for counter in own:
                    value = with_count(value, fields[counter], left.pop(counter))
                encoded.append((opcode, value))
        assert not left, left
        return encoded


def is_flat(desc: InstrDesc) -> bool:
    """Whether its address may be in any memory."""
    return "FLAT" in desc.flags and desc.flags.isdisjoint(("FlatGlobal", "FlatScratch"))


def is_copy(desc: InstrDesc) -> bool:
    """Whether it copies between LDS and other memory: LDS DMA, an asynchronous or a tensor copy."""
    flags = desc.flags
    return "VALU" in flags and "Spill" not in flags and ("MayLoad" in flags or "MayStore" in flags)


def reads_lds(desc: InstrDesc) -> bool:
    if is_copy(desc):
        return "STORE" in desc.name
    return "DS" in desc.flags and "MayLoad" in desc.flags and desc.num_defs > 0


def writes_lds(desc: InstrDesc) -> bool:
    return "LOAD" in desc.name if is_copy(desc) else "DS" in desc.flags and "MayStore" in desc.flags


def is_cache_op(desc: InstrDesc) -> bool:
    return "VMEM" in desc.flags and desc.flags.isdisjoint(("MayLoad", "MayStore"))


def ends_replay(desc: InstrDesc) -> bool:
    """Whether hardware waits for XCNT to reach 0 before this instruction, branches aside."""
    return desc.name.startswith(_ENDS_REPLAY) or "Call" in desc.flags


def arrives_at_barrier(instr: MachineInstr) -> bool:
    """Whether a wave tells others of its workgroup that it has got here."""
    if instr.opcode.startswith("S_BARRIER_SIGNAL"):
        # Below -1 are the barriers of traps and of clusters.
        return not (instr.opcode.endswith("_IMM") and getattr(instr.operands[0], "value", 0) < -1)
    return instr.opcode == "S_BARRIER"


def cache_scope(instr: MachineInstr, desc: InstrDesc) -> int:
    """Of a gfx1250 access: 0 its compute unit, 1 its engine, 2 the agent, 3 the system."""
    return (desc.imm(instr, "cpol") or 0) >> 3 & 3


def is_single_access(instr: MachineInstr, desc: InstrDesc) -> bool:
    """Whether replay must never repeat it, so XCNT must be 0 first: an atomic or volatile one."""
    flags = desc.flags
    if "VM_CNT" not in flags or is_cache_op(desc):
        return False
    is_atomic = "IsAtomicRet" in flags or "IsAtomicNoRet" in flags
    return is_atomic or cache_scope(instr, desc) >= AGENT_SCOPE + ("MayStore" not in flags)


def expert_mode_set_by(instr: MachineInstr, desc: InstrDesc) -> bool | None:
    """Whether an instruction turns expert mode on or off; None if it does neither."""
    if not desc.name.startswith("S_SETREG"):
        return None
    if (desc.imm(instr, "simm16") or 0) & _REGISTER_AND_OFFSET != SCHED_MODE:
        return None
    value = desc.imm(instr, "imm")
    return value is None or bool(value & 3)


def with_count(value: int, bits: int, count: int) -> int:
    """An immediate with `count` in the place of `bits`."""
    for place, shift in enumerate(_shifts(bits)):
        value = value & ~(1 << shift) | (count >> place & 1) << shift
    return value


@cache
def _extract(value: int, bits: int) -> int:
    return sum((value >> shift & 1) << place for place, shift in enumerate(_shifts(bits)))


def _shifts(bits: int) -> list[int]:
    return [shift for shift in range(16) if bits >> shift & 1]


# Only exports and GDS use `expcnt`, and these CPUs have neither.
GFX9_COUNTERS: Final = Counters(
    counter_of={
        Queue.VECTOR: "vmcnt",
        Queue.FLAT_VECTOR: "vmcnt",
        Queue.LDS: "lgkmcnt",
        Queue.SCALAR: "lgkmcnt",
        Queue.MESSAGES: "lgkmcnt",
        Queue.FLAT_LDS: "lgkmcnt",
    },
    waits={"S_WAITCNT": {"vmcnt": 0xC00F, "expcnt": 0x70, "lgkmcnt": 0xF00}},
    writes_after={Queue.VECTOR: (Queue.VECTOR, Queue.FLAT_VECTOR), Queue.LDS: (Queue.LDS,)},
)

GFX1250_COUNTERS: Final = Counters(
    counter_of={
        Queue.VECTOR: "loadcnt",
        Queue.LDS: "dscnt",
        Queue.SCALAR: "kmcnt",
        Queue.MESSAGES: "kmcnt",
        Queue.STORES: "storecnt",
        Queue.SCRATCH_STORES: "storecnt",
        Queue.COPIES: "asynccnt",
        Queue.TENSORS: "tensorcnt",
        **dict.fromkeys(REPLAY_QUEUES, "xcnt"),
        **dict.fromkeys(SOURCE_QUEUES, "vm_vsrc"),
        **dict.fromkeys(PIPES, "va_vdst"),
    },
    waits={
        "S_WAIT_LOADCNT_DSCNT": {"loadcnt": 0x3F00, "dscnt": 0x3F},
        "S_WAIT_STORECNT_DSCNT": {"storecnt": 0x3F00, "dscnt": 0x3F},
        "S_WAIT_LOADCNT": {"loadcnt": 0x3F},
        "S_WAIT_DSCNT": {"dscnt": 0x3F},
        "S_WAIT_STORECNT": {"storecnt": 0x3F},
        "S_WAIT_KMCNT": {"kmcnt": 0x1F},
        "S_WAIT_XCNT": {"xcnt": 0x3F},
        "S_WAIT_ASYNCCNT": {"asynccnt": 0x3F},
        "S_WAIT_TENSORCNT": {"tensorcnt": 0x3F},
        ALU_WAIT: {"va_vdst": 0xF000, "vm_vsrc": 0x1C},
    },
    writes_after={Queue.LDS: (Queue.LDS,)},
)
