"""Every spacing rule. Hardware does not interlock these, so code that is too close is wrong.

A source in camel case is a function of LLVM's GCNHazardRecognizer.cpp, and a number is a pull
request of llvm/llvm-project. The tests compare the rules with llc 22.
"""

from collections.abc import Mapping
from functools import partial
from typing import Final

from mirtools.target.errata import Erratum
from mirtools.target.footprint import EXEC, M0, VCC, VECTOR_REGISTERS, VGPRS
from mirtools.target.hazards.rule import (
    EVERY_FIELD,
    MEMORY_SOURCES,
    AluWait,
    Role,
    Rule,
    RuleBook,
    Slot,
    When,
)
from mirtools.target.hazards.traits import HW_TRAPSTS
from mirtools.target.hazards.traits import Trait as T

_SCALARS = ~VECTOR_REGISTERS
_MEMORY = T.VMEM | T.DS
_NOT_TRANS = T.VALU & ~T.TRANS
_LANE = T.READ_LANE | T.WRITE_LANE
_MANUAL = "the tables of wait states in AMD's CDNA3 ISA manual"
_MANUAL_ONLY = "AMD's manual asks for this, and LLVM does not"
_NOT_UPSTREAM = "LLVM does not follow this rule yet"

RESULTS, SOURCES, INPUTS, NAMED = Role.RESULTS, Role.SOURCES, Role.INPUTS, Role.NAMED
A, B, C, FACTORS, ANY = Role.A, Role.B, Role.C, Role.FACTORS, Role.ANY
HWREG = Role.HARDWARE_REGISTER

_ByPasses = Mapping[int, int]


def _passes_plus(states: int) -> dict[int, int]:
    return {passes: passes + states for passes in (2, 4, 8, 16)}


# The tables are kept to a row for each rule.
# fmt: off
def _mfma_rules(
    xdl_result: _ByPasses, xdl_as_xdl_c: _ByPasses, xdl_as_other_c: _ByPasses,
    dgemm_read: _ByPasses, dgemm_as_c: _ByPasses,
) -> tuple[Rule, ...]:
    mfma = partial(Rule, "mfma-spacing", source="checkMAIHazards90A")
    use = partial(Rule, "mfma-spacing", source="checkMAIVALUHazards")
    overlaps = (
        (T.XDL, T.XDL, xdl_as_xdl_c),
        (T.XDL, T.SGEMM | T.DGEMM, xdl_as_other_c),
        (T.SGEMM, T.SGEMM | T.DGEMM, _passes_plus(0)),
        (T.DGEMM, T.SGEMM | T.DGEMM, dgemm_as_c),
    )
    return (
        use(T.XDL,   RESULTS, T.ALU | _MEMORY, NAMED,   xdl_result),
        use(T.SGEMM, RESULTS, T.ALU | _MEMORY, NAMED,   _passes_plus(2)),
        use(T.DGEMM, RESULTS, T.ALU,           SOURCES, dgemm_read),
        use(T.DGEMM, RESULTS, _MEMORY,         SOURCES, {4: 9, 8: 18, 16: 18}),
        use(T.DGEMM, RESULTS, T.ALU | _MEMORY, RESULTS, {4: 6, 8: 11, 16: 11}),
        use(T.XDL,   C,       T.ALU | _MEMORY, RESULTS, _passes_plus(-1)),
        use(T.DGEMM, ANY,     T.FMA_F64,       ANY,     2),
        mfma(T.XDL,   RESULTS, T.MATRIX, FACTORS, xdl_result),
        mfma(T.SGEMM, RESULTS, T.MATRIX, FACTORS, _passes_plus(2)),
        mfma(T.DGEMM, RESULTS, T.MATRIX, FACTORS, dgemm_read),
        mfma(T.PLAIN | T.TRANS, RESULTS, T.MATRIX, SOURCES, 2),
        mfma(T.ALU,             RESULTS, T.MATRIX, ANY,     4, among=EXEC),
        mfma(T.MATRIX,    RESULTS, T.MATRIX,    C, {2: 2}, when=When.WHOLE_RESULT),
        mfma(T.DGEMM_4X4, RESULTS, T.DGEMM_4X4, C, 4,      when=When.WHOLE_RESULT),
        *(mfma(first, RESULTS, second, C, gap, when=When.PART_OF_RESULT)
          for first, second, gap in overlaps),
        *(Rule("mfma-chain", first, RESULTS, second, C, gap, "#218363",
               when=When.WHOLE_RESULT_OTHER_OPCODE, doubt=_NOT_UPSTREAM)
          for first, second, gap in overlaps),
    )


_dot = partial(Rule, "dot-spacing", T.DOT, RESULTS, gap=3, source="checkMAIVALUHazards")
_valu = partial(Rule, first=T.VALU, guarded=RESULTS)

