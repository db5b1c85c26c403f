"""The waits for LDS that code needs even where it does not ask for them."""

from collections.abc import Iterable

from mirtools.analysis.control_flow import ControlFlow
from mirtools.passes.lower.waits.demands import Demand, Pause
from mirtools.target.counters import Counters, arrives_at_barrier, reads_lds, writes_lds
from mirtools.target.sync import Traffic, queue_of

Code = dict[int, list[Demand | Pause]]


def add_implied_syncs(code: Code, flow: ControlFlow, counters: Counters) -> None:
    """A barrier after which LDS is read publishes the LDS writes before it (PR #220357).

    If a function never waits for its copies, each read of LDS may be of what they bring.
    """
    forgotten = dict.fromkeys(_forgotten_copies(code, counters), 0)
    read_next = dict.fromkeys(code, False)  # before any barrier, from the top of each block
    pending = list(flow.order)
    while pending:
        number = pending.pop()
        is_read = any(read_next[successor] for successor in flow.successors[number])
        for item in reversed(code[number]):
            is_read = _is_read_next(item, is_read)
        if is_read and not read_next[number]:
            read_next[number] = True
            pending += flow.predecessors[number]
    for number, items in code.items():
        is_read = any(read_next[successor] for successor in flow.successors[number])
        for index in reversed(range(len(items))):
            item = items[index]
            if is_read and arrives_at_barrier(item.instr):
                items.insert(index, Pause(item.instr, sync={Traffic.LDS_WRITES: 0, **forgotten}))
            elif forgotten and isinstance(item, Demand) and reads_lds(item.desc):
                items.insert(index, Pause(item.instr, sync=forgotten))
            is_read = _is_read_next(item, is_read)


def _is_read_next(item: Demand | Pause, is_read_after: bool) -> bool:
    if isinstance(item, Pause) or item.is_valu:
        return is_read_after
    if arrives_at_barrier(item.instr):
        return False
    return is_read_after or reads_lds(item.desc)


def _forgotten_copies(code: Code, counters: Counters) -> Iterable[Traffic]:
    copies: dict[Traffic, None] = {}
    awaited: set[object] = set()
    for items in code.values():
        for item in items:
            if isinstance(item, Pause):
                awaited.update(item.sync, item.counts, item.soft_counts)
            elif "BARRIER_ARRIVE" in item.desc.name or item.desc.name.startswith("S_SLEEP"):
                return []  # a copy can report its end to a barrier in LDS, which the wave polls
            elif item.traffic and writes_lds(item.desc) and "DS" not in item.desc.flags:
                copies[item.traffic[0]] = None
    return [
        traffic
        for traffic in copies
        if (queue := queue_of(traffic, counters)) is not None
        and awaited.isdisjoint((traffic, counters.counter_of[queue]))
    ]
