"""Run a kernel with no recipe, alone or against another, and judge what was seen."""

import struct
from contextlib import suppress
from dataclasses import replace

from mirtools.execute.arrays import check_launch
from mirtools.execute.banks import BankConflict, measure
from mirtools.execute.faults import Fault, Inconclusive, OverBudget, Place, WildAccess
from mirtools.execute.filling import ARGUMENT, COUNT, DOUBLE, FLOAT, Filling, Roles, pointer_dwords
from mirtools.execute.launch import Triple
from mirtools.execute.outcome import Coverage, Difference, Inputs, Outcome
from mirtools.execute.program import Program, kernel_names
from mirtools.execute.search import FIRST_FILLINGS, Goals, Run, RunOptions, Search
from mirtools.execute.stores import Mismatch, first_mismatch, has_variety
from mirtools.execute.workgroup import EARLY, LATE, Findings, Timing
from mirtools.mir import MirError, Position
from mirtools.target.assembly import Code

_QUICK_STEPS = 12_000


def run_codes(
    first: Code,
    second: Code | None = None,
    *,
    kernel: str | None = None,
    options: RunOptions = RunOptions(),  # noqa: B008 (it is frozen)
) -> list[Outcome]:
    """An outcome for the kernel that is named, or else for each kernel of `first`."""
    names = [kernel] if kernel else kernel_names(first)
    return [Trial(first, name, options).judge(second) for name in names]


def find_bank_conflicts(code: Code, kernel: str, lds_bytes: int = 0) -> list[BankConflict]:
    """The conflicts that a short run of one wave shows; none in code that cannot be run."""
    options = RunOptions(_QUICK_STEPS, lds_bytes=lds_bytes or None, only_first_wave=True)
    try:
        search = Search(Program(code, kernel), {}, options)
    except MirError:
        return []
    with suppress(MirError):
        next((run for run in search.runs() if not search.missing), None)
    measured = (measure(search.samples[at], code.target) for at in sorted(search.samples))
    return [conflict for conflict in measured if conflict.ways > 1]


