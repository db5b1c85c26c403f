"""The top-down strategy's choice of the next instruction, rule by rule.

LLVM compares candidates in pairs. Here each rule narrows the whole pool, which gives the same
winner whenever the pairwise rules are transitive, at a fraction of the cost.
"""

from bisect import insort
from collections.abc import Sequence

from mirtools.analysis import DependenceGraph, Edge
from mirtools.mir import Imm, MachineInstr, Reg
from mirtools.passes.coexec.flavours import Flavour, Profile
from mirtools.passes.coexec.growth import SCALAR, VECTOR, PressureTracker
from mirtools.passes.coexec.units import Pipeline, Unit

# LLVM's own limit on its ready list. It keeps the time linear in a very wide region.
_MOST_CANDIDATES = 256
_MOVES = ("S_MOV_B32", "S_MOV_B64", "V_MOV_B32_e32")


class Picker:
    """Orders one region, once. `limits` is the vector and scalar pressure to stay under."""

    def __init__(
        self,
        graph: DependenceGraph,
        profiles: Sequence[Profile],
        carried: Sequence[int],
        pressure: PressureTracker,
        limits: tuple[int, int],
    ) -> None:
        self.graph = graph
        self.profiles = profiles
        self.flavours = [profile.flavour for profile in profiles]
        self.pressure = pressure
        self.limits = limits
        self.pipeline = Pipeline(profiles)
        self.unmet = [len(edges) for edges in graph.predecessors]
        self.ready = [0] * len(graph)
        self.wanted = list(carried)  # `ready`, or later if a carried access is in flight
        self.biases = [
            _physical_bias(instr, bool(edges))
            for instr, edges in zip(graph.instructions, graph.successors, strict=True)
        ]
        depths, self.heights = self._path_lengths()
        costs: dict[Flavour, dict[int, int]] = {}
        for node, profile in enumerate(profiles):
            costs.setdefault(profile.flavour, {})[node] = profile.cost
        self.units = {flavour: Unit(flavour, costs[flavour], depths) for flavour in costs}

    def order(self) -> list[int]:
        order = []
        candidates = [node for node, count in enumerate(self.unmet) if not count]
        while candidates:
            node = self._pick(candidates[:_MOST_CANDIDATES])
            candidates.remove(node)
            order.append(node)
            for released in self._issue(node):
                insort(candidates, released)
        return order

    def _pick(self, pool: list[int]) -> int:
        for rule in (
            self._by_physical_bias,
            self._by_excess_pressure,
            self._by_stall,
            self._by_unit,
            self._by_target,
            self._by_peak_pressure,
        ):
            if len(pool) > 1:
                pool = rule(pool)
        return pool[0]

    def _by_physical_bias(self, pool: list[int]) -> list[int]:
        return _least(pool, [self.biases[node] for node in pool])

    def _by_excess_pressure(self, pool: list[int]) -> list[int]:
        return self._by_pressure_above(pool, self.limits)

    def _by_peak_pressure(self, pool: list[int]) -> list[int]:
        return self._by_pressure_above(pool, self.pressure.peak)

    def _by_pressure_above(self, pool: list[int], limits: Sequence[int]) -> list[int]:
        for file in (VECTOR, SCALAR):
            room = limits[file] - self.pressure.live[file]
            growths = [self.pressure.growth[file][node] for node in pool]
            if max(growths) > room:
                pool = _least(pool, [growth if growth > room else room for growth in growths])
        return pool

    def _by_stall(self, pool: list[int]) -> list[int]:
        """The smallest stall; and if that is none, what feeds or orders memory."""
        flavours, wanted = self.flavours, self.wanted
        present = {flavours[node] for node in pool}
        opens = {flavour: self.pipeline.stall_free_cycle(flavour) for flavour in present}
        cycles = [max(wanted[node], opens[flavours[node]]) for node in pool]
        pool = _least(pool, cycles)
        if min(cycles) > self.pipeline.now:
            return pool
        return [node for node in pool if flavours[node] in (Flavour.DMA, Flavour.FENCE)] or pool

    def _by_unit(self, pool: list[int]) -> list[int]:
        """The most urgent unit, and in it the first of its front."""
        units = (self.units[flavour] for flavour in {self.flavours[node] for node in pool})
        unit = min(units, key=lambda unit: unit.rank)
        pool = [node for node in pool if self.flavours[node] is unit.flavour]
        if unit.flavour is Flavour.DS:
            pool = self._by_target(pool)
        return next(([node] for node in pool if unit.is_in_front(node)), pool)

    def _by_target(self, pool: list[int]) -> list[int]:
        """What the most urgent blocked instruction waits for, and of those the most critical."""
        loads_lds = self.flavours[pool[0]] is Flavour.DS
        for unit in sorted(self.units.values(), key=lambda unit: unit.rank):
            target = unit.target(self.unmet, loads_lds and unit.flavour is Flavour.WMMA)
            if target is None:
                continue
            if enabling := [node for node in pool if self.graph.orders(node, target)]:
                return [max(enabling, key=self.heights.__getitem__)]
        return pool

    def _issue(self, node: int) -> list[int]:
        """Schedule a node, and return those that were waiting only for it."""
        cycle = self.pipeline.issue(self.profiles[node], self.ready[node])
        self.units[self.flavours[node]].issue(node)
        self.pressure.issue(node)
        released = []
        for edge in self.graph.successors[node]:
            later = edge.after
            self.ready[later] = max(self.ready[later], cycle + self._latency(edge))
            self.wanted[later] = max(self.wanted[later], self.ready[later])
            self.unmet[later] -= 1
            if not self.unmet[later]:
                released.append(later)
        return released

    def _latency(self, edge: Edge) -> int:
        newer = self.profiles[edge.before].latency
        return newer if newer is not None and edge.kind == "raw" else edge.latency

    def _path_lengths(self) -> tuple[list[int], list[int]]:
        """The longest latency path from the region's top to each node, and on to its end."""
        depths = [0] * len(self.graph)
        heights = [0] * len(self.graph)
        edges = [(edge, self._latency(edge)) for out in self.graph.successors for edge in out]
        for edge, latency in edges:
            depths[edge.after] = max(depths[edge.after], depths[edge.before] + latency)
        for edge, latency in reversed(edges):
            heights[edge.before] = max(heights[edge.before], heights[edge.after] + latency)
        return depths, heights


def _least(pool: list[int], scores: list[int]) -> list[int]:
    best = min(scores)
    if best == max(scores):
        return pool
    return [node for node, score in zip(pool, scores, strict=True) if score == best]


def _physical_bias(instr: MachineInstr, has_successors: bool) -> int:
    """Negative to go early and positive to go late, so that physical registers live briefly."""
    if instr.opcode != "COPY" and instr.opcode not in _MOVES:
        return 0
    result, source = instr.operands[:2]
    into_physical = type(result) is Reg and result.is_physical
    if instr.opcode != "COPY":
        return int(into_physical and type(source) is Imm)
    if type(source) is Reg and source.is_physical:
        return -1
    return int(into_physical and not has_successors)
