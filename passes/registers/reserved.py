"""The registers that may be neither vacated nor reused, and the functions where that is all."""

import re
from collections.abc import Iterator
from functools import cache

from mirtools.mir import MachineFunction, MachineInstr
from mirtools.passes.registers.accesses import Step, Stretch, is_inline_asm, physical_span
from mirtools.passes.registers.exec_mask import ExecFacts
from mirtools.target import InstrDesc, Target
from mirtools.target.kernel import Kernel
from mirtools.target.msb import SWITCH
from mirtools.target.registers import BANK_START

_AGPRS = range(BANK_START["agpr"], BANK_START["sgpr"])
_SGPRS = range(BANK_START["sgpr"], BANK_START["ttmp"])
# v40-47, v56-63, ... v248-255 and the AGPRs from a32, in the C and Fast calling conventions.
_CALLEE_SAVED = [*(register for register in range(40, 256) if register % 16 >= 8), *_AGPRS[32:]]
_NAMED_IN_ASSEMBLY = re.compile(
    r"(?:\b|\\0[9A])([vas])(?:cc)?(?:(\d+)|\s*\[\s*(\d+)\s*(?::\s*(\d+)\s*)?\])", re.I
)
_UNTRACKED = re.compile("exec|cmpx|movrel|swaprel|gpr_idx|vgpr_msb|s_call|pc_[bi]64", re.IGNORECASE)
_EXTRAORDINARY = re.compile(f"{SWITCH}|INLINEASM|MOVREL|SWAPREL|S_SET_GPR_IDX")
_MOVES_SGPR_SPILL = ("SI_SPILL_S32_TO_VGPR", "SI_RESTORE_S32_FROM_VGPR")
_RANGES = {"v": range(BANK_START["agpr"]), "a": _AGPRS, "s": _SGPRS}


def obstacle(instr: MachineInstr, desc: InstrDesc) -> str:
    """Why no register of a function with this instruction may be renamed, or ''."""
    if is_ordinary(desc):
        return ""
    if desc.is_unknown:
        return "the opcode is unknown, and so are the registers that it may reach"
    if desc.name == SWITCH:
        return "its switches are already in place"
    if is_inline_asm(instr):
        is_untracked = _UNTRACKED.search(str(instr.operands[0]))
        reason = "this inline assembly may change EXEC or reach registers that it does not name"
        return reason if is_untracked else ""
    if any(physical_span(op.name) or op.is_virtual for op in instr.uses() if op.is_implicit):
        return ""
    return "this indexes registers without naming the tuple that it may reach"


@cache
def is_ordinary(desc: InstrDesc) -> bool:
    return not (desc.is_unknown or _EXTRAORDINARY.search(desc.name))


def reserved_registers(
    function: MachineFunction, target: Target, timeline: list[Stretch], facts: ExecFacts
) -> set[int]:
    steps = [step for stretch in timeline for step in stretch.steps]
    kernel = Kernel.of(function, target)
    reserved = {register for register in range(_SGPRS.stop) if kernel.reserved >> 2 * register & 3}
    reserved.update(_listed(function.header.mapping("machineFunctionInfo").get("spillPhysVGPRs")))
    for step in steps:
        # The inactive lanes of such a register are live, though no liveness shows it.
        if step.time in facts.whole_wave or step.desc.name in _MOVES_SGPR_SPILL:
            reserved.update(
                at for access in step.accesses for at in access.used if at < _SGPRS.start
            )
        if is_inline_asm(step.instr):
            reserved.update(_named_in_text(step))
        # The stack and frame pointers, the return address and long branches use them unseen.
        if "Call" in step.desc.flags or "IndirectBranch" in step.desc.flags:
            reserved.update(_SGPRS)
    # A test written by hand may not say whether the function has a caller.
    exits = [step.desc.name for step in steps if _leaves(step)]
    if not kernel.is_entry_point or not all(name.startswith("S_ENDPGM") for name in exits):
        reserved.update(_CALLEE_SAVED, _SGPRS, _declared_saved(function), _never_written(steps))
    return reserved


def _leaves(step: Step) -> bool:
    return "Return" in step.desc.flags or step.desc.name.startswith(("S_SETPC", "S_SET_PC"))


def _declared_saved(function: MachineFunction) -> Iterator[int]:
    """Other calling conventions save more. Nothing in the code reads a restored register."""
    header = function.header
    yield from _listed(header.get("calleeSavedRegisters"))
    for slot in (*header.records("fixedStack"), *header.records("stack")):
        yield from _listed(slot.get("callee-saved-register"))


def _listed(value: object) -> Iterator[int]:
    for name in re.findall(r"\$\w+", str(value)):
        if span := physical_span(name):
            yield from range(span.first, span.stop)


def _named_in_text(step: Step) -> Iterator[int]:
    for bank, single, first, last in _NAMED_IN_ASSEMBLY.findall(str(step.instr.operands[0])):
        yield from _RANGES[bank.lower()][int(single or first) : int(single or last or first) + 1]


def _never_written(steps: list[Step]) -> set[int]:
    """A caller may count on these to survive, and takes its own register count from ours."""
    untouched = set(range(_SGPRS.start))
    for step in steps:
        for access in step.accesses:
            if access.writes:
                untouched.difference_update(access.used)
    return untouched
