"""Where EXEC holds no lane that it lacked at some earlier point.

A copy to a VGPR writes only the active lanes, so it serves just the instructions that it covers.
From the copy forward we follow which lane masks, EXEC among them, lie within the copy's EXEC. So
a whole `if` or divergent loop may stand between a copy and its use, but not the end of the one
that holds the copy.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.mir import BlockRef, Imm, MachineInstr, Operand, Reg
from mirtools.target.constant_bus import is_scalar

_EXEC = "$exec"
_EXEC_NAMES = (_EXEC, "$exec_lo", "$exec_hi")
_ONLY_NARROWS = re.compile(r"SI_IF$|SI_LOOP|SI_KILL|SI_DEMOTE|S_AND_SAVEEXEC|V_CMPS?X")
_BITWISE = re.compile(r"S_(MOV|AND|ANDN2|OR|XOR)_B(?:32|64)(?:_term)?")


class Point(NamedTuple):
    """The place before `instructions[position]` of a block."""

    block: int
    position: int


class ExecCover:
    """Answers for SSA form, where a mask keeps its value until its definition runs again."""

    def __init__(self, analyses: Analyses, watched: Iterable[MachineInstr]) -> None:
        self._analyses = analyses
        self._watched = set(watched)
        self._steps = {
            block.number: [
                (position, member)
                for position, instr in enumerate(block)
                for member in instr.walk()
                if member in self._watched or self._may_write_mask(member)
            ]
            for block in analyses.function.blocks
        }
        self.writing_blocks = {
            number
            for number, steps in self._steps.items()
            if any(self._writes_exec(instr) for _, instr in steps)
        }

    def covered_by(self, point: Point) -> set[MachineInstr]:
        """Those watched instructions, of the ones that `point` dominates, which it covers."""
        if not self.writing_blocks:
            return self._watched
        flow, dominators = self._analyses.control_flow, self._analyses.dominators
        below = [n for n in flow.order if n != point.block and dominators.dominates(point.block, n)]
        covered = set(self._watched)
        leaving = {point.block: self._walk(point, {_EXEC}, covered)}
        changed = True
        while changed:
            changed = False
            for number in below:
                within = self._walk(Point(number, 0), self._entering(number, leaving), covered)
                changed |= leaving.get(number) != within
                leaving[number] = within
        return covered

    def _entering(self, number: int, leaving: dict[int, set[str]]) -> set[str]:
        """Edges not yet walked are taken to agree, until a later round shows otherwise."""
        sources = self._analyses.control_flow.predecessors[number]
        within = set.intersection(*(leaving[source] for source in sources if source in leaving))
        for _, phi in self._steps[number]:
            if phi.opcode == "PHI":
                inputs = zip(phi.operands[1::2], phi.operands[2::2], strict=False)
                holds = all(
                    self._is_within(value, leaving[source.number])
                    for value, source in inputs
                    if isinstance(source, BlockRef) and source.number in leaving
                )
                (within.add if holds else within.discard)(phi.defs()[0].name)
        return within

    def _walk(self, start: Point, within: set[str], covered: set[MachineInstr]) -> set[str]:
        for position, instr in self._steps[start.block]:
            if position < start.position or instr.opcode == "PHI":
                continue
            if instr in self._watched:
                if _EXEC not in within:
                    covered.discard(instr)
                continue
            holds = self._result_is_within(instr, within)
            for result in instr.defs():
                if result.name in _EXEC_NAMES or result.is_virtual:
                    name = result.name if result.is_virtual else _EXEC
                    (within.add if holds and result.name != "$exec_hi" else within.discard)(name)
            if self._analyses.target.desc(instr).is_unknown:
                within.discard(_EXEC)
        return within

    def _result_is_within(self, instr: MachineInstr, within: set[str]) -> bool:
        desc = self._analyses.target.desc(instr)
        inputs = [self._is_within(op, within) for op in instr.explicit_operands()[desc.num_defs :]]
        if _ONLY_NARROWS.match(desc.name):
            return _EXEC in within
        if desc.name in ("SI_ELSE", "SI_END_CF"):
            return _EXEC in within and inputs[0]
        if desc.name == "SI_IF_BREAK":
            return _EXEC in within and inputs[1]
        bitwise = _BITWISE.fullmatch(desc.name)
        match "MOV" if desc.name == "COPY" else bitwise and bitwise[1]:
            case "MOV" | "ANDN2":
                return inputs[0]
            case "AND":
                return any(inputs)
            case "OR" | "XOR":
                return all(inputs)
        return False

    def _is_within(self, mask: Operand, within: set[str]) -> bool:
        if not isinstance(mask, Reg):
            return mask == Imm(0)
        if mask.subreg or mask.is_undef:
            return False
        if not mask.is_virtual:
            return mask.name in (_EXEC, "$exec_lo") and _EXEC in within
        if mask.name in within:
            return True
        site = self._analyses.def_use.only_def(mask.name)
        is_move = site is not None and site.instr.opcode in ("S_MOV_B32", "S_MOV_B64")
        return site is not None and is_move and site.instr.operands[1] == Imm(0)

    def _may_write_mask(self, instr: MachineInstr) -> bool:
        function, target = self._analyses.function, self._analyses.target
        return self._writes_exec(instr) or any(
            result.is_virtual and is_scalar(result, function, target) for result in instr.defs()
        )

    def _writes_exec(self, instr: MachineInstr) -> bool:
        if instr.opcode == "BUNDLE":
            return False
        named = any(result.name in _EXEC_NAMES for result in instr.defs())
        return named or self._analyses.target.desc(instr).is_unknown
