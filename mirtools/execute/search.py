"""Find fillings that lead into every loop of a kernel, and on to a store."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.execute.banks import Sample
from mirtools.execute.faults import OverBudget, WildAccess
from mirtools.execute.filling import (
    BUFFER,
    POINTER,
    WORKGROUP,
    Filling,
    MadeUpBuffer,
    Roles,
    Source,
    made_up_arguments,
    pointer_dwords,
)
from mirtools.execute.launch import Dispatch, Triple
from mirtools.execute.memory import MOST_BUFFERS, GlobalMemory
from mirtools.execute.program import Program
from mirtools.execute.roles import LEAST_SIZE, Learned, Tracer, sources_of
from mirtools.execute.workgroup import EARLY, Findings, Limits, Timing, Workgroup

# The first has sizes that fill any tile; the second ragged ones, and strides that differ.
FIRST_FILLINGS = (
    Filling(256),
    Filling(208, spread=16, is_positive=True, chosen={(WORKGROUP, 0): 1}),
)
_MOST_TRIES, _MOST_IDLE_TRIES, _MOST_FILLINGS = 120, 10, 8
_ENOUGH_TRIPS = 4  # for a ring of buffers to come round
_SCOUT_STEPS = 20_000


@dataclass(frozen=True)
class RunOptions(Limits):
    """`arguments` gives the bytes of some, by index. No `lds_bytes` allows what is not stated."""

    lds_bytes: int | None = None
    workgroup: Triple | None = None
    arguments: dict[int, bytes] = field(default_factory=dict)
    seed: int = 0
    only_first_wave: bool = False


class Run:
    """One workgroup on a filling."""

    def __init__(
        self, program: Program, roles: Roles, filling: Filling, timing: Timing, options: RunOptions
    ) -> None:
        launch = program.launch
        self.filling = filling
        self.arguments = made_up_arguments(launch, roles, filling)
        for index, given in options.arguments.items():
            offset = launch.arguments[index].offset
            self.arguments[offset : offset + len(given)] = given
        has_tables = any(POINTER in role for (kind, _), role in roles.items() if kind == BUFFER)
        self.buffers = [
            MadeUpBuffer(number, roles.get((BUFFER, number), frozenset()), filling, options.seed)
            for number in range(MOST_BUFFERS if has_tables else len(pointer_dwords(launch, roles)))
        ]
        x, y, z = filling.ids
        shape = options.workgroup or launch.workgroups[0]
        dispatch = Dispatch((x + 4, y + 1, z + 1), shape, _lds_bytes(program, options))
        runtime = launch.runtime_memory(bytes(self.arguments), dispatch, program.image)
        memory = GlobalMemory([runtime, *self.buffers])
        self.findings = Findings()
        group = Workgroup(program, memory, dispatch, filling.ids, timing, options, self.findings)
        self.group = group
        group.waves = group.waves[:1] if options.only_first_wave else group.waves
        for buffer in self.buffers:
            buffer.writer = lambda: (group.running.number, group.running.op.instr.line)

    @property
    def stored_bytes(self) -> int:
        return sum(buffer.stored_bytes for buffer in self.buffers)

    @cached_property
    def reached(self) -> set[int]:
        """The positions that ran, and ~position for those that ran often in each wave."""
        counts, often = self.group.counts, _ENOUGH_TRIPS * len(self.group.waves)
        once = {position for position, count in enumerate(counts) if count}
        return once | {~position for position in once if counts[position] >= often}


def _lds_bytes(program: Program, options: RunOptions) -> int:
    static = program.launch.static_lds_bytes
    is_dynamic = any(each.kind == "dynamic_shared_pointer" for each in program.launch.arguments)
    if options.lds_bytes is None and (is_dynamic or not static):
        return program.target.hardware.lds_bytes
    return static + (options.lds_bytes or 0)


class Goals:
    """What runs of a kernel should reach, as positions."""

    def __init__(self, program: Program) -> None:
        function = program.functions[program.name]
        start = program.entries[program.name]
        self.all = range(start, start + sum(len(block.instructions) for block in function.blocks))
        descs = {at: program.target.desc(program.instructions[at][1]) for at in self.all}
        self.matrix = {at for at, desc in descs.items() if desc.is_matrix}
        starts = {
            block.number: program.starts[function.name, block.number] for block in function.blocks
        }
        loops = Analyses(function, program.target).loops
        self.loops = {starts[loop.header] for loop in loops}
        self.repeats: dict[int, int] = {}  # for a branch in a loop: the goal of enough trips
        # For the branch that ends each block: where the blocks that may follow it start.
        self.successors: dict[int, list[int]] = {}
        self.following: dict[int, list[int]] = {}
        self.inside: dict[int, range] = {}
        for block in function.blocks:
            first = starts[block.number]
            positions = range(first, first + len(block.instructions))
            self.following[first] = [starts[each.number] for each in block.successors or ()]
            self.inside[first] = positions
            if loop := loops.innermost(block.number):
                self.repeats.update(dict.fromkeys(positions[-2:], ~starts[loop.header]))
            self.successors.update(dict.fromkeys(positions[-2:], self.following[first]))

    def behind(self, branch: int, reached: set[int]) -> set[int]:
        """The code not yet reached that a branch leads to."""
        found: set[int] = set()
        waiting = list(self.successors.get(branch, ()))
        while waiting:
            first = waiting.pop()
            if first not in reached and first not in found:
                found.update(self.inside[first], [first])
                waiting += self.following[first]
        return found | {self.repeats.get(branch, branch)} - reached


class _Probe(NamedTuple):
    filling: Filling
    branches: dict[int, int]  # what each depends on
    others: list[Source]  # what kept it from storing, or led it astray


class Search:
    """Changes what the branches in front of unreached code depend on."""

    def __init__(self, program: Program, roles: Roles, options: RunOptions) -> None:
        self.program = program
        self.roles = roles
        self.options = options
        self.goals = Goals(program)
        self.covered: set[int] = set()  # by the runs that are worth judging
        self.setback: Run | OverBudget | None = None  # the first run that was not
        self.samples: dict[int, list[Sample]] = {}  # of LDS accesses, from any run
        self._seen: set[int] = set()
        self._probes: list[_Probe] = []
        self._random = random.Random(options.seed)
        self._steps = 0

    @property
    def missing(self) -> set[int]:
        return (self.goals.loops | self.goals.matrix) - self.covered

    def runs(self) -> Iterator[Run]:
        """Early runs that store or fault, each of which reaches something new."""
        kept = idle = 0
        for attempt in range(_MOST_TRIES):
            is_first = attempt < len(FIRST_FILLINGS)
            filling = FIRST_FILLINGS[attempt] if is_first else self._next_filling()
            if filling is None or self._steps > self.options.max_steps // (
                3 if self.covered else 1
            ):
                return
            run = self.probe(filling) if is_first or self._is_promising(filling) else None
            if run and (is_first or not run.reached <= self.covered):
                self.covered |= run.reached
                kept += 1
                yield run
            idle += bool(self.covered and not self.missing and not is_first)
            if idle == _MOST_IDLE_TRIES or (kept >= _MOST_FILLINGS and not self.missing):
                return

    def _is_promising(self, filling: Filling) -> bool:
        """Whether one wave alone, which costs far less, gets anywhere new."""
        if not self.covered:
            return True
        run = Run(
            self.program, self.roles, filling, EARLY, replace(self.options, max_steps=_SCOUT_STEPS)
        )
        run.group.waves = [self._random.choice(run.group.waves)]
        with suppress(OverBudget):
            run.group.run()
        self._steps += run.group.steps
        return not run.reached <= self._seen or bool(
            run.stored_bytes and run.reached - self.covered
        )

    def probe(self, filling: Filling) -> Run | None:
        while True:
            run = Run(self.program, self.roles, filling, EARLY, self.options)
            tracer = Tracer(self.program.launch, self.roles, filling)
            others = []
            try:
                run.group.run(tracer)
                if isinstance(run.group.stopped_by, WildAccess):
                    others = tracer.explain_wild_access(run.group.running)
                elif run.group.stopped_by and run.group.stopped_by.is_about_address:
                    others = tracer.explain_bad_offset(run.group.running)
            except Learned as learned:
                smaller = {
                    each: max(filling.value(each) // 64 * 16, LEAST_SIZE)
                    for each in learned.too_large
                }
                filling = filling.choosing(smaller)
                continue
            except OverBudget as error:
                self.setback = self.setback or error
                self._note(run, tracer, [])
                return None
            finally:
                self._steps += run.group.steps
            if not tracer.has_learned:
                break
        self._note(run, tracer, others or sources_of(0 if run.stored_bytes else tracer.stores))
        if run.group.stopped_by:
            self.setback = self.setback or run
            return run if self._is_certain(run, others) else None
        return run if run.stored_bytes or run.findings.faults else None

    def unavoidable_fault(self) -> Run | None:
        """Where no filling worked: a run that left its LDS or scratch."""
        run = self.setback if isinstance(self.setback, Run) else None
        stop = run and run.group.stopped_by
        return run if stop and not isinstance(stop, WildAccess) and stop.kind != "trap" else None

    def _is_certain(self, run: Run, causes: list[Source]) -> bool:
        """Whether the fault that ended a run is the kernel's, rather than the filling's."""
        fatal = run.group.stopped_by
        assert fatal
        if not isinstance(fatal, WildAccess):
            return fatal.kind != "trap" and not causes
        again = Run(self.program, self.roles, run.filling, Timing(False, 3), self.options)
        again.group.run()
        return getattr(again.group.stopped_by, "address", None) != fatal.address

    def _note(self, run: Run, tracer: Tracer, others: list[Source]) -> None:
        if others or not run.reached <= self._seen:
            self._probes.append(_Probe(run.filling, tracer.branches, others))
        self._seen |= run.reached
        self.samples = run.findings.samples | self.samples

    def _next_filling(self) -> Filling | None:
        choices: list[tuple[Filling, list[Source]]] = []
        weights = []
        for filling, branches, others in self._probes:
            for branch, depends in branches.items():
                reached = self._seen if self.covered or self.missing - self._seen else set()
                if depends and (behind := self.goals.behind(branch, reached)):
                    choices.append((filling, sources_of(depends)))
                    weights.append(20 if behind & self.missing else 10 if min(behind) < 0 else 1)
            if others and (self.missing or not self.covered):
                choices.append((filling, others))
                weights.append(20)
        if not choices:
            return None
        filling, sources = self._random.choices(choices, weights)[0]
        changed = self._random.sample(sources, self._random.randint(1, min(len(sources), 3)))
        return filling.choosing({each: self._other_value(filling, each) for each in changed})

    def _other_value(self, filling: Filling, source: Source) -> int:
        now = filling.value(source)
        if source[0] == WORKGROUP:
            values = [0, 1, 2, 3, 5]
        else:
            values = [0, 1, 3, 16, 64, now // 2, now + 16, 2 * now, 3 * now, 4 * now, 1024, 2048]
        return self._random.choice([value for value in values if value != now])
