"""What a cut loses that we cannot put back, as warnings; and dumps that cannot be resumed."""

import re
from collections.abc import Iterator

from mirtools.llvm.resume.cuts import ALLOCATED, FRAME_LOWERED, ORDERED, Cut, after, before
from mirtools.llvm.resume.repairs import shares_debug_slots
from mirtools.llvm.resume.restore import NAMED_BARRIER
from mirtools.mir import MachineFunction, Module, Reg
from mirtools.passes import Remark
from mirtools.passes.stage import Stage, possible_stages
from mirtools.target import Target
from mirtools.target.registers import numbered_register

_LOCAL_DEFINITION = re.compile(r"define (?:internal|private) ")


def _warning(function: MachineFunction, message: str) -> Remark:
    return Remark("warning", "llc", function.name, message)


def check_resumable(module: Module, start: Cut, target: Target) -> None:
    """Raise MirError unless the functions can have been dumped at `start`."""
    for function in module.functions:
        stages, evidence = possible_stages(function, target)
        too_early = max(stages) <= Stage.PRE_RA and start >= ALLOCATED
        too_late = min(stages) >= Stage.PRE_HAZARD and start <= before("si-insert-waitcnts")
        unwaited = stages == [Stage.POST_RA] and start >= after("si-insert-waitcnts")
        ssa_fault = (stages == [Stage.SSA] and start > after("twoaddressinstruction")) or (
            Stage.SSA not in stages and _was_compiled(function) and start <= before("livevars")
        )
        if too_early or unwaited or ssa_fault or (too_late and _was_compiled(function)):
            message = f"@{function.name} {evidence}, so it was not dumped {_words(start)}"
            raise function.error(None, message, "start at the pass that llc stopped at")
        has_spills = any(instr.opcode.startswith("SI_SPILL_S") for instr in function.walk())
        if has_spills and after("virtregrewriter,0") <= start < before("greedy,2"):
            message = f"@{function.name} spills SGPRs, so llc crashes resuming {_words(start)}"
            raise function.error(None, message, "cut before greedy,0 or before greedy,2")


def losses_on_resuming(module: Module, start: Cut) -> Iterator[Remark]:
    """What differs from a straight run when we resume llc at `start`."""
    for function in module.functions:
        if _needs_alias_scopes(function, start):
            message = "alias scopes are ignored after a cut: the code is safe, but may wait longer"
            yield _warning(function, message)
        if ALLOCATED <= start <= before("stack-slot-coloring,1") and _spills(function):
            message = "after this cut spill slots are not shared, so more scratch memory is used"
            yield _warning(function, message + "; cut before postmisched instead")
        if start >= FRAME_LOWERED and (register := _unsaved_register(function)):
            yield _warning(
                function,
                f"WRONG CODE is likely: it overwrites {register}, which its callers expect it to "
                "save. The dump was made with IPRA; make it again with llc -enable-ipra=0",
            )
        yield from _debug_losses(function)


def losses_with_plain_llc(module: Module) -> Iterator[Remark]:
    """What the user's own llc will lose of this module, which `compile` would not."""
    for function in module.functions:
        if _may_skip_saves(function):
            message = (
                "pass -enable-ipra=0 to both runs of llc, or this callee can clobber registers"
            )
            yield _warning(function, message)
        yield from _debug_losses(function)
    if module.functions and NAMED_BARRIER in module.ir.text:
        message = (
            "plain llc resumes with a named barrier count of 0; finish with 'mirtools compile'"
        )
        yield _warning(module.functions[0], message)


def _debug_losses(function: MachineFunction) -> Iterator[Remark]:
    if shares_debug_slots(function):
        message = "debug variables share a stack slot, and only the first keeps its location"
        yield _warning(function, message)


def _words(cut: Cut) -> str:
    return cut.spelling.replace("=", " ")


def _was_compiled(function: MachineFunction) -> bool:
    """Whether llc selected this function from IR. One written by hand may start anywhere."""
    accesses = (access for instr in function.walk() for access in instr.memory_operands)
    return any(access.base.startswith("%ir.") for access in accesses)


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


def _may_skip_saves(function: MachineFunction) -> bool:
    """Whether IPRA lets this function use callee-saved registers without saving them."""
    definition = function.ir.definitions.get(function.name, "")
    is_local = _LOCAL_DEFINITION.match(definition) and " amdgpu_kernel " not in definition
    return bool(is_local) and "norecurse" in function.attributes


def _unsaved_register(function: MachineFunction) -> str:
    """A callee-saved register that is written before anything has read it to save it."""
    if not _may_skip_saves(function):
        return ""
    read: set[tuple[str, int]] = set()
    for instr in function.walk():
        read.update(_dwords(instr.uses()))
        for bank, number in _dwords(instr.defs()):
            if _is_callee_saved(bank, number) and (bank, number) not in read:
                return f"${bank}{number}"
    return ""


def _dwords(operands: list[Reg]) -> Iterator[tuple[str, int]]:
    for operand in operands:
        if register := numbered_register(operand.name):
            for offset in range(register.dwords):
                yield register.bank, register.first + offset


def _is_callee_saved(bank: str, number: int) -> bool:
    """LLVM 22's default convention: stripes of eight VGPRs from v40, and of SGPRs from s48."""
    if bank == "vgpr":
        return 40 <= number < 256 and number % 16 >= 8
    if bank == "sgpr":
        return 34 <= number < 40 or (number >= 48 and number % 16 < 8) or number >= 96
    return bank == "agpr" and number >= 32
