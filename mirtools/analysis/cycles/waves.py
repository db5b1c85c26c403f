"""Run the waves of a SIMD round a loop together. Compiled, like `machine`.

The wave that can issue first does. Among equals the higher `s_setprio` wins, and then the wave
whose iteration began first: hardware favours the older wave, and every wave is the oldest in turn.
"""

from typing import Final

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.machine import await_own, earliest, issue, signal
from mirtools.analysis.cycles.predict import insert_missing, note_issue
from mirtools.analysis.cycles.records import Machine, Op, Wave
from mirtools.analysis.cycles.rings import bound, stall_until

_NEVER: Final = 1 << 60

# A wave that gets this many times as far as it needs to is stopped, so that none can starve.
_MOST_LEAD: Final = 4
_STOPPED: Final = 1 << 50
_SETTLING: Final = 1 << 20  # cycles, more than any access takes


def run_waves(machine: Machine) -> int:
    """Run until every wave has been measured. The wave with the fewest signals is never held."""
    _restart(machine)
    for index in range(machine.wave_count):
        _arrive(machine, machine.waves[index])
    unmeasured = machine.wave_count
    while unmeasured:
        chosen, limit = r.NONE, _NEVER
        for index in range(machine.wave_count):
            wave = machine.waves[index]
            if wave.at.now <= limit >> r.CAUSE_BITS and not (wave.is_held and _held(machine, wave)):
                own = earliest(machine, wave, machine.ops[wave.op], wave.at.now, wave.at.flipped)
                if chosen == r.NONE or _goes_first(wave, own, machine.waves[chosen], limit):
                    chosen, limit = index, own
        unmeasured -= _advance(machine, machine.waves[chosen], limit)
    return 0


def _goes_first(wave: Wave, limit: int, rival: Wave, rival_limit: int) -> bool:
    if limit >> r.CAUSE_BITS != rival_limit >> r.CAUSE_BITS:
        return limit < rival_limit
    if wave.at.priority != rival.at.priority:
        return wave.at.priority > rival.at.priority
    return wave.iteration_start < rival.iteration_start


def _arrive(machine: Machine, wave: Wave) -> None:
    wave.op = machine.order[wave.place]
    op = machine.ops[wave.op]
    wave.arrival = wave.at.now
    wave.at.longest_stall = 0
    wave.at.cause = r.INSERTED
    _await(machine, wave, op, wave.op)
    if op.flags & r.AWAITS_SIGNAL:
        wave.is_held = 1


def _await(machine: Machine, wave: Wave, op: Op, index: int) -> None:
    if machine.predicts:
        insert_missing(machine, wave, index)
    await_own(machine, wave, op)
    if op.flags & r.SIGNALS:
        if op.flags & r.USES_SALU:
            stall_until(wave.at, bound(wave.at.salu_free, r.VA_SSRC))
        signal(wave.at)


def _held(machine: Machine, wave: Wave) -> bool:
    """Whether a sibling has yet to signal. If none has, the wave is let go."""
    last = 0
    for index in range(wave.first_sibling, wave.first_sibling + machine.siblings):
        other = machine.waves[index].at
        if other.signals < wave.at.signals:
            return True
        is_ahead = other.signals > wave.at.signals
        last = max(last, other.signalled_before if is_ahead else other.signalled_at)
    stall_until(wave.at, bound(last + machine.barrier_latency, r.BARRIER))
    wave.is_held = 0
    return False


def _advance(machine: Machine, wave: Wave, limit: int) -> int:
    """Issue the wave's op and go to the next. Returns 1 if that ends its measurement."""
    at = wave.at
    stall_until(at, limit)
    issued_at = at.now
    issue(machine, wave, wave.op)
    if machine.predicts:
        note_issue(machine, wave, wave.op)
    measured = wave.iteration - machine.warm_iterations
    if 0 <= measured < machine.measured_iterations:
        tally = machine.tallies[wave.op]
        tally.stall += issued_at - wave.arrival
        tally.slots += at.now - issued_at
        if at.longest_stall > tally.longest_stall or not tally.cause:
            tally.longest_stall = at.longest_stall
            tally.cause = at.cause
    wave.place += 1
    has_ended = 0
    if wave.place == machine.count:
        wave.place = 0
        wave.iteration += 1
        wave.iteration_start = at.now
        at.luck = _luck(machine, wave)
        if measured + 1 == 0:
            wave.measured_from = at.now
            wave.measured_exposure = -at.exposure
        elif measured + 1 == machine.measured_iterations:
            wave.measured_until = at.now
            wave.measured_exposure += at.exposure
            has_ended = 1
        elif measured == _MOST_LEAD * machine.measured_iterations:
            at.now += _STOPPED
    _arrive(machine, wave)
    return has_ended


def _luck(machine: Machine, wave: Wave) -> int:
    """Random, but the same for the waves of a workgroup, and 0 over each pair of iterations."""
    draw = machine.random + 64 * (wave.iteration >> 1) + wave.first_sibling
    draw = draw * 48271 % 65521
    draw = draw * draw * 16807 % 65521
    luck = (2 * draw - 65520) * machine.latency_spread // 65520
    return luck if wave.iteration & 1 else -luck


def _restart(machine: Machine) -> None:
    """Put the waves back at the top of the loop, once all that they started is over."""
    now = signals = 0
    for index in range(machine.wave_count):
        at = machine.waves[index].at
        now, signals = max(now, at.now % _STOPPED), max(signals, at.signals)
    for index in range(machine.wave_count):
        wave = machine.waves[index]
        wave.place = wave.iteration = wave.is_held = 0
        wave.at.priority = wave.at.flipped = 0
        wave.at.now = wave.iteration_start = now + _SETTLING + wave.delay
        wave.at.signals = signals + wave.lag
        wave.at.exposure = 0


def step(machine: Machine, wave: Wave, index: int) -> None:
    """Issue an op for a wave that has the SIMD to itself."""
    op, at = machine.ops[index], wave.at
    _await(machine, wave, op, index)
    if op.flags & r.AWAITS_SIGNAL:
        stall_until(at, bound(at.signalled_at + machine.barrier_latency, r.BARRIER))
    stall_until(at, earliest(machine, wave, op, at.now, at.flipped))
    issue(machine, wave, index)
    if machine.predicts:
        note_issue(machine, wave, index)
