"""Rebuild live ranges from the registers of a function, physical or virtual.

A *web* is a set of operands that must be renamed together: the writes and reads of one value, and
with them every tuple, tie and partial write that they are part of. A web moves by one distance, so
its tuples stay contiguous and in order. Two webs may share a register when their pieces do not
meet in time.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, groupby
from typing import NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.mir import MachineFunction
from mirtools.passes.registers.accesses import (
    FIRST_VIRTUAL,
    WIDEST_ALIGNMENT,
    Access,
    Locator,
    Step,
    Stretch,
    build_timeline,
)
from mirtools.passes.registers.exec_mask import find_exec_facts
from mirtools.passes.registers.lifetimes import find_live_ins
from mirtools.passes.registers.operands import ALL, SGPR, VGPRS
from mirtools.passes.registers.reserved import is_ordinary, obstacle, reserved_registers
from mirtools.target import Target
from mirtools.target.entry import find_entry_sequence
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
    """Its registers are numbered as in the input: `first` to `stop - 1`, in `bank`."""

    first: int = 1 << 60
    stop: int = 0
    pieces: list[Piece] = field(default_factory=list)
    bank: int = 0
    banks: int = ALL  # that all its operands could lie in
    highest: int = VGPRS  # the last place for `first` among the VGPRs
    stride: int = 1  # its tuples stay aligned if it moves by a multiple of this
    is_pinned: bool = False
    accesses: list[tuple[Step, Access]] = field(default_factory=list, repr=False)

    @property
    def width(self) -> int:
        return self.stop - self.first


class Webs:
    """The webs of a function in some `banks`. Each access has the number of its own.

    `live_in[block][register]` is the web that a block finds in a register. `reserved` registers
    are found from the code, unless they are given.
    """

    def __init__(
        self,
        function: MachineFunction,
        target: Target,
        banks: int = ALL,
        reserved: set[int] | None = None,
    ) -> None:
        self.function, self.target, self.banks = function, target, banks
        self.flow = flow = ControlFlow(function, target)
        self.locator = Locator(function, target, banks)
        self.timeline = timeline = build_timeline(function, target, self.locator)
        self.stretches = {stretch.block.number: stretch for stretch in timeline}
        scalars = Locator(function, target, SGPR)
        self.exec = find_exec_facts(timeline, flow, scalars, target.wave_size)
        if reserved is None:
            reserved = reserved_registers(function, target, timeline, self.exec)
        self.reserved = reserved
        builder = _Builder(find_live_ins(timeline, flow, self.exec), self.locator.stop)
        for stretch in timeline:
            builder.scan(stretch, flow.successors[stretch.block.number])
        self.webs, self.live_in = builder.finish(timeline)
        self._pin()

    @property
    def times(self) -> int:
        return self.timeline[-1].stop

    def steps(self) -> Iterator[Step]:
        return (step for stretch in self.timeline for step in stretch.steps)

    def named_in(self, blocks: Iterable[int] | None) -> Iterable[int]:
        """The webs that have an operand in some blocks, or in any."""
        if blocks is None:
            return range(len(self.webs))
        steps = (step for number in blocks for step in self.stretches[number].steps)
        return dict.fromkeys(access.web for step in steps for access in step.accesses)

    def live_out(self, block: int) -> dict[int, int]:
        """The web in each register that is live after a block."""
        following = (self.live_in[successor] for successor in self.flow.successors[block])
        return {register: web for live in following for register, web in live.items()}

    def _pin(self) -> None:
        special = [step for step in self.steps() if step.demands.keeps_names]
        suspects = {desc for desc in {step.desc for step in self.steps()} if not is_ordinary(desc)}
        is_frozen = bool(suspects) and any(obstacle(step.instr, step.desc) for step in self.steps())
        entry = self.timeline[0]
        pinned = set(self.live_in[entry.block.number].values())
        for step in special + _fixed_prologue(self.timeline):
            pinned.update(access.web for access in step.accesses)
        for number, web in enumerate(self.webs):
            web.is_pinned |= is_frozen or number in pinned or web.width > GROUP_SIZE
            web.is_pinned |= web.first < VGPRS and web.first > web.highest
            web.is_pinned |= not self.reserved.isdisjoint(range(web.first, web.stop))
            web.is_pinned &= web.first < FIRST_VIRTUAL


def _fixed_prologue(timeline: list[Stretch]) -> list[Step]:
    """gfx1250's entry sequence; and the loads that firmware skips if it has preloaded arguments."""
    fixed = []
    for stretch in timeline[:2]:
        issued = [step for step in stretch.steps[:16] if "Meta" not in step.desc.flags]
        sequence = find_entry_sequence(step.instr for step in issued)
        fixed += [step for step in issued if step.instr in sequence]
    steps = timeline[0].steps
    written = (access.bank for step in steps for access in step.accesses if access.writes)
    is_header = (
        steps and steps[-1].desc.name == "S_BRANCH" and all(bank == SGPR for bank in written)
    )
    return fixed + steps if is_header else fixed