_CDNA3_AND_4 = (
    _dot(T.ALU | _MEMORY, Role.ALL_BUT_C),
    _dot(T.ALU | _MEMORY, NAMED, when=When.OTHER_OPCODE),
    _dot(T.MATRIX, NAMED, source=_MANUAL, doubt=_MANUAL_ONLY),

    Rule("trans-spacing", T.TRANS, RESULTS, _NOT_TRANS | T.COPY, SOURCES, 1, "checkVALUHazards"),
    Rule("partial-write", T.PARTIAL_WRITE, RESULTS, T.VALU | T.COPY, NAMED, 1,
         "getDstSelForwardingOperand", among=VECTOR_REGISTERS),
    Rule("partial-write", T.MIX_HALF, RESULTS, T.VALU, NAMED, 1,
         "getDstSelForwardingOperand, in a fork", doubt=_NOT_UPSTREAM),

    Rule("dpp-spacing", T.ISSUED, RESULTS, T.DPP, SOURCES, 2, "checkDPPHazards", among=VGPRS),
    _valu("dpp-spacing",  second=T.DPP,       touched=ANY,     gap=5, among=EXEC,
          source="checkDPPHazards"),
    _valu("lane-spacing", second=T.PERMLANE,  touched=SOURCES, gap=2, among=VGPRS,
          source="checkPermlaneHazards"),
    Rule("lane-spacing", T.COMPARE, RESULTS, T.PERMLANE, ANY, 4, "checkPermlaneHazards", EXEC),
    _valu("lane-spacing", second=T.READ_LANE, touched=A,       gap=1, source="checkVALUHazards"),
    _valu("lane-spacing", second=_LANE,       touched=ANY,     gap=4, among=EXEC,
          source="checkVALUHazards"),
    _valu("lane-spacing", second=_LANE,       touched=B,       gap=4, among=_SCALARS,
          source="checkRWLaneHazards"),

    _valu("sgpr-spacing", second=T.VALU,      touched=SOURCES, gap=2, among=_SCALARS,
          source="checkVALUHazards"),
    _valu("sgpr-spacing", second=T.VMEM,      touched=INPUTS,  gap=5, among=_SCALARS,
          source="checkVMEMHazards"),
    _valu("sgpr-spacing", second=T.DIV_FMAS,  touched=ANY,     gap=4, among=VCC,
          source="checkDivFMasHazards"),
    _valu("sgpr-spacing", second=T.READS_ZERO_FLAG, touched=Role.ZERO_FLAGS, gap=5,
          source=_MANUAL, doubt=_MANUAL_ONLY),

    Rule("store-data", T.WIDE_STORE, Role.DATA, T.VALU, RESULTS, 2, "createsVALUHazard"),
    Rule("store-data", T.WIDE_STORE_SOFFSET, Role.DATA, T.VALU, RESULTS, 1, "#197267, #203770"),
    Rule("m0-spacing", T.SALU, RESULTS, T.NEEDS_M0, ANY, 1, "checkReadM0Hazards", among=M0),
    Rule("setreg-spacing", T.SETREG, HWREG, T.GETREG | T.SETREG, HWREG, 2,
         "checkGetRegHazards, checkSetRegHazards"),
    Rule("setreg-spacing", T.SETREG, HWREG, T.RETURN_FROM_TRAP, ANY, 1, "checkRFEHazards",
         among=1 << HW_TRAPSTS),
    Rule("setreg-spacing", T.SETVSKIP, ANY, T.GETS_MODE, ANY, 2, _MANUAL, doubt=_MANUAL_ONLY),
    Rule("setreg-spacing", T.SETS_VSKIP, ANY, T.VALU | _MEMORY, ANY, 2, _MANUAL,
         doubt=_MANUAL_ONLY),
)

CDNA3: Final = RuleBook(
    (
        *_mfma_rules(
            xdl_result=_passes_plus(3),
            xdl_as_xdl_c=_passes_plus(1),
            xdl_as_other_c=_passes_plus(1),
            dgemm_read={4: 6, 8: 11, 16: 11},
            dgemm_as_c={4: 4, 8: 9, 16: 9},
        ),
        *_CDNA3_AND_4,
    ),
    errata=frozenset(),
    alu_waits=(), replayed=T.VMEM | T.SMEM, slot=Slot.WAIT_STATE,
)

CDNA4: Final = RuleBook(
    (
        *_mfma_rules(
            xdl_result=_passes_plus(4) | {2: 5},
            xdl_as_xdl_c=_passes_plus(2),
            xdl_as_other_c=_passes_plus(2) | {2: 3},
            dgemm_read={4: 6, 8: 19, 16: 19},
            dgemm_as_c={4: 4, 8: 17, 16: 17},
        ),
        *_CDNA3_AND_4,
    ),
    errata=frozenset({Erratum.CONVERT_OVERLAP, Erratum.PACKED_OP_SEL}),
    alu_waits=(), replayed=T.VMEM | T.SMEM, slot=Slot.WAIT_STATE,
)


