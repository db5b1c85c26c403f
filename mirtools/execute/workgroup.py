"""Run the waves of one workgroup, each as far as it can go, in turn."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from math import prod
from typing import Final, Literal, NamedTuple

import numpy as np

from mirtools.execute.banks import Sample
from mirtools.execute.faults import Fatal, Fault, Inconclusive, NotModelled, OverBudget, Place
from mirtools.execute.launch import Dispatch, Triple
from mirtools.execute.memory import Bytes, GlobalMemory
from mirtools.execute.numbers import Array
from mirtools.execute.program import Program
from mirtools.execute.races import LdsUse, Races
from mirtools.execute.wave import LDS, Op, Wave
from mirtools.mir import MachineInstr, Position

SgprScale = Literal["all-bytes", "low-byte"]
Watcher = Callable[[Wave, Op, int], None]  # told of each instruction after it ran, and its position

_TURN = 2048  # instructions, after which a wave that polls lets the others run
_SAMPLES = 8  # executions of an LDS instruction in which its conflicts are measured
_MOST_FAULTS = 50


class Timing(NamedTuple):
    """Accesses finish at issue or as late as waits allow. The late run takes waves in reverse."""

    is_late: bool
    seed: int  # of the bits that registers, LDS and scratch start with


EARLY: Final = Timing(False, 1)
LATE: Final = Timing(True, 2)


@dataclass(frozen=True)
class Limits:
    max_steps: int = 1_000_000  # instructions, of all waves of a workgroup
    sgpr_scale: SgprScale = "all-bytes"


@dataclass
class Findings:
    """What runs of one program have shown so far."""

    faults: dict[tuple[object, ...], Fault] = field(default_factory=dict)
    samples: dict[int, list[Sample]] = field(default_factory=dict)  # by position
    open_barriers: set[int] = field(default_factory=set)  # lines, reached with LDS in flight

    def add(self, fault: Fault) -> None:
        places = sorted([fault.place, fault.other or fault.place])
        if len(self.faults) < _MOST_FAULTS or fault.other is None:
            self.faults.setdefault((fault.kind, *places), fault)


@cache
def _random_dwords() -> Array:
    return np.random.default_rng(0).integers(0, 1 << 32, 1 << 18, np.uint32)


def _noise(seed: int, dwords: int) -> Array:
    start, pool = seed * 40503 % (1 << 17), _random_dwords()
    return (
        pool[start : start + dwords].copy() if dwords < 1 << 17 else np.resize(pool[start:], dwords)
    )


class Workgroup:
    running: Wave

    def __init__(
        self,
        program: Program,
        memory: GlobalMemory,
        dispatch: Dispatch,
        ids: Triple,
        timing: Timing,
        options: Limits,
        findings: Findings,
    ) -> None:
        self.program = program
        self.memory = memory
        self.timing = timing
        self.options = options
        self.findings = findings
        self.has_split_counters = program.target.hardware.has_split_counters
        self.has_atomics = False
        self.stopped_by: Fatal | None = None
        self.steps = 0
        self._misusing: set[MachineInstr] = set()  # those that met a load in flight
        self.counts = [0] * len(program.instructions)  # how often each has run
        size = dispatch.lds_bytes
        self.lds = Bytes("LDS", _noise(timing.seed, size // 4 + 1).view(np.uint8)[:size])
        self.races = Races(size, self._report_race) if timing.is_late else None
        launch, lanes = program.launch, program.target.wave_size
        runtime = memory.regions[0]
        assert isinstance(runtime, Bytes)
        self.waves: list[Wave] = []
        for number in range(-(-prod(dispatch.workgroup) // lanes)):
            registers = launch.slots * lanes
            noise = _noise(timing.seed * 64 + number, registers + launch.scratch_bytes * lanes // 4)
            scratch = noise[registers:].view(np.uint8)
            wave = Wave(self, number, noise[:registers].reshape(-1, lanes), scratch)
            launch.start(wave, runtime, ids, dispatch.workgroup)
            wave.position = program.entries[program.name]
            self.waves.append(wave)

    def run(self, watcher: Watcher | None = None) -> None:
        """A fault goes to the findings. Raises Inconclusive."""
        try:
            with np.errstate(all="ignore"):
                self._take_turns(watcher)
        except Fatal as fatal:
            self.stopped_by = fatal
            self._report(fatal.kind, f"wave {self.running.number}: {fatal.message}", self.place)
        except NotModelled as gap:
            what = str(gap) or f"the instruction {self.place.text.split()[0]}"
            raise Inconclusive(f"{what} is not modelled", self._position()) from None
        if self.races:
            self.races.examine(max(wave.signals for wave in self.waves) + 1)

    @property
    def place(self) -> Place:
        return self.program.place(self._at)

    def _position(self) -> Position:
        line, text = self.place
        return Position(self.program.path, line, 1, text)

    def _take_turns(self, watcher: Watcher | None) -> None:
        live = self.waves[::-1] if self.timing.is_late else self.waves
        states: set[int] = set()
        while live:
            turns = [self._turn(wave, watcher) for wave in live]
            self.steps += sum(turns)
            live = [wave for wave in live if not wave.has_ended]
            if live and self.steps > self.options.max_steps:
                message = f"the workgroup has not ended after {self.options.max_steps} instructions"
                raise OverBudget(message, self._position())
            if live and self.races:
                self.races.examine(min(wave.passed for wave in live))
            if live and (max(turns) == _TURN or max(turns) == 1):
                self._check_progress(live, states)

    def _check_progress(self, live: list[Wave], states: set[int]) -> None:
        """A workgroup that is where it was before, in every bit, will never end."""
        each = [(w.position, w.signals, w.passed, *w.s, zlib.crc32(w.v.data)) for w in live]
        state = hash((*each, zlib.crc32(self.lds.data.data)))
        if state not in states:
            states.add(state)
            return
        self.running, self._at = live[0], live[0].position
        if any("global" in wave.named for wave in live):
            raise Inconclusive("the workgroup waits for another to write", self._position())
        raise Fatal("deadlock", "it waits here for ever, and no other wave can go on")

    def _turn(self, wave: Wave, watcher: Watcher | None) -> int:
        self.running = wave
        wave.named.clear()
        counts = self.counts
        position = steps = 0
        try:
            while steps < _TURN:
                steps += 1
                position = wave.position
                op = wave.op = wave.ops.get(position) or self._decode(wave)
                wave.position = position + 1
                counts[position] += 1
                if op.touches & wave.loading and op.instr not in self._misusing:
                    self._report_loads(wave, op)
                stops = op.run(wave)
                if watcher:
                    watcher(wave, op, position)
                if stops:
                    break
        finally:
            self._at = position
        return steps

    def _decode(self, wave: Wave) -> Op:
        if wave.position >= len(self.program.instructions):
            raise Fatal("out-of-bounds", "it runs off the end of the code")
        return self.program.decode(wave.position, wave.mode)

    def arrive(self, wave: Wave) -> None:
        """At a barrier."""
        wave.signals += 1
        if any(access.use and len(access.use.addresses) for access in wave.queues[LDS]):
            self.findings.open_barriers.add(wave.op.instr.line)

    def use_lds(
        self,
        wave: Wave,
        kind: str,
        addresses: Array,
        size: int,
        data: Array | None = None,
        is_copy: bool = False,
    ) -> LdsUse:
        """Check and record the running instruction's access."""
        self.lds.check(addresses, size)
        wave.named["lds"] = addresses
        use = LdsUse(wave.number, wave.op.instr, kind, addresses, size, data, wave.passed)
        if self.races:
            queues = wave.queues.values()
            self.races.add(use, is_copy, lambda: [p.use for q in queues for p in q if p.use])
        elif wave.exec and "DS" in wave.op.instr.opcode[:2]:
            samples = self.findings.samples.setdefault(wave.position - 1, [])
            if len(samples) < _SAMPLES:
                samples.append(Sample(use, wave.enabled))
        return use

    def _report(self, kind: str, message: str, place: Place, other: Place | None = None) -> None:
        self.findings.add(Fault(kind, message, self.program.path, place, other))

    def _report_loads(self, wave: Wave, op: Op) -> None:
        for access, slots in wave.loads_in_the_way(op)[-1:]:
            self._misusing.add(op.instr)
            load = Place.of(access.op.instr)
            verb = "read" if slots & op.reads else "written"
            message = f"is {verb} while the load of line {load.line} is in flight"
            name = self.program.spell(slots & op.reads or slots)
            self._report("load-in-flight", f"{name} {message}", Place.of(op.instr), load)

    def _report_race(self, use: LdsUse, other: LdsUse, byte: int) -> None:
        first, second = sorted((use, other), key=lambda each: (each.first_epoch, each.instr.line))
        if use.wave == other.wave:
            first, second, why = other, use, "no wait separates them"
        elif first.first_epoch < second.first_epoch:
            why = "that is still in flight at the barrier"
        else:
            why = "no barrier separates them"
        place, earlier = Place.of(second.instr), Place.of(first.instr)
        message = (
            f"wave {second.wave}'s {second.kind} of LDS byte {byte} races with wave {first.wave}'s "
            f"{first.kind} at line {earlier.line}: {why}"
        )
        self._report("lds-race", message, place, earlier)