class _Builder:
    """Scans blocks backwards, joining the nodes of all accesses to one value."""

    def __init__(self, live_in: dict[int, list[int]], registers: int) -> None:
        self.parents: list[int] = []
        self.pieces: list[tuple[int, Piece]] = []
        self.pinned: list[int] = []
        self.live_in = {
            number: {register: self._new_node() for register in live}
            for number, live in live_in.items()
        }
        self.holders = [_FREE] * registers  # by register, the node that is live in it
        self.ends = [0] * registers  # and the time at which that node lets go of it

    def scan(self, stretch: Stretch, successors: tuple[int, ...]) -> None:
        holders, ends = self.holders, self.ends
        for successor in successors:
            for register, node in self.live_in[successor].items():
                self._join(node, holders[register])
                holders[register] = node
                ends[register] = stretch.stop
        for step in reversed(stretch.steps):
            self._scan_step(step)
        for register, node in self.live_in[stretch.block.number].items():
            self._join(node, holders[register])
            self.pieces.append((node, Piece(register, register + 1, stretch.start, ends[register])))
            holders[register], ends[register] = _FREE, 0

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
        if step.links_overlaps:
            for one, other in combinations(accesses, 2):
                if one.overlaps(other):
                    self._join(one.node, other.node)

    def _hold(self, access: Access) -> None:
        first, stop = access.first + (access.unread & 1), access.stop - (access.unread >> 1)
        holders, ends, node, until = self.holders, self.ends, access.node, access.until
        if stop - first == 1:
            self._join(node, holders[first])
            holders[first] = node
            access.dies = ends[first] = max(ends[first], until)
            return
        for holder in dict.fromkeys(holders[first:stop]):
            self._join(node, holder)
        holders[first:stop] = [node] * (stop - first)
        access.dies = min(ends[first:stop])
        if access.dies < until:
            access.dies = until
            ends[first:stop] = [end if end > until else until for end in ends[first:stop]]

    def _release(self, access: Access, step: Step) -> None:
        """End the pieces that this write starts. What it keeps of the old value goes on."""
        first, stop, kept = access.first, access.stop, access.kept
        for end, run in groupby(self.ends[first:stop]):
            run_stop = first + len(list(run))
            if end > step.time:
                self.pieces.append((access.node, Piece(first, run_stop, step.time, end)))
            first = run_stop
        self.holders[access.first : stop] = [_FREE] * access.width
        self.ends[access.first : stop] = [0] * access.width
        for offset in range(access.width) if kept else ():
            if kept >> 2 * offset & 3:
                self.holders[access.first + offset] = access.node
                self.ends[access.first + offset] = step.time

    def _new_node(self) -> int:
        node = len(self.parents)
        self.parents.append(node)
        return node

    def _root(self, node: int) -> int:
        parents = self.parents
        while parents[node] != node:
            parents[node] = node = parents[parents[node]]
        return node

    def _join(self, node: int, other: int) -> None:
        if other != _FREE:
            self.parents[self._root(node)] = self._root(other)

    def finish(self, timeline: list[Stretch]) -> tuple[list[Web], dict[int, dict[int, int]]]:
        numbers: dict[int, int] = {}
        web_of = [
            numbers.setdefault(self._root(node), len(numbers)) for node in range(len(self.parents))
        ]
        webs = [Web() for _ in numbers]
        for stretch in timeline:
            for step in stretch.steps:
                for access in step.accesses:
                    access.web = web_of[access.node]
                    webs[access.web].accesses.append((step, access))
        for node, piece in self.pieces:
            webs[web_of[node]].pieces.append(piece)
        for node in self.pinned:
            webs[web_of[node]].is_pinned = True
        for web in webs:
            _constrain(web)
            web.pieces = _merged(web.pieces)
        live_in = {
            number: {register: web_of[node] for register, node in nodes.items()}
            for number, nodes in self.live_in.items()
        }
        return webs, live_in


def _constrain(web: Web) -> None:
    first, stop, headroom, widest = web.first, 0, VGPRS, 1
    for _, access in web.accesses:
        web.banks &= access.banks
        if access.first < first:
            first = access.first
        if access.stop > stop:
            stop = access.stop
        if access.ceiling - access.stop < headroom:
            headroom = access.ceiling - access.stop
        if access.stop - access.first > widest:
            widest = access.stop - access.first
    web.first, web.stop, web.highest = first, stop, first + headroom
    web.bank = web.accesses[0][1].bank
    web.stride = WIDEST_ALIGNMENT if web.bank == SGPR and widest > 2 else min(widest, 2)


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
