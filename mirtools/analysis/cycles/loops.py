"""Run the loops of a function to their steady state."""

from collections import Counter
from collections.abc import Container, Sequence
from math import ceil
from typing import Final

from mirtools.analysis.analyses import Analyses
from mirtools.analysis.cycles import bounds, paths
from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.encode import Encoder, Program
from mirtools.analysis.cycles.engine import Conditions, Run, run
from mirtools.analysis.cycles.launch import Launch
from mirtools.analysis.cycles.paths import LoopBody
from mirtools.analysis.cycles.results import CAUSES, FunctionTiming, InstrTiming, LoopTiming
from mirtools.mir import MachineFunction, MachineInstr
from mirtools.target import Target

_CAUSE_NAMES: Final = ("", *CAUSES)

# What lowering adds to a schedule, and another schedule might do without.
_PADDING: Final = ("S_WAIT", "S_NOP", "V_NOP", "S_DELAY_ALU", "S_CLAUSE", "S_SET_VGPR_MSB")


def model_function(
    function: MachineFunction,
    target: Target,
    *,
    final: bool = True,
    latency_scale: float = 1.0,
    copy_waits: bool = True,
    waves_per_simd: int | None = None,
    waves_per_workgroup: int | None = None,
) -> FunctionTiming:
    """Model every loop, for one wave alone and at the launch's occupancy.

    Unless the code is `final`, as assembly is, the waits, nops, delays and switches that it still
    lacks are predicted. `latency_scale` multiplies all memory latencies. Without `copy_waits`,
    waits for asynchronous copies cost nothing, as in AMD's simulator. The waves follow from the
    function (see `Launch.of`) unless they are given.
    """
    analyses = Analyses(function, target)
    encoder = Encoder(function, target, final)
    launch = Launch.of(analyses, waves_per_simd, waves_per_workgroup)
    bodies = paths.loop_bodies(analyses)
    straddling = paths.straddling(function, target) if final and bodies else set()
    loops = []
    for body in bodies:
        is_staggered = paths.is_staggered(analyses, body.blocks)
        conditions = Conditions(launch, latency_scale, copy_waits, is_staggered)
        loops.append(_model_loop(encoder, body, conditions, straddling))
    unknown = Counter(instr.opcode for instr in function.walk() if encoder.template(instr).is_guess)
    irreducible = tuple(paths.irreducible_cycles(analyses))
    return FunctionTiming(function.name, tuple(loops), dict(unknown), launch, irreducible)


def _model_loop(
    encoder: Encoder, body: LoopBody, conditions: Conditions, straddling: Container[MachineInstr]
) -> LoopTiming:
    assert conditions.launch
    timing = encoder.target.hardware.timing
    instrs = [instr for block in body.blocks for instr in block.walk()]
    is_own = [block.number in body.own for block in body.blocks for _ in block.walk()]
    if not instrs:
        instrs, is_own = [MachineInstr("KILL")], [True]
    program = encoder.encode(
        instrs, paths.taken_branches(encoder.function, body.blocks), straddling
    )
    own = [at for at, item in enumerate(program.templates) if is_own[at] and item.op.kind != r.META]
    mix = Counter(program.templates[at] for at in own if not instrs[at].opcode.startswith(_PADDING))
    recurrence = bounds.recurrence(program, conditions.latency_scale) if all(is_own) else 0
    solitude = conditions._replace(launch=None, is_staggered=False)
    alone = run(program, solitude)
    shared = run(program, conditions)
    slow = run(program, conditions._replace(latency_scale=2 * conditions.latency_scale))
    needs = bounds.unit_cycles(mix, timing, conditions)
    least = bounds.shared_limit(needs)
    clocks = round(max(_own_cycles(shared, own), least) * timing.cycle)
    timings = _timings(program, instrs, own, alone, shared, clocks)
    stalls: Counter[str] = Counter()
    for item in timings:
        if item.stall:
            stalls[item.cause] += item.stall
    return LoopTiming(
        header=body.blocks[0].number,
        blocks=tuple(block.number for block in body.blocks if block.number in body.own),
        inner_blocks=tuple(block.number for block in body.blocks if block.number not in body.own),
        depth=body.depth,
        cycles=sum(item.stall + item.slots for item in timings),
        instructions=tuple(timings),
        stalls=dict(stalls.most_common()),
        unit_cycles=bounds.unit_cycles(mix, timing, solitude),
        recurrence=recurrence,
        copy_exposure=_copy_exposure(program, own, solitude, alone),
        waves_per_simd=conditions.launch.waves_per_simd,
        clocks=clocks,
        clocks_at_twice_latency=round(max(_own_cycles(slow, own), least) * timing.cycle),
        unit_clocks={
            name: need * timing.cycle for name, need in (needs | {"recurrence": recurrence}).items()
        },
        calls=sum("Call" in encoder.target.desc(instrs[at]).flags for at in own),
    )


def _own_cycles(result: Run, own: Sequence[int]) -> float:
    """The part of the period that is spent outside inner loops."""
    times = [tally.stall + tally.slots for tally in result.tallies]
    return result.period * sum(times[at] for at in own) / max(sum(times), 1)


def _copy_exposure(program: Program, own: Sequence[int], solitude: Conditions, alone: Run) -> int:
    if not any((r.COUNTED, r.COPIES) in links for links in program.ties):
        return 0
    other = run(program, solitude._replace(copy_waits=not solitude.copy_waits))
    return round(abs(_own_cycles(alone, own) - _own_cycles(other, own)))


def _timings(
    program: Program,
    instrs: Sequence[MachineInstr],
    own: Sequence[int],
    alone: Run,
    shared: Run,
    clocks: int,
) -> list[InstrTiming]:
    """The loop's own instructions, on a clock that stands still during inner loops."""
    timings = []
    now = total = 0
    scale = clocks / max(sum(shared.tallies[at].stall + shared.tallies[at].slots for at in own), 1)
    for at in own:
        op, tally, crowded = program.ops[at], alone.tallies[at], shared.tallies[at]
        slots = tally.slots // alone.samples
        # Rounding the running total keeps the errors from adding up.
        total += tally.stall + tally.slots
        stall = ceil(total / alone.samples) - now - slots
        timings.append(
            InstrTiming(
                instrs[at],
                program.templates[at].unit,
                now + stall,
                slots,
                max(op.busy, slots),
                op.latency,
                stall,
                _CAUSE_NAMES[tally.cause or r.INSERTED] if stall else "",
                (crowded.stall + crowded.slots) * scale,
                crowded.stall * scale,
                _CAUSE_NAMES[crowded.cause or r.INSERTED] if crowded.stall else "",
            )
        )
        now += stall + slots
    return timings
