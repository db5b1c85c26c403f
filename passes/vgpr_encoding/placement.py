"""Choose, among the placements with the fewest switches, the one where they cost least."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from mirtools.mir import MachineBasicBlock, MachineInstr
from mirtools.passes.vgpr_encoding.clauses import Clause
from mirtools.passes.vgpr_encoding.demands import Demand
from mirtools.target import Target
from mirtools.target.delay import continues_accumulator
from mirtools.target.msb import ANY_MODE, NO_MODE, ZERO_MODE, lowest_mode
from mirtools.target.opcodes import InstrDesc

# What a switch costs in each position. Only the order of these matters.
_AFTER_WAIT = 1  # it issues with an ALU instruction, but not with a wait or a barrier
_AFTER_MEMORY = 2  # it holds up the run of memory instructions that it splits
_AFTER_MODE_WRITE = 4  # it needs an s_nop
_IN_BUNDLE = 8
_IN_CHAIN = 16  # the next WMMA loses the forwarded accumulator and needs a delay
_DROPS_CLAUSE = 32
_SWITCH = 1 << 32
_FORBIDDEN = 1 << 64

# The gaps of the switches so far, last first.
_Trail = tuple[int, "_Trail"] | None
_States = dict[int, tuple[int, _Trail]]
_cost = itemgetter(0)


class Stretch(NamedTuple):
    """Instructions `start` to `stop` run in `mode`. All but a block's first follow a switch."""

    start: int
    stop: int
    mode: int


def gap_costs(
    block: MachineBasicBlock,
    instrs: Sequence[MachineInstr],
    demands: Sequence[Demand],
    clauses: Sequence[Clause],
    follows_mode_write: bool,
    target: Target,
) -> list[int]:
    """The cost of a switch before each instruction, and at the end of the block."""
    costs = [_AFTER_MODE_WRITE if follows_mode_write else 0]
    for place, instr in enumerate(instrs):
        desc = target.desc(instr)
        cost = _cost_after(desc) if demands[place].keeps is None else _AFTER_MODE_WRITE
        if desc.is_wmma and place + 1 < len(instrs):
            cost += _IN_CHAIN * continues_accumulator(instr, instrs[place + 1], target)
        costs.append(cost)
    places = {instr: place for place, instr in enumerate(instrs)}
    for header in block:
        if header.bundled:
            members = [places[member] for member in header.walk() if member in places]
            for place in members[1:]:
                # A bundle of scalar code may hold offsets from its own start.
                costs[place] += _FORBIDDEN if demands[place].modes == ANY_MODE else _IN_BUNDLE
    for clause in clauses:
        for member in clause.members[1:]:
            costs[places[member]] += _DROPS_CLAUSE if clause.has_breaks else _IN_BUNDLE
    return costs


def place_switches(demands: Sequence[Demand], costs: Sequence[int]) -> list[Stretch]:
    """Cut a block into the fewest stretches, at the cheapest gaps, and of those the latest.

    This is a shortest path. A state is the set of modes that the open stretch still allows;
    the sets are nested, so there are only a few at a time.
    """
    states: _States = {ZERO_MODE: (0, None)}
    for gap, (modes, _, keeps) in enumerate(demands):
        least, trail = min(states.values(), key=_cost)
        switched = least + _SWITCH + costs[gap]
        if ANY_MODE not in states or switched <= states[ANY_MODE][0]:
            states[ANY_MODE] = (switched, (gap, trail))
        if modes != ANY_MODE:
            states = _narrowed(states, modes)
            states.pop(NO_MODE, None)
        if keeps is not None:
            states = _narrowed(states, keeps)
    gaps = [len(demands)]
    _, trail = min(states.values(), key=_cost)
    while trail:
        gap, trail = trail
        gaps.append(gap)
    stretches = [Stretch(0, gaps[-1], 0)]
    for start, stop in pairwise(reversed(gaps)):
        stretches.append(Stretch(start, stop, _choose_mode(demands[start:stop])))
    return stretches


def _narrowed(states: _States, modes: int) -> _States:
    narrowed: _States = {}
    for allowed, state in states.items():
        allowed &= modes
        if allowed not in narrowed or state[0] <= narrowed[allowed][0]:
            narrowed[allowed] = state
    return narrowed


def _choose_mode(demands: Sequence[Demand]) -> int:
    """A mode for a stretch, sparing instructions from being commuted where it can."""
    allowed = ANY_MODE
    for modes, _, keeps in demands:
        allowed &= modes
        if keeps is not None:
            # Where the mode is lost, no later instruction of the stretch needs it.
            allowed = allowed & keeps or allowed
    for demand in demands:
        allowed = allowed & demand.as_written or allowed
    return lowest_mode(allowed)


@cache
def _cost_after(desc: InstrDesc) -> int:
    if "Terminator" in desc.flags or desc.name.startswith(("S_CLAUSE", "V_WMMA_LD_SCALE")):
        return _FORBIDDEN
    if desc.name.startswith(("S_WAIT", "S_BARRIER", "S_DELAY_ALU")):
        return _AFTER_WAIT
    return 0 if desc.flags.isdisjoint(("VMEM", "SMRD", "DS")) else _AFTER_MEMORY
