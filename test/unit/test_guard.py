"""The default pipeline keeps, for each function, only code that is no worse than llc's."""

import re
from dataclasses import dataclass, replace

import pytest
from support import INPUTS, KERNELS, ROOT, llc

from mirtools import (
    CompileError,
    CompileOptions,
    Pass,
    Stage,
    compile_file,
    compile_text,
    lint_file,
    parse_instruction,
)
from mirtools.check import equivalence
from mirtools.driver.assembly import rewriting
from mirtools.driver.measure import Figures, LoopTime, measure
from mirtools.target.assembly import parse_assembly

TWO_LOOPS = INPUTS / "features" / "two_loops.ll"
EXAMPLES = [ROOT / "examples" / "gemm.ll", ROOT / "examples" / "gemm.gfx950.ll"]
FEATURES = sorted([*INPUTS.glob("features/*.ll"), *INPUTS.glob("reports/*.ll")])
VERIFIED = {"llc_flags": ["-verify-machineinstrs"]}
OUTER, INNER = LoopTime(1, 0, 100, 150), LoopTime(2, 64, 400, 500)
FIGURES = Figures(100, 50, 5, 5, 64, 2, 8, 4, waves_per_simd=4, loops=(OUTER, INNER))

MARKER_PASS = """
from dataclasses import dataclass, replace
from mirtools import Analyses, Pass, Stage, parse_instruction

@dataclass(frozen=True)
class Mark(Pass):
    "Marks each entry block, and slows the loop of one function."
    name = "mark"
    stage = Stage.POST_RA
    slow: str = ""

    def run(self, function, context):
        function.blocks[0].instructions.insert(0, parse_instruction("S_NOP 13"))
        if function.name == self.slow:
            hottest = Analyses.of(function, context.target).frequencies
            loop = function.block(max(hottest, key=hottest.get))
            loop.instructions[:0] = [parse_instruction("S_NOP 7") for _ in range(20)]
"""


def marked_functions(assembly):
    bodies = re.findall(r"^(\w+): +; @(.*?)^\.Lfunc_end", assembly, re.MULTILINE | re.DOTALL)
    return {name for name, body in bodies if "s_nop 13" in body}


@pytest.fixture
def marking(tmp_path):
    (tmp_path / "mark.py").write_text(MARKER_PASS)
    return {"load_passes": [tmp_path / "mark.py"], **VERIFIED}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"loops": (OUTER, LoopTime(2, 64, 440, 500))}, "loops take 9.9% more modelled clocks"),
        ({"loops": (OUTER, LoopTime(2, 64, 300, 510))}, "if memory is twice as slow"),
        ({"loops": (LoopTime(1, 0, 10, 10), LoopTime(2, 64, 401, 500))}, "its matrix loops take"),
        ({"spills": 3}, "spills 3 registers, not 2"),
        ({"scratch_bytes": 12}, "12 bytes of scratch, not 8"),
        ({"waves_per_simd": 3, "loops": ()}, "occupancy is 3, not 4"),
    ],
)
def test_each_kind_of_regression_is_named(change, reason):
    assert reason in FIGURES._replace(**change).regression_from(FIGURES)


def test_more_registers_and_an_allowed_occupancy_are_no_regression():
    assert FIGURES._replace(vgprs=80, instructions=60).regression_from(FIGURES) == ""
    quick = FIGURES._replace(loops=(LoopTime(1, 0, 20, 30), LoopTime(2, 64, 80, 100)))
    assert quick._replace(waves_per_simd=2).regression_from(FIGURES, min_waves=2) == ""
    assert quick._replace(waves_per_simd=1).regression_from(FIGURES, min_waves=2) != ""


@pytest.mark.parametrize(
    ("change", "gains"),
    [
        ({}, False),
        ({"instructions": 40, "switches": 0}, False),
        ({"spills": 0}, True),
        ({"loop_cycles": 90}, True),
        ({"loops": (OUTER, LoopTime(2, 128, 800, 1000))}, False),
        ({"loops": (OUTER, LoopTime(2, 128, 780, 1000))}, True),
        ({"loops": (LoopTime(1, 0, 500, 650), LoopTime(2, 64, 350, 450))}, True),
        ({"waves_per_simd": 5, "loops": (OUTER, LoopTime(2, 64, 450, 600))}, True),
    ],
    ids=[
        "same",
        "counts",
        "spills",
        "one wave",
        "unrolled",
        "unrolled and faster",
        "prologue",
        "more waves",
    ],
)
def test_a_gain_is_less_time_for_the_same_work(change, gains):
    assert FIGURES._replace(**change).regression_from(FIGURES) == ""
    assert FIGURES._replace(**change).gains_on(FIGURES) == gains


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_each_function_gets_its_own_choice(cpu, marking):
    options = CompileOptions(cpu=cpu, pass_options={"mark-slow": "second"}, **marking)
    result = compile_file(TWO_LOOPS, options)
    assert marked_functions(result.output.decode()) == {"first", "square"}
    assert {item.name: item.plan for item in result.functions} == {
        "first": "all passes",
        "square": "all passes",
        "second": "safe lowering",
    }
    [warning] = [remark for remark in result.remarks if remark.kind == "warning"]
    assert (warning.pass_name, warning.function) == ("mark", "second")
    assert re.match("dropped, because its loops take .* -passes=mark$", warning.message)


