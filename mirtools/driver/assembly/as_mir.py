"""Assembly as MIR, for `opt`."""

import re
from collections.abc import Mapping, Sequence

from mirtools.mir import MachineInstr, Module, Symbolic
from mirtools.mir.ir import IRModule
from mirtools.passes import Context, Pass, Remark, Stage
from mirtools.passes.lower import Lift
from mirtools.passes.lower.marks import insert_marks
from mirtools.passes.lower.obstacles import obstacle_to_lifting, obstacle_to_mending
from mirtools.passes.options import OptionValue, configure
from mirtools.target.assembly import Code
from mirtools.target.kernel import Kernel
from mirtools.target.opaque import is_opaque


def wants_lifting(passes: Sequence[Pass]) -> bool:
    """Code is lifted unless the first pass works on code that has its waits."""
    return not passes or Stage.POST_RA in passes[0].stages()


def as_mir(
    code: Code, lifts: bool, options: Mapping[str, OptionValue]
) -> tuple[Module, list[Remark]]:
    """The module of `code`, edited in place, and a warning for each function that is not lifted."""
    target, remarks = code.target, []
    for function in code.module.functions:
        body = code.bodies[function.name]
        obstacle = obstacle_to_mending(function, code)
        obstacle = obstacle or obstacle_to_lifting(function, target)
        insert_marks(function, body)
        if lifts and obstacle:
            message = f"not lifted, because {obstacle.reason}"
            place = function.position(obstacle.instr)[:2]
            remarks.append(Remark("warning", Lift.name, function.name, message, "", *place))
        elif lifts:
            context = Context(Lift.name, function, target, Stage.PRE_EMIT)
            configure(Lift, options).run(function, context)
        for instr in function.walk():
            _spell_as_mir(instr)
    code.module.ir = _declarations(code)
    return code.module, remarks


def _spell_as_mir(instr: MachineInstr) -> None:
    """MIR has no notation for an assembler's expression, nor for an opcode in lower case."""
    if not instr.opcode[0].isupper():
        instr.opcode = "ASM_" + re.sub(r"\W", "_", instr.opcode)
    instr.operands = tuple(
        Symbolic("symbol", '&"{}"'.format(operand.text.replace('"', "\\22")))
        if type(operand) is Symbolic and operand.kind != "mnemonic" and not is_opaque(operand)
        else operand
        for operand in instr.operands
    )


def _declarations(code: Code) -> IRModule:
    """IR that says only which functions there are, and for which CPU."""
    lines = []
    for function in code.module.functions:
        convention = "amdgpu_kernel " * Kernel.of(function, code.target).is_entry_point
        name = function.name.replace("\\", "\\5C").replace('"', "\\22")
        lines.append(f'define {convention}void @"{name}"() #0 {{ unreachable }}\n')
    return IRModule("".join(lines) + f'attributes #0 = {{ "target-cpu"="{code.target.cpu}" }}\n')
