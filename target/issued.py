"""Final code as the hardware sees it: the instructions that issue, and the registers they touch.

A set of registers is an integer with a bit for each unit (see `registers`), so `&` is overlap.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target.description import Target
from mirtools.target.opcodes import InstrDesc
from mirtools.target.registers import BANK_START, numbered_register

VECTOR_REGISTERS = (1 << 2 * BANK_START["sgpr"]) - 1

_PREFIXES = {"vgpr": "v", "agpr": "a", "sgpr": "s", "ttmp": "ttmp"}


class Issued(NamedTuple):
    """An instruction that emits code. Of its implicit operands only VCC counts."""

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
        reads = writes = 0
        for operand in instr.operands:
            if type(operand) is Reg:
                name, flags = operand.name, operand.flags
                if flags & RegFlag.IMPLICIT and not name.startswith("$vcc"):
                    continue
                if flags & RegFlag.DEF:
                    writes |= register_set(name)
                else:
                    reads |= register_set(name)
        yield Issued(instr, desc, reads, writes)


@cache
def register_set(name: str) -> int:
    """The units of a numbered register or of VCC. Nothing is loaded into the other registers."""
    vcc = {"$vcc": 0b1111, "$vcc_lo": 0b11, "$vcc_hi": 0b1100}.get(name, 0)
    register = numbered_register(name)
    if register is None:
        return vcc << 2 * BANK_START["special"]
    return (1 << len(register.units)) - 1 << register.units.start


def spell_registers(registers: int) -> str:
    """The lowest run of registers in a set, as assembly writes it."""
    first = last = ((registers & -registers).bit_length() - 1) // 2
    bank = [bank for bank, start in BANK_START.items() if start <= first][-1]
    if bank == "special":
        return "vcc"
    while registers >> 2 * (last + 1) & 3 and last + 1 not in BANK_START.values():
        last += 1
    first, last = first - BANK_START[bank], last - BANK_START[bank]
    return _PREFIXES[bank] + (str(first) if first == last else f"[{first}:{last}]")
