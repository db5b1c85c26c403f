"""Pack a loop into the arrays of the compiled search, and run its commands."""

from array import array
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from mirtools.analysis.cycles import machine as m
from mirtools.analysis.cycles import predict
from mirtools.native import NativeFunction
from mirtools.passes.coexec.kernels import annealing, commands, layout, listing
from mirtools.passes.coexec.values import LIVE_IN, Value

Order = tuple[int, ...]


class Priced(NamedTuple):
    """An order of instruction indices and its price, in sixteenths of a cycle."""

    price: int
    order: Order


class Demand(NamedTuple):
    """The values of the block whose first instruction has the index `start`."""

    start: int
    values: list[Value]


@cache
def _native() -> NativeFunction:
    return NativeFunction(commands.execute, [m, predict, layout, listing, annealing, commands])


def pressure(vgprs: int, sgprs: int) -> int:
    return vgprs | sgprs << layout.SCALAR_SHIFT


class Workspace:
    """One loop, ready to be searched. Without `demands`, register pressure is no concern.

    The last instruction of each block must stay last: it carries the change of pressure on the way
    to the next. `interpreted` runs the same code without compiling it.
    """

    def __init__(
        self,
        machine: m.Machine,
        predecessors: Sequence[Sequence[int]],
        demands: Sequence[Demand] = (),
        clobbers: Sequence[bool] = (),
        interpreted: bool = False,
    ) -> None:
        self.predecessors = predecessors
        self.count = len(predecessors)
        self.settings = array("q", bytes(8 * listing.SETTINGS_SIZE))
        self.settings[layout.COUNT] = self.count
        self.settings[layout.RANDOM] = 1
        self.settings[layout.LIMIT] = pressure(1 << 20, 1 << 20)
        self._nodes = [0] * (self.count * m.OP_SIZE)
        self._lists: list[int] = []
        uses = self._add_values(demands)
        self._add_nodes(machine, predecessors, uses, clobbers)
        self.families = set(self._nodes[layout.FAMILY :: m.OP_SIZE])
        scratch = [[0] * (self.count + 1)] * (1 + commands.SCRATCH_ARRAYS)
        contents = [self._nodes, self._lists, machine.ops, machine.links]
        contents += [machine.state, machine.marks] * 3 + scratch
        self._arrays = [self.settings, *(array("q", values) for values in contents)]
        self._execute: Callable[[], int] = (
            (lambda: commands.execute(self._arrays))
            if interpreted
            else _native().bind(self._arrays)
        )

    @property
    def work(self) -> int:
        """The effort so far, in issued instructions."""
        return self.settings[layout.WORK]

    def limit_pressure(self, vgprs: int, sgprs: int, tolerated: Order) -> None:
        """No order may pass the limits by more than `tolerated` does, at its peak or in total."""
        self.settings[layout.LIMIT] = limit = pressure(vgprs, sgprs)
        self.price(tolerated)
        excesses = [layout.excess(peak, limit) for peak in self._arrays[commands.PEAKS][:-1]]
        self.settings[layout.WORST_TOLERATED] = max(excesses)
        self.settings[layout.TOTAL_TOLERATED] = sum(excesses)

    def peak_pressure(self, order: Order) -> tuple[int, int]:
        """The most vector and scalar registers that are live at once."""
        self.price(order)
        peaks = self._arrays[commands.PEAKS][: self.count]
        return max(peak & layout.VECTOR_MASK for peak in peaks), max(peaks) >> layout.SCALAR_SHIFT

    def price(self, order: Order) -> Priced:
        return self._run(commands.PRICE, order)

    def time(self, order: Order) -> int:
        """The price without the charge for register pressure."""
        return self.price(order).price % layout.EXCESS_PRICE

    def list_schedule(self, base: Order, genes: Sequence[int]) -> Priced:
        self.settings[layout.GENES :] = array("q", genes)
        return self._run(commands.LIST_SCHEDULE, base)

    def anneal(self, order: Order, stretch: range, trials: int, temperature: int) -> Priced:
        self.settings[layout.LOW], self.settings[layout.HIGH] = stretch.start, stretch.stop
        self.settings[layout.TRIALS], self.settings[layout.TEMPERATURE] = trials, temperature
        return self._run(commands.ANNEAL, order)

    def _run(self, command: int, order: Order) -> Priced:
        self.settings[layout.COMMAND] = command
        indices = self._arrays[commands.INDICES]
        indices[: self.count] = array("q", order)
        return Priced(self._execute(), tuple(indices[: self.count]))

    def _add_values(self, demands: Sequence[Demand]) -> list[list[int]]:
        """Values that die in the same company count as one. Returns those that each node reads."""
        nodes, lists = self._nodes, self._lists
        uses: list[list[int]] = [[] for _ in range(self.count)]
        left_over = 0
        for start, values in demands:
            weights: dict[tuple[int, ...], int] = {}
            entering = leaving = 0
            for value in values:
                weight = value.width * (pressure(1, 0) if value.is_vector else pressure(0, 1))
                if value.writer == LIVE_IN:
                    entering += weight
                else:
                    field = layout.DEFINED if value.readers or value.is_live_out else layout.UNREAD
                    nodes[(start + value.writer) * m.OP_SIZE + field] += weight
                if value.is_live_out:
                    leaving += weight
                elif value.readers:
                    readers = tuple(value.readers)
                    weights[readers] = weights.get(readers, 0) + weight
            if start:
                nodes[(start - 1) * m.OP_SIZE + layout.DEFINED] += entering - left_over
            else:
                self.settings[layout.ENTRY_PRESSURE] = entering
            left_over = leaving
            for readers, weight in weights.items():
                for reader in readers:
                    uses[start + reader].append(len(lists))
                lists += (weight, len(lists) + layout.FIRST_READER + len(readers) - 1)
                lists += ((start + reader) * m.OP_SIZE for reader in readers)
        return uses

    def _add_nodes(
        self,
        machine: m.Machine,
        predecessors: Sequence[Sequence[int]],
        uses: list[list[int]],
        clobbers: Sequence[bool],
    ) -> None:
        nodes, lists = self._nodes, self._lists
        successors: list[list[int]] = [[] for _ in predecessors]
        for index, earlier in enumerate(predecessors):
            for predecessor in earlier:
                successors[predecessor].append(index * m.OP_SIZE)
        for index, earlier in enumerate(predecessors):
            node = index * m.OP_SIZE
            latencies = _latencies(machine, node)
            is_fence = machine.ops[node + m.KIND] in (m.FENCE, m.WAIT)
            nodes[node + layout.PREDECESSORS] = len(lists)
            for predecessor in earlier:
                other = predecessor * m.OP_SIZE
                awaited = is_fence and _awaits(machine.ops, node, other)
                latency = machine.ops[other + (m.LATENCY if awaited else m.SLOTS)]
                lists += (other, latencies.get(other, latency))
            nodes[node + layout.SUCCESSORS] = len(lists)
            lists += successors[index]
            nodes[node + layout.USES] = len(lists)
            lists += uses[index]
            nodes[node + layout.END] = len(lists)
            nodes[node + layout.FAMILY] = _family(machine.ops, node)
        for index, does_clobber in enumerate(clobbers):
            nodes[index * m.OP_SIZE + layout.CLOBBERS] = does_clobber


