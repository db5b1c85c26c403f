"""Check that a block has the same events in both functions, in an order that means the same."""

import re
from bisect import bisect, insort
from collections.abc import Iterator
from typing import NamedTuple

from mirtools.check.addresses import Addresses
from mirtools.check.effects import LOAD, STORE, WAIT, Effect, must_precede, waits_longer
from mirtools.check.execution import Execution
from mirtools.check.explain import Explainer
from mirtools.check.findings import Finding, quote, refuted, undecided
from mirtools.check.machine import Event
from mirtools.check.values import ZERO, Value
from mirtools.mir import MachineInstr
from mirtools.target import Cpu

Places = tuple[int, int]  # of one event, before and after

_ADDRESS_OPERANDS = ("addr", "vaddr", "saddr", "srsrc", "soffset")
_COPY_WAITS = ("S_WAIT_ASYNCCNT", "S_WAIT_TENSORCNT")


class Pairing(NamedTuple):
    """The events of a block. `pairs` has the places of the common ones, in their new order."""

    before: list[Event]
    after: list[Event]
    pairs: list[Places]
    added: list[Event]
    dropped: list[Event]

    def common(self) -> Iterator[tuple[Event, Event]]:
        return ((self.before[was], self.after[now]) for was, now in self.pairs)


def pair_events(execution: Execution) -> dict[int, Pairing]:
    cpu = execution.programs[0].locations.target.hardware
    pairings = {}
    for place, (old, new) in execution.traces.items():
        after = _without_added_waits(old.events, new.events, cpu)
        pairs, added, dropped = _match(old.events, after)
        added = [event for event in added if place or not _is_entry_prefetch(event)]
        pairings[place] = Pairing(old.events, after, pairs, added, dropped)
    return pairings


def compare_events(
    execution: Execution, pairings: dict[int, Pairing], addresses: Addresses
) -> Iterator[Finding]:
    counts_loads = any(
        event.effect.kind == WAIT
        and event.instr.opcode.startswith("S_WAIT")
        and event.instr.opcode not in _COPY_WAITS
        for pairing in pairings.values()
        for event in pairing.before
    )
    explainer = None
    for place, (before, after, pairs, added, dropped) in pairings.items():
        block = f"bb.{execution.programs[1].blocks[place].source.number}"
        for first, second in _crossings(before, pairs, execution.copies_sink):
            events = before[first[0]], before[second[0]]
            is_plain = all(event.effect.kind in (LOAD, STORE) for event in events)
            doubt = _reason_to_doubt(events[0].instr, events[1].instr, execution)
            if is_plain and addresses.are_apart(*events, is_same_run=True):
                if not all(event.instr.opcode.startswith("DS_") for event in events):
                    continue
                doubt = "they are apart, but another wave may rely on the order of LDS accesses"
            moved, passed = quote(after[second[1]].instr), quote(after[first[1]].instr)
            reason = f"{block}: {moved} now comes before {passed}"
            yield undecided(f"{reason}; {doubt}") if doubt else refuted(f"{reason}, and must not")
        if any(event.effect.kind != LOAD for event in added + dropped):
            explainer = explainer or Explainer(execution)
            yield explainer.unmatched(place, added, dropped)
        elif added:
            yield undecided(f"{block}: the new load {quote(added[0].instr)} may fault")
        elif dropped and counts_loads:
            yield undecided(f"{block}: a wait may count the dropped {quote(dropped[0].instr)}")


def _is_entry_prefetch(event: Event) -> bool:
    """The prefetch from a null base with which a gfx1250 kernel starts."""
    return event.instr.opcode == "GLOBAL_PREFETCH_B8_SADDR" and event.arguments[:2] == (ZERO, ZERO)


def _without_added_waits(before: list[Event], after: list[Event], cpu: Cpu) -> list[Event]:
    """Give each old wait the first like it that follows all that it followed; drop the others."""
    was, now = ({e.identity for e in side if e.effect.kind == WAIT} for side in (before, after))
    if now <= was:
        return after
    places = {event.identity: at for at, event in enumerate(after) if event.effect.kind != WAIT}
    kept: dict[int, Event] = {}
    earliest = 0
    for old in before:
        if old.effect.kind != WAIT:
            earliest = max(earliest, places.get(old.identity, -1) + 1)
            continue
        for at in range(earliest, len(after)):
            is_same = (after[at].step.shape, after[at].arguments) == (old.step.shape, old.arguments)
            if is_same or waits_longer(after[at].instr, old.instr, cpu):
                kept[at], earliest = after[at]._replace(identity=old.identity), at + 1
                break
    return [
        kept.get(at, event)
        for at, event in enumerate(after)
        if event.effect.kind != WAIT or at in kept
    ]


def _match(
    before: list[Event], after: list[Event]
) -> tuple[list[Places], list[Event], list[Event]]:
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


def _crossings(
    before: list[Event], pairs: list[Places], copies_sink: bool
) -> Iterator[tuple[Places, Places]]:
    """The events that changed places with each other and must not, in their old order."""
    if pairs == sorted(pairs):
        return
    passed: dict[Effect, list[Places]] = {}
    for pair in pairs:
        effect = before[pair[0]].effect
        for family, others in passed.items():
            if others[-1] > pair and must_precede(effect.family, family, copies_sink=False):
                for other in others[bisect(others, pair) :]:
                    if must_precede(effect, before[other[0]].effect, copies_sink):
                        yield pair, other
        insort(passed.setdefault(effect.family, []), pair)


def _reason_to_doubt(first: MachineInstr, second: MachineInstr, execution: Execution) -> str:
    """Why two accesses may be apart after all, by rules of LLVM's that we do not rely on."""
    program = execution.programs[0]
    accesses = [*first.memory_operands, *second.memory_operands]
    if len(first.memory_operands) != 1 or len(accesses) != 2 or any(a.is_ordered for a in accesses):
        return ""
    for one, other in (accesses, accesses[::-1]):
        scopes, excluded = (
            set(re.findall(r"!\d+", program.function.ir.metadata.get(node or "", "")))
            for node in (one.attribute("!alias.scope"), other.attribute("!noalias"))
        )
        if scopes and scopes <= excluded:
            return "only their alias scopes say that they are apart"
    spans, bases = [], []
    for instr, access in zip((first, second), accesses, strict=True):
        desc = program.locations.target.desc(instr)
        offset = desc.imm(instr, "offset")
        if offset is None or not access.size or "VALU" in desc.flags:
            return ""
        spans.append(range(offset, offset + access.size))
        registers = [desc.reg(instr, name) for name in _ADDRESS_OPERANDS]
        bases.append([operand and (operand.name, operand.subreg) for operand in registers])
    if bases[0] == bases[1] and (
        spans[0].stop <= spans[1].start or spans[1].stop <= spans[0].start
    ):
        return "their offsets keep them apart within a lane, but not between lanes"
    return ""
