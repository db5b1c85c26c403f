"""Check that a block has the same events in both functions, in an order that means the same."""

from bisect import bisect, insort
from collections.abc import Iterator

from mirtools.check.effects import LOAD, WAIT, Effect, must_precede
from mirtools.check.execution import Execution
from mirtools.check.explain import Explainer
from mirtools.check.findings import Finding, quote, refuted, undecided
from mirtools.check.machine import Event
from mirtools.check.values import Value

_COPY_WAITS = ("S_WAIT_ASYNCCNT", "S_WAIT_TENSORCNT")


def compare_events(execution: Execution) -> Iterator[Finding]:
    counts_loads = any(
        event.effect.kind == WAIT and event.instr.opcode not in _COPY_WAITS
        for traces in execution.traces.values()
        for event in traces[0].events
    )
    for place, traces in execution.traces.items():
        before, after = (trace.events for trace in traces)
        if [event.identity for event in before] == [event.identity for event in after]:
            continue
        block = f"bb.{execution.programs[1].blocks[place].source.number}"
        after = _without_added_waits(before, after)
        pairs, added, dropped = _match(before, after)
        if crossing := _misordered(before, after, pairs, execution.copies_sink):
            yield refuted(f"{block}: {crossing}")
        elif any(event.effect.kind != LOAD for event in added + dropped):
            finding = Explainer(execution).unmatched(block, added, dropped)
            yield finding
            if finding.status == "refuted":
                return
        elif added:
            yield undecided(f"{block}: the new load {quote(added[0].instr)} may fault")
        elif dropped and counts_loads:
            yield undecided(f"{block}: a wait may count the dropped {quote(dropped[0].instr)}")


def _without_added_waits(before: list[Event], after: list[Event]) -> list[Event]:
    """Give each old wait the first like it that follows all that it followed; drop the others."""
    waits = [place for place, event in enumerate(before) if event.effect.kind == WAIT]
    if len(waits) >= sum(event.effect.kind == WAIT for event in after):
        return after
    places = {event.identity: at for at, event in enumerate(after) if event.effect.kind != WAIT}
    kept: dict[int, Event] = {}
    earliest = 0
    for old in before:
        if old.effect.kind != WAIT:
            earliest = max(earliest, places.get(old.identity, -1) + 1)
            continue
        for at in range(earliest, len(after)):
            if (after[at].step.shape, after[at].arguments) == (old.step.shape, old.arguments):
                kept[at], earliest = after[at]._replace(identity=old.identity), at + 1
                break
    return [
        kept.get(at, event)
        for at, event in enumerate(after)
        if event.effect.kind != WAIT or at in kept
    ]


def _match(
    before: list[Event], after: list[Event]
) -> tuple[list[tuple[int, int]], list[Event], list[Event]]:
    """The old and new place of each common event in the new order; the added; the dropped."""
    places: dict[Value, list[int]] = {}
    for place, event in enumerate(before):
        places.setdefault(event.identity, []).append(place)
    pairs, added = [], []
    for place, event in enumerate(after):
        if old := places.get(event.identity):
            pairs.append((old.pop(0), place))
        else:
            added.append(event)
    dropped = sorted(place for left in places.values() for place in left)
    return pairs, added, [before[place] for place in dropped]


def _misordered(
    before: list[Event], after: list[Event], pairs: list[tuple[int, int]], copies_sink: bool
) -> str:
    """The first two events that changed places and must not; or ''."""
    passed: dict[Effect, list[tuple[int, int]]] = {}
    for pair in pairs:
        effect = before[pair[0]].effect
        for family, others in passed.items():
            if others[-1] < pair or not must_precede(effect.family, family, copies_sink=False):
                continue
            for old, new in others[bisect(others, pair) :]:
                if must_precede(effect, before[old].effect, copies_sink):
                    first, second = after[new].instr, after[pair[1]].instr
                    return f"{quote(first)} now comes before {quote(second)}, and must follow it"
        insort(passed.setdefault(effect.family, []), pair)
    return ""