def test_the_guard_also_judges_a_compile_that_stops(marking):
    stop = {"filetype": "mir", "stop_after": "block-placement"}
    options = CompileOptions(cpu="gfx1250", pass_options={"mark-slow": "second"}, **stop, **marking)
    mir = compile_file(TWO_LOOPS, options).output.decode()
    assembly = llc(mir, "gfx1250", "-x=mir", "-enable-ipra=0", "-start-after=block-placement")
    assert marked_functions(assembly) == {"first", "square"}


def test_named_passes_are_not_guarded(marking):
    slowed = {"passes": ["mark"], "pass_options": {"mark-slow": "second"}}
    result = compile_file(TWO_LOOPS, CompileOptions(cpu="gfx1250", **slowed, **marking))
    assert marked_functions(result.output.decode()) == {"first", "square", "second"}


def test_a_pass_that_fails_costs_only_its_plan(tmp_path):
    (tmp_path / "broken.py").write_text(MARKER_PASS.replace("insert(0", "insert(1 / 0"))
    options = CompileOptions(cpu="gfx1250", load_passes=[tmp_path / "broken.py"])
    result = compile_file(TWO_LOOPS, options)
    assert marked_functions(result.output.decode()) == set()
    assert any("broken.py:13" in r.message and r.kind == "warning" for r in result.remarks)


def test_llc_lowers_the_encoding_if_ours_is_not_proved(monkeypatch, tmp_path):
    def undecided(before, *_):
        return equivalence.Verdict(before.name, "undecided", "for this test")

    monkeypatch.setattr(equivalence, "check_function", undecided)
    path = INPUTS / "features" / "high_vgpr.gfx1250.ll"
    options = CompileOptions(cpu="gfx1250", passes=["amdgpu-insert-delay-alu"], filetype="mir")
    result = compile_file(path, options)
    assert any("rewrite dropped" in remark.message for remark in result.remarks)
    switches = re.compile(r"S_SET_VGPR_MSB \w+")
    stop = "-stop-after=amdgpu-insert-delay-alu"
    theirs = switches.findall(llc(path.read_text(), "gfx1250", "-enable-ipra=0", stop))
    assert theirs
    assert switches.findall(result.output.decode()) == theirs


@dataclass(frozen=True)
class DropWaits(Pass):
    name = "drop-waits"
    stage = Stage.PRE_EMIT

    def run(self, function, context):
        for block in function.blocks:
            for instr in [item for item in block if item.opcode == "S_WAIT_LOADCNT"]:
                block.replace(instr, [parse_instruction("S_NOP 0")])


def test_a_fault_that_a_pass_leaves_is_mended():
    options = CompileOptions(cpu="gfx1250", passes=[DropWaits()], check=False)
    result = compile_file(TWO_LOOPS, options)
    assert any("mended a fault" in r.message and "[load-wait]" in r.message for r in result.remarks)


def test_code_with_a_lint_error_is_never_returned(monkeypatch):
    monkeypatch.setattr(rewriting, "mend", lambda *_: None)
    options = CompileOptions(cpu="gfx1250", passes=[DropWaits()], check=False)
    with pytest.raises(CompileError, match="@first breaks the rule") as failure:
        compile_file(TWO_LOOPS, options)
    kept = failure.value.note.rpartition(" ")[2]
    assert "error" in [finding.severity for finding in lint_file(kept)]


@dataclass(frozen=True)
class Idle(Pass):
    name = "idle"
    stage = Stage.SSA

    def run(self, function, context):
        pass


def assert_no_worse(path, options):
    """Than llc's code once that is mended, which costs time."""
    result = compile_file(path, options)
    mended = compile_file(path, replace(options, passes=[Idle()], filetype="asm"))
    [limits] = measure(parse_assembly(mended.output.decode())).values()
    [item] = result.functions
    assert result.output[:4] == b"\x7fELF"
    assert "" in (item.after.regression_from(limits), item.after.regression_from(item.before))
    warnings = [r for r in result.remarks if r.kind == "warning" and r.pass_name != "llc"]
    assert [str(remark) for remark in warnings if "[stepping]" not in remark.message] == []
    return result


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_compile_to_the_same_code_each_time(path):
    options = CompileOptions(filetype="hsaco", **VERIFIED)
    result = assert_no_worse(path, options)
    assert compile_text(path.read_text(), options).output == result.output


@pytest.mark.parametrize("path", FEATURES, ids=lambda path: path.name)
def test_every_feature_survives_the_default_pipeline(path):
    cpu = "gfx950" if "gfx950" in path.name else "gfx1250"
    ours = compile_file(path, CompileOptions(cpu=cpu, **VERIFIED)).output.decode()
    facts = re.compile(
        r"\.(?:[sv]gpr_spill_count|value_kind|name): .*"
        r"|\.amdhsa_(?:named_barrier_count|\w+_segment_fixed_size|user_sgpr\w+) .*"
    )
    assert facts.findall(ours) == facts.findall(llc(path.read_text(), cpu, "-enable-ipra=0"))


@pytest.mark.corpus
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_kernel_compiles_proved_verified_and_no_worse(path):
    options = CompileOptions(cpu=path.parent.name, filetype="hsaco", **VERIFIED)
    assert_no_worse(path, options)
