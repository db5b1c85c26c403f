"""Rules for nops, and for the waits that count no memory access. Lint judges those it explains."""

from collections.abc import Hashable, Iterator
from itertools import pairwise
from typing import NamedTuple

from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, quote, refuted, undecided
from mirtools.check.forms import form_of
from mirtools.check.lint.spacing import check_spacing
from mirtools.check.machine import Trace
from mirtools.check.program import PADDING, Block, Program
from mirtools.mir import Imm, MachineInstr
from mirtools.target import Target
from mirtools.target.counters import ALU_WAIT, NO_ALU_WAIT
from mirtools.target.issued import IssuedCode

# The fields of `s_wait_alu`. Lint has rules for the first two, `va_vdst` and `vm_vsrc`.
_ALU_FIELDS = (0xF000, 0x1C, 0xE00, 0x100, 0x80, 0x2, 0x1)
_EXPLAINED_FIELDS = 0xF01C


class Gap(NamedTuple):
    """The nops and `s_wait_alu` between two instructions; None stands for an end of the block."""

    previous: MachineInstr | None
    padding: list[MachineInstr]
    following: MachineInstr | None


def compare_padding(execution: Execution) -> Iterator[Finding]:
    before, after = execution.programs
    if PADDING.isdisjoint(before.opcodes) and ALU_WAIT not in before.opcodes:
        return
    if before.rules.is_relowered:
        yield from _compare_gaps(execution)
    else:
        yield from _compare_totals(before, after)


def _compare_gaps(execution: Execution) -> Iterator[Finding]:
    """What no rule explains may be a newer compiler's workaround, and stays where it is."""
    before = execution.programs[0]
    gaps = {place: list(_padded(before.blocks[place])) for place in execution.traces}
    needed = _needed_in_full(before, [gap for own in gaps.values() for gap in own])
    for place, (old, new) in execution.traces.items():
        kept = [
            gap._replace(padding=padding)
            for gap in gaps[place]
            if (padding := _unexplained(gap, needed))
        ]
        if not kept:
            continue
        block = execution.programs[1].blocks[place]
        code = [instr for stretch in block.stretches for instr in stretch.code]
        names, now = _names(old), _names(new)
        positions: dict[Hashable, list[int]] = {}
        for position, instr in enumerate(code):
            for name in now.get(instr, ()):
                positions.setdefault(name, []).append(position)
        for previous, padding, following in kept:
            starts, stops = (
                [at for name in names.get(end, ()) for at in positions.get(name, ())]
                if end and end in names
                else [default]
                for end, default in ((previous, -1), (following, len(code)))
            )
            spans = (code[start + 1 : stop] for start in starts for stop in stops)
            if not any(_does_as_much(span, padding) for span in spans):
                yield refuted(
                    f"bb.{block.source.number}: no rule explains {quote(padding[0])}, "
                    "so it must stay between its neighbours"
                )
                return


def _padded(block: Block) -> Iterator[Gap]:
    working = {instr for stretch in block.stretches for instr in stretch.instrs}
    previous, padding = None, []
    for instr in (instr for stretch in block.stretches for instr in stretch.code):
        if instr.opcode in PADDING or instr.opcode == ALU_WAIT:
            padding.append(instr)
        elif instr in working:
            if padding:
                yield Gap(previous, padding, instr)
            previous, padding = instr, []
    if padding:
        yield Gap(previous, padding, None)


def _needed_in_full(program: Program, gaps: list[Gap]) -> set[MachineInstr]:
    """The instructions that lint finds too early once each gap is one wait state shorter."""
    last = {nops[-1] for gap in gaps if (nops := [i for i in gap.padding if i.opcode in PADDING])}
    if not last:
        return set()
    shortened = program.function.clone()
    originals = dict(zip(shortened.walk(), program.function.walk(), strict=True))
    for block in shortened.blocks:
        code, block.instructions = list(block.walk()), []
        for instr in code:
            instr.bundled = ()
            if originals[instr] in last:
                if _idle([instr])[0] == 1:
                    continue
                instr.set_operand(0, Imm(_idle([instr])[0] - 2))
            block.instructions.append(instr)
    faults = check_spacing(IssuedCode(shortened, program.locations.target))
    return {originals[fault.instr] for fault in faults}


