"""Let one wait do for the next too, where the second would follow almost at once."""

from collections.abc import Sequence
from typing import Final

from mirtools.mir import MachineInstr
from mirtools.passes.lower.waits.demands import Demand
from mirtools.passes.lower.waits.flight import Counts
from mirtools.target.counters import Counters, arrives_at_barrier

# Over how many instructions a wait moves up. Those of expert mode last only a few cycles.
_REACH: Final = {"va_vdst": 4, "vm_vsrc": 4}
_REACH_FROM_BARRIER: Final = 2
# A wait for one of the last few VALU instructions is long if a WMMA is among them.
_MATRIX_SHADOW: Final = 3


def merge_waits(
    code: Sequence[Demand], plan: dict[MachineInstr | None, Counts], counters: Counters
) -> None:
    # For each counter: the wait that could take over, and the place where it last did or stands.
    open_waits: dict[str, tuple[Counts, int]] = {}
    since_matrix = _MATRIX_SHADOW
    for place, demand in enumerate(code):
        counts = plan.get(demand.instr, {})
        for counter in list(counts):
            reach = _REACH.get(counter, _REACH_FROM_BARRIER * arrives_at_barrier(demand.instr))
            if counter == "va_vdst" and since_matrix + counts[counter] < _MATRIX_SHADOW:
                reach = 0
            earlier, since = open_waits.get(counter, (None, 0))
            if earlier is not None and place - since <= reach:
                earlier[counter] = min(earlier[counter], counts.pop(counter))
                open_waits[counter] = earlier, place
            else:
                open_waits[counter] = counts, place
        if not counts:
            plan.pop(demand.instr, None)
        since_matrix = 0 if demand.desc.is_matrix else since_matrix + demand.is_valu
        if "Call" in demand.desc.flags:
            open_waits.clear()
        for queue, _ in demand.claims + demand.expert_claims if open_waits else ():
            open_waits.pop(counters.counter_of.get(queue, ""), None)
