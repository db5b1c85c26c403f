"""Signs in llc's code that another run of llc may pay, or that it has gone wrong."""

from mirtools.analysis import Analyses
from mirtools.mir import MachineFunction
from mirtools.target.assembly import Code
from mirtools.target.counters import Queue
from mirtools.target.footprint import EXEC, NUMBERED_REGISTERS, VECTOR_REGISTERS, Footprint

_SCALARS = NUMBERED_REGISTERS & ~VECTOR_REGISTERS


def may_have_uniform_scale(function: MachineFunction) -> bool:
    """Whether a WMMA's scale is in an SGPR, and not straight from memory, which proves nothing."""
    if not any("WMMA_SCALE" in instr.opcode for instr in function.walk()):
        return False
    computed = 0
    for instr in function.walk():
        reads, writes = Footprint.of(instr)
        if "WMMA_SCALE" in instr.opcode and reads & computed & _SCALARS:
            return True
        computed = computed & ~writes if "_LOAD_" in instr.opcode else computed | writes
    return False


def copies_agprs_in_loop(code: Code) -> bool:
    return any(
        Analyses.of(function, code.target).loops.innermost(block.number)
        for function in code.module.functions
        for block in function.blocks
        if any(instr.opcode.startswith("V_ACCVGPR") for instr in block)
    )


def loads_behind_stores(function: MachineFunction, code: Code) -> bool:
    """Whether a loop's block loads, waits, stores and loads again.

    Assembly does not say that the wait is for registers alone, nor that the accesses are apart, so
    the back half keeps the second load behind them. llc's MIR says both.
    """
    counters, loops = code.target.hardware.counters, Analyses.of(function, code.target).loops
    vector = counters.counter_of[Queue.VECTOR]
    for block in (block for block in function.blocks if loops.innermost(block.number)):
        wanted = ["load", "wait", "store", "load"]
        for instr in block:
            desc = code.target.desc(instr)
            seen = {
                "load": bool(desc.num_defs) and counters.joined(desc) == (Queue.VECTOR,),
                "wait": vector in counters.counts(instr),
                "store": "MayStore" in desc.flags and bool(counters.joined(desc)),
            }
            if seen[wanted[0]] and "FlatScratch" not in desc.flags:
                del wanted[0]
            if not wanted:
                return True
    return False


def has_unguarded_mfma(code: Code) -> bool:
    """Whether an MFMA follows a narrowing of EXEC, with no branch to skip it if no lane is left.

    An MFMA ignores EXEC, but llc 22 drops that branch from a block that is short enough.
    """
    for function in code.module.functions:
        depth = 0
        for instr in function.walk():
            desc = code.target.desc(instr)
            if "Branch" in desc.flags:
                depth = 0
            elif Footprint.of(instr).writes & EXEC:
                depth = max(depth - 1, 0) if instr.opcode == "S_OR_B64" else depth + 1
            elif depth and desc.is_mfma:
                return True
    return False