class _Subject:
    """A program, and what the runs that count have shown of it."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.findings = Findings()
        self.reached: set[int] = set()

    def note(self, run: Run) -> None:
        self.reached |= run.reached
        self.findings.open_barriers |= run.findings.open_barriers
        for fault in run.findings.faults.values():
            self.findings.add(fault)
        self.findings.samples = run.findings.samples | self.findings.samples

    def coverage(self) -> Coverage:
        goals = Goals(self.program)
        counts = [
            (len(self.reached.intersection(each)), len(each))
            for each in (goals.all, goals.matrix, goals.loops)
        ]
        lines = [self.program.place(at).line for at in sorted(goals.loops - self.reached)]
        return Coverage(counts[0], counts[1], counts[2], lines)

    def bank_conflicts(self) -> list[BankConflict]:
        samples = self.findings.samples
        return [measure(samples[at], self.program.target) for at in sorted(samples)]


class Trial:
    """A kernel's fillings and results, against which any number of others can be judged."""

    def __init__(self, code: Code, kernel: str | None, options: RunOptions) -> None:
        self.options = options
        self.roles: Roles = {}
        self.subject = _Subject(Program(code, kernel))
        self.pairs: list[tuple[Run, Run]] = []  # early and late, on each filling
        self.doubt = ""
        self.notes: list[str] = []
        program = self.subject.program
        check_launch(
            program, options.workgroup or program.launch.workgroups[0], options.lds_bytes or 0
        )
        if options.workgroup is None and len(program.launch.workgroups) > 1:
            self.options = replace(options, workgroup=self._guess_workgroup())
        self._extend(self.subject)

    def _guess_workgroup(self) -> Triple:
        """The first shape in which the kernel stays inside its LDS and scratch."""
        program = self.subject.program

        def fits(shape: Triple) -> bool:
            search = Search(program, self.roles, replace(self.options, workgroup=shape))
            with suppress(Inconclusive):
                search.probe(FIRST_FILLINGS[0])
            stop = search.setback.group.stopped_by if isinstance(search.setback, Run) else None
            return stop is None or isinstance(stop, WildAccess)

        shapes = program.launch.workgroups
        x, y, z = next(filter(fits, shapes), shapes[0])
        self.notes.append(f"the file leaves the workgroup open, so it is --workgroup={x},{y},{z}")
        return x, y, z

    def _extend(self, subject: _Subject) -> None:
        """Add the fillings that a search of this subject finds."""
        search = Search(subject.program, self.roles, self.options)
        search.covered |= subject.reached
        try:
            found = [(run, self._effective_roles()) for run in search.runs()]
            earlier = [early.filling for early, _ in self.pairs]
            self.pairs = [self._pair(self.subject, filling) for filling in earlier]
            for run, roles in found:
                is_current = subject is self.subject and roles == self._effective_roles()
                self._add(self._pair(self.subject, run.filling, run if is_current else None))
        except Inconclusive as error:
            self.doubt = _doubt(error)
        if not self.pairs:
            subject.findings.samples = search.samples
        if not self.pairs and (fatal := search.unavoidable_fault()):
            subject.note(fatal)
        if not self.pairs and not self.doubt:
            self.doubt = _doubt(search.setback)
        is_blind = not any(has_variety(early.buffers) for early, _ in self.pairs)
        if is_blind and search.goals.matrix & search.covered and not self.doubt:
            self.doubt = "every filling stored one value throughout, which may hide the products"

    def _effective_roles(self) -> Roles:
        """Those that change a filling. A count is what an argument is anyway."""
        return {source: role for source, role in self.roles.items() if role != {COUNT}}

    def _run(self, subject: _Subject, filling: Filling, timing: Timing) -> Run:
        run = Run(subject.program, self.roles, filling, timing, self.options)
        try:
            run.group.run()
        finally:
            subject.note(run)
        return run

    def _pair(
        self, subject: _Subject, filling: Filling, early: Run | None = None
    ) -> tuple[Run, Run]:
        early = early or self._run(subject, filling, EARLY)
        subject.note(early)
        return early, self._run(subject, filling, LATE)

    def _add(self, pair: tuple[Run, Run]) -> None:
        """Only the first filling is plain enough that any kernel should be defined on it."""
        fault = _unstable(self.subject, *pair)
        if fault and self.pairs:
            where = f"{fault.path}:{fault.place.line}"
            self.subject.reached = {at for early, _ in self.pairs for at in early.reached}
            self.notes.append(f"not compared {self._inputs(pair[0])}: at {where}, {fault.message}")
            return
        if fault:
            self.subject.findings.add(fault)
        self.pairs.append(pair)

    def judge(self, other: Code | None = None) -> Outcome:
        program = self.subject.program
        outcome, subjects = Outcome(program.name), [self.subject]
        if other is not None:
            subjects.append(_Subject(_counterpart(program, other)))
            self._compare(subjects[1], outcome)
            has_unreached_loops = subjects[1].coverage().unreached_loops
            if has_unreached_loops and not (outcome.difference or outcome.doubt or self.doubt):
                self._extend(subjects[1])
                self._compare(subjects[1], outcome)
        outcome.notes = list(self.notes)
        outcome.inputs = [self._inputs(early) for early, _ in self.pairs]
        outcome.stored_bytes = sum(early.stored_bytes for early, _ in self.pairs)
        outcome.doubt = self.doubt or outcome.doubt
        for subject in subjects:
            outcome.faults += sorted(subject.findings.faults.values(), key=lambda each: each.place)
            outcome.coverage.append(subject.coverage())
            outcome.open_barriers.append(sorted(subject.findings.open_barriers))
            outcome.bank_conflicts.append(subject.bank_conflicts())
            for line in outcome.coverage[-1].unreached_loops[:1]:
                where = f"{subject.program.path}:{line}"
                outcome.doubt = outcome.doubt or f"no filling reached the loop at {where}"
        if self.options.lds_bytes is None and any(
            "outside LDS" in f.message for f in outcome.faults
        ):
            outcome.notes.append("if the launch adds LDS, give its size with --lds-bytes")
        return outcome

    def _compare(self, subject: _Subject, outcome: Outcome) -> None:
        for pair in self.pairs:
            try:
                theirs = self._pair(subject, pair[0].filling)
            except Inconclusive as error:
                outcome.doubt = _doubt(error)
                return
            # With a race, what a late run stores is arbitrary.
            is_racy = self.subject.findings.faults or subject.findings.faults
            for a, b in list(zip(pair, theirs, strict=True))[: 1 if is_racy else 2]:
                if a.group.stopped_by or b.group.stopped_by:
                    continue
                if mismatch := first_mismatch(a.buffers, b.buffers, has_same_order=True):
                    outcome.difference, outcome.is_equal = self._difference(a, mismatch), False
                    return
                outcome.is_equal = True

    def _inputs(self, run: Run) -> Inputs:
        values: dict[int, int | float] = {}
        for index, (_, kind, offset, size) in enumerate(self.subject.program.launch.arguments):
            role = self.roles.get((ARGUMENT, (offset + size - 1) // 4), frozenset())
            code = {4: "f" * (FLOAT in role), 8: "d" * (DOUBLE in role)}.get(size)
            data = run.arguments[offset : offset + size]
            if kind == "by_value" and size <= 8:
                number = int.from_bytes(data, "little", signed=True)
                values[index] = struct.unpack(code, data)[0] if code else number
        return Inputs(run.filling.ids, values)

    def _difference(self, run: Run, mismatch: Mismatch) -> Difference:
        launch = self.subject.program.launch
        starts = pointer_dwords(launch, self.roles)[mismatch.buffer :][:1]
        holders = (
            index
            for index, each in enumerate(launch.arguments)
            if starts and each.offset <= 4 * starts[0] < each.offset + each.size
        )
        a, b = (store.line if store else None for store in mismatch.stores)
        inputs, argument = self._inputs(run), next(holders, None)
        return Difference(
            inputs, argument, mismatch.offset, mismatch.values, (a, b), mismatch.differing_bytes
        )


def _counterpart(program: Program, other: Code) -> Program:
    """The kernel of the same name, or the only one."""
    theirs = Program(other, program.name if len(kernel_names(other)) > 1 else None)
    layouts = [[each[1:] for each in one.launch.arguments] for one in (program, theirs)]
    if layouts[0] != layouts[1]:
        message = f"@{theirs.name} has other arguments than in {program.path}"
        raise MirError(message, Position(theirs.path), "both files must hold the same kernel")
    return theirs


def _unstable(subject: _Subject, early: Run, late: Run) -> Fault | None:
    if subject.findings.faults or early.group.has_atomics:
        return None
    mismatch = first_mismatch(early.buffers, late.buffers, has_same_order=False)
    if mismatch is None:
        return None
    program = subject.program
    store = mismatch.stores[0] or mismatch.stores[1]
    assert store
    place = next(Place.of(instr) for _, instr in program.instructions if instr.line == store.line)
    message = "what this stores depends on timing, or on a register or LDS that was never written"
    return Fault("unstable", message, program.path, place)


def _doubt(setback: Inconclusive | Run | None) -> str:
    if isinstance(setback, Inconclusive):
        where = f"{setback.position.path}:{setback.position.line}: " if setback.position else ""
        advice = "; make it shorter with --arg, or raise --max-steps"
        return where + setback.message + advice * isinstance(setback, OverBudget)
    if setback is None:
        return "no filling led to a store"
    fault = list(setback.findings.faults.values())[-1]
    return f"{fault.path}:{fault.place.line}: with made-up arguments, {fault.message}"
