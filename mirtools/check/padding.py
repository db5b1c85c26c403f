"""Rules for nops, and for the waits that count no access to its end. Lint judges most of them."""

from collections.abc import Hashable, Iterator
from itertools import pairwise

from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, quote, refuted, undecided
from mirtools.check.forms import form_of
from mirtools.check.machine import Trace
from mirtools.check.program import Block, Program
from mirtools.check.translation import PADDING
from mirtools.check.unexplained import REPLAY_WAIT, field_counts, find_unexplained
from mirtools.mir import Imm, MachineFunction, MachineInstr, Reg
from mirtools.target import Target
from mirtools.target.counters import ALU_WAIT, ends_replay

_PAUSES = PADDING | {ALU_WAIT, REPLAY_WAIT}

Idle = tuple[int, int]  # wait states, and how many of them are `v_nop`


def compare_padding(execution: Execution, original: MachineFunction) -> Iterator[Finding]:
    """`original` is the first function before it was unfolded, with its true distances."""
    before, after = execution.programs
    if _PAUSES.isdisjoint(before.opcodes):
        return
    if not before.rules.is_relowered:
        yield from _compare_totals(before, after)
    elif unexplained := find_unexplained(original, before.locations.target):
        for place, traces in execution.traces.items():
            yield from _compare_neighbours(
                before.blocks[place],
                after.blocks[place],
                traces,
                unexplained,
                before.locations.target,
            )


def _compare_neighbours(
    old: Block,
    new: Block,
    traces: list[Trace],
    unexplained: dict[Hashable, set[int]],
    target: Target,
) -> Iterator[Finding]:
    """What no rule explains may be a newer compiler's workaround, and stays where it is."""
    gaps = list(_gaps_with(old, unexplained))
    if not gaps:
        return
    code = [instr for stretch in new.stretches for instr in stretch.code]
    was, now = map(_names, traces)
    positions: dict[Hashable, list[int]] = {}
    for position, instr in enumerate(code):
        for name in now.get(instr, ()):
            positions.setdefault(name, []).append(position)
    for previous, padding, following in gaps:
        starts, stops = (
            [at for name in was[end] for at in positions.get(name, ())] if end in was else [default]
            for end, default in ((previous, -1), (following, len(code)))
        )
        others = [pause for pause in padding if pause.opcode != REPLAY_WAIT]
        counts = [
            n for pause in padding if pause not in others for n in field_counts(pause).values()
        ]
        is_kept = any(
            all(_has_drained(code, stop, count, target) for count in counts)
            and (
                not others
                or any(
                    _does_as_much(code[start + 1 : stop], others, unexplained) for start in starts
                )
            )
            for stop in stops
        )
        if not is_kept:
            reason = f"no rule explains {quote(padding[0])}, so it must stay between its neighbours"
            yield refuted(f"bb.{new.source.number}: {reason}")


def _gaps_with(
    block: Block, unexplained: dict[Hashable, set[int]]
) -> Iterator[tuple[MachineInstr | None, list[MachineInstr], MachineInstr | None]]:
    """The unexplained pauses between two instructions; None stands for an end of the block."""
    working = {instr for stretch in block.stretches for instr in stretch.instrs}
    previous, padding = None, []
    for instr in (instr for stretch in block.stretches for instr in stretch.code):
        if instr.opcode in _PAUSES:
            padding += [instr] * ((instr.line, instr.content) in unexplained)
        elif instr in working:
            if padding:
                yield previous, padding, instr
            previous, padding = instr, []
    if padding:
        yield previous, padding, None


def _has_drained(code: list[MachineInstr], stop: int, count: int, target: Target) -> bool:
    """Whether XCNT is at most `count` before `code[stop]`. Some instructions wait for it too."""
    for at in reversed(range(stop)):
        desc = target.desc(code[at])
        if desc.name == REPLAY_WAIT or ends_replay(desc):
            if max(field_counts(code[at]).values(), default=0) <= count:
                return True
        elif target.hardware.counters.replay_queue(desc) and (count := count - 1) < 0:
            break
    return False


def _names(trace: Trace) -> dict[MachineInstr | None, list[Hashable]]:
    """What tells an instruction in either function: the values that it gives."""
    names: dict[MachineInstr | None, list[Hashable]] = {}
    for _, _, value, instr in trace.computed:
        names.setdefault(instr, []).append(value)
    for arguments, instr in trace.moved:
        if instr not in names:
            names[instr] = [arguments]
    return names


def _does_as_much(
    code: list[MachineInstr], padding: list[MachineInstr], unexplained: dict[Hashable, set[int]]
) -> bool:
    now = [field_counts(instr) for instr in code]
    return not _is_shorter(_idle(code), _idle(padding)) and all(
        any(field in counts and counts[field] <= field_counts(old)[field] for counts in now)
        for old in padding
        for field in unexplained[old.line, old.content]
    )


def is_as_long(new: list[MachineInstr], old: list[MachineInstr], target: Target) -> bool:
    """Whether one run of waits and nops does all that another does."""
    counters = target.hardware.counters
    was, now = (
        [item for i in run for item in (*counters.counts(i).items(), *field_counts(i).items())]
        for run in (old, new)
    )
    is_read = all(type(op) in (Imm, Reg) for instr in old + new for op in instr.operands)
    return (
        is_read
        and not _is_shorter(_idle(new), _idle(old))
        and all(any(key == own and least <= count for own, least in now) for key, count in was)
    )


def _idle(code: list[MachineInstr]) -> Idle:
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


def _gaps(block: Block, target: Target) -> tuple[list[str], list[Idle]]:
    """The operations of a block, and the padding up to its start, each of them and its end."""
    working = {instr for stretch in block.stretches for instr in stretch.instrs}
    code, totals = [], [(0, 0)]
    states = vector = 0
    for instr in block.source.walk():
        if instr.opcode in PADDING:
            more = _idle([instr])
            states, vector = states + more[0], vector + more[1]
        elif instr in working:
            code.append(form_of(target.desc(instr)).name)
            totals.append((states, vector))
    return code, [*totals, (states, vector)]


def _between(first: Idle, second: Idle) -> Idle:
    return second[0] - first[0], second[1] - first[1]


def _is_shorter(new: Idle, old: Idle) -> bool:
    return new[0] < old[0] or new[1] < old[1]
