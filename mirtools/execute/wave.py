"""The state of one wave, and its accesses in flight."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np

from mirtools.execute.memory import Bytes
from mirtools.execute.numbers import Array

if TYPE_CHECKING:
    from mirtools.execute.races import LdsUse
    from mirtools.execute.workgroup import Workgroup
    from mirtools.mir import MachineInstr

# Places in `Wave.s`, after the SGPRs.
VCC: Final = 106
TTMP: Final = 108
M0: Final = 124
NULL: Final = 125
EXEC: Final = 126
SCC: Final = 128
SCALARS: Final = 129

# A *slot* numbers a register of either kind: the scalars, then the rows of `Wave.v`.
Slots = tuple[int, ...]

ALL_LANES: Final = slice(None)

# The queues in which accesses finish in order. Scalar loads finish in any order.
LDS, SCALAR_LOADS, LOADS, STORES = "lds", "scalar loads", "loads", "stores"
COPIES_IN, COPIES_OUT, TENSORS = "copies in", "copies out", "tensors"


class Mode(NamedTuple):
    """The state that changes what an instruction's fields mean."""

    groups: int  # as `s_set_vgpr_msb` gives them
    register: int  # MODE, without the groups
    indexed: int = 0  # the operands to which `s_set_gpr_idx_on` adds `shift`
    shift: int = 0


@dataclass(slots=True)
class Flow:
    """The registers that an instruction, or a half of a VOPD, reads and writes, and as what."""

    name: str
    sources: list[Slots] = field(default_factory=list)
    results: list[Slots] = field(default_factory=list)
    floats: list[Slots] = field(default_factory=list)
    addresses: list[Slots] = field(default_factory=list)
    scales: list[Slots] = field(default_factory=list)


Action = Callable[["Wave"], bool | None]  # true if the wave cannot go on


class Op(NamedTuple):
    """A decoded instruction. `reads` and `writes` have a bit for each slot."""

    run: Action
    touches: int
    reads: int
    writes: int
    queue: str  # the one in which its results arrive, if that is known beforehand
    flows: list[Flow]
    instr: MachineInstr


class Pending(NamedTuple):
    op: Op
    lanes: int
    loads: int  # the slots that it will write
    finish: Callable[[], None] | None
    use: LdsUse | None


@lru_cache(maxsize=1 << 12)
def lane_flags(mask: int, lanes: int) -> Array:
    octets = np.frombuffer(mask.to_bytes(8, "little"), np.uint8)
    return np.unpackbits(octets, count=lanes, bitorder="little").view(bool)


def lane_mask(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class Wave:
    op: Op  # the one that is running
    ops: dict[int, Op]  # by position, as decoded in the present mode
    mode: Mode
    exec: int
    enabled: Array  # EXEC, as a flag for each lane
    active: Array | slice  # the same, as the quickest index

    def __init__(self, group: Workgroup, number: int, noise: Array, scratch: Array) -> None:
        """`noise` is a row of random dwords for each slot."""
        self.group = group
        self.number = number
        self.lanes: int = noise.shape[1]
        self.s: list[int] = noise[:SCALARS, 0].tolist()
        self.s[NULL], self.s[SCC] = 0, self.s[SCC] & 1
        self.v = noise[SCALARS:].copy()
        self.f = self.v.view(np.float32)
        self.scratch = Bytes("scratch", scratch)
        self.position = 0
        self.has_ended = False
        self.signals = 0  # barriers at which it has arrived
        self.passed = 0  # and beyond which it has gone
        self.queues: dict[str, list[Pending]] = defaultdict(list)
        self.loading = 0  # the slots that loads in flight will write
        # What the last access named, for whoever follows values through memory.
        self.named: dict[str, Array] = {}

    def follow_exec(self) -> None:
        full = (1 << self.lanes) - 1
        self.exec = (self.s[EXEC] | self.s[EXEC + 1] << 32) & full
        self.enabled = lane_flags(self.exec, self.lanes)
        self.active = ALL_LANES if self.exec == full else self.enabled

    def set_exec(self, mask: int) -> None:
        self.s[EXEC] = mask & 0xFFFFFFFF
        if self.lanes > 32:
            self.s[EXEC + 1] = mask >> 32
        self.follow_exec()

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self.ops = self.group.program.ops[mode]

    def issue(
        self, queue: str, finish: Callable[[], None] | None = None, use: LdsUse | None = None
    ) -> None:
        """Start the running access. Even if it finishes at once, it counts as in flight."""
        if finish and not self.group.timing.is_late:
            finish()
            finish = None
        loads = self.op.writes if self.exec or queue == SCALAR_LOADS else 0
        pending = self.queues[queue]
        pending.append(Pending(self.op, self.exec, loads, finish, use))
        self.loading |= loads
        # Hardware stalls rather than let a counter overflow.
        self.wait(queue, 15 if queue == LDS and not self.group.has_split_counters else 63)

    def wait(self, queue: str, allowed: int) -> None:
        pending = self.queues[queue]
        count = len(pending) - allowed
        if count <= 0 or (allowed and queue == SCALAR_LOADS):
            return
        for access in pending[:count]:
            if access.finish:
                access.finish()
            if access.use:
                access.use.finish(self.signals)
        del pending[:count]
        self.loading = 0
        for others in self.queues.values():
            for access in others:
                self.loading |= access.loads

    def hasten(self, queue: str) -> None:
        """Let a queue's accesses take effect now. They still count as in flight."""
        pending = self.queues[queue]
        for at, access in enumerate(pending):
            if access.finish:
                access.finish()
                pending[at] = access._replace(finish=None)

    def wait_for_all(self) -> None:
        for queue in list(self.queues):
            self.wait(queue, 0)

    def loads_in_the_way(self, op: Op) -> list[tuple[Pending, int]]:
        """The loads in flight whose registers `op` uses, each with the slots at fault."""
        found = []
        for queue, pending in self.queues.items():
            is_in_order = queue == op.queue != SCALAR_LOADS
            for access in pending:
                shares_lanes = queue == SCALAR_LOADS or access.lanes & self.exec
                writes = op.writes if shares_lanes and not is_in_order else 0
                reads = op.reads if shares_lanes or _crosses_lanes(op) else 0
                if slots := access.loads & (reads | writes):
                    found.append((access, slots))
        return found


def _crosses_lanes(op: Op) -> bool:
    return any(word in op.instr.opcode for word in ("LANE", "dpp", "MMA", "MFMA", "PERMUTE"))
