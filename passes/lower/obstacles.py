"""Why a function of assembly cannot be lifted, or cannot be touched at all."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mirtools.mir import BlockRef, MachineFunction, MachineInstr
from mirtools.passes.lower.clauses import CLAUSE, clause_kind
from mirtools.passes.lower.preload import has_hidden_entry
from mirtools.passes.lower.relative import GET_PC, relative_runs
from mirtools.target import Target
from mirtools.target.assembly import INLINE_ASM, Code
from mirtools.target.assembly.code import Body
from mirtools.target.kernel import Kernel
from mirtools.target.msb import SWITCH
from mirtools.target.opaque import opaque_words, zero_bytes
from mirtools.target.unstated import binds_next

_EXPANDED = (".macro", ".rept", ".irp", ".include", ".if")
_INDEXING = ("S_SET_GPR_IDX", "S_MOVREL", "V_MOVREL", "V_SWAPREL")
_STACKED_BRANCHES = ("S_CBRANCH_G_FORK", "S_CBRANCH_I_FORK", "S_CBRANCH_JOIN", "S_RFE")
_NAME = re.compile(r"[\w.$]+")
_CLAUSE_LENGTH = 63


class Obstacle(NamedTuple):
    instr: MachineInstr | None
    reason: str


def obstacle_to_mending(function: MachineFunction, code: Code) -> Obstacle | None:
    """Why not even a wait or a nop can be added."""
    body, target = code.bodies[function.name], code.target
    if has_hidden_entry(function, code):
        return Obstacle(None, "firmware enters it 256 bytes in, and its header is not llc's")
    labels = (aside for aside in body.asides if aside.kind == "label")
    for label in (aside.code for aside in labels if aside.code in body.exported):
        return Obstacle(None, f"other code may enter it at {label}")
    for aside in body.asides:
        if aside.kind == "directive" and aside.code.startswith(_EXPANDED):
            return Obstacle(None, f"only an assembler can expand its {aside.code.split()[0]}")
    return next(_hidden_meanings(function, body, target), None)


def _hidden_meanings(function: MachineFunction, body: Body, target: Target) -> Iterator[Obstacle]:
    labels = {aside.code for aside in body.asides if aside.kind == "label"}
    has_switches = any(instr.opcode == SWITCH for instr in function.walk())
    explained = {run[0] for block in function.blocks for run in relative_runs(block)}
    for instr in function.walk():
        desc = target.desc(instr)
        if zero_bytes(instr) is not None:
            continue
        if instr.opcode[0] == ".":
            yield Obstacle(instr, "it has data among its instructions, which may hide a branch")
        elif desc.is_unknown and has_switches:
            yield Obstacle(instr, "the VGPR groups of an unknown instruction cannot be told")
        elif desc.is_unknown:
            names = _NAME.findall(" ".join(opaque_words(instr)))
            if "branch" in instr.opcode or not labels.isdisjoint(names):
                yield Obstacle(instr, "an unknown instruction may be a branch")
        elif instr.opcode.startswith(GET_PC) and instr not in explained:
            yield Obstacle(instr, "it computes an address from its own layout")
        elif binds_next(instr.opcode):
            yield Obstacle(instr, "it has an instruction that the next must follow at once")
        elif instr.opcode == SWITCH and INLINE_ASM in instr.flags:
            yield Obstacle(instr, "its inline assembly switches VGPR groups")
        elif instr.opcode.startswith(_STACKED_BRANCHES) or (
            "Branch" in desc.flags
            and "IndirectBranch" not in desc.flags
            and not any(type(operand) is BlockRef for operand in instr.operands)
        ):
            yield Obstacle(instr, "it has a branch that names none of its labels")
    if target.hardware.has_hard_clauses:
        yield from _strange_clauses(function, target)


def _strange_clauses(function: MachineFunction, target: Target) -> Iterator[Obstacle]:
    """A clause that we would not form again may be there for more than speed."""
    for block in function.blocks:
        code = list(block.walk())
        for place, instr in enumerate(code):
            if instr.opcode != CLAUSE:
                continue
            length = target.desc(instr).imm(instr, "simm16")
            members = [target.desc(member) for member in code[place + 1 : place + 2]]
            is_memory = all(clause_kind(desc) or "PREFETCH" in desc.name for desc in members)
            if length is None or length > _CLAUSE_LENGTH or not is_memory:
                yield Obstacle(instr, "it has a clause that is not a plain run of memory accesses")


def obstacle_to_lifting(function: MachineFunction, target: Target) -> Obstacle | None:
    """Why the registers or the order of a function must stay as they are."""
    kernel = Kernel.of(function, target)
    if not kernel.is_entry_point:
        return Obstacle(None, "it is not a kernel, and its callers rely on its registers")
    if kernel.has_unmarked_atomics:
        return Obstacle(None, "it has atomic or volatile loads that assembly does not mark")
    for instr in function.walk():
        flags = target.desc(instr).flags
        if "Call" in flags:
            return Obstacle(instr, "it makes a call")
        if "IndirectBranch" in flags or instr.opcode.startswith("S_ADD_PC"):
            return Obstacle(instr, "it has a long or indirect branch")
        if instr.opcode.startswith(_INDEXING):
            return Obstacle(instr, "it chooses registers by an index")
        if instr.opcode in ("S_ALLOC_VGPR", "S_SETVSKIP"):
            return Obstacle(instr, "it changes what its vector instructions can reach")
    return None
