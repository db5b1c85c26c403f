"""The work of `opt`: get MIR from any input, and write MIR that plain llc reads."""

import re
from collections.abc import Iterator

from mirtools.llvm.process import DEFAULT_TIME_LIMIT
from mirtools.llvm.resume.caveats import caveats_of_plain_llc
from mirtools.llvm.resume.scopes import renumber_scopes
from mirtools.llvm.resume.unreadable import make_readable
from mirtools.llvm.source import Source
from mirtools.mir import (
    MachineFunction,
    MachineInstr,
    Module,
    format_mir,
    format_mir_exactly,
    parse_mir,
)
from mirtools.passes import Remark
from mirtools.target import CPUS, get_target
from mirtools.target.description import LLVM_MAJOR
from mirtools.target.select import DEFAULT_TRIPLE, llvm_major_of, select_target, stated_cpus
from mirtools.target.target_id import TargetId

_FENCE = re.compile(r"ATOMIC_FENCE|_soft |_lds_direct| (?:release|acq_rel|seq_cst) ")


def mir_from_ir(source: Source, cpu: str | None, stop_flag: str, time_limit: float) -> Module:
    """Generate MIR with the embedded LLVM."""
    from mirtools.llvm.embedded import EmbeddedLlc
    from mirtools.llvm.fence_waits import with_fence_waits

    features = [f"-mattr={name}" for name in TargetId.parse(cpu or "").features]
    cpu = select_target(source.ir, cpu, source.path).cpu
    source = source.with_generic_triple()
    llvm = EmbeddedLlc(cpu, source.ir.triple or DEFAULT_TRIPLE, time_limit)
    generated = llvm.generate(source.data, [*features, stop_flag], source.path)
    return parse_mir(with_fence_waits(generated, get_target(cpu)), f"<MIR of {source.path}>")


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
    make_readable(module, edited_only=exact)
    if exact:
        return format_mir_exactly(module)
    if any(map(_has_fences, module.functions)):
        renumber_scopes(module)
        _carry_fences(module, cpu, time_limit)
    return format_mir(module, reprint=reprint)


def caveats(module: Module, cpu: str | None) -> Iterator[Remark]:
    """What plain llc will get wrong in the text of `format_for_llc`."""
    yield from caveats_of_plain_llc(module)
    for function in () if _is_cpu_known(module, cpu) else filter(_has_fences, module.functions):
        from mirtools.llvm.resume.hard_waits import may_loop

        if may_loop(function):
            message = "llc may erase the wait of a fence in a loop; give -mcpu to prevent that"
            yield Remark("warning", "llc", function.name, message)


def _is_cpu_known(module: Module, cpu: str | None) -> bool:
    return cpu is not None or not set(stated_cpus(module.ir)).isdisjoint(CPUS)


def _has_fences(function: MachineFunction) -> bool:
    return any(_FENCE.search(_text_of(instr)) for instr in function.walk())


def _text_of(instr: MachineInstr) -> str:
    """Cheaper than parsing the operands of an instruction that nothing has looked at."""
    as_read = instr.as_read()
    return as_read[1] if as_read else str(instr)


def _carry_fences(module: Module, cpu: str | None, time_limit: float) -> None:
    from mirtools.llvm.embedded import EmbeddedLlc
    from mirtools.llvm.resume.fences import Fences
    from mirtools.llvm.resume.hard_waits import harden_waits

    is_annotated = any(i.annotation("mmra") for item in module.functions for i in item.walk())
    if not (is_annotated or _is_cpu_known(module, cpu)):
        return
    target = select_target(module.ir, cpu, module.path)
    fences = Fences(EmbeddedLlc(target.cpu, module.ir.triple or DEFAULT_TRIPLE, time_limit))
    if llvm_major_of(module.ir) == LLVM_MAJOR:
        harden_waits(module, fences, target)
    fences.spell_out(module)
