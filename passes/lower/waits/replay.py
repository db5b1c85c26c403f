"""Delete each `s_wait_xcnt` that a neighbouring `s_set_vgpr_msb` makes needless (PR #188527)."""

from mirtools.mir import MachineFunction, MachineInstr
from mirtools.passes.lower.waits.demands import is_padding
from mirtools.passes.lower.waits.explained import register_counters
from mirtools.target import Target


def drop_replay_waits(function: MachineFunction, target: Target) -> None:
    """Run this once the switches are in place: hardware waits for XCNT before each of them."""
    counters = target.hardware.counters
    for block in function.blocks:
        needless: set[MachineInstr] = set()
        waiting: list[MachineInstr] = []  # since the last real instruction
        accesses = None  # since the last switch
        for instr in block.walk():
            if instr.opcode == "S_SET_VGPR_MSB":
                needless.update(waiting)
                accesses = 0
            elif instr.opcode == "S_WAIT_XCNT":
                waiting.append(instr)
                if accesses is not None and accesses <= counters.counts(instr).get("xcnt", 0):
                    needless.add(instr)
            elif not is_padding(instr, target):
                waiting = []
                desc = target.desc(instr)
                if desc.is_unknown:
                    accesses = None
                elif accesses is not None and counters.replay_queue(desc):
                    accesses += 1
        if needless:
            # One with a reason of its own, such as an atomic behind it, stays.
            explained = register_counters(block, target, is_expert=False)
            needless.intersection_update(wait for wait, counters in explained if counters)
            block.instructions = [instr for instr in block if instr not in needless]
