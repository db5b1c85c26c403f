"""Tie each instruction of a loop to the earlier ones that can hold it up.

Any order that keeps the register dependences has the same links, so a search computes them once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mirtools.analysis.cycles import machine as m
from mirtools.analysis.cycles.footprints import Access, Footprint
from mirtools.target.hazards.summary import Spacing
from mirtools.target.timing import LANE_MASK_LATENCY

_Links = dict[tuple[int, int], int]  # (kind, producer's index): amount


class Linked(NamedTuple):
    record: list[int]
    footprint: Footprint
    spacing: Spacing
    accumulator: int  # the index of a matrix instruction's C operand; otherwise -1
    moves_lanes: bool


class _Linker:
    """Knows, at a point of the loop, who last wrote each dword and who has read it since."""

    def __init__(self, loop: Sequence[Linked], is_gfx1250: bool, final: bool, expert: bool) -> None:
        self.loop = loop
        self.is_gfx1250 = is_gfx1250
        self.final = final
        self.expert = expert
        self.writers: dict[int, int] = {}
        self.readers: dict[int, list[int]] = {}

    def record(self, index: int) -> None:
        item = self.loop[index]
        for access in item.footprint.reads:
            if not self.final and self._guards_source(item, access):
                for dword in access.dwords:
                    self.readers.setdefault(dword, []).append(index)
        for access in item.footprint.writes:
            for dword in access.dwords:
                self.writers[dword] = index
                self.readers.pop(dword, None)

    def _guards_source(self, item: Linked, access: Access) -> bool:
        """Whether overwriting this operand too soon costs a wait or a nop."""
        if item.record[m.KIND] == m.MEMORY:
            is_tracked = self.expert or item.record[m.COUNTER] != m.COPIES
            return self.is_gfx1250 and access.is_vector and is_tracked
        if item.record[m.KIND] == m.MATRIX:
            return self.is_gfx1250 or access.index == item.accumulator
        return item.spacing.source_write > 0

    def links(self, index: int) -> _Links:
        item = self.loop[index]
        links: _Links = {}
        if item.record[m.KIND] >= m.FENCE:
            return links
        for access in item.footprint.reads:
            for producer in self._writers_of(access):
                self._link_read(links, item, access, producer)
        if not self.final:
            for access in item.footprint.writes:
                for producer in self._writers_of(access):
                    self._link_overwrite(links, item, producer)
                for readers in filter(None, map(self.readers.get, access.dwords)):
                    for reader in readers:
                        self._link_source(links, item, reader)
        return links

    def _writers_of(self, access: Access) -> list[int]:
        found = dict.fromkeys(map(self.writers.get, access.dwords))
        return [index for index in found if index is not None]

    def _link_read(self, links: _Links, item: Linked, access: Access, index: int) -> None:
        producer = self.loop[index]
        kind, producer_kind = item.record[m.KIND], producer.record[m.KIND]
        if producer_kind == m.MEMORY:
            links[m.LOADED, index] = 0
        if producer_kind > m.SALU:
            return
        accumulates = access.index == item.accumulator and producer_kind == m.MATRIX
        latency = producer.record[m.LATENCY]
        if producer_kind == m.VALU and kind == m.VALU and not access.is_vector:
            latency = LANE_MASK_LATENCY
        _raise(links, m.RESULT, index, latency)
        if self.final or accumulates:
            return
        spacing = producer.spacing
        if not access.is_vector:
            _raise(links, m.GAP, index, spacing.scalar_read if kind <= m.MATRIX else 0)
        elif kind == m.MEMORY:
            _raise(links, m.GAP, index, spacing.memory_read)
            self._link_writeback(links, index)
        elif kind == m.MATRIX:
            _raise(links, m.GAP, index, spacing.matrix_read)
        elif not kind == producer_kind == m.TRANS:
            gap = spacing.lane_read if item.moves_lanes else spacing.vector_read
            _raise(links, m.GAP, index, gap)

    def _link_overwrite(self, links: _Links, item: Linked, index: int) -> None:
        producer = self.loop[index]
        kind = item.record[m.KIND]
        if producer.record[m.KIND] == m.MEMORY:
            if kind != m.MEMORY or producer.record[m.COUNTER] != item.record[m.COUNTER]:
                links[m.LOADED, index] = 0
        elif kind == m.MEMORY:
            _raise(links, m.GAP, index, producer.spacing.memory_read)
            self._link_writeback(links, index)
        elif kind < m.MATRIX:
            _raise(links, m.GAP, index, producer.spacing.vector_write)

    def _link_source(self, links: _Links, item: Linked, index: int) -> None:
        reader = self.loop[index]
        kind = item.record[m.KIND]
        if reader.record[m.KIND] == m.MEMORY:
            if self.expert or reader.record[m.QUEUE] == m.VMEM_QUEUE:
                links[m.SOURCE_READ, index] = int(self.expert and kind != m.MEMORY)
        elif kind < m.MATRIX and kind != reader.record[m.KIND]:
            _raise(links, m.GAP, index, reader.spacing.source_write)

    def _link_writeback(self, links: _Links, index: int) -> None:
        """In expert mode a wait, not the hardware, keeps memory accesses behind vector results."""
        is_vector = self.loop[index].record[m.KIND] <= m.MATRIX
        if self.expert and is_vector:
            links[m.WRITTEN_BACK, index] = 0


def _raise(links: _Links, kind: int, producer: int, amount: int) -> None:
    if amount > links.get((kind, producer), 0):
        links[kind, producer] = amount


def link_loop(
    loop: Sequence[Linked], ops: m.Ints, is_gfx1250: bool, final: bool, expert: bool
) -> list[int]:
    """The links of all instructions, results first. Each op is told where its own are."""
    linker = _Linker(loop, is_gfx1250, final, expert)
    for index in range(len(loop)):
        linker.record(index)
    flat: list[int] = []
    for index in range(len(loop)):
        op = index * m.OP_SIZE
        ops[op + m.FIRST_LINK] = ops[op + m.END_RESULTS] = len(flat)
        for (kind, producer), amount in sorted(linker.links(index).items()):
            flat += (producer * m.OP_SIZE, kind, amount)
            if kind == m.RESULT:
                ops[op + m.END_RESULTS] = len(flat)
        ops[op + m.END_LINKS] = len(flat)
        linker.record(index)
    return flat
