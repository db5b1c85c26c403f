"""Ask the cycle model whether a loop is better with no packed F32 instruction at all.

A packed instruction waits for the MFMAs of the other waves of its SIMD too, and no order of one
wave's instructions foresees those.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from mirtools.analysis import Analyses
from mirtools.analysis.cycles.bounds import shared_limit, unit_cycles
from mirtools.analysis.cycles.clocks import Clocks, loop_clocks
from mirtools.analysis.cycles.encode import Encoder
from mirtools.analysis.cycles.engine import Conditions
from mirtools.analysis.cycles.launch import Launch
from mirtools.analysis.cycles.paths import is_staggered, loop_bodies
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.unpack.split import split_packed
from mirtools.target import Target


@dataclass(frozen=True)
class Choice:
    """The blocks of an innermost loop with MFMAs, as they are and with all unpacked."""

    blocks: list[MachineBasicBlock]
    unpacked: list[MachineBasicBlock]
    encoder: Encoder
    conditions: Conditions

    def clocks(self) -> tuple[Clocks, Clocks]:
        """In the present order, before and after."""
        versions = self.blocks, self.unpacked
        before, after = (loop_clocks(self.encoder, item, self.conditions) for item in versions)
        return before, after

    def has_spare_alu(self) -> bool:
        """Whether, in any order, something else would be busier than the vector ALU."""
        mix = Counter(self.encoder.template(instr) for block in self.unpacked for instr in block)
        cycles = unit_cycles(mix, self.encoder.target.hardware.timing, self.conditions)
        return cycles["valu"] < shared_limit(cycles)

    def unpack(self) -> int:
        """Edit the function, and return how many instructions were split."""
        count = 0
        for block, new in zip(self.blocks, self.unpacked, strict=True):
            count += len(new.instructions) - len(block.instructions)
            block.instructions = new.instructions
        return count


def shared_loops(function: MachineFunction, target: Target) -> Iterator[Choice]:
    """The loops in which several waves share a matrix unit."""
    analyses = Analyses.of(function, target)
    launch = Launch.of(analyses)
    for loop in loop_bodies(analyses) if launch.waves_per_simd > 1 else ():
        blocks = list(loop.blocks)
        has_mfma = any(target.desc(instr).is_mfma for block in blocks for instr in block)
        if has_mfma and len(loop.own) == len(blocks):
            unpacked = [
                replace(
                    block,
                    instructions=[half for at in block for half in _halves(at, function, target)],
                )
                for block in blocks
            ]
            conditions = Conditions(launch, is_staggered=is_staggered(analyses, blocks))
            yield Choice(blocks, unpacked, Encoder(function, target, final=False), conditions)


def _halves(
    instr: MachineInstr, function: MachineFunction, target: Target
) -> Sequence[MachineInstr]:
    if "PackedFP32" not in target.desc(instr).flags or instr.bundled:
        return [instr]
    split = split_packed(instr, function, target)
    return [instr] if isinstance(split, str) else [split.first, split.second]
