"""What `compile` takes, which LLVM it gives it to, and how often."""

import re
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest
from support import INPUTS, ROOT, llc, tool

from mirtools import (
    CompileOptions,
    MirError,
    Pass,
    Stage,
    compile_file,
    compile_text,
    parse_instruction,
    run_kernel,
)
from mirtools.llvm.llc import Llc
from mirtools.llvm.resume import run
from mirtools.llvm.source import language_of
from mirtools.target.assembly import parse_assembly
from mirtools.target.assembly.descriptor import Usage

FAULTS = INPUTS / "faults"
EMPTY = "define amdgpu_kernel void @k() {\n  ret void\n}\n"
RING = FAULTS / "fence_wait_dropped_in_loop.ll"


def text_of(source, **options):
    compile_source = compile_text if isinstance(source, str) else compile_file
    return compile_source(source, CompileOptions(**options)).output.decode()


def disassembly(data, tmp_path):
    (tmp_path / "code.o").write_bytes(data)
    command = [tool("llvm-objdump"), "-d", tmp_path / "code.o"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout


@dataclass(frozen=True)
class Mark(Pass):
    name = "mark"
    stage = Stage.POST_RA

    def run(self, function, context):
        function.blocks[0].instructions.insert(0, parse_instruction("S_NOP 13"))


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950", "gfx942"])
def test_the_default_pipeline_runs_llc_once(cpu, monkeypatch):
    commands, start = [], Llc._run
    monkeypatch.setattr(Llc, "_run", lambda *given: commands.append(given[1]) or start(*given))
    assert f"amdhsa--{cpu}" in text_of(RING, cpu=cpu)
    assert len(commands) == 1


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ('\t.amdgcn_target "amdgcn-amd-amdhsa--gfx950"\n', "asm"),
        ("\ufeff; by hand\r\n\r\nk:\r\n  s_endpgm\r\n", "asm"),
        ("; ModuleID = 'k'\n" + EMPTY, "ir"),
        ("name: f\nbody: |\n", "mir"),
        ("# RUN: s_nop 0\n---\n", "mir"),
    ],
)
def test_the_language_is_told_by_how_a_file_starts(text, language):
    assert language_of("<stdin>", text.encode(), None) == language


def test_assembly_becomes_a_code_object_but_a_code_object_is_refused(tmp_path):
    result = compile_text(llc(RING.read_text(), "gfx950"), CompileOptions(filetype="hsaco"))
    assert "s_barrier" in disassembly(result.output, tmp_path)
    with pytest.raises(MirError, match=r"(?s)cannot be rewritten.*clang -S") as refusal:
        compile_file(tmp_path / "code.o")
    assert refusal.value.exit_code == 2


def test_the_lds_of_the_launch_limits_occupancy():
    results = [compile_file(RING, CompileOptions(cpu="gfx950", lds_bytes=n)) for n in (0, 60_000)]
    assert [result.functions[0].after.occupancy for result in results] == [8, 2]


@pytest.mark.parametrize(
    ("ir", "cpu"),
    [
        (EMPTY, "gfx950:xnack-"),
        (EMPTY.replace("()", '() "target-features"="-xnack"'), "gfx950"),
    ],
)
def test_a_target_id_reaches_the_code_object(ir, cpu):
    assert b"gfx950:xnack-" in compile_text(ir, CompileOptions(cpu=cpu, filetype="hsaco")).output


@pytest.mark.parametrize("cpu", ["gfx950:xnack", "gfx950:fast+", "gfx950:xnack+:xnack-"])
def test_a_bad_target_id_is_refused(cpu):
    with pytest.raises(MirError, match="is not a target id"):
        text_of(EMPTY, cpu=cpu)


@pytest.mark.parametrize(
    "ir",
    [
        (FAULTS / "wrapped_define.ll").read_text(),
        EMPTY.replace("()", "() #0") + 'attributes #0 = {\n  "target-cpu"="gfx950"\n}\n',
        EMPTY.replace("() {", '() "target-cpu"="gfx950" { ; "target-cpu"="gfx1250"'),
        'target triple = "amdgpu9.50-amd-amdhsa"\n' + EMPTY,
    ],
)
def test_the_cpu_is_found_however_the_ir_states_it(ir):
    assert '"amdgcn-amd-amdhsa--gfx950"' in text_of(ir)


