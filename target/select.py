"""Choose the target for an input from what the user and the input say."""

import re

from mirtools.mir import MirError, Position
from mirtools.mir.ir import IRModule
from mirtools.target.cpus import CPUS
from mirtools.target.description import LLVM_MAJOR, Target, get_target, require_supported
from mirtools.target.llvm24 import get_llvm24_target
from mirtools.target.target_id import TargetId

DEFAULT_TRIPLE = "amdgcn-amd-amdhsa"

# From LLVM 24 the triple names the CPU: amdgpu12.50 is gfx1250.
_VERSIONED_TRIPLE = re.compile(r"amdgpu(\d+)\.(\w+)")


def llvm_major_of(ir: IRModule) -> int:
    """The LLVM whose dialect a module is in."""
    return 24 if _VERSIONED_TRIPLE.match(ir.triple) else LLVM_MAJOR


def stated_cpus(ir: IRModule) -> list[str]:
    """The CPUs that an IR module names, in its triple or its functions' attributes."""
    cpus = {ir.attributes(function).get("target-cpu", "") for function in ir.definitions}
    if match := _VERSIONED_TRIPLE.match(ir.triple):
        cpus.add(f"gfx{match[1]}{match[2]}")
    return sorted(cpus - {""})


def select_target(ir: IRModule, cpu: str | None, path: str) -> Target:
    """The target that `cpu` or the input names. They must not contradict each other."""
    if cpu is not None:
        require_supported(cpu := TargetId.parse(cpu).cpu)
    stated = stated_cpus(ir)
    where = Position(path)
    if ir.triple and not ir.triple.startswith(("amdgcn", "amdgpu")):
        raise MirError(f"the input is for '{ir.triple}', not for an AMD GPU", where)
    if len(stated) > 1:
        note = "split it into one module per CPU"
        raise MirError(f"the input names several CPUs: {', '.join(stated)}", where, note)
    if stated and stated[0] not in CPUS:
        note = f"mirtools supports {', '.join(CPUS)}"
        raise MirError(f"the input is for {stated[0]}", where, note)
    if stated and cpu and cpu != stated[0]:
        note = f"drop -mcpu, or use -mcpu={stated[0]}"
        raise MirError(f"the input is for {stated[0]}, but -mcpu={cpu} was given", where, note)
    if not (stated or cpu):
        note = f"add -mcpu={' or -mcpu='.join(CPUS)}"
        raise MirError("the input does not say which CPU it is for", where, note)
    describe = get_target if llvm_major_of(ir) == LLVM_MAJOR else get_llvm24_target
    return describe(cpu or stated[0])
