"""What the registers of both functions hold where control flow meets.

A *row* has the content of each live location of the first function, then of the second. Where
EXEC changes, it goes on with the view of each vector location, under EXEC and then under the mask
of each divergent region around it, and last with what lies outside those. Columns that agree on
every edge keep their value. The others get a new one, shared by those that agree edge by edge.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mirtools.check.folding import History, Recipes
from mirtools.check.lanes import Lanes, Mask
from mirtools.check.locations import Location
from mirtools.check.program import Block
from mirtools.check.values import UNDEFINED, ZERO, Value

Row = list[Value]


class Choice(NamedTuple):
    """A value that is one of `incoming`, by the edge on which a block was entered."""

    place: int
    incoming: list[Value]


class Join:
    """The top of one block. A loop's header starts out assuming that no column ever changes.

    Each edge back to it then splits the columns that it proves different. Splits are never
    undone, so this ends, and what is left holds by induction over the iterations.
    """

    def __init__(
        self,
        place: int,
        sides: Sequence[Block],
        lanes: Lanes,
        mask: tuple[Location, ...] | None,
        choices: dict[Value, Choice],
        history: History | None,
    ) -> None:
        """`mask` is the locations of EXEC, or None if it never changes.

        With a `history`, arithmetic may have been moved across this place.
        """
        self._history = history
        self._recipes: Recipes | None = None
        self._boundary = len(sides[0].live)
        self._place, self._lanes, self._values, self._choices = place, lanes, lanes.values, choices
        self._is_masked = mask is not None
        self._vectors: list[tuple[int, int, bool]] = []  # column, side, whether a PHI writes it
        self._masks: list[list[int]] = []
        self._scalars: set[int] = set()
        self._width = 0
        for side, block in enumerate(sides):
            if mask is not None:
                chosen = {result for moves in block.phis.values() for result in moves}
                self._masks.append([self._width + block.live.index(dword) for dword in mask])
                for column, dword in enumerate(block.live, self._width):
                    if dword & 1:
                        self._vectors.append((column, side, dword in chosen))
                    else:
                        self._scalars.add(column)
            self._width += len(block.live)
        self._labels: dict[int, int] = {}  # of the columns that the loop changes
        self._wide: set[int] = set()
        self._exceeded: dict[int, set[Value]] = {}  # the masks that a column does not stay within
        self._regions: list[Mask] = []  # around the loop
        self._first: Row = []
        self._assumed: Row = []

    def meet(self, edges: Sequence[Row]) -> Row:
        """The contents after the edges that come from above."""
        if len(edges) == 1:
            return edges[0]
        regions = self._regions_of(edges)
        rows = [self._with_views(contents, regions) for contents in edges]
        classes: dict[tuple[Value, ...], Value] = {}
        row, changed, wide = list(rows[0]), set(), set()
        for column, incoming in enumerate(zip(*rows, strict=True)):
            if incoming.count(incoming[0]) == len(incoming):
                continue
            if incoming not in classes:
                classes[incoming] = value = self._choice(list(incoming))
                if self._is_masked:
                    bounds = [self._values.bounds(item) for item in incoming if item != ZERO]
                    self._values.supersets[value] = frozenset.intersection(*bounds)
            row[column] = classes[incoming]
            changed.add(column)
            if self._is_masked and any(map(self._lanes.is_wide, incoming)):
                wide.add(column)
        if self._history:
            Recipes(rows, self._sides(len(row)), self._history).fill(row)
        return self._contents(row, changed, wide, regions)

    def enter_loop(self, contents: Row, is_retry: bool) -> Row:
        """The contents at the top of any iteration, as far as is known yet."""
        if self._history and not is_retry:
            # Recipes are guessed from the first two iterations, and hold values from outside.
            self._labels, self._recipes = {}, None
        self._regions = self._regions_of([contents])
        self._first = self._with_views(contents, self._regions)
        self._assumed = row = list(self._first)
        self._labels = {at: label for at, label in self._labels.items() if at < len(row)}
        classes: dict[tuple[int, Value, bool], Value] = {}
        for column, label in self._labels.items():
            first = self._first[column]
            if self._lanes.is_wide(first):
                self._wide.add(column)
            key = label, first, column in self._wide
            if key not in classes:
                classes[key] = self._choice([first])
                if column in self._scalars:
                    self._values.supersets[classes[key]] = self._guess_bounds(column)
            row[column] = classes[key]
        if self._recipes:
            self._recipes.fill(row)
        return self._contents(row, set(self._labels), self._wide, self._regions)

    def survives(self, contents: Row) -> bool:
        """Whether an edge back agrees with what was assumed. If not, less will be."""
        labels: dict[tuple[int, Value], int] = {}
        returned: dict[Value, Value] = {}
        row = self._with_views(contents, self._regions)
        folded = self._recipes.columns() if self._recipes else set()
        holds = self._recipes.hold_for(row) if self._recipes else True
        if self._history and not self._recipes and not self._labels:
            self._recipes = Recipes([self._first, row], self._sides(len(row)), self._history)
        for column, value in enumerate(row):
            assumed, label = self._assumed[column], self._labels.get(column, -1)
            if label < 0:
                if value == assumed:
                    continue
                holds = False
            elif column not in folded:
                holds &= returned.setdefault(assumed, value) == value
                holds &= self._stays_within(column, assumed, value)
            if self._lanes.is_wide(value) and column not in self._wide:
                self._wide.add(column)
                holds = False
            self._labels[column] = labels.setdefault((label, value), len(labels))
        for assumed, value in returned.items():
            if assumed in self._choices:
                self._choices[assumed].incoming.append(value)
        return holds

    def _sides(self, width: int) -> list[int]:
        """The function that each column belongs to."""
        sides = [int(column >= self._boundary) for column in range(self._width)]
        while len(sides) < width:
            sides += [side for _, side, _ in self._vectors]
        return sides

    def _choice(self, incoming: list[Value]) -> Value:
        value = self._values.fresh()
        self._choices[value] = Choice(self._place, incoming)
        return value

    def _guess_bounds(self, column: int) -> frozenset[Value]:
        """A mask that starts empty is guessed to collect lanes of EXEC, as a loop's exits do."""
        first = self._first[column]
        starts = [self._first[at] for at in self._masks[0]] if first == ZERO else [first]
        bounds = frozenset[Value]().union(*map(self._values.bounds, starts))
        return bounds.difference(self._exceeded.get(column, ()))

    def _stays_within(self, column: int, assumed: Value, value: Value) -> bool:
        bounds = self._values.supersets.get(assumed, ())
        exceeded = [bound for bound in bounds if not self._values.is_subset(value, bound)]
        if exceeded:
            self._exceeded.setdefault(column, set()).update(exceeded)
        return not exceeded

    def _masks_of(self, row: Row) -> list[Mask]:
        return [tuple(row[column] for column in columns) for columns in self._masks]

    def _regions_of(self, edges: Sequence[Row]) -> list[Mask]:
        masks = [mask for contents in edges for mask in self._masks_of(contents)]
        return self._lanes.enclosing(masks) if masks else []

    def _with_views(self, contents: Row, regions: list[Mask]) -> Row:
        masks, view = self._masks_of(contents), self._lanes.view
        row = contents + [view(contents[column], masks[side]) for column, side, _ in self._vectors]
        if not regions:
            return row
        rest = [contents[column] for column, _, _ in self._vectors]
        for region in regions:
            row += [view(content, region) for content in rest]
            rest = [self._lanes.beneath(content, region) for content in rest]
        return row + rest

    def _contents(self, row: Row, changed: set[int], wide: set[int], regions: list[Mask]) -> Row:
        """A vector register that changed has its view in the active lanes."""
        lanes, masks, contents = self._lanes, self._masks_of(row), row[: self._width]
        for at, (column, side, is_phi) in enumerate(self._vectors, self._width):
            if column not in changed:
                continue
            view, *outer_views = row[at :: len(self._vectors)]
            mask, whole = masks[side], row[column]
            if column in wide:
                whole = lanes.merge(lanes.every, whole, UNDEFINED)
            elif mask == lanes.entry or (view == whole and not is_phi):
                # A PHI is not even then its plain value: a lane that leaves a loop keeps its own.
                contents[column] = view
                continue
            if regions and column not in wide:
                whole = outer_views[-1]
            for region, outer_view in reversed(list(zip(regions, outer_views, strict=False))):
                if region != mask:
                    whole = lanes.merge(region, outer_view, whole)
            contents[column] = lanes.merge(mask, view, whole)
        return contents
