"""What to do about a loop: the unit that limits it, and the waste in it, with lines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from mirtools.analysis.cycles import CAUSES, InstrTiming, LoopTiming
from mirtools.mir import Imm, MachineFunction, MachineInstr
from mirtools.report.figures import Advice
from mirtools.target import Target
from mirtools.target.counters import is_copy
from mirtools.target.footprint import VECTOR_REGISTERS, Footprint

_NEAR_THE_LIMIT: Final = 0.9
_AT_THE_LIMIT: Final = {
    "matrix": "only fewer or cheaper matrix instructions would help",
    "lds": "read less from LDS, as with a larger tile for each wave",
    "vmem": "load less, as with a larger tile or a narrower type",
    "recurrence": "shorten the chain from one iteration to the next, or run more waves",
}
_FEWER_INSTRUCTIONS: Final = "move work out of the loop, or do it in fewer instructions"
_FOR_A_STALL: Final = {
    "lds-wait": "read LDS earlier",
    "vmem-wait": "load an iteration ahead, or run more waves",
    "copy-wait": "start the copies an iteration earlier",
    "smem-wait": "load the scalars earlier",
    "lds-queue": "spread the LDS accesses among the other work",
    "vmem-queue": "spread the loads among the other work",
    "barrier": "use fewer barriers, or a second workgroup to fill the gap",
}


class Adviser:
    """`conflicts` gives, by line, how many ways an LDS access conflicts."""

    def __init__(
        self, function: MachineFunction, target: Target, conflicts: Mapping[int, int]
    ) -> None:
        self._target = target
        self._conflicts = conflicts
        self._accumulators = self._spill_registers = 0
        for instr in function.walk():
            desc = target.desc(instr)
            if desc.is_matrix:
                self._accumulators |= Footprint.of(instr).writes
            elif desc.name.startswith("V_WRITELANE"):
                self._spill_registers |= Footprint.of(instr).writes

    def advise(self, loop: LoopTiming) -> tuple[Advice, ...]:
        instrs = [step.instr for step in loop.instructions]
        return (_limit(loop), *self._waste(instrs), *self._drains(loop))

    def _waste(self, instrs: list[MachineInstr]) -> Iterator[Advice]:
        if copies := list(filter(self._copies_an_accumulator, instrs)):
            message = f"{_counted(copies, 'copy', 'copies')} of accumulators or AGPRs"
            remedy = "keep each value in one kind of register, as `mirtools compile` tries to"
            yield Advice("accumulator-copies", f"{message}: {remedy}", _lines(copies))
        if spills := list(filter(self._is_spill, instrs)):
            message = f"{_counted(spills, 'access', 'accesses')} to spilled or scratch values"
            remedy = "use a smaller tile, or allow fewer waves"
            yield Advice("spills", f"{message}: {remedy}", _lines(spills))
        if readers := _waterfall(instrs):
            message = "a waterfall loop, which runs once for each value that the lanes hold"
            remedy = "if all hold the same, say so with readfirstlane before it is used"
            yield Advice("waterfall", f"{message}: {remedy}", _lines(readers))
        if slow := [instr for instr in instrs if instr.line in self._conflicts]:
            ways = max(self._conflicts[instr.line] for instr in slow)
            message = f"{_counted(slow, 'LDS access', 'LDS accesses')} with bank conflicts"
            remedy = "pad or swizzle the rows. The model does not charge this"
            yield Advice("bank-conflicts", f"{message}, up to {ways}-way: {remedy}", _lines(slow))

    def _copies_an_accumulator(self, instr: MachineInstr) -> bool:
        desc = self._target.desc(instr)
        if desc.name.startswith("V_ACCVGPR"):
            return True
        if not all(name.startswith("V_MOV_B") for name in desc.vopd_halves or (desc.name,)):
            return False
        return bool(Footprint.of(instr).reads & VECTOR_REGISTERS & self._accumulators)

    def _is_spill(self, instr: MachineInstr) -> bool:
        desc = self._target.desc(instr)
        if "FlatScratch" in desc.flags or "Spill" in desc.flags:
            return True
        # SGPRs are spilled to fixed lanes of a VGPR.
        is_lane = desc.name.startswith(("V_READLANE", "V_WRITELANE"))
        if not is_lane or not isinstance(desc.operand(instr, "src1"), Imm):
            return False
        reads, writes = Footprint.of(instr)
        return bool((reads | writes) & self._spill_registers)

    def _drains(self, loop: LoopTiming) -> Iterator[Advice]:
        counters = self._target.hardware.counters
        descs = [self._target.desc(step.instr) for step in loop.instructions]
        queues = {queue for desc in descs if is_copy(desc) for queue in counters.joined(desc)}
        drains = [
            step
            for step in loop.instructions
            if counters.is_wait(step.instr.opcode)
            and any(counters.left_in_flight(step.instr).get(queue) == 0 for queue in queues)
        ]
        if drains:
            wait = "/".join(sorted({f"{counters.counter_of[queue]}(0)" for queue in queues}))
            clocks = round(sum(step.stall_clocks for step in drains))
            message = f"{wait} after LDS DMA leaves no copy in flight ({clocks:,} modelled clocks)"
            remedy = "with one more buffer, wait for the oldest copy only"
            yield Advice("drained-copies", f"{message}: {remedy}", _lines(_instrs(drains)))


def _limit(loop: LoopTiming) -> Advice:
    unit = loop.limit_by
    facts = f"{unit} limits it to {loop.limit:,} clocks, and it takes {loop.clocks:,}"
    stalls: Counter[str] = Counter()
    for step in loop.instructions:
        stalls[step.clocks_cause] += round(step.stall_clocks)
    # Waiting for the limiting unit is no waste.
    causes = [cause for cause, clocks in stalls.most_common() if clocks and cause in _FOR_A_STALL]
    if loop.limit >= _NEAR_THE_LIMIT * loop.clocks:
        return Advice("limit", f"{facts}: {_AT_THE_LIMIT.get(unit, _FEWER_INSTRUCTIONS)}", ())
    if not causes:
        return Advice("limit", f"{facts}: interleave independent work", ())
    cause = causes[0]
    steps = [step for step in loop.instructions if step.clocks_cause == cause]
    worst = sorted(steps, key=lambda step: -step.stall_clocks)[:3]
    message = f"{facts}; {stalls[cause]:,} go to {cause} ({CAUSES[cause]}): {_FOR_A_STALL[cause]}"
    return Advice("limit", message, _lines(_instrs(worst)))


def _waterfall(instrs: list[MachineInstr]) -> list[MachineInstr]:
    """The lane reads of a loop that narrows EXEC to the lanes with the value read, until none."""
    opcodes = [instr.opcode for instr in instrs]
    narrows = any("SAVEEXEC" in name or name.startswith("V_CMPX") for name in opcodes)
    if not narrows or not {"S_CBRANCH_EXECNZ", "SI_WATERFALL_LOOP"}.intersection(opcodes[-2:]):
        return []
    return [instr for instr in instrs if instr.opcode.startswith("V_READFIRSTLANE")]


def _counted(instrs: list[MachineInstr], one: str, several: str) -> str:
    return f"{len(instrs)} {one if len(instrs) == 1 else several}"


def _instrs(steps: Iterable[InstrTiming]) -> list[MachineInstr]:
    return [step.instr for step in steps]


def _lines(instrs: Iterable[MachineInstr]) -> tuple[int, ...]:
    return tuple(sorted({instr.line for instr in instrs}))
