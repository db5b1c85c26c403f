"""A function as the mode sees it: which register each instruction has in each slot."""

from collections.abc import Mapping
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.mir import MachineFunction, MachineInstr, Reg
from mirtools.passes.affinity.ranges import Value
from mirtools.passes.vgpr_encoding.demands import (
    FREE,
    Demand,
    Role,
    block_demands,
    role_of,
    slots_of,
)
from mirtools.target import Target
from mirtools.target.opcodes import InstrDesc

SRC0, SRC2, DST = 0, 2, 3

# Each level of loop nesting counts as 16 trips, for up to 10 levels.
_TRIPS = 16
_DEEPEST = 10


class Use(NamedTuple):
    """An operand that starts `offset` registers into a value, or into the file for None."""

    value: Value | None
    offset: int
    dwords: int

    def register(self, first: Mapping[Value, int]) -> int:
        return self.offset + (first[self.value] if self.value else 0)


class Access(NamedTuple):
    """An instruction that emits code. `demand` holds for one that has no `slots`."""

    desc: InstrDesc
    slots: tuple[Use | None, ...]
    demand: Demand


class Block(NamedTuple):
    accesses: list[Access]
    end: Demand
    weight: int

    @property
    def in_loop(self) -> bool:
        return self.weight > 1


def read_stream(
    function: MachineFunction, target: Target, values: Mapping[str, Value]
) -> list[Block]:
    loops = Analyses.of(function, target).loops
    blocks = []
    for block in function.blocks:
        instrs, demands = block_demands(block.walk(), target)
        accesses = []
        for instr, demand in zip(instrs, demands, strict=False):
            slots = _slots(instr, target, values)
            accesses.append(Access(target.desc(instr), slots, FREE if slots else demand))
        weight = _TRIPS ** min(loops.depth(block.number), _DEEPEST)
        blocks.append(Block(accesses, demands[-1], weight))
    return blocks


def _slots(
    instr: MachineInstr, target: Target, values: Mapping[str, Value]
) -> tuple[Use | None, ...]:
    desc = target.desc(instr)
    if role_of(desc) is not Role.SLOTS:
        return ()
    slots = []
    for places in slots_of(desc):
        operands = [instr.operands[place] for place in places]
        uses = [_use(operand, target, values) for operand in operands if type(operand) is Reg]
        slots.append(next(filter(None, uses), None))
    return tuple(slots)


def _use(operand: Reg, target: Target, values: Mapping[str, Value]) -> Use | None:
    if value := values.get(operand.name):
        part = target.subreg(operand.subreg) if operand.subreg else None
        return (
            Use(value, part.offset // 32, -(-part.bits // 32))
            if part
            else Use(value, 0, value.width)
        )
    register = target.register(operand.name)
    if register is None or register.bank != "vgpr":
        return None
    return Use(None, register.first, register.dwords)
