"""Pack a loop into the records of the compiled search, and run its commands."""

import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import Final, NamedTuple

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.encode import Program
from mirtools.analysis.cycles.engine import COMPILED_MODULES, Conditions, build_machine, scatter
from mirtools.analysis.cycles.launch import Launch
from mirtools.native import NativeFunction, ints, packed_rows, rows
from mirtools.passes.coexec.kernels import annealing, commands, listing, pressure, pricing
from mirtools.passes.coexec.kernels import records as k
from mirtools.passes.registers.reordering import LIVE_IN, Value
from mirtools.target.cpus.timing import SIMDS

Order = tuple[int, ...]

EXPOSURE_PRICE: Final = k.CYCLE // 4
_LONE_WEIGHT: Final = 4  # sixteenths
_UNLIMITED: Final = 1 << 20


class Priced(NamedTuple):
    """An order of instruction indices and its price, in sixteenths of a cycle."""

    price: int
    order: Order


class Demand(NamedTuple):
    """The values of the block whose first instruction has the index `start`."""

    start: int
    values: list[Value]


class Genome(NamedTuple):
    """The fields of `Genes` and, by family, those of `FamilyGenes`."""

    weights: tuple[int, ...]
    families: tuple[tuple[int, ...], ...]


@cache
def _native() -> NativeFunction:
    modules = [*COMPILED_MODULES, k, pressure, pricing, listing, annealing, commands]
    return NativeFunction(commands.execute, modules)


def _pressure(vgprs: int, sgprs: int) -> int:
    return vgprs | sgprs << k.SCALAR_SHIFT


