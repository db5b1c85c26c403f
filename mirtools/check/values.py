"""Symbolic values, shared by both functions, so that two are equal when their numbers are.

A value is 32 bits, or 16 where a half is named. Operations are not interpreted: an operation on
equal arguments gives the same number, and nothing else does, except for the identities on halves,
sums and lane masks that are written here.
"""

from collections.abc import Hashable
from typing import Final

Value = int
Arguments = tuple[Value, ...]

UNDEFINED: Final = 0
ZERO: Final = 1
ALL_ONES: Final = 2

_DWORD = 0xFFFFFFFF
_MOST_ADDENDS = 16
_DEEPEST_HALVES = 4
_HALF_SELECTORS = (0x0100, 0x0302, 0x0504, 0x0706)

Sum = tuple[int, tuple[tuple[Value, int], ...]]  # a number, and values with their factors


class Values:
    """`terms` maps a shape and its arguments to the first of its consecutive results."""

    def __init__(self) -> None:
        self.count = ALL_ONES + 1
        self.terms: dict[tuple[int, Arguments], Value] = {}
        self.shapes: dict[Hashable, int] = {}
        self.constants: dict[Hashable, Value] = {0: ZERO, _DWORD: ALL_ONES}
        self.sums: dict[Value, Sum] = {ZERO: (0, ()), ALL_ONES: (_DWORD, ())}  # numbers too
        self._totals: dict[Sum, Value] = {}
        self.selections: dict[Value, Arguments] = {}  # two values, then what chooses between them
        self.high_halves: dict[Value, Value] = {}  # what each was shifted down from
        self.supersets: dict[Value, frozenset[Value]] = {}
        self._halves: dict[Value, tuple[Value, Value]] = {}
        self._wholes: dict[tuple[Value, Value], Value] = {}
        self._differences: dict[Value, tuple[Value, Value]] = {}

    def fresh(self) -> Value:
        self.count += 1
        return self.count - 1

    def shape(self, description: Hashable) -> int:
        """A number for all that an operation is, apart from its arguments."""
        return self.shapes.setdefault(description, len(self.shapes))

    def constant(self, description: Hashable) -> Value:
        """A dword, given as an integer, or anything else that never changes."""
        if type(description) is int:
            description &= _DWORD
        if description not in self.constants:
            self.constants[description] = value = self.fresh()
            if type(description) is int:
                self.sums[value] = description, ()
        return self.constants[description]

    def term(self, description: Hashable, *arguments: Value) -> Value:
        key = self.shape(description), arguments
        if key not in self.terms:
            self.terms[key] = self.fresh()
        return self.terms[key]

    def add(self, signs: tuple[int, ...], arguments: Arguments) -> Value:
        """A sum modulo 2**32, which is the same value in any order and grouping."""
        if UNDEFINED in arguments:
            return self.term("a sum with something undefined", *sorted(arguments))
        number, factors = 0, dict[Value, int]()
        for sign, argument in zip(signs, arguments, strict=True):
            known = self.sums.get(argument)
            if known is None or len(known[1]) > _MOST_ADDENDS:
                known = 0, ((argument, 1),)
            number += sign * known[0]
            for addend, factor in known[1]:
                factors[addend] = factors.get(addend, 0) + sign * factor & _DWORD
        addends = tuple(sorted(item for item in factors.items() if item[1]))
        total = number & _DWORD, addends
        if not addends:
            return self.constant(number)
        if total == (0, ((addends[0][0], 1),)):
            return addends[0][0]
        if total not in self._totals:
            self._totals[total] = value = self.fresh()
            self.sums[value] = total
        return self._totals[total]

    def halves(self, whole: Value, depth: int = _DEEPEST_HALVES) -> tuple[Value, Value]:
        """The low and the high 16 bits."""
        if whole in (UNDEFINED, ZERO):
            return whole, whole
        if whole not in self._halves:
            self._halves[whole] = halves = self._split(whole, depth)
            self._wholes.setdefault(halves, whole)
        return self._halves[whole]

    def _split(self, whole: Value, depth: int) -> tuple[Value, Value]:
        if (number := self.number(whole)) is not None:
            low, high = (self.constant(x and ("half", x)) for x in (number & 0xFFFF, number >> 16))
        elif depth and whole in self.high_halves:
            low, high = self.halves(self.high_halves[whole], depth - 1)[1], ZERO
        elif depth and whole in self.selections:
            first, second, *condition = self.selections[whole]
            pairs = zip(self.halves(first, depth - 1), self.halves(second, depth - 1), strict=True)
            low, high = (self.term("a choice of halves", *pair, *condition) for pair in pairs)
        else:
            low, high = self.term("low half", whole), self.term("high half", whole)
        return low, high

    def number(self, value: Value) -> int | None:
        number, addends = self.sums.get(value, (None, ()))
        return None if addends else number

    def permute(self, upper: Value, lower: Value, selector: Value) -> Value | None:
        """`v_perm_b32`, if it takes whole halves."""
        number = self.number(selector) or 0
        picks = number & 0xFFFF, number >> 16
        if not all(pick in _HALF_SELECTORS for pick in picks):
            return None
        halves = (*self.halves(lower), *self.halves(upper))
        return self.join_halves(*(halves[_HALF_SELECTORS.index(pick)] for pick in picks))

    def join_halves(self, low: Value, high: Value) -> Value:
        if low == high and low in (UNDEFINED, ZERO):
            return low
        if (low, high) not in self._wholes:
            self._wholes[low, high] = whole = self.term("halves", low, high)
            self._halves[whole] = low, high
        return self._wholes[low, high]

    def is_subset(self, inner: Value, outer: Value) -> bool:
        """Whether every bit of `inner` is known to be set in `outer`."""
        return inner in (outer, ZERO) or outer == ALL_ONES or outer in self.supersets.get(inner, ())

    def bounds(self, value: Value) -> frozenset[Value]:
        """The value and its known supersets."""
        return self.supersets.get(value, frozenset()) | {value}

    def bitwise(self, operation: str, left: Value, right: Value) -> Value:
        """AND, OR, XOR or ANDN2, with the identities by which EXEC is narrowed and restored."""
        if UNDEFINED in (left, right):
            return self.term(operation, *(left, right) if operation == "ANDN2" else (left + right,))
        if operation == "ANDN2":
            result = self.term(operation, left, right)
            self._differences[result] = left, right
            self.supersets[result] = self.bounds(left)
            return result
        left, right = sorted((left, right))
        for inner, outer in ((left, right), (right, left)):
            if self.is_subset(inner, outer):
                if operation == "XOR":
                    return self.bitwise("ANDN2", outer, inner)
                return inner if operation == "AND" else outer
            whole, removed = self._differences.get(outer, (UNDEFINED, UNDEFINED))
            if operation == "OR" and removed == inner:
                return self.bitwise("OR", whole, inner)
        result = self.term(operation, left, right)
        first, second = self.bounds(left), self.bounds(right)
        self.supersets[result] = first | second if operation == "AND" else first & second
        return result
