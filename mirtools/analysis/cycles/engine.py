"""Build the machine for a loop and a launch, and run it.

One SIMD is simulated. The other three are taken to run the same code in step with it, so it gets a
quarter of the rates and queues of LDS and vector memory, unless its one wave is alone.
"""

import random
from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple

from mirtools.analysis.cycles import machine, predict, rings, waves
from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.encode import Program
from mirtools.analysis.cycles.launch import Launch
from mirtools.analysis.cycles.records import Machine, Mark, Path, Progress, Ring, Tally, Wave
from mirtools.native import NativeFunction, Rows, ints, rows
from mirtools.target.cpus.timing import SIMDS, MemoryPath

COMPILED_MODULES: Final = (r, rings, machine, predict, waves)

_MEASURED_INSTRUCTIONS: Final = 2048  # a short loop is run for about this many, twice over
_MOST_ITERATIONS: Final = 64

# For several workgroups:
_SHARED_STEPS: Final = 100_000
_ITERATIONS_OF_A_START: Final = 16
_FEWEST_STARTS: Final = 3
_MOST_STARTS: Final = 12
_LATENCY_SPREAD: Final = 64  # a quarter either way, far less than the traces show


class Conditions(NamedTuple):
    """Without a `launch`, one wave has the compute unit to itself."""

    launch: Launch | None = None
    latency_scale: float = 1.0
    copy_waits: bool = True
    is_staggered: bool = False  # half the waves of a workgroup run one barrier behind the others


class Run(NamedTuple):
    """The mean cycles between two iterations of a wave, and each op's sums over `samples`."""

    period: float
    tallies: Rows[Tally]
    samples: int


@cache
def _native() -> NativeFunction:
    return NativeFunction(waves.run_waves, COMPILED_MODULES)


def run(program: Program, conditions: Conditions, order: Sequence[int] = ()) -> Run:
    """Run the ops as they come or in an `order` that keeps their dependences.

    Nothing brings workgroups into step, and how they fall can decide a fifth of the time. So where
    there are several, they are started at random several times, and memory's latency varies.
    """
    built = build_machine(program, conditions)
    if order:
        built.order = ints(order)
    starts, period = 1, 0
    if built.wave_count > built.siblings:
        lone = conditions._replace(launch=Launch(1, SIMDS), is_staggered=False)
        period = int(run(program, lone, order).period)
        built.measured_iterations = min(built.measured_iterations, _ITERATIONS_OF_A_START)
        built.warm_iterations = built.measured_iterations // 2
        steps = built.count * built.wave_count * built.measured_iterations
        starts = max(_FEWEST_STARTS, min(_SHARED_STEPS // steps, _MOST_STARTS))
    spans: list[int] = []
    draws, crew = random.Random(0), built.waves[: built.wave_count]
    for _ in range(starts):
        scatter(built, period, draws)
        _native()(built)
        spans += (wave.measured_until - wave.measured_from for wave in crew)
    samples = len(spans) * built.measured_iterations
    mean_span = len(spans) / sum(1 / span for span in spans) if all(spans) else 0
    return Run(mean_span / built.measured_iterations, built.tallies[: built.count], samples)


def scatter(built: Machine, period: int, draws: random.Random) -> None:
    """If there are several workgroups, let them begin at random within `period` cycles."""
    if built.wave_count > built.siblings:
        crew = built.waves[: built.wave_count]
        delays = [draws.randrange(period + 1) for _ in crew]
        for wave in crew:
            wave.delay = delays[wave.first_sibling]
        built.latency_spread, built.random = _LATENCY_SPREAD, draws.randrange(1 << 16)


def build_machine(program: Program, conditions: Conditions) -> Machine:
    encoder, launch, count = program.encoder, conditions.launch, len(program.ops)
    hardware = encoder.target.hardware
    timing = hardware.timing
    wave_count, siblings = (launch.waves_per_simd, launch.siblings) if launch else (1, 1)
    # A power of two, since a full queue lets iterations through in bursts.
    iterations = min(1 << (_MEASURED_INSTRUCTIONS // count).bit_length(), _MOST_ITERATIONS)
    iterations = max(iterations, 4 if wave_count == 1 else 8)
    crew = [new_wave(program) for _ in range(wave_count)]
    for index, wave in enumerate(crew):
        wave.first_sibling = min(index // siblings * siblings, wave_count - siblings)
        wave.lag = conditions.is_staggered and index % siblings >= (siblings + 1) // 2
    sharers = SIMDS if launch else 1
    return Machine(
        count=count,
        order=ints(range(count)),
        ops=program.ops,
        links=program.links,
        paths=rows(Path, [new_path(p, sharers, timing.cycle) for p in (timing.lds, timing.vmem)]),
        wave_count=wave_count,
        siblings=siblings,
        ring_count=program.ring_count,
        waves=rows(Wave, crew),
        latency_scale=round(256 * conditions.latency_scale),
        barrier_latency=encoder.templates.cycles(timing.barrier) if launch else 0,
        exclusive_delay=encoder.templates.cycles(timing.exclusive_delay),
        trans_holds_valu=not timing.has_transcendental_unit,
        charges_copies=conditions.copy_waits,
        predicts=not encoder.final,
        pads_with_v_nop=hardware.has_wmma,
        inserts_delays=encoder.will_delay,
        splits_waits=hardware.has_split_counters,
        warm_iterations=iterations // 2,
        measured_iterations=iterations,
        tallies=rows(Tally, count),
    )


def new_wave(program: Program) -> Wave:
    return Wave(
        at=Progress(now=r.START, issued=r.START, travelled=r.START, unpaired=r.NONE),
        rings=rows(Ring, [_ring() for _ in range(program.ring_count)]),
        marks=rows(Mark, len(program.ops)),
    )


def new_path(path: MemoryPath, sharers: int, cycle: int) -> Path:
    """The part of a path that falls to one of `sharers`."""
    ways = max(sharers, path.ports)
    return Path(
        sharing=16 * ways // cycle,
        queue_depth=-(-path.queue // ways),
        width_limit=-(-path.dwords_in_flight // sharers),
        started=_ring(),
        finished=_ring(),
    )


def _ring() -> Ring:
    return Ring(times=ints(bytes(8 * r.RING_SIZE)), late=ints(bytes(8 * r.RING_SIZE)))
