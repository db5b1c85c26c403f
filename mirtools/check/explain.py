"""Trace a difference between two events back to the first instruction that causes it."""

from collections.abc import Iterator
from typing import NamedTuple

from mirtools.check.arithmetic import Sampler
from mirtools.check.effects import LOAD
from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, quote, refuted, shorten, undecided
from mirtools.check.locations import FIRST_SLOT, FIRST_TEMPORARY, FIRST_VIRTUAL, Location
from mirtools.check.machine import Event
from mirtools.check.steps import COMPARE, COMPUTE, EFFECT, Step
from mirtools.check.translation import INACTIVE_LANES
from mirtools.check.values import UNDEFINED, Arguments, Value
from mirtools.mir import MachineInstr, Reg
from mirtools.target.registers import BANK_START

BEFORE, AFTER = 0, 1


class Origin(NamedTuple):
    """A step as it ran, and which of its results is meant."""

    step: Step
    arguments: Arguments
    instr: MachineInstr
    place: int = 0
    result: int = 0


class Difference(NamedTuple):
    """`reader`, in the new function, gets `new` as one `argument`, in place of `old`."""

    old: Value
    new: Value
    reader: Origin
    argument: int


class Explainer:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._origins: tuple[dict[Value, Origin], ...] = {}, {}
        for place, traces in execution.traces.items():
            for origins, trace in zip(self._origins, traces, strict=True):
                for step, arguments, first, instr in trace.computed:
                    for result in range(len(step.results)):
                        if first + result not in origins and first + result not in arguments:
                            origins[first + result] = Origin(step, arguments, instr, place, result)
        self._sampler = Sampler(execution.values)
        self._shapes = list(execution.values.shapes)
        self._terms = {value: key for key, value in execution.values.terms.items()}

    def unmatched(self, place: int, added: list[Event], dropped: list[Event]) -> Finding:
        """Explain the first event, other than a load, that only one function has."""
        block = self._name(place)
        new = next((event for event in added if event.effect.kind != LOAD), None)
        old = next((event for event in dropped if event.effect.kind != LOAD), None)
        if new is None:
            assert old
            return refuted(f"{block}: {quote(old.instr)} is gone")
        alike = [event for event in dropped if event.step.shape == new.step.shape]
        if not alike:
            named = (event for event in dropped if event.instr.opcode == new.instr.opcode)
            old = next((event for event in named if event.arguments == new.arguments), old)
            if old is None:
                return refuted(f"{block}: {quote(new.instr)} is new")
            return self._replaced(f"{block}: ", old.instr, new.instr)
        old = max(alike, key=lambda event: sum(map(int.__eq__, event.arguments, new.arguments)))
        reader = Origin(new.step, new.arguments, new.instr, place)
        roots = self._roots(Origin(old.step, old.arguments, old.instr), reader)
        findings = map(self._describe, roots)
        first = next(findings, refuted(f"{block}: {quote(new.instr)} differs"))
        if first.status == "refuted":
            return first
        return next((finding for finding in findings if finding.status == "refuted"), first)

    def _name(self, place: int) -> str:
        return f"bb.{self._execution.programs[AFTER].blocks[place].source.number}"

    def _replaced(self, prefix: str, old: MachineInstr, new: MachineInstr) -> Finding:
        if (old.opcode, old.operands) == (new.opcode, new.operands):
            lost = [item.is_ordered for item in old.memory_operands]
            if old.memory_operands != new.memory_operands and not any(lost):
                return undecided(f"{prefix}the memory operands of {quote(new)} have changed")
        return refuted(f"{prefix}{quote(new)} stands for {quote(old)}")

    def _roots(self, old: Origin, new: Origin) -> Iterator[Difference]:
        """The differences that do not come from equal operations on different arguments."""
        seen: set[tuple[Value, Value]] = set()
        pending = self._differing_arguments(old, new)[::-1]
        while pending:
            difference = pending.pop()
            if difference[:2] in seen:
                continue
            seen.add(difference[:2])
            causes = self._causes(difference)
            if not causes:
                yield difference
            pending += causes[::-1]

    def _differing_arguments(self, old: Origin, new: Origin) -> list[Difference]:
        orders = [old.arguments] if old.step.shape == new.step.shape else []
        if (swap := old.step.swap) and old.step.swapped_shape == new.step.shape:
            given = old.arguments
            orders.append(given[swap : 2 * swap] + given[:swap] + given[2 * swap :])
        candidates = [
            [
                Difference(was, now, new, index)
                for index, (was, now) in enumerate(zip(order, new.arguments, strict=False))
                if was != now
            ]
            for order in orders
        ]
        return min(candidates, key=len, default=[])

    def _causes(self, difference: Difference) -> list[Difference]:
        old, new = difference[:2]
        was, now = self._origins[BEFORE].get(old), self._origins[AFTER].get(new)
        # A value that both functions compute is not itself wrong: the wrong one was read.
        if old in self._origins[AFTER] and new in self._origins[BEFORE]:
            return []
        if self._is_arithmetic(difference):
            return []
        if was and now:
            kinds = [(item.step.kind, item.step.detail, item.result) for item in (was, now)]
            if kinds[0] != kinds[1] or new in self._origins[BEFORE]:
                return []
            return self._differing_arguments(was, now)
        (first_kind, first), (second_kind, second) = self._parts(old), self._parts(new)
        if first_kind != second_kind or len(first) != len(second):
            return []
        pairs = zip(first, second, strict=True)
        return [difference._replace(old=a, new=b) for a, b in pairs if a != b]

    def _is_arithmetic(self, difference: Difference) -> bool:
        """Whether different operations seem to give the same value."""
        was, now = (
            self._origins[BEFORE].get(difference.old),
            self._origins[AFTER].get(difference.new),
        )
        if was and now and was.step.shape == now.step.shape:
            # With the same operands, MODE or EXEC differs, which the samples know nothing of.
            operands = 2 * was.step.swap or 2
            if sorted(was.arguments[:operands]) == sorted(now.arguments[:operands]):
                return False
        return self._sampler.agree(difference.old, difference.new)

    def _parts(self, value: Value) -> tuple[object, list[Value]]:
        """How a value that no step computed is put together."""
        if value < 0:
            mask, new, old = self._execution.lanes.merges[~value]
            return "merge", [*mask, new, old]
        if choice := self._execution.choices.get(value):
            return choice.place, choice.incoming
        shape, arguments = self._terms.get(value, (-1, ()))
        is_plain = shape >= 0 and isinstance(self._shapes[shape], str)
        return (self._shapes[shape], list(arguments)) if is_plain else (None, [])

    def _describe(self, difference: Difference) -> Finding:
        old, new, reader, index = difference
        block = self._name(reader.place)
        was, now = self._origins[BEFORE].get(old), self._origins[AFTER].get(new)
        reason = (
            f"{block}: {quote(reader.instr)} reads another value in {self._operand(reader, index)}"
            f"\n  before: {self._source(old, BEFORE)}\n  after:  {self._source(new, AFTER)}"
        )
        merge = self._execution.lanes.merges[~old] if old < 0 else None
        if old == UNDEFINED or (merge and (merge.new, merge.old) == (new, UNDEFINED)):
            return undecided(f"{reason}\n  the original reads something undefined")
        if self._is_arithmetic(difference):
            return undecided(f"{reason}\n  they may be equal by arithmetic, which is not checked")
        if was and now and was.step.kind == now.step.kind == EFFECT and was.result == now.result:
            if was.step.shape != now.step.shape and was.arguments == now.arguments:
                status = self._replaced("", was.instr, now.instr).status
                return Finding(status, reason)
            if (was.step.shape, was.arguments) == (now.step.shape, now.arguments):
                if was.place != now.place:
                    return undecided(f"{reason}\n  it has moved to another block")
                return refuted(f"{reason}\n  it reads memory at another time")
        return refuted(reason)

    def _operand(self, reader: Origin, index: int) -> str:
        if self._shapes[reader.step.shape] == INACTIVE_LANES:
            return INACTIVE_LANES
        location = reader.step.sources[index]
        builder = self._execution.programs[AFTER].builder
        desc = builder.target.desc(reader.instr)
        for place, operand in enumerate(reader.instr.operands):
            if (
                type(operand) is Reg
                and operand.is_use
                and location in builder.place(operand).dwords
            ):
                dwords = builder.place(operand).dwords
                name = shorten(str(Reg(operand.name, subreg=operand.subreg)))
                if len(dwords) > 1:
                    name = f"dword {dwords.index(location)} of {name}"
                label = desc.operands[place].name if place < len(desc.operands) else ""
                return f"{label}, {name}" if label else name
        if location < 0:
            return "a constant or undefined operand"
        return "a half of an operand" if location >= FIRST_TEMPORARY else self._register(location)

    def _register(self, location: Location) -> str:
        if location >= FIRST_VIRTUAL:
            return "a virtual register"
        if location >= FIRST_SLOT:
            return "a spill slot"
        locations = self._execution.programs[AFTER].locations
        for name in ("$exec", "$vcc", "$scc", "$mode", "$m0"):
            if location in locations.of_physical(name).dwords:
                return name
        bank = max((start, bank) for bank, start in BANK_START.items() if start <= location // 2)
        return f"${bank[1]}{location // 2 - bank[0]}"

    def _source(self, value: Value, side: int) -> str:
        execution = self._execution
        if value == UNDEFINED:
            return "an undefined value"
        if value < 0:
            mask, new, _ = execution.lanes.merges[~value]
            lanes = f"the lanes of an EXEC that is {self._source(mask[0], side)}"
            return f"{self._source(new, side)}, written only in {lanes}"
        if choice := execution.choices.get(value):
            number = execution.programs[side].blocks[choice.place].source.number
            return f"a value that depends on the path to bb.{number}"
        for location, held in execution.inputs.items():
            if held == value:
                return f"what {self._register(location)} held on entry"
        for description, held in execution.values.constants.items():
            if held == value:
                return f"the constant {description}"
        kind, parts = self._parts(value)
        if kind in ("low half", "high half"):
            return f"the {kind} of {self._source(parts[0], side)}"
        if origin := self._origins[side].get(value):
            is_tuple = len(origin.step.results) > 1 and origin.step.kind in (
                COMPUTE,
                COMPARE,
                EFFECT,
            )
            part = f"result dword {origin.result}" if is_tuple else "the result"
            return f"{part} of {quote(origin.instr)}"
        return f"{kind}" if kind else "another value"