def _wmma_rules(first: int, gap: Mapping[int, int], doubt: str = "") -> tuple[Rule, ...]:
    """llc 22 misses VOPD results (#183573), transcendentals (#186269) and C (issue #222932)."""
    rule = partial(Rule, "wmma-spacing", first, slot=Slot.VALU, doubt=doubt,
                   source="checkWMMACoexecutionHazards")
    return (
        rule(RESULTS, T.XDL, FACTORS, {cycles: slots + 1 for cycles, slots in gap.items()}),
        rule(RESULTS, T.ALU, NAMED,   gap),
        rule(A,       T.ALU, RESULTS, gap),
        rule(B,       T.ALU, RESULTS, gap),
        rule(C,       T.ALU, RESULTS, gap),
    )


_trans = partial(Rule, "trans-spacing", T.TRANS, gap=1, slot=Slot.VALU,
                 source="fixVALUTransCoexecutionHazards")
# From AMD's assembly optimiser for hipBLASLt.
_tensile = partial(Rule, gap=1, among=VECTOR_REGISTERS, slot=Slot.VALU,
                   source="ROCm/rocm-libraries #9998", doubt="hipBLASLt pads this, LLVM does not")

CDNA5: Final = RuleBook(
    (
        *_wmma_rules(T.DENSE,           {8: 4, 16: 8}),
        *_wmma_rules(T.SPARSE,          {8: 2, 16: 4}),
        *_wmma_rules(T.B0_FOUR_CYCLES,  {8: 1, 16: 1}),
        *_wmma_rules(T.B0_EIGHT_CYCLES, {8: 4, 16: 4}),
        *_wmma_rules(T.B0_FOUR_CYCLES | T.B0_EIGHT_CYCLES, {8: 4, 16: 8},
                     "fewer will do only on later steppings than A0"),
        Rule("wmma-spacing", T.MATRIX, RESULTS, T.MATRIX, FACTORS, 1, "fixWMMAHazards",
             slot=Slot.VALU),

        _trans(RESULTS, _NOT_TRANS | T.COPY, SOURCES),
        _trans(SOURCES, _NOT_TRANS,          RESULTS, among=VECTOR_REGISTERS),
        _trans(SOURCES, T.READ_LANE,         RESULTS, among=_SCALARS),
        _tensile("trans-spacing", T.TRANS,                    RESULTS, T.TRANS | T.XDL, NAMED),
        _tensile("wmma-spacing",  T.SGEMM | T.F64_ARITHMETIC, RESULTS, T.XDL,           NAMED),
        _tensile("wmma-spacing",  T.SGEMM | T.F64_ARITHMETIC, SOURCES, T.XDL,           RESULTS),

        Rule("lane-spacing", T.COMPARE, RESULTS, T.PERMLANE, ANY, 1, "fixVcmpxPermlaneHazards",
             among=EXEC, slot=Slot.WORKING_VALU,
             message="follows a v_cmpx with no vector instruction between but v_nop"),
        Rule("perm-pk16", T.PERM_PK16, ANY, T.BAD_AFTER_PERM_PK16, ANY, 1, "#214406",
             slot=Slot.FOLLOWER, doubt=_NOT_UPSTREAM,
             message="v_perm_pk16 needs a single-cycle VALU, such as v_nop, directly after it"),
        Rule("setreg-spacing", T.VALU & ~T.V_NOP, ANY, T.SETS_MODE_BIT_0, ANY, 2, "fixSetRegMode",
             slot=Slot.VALU),
        Rule("switch-after-mode-write", T.SETS_MODE, ANY, T.SWITCH, ANY, 1, "#184904",
             message="hardware drops a switch directly after a write of MODE; add an s_nop"),
        Rule("scratch-base", T.ISSUED, RESULTS, T.READS_SCRATCH_BASE, Role.SCRATCH_BASE, 10,
             "fixScratchBaseForwardingHazard", slot=Slot.SGPR_WRITE),
    ),
    alu_waits=(
        AluWait("status-read", T.GETS_STATUS, EVERY_FIELD, "0", False, "fixGetRegWaitIdle"),
        *(AluWait("async-arrive", T.ASYNC_ARRIVE, MEMORY_SOURCES, "depctr_vm_vsrc(0)", is_after,
                  "fixDsAtomicAsyncBarrierArriveB64") for is_after in (False, True)),
    ),
    errata=frozenset({
        Erratum.ENTRY_SEQUENCE, Erratum.BF16_CONSTANT, Erratum.ADD_PC, Erratum.ENDLESS_SLEEP,
        Erratum.STEPPING_A0,
    }),
    replayed=T.SMEM, slot=Slot.VALU,
)
# fmt: on
