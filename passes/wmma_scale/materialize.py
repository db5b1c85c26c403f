"""Apply a policy to the scales of a function, report each decision, and insert the copies."""

from mirtools.analysis import Analyses
from mirtools.mir import MachineFunction, Reg, RegFlag
from mirtools.passes.base import Context
from mirtools.passes.wmma_scale.choice import Reader, best_keys, best_keys_with_loop_ties
from mirtools.passes.wmma_scale.room import Room
from mirtools.passes.wmma_scale.scales import (
    LOW_CLASSES,
    ScalarWmma,
    Scale,
    Scales,
    scalar_scale_uses,
)

# Frequencies become integers, so that ties are exact.
_WEIGHT_OF_ENTRY = 1 << 20


def materialize(context: Context, policy: str, depth: int, uniform_only: bool) -> None:
    uses = scalar_scale_uses(context.function, context.target)
    if not uses:
        return
    analyses = Analyses.of(context.function, context.target)
    found = Scales(uses, analyses, uniform_only)
    if policy == "pr":
        chosen = worthwhile = _choose_by_count(found, analyses, depth)
    else:
        chosen, worthwhile = _choose_by_frequency(found, analyses, depth)
    for wmma in found.wmmas:
        if reason := _reason_to_stay(wmma, chosen, worthwhile):
            context.missed(wmma.instr, reason)
    copied = [scale for scale in found.scales if scale in chosen]
    for scale in copied:
        served = len({use.instr for use in scale.uses})
        wmmas = "1 WMMA" if served == 1 else f"{served} WMMAs"
        message = f"copied {scale.value} to a VGPR in bb.{scale.point.block}, for {wmmas}"
        context.applied(scale.definition.instr, message)
    _insert_copies(context.function, copied, analyses)


def _choose_by_count(found: Scales, analyses: Analyses, depth: int) -> set[Scale]:
    readers = []
    for wmma in found.wmmas:
        if not wmma.obstacle:
            loop = analyses.loops.innermost(wmma.block.number)
            homes = {scale.definition.block.number for scale in wmma.scales}
            readers.append(Reader(wmma.scales, 1, bool(loop and homes.isdisjoint(loop.blocks))))
    return set(best_keys_with_loop_ties(readers, depth))


def _choose_by_frequency(
    found: Scales, analyses: Analyses, depth: int
) -> tuple[set[Scale], set[Scale]]:
    """The copies to make, and those that would be made if registers were free."""

    def weight(block: int) -> int:
        # As in the PR, a tie goes to taking the reads out of a loop.
        loop = analyses.loops.innermost(block)
        bonus = loop.depth if loop else 0
        return max(1, round(analyses.frequencies[block] * _WEIGHT_OF_ENTRY)) + bonus

    for scale in found.scales:
        found.sink(scale)
    costs = {scale: depth * weight(scale.point.block) for scale in found.scales}
    readers = [
        Reader(wmma.scales, weight(wmma.block.number)) for wmma in found.wmmas if not wmma.obstacle
    ]
    chosen = worthwhile = best_keys(readers, costs)
    room = Room(found, analyses)
    while crowd := room.crowded(chosen):
        # With a limit the problem is no longer a cut: give up the least gain per register.
        gains = {scale: -costs[scale] for scale in chosen}
        readers = [reader for reader in readers if all(key in gains for key in reader.keys)]
        for reader in readers:
            for scale in reader.keys:
                gains[scale] += reader.weight
        weakest = min(reversed(crowd), key=lambda scale: gains[scale] / scale.dwords)
        readers = [reader for reader in readers if weakest not in reader.keys]
        chosen = best_keys(readers, costs)
    return set(chosen), set(worthwhile)


def _reason_to_stay(wmma: ScalarWmma, chosen: set[Scale], worthwhile: set[Scale]) -> str:
    """Why a WMMA still reads an SGPR; or ''."""
    if wmma.obstacle:
        return f"cannot copy: {wmma.obstacle}"
    left = " and ".join(str(scale.value) for scale in wmma.scales if scale not in chosen)
    if left and worthwhile.issuperset(wmma.scales):
        return f"register pressure: no VGPR is free for {left}"
    return left and f"no gain: copying {left} adds as many SGPR reads as it removes, or more"


def _insert_copies(function: MachineFunction, scales: list[Scale], analyses: Analyses) -> None:
    copies = []
    for scale in scales:
        vector = function.create_virtual_register(LOW_CLASSES[scale.dwords])
        copy = scale.definition.instr.derive("COPY", [vector.with_flags(RegFlag.DEF), scale.value])
        copy.flags = ()
        copies.append((scale.point, copy))
        # The copy may now be the last to read the SGPR.
        for use in analyses.def_use.uses(scale.value.name):
            use.instr.set_operand(use.place, use.operand.with_flags(remove=RegFlag.KILL))
        for use in scale.uses:
            use.instr.set_operand(use.place, Reg(vector.name))
    # From the end, so that positions stay valid.
    for point, copy in sorted(copies, key=lambda item: -item[0].position):
        analyses.control_flow.blocks[point.block].instructions.insert(point.position, copy)
