"""A function as the mode sees it: which register each instruction has in each slot."""

from collections.abc import Mapping
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.mir import MachineFunction, MachineInstr, Reg
from mirtools.passes.affinity.ranges import Value
from mirtools.passes.vgpr_encoding.demands import (
    Demand,
    Role,
    block_demands,
    demand_for_groups,
    fewest_switches,
    role_of,
    slots_of,
)
from mirtools.target import Target
from mirtools.target.msb import GROUP_SIZE
from mirtools.target.opcodes import InstrDesc

# Each level of loop nesting counts as 16 trips, for up to 10 levels.
_TRIPS = 16
_DEEPEST = 10


class Use(NamedTuple):
    """An operand that starts `offset` registers into a value, or into the file for None."""

    value: Value | None
    offset: int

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


class Switches(NamedTuple):
    """Switches weighted by loop depth. Those in loops are a range, as llc may yet reorder them."""

    overall: int
    least_in_loops: int
    most_in_loops: int


def read_stream(
    function: MachineFunction, target: Target, values: Mapping[str, Value]
) -> list[Block]:
    loops = Analyses.of(function, target).loops
    blocks = []
    for block in function.blocks:
        instrs, demands = block_demands(block.walk(), target)
        accesses = [
            Access(target.desc(instr), _slots(instr, target, values), demand)
            for instr, demand in zip(instrs, demands, strict=False)
        ]
        weight = _TRIPS ** min(loops.depth(block.number), _DEEPEST)
        blocks.append(Block(accesses, demands[-1], weight))
    return blocks


def predict_switches(blocks: list[Block], first: Mapping[Value, int]) -> Switches:
    """What the lowering would insert, were each value to start at its `first` register."""
    overall = in_loops = hoisted = 0
    for block in blocks:
        switches = _weigh(block, first)
        overall += switches
        if block.in_loop:
            in_loops += switches
            hoisted += _weigh(_with_loads_hoisted(block), first)
    return Switches(overall, min(in_loops, hoisted), max(in_loops, hoisted))


def _weigh(block: Block, first: Mapping[Value, int]) -> int:
    demands = [_demand(access, first) for access in block.accesses]
    return block.weight * fewest_switches([*demands, block.end])


def _with_loads_hoisted(block: Block) -> Block:
    """The block with each LDS load above the arithmetic since the last barrier.

    llc schedules again after allocation, and tends to this order as far as dependences allow.
    """
    accesses: list[Access] = []
    passed: list[Access] = []
    for access in block.accesses:
        flags = access.desc.flags
        if "DS" in flags and "MayLoad" in flags:
            accesses.append(access)
            continue
        passed.append(access)
        if access.desc.name.startswith(("S_BARRIER", "ATOMIC_FENCE")):
            accesses += passed
            passed = []
    return block._replace(accesses=accesses + passed)


def _demand(access: Access, first: Mapping[Value, int]) -> Demand:
    if not access.slots:
        return access.demand
    registers = [use and use.register(first) for use in access.slots]
    if access.desc.name == "COPY" and registers[0] == registers[-1]:
        return access.demand  # the allocator deletes it
    groups = tuple(None if number is None else number // GROUP_SIZE for number in registers)
    return demand_for_groups(access.desc, groups)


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
        return Use(value, part.offset // 32 if part else 0)
    register = target.register(operand.name)
    return Use(None, register.first) if register and register.bank == "vgpr" else None
