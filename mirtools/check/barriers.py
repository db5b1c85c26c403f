"""Rules for `s_wait_alu` and unknown opcodes, whose operands do not say what they concern."""

from collections import Counter, deque
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import groupby
from operator import itemgetter

from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, quote, refuted, undecided
from mirtools.check.forms import form_of
from mirtools.check.locations import FIRST_TEMPORARY, FIRST_VIRTUAL, Location
from mirtools.check.machine import Trace
from mirtools.check.program import Block
from mirtools.mir import Imm, MachineInstr, Reg
from mirtools.target import InstrDesc, Target

_ALU_WAIT = "S_WAITCNT_DEPCTR"
_ALU_WAIT_FIELDS = (0xF000, 0xE00, 0x100, 0x80, 0x1C, 0x2, 0x1)
_VA_VDST_SHIFT, _ANY_NUMBER = 12, 15


def compare_barriers(execution: Execution) -> Iterator[Finding]:
    """Nothing may move across one, and no wait may go or wait for less."""
    target = execution.programs[0].locations.target
    for place, traces in execution.traces.items():
        old, new = (program.blocks[place] for program in execution.programs)
        working = _working(old)
        barrier = next((instr for instr in working if _is_barrier(target.desc(instr))), None)
        if barrier is None or _only_adds_waits(old, new):
            continue
        kept = new.source.walk()
        for wait in (instr for instr in working if instr.opcode == _ALU_WAIT):
            if not any(_does_as_much(instr, wait) for instr in kept):
                yield refuted(f"bb.{new.source.number}: {quote(wait)} is gone, or waits for less")
                return
        was, now = _by_section(old, traces[0], target), _by_section(new, traces[1], target)
        if {key for _, key in was - now} & {key for _, key in now - was}:
            yield undecided(
                f"bb.{new.source.number}: an instruction has moved across one that may concern "
                f"any register, such as {quote(barrier)}"
            )


@cache
def _is_barrier(desc: InstrDesc) -> bool:
    """`s_wait_alu` covers a hazard between any two instructions on either side of it."""
    return desc.is_unknown or desc.name == _ALU_WAIT


def _working(block: Block) -> list[MachineInstr]:
    """The instructions that have steps. Where waits are derived again, those have none."""
    return [instr for part in block.stretches for instr in dict.fromkeys(part.instrs)]


def _only_adds_waits(old: Block, new: Block) -> bool:
    """Whether the blocks differ only by new or longer `s_wait_alu`."""
    was, now = _working(old), _working(new)
    others = [sum(instr.opcode != _ALU_WAIT for instr in code) for code in (was, now)]
    remaining = iter(now)
    return others[0] == others[1] and all(
        any(_does_as_much(later, instr) for later in remaining) for instr in was
    )


def _does_as_much(new: MachineInstr, old: MachineInstr) -> bool:
    if new.opcode == old.opcode == _ALU_WAIT:
        now, was = new.operands[0], old.operands[0]
        if type(now) is Imm and type(was) is Imm:
            return all(now.value & field <= was.value & field for field in _ALU_WAIT_FIELDS)
    return (new.opcode, new.operands) == (old.opcode, old.operands)


def _by_section(block: Block, trace: Trace, target: Target) -> Counter[tuple[Hashable, Hashable]]:
    """Each operation and each computed value, with where it and its sources stand.

    Around an unknown opcode, which may use any register, instructions count by their names too.
    """
    stands = _stands(block, target)
    found: Counter[tuple[Hashable, Hashable]] = Counter()
    found.update((stand, form_of(target.desc(instr)).name) for instr, stand in stands.items())
    found.update((stands[instr], value) for _, _, value, instr in trace.computed)
    if any(target.desc(instr).is_unknown for instr in stands):
        for instr, stand in stands.items():
            names = tuple(op.name if type(op) is Reg else op for op in instr.operands)
            found[stand, (instr.opcode, names)] += 1
    return found


def _stands(block: Block, target: Target) -> dict[MachineInstr, Hashable]:
    """The number of barriers before each instruction and before the writers of its sources.

    A wait may leave the newest vector results unfinished, so it also matters which those are.
    """
    stands: dict[MachineInstr, Hashable] = {}
    sections: dict[MachineInstr, int] = {}
    writers: dict[Location, MachineInstr] = {}
    unfinished: dict[MachineInstr, None] = {}
    section = 0
    pairs = (pair for part in block.stretches for pair in zip(part.instrs, part.steps, strict=True))
    for instr, group in groupby(pairs, key=itemgetter(0)):
        desc, steps = target.desc(instr), [step for _, step in group]
        sections[instr] = section = section + _is_barrier(desc)
        sources = {writers[at] for step in steps for at in step.sources if at in writers}
        stands[instr] = section, frozenset((sections[w], w in unfinished) for w in sources)
        results = (at for step in steps for at in step.results)
        writers.update((at, instr) for at in results if not FIRST_TEMPORARY <= at < FIRST_VIRTUAL)
        if "VALU" in desc.flags:
            unfinished[instr] = None
        elif desc.name == _ALU_WAIT and type(bits := instr.operands[0]) is Imm:
            allowed = bits.value >> _VA_VDST_SHIFT & _ANY_NUMBER
            if allowed != _ANY_NUMBER:
                unfinished = dict.fromkeys(deque(unfinished, maxlen=allowed))
    return stands
