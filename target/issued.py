"""Final code as the hardware sees it: the instructions that issue, with their footprints."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.target.description import Target
from mirtools.target.footprint import Footprint, register_set
from mirtools.target.opcodes import InstrDesc


class Issued(NamedTuple):
    """An instruction that emits code, and its `Footprint`."""

    instr: MachineInstr
    desc: InstrDesc
    reads: int
    writes: int

    def registers(self, *operand_names: str) -> int:
        """The registers in the operands that have these names."""
        found = 0
        for name in operand_names:
            if register := self.desc.reg(self.instr, name):
                found |= register_set(register.name)
        return found


class IssuedCode:
    """A function's blocks by their place in the layout, without bundles and meta instructions."""

    def __init__(self, function: MachineFunction, target: Target) -> None:
        self.function = function
        self.target = target
        self.blocks = [list(_issued(block, target)) for block in function.blocks]
        places = {block.number: place for place, block in enumerate(function.blocks)}
        self.successors = [
            self._successors(place, block, places) for place, block in enumerate(function.blocks)
        ]

    def __iter__(self) -> Iterator[Issued]:
        for block in self.blocks:
            yield from block

    @cached_property
    def predecessors(self) -> list[list[int]]:
        sources: list[list[int]] = [[] for _ in self.blocks]
        for place, reached in enumerate(self.successors):
            for successor in reached:
                sources[successor].append(place)
        return sources

    def _successors(
        self, place: int, block: MachineBasicBlock, places: dict[int, int]
    ) -> list[int]:
        if block.successors is not None:
            return [places[edge.number] for edge in block.successors if edge.number in places]
        code = self.blocks[place]
        reached = [
            places[operand.number]
            for item in code
            for operand in item.instr.operands
            if type(operand) is BlockRef and operand.number in places
        ]
        if place + 1 < len(self.blocks) and not (code and "Barrier" in code[-1].desc.flags):
            reached.append(place + 1)
        return reached


def _issued(block: MachineBasicBlock, target: Target) -> Iterator[Issued]:
    for instr in block.walk():
        desc = target.desc(instr)
        if "Meta" in desc.flags or instr.opcode == "BUNDLE":
            continue
        yield Issued(instr, desc, *Footprint.of(instr))
