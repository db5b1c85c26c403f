"""The waits for LDS that code needs even where it does not ask for them."""

from collections.abc import Callable, Container, Iterable

from mirtools.analysis.control_flow import ControlFlow
from mirtools.mir import MachineInstr
from mirtools.passes.lower.waits.demands import Demand, Pause
from mirtools.target import InstrDesc
from mirtools.target.counters import Counters, arrives_at_barrier, reads_lds, writes_lds
from mirtools.target.sync import Traffic, queue_of

Code = dict[int, list[Demand | Pause]]


def add_implied_syncs(
    code: Code, flow: ControlFlow, counters: Counters, doubtful: Container[int] = ()
) -> None:
    """A barrier after which LDS is read publishes the LDS writes before it (PR #220357).

    In the `doubtful` blocks, one after which LDS is written also ends the reads before it.
    If a function never waits for its copies, each read of LDS may be of what they bring.
    """
    forgotten = dict.fromkeys(_forgotten_copies(code, counters), 0)
    before_reads = _barriers_before(reads_lds, code, flow)
    before_writes = _barriers_before(writes_lds, code, flow) if doubtful else set()
    for number, items in code.items():
        for index, item in reversed(list(enumerate(items))):
            sync = {Traffic.LDS_WRITES: 0, **forgotten} if item.instr in before_reads else {}
            if item.instr in before_writes and number in doubtful:
                sync[Traffic.LDS_READS] = 0
            if forgotten and isinstance(item, Demand) and reads_lds(item.desc):
                sync |= forgotten
            if sync:
                items.insert(index, Pause(item.instr, sync=sync))


def _barriers_before(
    is_access: Callable[[InstrDesc], bool], code: Code, flow: ControlFlow
) -> set[MachineInstr]:
    """The barriers after which such an access may come before the next barrier."""
    barriers: set[MachineInstr] = set()
    comes_next = dict.fromkeys(code, False)  # from the top of each block
    pending = list(code)
    while pending:
        number = pending.pop()
        comes = any(comes_next[successor] for successor in flow.successors[number])
        for item in reversed(code[number]):
            if isinstance(item, Pause) or item.is_valu:
                continue
            if arrives_at_barrier(item.instr):
                barriers.update([item.instr] if comes else ())
                comes = False
            else:
                comes = comes or is_access(item.desc)
        if comes and not comes_next[number]:
            comes_next[number] = True
            pending += flow.predecessors[number]
    return barriers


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
