"""Add the waits that a function lacks, and turn its `SYNC`s and soft waits into real ones."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from mirtools.mir import Imm, MachineFunction, MachineInstr, Operand, Reg, RegFlag
from mirtools.passes.lower.waits.demands import is_padding
from mirtools.passes.lower.waits.flight import Counts
from mirtools.passes.lower.waits.planning import BlockPlan, Planner
from mirtools.target import Target
from mirtools.target.counters import Counters, with_count
from mirtools.target.sync import SYNC, Sync

_CLAUSE_LENGTH: Final = 0x3F


class AddedWait(NamedTuple):
    """The counts that were missing before an instruction, or at the end of a block for None."""

    before: MachineInstr | None
    counts: Counts

    def describe(self) -> str:
        return "added a wait for " + " and ".join(f"{c} {n}" for c, n in self.counts.items())


def insert_waits(function: MachineFunction, target: Target) -> list[AddedWait]:
    """A wait that is there stays, or is tightened. Pair VOPDs first: a pair counts once."""
    check_syncs(function)
    plans = Planner(function, target).plan()
    added = []
    for block in function.blocks:
        plan = plans.get(block.number, {})
        added += [AddedWait(*item) for item in plan.items()]
        for header in block:
            if header.bundled:
                _hoist_from_bundle(header, plan)
                header.bundled = tuple(_with_waits(header.bundled, plan, None, target))
        block.instructions = _with_waits(block.instructions, plan, plan.get(None), target)
    return added


def check_syncs(function: MachineFunction) -> None:
    for instr in function.walk():
        if instr.opcode == SYNC:
            try:
                Sync.of(instr)
            except ValueError:
                example = "write, for instance: SYNC .lds_reads, 0, .copies, 8"
                raise function.error(instr, "this SYNC names no traffic", example) from None


def _hoist_from_bundle(header: MachineInstr, plan: BlockPlan) -> None:
    first = next((member for member in header.bundled if member.opcode != "S_CLAUSE"), None)
    if header.opcode == "BUNDLE" and first is not None and first in plan:
        plan[header] = plan.pop(first)


def _with_waits(
    code: Sequence[MachineInstr], plan: BlockPlan, at_end: Counts | None, target: Target
) -> list[MachineInstr]:
    result: list[MachineInstr] = []
    clause = None  # the place in `result` of the last `s_clause`
    for instr in code:
        if instr.opcode in (SYNC, "S_WAITCNT_lds_direct") or instr.opcode.endswith("_soft"):
            continue
        if counts := plan.get(instr):
            if clause is not None:
                _end_clause(result, clause)
            _append(result, counts, instr, target)
            clause = None
            if result[-1].opcode == "S_CLAUSE":
                clause = len(result) - 1
        if instr.opcode == "S_CLAUSE":
            clause = len(result)
        result.append(instr)
    if at_end:
        _append(result, at_end, code[-1] if code else None, target)
    return result


def _end_clause(code: list[MachineInstr], place: int) -> None:
    """A clause may hold no wait, so one that reaches the end of `code` must stop there."""
    operand, members = code[place].operands[0], len(code) - place - 1
    if type(operand) is Imm and 0 < members <= operand.value & _CLAUSE_LENGTH:
        if members == 1:
            del code[place]
        else:
            code[place].set_operand(0, Imm(operand.value & ~_CLAUSE_LENGTH | members - 1))


def _append(
    code: list[MachineInstr], counts: Counts, origin: MachineInstr | None, target: Target
) -> None:
    counters, left = target.hardware.counters, dict(counts)
    start = len(code)
    while start and is_padding(code[start - 1], target) and not code[start - 1].bundled:
        start -= 1
        _tighten(code[start], left, counters)
    place = len(code)
    while place > start and code[place - 1].opcode in ("S_CLAUSE", "S_DELAY_ALU"):
        place -= 1
    code[place:place] = [_wait(*encoded, origin, target) for encoded in counters.encode(left)]


def _wait(opcode: str, value: int, origin: MachineInstr | None, target: Target) -> MachineInstr:
    desc = target.opcode(opcode)
    operands: list[Operand] = [Imm(value)]
    operands += [Reg(name, RegFlag.IMPLICIT | RegFlag.DEF) for name in desc.implicit_defs]
    operands += [Reg(name, RegFlag.IMPLICIT) for name in desc.implicit_uses]
    wait = origin.derive(opcode, operands) if origin else MachineInstr(opcode, operands)
    wait.flags = ()
    return wait


def _tighten(wait: MachineInstr, counts: Counts, counters: Counters) -> None:
    """Move from `counts` into a wait whatever it has a field for."""
    for counter, bits in counters.waits.get(wait.opcode, {}).items():
        if counter in counts and type(operand := wait.operands[0]) is Imm:
            count = counts.pop(counter)
            count = min(count, counters.counts(wait).get(counter, count))
            wait.set_operand(0, Imm(with_count(operand.value, bits, count)))
