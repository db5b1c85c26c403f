"""Give each access of lifted code the memory operand that the dependence graph needs.

Assembly says only which kind of memory an opcode reaches. So two accesses may change places if
both are plain loads or if they reach different kinds. An atomic, and an access with a scope, may
be part of a protocol between waves: it is volatile, and keeps its order with every other.
"""

from functools import cache

from mirtools.mir import MachineFunction, MachineInstr, MemOperand
from mirtools.target import InstrDesc, Target
from mirtools.target.assembly.modifiers import CACHE_BITS, HINTS, SCOPES
from mirtools.target.counters import is_copy
from mirtools.target.opaque import opaque_words

_FLAT, _GLOBAL, _LDS, _SCRATCH = 0, 1, 3, 5
_HINT_BITS = 7


def describe_accesses(function: MachineFunction, target: Target) -> None:
    """What is left without a memory operand counts as a side effect."""
    for instr in function.walk():
        desc = target.desc(instr)
        if not instr.memory_operands and _is_access(desc) and not opaque_words(instr):
            instr.memory_operands = _memory_operands(desc, _is_ordered(instr, desc, target))


def _is_access(desc: InstrDesc) -> bool:
    flags = desc.flags
    is_plain = "SideEffects" not in flags and "PREFETCH" not in desc.name
    return is_plain and ("MayLoad" in flags or "MayStore" in flags)


def _is_ordered(instr: MachineInstr, desc: InstrDesc, target: Target) -> bool:
    policy = desc.imm(instr, "cpol") or 0
    if desc.imm(instr, "gds") or ({"MayLoad", "MayStore"} <= desc.flags and not is_copy(desc)):
        return True
    if not target.hardware.has_split_counters:
        return bool(policy & (CACHE_BITS["sc0"] | CACHE_BITS["sc1"]))
    # A last use lets the cache discard what it has read.
    return bool(policy & SCOPES["SCOPE_SYS"]) or policy & _HINT_BITS == HINTS["LOAD"].index("LU")


@cache
def _memory_operands(desc: InstrDesc, is_ordered: bool) -> tuple[MemOperand, ...]:
    def operand(action: str, space: int) -> MemOperand:
        words = ("volatile",) * is_ordered + tuple(action.split())
        return MemOperand(words, attributes=(f"addrspace {space}",) if space else ())

    flags = desc.flags
    space = _GLOBAL
    if "DS" in flags:
        space = _LDS
    elif "FLAT" in flags and "FlatGlobal" not in flags:
        space = _SCRATCH if "FlatScratch" in flags else _FLAT
    if is_copy(desc):
        source, destination = (_LDS, space) if "STORE" in desc.name else (space, _LDS)
        return operand("load", source), operand("store", destination)
    actions = [action for action in ("load", "store") if f"May{action.title()}" in flags]
    return (operand(" ".join(actions), space),)
