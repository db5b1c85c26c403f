"""The small steps that instructions are translated into, and a builder for them."""

from collections.abc import Hashable, Sequence
from operator import itemgetter
from typing import Final

from mirtools.check.effects import Effect
from mirtools.check.locations import FIRST_TEMPORARY, NOTHING, Location, Locations, Place
from mirtools.mir import MachineFunction, Reg, RegFlag

# What a step does with its sources.
COMPUTE: Final = 0  # an uninterpreted operation
MOVE: Final = 1
DISCARD: Final = 2  # a MOVE of undefined values
COMPARE: Final = 3  # COMPUTE, of masks that lie within EXEC
EFFECT: Final = 4  # COMPUTE, at its place among the block's effects
BITWISE: Final = 5  # `detail` is the operation
HALF: Final = 6  # `detail` is 0 for the low half, 1 for the high one
SET_HALF: Final = 7  # the first source with that half replaced by the second
JOIN_HALVES: Final = 8
CALLERS_LANES: Final = 9  # what was written in the lanes that were off on entry
SUM: Final = 10  # `detail` has the sign of each source
PERMUTE: Final = 11  # COMPUTE, of `v_perm_b32`
SELECT: Final = 12  # COMPUTE, of `v_cndmask_b32`
SHIFT_RIGHT: Final = 13  # COMPUTE, of `v_lshrrev_b32`

# How it treats inactive lanes.
READS_INACTIVE: Final = 1
WRITES_INACTIVE: Final = 2
SPOILS_INACTIVE: Final = 4
FORGETS_INACTIVE: Final = 8

Sources = Sequence[Location]


class Step:
    """It reads all its sources, then writes its results.

    If `swap` is not 0, its first `swap` sources and the next `swap` may change places, which
    turns `shape` into `swapped_shape`.
    """

    __slots__ = (
        "detail",
        "effect",
        "inactive",
        "kind",
        "read",
        "results",
        "shape",
        "sources",
        "swap",
        "swapped_shape",
    )

    def __init__(
        self, kind: int, sources: Sources, results: Sources, shape: int = 0, inactive: int = 0
    ) -> None:
        self.kind, self.shape, self.inactive = kind, shape, inactive
        self.results = results
        # With fewer than two keys `itemgetter` would not give a tuple.
        self.sources = sources if len(sources) > 1 else (*sources, NOTHING, NOTHING)[:2]
        self.read = itemgetter(*self.sources)
        self.swap = self.swapped_shape = 0
        self.detail: int | str | tuple[int, ...] = 0
        self.effect: Effect | None = None


class Builder:
    """Collects the steps of one instruction at a time.

    Writes that need steps of their own are held back until `finish`, so that everything is read
    before anything is overwritten.
    """

    def __init__(self, function: MachineFunction, locations: Locations, keeps_lanes: bool) -> None:
        self.function, self.locations, self.keeps_lanes = function, locations, keeps_lanes
        self.target, self.shape = locations.target, locations.values.shape
        self._places: dict[tuple[str, str], Place] = {}
        self._steps: list[Step] = []
        self._late: list[Step] = []
        self._temporary = FIRST_TEMPORARY
        self._defers = False

    def finish(self) -> list[Step]:
        steps = self._steps + self._late
        self._steps, self._late, self._temporary = [], [], FIRST_TEMPORARY
        self._defers = False
        return steps

    def defer_writes(self) -> None:
        """Hold back every write of this instruction."""
        self._defers = True

    def place(self, operand: Reg) -> Place:
        key = operand.name, operand.subreg
        place = self._places.get(key)
        if place is None:
            place = self._places[key] = self.locations.of(operand, self.function)
        return place

    def temporary(self, dwords: int = 1) -> Sources:
        first, self._temporary = self._temporary, self._temporary + 2 * dwords
        return tuple(range(first, self._temporary, 2))

    def add(
        self, kind: int, sources: Sources, results: Sources, shape: int = 0, inactive: int = 0
    ) -> Step:
        step = Step(kind, sources, results, shape, inactive)
        self._steps.append(step)
        return step

    def derive(self, kind: int, sources: Sources, detail: int | str = 0) -> Location:
        """The temporary that holds the result of a step on bits or halves."""
        results = self.temporary()
        self.add(kind, sources, results).detail = detail
        return results[0]

    def compute(self, description: Hashable, sources: Sources) -> Location:
        results = self.temporary()
        self.add(COMPUTE, sources, results, self.shape(description))
        return results[0]

    def write_late(self, sources: Sources, results: Sources) -> None:
        self._late.append(Step(MOVE, sources, results))

    def discard_late(self, results: Sources) -> None:
        self._late.append(Step(DISCARD, (NOTHING,) * len(results), results))

    def discard(self, results: Sources, inactive: int = 0) -> None:
        self.add(DISCARD, (NOTHING,) * len(results), results, inactive=inactive)

    def read(self, operand: Reg, inactive: int = 0) -> Sources:
        dwords, half, _ = self.place(operand)
        if operand.flags & RegFlag.UNDEF:
            return (NOTHING,) * len(dwords)
        if operand.name.startswith(("$sgpr_null", "$src_")):
            return self._read_special(operand.name, dwords)
        if half is None:
            return dwords
        result = self.temporary()
        self.add(HALF, dwords, result, inactive=inactive & READS_INACTIVE).detail = half
        return result

    def write(self, operand: Reg) -> Sources:
        """Where a step should put the result for this operand."""
        place = self.place(operand)
        if operand.name.startswith("$sgpr_null"):
            return self.temporary(len(place.dwords))
        starts_life = bool(operand.flags & RegFlag.UNDEF and operand.subreg)
        if starts_life and len(place.register) > len(place.dwords):
            self.discard_late([dword for dword in place.register if dword not in place.dwords])
        if place.half is None and not self._defers:
            return place.dwords
        if place.half is None:
            self.write_late(held := self.temporary(len(place.dwords)), place.dwords)
            return held
        new = self.temporary()
        starts_life |= operand.is_virtual and not operand.subreg
        step = Step(SET_HALF, (NOTHING if starts_life else place.dwords[0], *new), place.dwords)
        step.detail = place.half
        self._late.append(step)
        return new

    def _read_special(self, name: str, dwords: Sources) -> Sources:
        if name.startswith("$sgpr_null"):
            return (self.locations.constant(0),) * len(dwords)
        tested = {"$src_scc": "$scc", "$src_vccz": "$vcc", "$src_execz": "$exec"}.get(name)
        return (self.compute(name, self.locations.implicit(tested)),) if tested else dwords
