"""Count the registers that are held at once, which no packing can do with fewer than."""

from collections.abc import Callable, Iterable
from itertools import accumulate

from mirtools.passes.registers.operands import SGPR
from mirtools.passes.registers.webs import Piece, Web, Webs


class Pressure:
    """How many registers some webs hold at each time."""

    def __init__(self, webs: Webs, counts: Callable[[Web], bool]) -> None:
        changes = [0] * (webs.times + 1)
        for web in filter(counts, webs.webs):
            for first, stop, start, end in web.pieces:
                changes[start] += stop - first
                changes[end] -= stop - first
        self.held = list(accumulate(changes))

    @classmethod
    def of_file(cls, webs: Webs, is_scalar: bool) -> "Pressure":
        return cls(webs, lambda web: (web.bank == SGPR) == is_scalar)

    def add(self, pieces: Iterable[Piece], sign: int = 1) -> None:
        for first, stop, start, end in pieces:
            change = sign * (stop - first)
            self.held[start:end] = [held + change for held in self.held[start:end]]

    def peak(self, pieces: Iterable[Piece]) -> tuple[int, int]:
        """The most that are held while any of these pieces is, and the first time for that."""
        spans = {(start, end) for _, _, start, end in pieces}
        most, start = max(((max(self.held[a:b]), a) for a, b in spans), default=(0, 0))
        return most, self.held.index(most, start) if spans else 0
