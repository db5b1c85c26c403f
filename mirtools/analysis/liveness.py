"""Liveness by lane, of virtual and physical registers alike.

As in LLVM, a write ends the life of the old value even under a partial EXEC mask, and the inputs
of a PHI are read at the end of the blocks that they come from. Physical liveness is computed from
the instructions, not copied from `liveins:`; a call's register mask ends no life.
"""

from collections.abc import Iterator, Sequence

from mirtools.analysis.control_flow import ControlFlow
from mirtools.analysis.lanes import LaneSet, RegisterLanes
from mirtools.mir import BlockRef, MachineBasicBlock, MachineInstr, Reg


class Liveness:
    """`live_in[n]` and `live_out[n]` are the lanes that are live around block n. Do not edit."""

    def __init__(self, flow: ControlFlow, lanes: RegisterLanes) -> None:
        self._lanes = lanes
        self.live_in: dict[int, LaneSet] = {number: {} for number in flow.blocks}
        self.live_out: dict[int, LaneSet] = {number: {} for number in flow.blocks}
        # Only what is new travels, so the work is bounded by the size of the answer.
        arriving: dict[int, LaneSet] = {number: {} for number in flow.blocks}
        killed = {}
        for number, block in flow.blocks.items():
            killed[number] = self._killed(block)
            for instr in reversed(block.instructions):
                self.step_back(self.live_in[number], instr)
            for source in flow.predecessors[number]:
                _merge(arriving[source], self.live_in[number])
            self._read_phi_inputs(block, arriving)
        while arriving:
            number, lanes_arriving = arriving.popitem()
            fresh = _merge(self.live_out[number], lanes_arriving)
            surviving = {key: mask & ~killed[number].get(key, 0) for key, mask in fresh.items()}
            if fresh := _merge(self.live_in[number], surviving):
                for source in flow.predecessors[number]:
                    _merge(arriving.setdefault(source, {}), fresh)

    def step_back(self, live: LaneSet, instr: MachineInstr) -> None:
        """Turn the lanes that are live after an instruction into those live before it."""
        reads, writes, discards = self._lanes.effects(instr)
        for key, mask, _, _ in writes + discards:
            if rest := live.get(key, 0) & ~mask:
                live[key] = rest
            else:
                live.pop(key, None)
        if instr.opcode != "PHI":
            for key, mask, _, _ in reads:
                live[key] = live.get(key, 0) | mask

    def walk_back(self, block: MachineBasicBlock) -> Iterator[tuple[MachineInstr, LaneSet]]:
        """Each instruction from the last, with what is live after it, in one reused dict."""
        live = dict(self.live_out[block.number])
        for instr in reversed(block.instructions):
            yield instr, live
            self.step_back(live, instr)

    def live_before(self, block: MachineBasicBlock, index: int) -> LaneSet:
        """What is live before `block.instructions[index]`. This walks the rest of the block."""
        return self.above(block.instructions[index:], self.live_out[block.number])

    def above(self, code: Sequence[MachineInstr], live_after: LaneSet) -> LaneSet:
        """What is live before a straight line of instructions, given what is live after it."""
        live = dict(live_after)
        for instr in reversed(code):
            self.step_back(live, instr)
        return live

    def is_live(self, live: LaneSet, register: Reg) -> bool:
        """Whether any lane of an operand is in a set."""
        lanes = self._lanes.of(register.name, register.subreg)
        return lanes is not None and live.get(lanes.key, 0) & lanes.mask != 0

    def _killed(self, block: MachineBasicBlock) -> LaneSet:
        killed: LaneSet = {}
        for instr in block:
            _, writes, discards = self._lanes.effects(instr)
            for key, mask, _, _ in writes + discards:
                killed[key] = killed.get(key, 0) | mask
        return killed

    def _read_phi_inputs(self, block: MachineBasicBlock, live_out: dict[int, LaneSet]) -> None:
        for instr in block:
            if instr.opcode != "PHI":
                continue
            for value, source in zip(instr.operands[1::2], instr.operands[2::2], strict=False):
                if type(value) is not Reg or type(source) is not BlockRef or value.is_undef:
                    continue
                if lanes := self._lanes.of(value.name, value.subreg):
                    _merge(live_out[source.number], {lanes.key: lanes.mask})


def _merge(into: LaneSet, lanes: LaneSet) -> LaneSet:
    """Add lanes to a set, and return those that it lacked."""
    fresh = {}
    for key, mask in lanes.items():
        known = into.get(key, 0)
        if mask & ~known:
            fresh[key] = mask & ~known
            into[key] = known | mask
    return fresh
