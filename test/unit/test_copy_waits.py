"""The waits around asynchronous copies in expert scheduling mode."""

import pytest
from support import function_of, llc, mir_text

from mirtools.analysis.cycles import model_function
from mirtools.check.equivalence import check_function
from mirtools.check.lint import lint_function
from mirtools.mir import parse_mir
from mirtools.target.copy_waits import add_missing_waits
from mirtools.target.prepare import prepare

EXPERT = "S_SETREG_IMM32_B32 2, 2074, implicit-def $mode, implicit $mode"
EXPERT_IR = """--- |
  define void @f() "amdgpu-expert-scheduling-mode"="true" {
    unreachable
  }
...
"""
WRITE = "$vgpr2 = V_MOV_B32_e32 0, implicit $exec"
OTHER = "$vgpr9 = V_MOV_B32_e32 0, implicit $exec"
COPY = (
    "GLOBAL_LOAD_ASYNC_TO_LDS_B32 $vgpr2, $vgpr0_vgpr1, 0, 0,"
    " implicit-def $asynccnt, implicit $exec, implicit $asynccnt"
)
TENSOR = (
    "TENSOR_LOAD_TO_LDS_D2 $sgpr0_sgpr1_sgpr2_sgpr3,"
    " $sgpr4_sgpr5_sgpr6_sgpr7_sgpr8_sgpr9_sgpr10_sgpr11, 0, 0,"
    " implicit-def $tensorcnt, implicit $exec, implicit $tensorcnt"
)
LOAD = "$vgpr2 = GLOBAL_LOAD_DWORD $vgpr10_vgpr11, 0, 0, implicit $exec"
STORE = "DS_WRITE_B32_gfx9 $vgpr8, $vgpr9, 0, 0, implicit $exec"
WRITTEN, ALL_BUT_ONE, READ = (f"S_WAITCNT_DEPCTR {bits}" for bits in (0x0F9F, 0x1F9F, 0xFF83))
WIDE = "$vgpr10_vgpr11 = V_ADD_U64_e32 0, $vgpr10_vgpr11, implicit $exec"
DOUBLE = "$vgpr10_vgpr11 = V_FLOOR_F64_e32 $vgpr10_vgpr11, implicit $mode, implicit $exec"
DOT = "$vgpr14 = V_DOT4_U32_U8 8, $vgpr14, 8, $vgpr14, 8, $vgpr14, 0, 0, 0, implicit $exec"
EXP = "$vgpr12 = V_EXP_F32_e32 $vgpr13, implicit $mode, implicit $exec"


@pytest.mark.parametrize(
    ("code", "waits"),
    [
        ([EXPERT, WRITE, COPY], [WRITTEN]),
        ([EXPERT, WRITE, COPY, COPY], [WRITTEN]),
        ([WRITE, COPY], []),
        ([EXPERT, OTHER, COPY], []),
        ([EXPERT, WRITE, OTHER, COPY], [ALL_BUT_ONE]),
        ([EXPERT, WRITE, OTHER, EXP, DOUBLE, COPY], [ALL_BUT_ONE]),
        ([EXPERT, WRITE, OTHER, ALL_BUT_ONE, COPY], [ALL_BUT_ONE]),
        ([EXPERT, WRITE, EXP, ALL_BUT_ONE, COPY], [WRITTEN]),
        ([EXPERT, WRITE, ALL_BUT_ONE, COPY], [WRITTEN]),
        ([EXPERT, WRITE, *[OTHER] * 15, COPY], []),
        ([EXPERT, OTHER, COPY, ALL_BUT_ONE, STORE], [WRITTEN]),
        ([EXPERT, COPY, WRITE, ALL_BUT_ONE, COPY, OTHER], [READ, WRITTEN]),
        ([EXPERT, WRITE, *[EXP] * 15, COPY], [WRITTEN]),
        ([EXPERT, OTHER, TENSOR, ALL_BUT_ONE, STORE], [WRITTEN]),
        ([EXPERT, OTHER, TENSOR, WRITE, ALL_BUT_ONE, STORE], [ALL_BUT_ONE]),
        ([EXPERT, COPY, LOAD], [READ]),
        ([EXPERT, COPY, WRITE], [READ]),
        ([EXPERT, COPY, READ, WRITE], [READ]),
        ([EXPERT, COPY, WRITE, COPY], [READ, WRITTEN]),
    ],
)
def test_lint_reports_and_padding_adds_the_missing_waits(code, waits):
    function, target = function_of("\n".join([*code, "S_ENDPGM 0"]))
    before = function.clone()
    rules = {finding.rule for finding in lint_function(function, target)}
    assert rules == ({"copy-wait"} if set(waits) - set(code) else set())
    add_missing_waits(function, target)
    assert [str(instr) for instr in function.walk() if "DEPCTR" in instr.opcode] == waits
    assert lint_function(function, target) == []
    assert check_function(before, function, target).status == "proved"


