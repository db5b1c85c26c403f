"""Find arithmetic that one function does before paths meet, and the other after.

A pipelined loop leaves the last matrix work of a trip to the next trip. At its top the original
then holds `f(a, b)` where the rewrite holds `a` and `b`. A *recipe* says so: it gives a value that
only one function holds as an operation on values that are held. A recipe is only a guess until it
has been checked on every edge.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from mirtools.check.machine import Trace
from mirtools.check.steps import Step
from mirtools.check.values import Arguments, Value

Incoming = tuple[Value, ...]  # by edge
Apply = Callable[[Step, Arguments], Value]

_DEEPEST = 200
_MOST_COMMUTED_EDGES = 4


class Source(NamedTuple):
    """How a value was computed: it is this `result` of a step."""

    step: Step
    arguments: Arguments
    result: int


class Recipe(NamedTuple):
    step: Step
    arguments: list[Incoming]
    result: int


class History:
    """How each function has computed each value so far."""

    def __init__(self, apply: Apply) -> None:
        self.unread: list[Sequence[Trace]] = []
        self._apply = apply
        self._applied: dict[tuple[Step, Arguments], Value] = {}
        self._sources: tuple[dict[Value, dict[Hashable, Source]], ...] = {}, {}

    def apply(self, step: Step, arguments: Arguments) -> Value:
        """Follow a recipe, which may become part of a later one."""
        if (step, arguments) not in self._applied:
            self._applied[step, arguments] = first = self._apply(step, arguments)
            for side in (0, 1):
                self._note(side, step, arguments, first)
        return self._applied[step, arguments]

    def sources(self, side: int, value: Value) -> dict[Hashable, Source]:
        """By operation."""
        for traces in self.unread:
            for own, trace in enumerate(traces):
                for step, arguments, first, _ in trace.computed:
                    if not step.effect:
                        self._note(own, step, arguments, first)
        self.unread.clear()
        return self._sources[side].get(value, {})

    def _note(self, side: int, step: Step, arguments: Arguments, first: Value) -> None:
        known = self._sources[side]
        for result in range(len(step.results)):
            operation = step.kind, step.shape, step.detail, result
            known.setdefault(first + result, {})[operation] = Source(step, arguments, result)


class Recipes:
    """Those for one place where paths meet. `columns` lists what each recipe stands for."""

    def __init__(self, rows: Sequence[list[Value]], sides: list[int], history: History) -> None:
        self._history = history
        self._holders: dict[Incoming, list[int]] = {}
        for column, incoming in enumerate(zip(*rows, strict=True)):
            if not _is_uniform(incoming):
                self._holders.setdefault(incoming, []).append(column)
        self._sides = {
            incoming: {sides[column] for column in columns}
            for incoming, columns in self._holders.items()
        }
        self._recipes: dict[Incoming, Recipe] = {}
        self._tried: set[tuple[Incoming, int]] = set()
        self._open: set[Incoming] = set()  # no value may be among its own ingredients
        for incoming, own in self._sides.items():
            self._is_known(incoming, min(own), _DEEPEST)

    def columns(self) -> set[int]:
        return {column for incoming in self._recipes for column in self._holders.get(incoming, ())}

    def fill(self, row: list[Value]) -> None:
        """Compute the columns that have recipes from the others."""
        values: dict[Incoming, Value] = {}
        for incoming, recipe in self._recipes.items():
            values[incoming] = value = self._cook(recipe, values, row)
            for column in self._holders.get(incoming, ()):
                row[column] = value

    def hold_for(self, row: list[Value]) -> bool:
        """Whether the recipes are right on another edge. Those that are not are forgotten."""
        values: dict[Incoming, Value] = {}
        wrong = []
        for incoming, recipe in self._recipes.items():
            value = self._cook(recipe, values, row)
            if incoming not in self._holders:
                values[incoming] = value
            elif any(row[column] != value for column in self._holders[incoming]):
                wrong.append(incoming)
        for incoming in wrong:
            del self._recipes[incoming]
        return not wrong

    def _cook(self, recipe: Recipe, values: dict[Incoming, Value], row: list[Value]) -> Value:
        arguments = tuple(
            values[incoming]
            if incoming in values
            else incoming[0]
            if _is_uniform(incoming)
            else row[self._holders[incoming][0]]
            for incoming in recipe.arguments
        )
        return self._history.apply(recipe.step, arguments) + recipe.result

    def _is_known(self, incoming: Incoming, side: int, depth: int) -> bool:
        """Whether it is constant, is held, or has a recipe. That follows those of its arguments."""
        if _is_uniform(incoming) or incoming in self._recipes:
            return True
        if incoming in self._open:
            return False
        sides = self._sides.get(incoming, set())
        side = min(sides, default=side)
        if len(sides) < 2 and (incoming, side) not in self._tried:
            self._tried.add((incoming, side))
            self._open.add(incoming)
            for recipe in self._candidates(incoming, side) if depth else ():
                if all(self._is_known(item, side, depth - 1) for item in recipe.arguments):
                    self._recipes[incoming] = recipe
                    break
            self._open.remove(incoming)
        return bool(sides) or incoming in self._recipes

    def _candidates(self, incoming: Incoming, side: int) -> Iterator[Recipe]:
        *others, last = (self._history.sources(side, value) for value in incoming)
        for operation, source in last.items():
            if all(operation in other for other in others):
                commutes = len(others) <= _MOST_COMMUTED_EDGES
                for orders in product(*(_orders(other[operation], commutes) for other in others)):
                    arguments = list(zip(*orders, source.arguments, strict=True))
                    yield Recipe(source.step, arguments, source.result)


def _is_uniform(incoming: Incoming) -> bool:
    return incoming.count(incoming[0]) == len(incoming)


def _orders(source: Source, commutes: bool) -> list[Arguments]:
    given, swap = source.arguments, source.step.swap
    if commutes and swap and source.step.swapped_shape == source.step.shape:
        return [given, given[swap : 2 * swap] + given[:swap] + given[2 * swap :]]
    return [given]
