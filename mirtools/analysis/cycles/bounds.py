"""Lower bounds on the cycles of one iteration, whatever the order of its instructions."""

from collections import Counter
from collections.abc import Mapping
from math import ceil

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.encode import Program
from mirtools.analysis.cycles.engine import Conditions
from mirtools.analysis.cycles.templates import Template
from mirtools.target.cpus.timing import SIMDS, Timing

_QUEUES = {r.LDS: "lds-queue", r.VMEM: "vmem-queue", r.TENSORS: "tensor-queue"}
_ROUNDS = 3


def unit_cycles(
    mix: Mapping[Template, int], timing: Timing, conditions: Conditions
) -> dict[str, int]:
    """For how long the waves of a SIMD need each resource, to do `mix` once each."""
    launch = conditions.launch
    waves, sharers = (launch.waves_per_simd, SIMDS) if launch else (1, 1)
    cycles = Counter[str](dict.fromkeys(("matrix", "issue", "valu", "trans"), 0))
    in_flight = 0.0
    for template, count in mix.items():
        op, total = template.op, count * waves
        needs: dict[str, float] = {"issue": op.slots / waves}
        if op.kind == r.MATRIX:
            # The vector ALU is closed in the cycles of the window that admit nothing for it.
            open_stages = op.valu_stages & (1 << template.work) - 1
            needs |= {"matrix": template.work, "valu": template.work - open_stages.bit_count()}
        elif op.kind == r.TRANS:
            needs |= {"trans": op.busy, "valu": 1 if timing.has_transcendental_unit else op.busy}
        elif op.kind == r.VALU:
            needs["valu"] = 0.5 if op.flags & r.PLAIN and waves > 1 else op.busy
        elif op.kind == r.SALU and waves > 1:
            needs["salu"] = 1
        elif op.kind == r.MEMORY:
            latency = op.latency * conditions.latency_scale
            if op.depth:
                needs[_QUEUES[op.queue]] = latency / op.depth / waves
            if op.path != r.NONE:
                path = timing.lds if op.path == r.LDS_PATH else timing.vmem
                needs[template.unit] = op.transfer * max(sharers, path.ports) / timing.cycle
                if path.dwords_in_flight:
                    in_flight += total * latency * op.width * sharers / path.dwords_in_flight
        cycles.update({name: need * total for name, need in needs.items()})
    if in_flight:
        cycles["vmem-queue"] = max(cycles["vmem-queue"], int(in_flight))
    return {name: int(need + 1e-6) for name, need in cycles.items()}


def shared_limit(cycles: Mapping[str, int]) -> int:
    """Waves that drift apart can be measured a little faster than this, but not for long."""
    return max(cycles.get(unit, 0) for unit in ("matrix", "lds", "vmem"))


def recurrence(program: Program, latency_scale: float) -> int:
    """The longest chain of results that leads from an instruction to itself an iteration later.

    Each instruction remembers where the longest chain to it began. Following the chains of a few
    iterations finds the dominant cycles in linear time; a missed cycle only lowers the bound.
    """
    inputs = [
        [
            (source, amount)
            if kind == r.RESULT
            else (source, int(program.ops[source].latency * latency_scale))
            for (kind, source), amount in links.items()
            if kind <= r.LOADED
        ]
        for links in program.ties
    ]
    ready = [0] * len(inputs)
    critical: list[tuple[int, int] | None] = [None] * len(inputs)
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
