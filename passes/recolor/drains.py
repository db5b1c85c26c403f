"""Loads that would wait for the vector ALU, if they took the register of one of its results.

In expert scheduling mode llc puts `s_wait_alu depctr_va_vdst` before a memory access that names
any register which the VALU has written since it was last waited for, however long ago. The waits
for addresses and stored data are unavoidable; between two of them, loads should land elsewhere.
Results of one unit complete in order. Once units are mixed, a wait has to drain them all.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.passes.registers.accesses import Access, Step, Stretch


class Result(NamedTuple):
    access: Access
    unit: str


class Landing(NamedTuple):
    """A load's result, and the range of `Drains.results` that is pending when it issues."""

    access: Access
    block: int
    start: int
    stop: int
    drains_all: bool


@dataclass
class Drains:
    results: list[Result] = field(default_factory=list)
    landings: list[Landing] = field(default_factory=list)
    _start: int = 0  # of the pending results
    _unit_start: int = 0  # of the last run of results from one unit
    _loop_start: int = 0  # of the results that llc sees on its first visit to a loop too
    _latest: dict[int, int] = field(default_factory=dict)  # by web

    def add_block(self, stretch: Stretch) -> None:
        for step in stretch.steps:
            flags = step.desc.flags
            # Copies straight to LDS count as VALU instructions, so llc does not wait for them.
            if "VALU" in flags:
                unit = "matrix" if step.desc.is_wmma else "trans" if "TRANS" in flags else "vector"
                self._add_results([Result(item, unit) for item in step.accesses if item.writes])
            elif "VMEM" in flags or "DS" in flags:
                self._add_memory_access(step, stretch.block.number)

    def add_back_edge(self, body: list[Stretch]) -> None:
        """What is pending at the end of a loop is so at its start too, on llc's second visit."""
        iteration = Drains()
        for stretch in body:
            iteration.add_block(stretch)
        self._add_results(iteration.results[iteration._start :])
        self._loop_start = len(self.results)

    def _add_results(self, results: list[Result]) -> None:
        for result in results:
            if self.results and self.results[-1].unit != result.unit:
                self._unit_start = len(self.results)
            self._latest[result.access.web] = len(self.results)
            self.results.append(result)

    def _add_memory_access(self, step: Step, block: int) -> None:
        stop = len(self.results)
        is_mixed = self._unit_start > self._start
        # llc keeps the waits of both visits, so only a mix that both see clears everything.
        clears = self._unit_start > max(self._start, self._loop_start)
        for access in step.accesses:
            if access.reads and (needed := self._latest.get(access.web, -1)) >= self._start:
                self._start = stop if clears else needed + 1
        if self._start < stop:
            loaded = (access for access in step.accesses if access.writes)
            self.landings += (Landing(item, block, self._start, stop, is_mixed) for item in loaded)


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
            if number in bodies:
                drains.add_back_edge([stretches[block] for block in bodies[number]])
            drains.add_block(stretch)
    return drains
