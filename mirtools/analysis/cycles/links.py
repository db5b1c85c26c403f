"""Tie each instruction of a loop to the earlier ones that can hold it up.

Any order that keeps the register dependences has the same links, so a search computes them once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.operands import Operands, Place
from mirtools.analysis.cycles.templates import Template
from mirtools.target.cpus import Cpu
from mirtools.target.footprint import M0
from mirtools.target.timing import LANE_MASK_LATENCY

_M0_DWORD = (M0 & -M0).bit_length() // 2

Links = dict[tuple[int, int], int]  # (kind, source): amount


class Linked(NamedTuple):
    kind: int
    template: Template
    operands: Operands


class _Linker:
    """Knows, at a point of the loop, who last wrote each dword and who has read it since."""

    def __init__(self, loop: Sequence[Linked], hardware: Cpu, final: bool, expert: bool) -> None:
        self.loop = loop
        self.hardware = hardware
        self.final = final
        self.expert = expert
        self.writers: dict[int, int] = {}
        self.readers: dict[int, dict[object, int]] = {}

    def record(self, index: int) -> None:
        item = self.loop[index]
        for place in () if self.final else item.operands.reads:
            if self._guards_source(item, place):
                # Vector instructions may change places, so only the last few of them are kept.
                key = index if item.kind >= r.MATRIX else -1 - index % 4
                for dword in place.dwords:
                    self.readers.setdefault(dword, {})[key] = index
        for place in item.operands.writes:
            for dword in place.dwords:
                self.writers[dword] = index
                self.readers.pop(dword, None)

    def _guards_source(self, item: Linked, place: Place) -> bool:
        """Whether overwriting this operand too soon costs a wait or a nop."""
        template = item.template
        if item.kind == r.MEMORY:
            is_guarded = template.op.flags & r.COUNTS_SOURCES or template.spacing.source_write
            return bool(template.op.flags & r.MAY_REPLAY or (place.is_vector and is_guarded))
        if item.kind == r.MATRIX:
            return self.hardware.has_wmma or place.position == template.accumulator
        is_guarded = self.expert or template.spacing.source_write
        return bool(item.kind < r.MATRIX and place.is_vector and is_guarded)

    def links(self, index: int) -> Links:
        item = self.loop[index]
        links: Links = {}
        if item.kind >= r.WAIT:
            return links
        for place in item.operands.reads:
            for producer in self._writers_of(place):
                self._link_read(links, item, place, producer)
        for place in () if self.final else item.operands.writes:
            for producer in self._writers_of(place):
                self._link_overwrite(links, item, producer)
            readers = filter(None, map(self.readers.get, place.dwords))
            for reader in {reader for found in readers for reader in found.values()}:
                self._link_source(links, item, place, reader)
        return links

    def _writers_of(self, place: Place) -> list[int]:
        found = dict.fromkeys(map(self.writers.get, place.dwords))
        return [index for index in found if index is not None]

    def _link_read(self, links: Links, item: Linked, place: Place, index: int) -> None:
        kind, producer = item.kind, self.loop[index]
        if producer.kind == r.MEMORY:
            self._link_load(links, index)
        if producer.kind > r.SALU:
            return
        latency = producer.template.op.latency
        if producer.kind == kind == r.VALU and not place.is_vector:
            latency = LANE_MASK_LATENCY
        elif kind == r.MEMORY and place.is_vector and not self.expert:
            # Hardware then makes the wait for va_vdst that expert mode leaves to the code.
            latency = max(latency, producer.template.op.writeback)
        _raise(links, r.RESULT, index, latency)
        accumulates = place.position == item.template.accumulator and producer.kind == r.MATRIX
        if self.final or accumulates:
            return
        spacing = producer.template.spacing
        if place.dwords.start == _M0_DWORD and kind == r.MEMORY:
            _raise(links, r.GAP, index, spacing.m0_read)
        elif not place.is_vector:
            _raise(links, r.GAP, index, spacing.scalar_read if kind <= r.MATRIX else 0)
        elif kind == r.MEMORY:
            _raise(links, r.GAP, index, spacing.memory_read)
            self._link_writeback(links, index)
        elif kind == r.MATRIX:
            _raise(links, r.GAP, index, spacing.matrix_read)
        elif kind == r.TRANS:
            _raise(links, r.GAP, index, spacing.trans_read)
        else:
            gap = spacing.lane_read if item.template.moves_lanes else spacing.vector_read
            _raise(links, r.GAP, index, gap)

    def _link_overwrite(self, links: Links, item: Linked, index: int) -> None:
        producer = self.loop[index]
        if producer.kind == r.MEMORY:
            own, other = item.template, producer.template
            is_ordered = own.unit == "lds" or (own.unit == "vmem" and not self.hardware.has_wmma)
            if not (is_ordered and own.unit == other.unit):
                self._link_load(links, index)
        elif item.kind == r.MEMORY:
            _raise(links, r.GAP, index, producer.template.spacing.memory_read)
            self._link_writeback(links, index)
        elif item.kind < r.MATRIX:
            _raise(links, r.GAP, index, producer.template.spacing.vector_write)

    def _link_source(self, links: Links, item: Linked, place: Place, index: int) -> None:
        reader = self.loop[index]
        if reader.kind == r.MEMORY:
            flags = reader.template.op.flags
            is_ordered = item.template.unit == reader.template.unit
            if flags & r.COUNTS_SOURCES and place.is_vector and not is_ordered:
                links[r.SOURCE_READ, index] = 0
            if flags & r.MAY_REPLAY and not is_ordered:
                links[r.REPLAYED, index] = 0
        if item.kind == r.MEMORY:
            self._link_writeback(links, index)
        elif item.kind < r.MATRIX and item.kind != reader.kind and place.is_vector:
            _raise(links, r.GAP, index, reader.template.spacing.source_write)

    def _link_load(self, links: Links, index: int) -> None:
        """The amount says whether the wait must be for 0: scalar loads finish in any order."""
        links[r.LOADED, index] = int(self.loop[index].template.unit == "smem")

    def _link_writeback(self, links: Links, index: int) -> None:
        """In expert mode a wait, not the hardware, keeps memory accesses behind vector work."""
        if self.expert and self.loop[index].kind <= r.MATRIX:
            links[r.WRITTEN_BACK, index] = 0


def _raise(links: Links, kind: int, producer: int, amount: int) -> None:
    if amount > links.get((kind, producer), 0):
        links[kind, producer] = amount


def link_loop(loop: Sequence[Linked], hardware: Cpu, final: bool, expert: bool) -> list[Links]:
    linker = _Linker(loop, hardware, final, expert)
    for index in range(len(loop)):
        linker.record(index)
    found = []
    for index in range(len(loop)):
        found.append(linker.links(index))
        linker.record(index)
    return found
