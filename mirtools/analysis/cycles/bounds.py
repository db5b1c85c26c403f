"""Lower bounds on the cycles of one iteration, whatever the order of its instructions."""

from collections import Counter
from collections.abc import Iterable
from math import ceil

from mirtools.analysis.cycles import machine as m

_QUEUES = {m.LDS: "lds-queue", m.VMEM_QUEUE: "vmem-queue", m.TENSORS: "tensor-queue"}
_ROUNDS = 3


def unit_cycles(machine: m.Machine, padding: list[bool]) -> dict[str, int]:
    """How long the loop needs each resource. `padding` marks what another order might not need."""
    ops = machine.ops
    cycles = dict.fromkeys(("matrix", "issue", "valu", "trans"), 0)
    for index, is_padding in enumerate(padding):
        op = index * m.OP_SIZE
        kind = ops[op + m.KIND]
        if is_padding:
            continue
        cycles["issue"] += ops[op + m.SLOTS]
        if kind == m.MATRIX:
            cycles["matrix"] += ops[op + m.BUSY]
            # The vector ALU is closed in the cycles of the window that admit nothing for it.
            open_stages = ops[op + m.VALU_STAGES] & (1 << ops[op + m.BUSY]) - 1
            cycles["valu"] += ops[op + m.BUSY] - open_stages.bit_count()
        elif kind == m.TRANS:
            cycles["trans"] += ops[op + m.BUSY]
            cycles["valu"] += 1
        elif kind == m.VALU:
            cycles["valu"] += ops[op + m.BUSY]
    counted = [index * m.OP_SIZE for index, is_padding in enumerate(padding) if not is_padding]
    return cycles | {_QUEUES[queue]: time for queue, (time, _) in _queues(ops, counted).items()}


def slowest_queue(machine: m.Machine) -> tuple[int, int]:
    """The cycles that the busiest memory queue needs for an iteration, and its depth."""
    queues = _queues(machine.ops, range(0, len(machine.ops), m.OP_SIZE))
    return max(queues.values(), default=(0, 2))


def _queues(ops: m.Ints, counted: Iterable[int]) -> dict[int, tuple[int, int]]:
    latencies: Counter[int] = Counter()
    depths: dict[int, int] = {}
    for op in counted:
        if ops[op + m.KIND] == m.MEMORY and (queue := ops[op + m.QUEUE]) in _QUEUES:
            latencies[queue] += ops[op + m.LATENCY]
            depths[queue] = max(depths.get(queue, 1), ops[op + m.QUEUE_DEPTH])
    return {queue: (latencies[queue] // depth, depth) for queue, depth in sorted(depths.items())}


def recurrence(machine: m.Machine) -> int:
    """The longest chain of results that leads from an instruction to itself an iteration later.

    Each instruction remembers where the longest chain to it began. Following the chains of a few
    iterations finds the dominant cycles in linear time; a missed cycle only lowers the bound.
    """
    ops, links = machine.ops, machine.links
    count = len(ops) // m.OP_SIZE
    inputs: list[list[tuple[int, int]]] = []
    for op in range(0, len(ops), m.OP_SIZE):
        edges = []
        for link in range(ops[op + m.FIRST_LINK], ops[op + m.END_LINKS], m.LINK_SIZE):
            producer, kind, amount = links[link : link + m.LINK_SIZE]
            if kind in (m.RESULT, m.LOADED):
                latency = amount if kind == m.RESULT else ops[producer + m.LATENCY]
                edges.append((producer // m.OP_SIZE, latency))
        inputs.append(edges)
    ready = [0] * count
    critical: list[tuple[int, int] | None] = [None] * count
    for _ in range(_ROUNDS):
        for index, edges in enumerate(inputs):
            for edge in edges:
                if ready[edge[0]] + edge[1] > ready[index]:
                    ready[index] = ready[edge[0]] + edge[1]
                    critical[index] = edge
    return _longest_cycle(critical)


def _longest_cycle(critical: list[tuple[int, int] | None]) -> int:
    """The largest latency per iteration among the cycles that the critical inputs form."""
    longest = 0
    seen_from = [-1] * len(critical)
    for start in range(len(critical)):
        index = start
        while seen_from[index] < 0 and (edge := critical[index]):
            seen_from[index] = start
            index = edge[0]
        if seen_from[index] != start:
            continue
        latency = iterations = 0
        member = index
        while (edge := critical[member]) and not (latency and member == index):
            latency += edge[1]
            iterations += edge[0] >= member
            member = edge[0]
        longest = max(longest, ceil(latency / iterations))
    return longest
