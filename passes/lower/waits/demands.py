"""What one instruction needs to have finished, and what it leaves in flight.

A *claim* is an integer of three bands, each a set of registers: those that may not be read while
the instruction is in flight, those that may not be written, and the sources of an access.
"""

from collections.abc import Mapping
from typing import Final, NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target import InstrDesc, Target
from mirtools.target.counters import (
    AGENT_SCOPE,
    MEMORY_QUEUES,
    PIPES,
    REPLAY_QUEUES,
    SOURCE_QUEUES,
    Counters,
    Queue,
    cache_scope,
    ends_replay,
    expert_mode_set_by,
    is_single_access,
)
from mirtools.target.footprint import (
    MODE,
    NUMBERED_REGISTERS,
    VECTOR_REGISTERS,
    Footprint,
    register_set,
)
from mirtools.target.sync import SYNC, Sync, Traffic, traffic_of

BAND: Final = register_set("$xnack_mask").bit_length() + 2
# Every claim holds this bit, so that it shows that a queue is not empty.
PRESENT: Final = 1 << BAND - 1
_ALL_REGISTERS: Final = PRESENT - 1
EVERYTHING: Final = (1 << 3 * BAND) - 1

_LOW_HALVES: Final = VECTOR_REGISTERS // 3
_PADDING: Final = ("S_NOP", "S_DELAY_ALU", "S_CLAUSE", "S_SET_VGPR_MSB")
_INDEXED: Final = ("V_MOVREL", "S_MOVREL", "S_SET_GPR_IDX_ON", "V_SWAPREL")
# The calling convention leaves stores and copies in flight.
AT_CALLS: Final = (
    *(Queue.VECTOR, Queue.LDS, Queue.SCALAR, Queue.MESSAGES, Queue.FLAT_VECTOR, Queue.FLAT_LDS),
    *SOURCE_QUEUES,
    *PIPES,
)

Claims = tuple[tuple[Queue, int], ...]


class Demand(NamedTuple):
    """`probe` meets the claims that the instruction must wait for."""

    instr: MachineInstr
    desc: InstrDesc
    probe: int = 0
    claims: Claims = ()
    expert_claims: Claims = ()
    traffic: tuple[Traffic, ...] = ()
    replay_queue: Queue | None = None
    empty_before: tuple[Queue, ...] = ()
    empty_after: tuple[Queue, ...] = ()
    ends_replay: bool = False
    sets_expert_mode: bool | None = None
    is_valu: bool = False
    overwritten: int = 0  # the claims of other pipes that a VALU instruction outlasts


class Pause(NamedTuple):
    """A wait, a `SYNC` or padding. Of a soft wait, lowering keeps only what has an effect."""

    instr: MachineInstr
    counts: Mapping[str, int] = {}
    soft_counts: Mapping[str, int] = {}
    sync: Mapping[Traffic, int] = {}


def is_padding(instr: MachineInstr, target: Target) -> bool:
    """Whether a wait may stand on either side of this with the same effect."""
    opcode = instr.opcode
    if opcode in _PADDING or opcode in ("BUNDLE", "S_WAITCNT_lds_direct"):
        return True
    return "Meta" in target.desc(instr).flags or target.hardware.counters.is_wait(opcode)


def demand_of(instr: MachineInstr, target: Target) -> Demand | Pause:
    counters, desc = target.hardware.counters, target.desc(instr)
    if is_padding(instr, target):
        return _pause(instr, counters)
    if desc.is_unknown:
        return _unknown(instr, desc, counters)
    footprint = Footprint.of(instr)
    reads, writes = _registers(instr, desc, footprint)
    is_valu = "VALU" in desc.flags and not counters.joined(desc)
    results = 0 if "Call" in desc.flags else writes | writes << BAND
    claims = [(queue, PRESENT | results | reads << 2 * BAND) for queue in counters.joined(desc)]
    if replay_queue := counters.replay_queue(desc):
        claims.append((replay_queue, PRESENT | reads << BAND))
    expert_claims: Claims = ()
    if queues := counters.expert_queues(desc):
        held = (reads | writes if is_valu else reads) & VECTOR_REGISTERS
        claim = PRESENT | (writes & VECTOR_REGISTERS if is_valu else 0) | held << BAND
        expert_claims = tuple((queue, claim) for queue in queues)
    probe = reads | writes << BAND
    if is_valu:
        whole = writes & VECTOR_REGISTERS if writes == footprint.writes else 0
        outlasted = whole | whole << BAND
        return Demand(instr, desc, probe, (), expert_claims, is_valu=True, overwritten=outlasted)
    return Demand(
        instr,
        desc,
        probe,
        tuple(claims),
        expert_claims,
        traffic_of(desc, counters),
        replay_queue,
        *_emptied_around(instr, desc),
        ends_replay(desc),
        expert_mode_set_by(instr, desc),
    )


