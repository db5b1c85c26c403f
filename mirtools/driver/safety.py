"""Keep llc's own faults out of code that it is cut for. In assembly the back half mends them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.run import LlcRun
from mirtools.mir import MachineFunction
from mirtools.passes import Context, Pass, Remark, Stage
from mirtools.passes.options import OptionValue, configure
from mirtools.passes.registry import Registry
from mirtools.target import Cpu

# On gfx1250 these replace llc's passes of the same names, and always run last.
ENCODING_PASSES = ("amdgpu-lower-vgpr-encoding", "amdgpu-insert-delay-alu")

_PEEPHOLE = "si-pre-emit-peephole"


@dataclass(frozen=True)
class PadHazards(Pass):
    """Insert the wait states that llc's hazard recogniser misses."""

    name = "pad-hazards"
    stage = Stage.PRE_EMIT

    def run(self, function: MachineFunction, context: Context) -> None:
        from mirtools.passes.lower.nops import insert_nops
        from mirtools.passes.lower.waits import insert_waits

        target = context.target
        for added in insert_waits(function, target):
            context.applied(added.before, added.describe())
        for instr, reason in insert_nops(function, target):
            context.applied(instr, reason)


def safe_lowering(
    passes: Sequence[Pass], cpu: Cpu, options: Mapping[str, OptionValue]
) -> list[Pass]:
    """The passes of the safe lowering that `passes` lack."""
    names = ENCODING_PASSES if cpu.has_vgpr_groups else ()
    missing = [name for name in names if name not in [item.name for item in passes]]
    return [PadHazards(), *(configure(Registry().lookup(name), options) for name in missing)]


def avoid_failing_unpacking(run: LlcRun) -> None:
    """Leave out llc's last peephole pass, which is optional, where it would fail or hang."""
    if not run.input.target.hardware.has_mfma or run.cut != cuts.before(_PEEPHOLE):
        return
    from mirtools.passes.unpack import llc_unpacking_faults

    for function in run.module.functions:
        for instr in llc_unpacking_faults(function, run.input.target)[:1]:
            message = f"{_PEEPHOLE} is left out, because it would fail to unpack this instruction"
            run.warnings[Remark("warning", "llc", function.name, message, str(instr))] = None
            run.skip_to(cuts.after(_PEEPHOLE))