class Workspace:
    """One loop, ready to be searched. Without `demands`, register pressure is no concern.

    The last instruction of each block must stay last: it carries the change of pressure on the way
    to the next. `interpreted` runs the same code without compiling it.
    """

    def __init__(
        self,
        program: Program,
        predecessors: Sequence[Sequence[int]],
        demands: Sequence[Demand] = (),
        clobbers: Sequence[bool] = (),
        latency_scale: float = 1.0,
        interpreted: bool = False,
    ) -> None:
        self.program, self.predecessors = program, predecessors
        self.count = count = len(predecessors)
        conditions = Conditions(Launch(1, SIMDS), latency_scale)
        self._nodes = rows(k.Node, count)
        self._order = ints([0] * count)
        self.problem = problem = k.Problem(
            count=count,
            nodes=self._nodes,
            limit=_pressure(_UNLIMITED, _UNLIMITED),
            exposure_price=EXPOSURE_PRICE,
            random=1,
            order=self._order,
        )
        problem.machine, problem.start, problem.idle = (
            build_machine(program, conditions) for _ in range(3)
        )
        problem.current, problem.trial = (
            k.Draft(*(ints([0] * (count + 1)) for _ in range(3))) for _ in range(2)
        )
        self._add_lives(demands)
        self._add_edges()
        for node, op in zip(self._nodes, program.ops, strict=True):
            node.family = _family(op)
        for node, does_clobber in zip(self._nodes, clobbers, strict=False):
            node.clobbers = does_clobber
        self.families = sorted({node.family for node in self._nodes})
        self._execute: Callable[[k.Problem], int] = commands.execute if interpreted else _native()

    @property
    def work(self) -> int:
        """The effort so far, in issued instructions."""
        return self.problem.work

    def limit_pressure(self, vgprs: int, sgprs: int, tolerated: Order) -> None:
        """No order may pass the limits by more than `tolerated` does, at its peak or in total."""
        problem = self.problem
        problem.limit = limit = _pressure(vgprs, sgprs)
        self.price(tolerated)
        excesses = [pressure.excess(peak, limit) for peak in problem.current.peaks[: self.count]]
        problem.worst_tolerated, problem.total_tolerated = max(excesses), sum(excesses)

    def peak_pressure(self, order: Order) -> tuple[int, int]:
        """The most vector and scalar registers that are live at once."""
        self.price(order)
        peaks = self.problem.current.peaks[: self.count]
        return max(peak & k.VECTOR_MASK for peak in peaks), max(peaks) >> k.SCALAR_SHIFT

    def price(self, order: Order) -> Priced:
        return self._run(k.PRICE, order)

    def time(self, order: Order) -> int:
        """The price without the charge for register pressure."""
        return self.price(order).price % k.EXCESS_PRICE

    def list_schedule(self, base: Order, genome: Genome) -> Priced:
        families = packed_rows(k.FamilyGenes, [gene for row in genome.families for gene in row])
        self.problem.genes = k.Genes(*genome.weights, families)
        return self._run(k.LIST_SCHEDULE, base)

    def anneal(self, order: Order, settings: k.Annealing) -> Priced:
        self.problem.annealing = settings
        return self._run(k.ANNEAL, order)

    def anneal_in_crowd(self, conditions: Conditions, order: Order, work: int, seed: int) -> Order:
        """Anneal against a short run of the engine, which costs far more than the estimate.

        The estimate still counts, lest the order suit only the way in which these waves fell.
        """
        crowd = build_machine(self.program, conditions)
        crowd.warm_iterations, crowd.measured_iterations = 1, 2
        scatter(crowd, self.time(order) // k.CYCLE, random.Random(seed))
        self.problem.crowd, self.problem.lone_weight = crowd, _LONE_WEIGHT
        iterations = crowd.warm_iterations + crowd.measured_iterations
        trials = max(work // (self.count * (2 + crowd.wave_count * iterations)), 1)
        temperature = 2 * k.CYCLE * crowd.wave_count
        settings = k.Annealing(0, self.count, 1, trials, temperature, asks_engine=True)
        return self.anneal(order, settings).order

    def _run(self, command: int, order: Order) -> Priced:
        self.problem.command = command
        self._order[:] = order
        return Priced(self._execute(self.problem), tuple(self._order[:]))

    def _add_lives(self, demands: Sequence[Demand]) -> None:
        nodes, problem = self._nodes, self.problem
        uses: list[list[int]] = [[] for _ in range(self.count)]
        lives: list[int] = []
        all_readers: list[int] = []
        left_over = 0
        for start, values in demands:
            weights: dict[tuple[int, ...], int] = {}
            entering = leaving = 0
            for value in values:
                weight = value.width if value.is_vector else _pressure(0, value.width)
                if value.writer == LIVE_IN:
                    entering += weight
                elif value.readers or value.is_live_out:
                    nodes[start + value.writer].defined += weight
                else:
                    nodes[start + value.writer].unread += weight
                if value.is_live_out:
                    leaving += weight
                elif value.readers:
                    weights[value.readers] = weights.get(value.readers, 0) + weight
            if start:
                nodes[start - 1].defined += entering - left_over
            else:
                problem.entry_pressure = entering
            left_over = leaving
            for readers, weight in weights.items():
                for reader in readers:
                    uses[start + reader].append(len(lives) // 3)
                lives += weight, len(all_readers), len(all_readers) + len(readers)
                all_readers += (start + reader for reader in readers)
        all_uses: list[int] = []
        for node, own in zip(nodes, uses, strict=True):
            node.first_use, node.end_uses = len(all_uses), len(all_uses) + len(own)
            all_uses += own
        problem.lives = packed_rows(k.Life, lives)
        problem.uses, problem.readers = ints(all_uses), ints(all_readers)

    def _add_edges(self) -> None:
        successors: list[list[int]] = [[] for _ in range(self.count)]
        for index, earlier in enumerate(self.predecessors):
            for predecessor in earlier:
                successors[predecessor] += index, 0
        ops = self.program.ops
        latencies = [op.latency if op.kind == r.MEMORY else op.slots for op in ops]
        counters = [op.counter if op.kind == r.MEMORY else r.NONE for op in ops]
        slots = [op.slots for op in ops]
        edges: list[int] = []
        for index, (node, links) in enumerate(zip(self._nodes, self.program.ties, strict=True)):
            linked: dict[int, int] = {}
            awaited = []
            for (kind, source), amount in links.items():
                if kind >= r.COUNTED:
                    awaited.append(source if kind == r.COUNTED else counters[source])
                else:
                    latency = latencies[source] if kind == r.LOADED else amount
                    linked[source] = max(linked.get(source, 1), latency)
            node.first_predecessor = len(edges) // 2
            for other in self.predecessors[index]:
                latency = latencies[other] if counters[other] in awaited else slots[other]
                edges += other, linked.get(other, latency)
            node.first_successor = len(edges) // 2
            edges += successors[index]
            node.end_successors = len(edges) // 2
        self.problem.edges = packed_rows(k.Edge, edges)


def _family(op: r.Op) -> int:
    if op.kind == r.VALU:
        return k.MULTI_CYCLE if op.flags & r.EXCLUSIVE else k.PLAIN
    if op.kind == r.MEMORY:
        if op.flags & r.IS_COPY:
            return k.COPY
        if not op.flags & r.RETURNS:
            return k.STORE
        return k.LDS_LOAD if op.path == r.LDS_PATH else k.MEMORY_LOAD
    is_scalar = op.kind == r.META or (op.kind == r.SALU and not op.flags & r.SIGNALS)
    families = {r.TRANS: k.TRANSCENDENTAL, r.MATRIX: k.MULTIPLY}
    return k.SCALAR if is_scalar else families.get(op.kind, k.SYNCHRONISE)
