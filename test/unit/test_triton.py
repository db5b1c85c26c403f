"""The hook, and swapped dumps, with real Triton."""

import os
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import pytest
from support import CORPUS, ROOT, TIME_LIMIT, mirtools, tool

from mirtools.check.lint import lint_code
from mirtools.driver.assembly import read_launched
from mirtools.driver.measure import measure
from mirtools.llvm import triton as llvm
from mirtools.mir import MirError
from mirtools.mir.ir import IRModule
from mirtools.target.assembly import parse_assembly
from mirtools.triton import enable, hook, improve, run, summary

pytestmark = pytest.mark.triton

SOURCES = CORPUS / "sources"
KERNELS = {"gfx1250": "attn_f16_64x64_d64_w4_s1", "gfx950": "attn_bf16_128x64_d64_w4_s1"}
USER_PASS = """
from dataclasses import dataclass
from mirtools import Pass, Stage, parse_instruction

@dataclass(frozen=True)
class Mine(Pass):
    name = "mine"
    stage = Stage.{stage}

    def run(self, function, context):
        {body}
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
    monkeypatch.syspath_prepend(SOURCES)


def config(cpu="gfx950", name=None):
    configs = import_module("triton_configs").CONFIGS["gfx950" if cpu == "gfx942" else cpu]
    return next(item for item in configs if item.name == (name or KERNELS[cpu]))


def figures(kernel, cpu="gfx950"):
    code = read_launched(kernel.asm["amdgcn"], "kernel.s", cpu, kernel.metadata.shared)
    return measure(code)[kernel.name]


def hooked(*kernels, **options):
    with enable(*kernels, **options):
        return config().compile("gfx950")


@pytest.mark.parametrize(
    ("cpu", "name"),
    [
        ("gfx1250", "attn_f16_128x64_d128_w4_s2"),  # over 256 VGPRs, and asynchronous copies
        ("gfx950", "attn_f16_128x64_d128_w4_s2"),  # copies to LDS, and preloaded arguments
        ("gfx942", "attn_f16_128x64_d128_w4_s2"),
    ],
)
def test_the_hook_gives_a_better_code_object(cpu, name, tmp_path, capfd):
    normal = config(cpu, name).compile(cpu)
    with enable():
        ours = config(cpu, name).compile(cpu)
    before, after, result = figures(normal, cpu), figures(ours, cpu), ours.metadata.mirtools
    assert after.loop_clocks < before.loop_clocks
    assert after.regression_from(before) == ""
    assert (result["before"], result["after"]) == (before.to_json(), after.to_json())
    assert [remark for remark in result["remarks"] if remark["kind"] == "warning"] == []
    assert f"clocks {before.loop_clocks} -> {after.loop_clocks}" in summary(ours)
    assert ours.asm["original_amdgcn"] == normal.asm["amdgcn"]
    for side in ("original_amdgcn", "amdgcn"):
        (tmp_path / f"{side}.s").write_text(ours.asm[side])
    sides = [tmp_path / "original_amdgcn.s", tmp_path / "amdgcn.s"]
    assert mirtools("check", *sides).returncode == 0
    assert mirtools("run", *sides, f"--lds-bytes={ours.metadata.shared}").returncode == 0
    findings = lint_code(parse_assembly(ours.asm["amdgcn"], "kernel.s", cpu))
    assert [str(finding) for finding in findings if finding.severity == "error"] == []
    assert capfd.readouterr().err == ""  # where Triton's assembler warns

    assert ours.asm["hsaco"] != normal.asm["hsaco"]
    (tmp_path / "k.hsaco").write_bytes(ours.asm["hsaco"])
    command = [tool("llvm-objdump"), "-t", tmp_path / "k.hsaco"]
    assert b"attention.kd" in subprocess.check_output(command, timeout=TIME_LIMIT)


@pytest.mark.parametrize("cpu", KERNELS)
def test_triton_accepts_a_scheduled_dump(cpu, tmp_path):
    def compile_with(**variables):
        script = (
            f"from triton_configs import CONFIGS\n"
            f"config, = [item for item in CONFIGS['{cpu}'] if item.name == '{KERNELS[cpu]}']\n"
            f"print(config.compile('{cpu}').asm['amdgcn'])"
        )
        settings = {**os.environ, "TRITON_ALWAYS_COMPILE": "1", **variables}
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=SOURCES, env=settings, timeout=TIME_LIMIT)

    compile_with(TRITON_DUMP_MIR=str(tmp_path))
    (dump,) = tmp_path.glob("*.txt")
    swapped = []
    for passes in ("none", "coexec-scheduler"):
        (tmp_path / passes).mkdir()
        done = mirtools("opt", f"-run-pass={passes}", dump, "-o", tmp_path / passes / dump.name)
        assert (done.returncode, done.stderr) == (0, "")
        swapped.append(compile_with(TRITON_SWAP_MIR=str(tmp_path / passes)))
    assert swapped[0] != swapped[1]
    assert swapped[0].count(b"v_exp_f32") == swapped[1].count(b"v_exp_f32") > 0


@pytest.mark.parametrize("cpu", KERNELS)
def test_a_cut_with_no_edit_gives_the_code_of_a_straight_run(cpu):
    ir = config(cpu).compile(cpu).asm["llir"]
    backend = llvm.TritonLlvm(cpu, IRModule(ir).triple, time_limit=TIME_LIMIT)

    def generate(text, *flags):
        return backend.generate(text.encode(), flags)[0]

    dump = mirtools("opt", input=generate(ir, "-stop-after=postmisched")).stdout
    straight = generate(ir, "-enable-ipra=0")  # any flag selects the build that can be cut
    resumed = generate(dump, "-x=mir", "-start-after=postmisched")
    code = [[line for line in x.split("\n") if line[1:2].isalpha()] for x in (straight, resumed)]
    assert code[0] == code[1]


def test_the_result_is_cached_apart_from_triton_s_own(monkeypatch):
    first = hooked()
    assert not hasattr(config().compile("gfx950").metadata, "mirtools")
    monkeypatch.delattr(improve.Improver, "improve")
    assert hooked().metadata.mirtools == first.metadata.mirtools


def test_other_source_of_ours_has_another_key(monkeypatch):
    def key():
        with enable() as installed:
            return installed()

    first = key()
    monkeypatch.setattr(hook, "_own_digest", lambda: "an earlier checkout")
    assert key() != first


def test_a_kernel_that_was_stored_without_clocks_has_a_summary():
    stored = {"loop_cycles": 9, "vgprs": 8, "occupancy": 7}
    metadata = SimpleNamespace(mirtools={"applied": True, "before": stored, "after": stored})
    assert "modelled loop cycles 9 -> 9" in summary(SimpleNamespace(name="k", metadata=metadata))


def test_only_the_named_kernels_are_touched():
    kernels = import_module("triton_kernels")
    assert summary(hooked(kernels.gemm)) == "@attention: compiled without mirtools"
    with enable(kernels.attention):
        assert hooked("gemm").metadata.mirtools["applied"]


def test_another_hook_still_runs_and_is_put_back(monkeypatch):
    runtime, calls = import_module("triton").knobs.runtime, []

    def other(*arguments):
        calls.append(len(arguments))
        return "key", "hash"

    monkeypatch.setattr(runtime, "add_stages_inspection_hook", other)
    hooked("gemm")
    assert (sorted(calls), runtime.add_stages_inspection_hook) == ([0, 5], other)


def test_what_triton_s_assembler_complains_of_is_declined(monkeypatch):
    real = improve.compile_assembly

    def with_warning(*arguments, **keywords):
        result = real(*arguments, **keywords)
        return replace(result, output=result.output + b'.warning "odd"\n')

    monkeypatch.setattr(improve, "compile_assembly", with_warning)
    kernel = hooked()
    assert "Triton's assembler says: warning: odd" in summary(kernel)
    assert kernel.asm["hsaco"] == config().compile("gfx950").asm["hsaco"]


def test_our_failure_leaves_triton_s_code(monkeypatch):
    monkeypatch.setattr(improve, "compile_assembly", lambda *_, **__: 1 / 0)
    with pytest.warns(UserWarning, match="left @attention to Triton: ZeroDivisionError"):
        kernel = hooked()
    assert kernel.asm["hsaco"] == config().compile("gfx950").asm["hsaco"]


def test_an_unsupported_cpu_is_left_alone():
    with enable():
        assert "gfx90a is not supported" in summary(config().compile("gfx90a"))


def user_pass(folder, body, stage="POST_RA"):
    (folder / "mine.py").write_text(USER_PASS.format(body=body, stage=stage))
    return [folder / "mine.py"]


@pytest.mark.parametrize("stage", ["POST_RA", "PRE_RA"])
def test_a_user_s_pass_runs_at_its_stage(stage, tmp_path):
    body = "context.note(None, str(any(r.is_virtual for i in function.walk() for r in i.defs())))"
    kernel = hooked(load_passes=user_pass(tmp_path, body, stage))
    notes = {
        item["message"] for item in kernel.metadata.mirtools["remarks"] if item["pass"] == "mine"
    }
    assert notes == {str(stage == "PRE_RA")}


def test_an_unproved_pass_is_dropped_with_a_warning_unless_the_check_is_off(tmp_path):
    body = "next(b for b in function.blocks if len(b.instructions) > 9).instructions.pop(3)"
    with pytest.warns(UserWarning, match="(?s)dropped mine on @attention.*check=False"):
        checked = hooked(load_passes=user_pass(tmp_path, body), passes=["mine"])
    unchecked = hooked(load_passes=user_pass(tmp_path, body), passes=["mine"], check=False)
    assert figures(unchecked).instructions < figures(checked).instructions


def test_a_pass_whose_gain_the_model_cannot_see_is_kept_by_name(tmp_path):
    nops = "[parse_instruction('S_NOP 7') for _ in range(200)]"
    body = f"for block in function.blocks: block.instructions[:0] = {nops}"
    with pytest.warns(UserWarning, match=r"dropped mine .* passes=\['mine'\] keeps it"):
        assert not hooked(load_passes=user_pass(tmp_path, body)).metadata.mirtools["applied"]
    kept = hooked(load_passes=user_pass(tmp_path, body), passes=["mine"])
    assert kept.asm["amdgcn"].count("s_nop 7") >= 200


def test_a_kernel_with_a_repr_is_known_by_its_function_and_by_its_name():
    import triton
    from triton_samples import matmul, matmul_arguments

    for name in (None, "matmul", "named_by_repr", "other"):
        kernel = triton.jit(matmul, repr=lambda _: "named_by_repr")
        with enable(name or kernel):
            compiled = run(kernel, (1,), *matmul_arguments(64)[0], SIDE=128, STEP=32)
        assert hasattr(compiled.metadata, "mirtools") == (name != "other")


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"MIRTOOLS_TRITON": "1"}, "modelled loop clocks"),
        ({"MIRTOOLS_TRITON": "1", "MIRTOOLS_TRITON_KERNELS": "a, b"}, "without mirtools"),
        ({"MIRTOOLS_TRITON": "0"}, "without mirtools"),
        ({"MIRTOOLS_TRITON": "yes please"}, "MIRTOOLS_TRITON has no effect"),
    ],
)
def test_a_variable_turns_the_hook_on(variables, expected):
    command = [sys.executable, ROOT / "examples" / "triton_attention.py", "gfx950", "--no-hook"]
    settings = {"env": os.environ | variables, "stderr": subprocess.STDOUT, "text": True}
    assert expected in subprocess.check_output(command, timeout=TIME_LIMIT, **settings)


def test_a_wrong_option_is_refused_at_once():
    with pytest.raises(MirError, match="unknown option"):
        enable(pass_options={"coexec-scheduler-efort": 2})


def test_the_example_improves_a_kernel_of_each_cpu():
    command = [sys.executable, ROOT / "examples" / "triton_attention.py"]
    lines = subprocess.check_output(command, text=True, timeout=TIME_LIMIT).splitlines()
    assert [line.partition(" loop")[0] for line in lines] == [
        f"{cpu} @attention: modelled" for cpu in (*KERNELS, "gfx942")
    ]
