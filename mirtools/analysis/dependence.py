"""The dependence graph of a scheduling region.

Every topological order of it computes the same as the region, once `reorder` has corrected the
flags. It knows nothing of hazards, or of which register a wait protects: those are inserted
afterwards. An edge that follows from others may be left out, so its size is linear.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from mirtools.analysis import ordering
from mirtools.analysis.lanes import Effects, Lanes, RegisterLanes
from mirtools.mir import Imm, MachineFunction, MachineInstr, RegFlag
from mirtools.target import Target
from mirtools.target.counters import is_copy
from mirtools.target.sync import SYNC, Sync, Traffic, traffic_of

EdgeKind = Literal["raw", "waw", "war", "memory", "side-effect", "sched-barrier"]

_FLAG_REGISTERS = ("$scc", "$vcc_lo", "$vcc_hi")
_COPY_WAITS = {"S_WAIT_ASYNCCNT": "ASYNC_CNT", "S_WAIT_TENSORCNT": "TENSOR_CNT"}
_SIGNAL_TO_WAIT = 16
_SYNC_SCOPE = re.compile(r'syncscope\("([^"]*)"\)')
_NOBODY = -1


class Edge(NamedTuple):
    """`before` must precede `after`, ideally by `latency` cycles of LLVM's scheduling model.

    Two instructions have at most one edge, of the first kind that applies in `EdgeKind`.
    """

    before: int
    after: int
    kind: EdgeKind
    latency: int


class DependenceGraph:
    """Nodes are indices into `instructions`, a bundle being one. Every edge points forwards.

    With `sink_async_copies`, an asynchronous copy to LDS may move down past barriers, fences and
    LDS accesses. LLVM does not allow that, and the checker accepts it only as an assumption.
    """

    def __init__(
        self,
        instructions: Sequence[MachineInstr],
        function: MachineFunction,
        target: Target,
        lanes: RegisterLanes,
        sink_async_copies: bool = False,
    ) -> None:
        self.instructions = tuple(instructions)
        self.latencies = [_latency(instr, target, lanes) for instr in instructions]
        self._incoming: list[dict[int, Edge]] = [{} for _ in instructions]
        self._add_register_edges(lanes)
        self._add_ordering_edges(target, sink_async_copies)
        self._add_wait_latencies(function, target)
        self._add_sync_latencies(target)
        self.predecessors = [sorted(edges.values()) for edges in self._incoming]
        self.successors: list[list[Edge]] = [[] for _ in instructions]
        for edges in self.predecessors:
            for edge in edges:
                self.successors[edge.before].append(edge)

    def __len__(self) -> int:
        return len(self.instructions)

    @cached_property
    def ancestors(self) -> list[int]:
        """For each node, a bit mask of the nodes that must precede it. This is quadratic."""
        masks: list[int] = []
        for edges in self.predecessors:
            mask = 0
            for edge in edges:
                mask |= masks[edge.before] | 1 << edge.before
            masks.append(mask)
        return masks

    def orders(self, before: int, after: int) -> bool:
        """Whether a path leads from one node to another."""
        return self.ancestors[after] >> before & 1 == 1

    def allows(self, order: Sequence[int]) -> bool:
        """Whether this sequence of all the nodes respects every edge."""
        rank = {node: place for place, node in enumerate(order)}
        return sorted(order) == list(range(len(self))) and all(
            rank[edge.before] < rank[edge.after] for edges in self.predecessors for edge in edges
        )

    def _add(self, before: int, after: int, kind: EdgeKind, latency: int = 0) -> None:
        if before == after or _NOBODY in (before, after):
            return
        known = self._incoming[after].get(before)
        if known is None:
            self._incoming[after][before] = Edge(before, after, kind, latency)
        elif latency > known.latency:
            self._incoming[after][before] = known._replace(latency=latency)

    def _add_all(self, pairs: Iterable[ordering.Pair], kind: EdgeKind) -> None:
        for before, after in pairs:
            self._add(before, after, kind)

    def _add_register_edges(self, lanes: RegisterLanes) -> None:
        effects = [lanes.effects(instr) for instr in self.instructions]
        flags = [flag for name in _FLAG_REGISTERS if (flag := lanes.of(name))]
        dead = {flag: self._dead_writers(flag, effects, lanes) for flag in flags}
        lasting = list(effects)
        for node in sorted(set().union(*dead.values())):
            lasting[node] = _without(effects[node], [flag for flag in flags if node in dead[flag]])
        self._add_edges_from_writes(lasting)
        self._add_edges_to_writes(lasting)
        for flag in flags:
            if dead[flag]:
                self._keep_dead_writes_out_of_the_way(flag, dead[flag], effects)

    def _add_edges_from_writes(self, effects: list[Effects]) -> None:
        last = _Writers()
        for node, (reads, writes, _) in enumerate(effects):
            for lanes in reads:
                for writer in last.of(lanes):
                    self._add(writer, node, "raw", self.latencies[writer])
            for lanes in writes:
                for writer in last.of(lanes):
                    self._add(writer, node, "waw", 1)
            for lanes in writes:
                last.record(lanes, node)

    def _add_edges_to_writes(self, effects: list[Effects]) -> None:
        following = _Writers()
        # Any of the writes that rebuild a register may end up first, and so discard all of it.
        rebuilders: dict[str, set[int]] = {}
        for node in reversed(range(len(effects))):
            reads, writes, discards = effects[node]
            for lanes in writes:
                for writer in rebuilders.get(lanes.key, ()):
                    self._add(node, writer, "waw", 1)
            for lanes in reads:
                for writer in following.of(lanes).union(rebuilders.get(lanes.key, ())):
                    self._add(node, writer, "war")
            for lanes in writes:
                following.record(lanes, node)
            for whole in discards:
                rebuilders[whole.key] = following.of(whole)
                if _touches(reads, whole):
                    self._add_all(((node, writer) for writer in rebuilders[whole.key]), "war")
                following.record(whole, node)

    def _dead_writers(self, flag: Lanes, effects: list[Effects], lanes: RegisterLanes) -> set[int]:
        """The nodes whose write of SCC or VCC is marked `dead`, and is indeed not read."""
        dead = set()
        is_read = False
        for node in reversed(range(len(effects))):
            if _touches(effects[node].writes, flag):
                marks = [
                    operand.flags & RegFlag.DEAD
                    for operand in self.instructions[node].defs()
                    if (written := lanes.of(operand.name)) and _touches([written], flag)
                ]
                if marks and all(marks) and not is_read:
                    dead.add(node)
                is_read = False
            is_read = is_read or _touches(effects[node].reads, flag)
        return dead

    def _keep_dead_writes_out_of_the_way(
        self, flag: Lanes, dead: set[int], effects: list[Effects]
    ) -> None:
        """Dead writes need no order among themselves, but stay between the same live values."""
        writer = _NOBODY
        readers: list[int] = []
        clobbers: list[int] = []
        for node, (reads, writes, _) in enumerate(effects):
            if _touches(reads, flag):
                readers.append(node)
            if node in dead:
                self._add(writer, node, "waw")
                self._add_all(((reader, node) for reader in readers), "war")
                clobbers.append(node)
            elif _touches(writes, flag):
                for clobber in clobbers:
                    self._add(clobber, node, "waw", 1)
                writer, readers, clobbers = node, [], []

    def _add_ordering_edges(self, target: Target, sink_async_copies: bool) -> None:
        code = self.instructions
        accesses = plain = [ordering.reach_of(instr, target) for instr in code]
        if sink_async_copies:
            self._add_all(ordering.sinking_copy_order(code, accesses, target), "memory")
            plain = [
                ordering.Reach() if ordering.is_sinkable_copy(instr, target) else access
                for instr, access in zip(code, accesses, strict=True)
            ]
        self._add_all(ordering.memory_order(plain), "memory")
        self._add_all(ordering.side_effect_order(plain), "side-effect")
        self._add_all(ordering.sync_order(code, plain, target), "side-effect")
        self._add_all(ordering.scheduling_barrier_order(code, accesses, target), "sched-barrier")

    def _add_wait_latencies(self, function: MachineFunction, target: Target) -> None:
        """Fences, barriers and copy counters wait for more than their edges say so far."""
        descs = [target.desc(instr) for instr in self.instructions]
        copies: dict[str, list[int]] = {counter: [] for counter in _COPY_WAITS.values()}
        for node, (instr, desc) in enumerate(zip(self.instructions, descs, strict=True)):
            incoming = self._incoming[node]
            counter = _COPY_WAITS.get(desc.name)
            if counter or is_copy(desc):
                for earlier, edge in incoming.items():
                    if edge.kind == "raw" and not descs[earlier].flags.isdisjoint(copies):
                        incoming[earlier] = edge._replace(latency=1)
            if counter:
                pending = desc.imm(instr, "simm16") or 0
                for copy in copies[counter][::-1][pending : pending + 1]:
                    self._add(copy, node, "raw", self.latencies[copy])
            elif desc.name == "ATOMIC_FENCE" and not _is_within_wave(instr, function):
                for earlier in incoming:
                    if descs[earlier].flags & {"MayLoad", "MayStore"} == {"MayLoad"}:
                        self._add(earlier, node, "side-effect", self.latencies[earlier])
            elif desc.name == "S_BARRIER_WAIT":
                for earlier in incoming:
                    if descs[earlier].name.startswith("S_BARRIER_SIGNAL"):
                        self._add(earlier, node, "side-effect", _SIGNAL_TO_WAIT)
            elif is_copy(desc):
                for name in desc.flags.intersection(copies):
                    copies[name].append(node)

    def _add_sync_latencies(self, target: Target) -> None:
        accesses: dict[Traffic, list[int]] = {traffic: [] for traffic in Traffic}
        for node, instr in enumerate(self.instructions):
            for traffic in traffic_of(target.desc(instr), target.hardware.counters):
                accesses[traffic].append(node)
            for traffic, count in Sync.of(instr).counts.items() if instr.opcode == SYNC else ():
                if count < len(accesses[traffic]):
                    last = accesses[traffic][-1 - count]
                    self._add(last, node, "side-effect", self.latencies[last])


class _Writers:
    """For each lane, the node that was last recorded as writing it."""

    def __init__(self) -> None:
        self._nodes: dict[str, list[int]] = {}

    def of(self, lanes: Lanes) -> set[int]:
        return set(self._nodes.get(lanes.key, ())[lanes.start : lanes.stop])

    def record(self, lanes: Lanes, node: int) -> None:
        nodes = self._nodes.setdefault(lanes.key, [])
        nodes += [_NOBODY] * (lanes.stop - len(nodes))
        nodes[lanes.start : lanes.stop] = [node] * (lanes.stop - lanes.start)


def _touches(touched: Iterable[Lanes], wanted: Lanes) -> bool:
    return any(lanes.key == wanted.key and lanes.mask & wanted.mask for lanes in touched)


def _without(effects: Effects, flags: list[Lanes]) -> Effects:
    mask = sum(flag.mask for flag in flags)
    kept = (lanes for lanes in effects.writes if lanes.key != flags[0].key or lanes.mask & ~mask)
    return effects._replace(writes=tuple(kept))


def _latency(instr: MachineInstr, target: Target, lanes: RegisterLanes) -> int:
    if instr.opcode == "BUNDLE" and instr.bundled:
        slowest = max(_latency(member, target, lanes) for member in instr.bundled)
        return slowest + len(instr.bundled) - 1
    if "Meta" in target.desc(instr).flags:
        return 0
    is_scalar_copy = instr.opcode == "COPY" and not any(
        lanes.bank(written.key) in ("vgpr", "agpr") for written in lanes.effects(instr).writes
    )
    sched = target.sched(instr, ("sgpr" if is_scalar_copy else "vgpr", 1))
    return sched.latency if sched else 1


def _is_within_wave(fence: MachineInstr, function: MachineFunction) -> bool:
    return fence.operands[1] in (Imm(0), Imm(_wavefront_scope(function.ir.text)))


@lru_cache(maxsize=1)
def _wavefront_scope(module: str) -> int:
    """LLVM numbers scopes as it meets them: its own two, the module's, then the target's."""
    scopes = ["singlethread", "", *_SYNC_SCOPE.findall(module), "agent", "workgroup", "wavefront"]
    return list(dict.fromkeys(scopes)).index("wavefront")
