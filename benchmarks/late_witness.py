"""The witness for code that has its waits: each access finishes as late as they allow."""

from collections import defaultdict
from typing import NamedTuple

from witness import Dword, Key, Wave

from mirtools.mir import MachineFunction, MachineInstr
from mirtools.target import InstrDesc, Target

_UNLOADED = 0xDEAD
_ONE_COUNTER = {"LOADCNT": "vm", "STORECNT": "store", "DSCNT": "lds", "KMCNT": "scalar"}
_ONE_COUNTER |= {"ASYNCCNT": "async", "TENSORCNT": "tensor"}


class Unfinished(NamedTuple):
    line: int
    results: dict[Key, Dword]


class Observed(NamedTuple):
    """What a path shows, and the lines of the accesses that are in flight at each barrier."""

    shown: list[int]
    in_flight: list[set[int]]

    def departs_from(self, original: "Observed") -> bool:
        pairs = zip(self.in_flight, original.in_flight, strict=False)
        return self.shown != original.shown or any(now - was for now, was in pairs)


def observe_late(function: MachineFunction, target: Target, seed: int) -> Observed:
    wave = LateWave(function, target, seed)
    return Observed(wave.run(), wave.in_flight)


class LateWave(Wave):
    """It decodes the waits itself, so that a fault in the table of counters cannot hide."""

    def __init__(self, function: MachineFunction, target: Target, seed: int) -> None:
        super().__init__(function, target, seed)
        self.queues: dict[str, list[Unfinished]] = defaultdict(list)
        self.in_flight: list[set[int]] = []

    def execute(self, instr: MachineInstr, desc: InstrDesc) -> None:
        if desc.name.startswith("S_WAIT"):
            for queue, count in _counts(desc.name, instr.operands[0].value).items():
                while len(self.queues[queue]) > count and not (queue == "scalar" and count):
                    self.registers |= self.queues[queue].pop(0).results
            return
        if desc.name.startswith("S_BARRIER"):
            accesses = (item for queue in self.queues.values() for item in queue)
            self.in_flight.append({item.line for item in accesses if item.line})
        super().execute(instr, desc)
        if queue := self._queue_of(desc):
            written = [op for op in instr.defs() if not op.is_implicit]
            results = {key: self.registers[key] for op in written for key in self.keys(op)}
            self.registers |= dict.fromkeys(results, (_UNLOADED,) * len(self.lanes))
            is_shared = "FlatScratch" not in desc.flags and desc.flags & {"MayLoad", "MayStore"}
            is_shared = is_shared and not any(op.is_invariant for op in instr.memory_operands)
            self.queues[queue].append(Unfinished(instr.line if is_shared else 0, results))

    def _queue_of(self, desc: InstrDesc) -> str:
        flags = desc.flags
        named = {"TENSOR_CNT": "tensor", "ASYNC_CNT": "async", "DS": "lds", "SMRD": "scalar"}
        if own := [queue for flag, queue in named.items() if flag in flags]:
            return own[0]
        if "VM_CNT" not in flags:
            return ""
        return "store" if self.target.hardware.has_split_counters and not desc.num_defs else "vm"


def _counts(opcode: str, value: int) -> dict[str, int]:
    if opcode == "S_WAITCNT":
        vector, others = value & 15 | value >> 10 & 48, value >> 8 & 15
        counts = {"vm": vector} if vector < 63 else {}
        return counts | ({"lds": others, "scalar": others} if others < 15 else {})
    names = [_ONE_COUNTER[name] for name in opcode.split("_")[2:] if name in _ONE_COUNTER]
    return dict(zip(names, (value >> 8, value & 63)[-len(names) :], strict=False))
