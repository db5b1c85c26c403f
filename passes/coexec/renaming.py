"""Lift a loop's values out of their registers, and give them new ones for another order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mirtools.analysis.lanes import is_debug
from mirtools.mir import MachineFunction, Reg
from mirtools.passes.coexec.approach import approach
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.problem import Demand, Order
from mirtools.passes.registers import Budget
from mirtools.passes.registers.assigner import Bases
from mirtools.passes.registers.recent import webs_of
from mirtools.passes.registers.reordering import LIVE_IN, Reordering, Value
from mirtools.passes.registers.rewrite import renamed_block, with_bases
from mirtools.passes.registers.virtual import VirtualNames
from mirtools.target.registers import BANK_START


class Fit(NamedTuple):
    """An order, and the first register of each web of the function."""

    order: Order
    registers: Bases


class Renaming:
    """`lifted` is the body with a virtual register for each value that can move.

    `demands` compete for `capacity` vector registers and `scalar_capacity` SGPRs.
    """

    def __init__(self, body: Body, budget: Budget) -> None:
        self.body = body
        function = _whole_function(body)
        self._webs = webs = webs_of(function, body.target)
        self._reordering = Reordering(webs, budget, [block.number for block in body.blocks])
        self.original = Fit(body.order, self._reordering.homes)
        self.demands = [
            Demand(span.start, _opened([value for value in values if self._competes(value)]))
            for span, values in zip(body.spans, self._reordering.values, strict=True)
        ]
        vgprs, agprs, self.scalar_capacity = (
            len(set(range(BANK_START[bank], BANK_START[bank] + count)) - webs.reserved)
            for bank, count in zip(("vgpr", "agpr", "sgpr"), budget, strict=True)
        )
        self.capacity = vgprs + agprs
        stretches = self._reordering.stretches
        names = VirtualNames(webs, webs.named_in(block.number for block in body.blocks))
        self.webs = len(names)
        blocks = [renamed_block(stretch, names.name, names) for stretch in stretches]
        self.lifted = Body(replace(function, blocks=blocks, _registers={}), body.target, blocks)

    def openings(self) -> Iterator[tuple[int, int]]:
        """The first write of each web with each of the others, which `demands` expect to follow."""
        for span, values in zip(self.body.spans, self._reordering.values, strict=True):
            openers = _openers(values)
            pairs = {(openers.get(value.web, value.writer), value.writer) for value in values}
            yield from ((span.start + a, span.start + b) for a, b in sorted(pairs) if a != b)

    def fit(self, wanted: Order, start: Fit, predecessors: Sequence[Sequence[int]]) -> Fit:
        """Registers for the wanted order, or for the nearest that can be reached from `start`."""
        if bases := self._reordering.assign(self._local(wanted)):
            return Fit(wanted, bases)
        steps = [span[:-1] for span in self.body.spans]
        edges = [
            [
                (i - span.start, at - span.start)
                for at in span
                for i in predecessors[at]
                if i in span
            ]
            for span in steps
        ]
        orders, bases = approach(
            self._reordering, self._local(wanted), self._local(start.order), start.registers, edges
        )
        order: list[int] = []
        for span, local in zip(self.body.spans, orders, strict=True):
            order += (*(span.start + index for index in local), span[-1])
        return Fit(tuple(order), bases)

    def realise(self, order: Order, registers: Bases) -> Body:
        """The body of a new function, with this order and these registers."""
        function = with_bases(self._webs, registers)
        blocks = [function.block(block.number) for block in self.body.blocks]
        Body(function, self.body.target, blocks).apply(order)
        # A debugger is better told nothing about a variable than sent to the wrong register.
        for instr in (instr for block in blocks for instr in block if is_debug(instr)):
            for at, operand in enumerate(instr.operands):
                if type(operand) is Reg and self._webs.locator.span(operand):
                    instr.set_operand(at, Reg("$noreg"))
        return Body(function, self.body.target, blocks)

    def moved(self, registers: Bases) -> int:
        """How many values these registers move."""
        return sum(map(int.__ne__, registers, self.original.registers))

    def _competes(self, value: Value) -> bool:
        return self._webs.webs[value.web].first + value.offset not in self._webs.reserved

    def _local(self, order: Order) -> list[list[int]]:
        """Each block's order, without the marker at its end."""
        spans = self.body.spans
        return [[at - span.start for at in order[span.start : span.stop - 1]] for span in spans]


def adopt(function: MachineFunction, body: Body) -> None:
    """Give a function the code of a body, and the registers that go with it."""
    for block, new in zip(function.blocks, _whole_function(body).blocks, strict=True):
        block.instructions, block.live_ins = new.instructions, new.live_ins


def _whole_function(body: Body) -> MachineFunction:
    own = {block.number: block for block in body.blocks}
    return replace(body.function, blocks=[own.get(old.number, old) for old in body.function.blocks])


def _openers(values: Sequence[Value]) -> dict[int, int]:
    """The first writer of each web that is born in the block."""
    openers: dict[int, int] = {}
    for value in values:
        openers[value.web] = min(openers.get(value.web, value.writer), value.writer)
    return {web: writer for web, writer in openers.items() if writer != LIVE_IN}


def _opened(values: Sequence[Value]) -> list[Value]:
    """A tuple takes all its registers with its first write: little else fits in the gaps."""
    openers = _openers(values)
    seen: set[tuple[int, int]] = set()
    opened = []
    for value in sorted(values, key=lambda value: value.writer):
        registers = [(value.web, at) for at in range(value.offset, value.offset + value.width)]
        is_first = value.web in openers and seen.isdisjoint(registers)
        opened.append(value._replace(writer=openers[value.web]) if is_first else value)
        seen.update(registers)
    return opened
