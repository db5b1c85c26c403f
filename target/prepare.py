"""Make a freshly read module ready for analysis."""

from mirtools.mir import MachineFunction, Module, Reg, RegFlag
from mirtools.target.description import Target
from mirtools.target.limits import require_shallow_loops
from mirtools.target.select import select_target
from mirtools.target.validate import validate
from mirtools.target.vcc import narrow_vcc


def prepare(module: Module, cpu: str | None = None) -> Target:
    """Choose the module's target and check the module against it. Safe to repeat."""
    target = select_target(module.ir, cpu, module.path)
    for function in module.functions:
        validate(function, target)
        require_shallow_loops(function, target)
        narrow_vcc(function, target)
        mark_early_clobbers(function, target)
    return target


def mark_early_clobbers(function: MachineFunction, target: Target) -> None:
    """Flag the results that the opcode writes early, as llc does. It counts as no edit."""
    for instr in function.walk():
        desc = target.desc(instr)
        for place in range(desc.num_defs):
            result = instr.operands[place]
            is_early = desc.operands[place].early_clobber
            if is_early and type(result) is Reg and not result.flags & RegFlag.EARLY_CLOBBER:
                edited = instr.is_edited
                instr.set_operand(place, result.with_flags(RegFlag.EARLY_CLOBBER))
                if instr.source and not edited:
                    instr.source = instr.source._replace(code=str(instr), content=instr.content)
