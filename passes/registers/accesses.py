"""The function as a timeline of register accesses, each with what its instruction demands of it.

Time counts instructions in layout order, with one more tick at the top of each block. A value
holds its register from the time of its write up to, but not including, that of its last read, so
a result may take the register of a source that dies.

Registers are numbered as the target numbers dwords, and virtual ones follow. A set of 16-bit
halves is counted from an *origin*: the start of a bank, or of a virtual register.
"""

from dataclasses import dataclass
from functools import cache
from typing import Final, NamedTuple

from mirtools.analysis.lanes import is_debug
from mirtools.mir import Imm, MachineBasicBlock, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.passes.registers import operands as o
from mirtools.target import InstrDesc, Target
from mirtools.target.registers import BANK_START, numbered_register

FIRST_VIRTUAL: Final = 1536
WIDEST_ALIGNMENT: Final = 4


class Span(NamedTuple):
    """The registers `first` to `stop - 1`. `halves` has a bit for each half that is named."""

    bank: int
    origin: int
    first: int
    stop: int
    halves: int


@cache
def physical_span(name: str) -> Span | None:
    register = numbered_register(name)
    if register is None or register.bank not in o.BANKS:
        return None
    origin, units = BANK_START[register.bank], register.units
    first, halves = origin + register.first, (1 << len(units)) - 1 << units.start - 2 * origin
    return Span(o.BANKS[register.bank], origin, first, first + register.dwords, halves)