def _unexplained(gap: Gap, needed: set[MachineInstr]) -> list[MachineInstr]:
    follows_entry = gap.following is not None and gap.following.opcode.startswith("GLOBAL_PREF")
    return [
        instr
        for instr in gap.padding
        if (
            _alu_bits(instr) != NO_ALU_WAIT
            if instr.opcode == ALU_WAIT
            else gap.following not in needed or follows_entry
        )
    ]


def _names(trace: Trace) -> dict[MachineInstr, list[Hashable]]:
    """What tells an instruction in either function: the values that it gives."""
    names: dict[MachineInstr, list[Hashable]] = {}
    for _, _, value, instr in trace.computed:
        names.setdefault(instr, []).append(value)
    for arguments, instr in trace.moved:
        if instr not in names:
            names[instr] = [arguments]
    return names


def _does_as_much(code: list[MachineInstr], padding: list[MachineInstr]) -> bool:
    if _is_shorter(_idle(code), _idle(padding)):
        return False
    now = [_alu_bits(instr) for instr in code if instr.opcode == ALU_WAIT] or [NO_ALU_WAIT]
    was = [_alu_bits(instr) for instr in padding if instr.opcode == ALU_WAIT]
    return all(min(new & bits for new in now) <= old & bits for old in was for bits in _ALU_FIELDS)


def _alu_bits(wait: MachineInstr) -> int:
    bits = wait.operands[0]
    return (bits.value | _EXPLAINED_FIELDS) & NO_ALU_WAIT if type(bits) is Imm else 0


def _idle(code: list[MachineInstr]) -> "Idle":
    states = vector = 0
    for instr in code:
        if instr.opcode == "S_NOP":
            states += 1 + (count.value & 15 if type(count := instr.operands[0]) is Imm else 0)
        elif instr.opcode in PADDING:
            states, vector = states + 1, vector + 1
    return states, vector


def _compare_totals(before: Program, after: Program) -> Iterator[Finding]:
    """Nops may be added and merged. Which hazard one covers is not known, so none may go."""
    target = before.locations.target
    for old, new in zip(before.blocks, after.blocks, strict=True):
        if not any(instr.opcode in PADDING for instr in old.source.walk()):
            continue
        (old_code, was), (new_code, now) = _gaps(old, target), _gaps(new, target)
        block = f"bb.{new.source.number}"
        if _is_shorter(now[-1], was[-1]):
            yield refuted(f"{block} has lost nops, which may have covered a hazard")
        elif old_code == new_code:
            for (was_0, now_0), (was_1, now_1) in pairwise(zip(was, now, strict=True)):
                if _is_shorter(_between(now_0, now_1), _between(was_0, was_1)):
                    yield undecided(f"{block}: a nop has moved, and may have covered a hazard")
                    break


Idle = tuple[int, int]  # wait states, and how many of them are `v_nop`


def _gaps(block: Block, target: Target) -> tuple[list[str], list[Idle]]:
    """The operations of a block, and the padding up to its start, each of them and its end."""
    working = {instr for stretch in block.stretches for instr in stretch.instrs}
    code, totals = [], [(0, 0)]
    states = vector = 0
    for instr in block.source.walk():
        if instr.opcode == "S_NOP":
            states += 1 + (count.value if type(count := instr.operands[0]) is Imm else 0)
        elif instr.opcode in PADDING:
            states, vector = states + 1, vector + 1
        elif instr in working:
            code.append(form_of(target.desc(instr)).name)
            totals.append((states, vector))
    return code, [*totals, (states, vector)]


def _between(first: Idle, second: Idle) -> Idle:
    return second[0] - first[0], second[1] - first[1]


def _is_shorter(new: Idle, old: Idle) -> bool:
    return new[0] < old[0] or new[1] < old[1]
