"""The registers that recolouring may neither vacate nor reuse."""

import re
from collections.abc import Iterator

from mirtools.mir import MachineFunction
from mirtools.passes.recolor.accesses import REGISTERS, Step, Stretch, is_inline_asm, vgpr_span
from mirtools.passes.recolor.exec_mask import ExecFacts

# v40-47, v56-63, ... v248-255, in the C and Fast calling conventions.
_CALLEE_SAVED = [register for register in range(40, 256) if register % 16 >= 8]
_NAMED_IN_ASSEMBLY = re.compile(
    r"(?:\b|\\0[9A])v(?:(\d+)|\s*\[\s*(\d+)\s*(?::\s*(\d+)\s*)?\])", re.I
)
_MOVES_SGPR_SPILL = ("SI_SPILL_S32_TO_VGPR", "SI_RESTORE_S32_FROM_VGPR")


def reserved_registers(
    function: MachineFunction, timeline: list[Stretch], facts: ExecFacts
) -> set[int]:
    steps = [step for stretch in timeline for step in stretch.steps]
    reserved = set(_declared_whole_wave(function))
    for step in steps:
        # The inactive lanes of such a register are live, though no liveness shows it.
        if step.time in facts.whole_wave or step.desc.name in _MOVES_SGPR_SPILL:
            for access in step.accesses:
                reserved.update(range(access.first, access.stop))
        if is_inline_asm(step.instr):
            reserved.update(_named_in_text(step))
    if not _is_kernel(function, steps):
        reserved.update(_CALLEE_SAVED, _declared_saved(function), _never_written(steps))
    return reserved


def _is_kernel(function: MachineFunction, steps: list[Step]) -> bool:
    """Whether the function has no caller. A test written by hand may not say."""
    if function.header.mapping("machineFunctionInfo").get("isEntryFunction") == "false":
        return False
    return all(step.desc.name.startswith("S_ENDPGM") for step in steps if _leaves(step))


def _leaves(step: Step) -> bool:
    return "Return" in step.desc.flags or step.desc.name.startswith("S_SETPC")


def _declared_whole_wave(function: MachineFunction) -> Iterator[int]:
    info = function.header.mapping("machineFunctionInfo")
    for key in ("wwmReservedRegs", "spillPhysVGPRs", "vgprForAGPRCopy"):
        yield from _listed(info.get(key))


def _declared_saved(function: MachineFunction) -> Iterator[int]:
    """Other calling conventions save more. Nothing in the code reads a restored register."""
    header = function.header
    yield from _listed(header.get("calleeSavedRegisters"))
    for slot in (*header.records("fixedStack"), *header.records("stack")):
        yield from _listed(slot.get("callee-saved-register"))


def _listed(value: object) -> Iterator[int]:
    for name in re.findall(r"\$\w+", str(value)):
        if span := vgpr_span(name):
            yield from range(span.first, span.stop)


def _named_in_text(step: Step) -> Iterator[int]:
    for single, first, last in _NAMED_IN_ASSEMBLY.findall(str(step.instr.operands[0])):
        yield from range(int(single or first), min(int(single or last or first) + 1, REGISTERS))


def _never_written(steps: list[Step]) -> set[int]:
    """A caller may count on these to survive, and takes its own register count from ours."""
    untouched = set(range(REGISTERS))
    for step in steps:
        for access in step.accesses:
            if access.writes:
                untouched.difference_update(range(access.first, access.stop))
    return untouched
