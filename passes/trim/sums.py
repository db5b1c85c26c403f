"""Regroup a 32-bit sum, so that its invariant terms can be added up before the loop.

LLVM orders the terms of an address by rank, and then instruction selection splits them again: the
buffer's offset comes first, and each of the thread's own offsets is added to it in every iteration.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mirtools.mir import Imm, MachineInstr, Operand, Reg
from mirtools.passes.registers.accesses import Access, Step
from mirtools.passes.registers.operands import SGPR, VGPR
from mirtools.passes.trim.edits import Edits, build, plain
from mirtools.passes.trim.survey import Slot, Survey

_ADD, _ADD3 = "V_ADD_U32_e32", "V_ADD3_U32_e64"
_ADDS = frozenset({_ADD, "V_ADD_U32_e64", _ADD3})


class Term(NamedTuple):
    """An operand of an addition; a constant has no access."""

    step: Step
    place: int
    access: Access | None

    @property
    def is_vector(self) -> bool:
        return self.access is not None and self.access.bank != SGPR


class Sum(NamedTuple):
    """`steps` end with the one that gives the total. Each of `rounds` is one new addition."""

    steps: list[Step]
    fixed: list[Term]
    rounds: list[list[Term]]

    @property
    def saving(self) -> int:
        return len(self.steps) - len(self.rounds)


def find_sums(survey: Survey, steps: Sequence[Step], is_fixed: Callable[[Slot], bool]) -> list[Sum]:
    """The sums among some steps of one block that regrouping makes shorter."""
    adds = {step for step in steps if _is_add(step, survey)}
    sums = []
    for root in reversed(steps):
        if root not in adds:
            continue
        inner, fixed, varying = [root], [], []
        for step in inner:
            for term in _terms(step):
                if (source := _only_source(term, survey)) in adds and _last(source, root, survey):
                    inner.append(source)
                elif term.access is None or is_fixed((term.access.web, term.access.first)):
                    fixed.append(term)
                else:
                    varying.append(term)
        total = Sum(inner[::-1], fixed, _rounds(varying, survey.target.hardware.constant_bus_limit))
        if fixed and varying and total.saving > 0:
            adds.difference_update(inner)
            sums.append(total)
    return sums


def rewrite_sum(total: Sum, edits: Edits, made: dict[object, Reg]) -> list[MachineInstr]:
    """Replace the sum, and return what adds up its fixed terms, unless `made` has them."""
    root, target = edits.virtual(total.steps[-1]), edits.survey.target
    before: list[MachineInstr] = []

    def operand(term: Term) -> Operand:
        found = edits.virtual(term.step).operands[term.place]
        return plain(found) if type(found) is Reg else found

    def add(code: list[MachineInstr], opcode: str, result: Reg | None, *terms: Operand) -> Reg:
        result = result or edits.code.new(VGPR)
        code.append(build(root, opcode, result, terms, target))
        return result

    first, *others = sorted(total.fixed, key=lambda term: not term.is_vector)
    key = tuple(sorted(str(operand(term)) for term in total.fixed))
    if key not in made:
        start = operand(first)
        is_ready = type(start) is Reg and first.is_vector
        made[key] = (
            start if type(start) is Reg and is_ready else add(before, "V_MOV_B32_e32", None, start)
        )
        for term in others:
            made[key] = add(before, _ADD, None, operand(term), made[key])
    edits.instead.update({step: [] for step in total.steps})
    partial, code = made[key], edits.instead[total.steps[-1]]
    for terms in total.rounds:
        result = root.defs()[0] if terms is total.rounds[-1] else None
        partial = add(code, _ADD3 if terms[1:] else _ADD, result, *map(operand, terms), partial)
    return before


def _is_add(step: Step, survey: Survey) -> bool:
    if (
        step.desc.name not in _ADDS
        or step.desc.imm(step.instr, "clamp")
        or not survey.is_pure(step)
    ):
        return False
    operands = step.instr.operands
    return all(term.access or type(operands[term.place]) is Imm for term in _terms(step))


def _terms(step: Step) -> list[Term]:
    places = [step.desc.index[name] for name in ("src0", "src1", "src2") if name in step.desc.index]
    return [Term(step, place, step.access_at(place)) for place in places]


def _only_source(term: Term, survey: Survey) -> Step | None:
    """The earlier step whose result this term alone reads."""
    accesses = survey.webs.webs[term.access.web].accesses if term.access else []
    if len(accesses) != 2 or accesses[1][1] is not term.access:
        return None
    source, result = accesses[0]
    return source if result.writes and not result.kept and source is not term.step else None


def _last(step: Step, root: Step, survey: Survey) -> bool:
    """Whether the terms of a step can still be read where the root is."""
    for term in _terms(step):
        if term.access:
            slot = term.access.web, term.access.first
            if any(step.time <= writer.time < root.time for writer in survey.writers(slot)):
                return False
            if slot[0] not in survey.names and not survey.is_live(slot, root.time - 1):
                return False
    return True


def _rounds(terms: list[Term], bus: int) -> list[list[Term]]:
    """Two terms at a time, where the constant bus carries them."""
    left = sorted(terms, key=lambda term: term.is_vector)
    rounds = []
    while left:
        rounds.append([left.pop(0)])
        if left and (bus > 1 or left[-1].is_vector):
            rounds[-1].append(left.pop())
    return rounds
