"""The work of `opt`: get MIR from any input, and write MIR that plain llc reads."""

from mirtools.llvm.process import DEFAULT_TIME_LIMIT
from mirtools.llvm.resume.repairs import repair
from mirtools.llvm.resume.scopes import renumber_scopes
from mirtools.mir import Module, format_mir, format_mir_exactly, parse_mir
from mirtools.mir.ir import IRModule
from mirtools.target.select import DEFAULT_TRIPLE, select_target


def mir_from_ir(
    ir: IRModule, data: bytes, path: str, cpu: str | None, stop_flag: str, time_limit: float
) -> Module:
    """Generate MIR with the embedded LLVM."""
    from mirtools.llvm.embedded import EmbeddedLlc

    generate = EmbeddedLlc(
        select_target(ir, cpu, path).cpu, ir.triple or DEFAULT_TRIPLE, time_limit
    )
    return parse_mir(generate(data, [stop_flag], path), f"<MIR of {path}>")


def format_for_llc(
    module: Module,
    cpu: str | None = None,
    *,
    exact: bool = False,
    reprint: bool = False,
    time_limit: float = DEFAULT_TIME_LIMIT,
) -> str:
    """Repair the module, and return text that llc resumes with the same meaning.

    With `exact`, untouched text is kept byte for byte and only edited instructions are repaired.
    """
    repair(module, edited_only=exact)
    if exact:
        return format_mir_exactly(module)
    fences = [
        instr
        for function in module.functions
        for instr in function.walk()
        if instr.opcode == "ATOMIC_FENCE"
    ]
    if fences:
        renumber_scopes(module)
    if any(fence.annotation("mmra") for fence in fences):
        _spell_out_fences(module, cpu, time_limit)
    return format_mir(module, reprint=reprint)


def _spell_out_fences(module: Module, cpu: str | None, time_limit: float) -> None:
    from mirtools.llvm.embedded import EmbeddedLlc
    from mirtools.llvm.resume.fences import Fences

    cpu = select_target(module.ir, cpu, module.path).cpu
    Fences(EmbeddedLlc(cpu, module.ir.triple or DEFAULT_TRIPLE, time_limit)).spell_out(module)