def _pause(instr: MachineInstr, counters: Counters) -> Pause:
    if instr.opcode == SYNC:
        return Pause(instr, sync=Sync.of(instr).counts)
    if instr.opcode == "S_WAITCNT_lds_direct":
        return Pause(instr, sync={} if Queue.COPIES in counters.counter_of else {Traffic.COPIES: 0})
    if instr.opcode.endswith("_soft"):
        return Pause(instr, soft_counts=counters.counts(instr))
    return Pause(instr, counters.counts(instr))


def _registers(instr: MachineInstr, desc: InstrDesc, footprint: Footprint) -> Footprint:
    reads, writes = footprint
    if desc.name.startswith("INLINEASM"):
        for clobbered in instr.defs():
            writes |= register_set(clobbered.name)
    elif desc.name.startswith(_INDEXED):
        indexed = NUMBERED_REGISTERS if desc.name[0] == "S" else VECTOR_REGISTERS
        reads, writes = reads | indexed, writes | indexed
    elif "TiedSourceNotRead" in desc.flags:
        reads = 0
        for declared, operand in zip(desc.operands, instr.operands, strict=False):
            if declared.tied_to is None and getattr(operand, "is_use", False):
                reads |= register_set(getattr(operand, "name", ""))
        reads |= footprint.reads & ~NUMBERED_REGISTERS
    return Footprint(_whole(reads & ~MODE), _whole(writes & ~MODE))


def _whole(registers: int) -> int:
    """A write to half of a VGPR may disturb the other half (LLVM's `d16-write-vgpr32`)."""
    return registers | ((registers | registers >> 1) & _LOW_HALVES) * 3


def _emptied_around(
    instr: MachineInstr, desc: InstrDesc
) -> tuple[tuple[Queue, ...], tuple[Queue, ...]]:
    name = desc.name
    if "Return" in desc.flags and "Call" not in desc.flags and not name.startswith("S_ENDPGM"):
        return AT_CALLS, ()
    if name == "BUFFER_WBL2":  # PR #178316
        return (), (Queue.VECTOR,)
    if name.startswith("BUFFER_WBINVL1"):
        return (Queue.VECTOR, Queue.FLAT_VECTOR), ()
    if name == "GLOBAL_INV" and cache_scope(instr, desc) >= AGENT_SCOPE:  # PR #175865
        return (), (Queue.VECTOR,)
    if name.startswith("GLOBAL_WB") and cache_scope(instr, desc) >= AGENT_SCOPE:
        return (Queue.VECTOR, Queue.STORES), (Queue.STORES,)
    return REPLAY_QUEUES if is_single_access(instr, desc) else (), ()


def _unknown(instr: MachineInstr, desc: InstrDesc, counters: Counters) -> Demand:
    """It may touch any register and join any queue, so little is in flight on either side of it."""
    probe = _ALL_REGISTERS | _ALL_REGISTERS << BAND
    if desc.name[:2].lower() == "v_":
        pipe = ((Queue.UNSURE_PIPE, PRESENT | probe),)
        return Demand(instr, desc, probe, expert_claims=pipe, is_valu=True)
    queues = (Queue.SCALAR,) if desc.name[:2].lower() == "s_" else MEMORY_QUEUES
    queues = tuple(queue for queue in queues if queue in counters.counter_of)
    return Demand(instr, desc, probe, tuple((q, PRESENT) for q in queues), empty_after=queues)
