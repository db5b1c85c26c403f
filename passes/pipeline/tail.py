"""Choose the arithmetic at the end of a loop that can run after its exit test."""

from collections.abc import Iterable

from mirtools.analysis import Analyses
from mirtools.mir import MachineBasicBlock, MachineInstr
from mirtools.target import InstrDesc
from mirtools.target.footprint import NUMBERED_REGISTERS, Footprint, Numbering

_NOT_ARITHMETIC = frozenset({"MayLoad", "MayStore", "SideEffects", "Meta", "Unknown"})
_MOVES = ("V_MOV_B32_e", "V_MOV_B64_e", "V_ACCVGPR_")


class Tails:
    """The instructions of a latch that can sink below its branches, and what must follow each."""

    def __init__(self, latch: MachineBasicBlock, analyses: Analyses) -> None:
        target = analyses.target
        regions = analyses.regions(latch)[-1:]
        rest = latch.instructions[regions[0].stop :] if regions else []
        is_last = regions and all("Terminator" in target.desc(instr).flags for instr in rest)
        self._code = regions[0].instructions if is_last and not regions[0].pinned else ()
        self._descs = [target.desc(instr) for instr in self._code]
        edges = analyses.dependences(regions[0]).successors if self._code else []
        self._followers = [[edge.after for edge in own] for own in edges]
        numbering = Numbering(analyses.function, target)
        tested = numbering.registers(operand for instr in rest for operand in instr.operands)
        self._sinks = [False] * len(self._code)
        for place in reversed(range(len(self._code))):
            instr = self._code[place]
            self._sinks[place] = (
                _is_arithmetic(instr, self._descs[place])
                and not numbering.registers(instr.defs()) & tested
                and all(self._sinks[other] for other in self._followers[place])
            )

    def matrix_work(self, share: float) -> list[MachineInstr]:
        """Up to this share of the matrix instructions, with all that depends on them.

        The last steps of the accumulators go first, and of those the ones whose operands arrive
        last. Their operands are then mostly their own, and free for the next iteration's reads.
        """
        places = [place for place, desc in enumerate(self._descs) if desc.is_matrix]
        heights, arrivals = [0] * len(self._code), [0] * len(self._code)
        for place in reversed(range(len(self._code))):
            below = max((heights[other] for other in self._followers[place]), default=0)
            heights[place] = below + self._descs[place].is_matrix
        for place, desc in enumerate(self._descs):
            for other in self._followers[place]:
                arrival = place if "MayLoad" in desc.flags else arrivals[place]
                arrivals[other] = max(arrivals[other], arrival)
        able = [place for place in places if self._sinks[place]]
        able.sort(key=lambda place: (heights[place], -arrivals[place], -place))
        return self._with_followers(able[: max(round(share * len(places)), 1)])

    def moves(self) -> list[MachineInstr]:
        """The copies from one vector register to another that end the iteration."""
        return self._with_followers(
            place
            for place, instr in enumerate(self._code)
            if self._sinks[place] and is_vector_copy(instr)
        )

    def _with_followers(self, places: Iterable[int]) -> list[MachineInstr]:
        chosen = set(places)
        for place in range(len(self._code)):
            if place in chosen:
                chosen.update(self._followers[place])
        return [self._code[place] for place in sorted(chosen)]


def is_vector_copy(instr: MachineInstr) -> bool:
    source = getattr(instr.operands[1], "name", "") if instr.opcode.startswith(_MOVES) else ""
    return source.startswith(("%", "$vgpr", "$agpr"))


def _is_arithmetic(instr: MachineInstr, desc: InstrDesc) -> bool:
    """What writes VCC, SCC or the like stays: the next iteration's head would be its rival."""
    if instr.bundled or "VALU" not in desc.flags or not _NOT_ARITHMETIC.isdisjoint(desc.flags):
        return False
    return Footprint.of(instr).writes <= NUMBERED_REGISTERS
