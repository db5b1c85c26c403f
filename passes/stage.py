"""The points in llc's pipeline at which a pass can run, and how to tell them from the MIR."""

from enum import IntEnum

from mirtools.mir import MachineFunction, RegFlag
from mirtools.target import Target

# A header key of ours. Lifted code may hold waits, which would otherwise pass for a later stage.
LIFTED_KEY = "isLifted"


class Stage(IntEnum):
    """A cut in llc 22's pipeline. Later stages compare greater."""

    SSA = 0
    PRE_SCHED = 1
    PRE_RA = 2
    POST_RA = 3
    PRE_HAZARD = 4
    PRE_EMIT = 5

    @property
    def title(self) -> str:
        return _FACTS[self][0]

    @property
    def stop_flag(self) -> str:
        """The llc flag that dumps MIR at this stage."""
        return _FACTS[self][1]


_FACTS = {
    # After the first si-fold-operands llc would still fold new copies away.
    Stage.SSA: ("in SSA form", "-stop-after=si-fold-operands,1"),
    Stage.PRE_SCHED: ("before scheduling", "-stop-before=machine-scheduler"),
    Stage.PRE_RA: ("before register allocation", "-stop-before=greedy,2"),
    Stage.POST_RA: ("just after register allocation", "-stop-before=postmisched"),
    Stage.PRE_HAZARD: ("before hazard fixing", "-stop-before=si-pre-emit-peephole"),
    Stage.PRE_EMIT: ("ready for encoding", "-stop-before=amdgpu-lower-vgpr-encoding"),
}


def possible_stages(function: MachineFunction, target: Target) -> tuple[list[Stage], str]:
    """The stages that a function may be at, in order, and the evidence against the others."""
    if function.header.flag(LIFTED_KEY):
        return [Stage.POST_RA], "has been lifted"
    defs = [operand for instr in function.walk() for operand in instr.defs()]
    virtual = [operand for operand in defs if operand.is_virtual]
    if virtual:
        single = len({operand.name for operand in virtual}) == len(virtual)
        whole = not any(operand.subreg for operand in virtual)
        has_phis = any(instr.opcode == "PHI" for instr in function.walk())
        if has_phis or function.header.flag("noPhis") is False:
            return [Stage.SSA], f"still uses {virtual[0].name}, in SSA form"
        if single and whole and function.header.flag("isSSA") is not False:
            return [Stage.SSA, Stage.PRE_SCHED, Stage.PRE_RA], f"still uses {virtual[0].name}"
        return [Stage.PRE_SCHED, Stage.PRE_RA], f"uses {virtual[0].name} and is not in SSA form"
    if not defs and not function.header.flag("noVRegs"):
        return list(Stage), ""
    return _allocated_stages(function, target)


def _allocated_stages(function: MachineFunction, target: Target) -> tuple[list[Stage], str]:
    for instr in function.walk():
        if instr.opcode in ("S_SET_VGPR_MSB", "S_DELAY_ALU"):
            return [Stage.PRE_EMIT], f"already holds {instr.opcode}"
    waited, compiled = _loads_are_waited_for(function, target)
    if waited:
        return [Stage.PRE_HAZARD, Stage.PRE_EMIT], "already has its waits"
    # A test written by hand may leave out waits that a real kernel would have.
    if waited is False and compiled:
        return [Stage.POST_RA], "has its registers but not yet its waits"
    return [Stage.POST_RA, Stage.PRE_HAZARD, Stage.PRE_EMIT], "already has its registers"


def _loads_are_waited_for(function: MachineFunction, target: Target) -> tuple[bool | None, bool]:
    """Whether a wait precedes the uses of loads (None if none is used), and if they are from IR."""
    waited = None
    pending: dict[int, bool] = {}
    covered: set[int] = set()
    for block in function.blocks:
        pending.clear()
        for instr in block.walk():
            if instr.opcode.startswith("S_WAIT") and not instr.opcode.endswith("_soft"):
                covered.update(pending)
                pending.clear()
            flags = target.desc(instr).flags
            if "Call" in flags:
                pending.clear()  # the callee waits
            if "Meta" in flags or instr.opcode == "BUNDLE":
                continue
            for operand in instr.uses():
                register = target.register(operand.name)
                if register is None or operand.flags & (RegFlag.UNDEF | RegFlag.IMPLICIT):
                    continue
                for unit in register.units[::2]:
                    if unit in pending:
                        return False, pending[unit]
                    if unit in covered:
                        waited = True
            if "MayLoad" in flags and "Unknown" not in flags:
                from_ir = any(access.base.startswith("%ir.") for access in instr.memory_operands)
                for operand in instr.defs():
                    if not operand.is_implicit and (register := target.register(operand.name)):
                        pending.update(dict.fromkeys(register.units[::2], from_ir))
    return waited, False
