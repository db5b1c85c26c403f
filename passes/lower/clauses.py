"""Put `s_clause` before each run of like memory accesses, so that no other wave comes between.

As in llc, a clause holds accesses of one kind with one base. Assembly does not say which addresses
lie in one object, so the members of each clause of the input are taken to.
"""

from itertools import pairwise

from mirtools.mir import Imm, MachineFunction, MachineInstr
from mirtools.target import InstrDesc, Target
from mirtools.target.assembly import INLINE_ASM

CLAUSE = "S_CLAUSE"
_LONGEST = 63
_SCALAR_BASES = ("srsrc", "saddr", "sbase")


def clause_kind(desc: InstrDesc) -> tuple[bool, ...] | None:
    """What all members of a clause share; None for an opcode that we put in none."""
    flags = desc.flags
    if flags.isdisjoint(("VMEM", "SMRD")) or "SideEffects" in flags or "PREFETCH" in desc.name:
        return None
    is_flat = "FLAT" in flags and flags.isdisjoint(("FlatGlobal", "FlatScratch"))
    return "SMRD" in flags, is_flat, "MayLoad" in flags, "MayStore" in flags


def note_clauses(function: MachineFunction, target: Target) -> None:
    """Name a common object in the memory operands of each clause's members."""
    for block in function.blocks:
        code = list(block.walk())
        for place, marker in enumerate(code):
            if marker.opcode != CLAUSE:
                continue
            length = (target.desc(marker).imm(marker, "simm16") or 0) + 1
            common = f"%ir.clause.{block.number}.{place}"
            for member in code[place + 1 : place + 1 + length]:
                member.memory_operands = tuple(
                    operand._replace(base=operand.base or common)
                    for operand in member.memory_operands
                )


def insert_clauses(function: MachineFunction, target: Target) -> None:
    """The function must hold none."""
    for block in function.blocks:
        runs = [block.instructions[:1]]
        for previous, instr in pairwise(block.instructions):
            if len(runs[-1]) < _LONGEST and _are_alike(previous, instr, target):
                runs[-1].append(instr)
            else:
                runs.append([instr])
        block.instructions = [
            instr
            for run in runs
            for instr in ([MachineInstr(CLAUSE, [Imm(len(run) - 1)]), *run] if run[1:] else run)
        ]


def _are_alike(first: MachineInstr, second: MachineInstr, target: Target) -> bool:
    kind = clause_kind(target.desc(first))
    if kind is None or kind != clause_kind(target.desc(second)):
        return False
    if any(instr.bundled or INLINE_ASM in instr.flags for instr in (first, second)):
        return False
    objects = [
        {operand.base for operand in item.memory_operands} - {""} for item in (first, second)
    ]
    return bool(objects[0] & objects[1]) or _base(first, target) == _base(second, target)


def _base(instr: MachineInstr, target: Target) -> str:
    registers = (target.desc(instr).reg(instr, name) for name in (*_SCALAR_BASES, "vaddr"))
    return next((register.name for register in registers if register), "")
