"""Rules on where instructions and registers are, which equal values do not imply."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from operator import eq

from mirtools.check.execution import Execution
from mirtools.check.findings import Finding, quote, refuted, shorten, undecided
from mirtools.check.locations import is_read
from mirtools.check.program import Program
from mirtools.check.steps import SPOILS_INACTIVE
from mirtools.check.translation import PADDING
from mirtools.check.values import Value
from mirtools.mir import MachineInstr, Reg
from mirtools.target import InstrDesc, Target


def compare_ties(before: Program, after: Program) -> Iterator[Finding]:
    """Hardware reads a tied source from the result's register, and writes some results early."""
    for instr in after.function.walk():
        if why := _broken_tie(instr, after):
            like = (old for old in before.function.walk() if old.opcode == instr.opcode)
            if not any(_broken_tie(old, before) for old in like):
                yield refuted(f"{quote(instr)} {why}")
                return


@cache
def _constraints(desc: InstrDesc) -> tuple[dict[int, int], list[int]]:
    """The result that each tied source shares, and the results that are written early."""
    operands = list(enumerate(desc.operands))
    ties = {place: item.tied_to for place, item in operands if item.tied_to is not None}
    return ties, [place for place, item in operands if item.early_clobber]


def _broken_tie(instr: MachineInstr, program: Program) -> str:
    desc, operands = program.locations.target.desc(instr), instr.operands
    ties, early = _constraints(desc)
    if operands and type(last := operands[-1]) is Reg and last.tied_def is not None:
        ties = ties | {len(operands) - 1: last.tied_def}
    for place, partner in ties.items():
        source, result = operands[place], operands[min(partner, len(operands) - 1)]
        if type(source) is not Reg or type(result) is not Reg:
            continue
        if result.is_physical and is_read(source) and source.name != result.name:
            return f"reads {shorten(source.name)}, which is tied to {shorten(result.name)}"
    for result in (operands[place] for place in early):
        if type(result) is not Reg or result.is_virtual:
            continue
        written = set(program.builder.place(result).dwords)
        for place, source in enumerate(operands[: len(desc.operands)]):
            if type(source) is not Reg or place in ties or not is_read(source):
                continue
            accumulates = place == desc.index.get("src2") and source.name == result.name
            if not accumulates and not written.isdisjoint(program.builder.place(source).dwords):
                return f"writes its result before it has read {shorten(source.name)}"
    return ""


def compare_matrix_reuse(execution: Execution) -> Iterator[Finding]:
    """A WMMA with a reuse bit shares a matrix with its neighbour, so these keep their order."""
    target = execution.programs[0].locations.target
    for traces in execution.traces.values() if target.hardware.has_wmma else ():
        was, now = (
            [
                (value, instr)
                for step, _, value, instr in trace.computed
                if step.inactive & SPOILS_INACTIVE
            ]
            for trace in traces
        )
        reusing = [instr for _, instr in now if _reuses_matrix(instr, target.desc(instr))]
        if reusing and _neighbourhood(was, target) != _neighbourhood(now, target):
            yield undecided(f"the WMMAs around {quote(reusing[0])}, which reuses a matrix, differ")


def _reuses_matrix(instr: MachineInstr, desc: InstrDesc) -> bool:
    return bool(desc.imm(instr, "matrix_a_reuse") or desc.imm(instr, "matrix_b_reuse"))


def _neighbourhood(wmmas: list[tuple[Value, MachineInstr]], target: Target) -> list[object]:
    """Their results, and which registers each shares with the next."""
    matrices = [
        [
            op and (op.name, op.subreg)
            for op in map(partial(target.desc(i).reg, i), ("src0", "src1"))
        ]
        for _, i in wmmas
    ]
    shared = [list(map(eq, first, second)) for first, second in pairwise(matrices)]
    return [[value for value, _ in wmmas], shared]


def compare_indexed_spans(before: Program, after: Program) -> Iterator[Finding]:
    """Between `s_set_gpr_idx_on` and `_off`, every vector instruction's registers are indexed."""
    target = before.locations.target
    if before.rules.is_from_assembly and "S_SET_GPR_IDX_ON" in before.opcodes | after.opcodes:
        yield undecided("assembly does not say which registers S_SET_GPR_IDX_ON lets code reach")
    elif target.hardware.has_indexed_vgprs and _indexed(before) != _indexed(after):
        yield refuted("other instructions now lie between S_SET_GPR_IDX_ON and S_SET_GPR_IDX_OFF")


def _indexed(program: Program) -> list[tuple[str, int]]:
    found, is_on = [], False
    for instr in program.function.walk():
        if instr.opcode in ("S_SET_GPR_IDX_ON", "S_SET_GPR_IDX_OFF"):
            is_on = instr.opcode.endswith("_ON")
        elif is_on and instr.opcode.startswith(("V_", "COPY")) and instr.opcode not in PADDING:
            found.append((instr.opcode, len(instr.operands)))
    return found
