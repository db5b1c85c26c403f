"""What the neighbours of a wait tell of its reason."""

from collections.abc import Iterator
from typing import Final

from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.lower.waits.demands import is_padding
from mirtools.target import Target
from mirtools.target.counters import ALU_WAIT, NO_ALU_WAIT
from mirtools.target.footprint import VECTOR_REGISTERS, Footprint
from mirtools.target.unstated import may_load_flag

_ARRIVE: Final = "DS_ATOMIC_ASYNC_BARRIER_ARRIVE_B64"

Gap = tuple[MachineInstr | None, list[MachineInstr], MachineInstr | None]


def _gaps(block: MachineBasicBlock, target: Target) -> Iterator[Gap]:
    """Each run of waits, between the real instructions on either side."""
    above, waits = None, []
    for instr in block.walk():
        if target.hardware.counters.is_wait(instr.opcode):
            waits.append(instr)
        elif not is_padding(instr, target):
            if waits:
                yield above, waits, instr
            above, waits = instr, []
    if waits:
        yield above, waits, None


def deliberate_waits(function: MachineFunction, target: Target) -> Iterator[MachineInstr]:
    """Those that may be an acquire's, after a load of two words or less.

    Also that of the header which loads the arguments where firmware does not preload them.
    """
    counters = target.hardware.counters
    for block in function.blocks:
        for above, waits, below in _gaps(block, target):
            if block is function.blocks[0] and below and below.opcode == "S_BRANCH":
                yield from waits
            elif above and may_load_flag(target.desc(above)):
                own = {counters.counter_of[queue] for queue in counters.joined(target.desc(above))}
                yield from (wait for wait in waits if not own.isdisjoint(counters.counts(wait)))
        yield from _early_waits(block, target)


def _early_waits(block: MachineBasicBlock, target: Target) -> Iterator[MachineInstr]:
    """Those that finish such a load before a load that needs none of the results."""
    counters = target.hardware.counters
    loaded: dict[str, int] = {}  # by counter, the registers since it was last 0
    flagged: set[str] = set()
    open_waits: list[tuple[MachineInstr, int]] = []
    is_next = False  # whether only padding has followed them
    for instr in block.walk():
        if is_padding(instr, target):
            for counter in (name for name, count in counters.counts(instr).items() if not count):
                open_waits += [(instr, loaded[counter])] if counter in flagged else []
                is_next |= counter in flagged
                flagged.discard(counter)
                loaded.pop(counter, None)
            continue
        desc = target.desc(instr)
        if is_next:
            reads, writes = Footprint.of(instr)
            open_waits = [item for item in open_waits if not item[1] & (reads | writes)]
            is_next = False
        queues = counters.joined(desc)
        if queues and desc.num_defs:
            yield from (wait for wait, _ in open_waits)
        if queues or "SideEffects" in desc.flags:
            open_waits = []
        for counter in map(counters.counter_of.__getitem__, queues):
            loaded[counter] = loaded.get(counter, 0) | Footprint.of(instr).writes
            flagged.update([counter] if may_load_flag(desc) else ())


def register_counters(
    block: MachineBasicBlock, target: Target, is_expert: bool
) -> Iterator[tuple[MachineInstr, list[str]]]:
    """The waits for XCNT and expert mode that the next instruction's registers can account for."""
    for above, waits, below in _gaps(block, target):
        counters = ["xcnt", "va_vdst", "vm_vsrc"] if below is None else _needs(below, target)
        is_pinned = any(instr and instr.opcode == _ARRIVE for instr in (above, below))
        for wait in waits:
            counts = target.hardware.counters.counts(wait)
            if wait.opcode == ALU_WAIT:
                if is_pinned or not is_expert or _has_other_fields(wait, target):
                    continue
            elif not wait.opcode.startswith("S_WAIT_XCNT"):
                continue
            yield wait, [counter for counter in counters if counter in counts]


def _needs(instr: MachineInstr, target: Target) -> list[str]:
    desc, (reads, writes) = target.desc(instr), Footprint.of(instr)
    if "Branch" in desc.flags:  # a wait ahead of a loop
        return ["xcnt", "va_vdst", "vm_vsrc"]
    is_access = bool(target.hardware.counters.joined(desc)) or "VMEM" in desc.flags
    return [
        *(["xcnt"] if writes and "VMEM" not in desc.flags else []),
        *(["va_vdst"] if is_access and (reads | writes) & VECTOR_REGISTERS else []),
        *(["vm_vsrc"] if writes & VECTOR_REGISTERS else []),
    ]


def _has_other_fields(wait: MachineInstr, target: Target) -> bool:
    others = NO_ALU_WAIT & ~sum(target.hardware.counters.waits[ALU_WAIT].values())
    return getattr(wait.operands[0], "value", 0) & others != others
