"""What a vector register holds in each lane, given that a write reaches only the active ones.

A register's *content* is either a value, which fills the lanes that were active on entry, or a
negative number that stands for a `Merge`. An instruction gets a *view* of it: a value that is
right in the lanes of its EXEC. Old lanes therefore count exactly when something reads them.
"""

from typing import NamedTuple

from mirtools.check.values import ALL_ONES, UNDEFINED, ZERO, Value, Values

Mask = tuple[Value, ...]  # one value for each 32 lanes


class Merge(NamedTuple):
    """`new` in the lanes of `mask`, and the content `old` in the others."""

    mask: Mask
    new: Value
    old: Value


class Lanes:
    def __init__(self, values: Values, entry: Mask) -> None:
        self.values = values
        self.entry = entry
        self.every = (ALL_ONES,) * len(entry)
        self.merges: list[Merge] = []
        self._numbers: dict[Merge, Value] = {}
        self._written: dict[Value, Mask] = {}  # by their first value
        self._wide: set[Value] = set()
        self._views: dict[tuple[Value, Mask], Value] = {}
        self._covers: dict[tuple[Mask, Mask], bool] = {}
        self._spoiled: set[Value] = {UNDEFINED}

    def covers(self, outer: Mask, inner: Mask) -> bool:
        known = self._covers.get((outer, inner))
        if known is None:
            known = self._covers[outer, inner] = all(map(self.values.is_subset, inner, outer))
        return known

    def is_wide(self, content: Value) -> bool:
        """Whether it may have been written in lanes that were off on entry."""
        return content in self._wide

    def beyond_entry(self, content: Value) -> Value:
        """The content without the later writes that kept those lanes; zero if all did."""
        content = self.beneath(content, self.entry)
        return content if content in self._wide else ZERO

    def beneath(self, content: Value, mask: Mask) -> Value:
        """A content with the same in the lanes outside the mask."""
        while content < 0 and self.covers(mask, self.merges[~content].mask):
            content = self.merges[~content].old
        return content

    def enclosing(self, masks: list[Mask]) -> list[Mask]:
        """The masks of earlier writes that lie between these and the entry, narrowest first."""
        bounds = self.values.bounds
        common = frozenset.intersection(*(bounds(mask[0]) for mask in masks))
        ordered = sorted(common, key=lambda value: (-len(bounds(value)), value))
        return [
            outer
            for value in ordered
            if (outer := self._written.get(value, self.entry)) != self.entry
            and self.covers(self.entry, outer)
            and all(a in bounds(b) for mask in masks for a, b in zip(outer, mask, strict=True))
        ]

    def merge(self, mask: Mask, new: Value, old: Value) -> Value:
        merge = Merge(mask, new, old)
        if merge not in self._numbers:
            self._numbers[merge] = number = ~len(self.merges)
            self.merges.append(merge)
            self._written.setdefault(mask[0], mask)
            if old in self._wide or not self.covers(self.entry, mask):
                self._wide.add(number)
        return self._numbers[merge]

    def write(self, mask: Mask, new: Value, old: Value, spoils: bool = False) -> Value:
        """The content after a write. With `spoils` the inactive lanes may or may not survive."""
        if old < 0:
            old = self.beneath(old, mask)
        if old not in self._wide and self.covers(mask, self.entry):
            return new if mask == self.entry else self.merge(mask, new, UNDEFINED)
        if spoils and old not in self._spoiled:
            old = self.values.term("lanes that a matrix instruction may overwrite", old)
            self._spoiled.add(old)
        if new == old and old not in self._wide and self.covers(self.entry, mask):
            return old
        return self.merge(mask, new, old)

    def view(self, content: Value, mask: Mask) -> Value:
        is_inside = mask == self.entry or self.covers(self.entry, mask)
        if content >= 0 and is_inside:
            return content
        # The merges that fill only some of the lanes, down to one that fills the rest.
        partial = []
        while (seen := self._views.get((content, mask))) is None:
            if content >= 0:
                is_known = is_inside or content == UNDEFINED
                seen = content if is_known else self.values.term("lanes on at entry", content)
                break
            merge = self.merges[~content]
            if not self.covers(merge.mask, mask):
                partial.append(content)
                content = merge.old
            elif merge.new < 0 and is_inside:
                content = merge.new
            else:
                seen = merge.new
                break
        for content in reversed(partial):
            written, new, _ = self.merges[~content]
            if is_inside and self.covers(self.entry, written):
                seen = self.merge(written, new, seen)
            else:
                seen = self.values.term("lanes chosen by a mask", *written, new, seen)
            self._views[content, mask] = seen
        return seen