class Locator:
    """Finds the span of an operand, if it lies in one of `banks`."""

    def __init__(self, function: MachineFunction, target: Target, banks: int = o.ALL) -> None:
        self._function, self._target, self._banks = function, target, banks
        self._spans: dict[tuple[str, str], Span | None] = {}
        self.origins: dict[str, int] = {}  # of the virtual registers
        self.stop = FIRST_VIRTUAL

    def span(self, operand: Reg) -> Span | None:
        key = operand.name, operand.subreg
        if key not in self._spans:
            span = self._virtual(*key) if operand.is_virtual else physical_span(operand.name)
            self._spans[key] = span if span and span.bank & self._banks else None
        return self._spans[key]

    def _virtual(self, name: str, subreg: str) -> Span:
        reg_class = self._target.reg_class(self._function.reg_class(name))
        dwords = reg_class.dwords if reg_class else 1
        if name not in self.origins:
            self.origins[name] = self.stop
            self.stop += -(-dwords // WIDEST_ALIGNMENT) * WIDEST_ALIGNMENT
        origin, part = self.origins[name], self._target.subreg(subreg)
        halves = part.halves if part else range(2 * dwords)
        first, stop = origin + halves.start // 2, origin + (halves.stop + 1) // 2
        bank = o.BANKS[reg_class.banks[0]] if reg_class and len(reg_class.banks) == 1 else o.VGPR
        return Span(bank, origin, first, stop, (1 << len(halves)) - 1 << halves.start)


@dataclass(slots=True, eq=False)
class Access:
    """One register operand. An `undef` operand neither reads nor writes."""

    place: int
    bank: int
    origin: int
    first: int
    stop: int
    halves: int  # that it reads or writes
    reads: bool
    writes: bool
    replaces: bool  # whether a write leaves nothing of the old value, in the active lanes
    until: int  # the register is held at least up to this time
    banks: int  # that it could lie in
    ceiling: int  # as a VGPR, it must lie below this register
    partner: "Access | None" = None  # an operand that must be renamed along with this one
    unread: int = 0  # 1 or 2, if it names a pair and reads only the second or the first
    kept: int = 0  # the halves of a result's registers that outlive the write, from `first`
    node: int = -1  # its value, while webs are being built
    web: int = -1
    dies: int = 0  # when the first of its registers falls free

    @property
    def width(self) -> int:
        return self.stop - self.first

    @property
    def used(self) -> range:
        """The registers that it reads or writes."""
        return range(self.first + (self.unread & 1), self.stop - (self.unread >> 1))

    def overlaps(self, other: "Access") -> bool:
        return self.first < other.stop and other.first < self.stop


@dataclass(slots=True, eq=False)
class Step:
    """An instruction that is neither debug information nor the header of a bundle."""

    instr: MachineInstr
    desc: InstrDesc
    time: int
    accesses: list[Access]
    demands: o.Demands
    clobbers_early: bool  # whether its results cannot take the registers of its sources
    links_overlaps: bool  # whether operands that overlap must go on overlapping

    def access_at(self, place: int) -> Access | None:
        return next((access for access in self.accesses if access.place == place), None)


class Stretch(NamedTuple):
    """A block on the timeline: from its entry tick `start` up to `stop`."""

    block: MachineBasicBlock
    start: int
    stop: int
    steps: list[Step]


def build_timeline(function: MachineFunction, target: Target, locator: Locator) -> list[Stretch]:
    timeline = []
    start = 0
    for block in function.blocks:
        steps: list[Step] = []
        for header in block:
            before = len(steps)
            for instr in header.walk() if header.bundled else (header,):
                if not is_debug(instr) and instr.opcode != "BUNDLE":
                    steps.append(_step(instr, target, locator, start + 1 + len(steps)))
            if header.bundled:
                _hold_clause_sources(steps[before:])
        timeline.append(Stretch(block, start, start + 1 + len(steps), steps))
        start = timeline[-1].stop
    return timeline


def is_inline_asm(instr: MachineInstr) -> bool:
    return instr.opcode.startswith("INLINEASM")


def _step(instr: MachineInstr, target: Target, locator: Locator, time: int) -> Step:
    desc = target.desc(instr)
    demands = o.demands_of(desc, target)
    limits, clobbers_early = demands.operands, demands.clobbers_early
    any_bank = o.VECTOR if o.is_bankless_move(instr) else 0
    accesses = []
    is_odd = has_ties = False
    for place, operand in enumerate(instr.operands):
        if type(operand) is not Reg or (span := locator.span(operand)) is None:
            continue
        flags, bank = operand.flags, span.bank
        writes = flags & RegFlag.DEF != 0
        reads = not writes and not flags & RegFlag.UNDEF
        banks, ceiling = limits[place] if place < len(limits) else (0, o.VGPRS)
        banks = bank if bank == o.SGPR else banks | any_bank or bank
        is_odd |= place >= len(limits) or not (reads or writes)
        has_ties |= operand.tied_def is not None
        clobbers_early |= flags & RegFlag.EARLY_CLOBBER != 0
        replaces = writes and _replaces(instr, operand, desc)
        accesses.append(
            Access(place, *span, reads, writes, replaces, time + writes, banks, ceiling)
        )
    step = Step(instr, desc, time, accesses, demands, clobbers_early, is_odd or clobbers_early)
    if has_ties or demands.ties or demands.accumulator:
        _tie(step)
    for access in accesses if clobbers_early else ():
        if not access.writes and access.partner is None:
            access.until, access.reads = time + 1, True
    if demands.selected and not step.links_overlaps:
        _narrow_to_selected(step)
    return step


def _replaces(instr: MachineInstr, result: Reg, desc: InstrDesc) -> bool:
    """`KILL`, and the implicit tuple on a part of a copy or spill, only adjust LLVM's liveness."""
    if desc.name == "KILL":
        return False
    if o.keeps_old_bits(instr, desc):
        return False
    return not result.is_implicit or "SALU" in desc.flags or is_inline_asm(instr)


def _tie(step: Step) -> None:
    """Accumulating in place counts as a tie."""
    by_place = {access.place: access for access in step.accesses}
    for access in step.accesses:
        operand = step.instr.operands[access.place]
        assert type(operand) is Reg
        if not access.writes:
            place = step.demands.ties.get(access.place, operand.tied_def)
            access.partner = None if place is None else by_place.get(place)
    result, addend = map(by_place.get, step.demands.accumulator or (-1, -1))
    if result and addend and (result.first, result.stop) == (addend.first, addend.stop):
        addend.partner = result


def _narrow_to_selected(step: Step) -> None:
    for access in step.accesses:
        if (place := step.demands.selected.get(access.place)) is not None and access.width == 2:
            modifiers = step.instr.operands[place]
            assert type(modifiers) is Imm
            selected = o.selected_dwords(step.desc, modifiers.value)
            access.halves = selected << 2 * (access.first - access.origin)
            access.unread = {0b1100: 1, 0b0011: 2}.get(selected, 0)


def _hold_clause_sources(members: list[Step]) -> None:
    """Overwriting what an earlier member reads would cut the clause with a wait."""
    written: set[int] = set()
    for member in reversed(members):
        for access in member.accesses:
            if access.writes:
                written.update(access.used)
        for access in member.accesses:
            if access.reads and written.isdisjoint(access.used):
                access.until = members[-1].time + 1