def test_a_wait_goes_in_front_of_a_clause():
    function, target = function_of(
        f"{EXPERT}\n{WRITE}\nBUNDLE {{\nS_CLAUSE 1\n{COPY}\n{COPY}\n}}\nS_ENDPGM 0"
    )
    add_missing_waits(function, target)
    assert [str(instr) for instr in function.blocks[0]][1:4] == [WRITE, WRITTEN, "BUNDLE"]


def test_a_wait_goes_behind_what_it_counts_in_a_bundle():
    function, target = function_of(f"{EXPERT}\n{WRITE}\nBUNDLE {{\n{OTHER}\n{COPY}\n}}\nS_ENDPGM 0")
    add_missing_waits(function, target)
    assert [str(instr) for instr in function.walk()][3:6] == [OTHER, ALL_BUT_ONE, COPY]


def test_the_model_foresees_that_the_wait_holds_up_the_whole_clause():
    def loop(*copies):
        first_done = "S_WAIT_ASYNCCNT 1, implicit-def $asynccnt, implicit $asynccnt"
        lines = ["successors: %bb.1", EXPERT, "bb.1:", "successors: %bb.1", WRITE, *copies]
        body = "\n  ".join(["bb.0:", *lines, first_done, "S_BRANCH %bb.1"])
        module = parse_mir(EXPERT_IR + mir_text(body.replace("  bb.1:", "bb.1:")))
        return module.functions[0], prepare(module, "gfx1250")

    ready = COPY.replace("$vgpr2,", "$vgpr3,")
    predicted = model_function(*loop(ready, COPY), final=False, copy_waits=True)
    clause = loop("BUNDLE {", "S_CLAUSE 1", ready, COPY, "}")
    add_missing_waits(*clause)
    final = model_function(*clause, final=True, copy_waits=True)
    assert predicted.loop_cycles == pytest.approx(final.loop_cycles, abs=3)


@pytest.mark.parametrize("between", [OTHER, WIDE, DOUBLE, DOT, EXP])
def test_a_copy_waits_as_llc_makes_a_store_wait(between):
    store = "DS_WRITE_B32_gfx9 $vgpr2, $vgpr8, 0, 0, implicit $exec"
    kernel = mir_text(
        f"{WRITE}\n{between}\n{store}", header="machineFunctionInfo: {isEntryFunction: true}\n"
    )
    flags = ["-x=mir", "-run-pass=si-insert-waitcnts", "-amdgpu-expert-scheduling-mode"]
    theirs = [line.strip() for line in llc(kernel, "gfx1250", *flags).splitlines()]
    function, target = function_of("\n".join([EXPERT, WRITE, between, COPY]))
    add_missing_waits(function, target)
    assert str(function.blocks[0].instructions[-2]) == theirs[theirs.index(store) - 1]


@pytest.mark.parametrize("weaker", [[ALL_BUT_ONE], [READ], []])
def test_the_checker_refutes_a_weaker_wait(weaker):
    before, target = function_of("\n".join([WRITE, WRITTEN, COPY, "S_ENDPGM 0"]))
    after, _ = function_of("\n".join([WRITE, *weaker, COPY, "S_ENDPGM 0"]))
    assert check_function(before, after, target).status == "refuted"
