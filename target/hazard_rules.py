"""How far an instruction must stay from a matrix or transcendental one that shares a register.

The hardware does not interlock these, so code that is too close computes wrong values. The
figures are those of LLVM's hazard recogniser, and the tests compare them with llc 22.
"""

import re
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from mirtools.target.description import Target
from mirtools.target.footprint import EXEC, VECTOR_REGISTERS
from mirtools.target.issued import Issued
from mirtools.target.opcodes import InstrDesc


class Unit(Enum):
    """The classes of instruction that the rules tell apart."""

    VALU = auto()
    TRANS = auto()
    XDL = auto()  # a matrix instruction on the matrix unit
    MATRIX = auto()  # an F32 or F64 one
    MEMORY = auto()
    OTHER = auto()


class Access(Enum):
    READ = "reads"
    WRITE = "overwrites"
    FACTOR = "multiplies"  # reads as A, B or sparse index
    ACCUMULATE = "accumulates onto"


class Guard(NamedTuple):
    """For `gap` slots, no instruction of `units` may make this `access` to `registers`.

    A slot is a vector ALU instruction on gfx1250, and a wait state on gfx950. `later_gap` is
    the shorter one, if any, that suffices for the later steppings which LLVM 24 targets.
    """

    rule: str
    role: str  # of the registers in the instruction that is guarded
    registers: int
    access: Access
    units: tuple[Unit, ...]
    gap: int
    later_gap: int | None = None


_ALU = (Unit.VALU, Unit.TRANS)
_MATRIX = (Unit.XDL, Unit.MATRIX)
_ALU_OR_MEMORY = (*_ALU, Unit.MEMORY)

# WMMAs that later steppings run in 4 cycles (ROCm/llvm-project PR #3197), and in 8 instead of 16.
_FOUR_CYCLES = re.compile(r"V_WMMA_\w+(16X16X64_[FB][PF]8|F8F6F4_f4_f4)")
_EIGHT_CYCLES = re.compile(r"V_WMMA_\w+F8F6F4")


@cache
def unit_of(desc: InstrDesc) -> Unit:
    flags = desc.flags
    if desc.is_matrix:
        return Unit.XDL if "XDL" in flags else Unit.MATRIX
    if not flags.isdisjoint(("VMEM", "DS", "TENSOR_CNT")):
        return Unit.MEMORY
    if "TRANS" in flags:
        return Unit.TRANS
    return Unit.VALU if "VALU" in flags else Unit.OTHER


def slots_filled(item: Issued, target: Target) -> int:
    """How much an instruction adds to the distance between its neighbours."""
    desc = item.desc
    if target.hardware.has_wmma:
        return "VALU" in desc.flags or (desc.is_unknown and desc.name[:2] in ("v_", "V_"))
    if desc.name == "S_NOP":
        return (getattr(item.instr.operands[0], "value", 0) & 15) + 1
    return not desc.name.startswith("INLINEASM")


def accessed(item: Issued, access: Access) -> int:
    if access is Access.READ:
        return item.reads
    if access is Access.WRITE:
        return item.writes
    if item.desc.is_wmma:
        return item.registers("src0", "src1", "src2" if "IsSWMMAC" in item.desc.flags else "")
    if access is Access.ACCUMULATE:
        return item.registers("src2")
    return item.registers("src0", "src1", "idx", "scale_src0", "scale_src1")


def guards_of(item: Issued, target: Target) -> list[Guard]:
    """What must stay away from an instruction."""
    unit = unit_of(item.desc)
    if unit in _MATRIX:
        sched = target.sched(item.instr)
        assert sched is not None
        matrix_guards = _wmma_guards if target.hardware.has_wmma else _mfma_guards
        return matrix_guards(item, sched.latency)
    if target.hardware.has_wmma:
        return _gfx1250_trans_guards(item) if unit is Unit.TRANS else []
    return _gfx950_alu_guards(item, unit) if unit in _ALU else []


def _wmma_guards(item: Issued, latency: int) -> list[Guard]:
    """llc 22 misses VOPD results (PR #183573), transcendentals (#186269) and C (issue #222932)."""
    result = item.writes
    guards = [Guard("wmma-spacing", "the result", result, Access.FACTOR, _MATRIX, 1)]
    if unit_of(item.desc) is not Unit.XDL:
        return guards
    is_sparse = "IsSWMMAC" in item.desc.flags
    gap = latency // (4 if is_sparse else 2)
    name = item.desc.name
    later = 1 if _FOUR_CYCLES.match(name) else 4 if _EIGHT_CYCLES.match(name) else gap
    overwritten = {
        "the result": result,
        "matrix A": item.registers("src0"),
        "matrix B": item.registers("src1"),
        "the index" if is_sparse else "matrix C": item.registers("src2") & ~result,
    }
    return [
        Guard("wmma-spacing", "the result", result, Access.FACTOR, (Unit.XDL,), gap + 1, later + 1),
        Guard("wmma-spacing", "the result", result, Access.READ, _ALU, gap, later),
        *(
            Guard("wmma-spacing", role, registers, Access.WRITE, _ALU, gap, later)
            for role, registers in overwritten.items()
            if registers
        ),
        *guards,
    ]


def _gfx1250_trans_guards(item: Issued) -> list[Guard]:
    others = (Unit.VALU, *_MATRIX)
    return [
        Guard("trans-spacing", "the result", item.writes, Access.READ, others, 1),
        Guard("trans-spacing", "a source", item.reads & VECTOR_REGISTERS, Access.WRITE, others, 1),
    ]


def _mfma_guards(item: Issued, passes: int) -> list[Guard]:
    def guard(access: Access, units: tuple[Unit, ...], gap: int) -> Guard:
        return Guard("mfma-spacing", "the result", item.writes, access, units, gap)

    is_xdl = unit_of(item.desc) is Unit.XDL
    if "DGEMM" in item.desc.flags:
        read, memory_read, write, accumulate = (6, 9, 6, 4) if passes == 4 else (19, 18, 11, 17)
    elif is_xdl:
        read = memory_read = write = passes + (3 if passes == 2 else 4)
        accumulate = passes + (1 if passes == 2 else 2)
    else:
        read = memory_read = write = passes + 2
        accumulate = passes
    guards = [
        guard(Access.READ, _ALU, read),
        guard(Access.READ, (Unit.MEMORY,), memory_read),
        guard(Access.WRITE, _ALU_OR_MEMORY, write),
        guard(Access.FACTOR, _MATRIX, read),
        guard(Access.ACCUMULATE, (Unit.MATRIX,), accumulate),
    ]
    if is_xdl:
        guards.append(guard(Access.ACCUMULATE, (Unit.XDL,), passes + 2))
        if source := item.registers("src2") & ~item.writes:
            guards.append(
                Guard("mfma-spacing", "matrix C", source, Access.WRITE, _ALU_OR_MEMORY, passes - 1)
            )
    return guards


def chained_gap(first: Issued, second: Issued, target: Target) -> int:
    """The gap that replaces a guard's when an MFMA accumulates onto the whole of a result."""
    sched = target.sched(first.instr)
    assert sched is not None
    if all("F64_4X4X4" in item.desc.name for item in (first, second)):
        return 4
    return 2 if sched.latency == 2 else 0


def _gfx950_alu_guards(item: Issued, unit: Unit) -> list[Guard]:
    guards = [Guard("mfma-spacing", "the result", item.writes & ~EXEC, Access.READ, _MATRIX, 2)]
    if unit is Unit.TRANS:
        guards.append(
            Guard("trans-spacing", "the result", item.writes, Access.READ, (Unit.VALU,), 1)
        )
    return guards
