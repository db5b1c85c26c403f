"""Run the steps of a block on symbolic values."""

from typing import NamedTuple

from mirtools.check import steps as kinds
from mirtools.check.effects import LOAD, Effect, must_precede
from mirtools.check.lanes import Lanes, Mask
from mirtools.check.locations import Location
from mirtools.check.program import Stretch
from mirtools.check.steps import COMPARE, COMPUTE, DISCARD, MOVE, Step
from mirtools.check.values import UNDEFINED, Arguments, Value
from mirtools.mir import MachineInstr

State = dict[Location, Value]


class Event(NamedTuple):
    """An effect as it happened. Two are the same event if they have the same `identity`."""

    identity: Value
    effect: Effect
    step: Step
    arguments: Arguments
    instr: MachineInstr


class Trace:
    """One run of a block: its events, and each step with its arguments and first result."""

    def __init__(self, place: int) -> None:
        self.place = place
        self.events: list[Event] = []
        self.computed: list[tuple[Step, Arguments, Value, MachineInstr]] = []
        self.moved: list[tuple[Arguments, MachineInstr]] = []
        # For a shape and arguments: how often they had a new identity, and the last such event.
        self.repeats: dict[tuple[int, Arguments], tuple[int, int]] = {}


class Machine:
    def __init__(
        self, lanes: Lanes, mask: tuple[Location, ...], changes_lanes: bool, copies_sink: bool
    ) -> None:
        self.lanes, self.values = lanes, lanes.values
        self._mask, self._changes_lanes, self._copies_sink = mask, changes_lanes, copies_sink

    def run(self, stretch: Stretch, state: State, trace: Trace) -> None:
        values, terms, record = self.values, self.values.terms, trace.computed.append
        is_masked, mask = self._changes_lanes, self.lanes.entry
        for step, instr in zip(stretch.steps, stretch.instrs, strict=True):
            arguments, kind, results = step.read(state), step.kind, step.results
            if is_masked:
                mask = tuple(map(state.__getitem__, self._mask))
                arguments = self._views(step, arguments, mask)
            if kind in (COMPUTE, COMPARE):
                key = _commuted(step, arguments) if step.swap else (step.shape, arguments)
                value = terms.get(key)
                if value is None:
                    value = terms[key] = values.count
                    values.count += len(results) or 1
                    if is_masked and kind == COMPARE:
                        self._bound_by(mask, value, len(results))
                record((step, arguments, value, instr))
                new: Arguments | range = range(value, value + len(results))
            elif kind in (MOVE, DISCARD):
                new = arguments
                trace.moved.append((arguments, instr))
            else:
                value = self._evaluate(step, arguments, instr, trace)
                record((step, arguments, value, instr))
                new = range(value, value + len(results))
            if is_masked and not step.inactive & kinds.FORGETS_INACTIVE:
                self._write(step, new, mask, state)
            elif len(results) == 1:
                state[results[0]] = new[0]
            else:
                state.update(zip(results, new, strict=False))

    def _views(self, step: Step, contents: Arguments, mask: Mask) -> Arguments:
        if step.inactive & kinds.READS_INACTIVE or (
            mask == self.lanes.entry and min(contents) >= 0
        ):
            return contents
        view = self.lanes.view
        pairs = zip(step.sources, contents, strict=True)
        return tuple([view(content, mask) if source & 1 else content for source, content in pairs])

    def _write(self, step: Step, new: Arguments | range, mask: Mask, state: State) -> None:
        if step.inactive & kinds.WRITES_INACTIVE:
            mask = self.lanes.every
        spoils = step.inactive & kinds.SPOILS_INACTIVE != 0
        is_full = mask == self.lanes.entry
        for result, value in zip(step.results, new, strict=False):
            old = state.get(result, UNDEFINED)
            is_merged = result & 1 and (old < 0 or not is_full)
            state[result] = self.lanes.write(mask, value, old, spoils) if is_merged else value

    def _bound_by(self, mask: Mask, first: Value, count: int) -> None:
        """A comparison gives 0 in every inactive lane."""
        if count % len(mask) == 0:
            for offset in range(count):
                self.values.supersets[first + offset] = self.values.bounds(mask[offset % len(mask)])

    def _evaluate(
        self, step: Step, arguments: Arguments, instr: MachineInstr, trace: Trace
    ) -> Value:
        if step.effect:
            return self._happen(step, step.effect, arguments, instr, trace)
        return self.apply(step, arguments)

    def apply(self, step: Step, arguments: Arguments) -> Value:
        """The first result of a step that has no effect. `run` has the commonest case inline."""
        values = self.values
        if step.kind == kinds.PERMUTE and (packed := values.permute(*arguments[:3])) is not None:
            return packed
        if step.kind in (COMPUTE, COMPARE, kinds.PERMUTE, kinds.SELECT, kinds.SHIFT_RIGHT):
            key = _commuted(step, arguments) if step.swap else (step.shape, arguments)
            if key not in values.terms:
                values.terms[key] = values.count
                values.count += len(step.results) or 1
            if step.kind == kinds.SELECT:
                values.selections[values.terms[key]] = arguments
            elif step.kind == kinds.SHIFT_RIGHT and values.number(arguments[0]) == 16:
                values.high_halves[values.terms[key]] = arguments[1]
            return values.terms[key]
        if type(step.detail) is tuple:
            return values.add(step.detail, arguments)
        if step.kind == kinds.BITWISE:
            return values.bitwise(str(step.detail), *arguments)
        if step.kind == kinds.CALLERS_LANES:
            return self.lanes.beyond_entry(arguments[0])
        if step.kind == kinds.JOIN_HALVES:
            return values.join_halves(*arguments)
        low, high = values.halves(arguments[0])
        if step.kind == kinds.HALF:
            return high if step.detail else low
        return values.join_halves(*((low, arguments[1]) if step.detail else (arguments[1], high)))

    def _happen(
        self, step: Step, effect: Effect, arguments: Arguments, instr: MachineInstr, trace: Trace
    ) -> Value:
        """An event is named by its block, its operation and how many like it came before.

        That makes its results equal on both sides, which is right once the order of the events
        has been checked. A load that repeats one with no store between them is the same event.
        """
        events, values = trace.events, self.values
        count, last = trace.repeats.get((step.shape, arguments), (0, 0))
        is_repeat = count > 0 and effect.kind == LOAD
        if is_repeat and not any(self._separates(e.effect, effect) for e in events[last:]):
            identity = events[last].identity
        else:
            count += 1
            key = step.shape, (*arguments, trace.place, count)
            identity = values.terms.setdefault(key, values.count)
            if identity == values.count:
                values.count += len(step.results) or 1
        trace.repeats[step.shape, arguments] = count, len(events)
        events.append(Event(identity, effect, step, arguments, instr))
        return identity

    def _separates(self, between: Effect, load: Effect) -> bool:
        return must_precede(between, load, self._copies_sink)


def _commuted(step: Step, arguments: Arguments) -> tuple[int, Arguments]:
    """The lesser of the two ways to write a symmetric operation."""
    first, second = arguments[: step.swap], arguments[step.swap : 2 * step.swap]
    if (second, step.swapped_shape) < (first, step.shape):
        return step.swapped_shape, second + first + arguments[2 * step.swap :]
    return step.shape, arguments