@pytest.mark.parametrize("name", ["quoted_name", "fp6_operand"])
def test_what_llvm_mc_cannot_read_of_llc_s_assembly_gives_llc_s_object(name, tmp_path):
    path = FAULTS / f"{name}.ll"
    command = [tool("llc"), "-O3", "-mcpu=gfx950", "-filetype=obj", path, "-o", "-"]
    theirs = subprocess.run(command, capture_output=True, timeout=60, check=True).stdout
    ours = compile_file(path, CompileOptions(cpu="gfx950", filetype="obj")).output
    assert disassembly(ours, tmp_path) == disassembly(theirs, tmp_path)


@pytest.mark.parametrize(
    ("name", "cpu", "expected"),
    [
        ("flat_cast", "gfx1250", "src_flat_scratch_base"),
        ("convergence", "gfx1250", "v_readfirstlane_b32"),
        ("whole_wave", "gfx1250", "s_xor_saveexec_b32"),
        ("realign", "gfx950", r"\.private_segment_fixed_size: 272"),
        ("named_barrier_indirect", "gfx1250", r"max_num_named_barrier, 3"),
        ("agpr_split", "gfx950", "flat_load_dwordx2"),
    ],
)
@pytest.mark.parametrize("passes", [None, ["coexec-scheduler", Mark()]], ids=["default", "cut"])
def test_ordinary_code_compiles(name, cpu, expected, passes):
    result = compile_file(FAULTS / f"{name}.ll", CompileOptions(cpu=cpu, passes=passes))
    assert re.search(expected, result.output.decode())
    assert [str(remark) for remark in result.remarks if remark.kind == "warning"] == []


def test_a_cut_that_changes_a_descriptor_is_given_up(monkeypatch):
    monkeypatch.setattr(run, "count_realignment", lambda *_: None)
    result = compile_file(FAULTS / "realign.ll", CompileOptions(cpu="gfx950", passes=[Mark()]))
    assert b".private_segment_fixed_size: 272" in result.output
    assert b"s_nop 13" not in result.output
    [warning] = [remark.message for remark in result.remarks if remark.kind == "warning"]
    assert re.match("dropped mark, because llc cannot be cut .*private_seg_size", warning)


def test_a_shader_is_refused():
    with pytest.raises(MirError, match="graphics triple") as refusal:
        text_of(EMPTY.replace("kernel", "cs"), cpu="gfx950", triple="amdgcn-amd-amdpal")
    assert refusal.value.exit_code == 2


def test_without_amdhsa_llc_states_the_registers_that_the_passes_took():
    path = FAULTS / "scheduler_exposes_race.gfx950.ll"
    result = compile_file(path, CompileOptions(triple="amdgcn--", passes=["coexec-scheduler"]))
    assembly = result.output.decode()
    first_word = int(re.search(r"\.long\s+47176\n\s+\.long\s+(\d+)", assembly)[1])
    used = Usage.of(parse_assembly(assembly, cpu="gfx950").module.functions[0])
    assert 0 <= 8 * (first_word % 64 + 1) - used.total < 8


def test_an_mfma_in_inline_assembly_is_padded():
    assembly = text_of(FAULTS / "inline_asm_mfma_unpadded.ll", cpu="gfx950")
    between = re.search(r"v_mfma(.*?)v_accvgpr_read", assembly, re.DOTALL)[1]
    assert sum(int(count) + 1 for count in re.findall(r"s_nop (\d+)", between)) == 8


def test_mfma_results_stay_in_vgprs_unless_the_user_says_otherwise():
    path = FAULTS / "agpr_copies_in_loop.ll"
    for flags, is_tried in (([], True), (["-amdgpu-mfma-vgpr-form=0"], False)):
        result = compile_file(path, CompileOptions(cpu="gfx950", llc_flags=flags))
        assert any("ran llc with -amdgpu-mfma" in r.message for r in result.remarks) == is_tried
        assert not (is_tried and b"v_accvgpr" in result.output)


