"""What a cut loses that we cannot put back, as warnings."""

from collections.abc import Iterator

from mirtools.llvm.resume.cuts import ALLOCATED, ORDERED, Cut, before
from mirtools.llvm.resume.dumps import may_skip_saves
from mirtools.llvm.resume.forgotten import NAMED_BARRIER
from mirtools.llvm.resume.unreadable import shares_debug_slots
from mirtools.mir import MachineFunction, Module
from mirtools.passes import Remark


def _warning(function: MachineFunction, message: str) -> Remark:
    return Remark("warning", "llc", function.name, message)


def caveats_of_resuming(module: Module, start: Cut) -> Iterator[Remark]:
    """What differs from a straight run when we resume llc at `start`."""
    for function in module.functions:
        if _needs_alias_scopes(function, start):
            message = "alias scopes are ignored after a cut: the code is safe, but may wait longer"
            yield _warning(function, message)
        if ALLOCATED <= start <= before("stack-slot-coloring,1") and _spills(function):
            message = "after this cut spill slots are not shared, so more scratch memory is used"
            yield _warning(function, message + "; cut before postmisched instead")
        yield from _debug_caveats(function)


def caveats_of_plain_llc(module: Module) -> Iterator[Remark]:
    """What the user's own llc will lose of this module, which `compile` would not."""
    for function in module.functions:
        if may_skip_saves(function):
            message = (
                "pass -enable-ipra=0 to both runs of llc, or this callee can clobber registers"
            )
            yield _warning(function, message)
        yield from _debug_caveats(function)
    if module.functions and NAMED_BARRIER in module.ir.text:
        message = (
            "plain llc resumes with a named barrier count of 0; finish with 'mirtools compile'"
        )
        yield _warning(module.functions[0], message)


def _debug_caveats(function: MachineFunction) -> Iterator[Remark]:
    if shares_debug_slots(function):
        message = "debug variables share a stack slot, and only the first keeps its location"
        yield _warning(function, message)


def _needs_alias_scopes(function: MachineFunction, start: Cut) -> bool:
    """The schedulers use them for any access; after those, only the waits for copies to LDS."""
    if start > before("si-insert-waitcnts") or "!alias.scope" not in function.ir.text:
        return False
    return any(
        access.attribute("!alias.scope")
        for instr in function.walk()
        if start < ORDERED or "_LDS" in instr.opcode
        for access in instr.memory_operands
    )


def _spills(function: MachineFunction) -> bool:
    return any(instr.opcode.startswith("SI_SPILL") for instr in function.walk())
