"""Foresee the faults of llc 22's own unpacking, a part of `si-pre-emit-peephole` with no switch.

It splits a packed F32 instruction without checking the constant bus, which ends in an
illegal-instruction error, and it hangs on one inside a bundle.
"""

from collections.abc import Container, Iterable, Iterator

from mirtools.mir import MachineFunction, MachineInstr
from mirtools.passes.unpack.split import HIGH, LOW, Packed
from mirtools.target import Target
from mirtools.target.footprint import Numbering
from mirtools.target.packed import mfma_passes, never_coissued


def llc_unpacking_faults(function: MachineFunction, target: Target) -> list[MachineInstr]:
    """The instructions on which llc would fail if it ran `si-pre-emit-peephole` next."""
    if not target.hardware.has_mfma:
        return []
    faults = []
    for block in function.blocks:
        listing = list(block.walk())
        bundled = {member for instr in block for member in instr.bundled}
        for place, instr in enumerate(listing):
            if target.desc(instr).is_mfma:
                following = (listing[later] for later in range(place + 1, len(listing)))
                faults += faults_after(instr, following, bundled, function, target)
    return faults


def faults_after(
    mfma: MachineInstr,
    following: Iterable[MachineInstr],
    bundled: Container[MachineInstr],
    function: MachineFunction,
    target: Target,
) -> list[MachineInstr]:
    """The same for one MFMA. `following` has the members of bundles, which are in `bundled`."""
    return [
        chosen.instr
        for chosen in _chosen_by_llc(mfma, following, function, target)
        if chosen.instr in bundled or chosen.exceeds_constant_bus()
    ]


def _chosen_by_llc(
    mfma: MachineInstr, following: Iterable[MachineInstr], function: MachineFunction, target: Target
) -> Iterator[Packed]:
    room = mfma_passes(mfma, target) - 2
    numbering = Numbering(function, target)
    result = numbering.registers(mfma.defs())
    for instr in following:
        desc = target.desc(instr)
        if "Meta" in desc.flags or instr.opcode == "BUNDLE":
            continue
        is_packed = "PackedFP32" in desc.flags
        room -= 2 if is_packed else 1
        if room < 0 or (never_coissued(desc) and not is_packed):
            return
        if result & numbering.registers(instr.operands):
            return
        if is_packed:
            whole = Packed(instr, function, target)
            if whole.writes(LOW) & whole.reads(HIGH):
                return
            yield whole
