"""The function as a timeline of VGPR accesses, each with what its instruction demands of it.

Time counts instructions in layout order, with one more tick at the top of each block. A value
holds its register from the time of its write up to, but not including, that of its last read, so
a result may take the register of a source that dies.
"""

from dataclasses import dataclass
from functools import cache
from typing import Final, NamedTuple

from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.passes.vgpr_encoding.demands import slots_of
from mirtools.target import InstrDesc, Target
from mirtools.target.msb import GROUP_SIZE, GROUPS
from mirtools.target.registers import numbered_register

REGISTERS: Final = GROUPS * GROUP_SIZE


class Span(NamedTuple):
    """The VGPRs `first` to `stop - 1`. `halves` has a bit for each 16-bit half that is named."""

    first: int
    stop: int
    halves: int


@cache
def vgpr_span(name: str) -> Span | None:
    register = numbered_register(name)
    if register is None or register.bank != "vgpr":
        return None
    halves = ((1 << len(register.units)) - 1) << register.units.start
    return Span(register.first, register.first + register.dwords, halves)


@dataclass(slots=True, eq=False)
class Access:
    """One VGPR operand. An `undef` operand neither reads nor writes."""

    place: int
    first: int
    stop: int
    halves: int
    reads: bool
    writes: bool
    replaces: bool  # whether a write leaves nothing of the old value, in the active lanes
    until: int  # the register is held at least up to this time
    ceiling: int  # the operand must lie below this register
    partner: "Access | None" = None  # an operand that must be renamed along with this one
    node: int = -1  # its value, while webs are being built
    web: int = -1
    dies: int = 0  # when the first of its registers falls free

    @property
    def width(self) -> int:
        return self.stop - self.first

    def overlaps(self, other: "Access") -> bool:
        return self.first < other.stop and other.first < self.stop


@dataclass(slots=True, eq=False)
class Step:
    """An instruction that is neither debug information nor the header of a bundle."""

    instr: MachineInstr
    desc: InstrDesc
    time: int
    accesses: list[Access]
    keeps_names: bool  # whether something outside the function relies on its register names
    links_overlaps: bool  # whether operands that overlap must go on overlapping

    def access_at(self, place: int) -> Access | None:
        return next((access for access in self.accesses if access.place == place), None)


class Stretch(NamedTuple):
    """A block on the timeline: from its entry tick `start` up to `stop`."""

    block: MachineBasicBlock
    start: int
    stop: int
    steps: list[Step]


def build_timeline(function: MachineFunction, target: Target) -> list[Stretch]:
    timeline = []
    start = 0
    for block in function.blocks:
        steps: list[Step] = []
        for header in block:
            before = len(steps)
            for instr in header.walk():
                if not is_debug(instr) and instr.opcode != "BUNDLE":
                    steps.append(_step(instr, target, start + 1 + len(steps)))
            if header.bundled:
                _hold_clause_sources(steps[before:])
        timeline.append(Stretch(block, start, start + 1 + len(steps), steps))
        start = timeline[-1].stop
    return timeline


def is_debug(instr: MachineInstr) -> bool:
    return instr.opcode.startswith("DBG_")


def is_inline_asm(instr: MachineInstr) -> bool:
    return instr.opcode.startswith("INLINEASM")


def _step(instr: MachineInstr, target: Target, time: int) -> Step:
    desc = target.desc(instr)
    ceilings = _ceilings(desc, target)
    accesses = []
    has_implicit = clobbers_early = False
    for place, operand in enumerate(instr.operands):
        if type(operand) is not Reg or (span := vgpr_span(operand.name)) is None:
            continue
        flags = operand.flags
        writes = flags & RegFlag.DEF != 0
        reads = not writes and not flags & RegFlag.UNDEF
        explicit = place < len(ceilings)
        has_implicit |= not explicit
        clobbers_early |= flags & RegFlag.EARLY_CLOBBER != 0
        clobbers_early |= explicit and desc.operands[place].early_clobber
        ceiling = ceilings[place] if explicit else REGISTERS
        replaces = writes and _replaces(operand, desc)
        accesses.append(Access(place, *span, reads, writes, replaces, time + writes, ceiling))
    for access in accesses:
        if not access.writes:
            access.partner = _tied_result(instr, desc, access, accesses)
            if clobbers_early:
                access.until = time + 1
                access.reads |= access.partner is None
    has_undef = not all(access.reads or access.writes for access in accesses)
    links_overlaps = has_implicit or clobbers_early or has_undef
    return Step(instr, desc, time, accesses, _keeps_names(desc), links_overlaps)


def _replaces(result: Reg, desc: InstrDesc) -> bool:
    """`KILL`, and the implicit tuple on a part of a copy or spill, only adjust LLVM's liveness."""
    if desc.name == "KILL":
        return False
    return not result.is_implicit or "SALU" in desc.flags or desc.name.startswith("INLINEASM")


def _tied_result(
    instr: MachineInstr, desc: InstrDesc, source: Access, accesses: list[Access]
) -> Access | None:
    operand = instr.operands[source.place]
    assert type(operand) is Reg
    place = operand.tied_def
    if place is None and source.place < len(desc.operands):
        place = desc.operands[source.place].tied_to
    return next((access for access in accesses if access.place == place), None)


@cache
def _keeps_names(desc: InstrDesc) -> bool:
    """A formed VOPD pair is left alone because its halves' banks are already paired."""
    if desc.name.startswith("INLINEASM"):
        return True
    return not desc.flags.isdisjoint(("Call", "Return", "VOPD"))


@cache
def _ceilings(desc: InstrDesc, target: Target) -> tuple[int, ...]:
    """For each explicit operand, the register that its class and its encoding must stay below."""
    slotted = {place for places in slots_of(desc) for place in places}
    ceilings = []
    for place, operand in enumerate(desc.operands):
        reg_class = target.reg_class(operand.reg_class)
        runs = [run for run in reg_class.runs if run.bank == "vgpr"] if reg_class else []
        ceiling = max((run.last + run.dwords for run in runs), default=REGISTERS)
        is_encoded = "Meta" not in desc.flags and operand.tied_to is None
        if is_encoded and place not in slotted:
            ceiling = min(ceiling, GROUP_SIZE)
        ceilings.append(ceiling)
    return tuple(ceilings)


def _hold_clause_sources(members: list[Step]) -> None:
    """Overwriting what an earlier member reads would cut the clause with a wait."""
    written = 0
    for member in reversed(members):
        for access in member.accesses:
            if access.writes:
                written |= access.halves
        for access in member.accesses:
            if access.reads and not whole_dwords(access.halves) & written:
                access.until = members[-1].time + 1


_LOW_HALVES = int("01" * REGISTERS, 2)


def whole_dwords(halves: int) -> int:
    """A set of halves with the other half of each added."""
    return ((halves | halves >> 1) & _LOW_HALVES) * 3


def dwords_in(halves: int) -> list[int]:
    """The registers of which a set of halves has at least one."""
    digits = f"{whole_dwords(halves):b}"[::-2]
    return [register for register, digit in enumerate(digits) if digit == "1"]