def test_vgpr_form_is_declined_where_llc_would_not_skip_an_mfma(tmp_path):
    result = compile_file(FAULTS / "mfma_under_divergent_branch.ll", CompileOptions(cpu="gfx942"))
    assert any("an MFMA would run with no lane active" in r.message for r in result.remarks)
    (tmp_path / "ours.s").write_bytes(result.output)
    out = np.zeros((2, 256), np.float32)
    run_kernel(tmp_path / "ours.s", 1, [out, np.ones(4, np.float16), 1])
    assert (set(out[0]), set(out[1])) == ({48}, {32})  # each MFMA adds 16


def test_loads_that_llc_left_behind_stores_go_first():
    [function] = compile_file(ROOT / "examples" / "gemm.ll").functions
    assert function.after.time_ratio(function.before) < 0.5


def test_only_a_named_pass_copies_scales_whose_bytes_may_differ():
    path, name = INPUTS / "features/wmma_scale_sgpr.gfx1250.ll", "si-materialize-wmma-scale"
    scalar_scales = re.compile(r"v_wmma_scale.*, s\d")
    theirs = len(scalar_scales.findall(llc(path.read_text(), "gfx1250")))
    assert len(scalar_scales.findall(text_of(path, cpu="gfx1250"))) == theirs
    assert len(scalar_scales.findall(text_of(path, cpu="gfx1250", passes=[name]))) < theirs
    splat = "%byte = and i32 %given, 255\n  %s = mul i32 %byte, 16843009\n  %t ="
    uniform = path.read_text().replace("i32 %s)", "i32 %given)", 1).replace("%t =", splat)
    assert scalar_scales.search(llc(uniform, "gfx1250"))
    assert not scalar_scales.search(text_of(uniform, cpu="gfx1250"))


def test_mir_for_plain_llc_warns_of_the_mends_that_it_cannot_carry():
    options = CompileOptions(cpu="gfx1250", filetype="mir", stop_before="postmisched")
    result = compile_file(RING, options)
    warnings = [remark.message for remark in result.remarks if remark.kind == "warning"]
    assert any(re.match(r"plain llc will leave .*\[entry-sequence\]", text) for text in warnings)


@pytest.mark.triton
@pytest.mark.parametrize("cpu", ["gfx942", "gfx950", "gfx1250"])
def test_triton_s_ir_goes_through_triton(cpu):
    triple = {"gfx942": "9.42", "gfx950": "9.50", "gfx1250": "12.50"}[cpu]
    ir = RING.read_text().replace("amdgcn-amd", f"amdgpu{triple}-amd")
    ir = 'source_filename = "LLVMDialectModule"\n' + ir
    assert f'"amdgpu{triple}-amd-amdhsa' in text_of(ir)
    result = compile_text(ir, CompileOptions(filetype="hsaco"))
    assert result.output.startswith(b"\x7fELF")
    assert [str(remark) for remark in result.remarks if remark.kind == "warning"] == []


@pytest.mark.triton
def test_bad_ir_from_triton_is_bad_input():
    ir = 'source_filename = "LLVMDialectModule"\ntarget triple = "amdgpu9.50-amd-amdhsa"\n'
    with pytest.raises(MirError, match="expected") as refusal:
        text_of(ir + EMPTY.replace("ret void", "ret"))
    assert refusal.value.exit_code == 2


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_a_descriptor_of_formulas_is_read_as_llvm_mc_reads_it(cpu):
    assembly = llc((FAULTS / "flat_cast.ll").read_text(), cpu)
    formulas = dict(re.findall(r"\.amdhsa_(\w+) (.*k\.\w.*)", assembly))
    assert {"next_free_vgpr", "next_free_sgpr"} <= set(formulas)
    words = "".join(f".long {formula}\n" for formula in formulas.values())
    symbols = "\n".join(reversed(re.findall(r"\.set .*", assembly)))
    command = [tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}"]
    printed = subprocess.check_output(command, input=f"{symbols}\n{words}", text=True, timeout=60)
    ours = parse_assembly(assembly).descriptors["k"]
    assert [str(ours[key]) for key in formulas] == re.findall(r"\.long\s+(.*)", printed)
