"""Use what LDS addresses show: an access need not wait for a copy to other bytes.

LLVM makes every LDS access wait for all LDS DMA that it cannot tell apart by its variable, which
drains a ring of buffers in one array at each read. docs/passes/amdgpu-separate-lds.md has more.
"""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Final, NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.analysis.lds_spans import find_spans, record_span
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.base import Context, Pass
from mirtools.passes.stage import LIFTED_KEY, Stage
from mirtools.target import Target
from mirtools.target.counters import is_copy, reads_lds
from mirtools.target.kernel import Kernel
from mirtools.target.sync import SYNC, Sync, Traffic, observed_by, queue_of, traffic_of

_DEEPEST: Final = 32


@dataclass(frozen=True)
class SeparateLds(Pass):
    """Let LDS accesses pass, and not wait for, copies that their addresses show to be apart."""

    name = "amdgpu-separate-lds"
    stage = Stage.POST_RA

    def run(self, function: MachineFunction, context: Context) -> None:
        target = context.target
        copies = [instr for instr in function.walk() if _is_counted_copy(instr, target)]
        if not copies or not function.header.flag(LIFTED_KEY):
            return
        is_bundled = any(instr.bundled and _sees_copies(instr, target) for instr in function.walk())
        if is_bundled or not Kernel.of(function, target).is_entry_point:
            return
        spans = find_spans(function, target)
        if unknown := [copy for copy in copies if copy not in spans]:
            context.missed(unknown[0], "the LDS address of this copy is not a known constant")
            return
        for instr, span in spans.items():
            record_span(instr, span)
        ring = _Ring(function, target, spans)
        if ring.loosened:
            for block in function.blocks:
                block.instructions = ring.code.get(block.number, block.instructions)
        for instr, (was, now) in ring.loosened.items():
            context.applied(instr, f"may run with {now} copies to other bytes in flight, not {was}")


class _Copies(NamedTuple):
    """The spans of those in flight, youngest first. From `owed` on, the input had finished them."""

    spans: tuple[frozenset[range], ...] = ()
    owed: int = _DEEPEST

    def joined(self, other: "_Copies") -> "_Copies":
        pairs = zip_longest(self.spans, other.spans, fillvalue=frozenset[range]())
        return _Copies(tuple(mine | theirs for mine, theirs in pairs), min(self.owed, other.owed))

    def issued(self, span: range) -> "_Copies":
        spans = (frozenset([span]), *self.spans)
        if len(spans) > _DEEPEST:
            spans = (*spans[:-2], spans[-2] | spans[-1])
        # The last place stands for all older ones too, so a debt stays within it.
        owed = self.owed if self.owed == _DEEPEST else min(self.owed + 1, _DEEPEST - 1)
        return _Copies(spans, owed)

    def youngest_needed(self, span: range | None) -> int | None:
        """The age of the youngest owed copy that an access to these bytes could see."""
        for age in range(self.owed, len(self.spans)):
            if not span or any(
                s.start < span.stop and span.start < s.stop for s in self.spans[age]
            ):
                return age
        return None


class _Ring:
    """The code with each count of copies moved down to the accesses that need it."""

    def __init__(
        self, function: MachineFunction, target: Target, spans: dict[MachineInstr, range]
    ) -> None:
        self.target, self.spans = target, spans
        self.code: dict[int, list[MachineInstr]] = {}
        self.loosened: dict[MachineInstr, tuple[int, int]] = {}
        flow = ControlFlow(function, target)
        entering, pending = {flow.order[0]: _Copies()}, [flow.order[0]]
        while pending:
            number = pending.pop()
            leaving = self._run(flow.blocks[number], entering[number])
            for successor in flow.successors[number]:
                known = entering.get(successor)
                entering[successor] = leaving.joined(known) if known else leaving
                if entering[successor] != known:
                    pending.append(successor)

    def _run(self, block: MachineBasicBlock, copies: _Copies) -> _Copies:
        counters, code = self.target.hardware.counters, []
        for instr in block:
            desc = self.target.desc(instr)
            self.loosened.pop(instr, None)
            if instr.opcode == SYNC and Traffic.COPIES in (limits := Sync.of(instr).counts):
                owed = min(copies.owed, limits[Traffic.COPIES], _DEEPEST - 1)
                copies = copies._replace(owed=owed)
                rest = dict(Sync.of(instr).limits)
                del rest[Traffic.COPIES]
                code += [Sync(rest).instr()] if rest else []
                continue
            if (queue_of(Traffic.COPIES, counters), 0) in counters.left_in_flight(instr).items():
                copies = _Copies()
            elif _sees_copies(instr, self.target):
                is_plain = not any(operand.is_ordered for operand in instr.memory_operands)
                span = (
                    self.spans.get(instr)
                    if is_plain and (is_copy(desc) or reads_lds(desc))
                    else None
                )
                if (age := copies.youngest_needed(span)) is not None:
                    code.append(Sync({Traffic.COPIES: age}).instr())
                    if age > copies.owed:
                        self.loosened[instr] = copies.owed, age
                    copies = copies._replace(spans=copies.spans[:age])
            if _is_counted_copy(instr, self.target):
                copies = copies.issued(self.spans[instr])
            code.append(instr)
        self.code[block.number] = code
        return copies


def _is_counted_copy(instr: MachineInstr, target: Target) -> bool:
    return Traffic.COPIES in traffic_of(target.desc(instr), target.hardware.counters)


def _sees_copies(header: MachineInstr, target: Target) -> bool:
    """A wait for a copy may be a fence, so every access is taken to rely on it."""
    counters = target.hardware.counters
    return any(
        traffic_of(desc := target.desc(instr), counters) or observed_by(instr, desc)
        for instr in header.walk()
    )
