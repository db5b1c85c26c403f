"""What the passes know of an allocated function before they edit it."""

from bisect import bisect
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property

from mirtools.analysis.control_flow import Dominators
from mirtools.analysis.loops import Loops
from mirtools.mir import MachineFunction, MachineInstr, Reg
from mirtools.passes.coexec.hints import without_hints
from mirtools.passes.registers import Budget
from mirtools.passes.registers.accesses import Access, Step, Stretch
from mirtools.passes.registers.exec_mask import reads_across_lanes
from mirtools.passes.registers.recent import webs_of
from mirtools.passes.registers.virtual import VirtualNames
from mirtools.target import InstrDesc, Target
from mirtools.target.assembly import INLINE_ASM
from mirtools.target.footprint import register_set
from mirtools.target.opaque import opaque_words

Slot = tuple[int, int]  # one register of a web: the web's number, and the register's in the input

_TRIPS = 16  # that a loop is taken to make
_IMPURE = frozenset({"MayLoad", "MayStore", "SideEffects", "Terminator", "Meta", "SOPP", "VOPD"})
_PADDING = ("S_NOP", "V_NOP", "S_WAITCNT_DEPCTR")


class Survey:
    def __init__(self, function: MachineFunction, target: Target, everywhere: bool = False) -> None:
        """Only values that a loop names get virtual registers, unless `everywhere`."""
        self.target = target
        if function.ir.text:
            blocks = [without_hints(block, target) for block in function.blocks]
            function = replace(function, blocks=blocks)
        self.webs = webs = webs_of(function, target)
        self.function = webs.function
        self.budget = Budget.of(webs.function, target)
        self.loops = Loops(webs.flow, Dominators(webs.flow))
        looping = [number for number in webs.stretches if self.loops.depth(number)]
        self.blocks = None if everywhere else looping
        self._starts = [stretch.start for stretch in webs.timeline]

    def stretch_at(self, time: int) -> Stretch:
        return self.webs.timeline[bisect(self._starts, time) - 1]

    def weight(self, step: Step) -> int:
        """How often it is taken to run. Assembly has no branch probabilities."""
        return int(_TRIPS ** self.loops.depth(self.stretch_at(step.time).block.number))

    def is_free(self, step: Step) -> bool:
        """Whether it may go, or have others put beside it. Lifting fences those that may not."""
        stretch = self.stretch_at(step.time)
        place = step.time - stretch.start - 1
        near = stretch.steps[max(place - 1, 0) : place + 2]
        if any(other.desc.name.startswith(_PADDING) for other in near):
            return False
        if sum(other.desc.name == "SCHED_BARRIER" for other in near) == 2:
            return False
        instr = step.instr
        return not (self.is_bundled(step) or INLINE_ASM in instr.flags or opaque_words(instr))

    def is_bundled(self, step: Step) -> bool:
        return step.instr in self._bundled

    def is_pure(self, step: Step) -> bool:
        """Whether it is free, and computes its results from the registers that it names alone."""
        instr, desc = step.instr, step.desc
        if not _is_arithmetic(desc) or not all(at.replaces or at.reads for at in step.accesses):
            return False
        if "MayRaiseFPException" in desc.flags and "nofpexcept" not in instr.flags:
            return False
        names = [operand.name for operand in instr.operands if type(operand) is Reg]
        is_known = all(register_set(name) or "null" in name for name in names)
        return (
            is_known
            and all(at.place < len(desc.operands) for at in step.accesses)
            and self.is_free(step)
        )

    def is_live(self, slot: Slot, time: int) -> bool:
        """Whether it holds a value after the instruction at `time`."""
        register = slot[1]
        return any(
            start <= time < end and first <= register < stop
            for first, stop, start, end in self.webs.webs[slot[0]].pieces
        )

    def writers(self, slot: Slot) -> list[Step]:
        accesses = self.webs.webs[slot[0]].accesses
        return [step for step, at in accesses if at.writes and at.first <= slot[1] < at.stop]

    @cached_property
    def names(self) -> VirtualNames:
        """The webs that get a virtual register, and so may live longer than they did."""
        return VirtualNames(self.webs, self.webs.named_in(self.blocks))

    @cached_property
    def _bundled(self) -> set[MachineInstr]:
        headers = (instr for block in self.function.blocks for instr in block if instr.bundled)
        return {member for header in headers for member in header.walk()}


def slots_of(access: Access) -> Iterator[Slot]:
    return ((access.web, register) for register in access.used)


def has_loop_with(function: MachineFunction, test: Callable[[MachineInstr], bool]) -> bool:
    """A quick look, which spares the survey: is there one between a branch and its target above?"""
    found: dict[int, int] = {}  # by block, how many came before it
    count = 0
    for block in function.blocks:
        found[block.number] = count
        count += any(map(test, block))
        targets = (
            getattr(at, "number", -1) for instr in block.instructions[-2:] for at in instr.operands
        )
        if any(found.get(number, count) < count for number in targets):
            return True
    return False


@cache
def _is_arithmetic(desc: InstrDesc) -> bool:
    if desc.name.startswith("V_READLANE"):
        return True
    is_alu = "VALU" in desc.flags or "SALU" in desc.flags
    is_special = reads_across_lanes(desc) or "PC_" in desc.name or "REG" in desc.name
    return is_alu and _IMPURE.isdisjoint(desc.flags) and not is_special and desc.num_defs > 0
