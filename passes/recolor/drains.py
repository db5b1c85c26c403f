"""Loads that would wait for the vector ALU to drain, if they took the register of a VALU result.

In expert scheduling mode llc puts `s_wait_alu depctr_va_vdst` before a memory access that names
any register which the VALU has written since the last such wait, however long ago. The waits for
addresses and stored data are unavoidable; between two of them, loads should land elsewhere.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.passes.recolor.accesses import Access, Step, Stretch


class Landing(NamedTuple):
    """A load's result, and the range of `Drains.results` that is pending when it issues."""

    access: Access
    block: int
    start: int
    stop: int


@dataclass
class Drains:
    results: list[Access] = field(default_factory=list)
    landings: list[Landing] = field(default_factory=list)
    _start: int = 0  # of the pending results
    _pending: set[int] = field(default_factory=set)  # their webs

    def add_block(self, stretch: Stretch) -> None:
        for step in stretch.steps:
            if _is_memory(step):
                self._add_memory_access(step, stretch.block.number)
            elif "VALU" in step.desc.flags:
                self._add_results([access for access in step.accesses if access.writes])

    def add_back_edge(self, body: list[Stretch]) -> None:
        """What is pending at the end of a loop is so at its start too."""
        iteration = Drains(_pending=set(self._pending))
        for stretch in body:
            iteration.add_block(stretch)
        self._add_results(iteration.results[iteration._start :])

    def _add_results(self, results: list[Access]) -> None:
        self.results += results
        self._pending.update(access.web for access in results)

    def _add_memory_access(self, step: Step, block: int) -> None:
        if any(access.reads and access.web in self._pending for access in step.accesses):
            self._start = len(self.results)
            self._pending.clear()
        for access in step.accesses:
            if access.writes and self._pending:
                self.landings.append(Landing(access, block, self._start, len(self.results)))


def is_expert(analyses: Analyses) -> bool:
    """Whether llc waits for the ALU's results, where otherwise the hardware would."""
    return analyses.function.attributes.get("amdgpu-expert-scheduling-mode") == "true"


def find_drains(timeline: list[Stretch], analyses: Analyses) -> Drains:
    """Blocks are taken in layout order, which is good enough for a price."""
    drains = Drains()
    if is_expert(analyses):
        stretches = {stretch.block.number: stretch for stretch in timeline}
        bodies = {loop.blocks[0]: loop.blocks for loop in analyses.loops}
        for number, stretch in stretches.items():
            drains.add_back_edge([stretches[block] for block in bodies.get(number, ())])
            drains.add_block(stretch)
    return drains


def _is_memory(step: Step) -> bool:
    return "VMEM" in step.desc.flags or "DS" in step.desc.flags