def _latencies(machine: m.Machine, op: int) -> dict[int, int]:
    ops, links = machine.ops, machine.links
    latencies: dict[int, int] = {}
    for link in range(ops[op + m.FIRST_LINK], ops[op + m.END_LINKS], m.LINK_SIZE):
        producer, kind, amount = links[link : link + m.LINK_SIZE]
        latency = ops[producer + m.LATENCY] if kind == m.LOADED else amount
        latencies[producer] = max(latencies.get(producer, 1), latency)
    return latencies


def _awaits(ops: m.Ints, wait: int, other: int) -> bool:
    if ops[other + m.KIND] != m.MEMORY:
        return False
    return ops[wait + m.LIMITS + ops[other + m.COUNTER]] != m.NO_LIMIT


def _family(ops: m.Ints, op: int) -> int:
    kind = ops[op + m.KIND]
    if kind == m.VALU:
        return listing.MULTI_CYCLE if ops[op + m.FLAGS] & m.EXCLUSIVE else listing.PLAIN
    if kind == m.MEMORY:
        if ops[op + m.COUNTER] in (m.COPIES, m.TENSORS):
            return listing.ASYNC_COPY
        if not ops[op + m.FLAGS] & m.RETURNS:
            return listing.STORE
        return listing.LDS_LOAD if ops[op + m.QUEUE] == m.LDS else listing.MEMORY_LOAD
    families = {m.TRANS: listing.TRANSCENDENTAL, m.MATRIX: listing.MULTIPLY}
    is_scalar = kind == m.META or (kind == m.SALU and not ops[op + m.FLAGS] & m.SIGNALS)
    return listing.SCALAR if is_scalar else families.get(kind, listing.SYNCHRONISE)
