"""Insert `s_delay_alu`, which lets other waves issue while an ALU result is on its way.

A delay is a hint: without it hardware stalls the whole SIMD instead, with the same results.
This replaces llc's pass of the same name, and the `llvm22` rules give exactly llc 22's delays.
The default adds PR #214101, as merged: a WMMA that accumulates into the result of the one just
before it has that result forwarded and needs no delay. It also has these later corrections:

- no delay reaches across a mode switch (PR #175925) or inline assembly;
- F64 transcendentals count as VALU (PR #180940), and tensor and LDS DMA do not;
- a select or carry-in does not wait for the compare or carry-out that made its mask (PR #205481);
- a function that allows one wave per SIMD gets no delays (PR #198638).
"""

from collections.abc import Sequence
from dataclasses import dataclass

from mirtools.analysis.control_flow import ControlFlow
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.delay_alu.pending import Needs, find_needs
from mirtools.passes.delay_alu.steps import Step, decode_block
from mirtools.passes.stage import Stage
from mirtools.target import cpus_where
from mirtools.target.delay import DELAY, MAX_SKIP, delay_operand
from mirtools.target.occupancy import Occupancy


@dataclass(frozen=True)
class InsertDelayAlu(Pass):
    """Insert s_delay_alu before dependent ALU instructions, but not in WMMA chains."""

    name = "amdgpu-insert-delay-alu"
    stage = Stage.PRE_EMIT
    cpus = cpus_where(lambda cpu: cpu.has_delay_alu)

    rules: str = option(
        "latest",
        "llc 22's exact behaviour, or that with accumulator reuse and the later corrections",
        flag="amdgpu-delay-alu-rules",
        choices=("latest", "llvm22"),
    )

    def run(self, function: MachineFunction, context: Context) -> None:
        if "optnone" in function.attributes:
            context.missed(None, "the function is optnone")
            return
        target, latest = context.target, self.rules == "latest"
        removed = sum(_remove_delays(block) for block in function.blocks)
        if latest and Occupancy.of(function, target).most_waves == 1:
            remark = context.applied if removed else context.missed
            remark(None, "no delays: the function allows one wave per SIMD, so none can fill them")
            return
        steps = {block.number: decode_block(block, target, latest) for block in function.blocks}
        needs = find_needs(steps, ControlFlow(function, target).successors)
        inserted = 0
        for block in function.blocks:
            inserted += _insert_delays(block, steps[block.number], needs[block.number])
            _explain(steps[block.number], context)
        if inserted or removed:
            context.applied(None, f"delays: {inserted} inserted, {removed} removed")


def _remove_delays(block: MachineBasicBlock) -> int:
    """One in a bundle stays: we never put one there, and the bundle may hold offsets across it."""
    kept = [instr for instr in block if instr.opcode != DELAY or instr.bundled]
    removed = len(block.instructions) - len(kept)
    block.instructions = kept
    return removed


def _insert_delays(block: MachineBasicBlock, steps: Sequence[Step], needs: Needs) -> int:
    delays: dict[MachineInstr, MachineInstr] = {}
    unpaired = None  # the step whose delay has room for a second id
    for index, ids in needs.items():
        if len(ids) == 1 and unpaired is not None and _can_skip(steps[unpaired:index]):
            paired = delay_operand(needs[unpaired][0], index - unpaired, ids[0])
            delays[steps[unpaired].instr].set_operand(0, paired)
            unpaired = None
        else:
            delays[steps[index].instr] = MachineInstr(DELAY, [delay_operand(ids[0], 0, *ids[1:])])
            unpaired = index if len(ids) == 1 else None
    instructions = []
    for instr in block:
        if instr in delays:
            instructions.append(delays[instr])
        instructions.append(instr)
    block.instructions = instructions
    return len(delays)


def _can_skip(steps: Sequence[Step]) -> bool:
    return len(steps) <= MAX_SKIP and not any(step.ends_skip for step in steps)


def _explain(steps: Sequence[Step], context: Context) -> None:
    for step in steps:
        if step.reuses_accumulator:
            context.applied(step.instr, "no delay for the accumulator: the last WMMA forwards it")
