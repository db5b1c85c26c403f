"""The rules about waits, which docs/waits.md lists.

They follow each instruction in flight by itself, and share only the table of counters with the
code that inserts waits.
"""

import heapq
from collections.abc import Iterator, Mapping
from typing import Final

from mirtools.check.lint.findings import Fault
from mirtools.check.lint.waits.memory import MemoryRules
from mirtools.check.lint.waits.pending import Pending
from mirtools.check.lint.waits.registers import register_fault
from mirtools.mir import MachineInstr
from mirtools.target.counters import PIPES, Queue
from mirtools.target.issued import IssuedCode

__all__ = ["check_waits"]


# LLVM 22 lets the pipes of the VALU finish in any order. Triton's LLVM counts on more than that.
_SEPARATE_PIPES: Final = {pipe: pipe for pipe in PIPES} | {Queue.UNSURE_PIPE: Queue.CORE}
_ONE_PIPE: Final = dict.fromkeys(PIPES, Queue.CORE)


def check_waits(code: IssuedCode) -> Iterator[Fault]:
    memory = MemoryRules(code)
    possible = list(_faults(code, memory, _SEPARATE_PIPES))
    doubtful = [fault for fault in possible if _is_valu(code, fault.cause)]
    certain = list(_faults(code, memory, _ONE_PIPE)) if doubtful else possible
    yield from certain
    reported = {fault.instr for fault in certain}
    for fault in doubtful:
        if fault.instr not in reported:
            message = fault.message + ", unless the VALU's pipes finish in order"
            yield fault._replace(severity="warning", message=message)


def _is_valu(code: IssuedCode, instr: MachineInstr | None) -> bool:
    counters = code.target.hardware.counters
    queues = counters.expert_queues(code.target.desc(instr)) if instr else ()
    return any(queue in PIPES for queue in queues)


def _faults(code: IssuedCode, memory: MemoryRules, pipes: Mapping[Queue, Queue]) -> Iterator[Fault]:
    entering = {0: Pending(code.target.hardware.counters, pipes)} if code.blocks else {}
    faults: dict[int, list[Fault]] = {}
    places = list(entering)
    while places:
        place = heapq.heappop(places)
        pending = entering[place].copy()
        faults[place] = list(_run(code, place, pending, memory))
        for successor in code.successors[place]:
            if successor not in entering:
                entering[successor] = pending.copy()
            elif not entering[successor].absorb(pending):
                continue
            if successor not in places:
                heapq.heappush(places, successor)
    for place in sorted(faults):
        yield from faults[place]


def _run(code: IssuedCode, place: int, pending: Pending, memory: MemoryRules) -> Iterator[Fault]:
    """Of the instructions that one missing wait exposes, only the first is reported."""
    excused: dict[str, int] = {}
    blamed: set[tuple[str, MachineInstr | None]] = set()
    for index, item in enumerate(code.blocks[place]):
        if fault := register_fault(item, pending, excused):
            yield fault
        fault = memory.fault(place, index, pending)
        if fault and (fault.rule, fault.cause) not in blamed:
            blamed.add((fault.rule, fault.cause))
            yield fault
        pending.issue(item)
