"""Rebuild live ranges from physical registers.

A *web* is a set of operands that must be renamed together: the writes and reads of one value, and
with them every tuple, tie and partial write that they are part of. A web moves by one distance, so
its tuples stay contiguous and in order. Two webs may share a register when their pieces do not
meet in time.
"""

from dataclasses import dataclass, field
from itertools import combinations, groupby
from typing import NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.passes.recolor.accesses import REGISTERS, Access, Step, Stretch, dwords_in
from mirtools.passes.recolor.lifetimes import Lifetimes
from mirtools.target.msb import GROUP_SIZE

_FREE = -1


class Piece(NamedTuple):
    """The registers `first` to `stop - 1`, held from time `start` up to `end`."""

    first: int
    stop: int
    start: int
    end: int


@dataclass(slots=True, eq=False)
class Web:
    """Its registers are numbered as in the input: `first` to `stop - 1`."""

    first: int = REGISTERS
    stop: int = 0
    pieces: list[Piece] = field(default_factory=list)
    headroom: int = REGISTERS  # how far up its operands' classes let it move
    is_aligned: bool = False  # it holds a tuple, so it moves by an even distance
    is_pinned: bool = False

    @property
    def width(self) -> int:
        return self.stop - self.first


class Webs(NamedTuple):
    """`live_in[block][register]` is the web that a block finds in a register."""

    webs: list[Web]
    live_in: dict[int, dict[int, int]]


def build_webs(
    timeline: list[Stretch], flow: ControlFlow, lifetimes: Lifetimes, reserved: set[int]
) -> Webs:
    """Find the webs, and tell each access its own. A web that meets `reserved` is pinned."""
    builder = _Builder(lifetimes)
    for stretch in timeline:
        builder.scan(stretch, flow.successors[stretch.block.number])
    builder.pinned += builder.live_in[timeline[0].block.number].values()
    webs = builder.finish(timeline)
    for web in webs.webs:
        is_reserved = not reserved.isdisjoint(range(web.first, web.stop))
        web.is_pinned |= is_reserved or web.width > GROUP_SIZE
    return webs


class _Builder:
    """Scans blocks backwards, joining the nodes of all accesses to one value."""

    def __init__(self, lifetimes: Lifetimes) -> None:
        self.lifetimes = lifetimes
        self.parents: list[int] = []
        self.pieces: list[tuple[int, Piece]] = []
        self.pinned: list[int] = []
        self.live_in = {
            number: {register: self._new_node() for register in dwords_in(halves)}
            for number, halves in lifetimes.live_in.items()
        }
        self.holders: list[int] = []  # by register, the node that is live in it
        self.ends: list[int] = []  # and the time at which that node lets go of it

    def scan(self, stretch: Stretch, successors: tuple[int, ...]) -> None:
        self.holders = [_FREE] * REGISTERS
        self.ends = [0] * REGISTERS
        for successor in successors:
            for register, node in self.live_in[successor].items():
                self._join(node, self.holders[register])
                self.holders[register] = node
                self.ends[register] = stretch.stop
        for step in reversed(stretch.steps):
            self._scan_step(step)
        for register, node in self.live_in[stretch.block.number].items():
            self._join(node, self.holders[register])
            piece = Piece(register, register + 1, stretch.start, self.ends[register])
            self.pieces.append((node, piece))

    def _scan_step(self, step: Step) -> None:
        accesses = step.accesses
        if "Call" in step.desc.flags:
            self.pinned += (node for node in self.holders if node != _FREE)
        for access in accesses:
            access.node = self._new_node()
            if access.writes:
                self._hold(access)
        for access in accesses:
            if access.writes:
                self._release(access, step)
        for access in accesses:
            if access.reads:
                self._hold(access)
            if access.partner:
                self._join(access.node, access.partner.node)
            if step.keeps_names:
                self.pinned.append(access.node)
        if step.links_overlaps:
            for one, other in combinations(accesses, 2):
                if one.overlaps(other):
                    self._join(one.node, other.node)

    def _hold(self, access: Access) -> None:
        registers = slice(access.first, access.stop)
        for holder in dict.fromkeys(self.holders[registers]):
            self._join(access.node, holder)
        self.holders[registers] = [access.node] * (access.stop - access.first)
        access.dies = min(self.ends[registers])
        if access.dies < access.until:
            access.dies = access.until
            self.ends[registers] = [max(end, access.until) for end in self.ends[registers]]

    def _release(self, access: Access, step: Step) -> None:
        """End the pieces that this write starts. What it keeps of the old value goes on."""
        kept = self.lifetimes.kept[access]
        if kept & access.halves == access.halves:
            return
        first = access.first
        for end, run in groupby(self.ends[access.first : access.stop]):
            stop = first + len(list(run))
            if end > step.time:
                self.pieces.append((access.node, Piece(first, stop, step.time, end)))
            first = stop
        for register in range(access.first, access.stop):
            survives = kept and kept >> 2 * register & 3
            self.holders[register] = access.node if survives else _FREE
            self.ends[register] = step.time if survives else 0

    def _new_node(self) -> int:
        self.parents.append(len(self.parents))
        return self.parents[-1]

    def _root(self, node: int) -> int:
        parents = self.parents
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    def _join(self, node: int, other: int) -> None:
        if other != _FREE:
            self.parents[self._root(node)] = self._root(other)

    def finish(self, timeline: list[Stretch]) -> Webs:
        numbers: dict[int, int] = {}
        web_of = [
            numbers.setdefault(self._root(node), len(numbers)) for node in range(len(self.parents))
        ]
        webs = [Web() for _ in numbers]
        for stretch in timeline:
            for step in stretch.steps:
                for access in step.accesses:
                    access.web = web_of[access.node]
                    _constrain(webs[access.web], access)
        for node, piece in self.pieces:
            webs[web_of[node]].pieces.append(piece)
        for node in self.pinned:
            webs[web_of[node]].is_pinned = True
        for web in webs:
            web.pieces = _merged(web.pieces)
        live_in = {
            number: {register: web_of[node] for register, node in nodes.items()}
            for number, nodes in self.live_in.items()
        }
        return Webs(webs, live_in)


def _constrain(web: Web, access: Access) -> None:
    web.first = min(web.first, access.first)
    web.stop = max(web.stop, access.stop)
    web.headroom = min(web.headroom, access.ceiling - access.stop)
    web.is_aligned |= access.stop - access.first > 1
    web.is_pinned |= web.headroom < 0


def _merged(pieces: list[Piece]) -> list[Piece]:
    """The same area in fewer pieces: joined along time, then across registers."""
    if len(pieces) < 2:
        return pieces
    columns: list[Piece] = []
    for piece in sorted(pieces):
        if columns and columns[-1][:2] == piece[:2] and columns[-1].end >= piece.start:
            piece = Piece(*columns[-1][:3], max(columns.pop().end, piece.end))
        columns.append(piece)
    merged: list[Piece] = []
    for piece in sorted(columns, key=lambda piece: (piece.start, piece.end, piece.first)):
        if merged and merged[-1][2:] == piece[2:] and merged[-1].stop == piece.first:
            piece = Piece(merged.pop().first, *piece[1:])
        merged.append(piece)
    return merged
