"""Run the loops of a function to their steady state."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from typing import Final, NamedTuple

from mirtools.analysis.analyses import Analyses
from mirtools.analysis.cycles import bounds, predict
from mirtools.analysis.cycles import machine as m
from mirtools.analysis.cycles.encode import Encoder
from mirtools.analysis.cycles.results import CAUSES, FunctionTiming, InstrTiming, LoopTiming
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.target import Target

_CAUSE_NAMES: Final = ("", *CAUSES)
_SETTLING: Final = 4  # further iterations in which to look for one that repeats

# What llc adds to a schedule, and another schedule might do without.
_PADDING: Final = ("S_WAIT", "S_NOP", "V_NOP", "S_DELAY_ALU", "S_CLAUSE", "S_SET_VGPR_MSB")


class LoopBody(NamedTuple):
    """The blocks of a loop from its header on, with those of inner loops, which are not `own`."""

    blocks: list[MachineBasicBlock]
    own: frozenset[int]
    depth: int


class _Iteration(NamedTuple):
    cycles: int
    exposure: int
    events: list[tuple[int, int, int, int]]  # per instruction: issue, slots, stall, cause


def model_function(
    function: MachineFunction,
    target: Target,
    *,
    final: bool = True,
    latency_scale: float = 1.0,
    copy_waits: bool = False,
) -> FunctionTiming:
    """Model every loop.

    Unless the code is `final`, as assembly is, the waits, nops, delays and switches that it still
    lacks are predicted. `latency_scale` multiplies all memory latencies. `copy_waits` charges waits
    for asynchronous copies, which the simulator that the model is calibrated against does not.
    """
    encoder = Encoder(function, target, final, latency_scale, copy_waits)
    loops = tuple(_model_loop(encoder, body) for body in loop_bodies(Analyses(function, target)))
    unknown = Counter(instr.opcode for instr in function.walk() if encoder.template(instr).is_guess)
    return FunctionTiming(function.name, loops, dict(unknown))


def loop_bodies(analyses: Analyses) -> list[LoopBody]:
    """The loops in the layout order of their headers."""
    blocks, loops = analyses.control_flow.blocks, analyses.loops
    by_header = {loop.header: loop for loop in loops}
    bodies = []
    for loop in (by_header[number] for number in blocks if number in by_header):
        start = loop.blocks.index(loop.header)
        numbers = loop.blocks[start:] + loop.blocks[:start]
        own = frozenset(number for number in numbers if loops.innermost(number) is loop)
        bodies.append(LoopBody([blocks[number] for number in numbers], own, loop.depth))
    return bodies


def _model_loop(encoder: Encoder, body: LoopBody) -> LoopTiming:
    instrs = [instr for block in body.blocks for instr in block.walk()]
    is_own = [block.number in body.own for block in body.blocks for _ in block.walk()]
    machine = encoder.encode(instrs)
    steady = _steady_iteration(machine, encoder.final)
    timings = _timings(encoder, machine, instrs, steady, is_own)
    stalls: Counter[str] = Counter()
    for timing in timings:
        if timing.stall:
            stalls[timing.cause] += timing.stall
    left_out = [
        not own or instr.opcode.startswith(_PADDING)
        for instr, own in zip(instrs, is_own, strict=True)
    ]
    return LoopTiming(
        header=body.blocks[0].number,
        blocks=tuple(block.number for block in body.blocks if block.number in body.own),
        depth=body.depth,
        cycles=sum(timing.stall + timing.slots for timing in timings),
        instructions=tuple(timings),
        stalls=dict(stalls.most_common()),
        unit_cycles=bounds.unit_cycles(machine, left_out),
        recurrence=bounds.recurrence(machine) if all(is_own) else 0,
        copy_exposure=steady.exposure,
    )


def _timings(
    encoder: Encoder,
    machine: m.Machine,
    instrs: Sequence[MachineInstr],
    iteration: _Iteration,
    is_own: Sequence[bool],
) -> list[InstrTiming]:
    """The loop's own instructions, on a clock that stands still during inner loops."""
    timings = []
    skipped = 0
    for index, (issue, slots, stall, cause) in enumerate(iteration.events):
        op = index * m.OP_SIZE
        if not is_own[index]:
            skipped += stall + slots
        elif machine.ops[op + m.KIND] != m.META:
            unit = encoder.template(instrs[index]).unit
            busy, latency = max(machine.ops[op + m.BUSY], slots), machine.ops[op + m.LATENCY]
            name = _CAUSE_NAMES[cause] if stall else ""
            timings.append(
                InstrTiming(instrs[index], unit, issue - skipped, slots, busy, latency, stall, name)
            )
    return timings


def _steady_iteration(machine: m.Machine, final: bool) -> _Iteration:
    """An iteration that repeats or, where a queue lets iterations through in bursts, their mean."""
    least, depth = bounds.slowest_queue(machine)
    _iterate(machine, final)
    previous = _iterate(machine, final)
    for _ in range(_SETTLING):
        iteration = _iterate(machine, final)
        if iteration == previous and iteration.cycles >= least:
            return iteration
        previous = iteration
    # As many iterations as the queue is deep fill it, and as many again are whole bursts.
    iterations = [_iterate(machine, final) for _ in range(2 * depth)]
    return _mean(iterations[depth:])


def _mean(iterations: Sequence[_Iteration]) -> _Iteration:
    count = len(iterations)
    events = []
    now = total = 0
    for samples in zip(*(iteration.events for iteration in iterations), strict=True):
        _, slots, _, cause = max(samples, key=lambda sample: sample[2])
        # Rounding the running total keeps the errors from adding up.
        earlier, total = total, total + sum(sample[2] for sample in samples)
        stall = ceil(total / count) - ceil(earlier / count)
        events.append((now + stall, slots, stall, cause))
        now += stall + slots
    return _Iteration(now, sum(iteration.exposure for iteration in iterations) // count, events)


def _iterate(machine: m.Machine, final: bool) -> _Iteration:
    ops, _, state, marks = machine
    advance = m.issue if final else predict.step
    start = state[m.NOW]
    state[m.COPY_EXPOSURE] = 0
    events = []
    for op in range(0, len(ops), m.OP_SIZE):
        arrival = state[m.NOW]
        state[m.LONGEST_STALL] = 0
        state[m.CAUSE] = m.INSERTED
        advance(machine, op)
        issue = marks[(op >> m.MARK_SHIFT) + m.ISSUED_AT]
        cause = state[m.CAUSE] or m.INSERTED
        events.append((issue - start, state[m.NOW] - issue, issue - arrival, cause))
    return _Iteration(state[m.NOW] - start, state[m.COPY_EXPOSURE], events)
