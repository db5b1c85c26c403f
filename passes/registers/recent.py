"""Remember the webs of the last few functions, which one pass after another asks for.

Finding them takes longer than most rewrites do, and an assignment leaves them as they were but for
their numbers.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.analysis.lanes import is_debug
from mirtools.mir import MachineFunction
from mirtools.passes.registers.accesses import Locator, Stretch
from mirtools.passes.registers.operands import BANKS, demands_of
from mirtools.passes.registers.webs import Piece, Webs
from mirtools.target import Target
from mirtools.target.registers import BANK_START


class _Entry(NamedTuple):
    """A pass may edit the code that `webs` points into, so `parts` and `content` say how it was."""

    webs: Webs
    parts: list[object]
    content: list[object]


_recent: deque[_Entry] = deque(maxlen=2)


def webs_of(function: MachineFunction, target: Target) -> Webs:
    """The webs of an allocated function. Their `function` may be an equal copy. Do not edit."""
    content = _content(function, target)
    for entry in tuple(_recent):
        own = entry.webs.function
        if entry.content == content and _entry(entry.webs) == entry and own.ir is function.ir:
            return entry.webs
    webs = Webs(replace(function, blocks=list(function.blocks)), target)
    _recent.appendleft(_entry(webs))
    return webs


def carry_over(webs: Webs, bases: Sequence[int], allocated: MachineFunction) -> None:
    """Turn `webs` into those of `allocated`, the same instructions at these bases."""
    target = webs.target
    distances = [base - web.first for base, web in zip(bases, webs.webs, strict=True)]
    for web, distance in zip(webs.webs, distances, strict=True):
        if not distance:
            continue
        web.first, web.stop = web.first + distance, web.stop + distance
        web.pieces = [
            Piece(a + distance, b + distance, start, end) for a, b, start, end in web.pieces
        ]
        bank = next(bank for bank in reversed(BANKS) if BANK_START[bank] <= web.first)
        web.bank, origin = BANKS[bank], BANK_START[bank]
        for _, access in web.accesses:
            halves = access.halves >> 2 * (access.first - access.origin)
            access.first, access.stop = access.first + distance, access.stop + distance
            access.bank, access.origin = web.bank, origin
            access.halves = halves << 2 * (access.first - origin)
    for number, live in webs.live_in.items():
        webs.live_in[number] = {register + distances[web]: web for register, web in live.items()}
    for place, (old, block) in enumerate(zip(webs.timeline, allocated.blocks, strict=True)):
        instrs = (
            instr for instr in block.walk() if not is_debug(instr) and instr.opcode != "BUNDLE"
        )
        for step, instr in zip(old.steps, instrs, strict=True):
            if instr.opcode != step.instr.opcode:
                step.desc = target.desc(instr)
                step.demands = demands_of(step.desc, target)
            step.instr = instr
        webs.timeline[place] = webs.stretches[block.number] = Stretch(block, *old[1:])
    webs.function = replace(allocated, blocks=list(allocated.blocks))
    webs.flow, webs.locator = ControlFlow(allocated, target), Locator(allocated, target)
    _recent.appendleft(_entry(webs))


def _entry(webs: Webs) -> _Entry:
    function = webs.function
    return _Entry(webs, [*function.blocks, *function.walk()], _content(function, webs.target))


def _content(function: MachineFunction, target: Target) -> list[object]:
    lines = [instr.line for instr in function.walk()]
    return [target, function.name, dict(function.header.entries), lines, function.fingerprint()]
