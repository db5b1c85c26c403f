"""Find the scalar scales of a function, which uses a copy could serve, and where it would go."""

from dataclasses import dataclass, field
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.analysis.def_use import Site
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr, Reg
from mirtools.passes.wmma_scale.exec_cover import ExecCover, Point
from mirtools.passes.wmma_scale.uniform_bytes import has_uniform_bytes
from mirtools.target import Target
from mirtools.target.constant_bus import is_scalar

# By width in dwords. A scale operand has no bits that could name a higher VGPR.
LOW_CLASSES = {1: "vgpr_32_lo256", 2: "vreg_64_lo256_align2"}


@dataclass(eq=False)
class Scale:
    """A virtual SGPR, or a part of one, with the uses that a copy at `point` can serve."""

    value: Reg
    dwords: int
    definition: Site
    point: Point
    uses: list[Site] = field(default_factory=list)


class ScalarWmma(NamedTuple):
    """A WMMA with an SGPR scale. With an `obstacle`, it keeps one whatever is copied."""

    block: MachineBasicBlock
    instr: MachineInstr
    scales: tuple[Scale, ...]
    obstacle: str


def scalar_scale_uses(function: MachineFunction, target: Target) -> list[Site]:
    """The scale operands that are SGPRs, in layout order."""
    uses = []
    for block in function.blocks:
        for instr in block.walk():
            desc = target.desc(instr)
            if desc.is_wmma and "scale_src0" in desc.index:
                places = desc.index["scale_src0"], desc.index["scale_src1"]
                uses += [
                    Site(block, instr, place)
                    for place in places
                    if is_scalar(instr.operands[place], function, target)
                ]
    return uses


class Scales:
    """`scales` are the copyable ones in order of first use; `wmmas` all that read an SGPR."""

    def __init__(self, uses: list[Site], analyses: Analyses, uniform_only: bool) -> None:
        self._analyses = analyses
        self._uniform_only = uniform_only
        self._cover = ExecCover(analyses, (use.instr for use in uses))
        self._places = {
            member: position
            for block in analyses.function.blocks
            for position, instr in enumerate(block)
            for member in instr.walk()
        }
        by_value: dict[Reg, list[Site]] = {}
        for use in uses:
            by_value.setdefault(Reg(use.operand.name, subreg=use.operand.subreg), []).append(use)
        outcomes: dict[Site, Scale | str] = {}
        for value, sites in by_value.items():
            outcomes |= self._examine(value, sites)
        by_wmma: dict[tuple[MachineBasicBlock, MachineInstr], list[Scale | str]] = {}
        for use in uses:
            by_wmma.setdefault((use.block, use.instr), []).append(outcomes[use])
        self.wmmas = [
            ScalarWmma(
                block,
                instr,
                tuple(dict.fromkeys(item for item in found if isinstance(item, Scale))),
                next((item for item in found if isinstance(item, str)), ""),
            )
            for (block, instr), found in by_wmma.items()
        ]
        self.scales = list(dict.fromkeys(scale for wmma in self.wmmas for scale in wmma.scales))

    def position(self, instr: MachineInstr) -> int:
        """The index in its block of an instruction, or of its bundle."""
        return self._places[instr]

    def sink(self, scale: Scale) -> None:
        """Move the copy's point to the coldest block on the way to its uses that covers them."""
        dominators, frequencies = self._analyses.dominators, self._analyses.frequencies
        number = dominators.common(*(use.block.number for use in scale.uses))
        path = []
        while number != scale.point.block:
            path.append(number)
            number = dominators.parent[number]
        for number in reversed(path):
            if frequencies[number] < frequencies[scale.point.block] * (1 - 1e-6):
                point = self._widest_point(number, 0, scale.uses)
                if self._cover.covered_by(point).issuperset(use.instr for use in scale.uses):
                    scale.point = point

    def _examine(self, value: Reg, uses: list[Site]) -> dict[Site, Scale | str]:
        """For each use of a value, the scale that can serve it or the reason why none can."""
        analyses = self._analyses
        if not value.is_virtual:
            return dict.fromkeys(uses, f"{value} is a physical register")
        definition = analyses.def_use.only_def(value.name)
        if definition is None:
            return dict.fromkeys(uses, f"{value} does not have exactly one definition")
        header = definition.block.instructions[self.position(definition.instr)]
        if any("Terminator" in analyses.target.desc(instr).flags for instr in header.walk()):
            return dict.fromkeys(uses, f"{value} is defined by a terminator")
        lanes = analyses.lanes.of(value.name, value.subreg)
        dwords, odd = divmod(lanes.mask.bit_count() if lanes else 0, 2)
        if odd or dwords not in LOW_CLASSES:
            return dict.fromkeys(uses, f"no low VGPR class is as wide as {value}")
        if self._uniform_only and not has_uniform_bytes(value, 4 * dwords, analyses):
            return dict.fromkeys(uses, f"the bytes of {value} are not proved equal")
        start = self.position(definition.instr) + 1
        point = self._widest_point(definition.block.number, start, uses)
        scale = Scale(value, dwords, definition, point)
        covered = self._cover.covered_by(point)
        obstacles = {use: self._obstacle(scale, use, covered) for use in uses}
        scale.uses = [use for use in uses if not obstacles[use]]
        return {use: obstacles[use] or scale for use in uses}

    def _obstacle(self, scale: Scale, use: Site, covered: set[MachineInstr]) -> str:
        home, there = scale.point.block, use.block.number
        if use.block.instructions[self.position(use.instr)].bundled:
            return "it is in a bundle"
        is_before = home == there and self.position(use.instr) < scale.point.position
        if (
            use.operand.is_undef
            or is_before
            or not self._analyses.dominators.dominates(home, there)
        ):
            return f"no copy of {scale.value} would reach it"
        loop = self._analyses.loops.innermost(home)
        while loop and there not in loop.blocks:
            if not self._cover.writing_blocks.isdisjoint(loop.blocks):
                return f"{scale.value} comes out of a loop that changes EXEC"
            loop = loop.parent
        if use.instr not in covered:
            return f"EXEC may be wider here than where {scale.value} is defined"
        return ""

    def _widest_point(self, number: int, start: int, uses: list[Site]) -> Point:
        """The first place from `start` that is past the PHIs and the restoring of EXEC."""
        instructions = self._analyses.control_flow.blocks[number].instructions
        local = [self.position(use.instr) for use in uses if use.block.number == number]
        for position in range(start, min(local, default=len(instructions))):
            if instructions[position].opcode in ("PHI", "SI_END_CF"):
                start = position + 1
        return Point(number, start)
