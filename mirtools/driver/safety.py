"""What every compile but `-passes=none` does, to keep llc's own faults out of the code."""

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


def with_safe_lowering(
    passes: Sequence[Pass], cpu: Cpu, options: Mapping[str, OptionValue]
) -> list[Pass]:
    """The passes, then those of the safe lowering that they lack."""
    if not cpu.has_vgpr_groups:
        return [*passes, PadHazards()]
    missing = [name for name in ENCODING_PASSES if name not in [item.name for item in passes]]
    lowering = [configure(Registry().lookup(name), options) for name in missing]
    return [*passes, PadHazards(), *lowering]


def avoid_failing_unpacking(build: LlcRun) -> None:
    """Leave out llc's last peephole pass, which is optional, where it would fail or hang."""
    if not build.job.target.hardware.has_mfma or build.cut != cuts.before(_PEEPHOLE):
        return
    from mirtools.passes.unpack import llc_unpacking_faults

    for function in build.module.functions:
        for instr in llc_unpacking_faults(function, build.job.target)[:1]:
            message = f"{_PEEPHOLE} is left out, because it would fail to unpack this instruction"
            build.warnings[Remark("warning", "llc", function.name, message, str(instr))] = None
            build.skip_to(cuts.after(_PEEPHOLE))
