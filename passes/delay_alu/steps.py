"""Reduce each instruction to what the delay rules ask of it.

A set of registers is an integer with one bit for each 16-bit unit.
"""

import re
from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple

from mirtools.mir import MachineBasicBlock, MachineInstr, Reg, RegFlag
from mirtools.target import Target
from mirtools.target.delay import continues_accumulator
from mirtools.target.msb import SWITCH
from mirtools.target.opcodes import InstrDesc

_F64_TRANSCENDENTAL = re.compile(r"V_(RCP|RSQ|SQRT)_F64")
_MAKES_MASK = re.compile(r"V_(CMP_|(ADD|SUB|SUBREV)_CO_U32|(ADDC|SUBB|SUBBREV)_U32)")
_TAKES_MASK = re.compile(r"V_(CNDMASK_B|(ADDC|SUBB|SUBBREV)_U32)")
_WAITS_FOR_VALU = ("DS", "EXP", "FLAT", "MIMG", "MUBUF", "MTBUF")
_WAITS_FOR_EVERY_VALU = range(1 << 12)  # s_wait_alu with 0 in va_vdst, bits 15:12


class Kind(IntEnum):
    """The pipeline that `s_delay_alu` counts an instruction in."""

    VALU = auto()
    TRANS = auto()
    SALU = auto()
    OTHER = auto()


class Write(NamedTuple):
    units: int
    latency: int
    is_mask: bool  # a lane mask that hardware forwards to a select or a carry-in


class Step(NamedTuple):
    """An instruction that emits code."""

    instr: MachineInstr
    kind: Kind
    cycles: int
    waits_for_sgprs: bool
    waits_for_valu: bool
    reads: int
    mask_reads: int
    writes: list[Write]
    sgpr_result: int  # the first unit of a VALU's first scalar result
    takes_delay: bool
    ends_skip: bool  # a delay's second id must not reach across it
    reuses_accumulator: bool


class _Shape(NamedTuple):
    """The part of a step that follows from its opcode."""

    kind: Kind
    is_scalar: bool
    waits_for_valu: bool
    makes_mask: bool
    mask_places: tuple[int, ...]
    tied_places: tuple[int, ...]
    ends_skip: bool


def decode_block(block: MachineBasicBlock, target: Target, latest: bool) -> list[Step]:
    """The steps of a block, by LLVM 22's rules or with the `latest` corrections."""
    steps: list[Step] = []
    for header in block:
        for instr in header.walk() if header.bundled else (header,):
            desc = target.desc(instr)
            shape = _shape_of(desc, latest)
            if shape is None:
                continue
            reuses = (
                latest
                and bool(steps and shape.tied_places)
                and continues_accumulator(steps[-1].instr, instr, target)
            )
            steps.append(_decode(instr, desc, shape, instr is header, reuses, target))
    return steps


def _decode(
    instr: MachineInstr, desc: InstrDesc, shape: _Shape, on_top: bool, reuses: bool, target: Target
) -> Step:
    reads = mask_reads = sgpr_result = 0
    writes: list[Write] = []
    has_register = False
    if shape.kind is not Kind.OTHER or shape.is_scalar:
        ignored = shape.tied_places if reuses or desc.name == "V_WRITELANE_B32" else ()
        for place, operand in enumerate(instr.operands):
            if type(operand) is not Reg:
                continue
            has_register = True
            if operand.flags & RegFlag.IMPLICIT or shape.kind is Kind.OTHER or place in ignored:
                continue
            units, is_vector = _units(operand.name, target)
            if place < desc.num_defs:
                is_mask = shape.makes_mask and not is_vector
                writes.append(Write(units, _latency(instr, place, target), is_mask))
                if not (is_vector or sgpr_result) and "VALU" in desc.flags:
                    sgpr_result = units & -units
            elif place in shape.mask_places:
                mask_reads |= units
            else:
                reads |= units
    cycles, waits_for_valu = 1, shape.waits_for_valu
    if desc.name == "S_NOP":
        cycles += desc.imm(instr, "simm16") or 0
    elif desc.name == "S_WAITCNT_DEPCTR":
        waits_for_valu = desc.imm(instr, "simm16") in _WAITS_FOR_EVERY_VALU
    return Step(
        instr,
        shape.kind,
        cycles,
        shape.is_scalar and has_register,
        waits_for_valu,
        reads,
        mask_reads,
        writes,
        sgpr_result,
        on_top,
        shape.ends_skip,
        reuses,
    )


@cache
def _shape_of(desc: InstrDesc, latest: bool) -> _Shape | None:
    """None for an opcode that emits no code."""
    name, flags = desc.name, desc.flags
    if "Meta" in flags or name in ("BUNDLE", "SI_RETURN_TO_EPILOG"):
        return None
    return _Shape(
        kind=_kind_of(desc, latest),
        is_scalar="SALU" in flags or "SMRD" in flags,
        waits_for_valu=not flags.isdisjoint(_WAITS_FOR_VALU) or name.startswith("S_SENDMSG_RTN"),
        makes_mask=latest and _MAKES_MASK.match(name) is not None,
        mask_places=_mask_places(desc) if latest else (),
        tied_places=tuple(
            place for place, operand in enumerate(desc.operands) if operand.tied_to is not None
        ),
        ends_skip=desc.is_unknown or (latest and name.startswith((SWITCH, "INLINEASM"))),
    )


def _kind_of(desc: InstrDesc, latest: bool) -> Kind:
    flags = desc.flags
    if latest and _F64_TRANSCENDENTAL.match(desc.name):
        return Kind.VALU
    if "TRANS" in flags or "XDLWMMA" in flags:
        return Kind.TRANS
    if "VALU" in flags:
        # LLVM flags tensor and LDS DMA as VALU, but they do not pass through it.
        is_dma = "VMEM" in flags or "TENSOR_CNT" in flags
        return Kind.OTHER if latest and is_dma else Kind.VALU
    return Kind.SALU if "SALU" in flags else Kind.OTHER


def _mask_places(desc: InstrDesc) -> tuple[int, ...]:
    """The operands that are the mask of a select or a carry-in."""
    opcodes = desc.vopd_halves or (desc.name,)
    names = ("vsrc2X", "vsrc2Y") if desc.vopd_halves else ("src2",)
    return tuple(
        desc.index[name]
        for opcode, name in zip(opcodes, names, strict=True)
        if _TAKES_MASK.match(opcode) and name in desc.index
    )


@cache
def _units(name: str, target: Target) -> tuple[int, bool]:
    """The units of a register, and whether it is a vector register."""
    register = target.register(name)
    if register is None:
        return 0, True
    units = register.units
    return (1 << len(units)) - 1 << units.start, register.is_vector


def _latency(instr: MachineInstr, result: int, target: Target) -> int:
    sched = target.sched(instr)
    return sched.writes[result] if sched and result < len(sched.writes) else 1
