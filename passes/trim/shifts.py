"""Leave a 16-bit value in the high half of its register, where its readers can take it from there.

gfx942 has no conversion to BF16. LLVM rounds with integer arithmetic, shifts the result down, and
selects a NaN in its place if need be. The `v_perm_b32` or `ds_write_b16` that follows could as well
read the high half, which spares one of five instructions for each element.
"""

from dataclasses import dataclass
from typing import NamedTuple

from mirtools.mir import Imm, MachineFunction, MachineInstr, Reg
from mirtools.passes.base import Context, Pass
from mirtools.passes.registers.accesses import Access, Step
from mirtools.passes.registers.operands import SGPR, VGPR
from mirtools.passes.stage import Stage
from mirtools.passes.trim.edits import Edits, move, plain
from mirtools.passes.trim.survey import Survey, has_loop_with

_SELECTS = ("V_CNDMASK_B32_e32", "V_CNDMASK_B32_e64")
_STORES = {"DS_WRITE_B16_gfx9": "DS_WRITE_B16_D16_HI"}
_PERMUTE = "V_PERM_B32_e64"
# Each half of a permute's selector: the low half of src0 or src1, and how to name the high one.
_LOW_HALVES = {"src0": 0x0504, "src1": 0x0100}
_WHOLE_HALVES = (0x0100, 0x0302, 0x0504, 0x0706)
_TO_HIGH_HALF = 0x0202


class _Fold(NamedTuple):
    """A select between a shifted value and a constant, and all that reads its result."""

    select: Step
    shift: Step
    shifted: Access
    other: Access
    constant: int
    readers: list[tuple[Step, Access]]


@dataclass(frozen=True)
class FoldShifts(Pass):
    """Let permutes and LDS stores read a high half, in place of shifting it down for them."""

    name = "amdgpu-fold-shifts"
    stage = Stage.POST_RA

    def run(self, function: MachineFunction, context: Context) -> None:
        if not has_loop_with(function, _is_shift):
            return
        survey = Survey(function, context.target)
        found = (_fold(step, survey) for step in survey.webs.steps() if step.desc.name in _SELECTS)
        if not (folds := list(filter(None, found))):
            return
        edits = Edits(survey)
        _Rewriter(edits).apply(folds)
        if edits.commit(function):
            context.applied(None, f"{len(folds)} shifts in loops are gone")
        else:
            context.missed(None, "no register is free for the shifted constants")


def _is_shift(instr: MachineInstr) -> bool:
    return instr.opcode == "V_LSHRREV_B32_e32" and instr.operands[1] == Imm(16)


def _entry(step: Step, survey: Survey) -> int | None:
    """The block before the step's loop, if there is just one and all lanes run in both."""
    loop = survey.loops.innermost(survey.stretch_at(step.time).block.number)
    if loop is None or not survey.is_free(step):
        return None
    entries = [at for at in survey.webs.flow.predecessors[loop.header] if at not in loop.blocks]
    times = step.time, survey.webs.stretches[loop.header].start + 1
    return entries[0] if len(entries) == 1 and survey.webs.exec.partial.isdisjoint(times) else None


def _constant(access: Access | None, survey: Survey) -> int | None:
    """The number that an operand always holds."""
    if access is None or survey.webs.webs[access.web].is_pinned:
        return None
    writer, *others = survey.writers((access.web, access.first))
    is_move = writer.desc.name in ("V_MOV_B32_e32", "S_MOV_B32") and not others
    source = writer.instr.operands[1] if is_move and not writer.accesses[0].kept else None
    return source.value % (1 << 32) if type(source) is Imm else None


def _fold(select: Step, survey: Survey) -> _Fold | None:
    desc, webs = select.desc, survey.webs.webs
    result, *sources = (select.access_at(desc.index[name]) for name in ("vdst", "src0", "src1"))
    has_modifiers = any(desc.imm(select.instr, f"src{number}_modifiers") for number in (0, 1))
    if result is None or has_modifiers or _entry(select, survey) is None:
        return None
    (writer, _), *readers = webs[result.web].accesses
    if writer is not select or not all(
        _takes_high_half(*reader, select, survey) for reader in readers
    ):
        return None
    for shifted, other in (sources, sources[::-1]):
        constant = _constant(other, survey)
        if shifted and other and constant is not None and len(webs[shifted.web].accesses) == 2:
            shift = webs[shifted.web].accesses[0][0]
            if _is_shift(shift.instr) and _reaches(shift, select, survey) and constant < 1 << 16:
                return _Fold(select, shift, shifted, other, constant, readers)
    return None


def _reaches(shift: Step, select: Step, survey: Survey) -> bool:
    """Whether the select could read what the shift does."""
    source = shift.accesses[-1]
    is_near = survey.stretch_at(select.time).start < shift.time < select.time
    writers = survey.writers((source.web, source.first))
    is_stale = any(shift.time <= writer.time < select.time for writer in writers)
    return (
        is_near
        and not is_stale
        and source.web in survey.names
        and _entry(shift, survey) is not None
    )


def _takes_high_half(step: Step, access: Access, select: Step, survey: Survey) -> bool:
    is_near = select.time < step.time < survey.stretch_at(select.time).stop
    if not (access.reads and is_near) or _entry(step, survey) is None:
        return False
    name = step.desc.operands[access.place].name if access.place < len(step.desc.operands) else ""
    if step.desc.name in _STORES:
        return name == "data0"
    if step.desc.name != _PERMUTE or name not in _LOW_HALVES:
        return False
    selector = _constant(step.access_at(step.desc.index["src2"]), survey)
    halves = divmod(selector or 0, 1 << 16)
    return (
        all(half in _WHOLE_HALVES for half in halves)
        and _LOW_HALVES[name] + _TO_HIGH_HALF not in halves
    )


class _Rewriter:
    def __init__(self, edits: Edits) -> None:
        self._edits = edits
        self._constants: dict[tuple[int, int, int], Reg] = {}

    def apply(self, folds: list[_Fold]) -> None:
        edits = self._edits
        raised: dict[Step, list[int]] = {}
        for fold in folds:
            select = edits.virtual(fold.select)
            unshifted = edits.virtual(fold.shift).uses()[0]
            select.set_operand(fold.shifted.place, plain(unshifted))
            self._set_constant(fold.select, fold.other, fold.constant << 16)
            edits.instead[fold.shift] = []
            for step, access in fold.readers:
                if step.desc.name in _STORES:
                    edits.virtual(step).opcode = _STORES[step.desc.name]
                else:
                    raised.setdefault(step, []).append(
                        _LOW_HALVES[step.desc.operands[access.place].name]
                    )
        for step, lows in raised.items():
            access = step.accesses[-1]
            halves = divmod(_constant(access, edits.survey) or 0, 1 << 16)
            high, low = (half + _TO_HIGH_HALF * (half in lows) for half in halves)
            self._set_constant(step, access, high << 16 | low)

    def _set_constant(self, step: Step, access: Access, value: int) -> None:
        edits, bank = self._edits, SGPR if access.bank == SGPR else VGPR
        entry = _entry(step, edits.survey)
        assert entry is not None
        if (key := (entry, bank, value)) not in self._constants:
            register = self._constants[key] = edits.code.new(bank)
            made = move(step.instr, register, Imm(value), bank, edits.survey.target)
            edits.appended.setdefault(entry, []).append(made)
        edits.virtual(step).set_operand(access.place, self._constants[key])
