"""Turn expert scheduling mode on where the compiler did not, if the cycle model gains by it.

Normally an access waits for every earlier VALU instruction, whether or not it needs the result.
In expert mode it waits only where an `s_wait_alu` says so, and lowering writes those.
"""

from dataclasses import dataclass

from mirtools.analysis.control_flow import ControlFlow
from mirtools.analysis.cycles import model_function
from mirtools.mir import Imm, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.lower import lower
from mirtools.passes.stage import LIFTED_KEY, Stage
from mirtools.target import Target
from mirtools.target.assembly import INLINE_ASM
from mirtools.target.counters import SCHED_MODE, expert_mode_set_by
from mirtools.target.cpus import cpus_where
from mirtools.target.entry import find_entry_sequence, sets_replay_mode
from mirtools.target.kernel import Kernel

_TWO_BITS = 1 << 11
_EXPERT = 2


@dataclass(frozen=True)
class ExpertMode(Pass):
    """Switch a kernel to expert scheduling mode, where that shortens its loops in the model."""

    name = "amdgpu-expert-mode"
    stage = Stage.POST_RA
    cpus = cpus_where(lambda cpu: cpu.has_expert_mode)

    min_gain: float = option(1.0, "the percentage of modelled loop clocks that it must save")

    def run(self, function: MachineFunction, context: Context) -> None:
        target = context.target
        kernel = Kernel.of(function, target)
        if kernel.is_expert or not (kernel.is_entry_point and function.header.flag(LIFTED_KEY)):
            return
        for instr in function.walk():
            if reason := _obstacle(instr, target):
                context.missed(instr, reason)
                return
        if ControlFlow(function, target).predecessors[function.blocks[0].number]:
            context.missed(None, "the kernel begins with a loop, so the switch has no place")
            return
        if not (normal := _loop_clocks(function.clone(), target)):
            return
        switched = function.clone()
        _switch_on(switched, target)
        expert = _loop_clocks(switched, target)
        figures = f"{normal:.0f} modelled loop clocks become {expert:.0f}"
        if expert > normal * (1 - self.min_gain / 100):
            context.missed(None, f"expert mode does not pay: {figures}")
            return
        _switch_on(function, target)
        context.applied(None, f"turned expert mode on: {figures}")


def _obstacle(instr: MachineInstr, target: Target) -> str:
    desc = target.desc(instr)
    if "Call" in desc.flags or ("Return" in desc.flags and not desc.name.startswith("S_ENDPGM")):
        return "other functions expect normal mode"
    if desc.is_unknown or INLINE_ASM in instr.flags or desc.name.startswith("INLINEASM"):
        return "this instruction may rely on normal mode"
    if expert_mode_set_by(instr, desc) is not None:
        return "the kernel chooses its own scheduling mode"
    return ""


def _switch_on(function: MachineFunction, target: Target) -> None:
    """Before any VALU instruction but that of the entry sequence."""
    code = function.blocks[0].instructions
    issued = [instr for instr in code if "Meta" not in target.desc(instr).flags]
    prologue = find_entry_sequence(issued) or list(filter(sets_replay_mode, issued[:1]))
    mode = [Reg("$mode", RegFlag.IMPLICIT | RegFlag.DEF), Reg("$mode", RegFlag.IMPLICIT)]
    switch = MachineInstr("S_SETREG_IMM32_B32", [Imm(_EXPERT), Imm(SCHED_MODE | _TWO_BITS), *mode])
    code.insert(code.index(prologue[-1]) + 1 if prologue else 0, switch)


def _loop_clocks(copy: MachineFunction, target: Target) -> float:
    lower(copy, target)
    return model_function(copy, target, final=True).loop_clocks
