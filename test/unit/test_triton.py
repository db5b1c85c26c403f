"""The hook, and swapped dumps, with real Triton."""

import os
import subprocess
import sys
from importlib import import_module

import pytest
from support import CORPUS, ROOT, TIME_LIMIT, mirtools, tool

from mirtools.check.lint import lint_code
from mirtools.driver.measure import measure
from mirtools.llvm import triton as llvm
from mirtools.mir import MirError
from mirtools.mir.ir import IRModule
from mirtools.target.assembly import parse_assembly
from mirtools.triton import enable, improve, summary
from mirtools.triton.launch import launch_settings

pytestmark = pytest.mark.triton

SOURCES = CORPUS / "sources"
KERNELS = {"gfx1250": "attn_f16_64x64_d64_w4_s1", "gfx950": "attn_bf16_128x64_d64_w4_s1"}
USER_PASS = """
from dataclasses import dataclass
from mirtools import Pass, Stage

@dataclass(frozen=True)
class Mine(Pass):
    name = "mine"
    stage = Stage.POST_RA

    def run(self, function, context):
        {body}
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")
    monkeypatch.syspath_prepend(SOURCES)


def config(cpu="gfx950", name=None):
    configs = import_module("triton_configs").CONFIGS[cpu]
    return next(item for item in configs if item.name == (name or KERNELS[cpu]))


def figures(kernel, cpu="gfx950"):
    return measure(parse_assembly(kernel.asm["amdgcn"], "kernel.s", cpu))[kernel.name]


def hooked(*kernels, **options):
    with enable(*kernels, **options):
        return config().compile("gfx950")


@pytest.mark.parametrize(
    ("cpu", "name"),
    [
        ("gfx1250", "attn_f16_128x64_d128_w4_s2"),  # over 256 VGPRs, and asynchronous copies
        ("gfx950", "attn_f16_128x64_d128_w4_s2"),  # copies to LDS, and preloaded arguments
    ],
)
def test_the_hook_gives_a_better_code_object(cpu, name, tmp_path, capfd):
    normal = config(cpu, name).compile(cpu)
    with enable():
        ours = config(cpu, name).compile(cpu)
    before, after, result = figures(normal, cpu), figures(ours, cpu), ours.metadata.mirtools
    assert after.loop_cycles < before.loop_cycles
    assert after.regression_from(before) == ""
    assert (result["before"], result["after"]) == (before._asdict(), after._asdict())
    assert [remark for remark in result["remarks"] if remark["kind"] == "warning"] == []
    assert f"cycles {before.loop_cycles} -> {after.loop_cycles}" in summary(ours)
    assert launch_settings(ours.asm["amdgcn"]) == launch_settings(normal.asm["amdgcn"])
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
    llc = llvm.TritonLlc(cpu, IRModule(ir).triple, True, TIME_LIMIT)
    dump = mirtools("opt", input=llc(ir.encode(), ["-stop-after=postmisched"])).stdout
    straight, resumed = (
        llc(ir.encode(), []),
        llc(dump.encode(), ["-x=mir", "-start-after=postmisched"]),
    )
    code = [[line for line in x.split("\n") if line[1:2].isalpha()] for x in (straight, resumed)]
    assert code[0] == code[1]


def test_the_result_is_cached_apart_from_triton_s_own(monkeypatch):
    first = hooked()
    assert not hasattr(config().compile("gfx950").metadata, "mirtools")
    monkeypatch.delattr(improve.Improver, "improve")
    assert hooked().metadata.mirtools == first.metadata.mirtools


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


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("\ts_barrier\n", "\ts_barrier\n" + "\ts_nop 15\n" * 200, "modelled cycles"),
        (".vgpr_spill_count: 0", ".vgpr_spill_count: 3", "spills"),
        ("; Occupancy: 4", "; Occupancy: 3", "occupancy"),
        ("\ts_waitcnt", "\t; s_waitcnt", "breaks the rule"),
        (".amdhsa_kernarg_size ", ".amdhsa_kernarg_size 1", "launched differently"),
        ("\t.p2align\t8", '\t.warning "odd"\n\t.p2align\t8', "assembler says"),
    ],
    ids=["cycles", "spills", "occupancy", "lint", "descriptor", "assembler"],
)
def test_worse_code_is_declined(old, new, reason, monkeypatch):
    monkeypatch.setattr(improve, "with_entry_of", lambda _, assembly: assembly.replace(old, new))
    kernel = hooked()
    assert reason in summary(kernel)
    assert kernel.asm["hsaco"] == config().compile("gfx950").asm["hsaco"]


def test_a_hanging_llvm_leaves_triton_s_code():
    with pytest.warns(UserWarning, match="did not finish"):
        kernel = hooked(timeout=0.001)
    assert kernel.asm["hsaco"] == config().compile("gfx950").asm["hsaco"]


def test_an_unsupported_cpu_is_left_alone():
    with enable():
        assert "gfx942 is not supported" in summary(config().compile("gfx942"))


def test_a_user_s_pass_runs_and_is_checked(tmp_path):
    path, remarks = tmp_path / "mine.py", []
    for body in ("context.note(None, 'seen')", "del function.blocks[0].instructions[-9:-2]"):
        path.write_text(USER_PASS.format(body=body))
        found = hooked(load_passes=[path]).metadata.mirtools["remarks"]
        remarks.append(next(remark["message"] for remark in found if remark["pass"] == "mine"))
    assert remarks[0] == "seen"
    assert "rewrite dropped" in remarks[1]


def test_a_wrong_option_is_refused_at_once():
    with pytest.raises(MirError, match="unknown option"):
        enable(pass_options={"coexec-scheduler-efort": 2})


def test_the_example_improves_a_kernel_of_each_cpu():
    command = [sys.executable, ROOT / "examples" / "triton_attention.py"]
    lines = subprocess.check_output(command, text=True, timeout=TIME_LIMIT).splitlines()
    assert [line.partition(" loop")[0] for line in lines] == [
        f"{cpu} @attention: modelled" for cpu in KERNELS
    ]
