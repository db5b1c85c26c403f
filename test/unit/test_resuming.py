"""Cutting llc and resuming it must give what a straight run gives."""

import re
import subprocess

import pytest
from support import INPUTS, KERNELS, kernel, llc, mirtools

from mirtools import CompileError, CompileOptions, MirError, compile_file, compile_text, parse_mir
from mirtools.llvm.outline import unexplained_difference
from mirtools.llvm.resume import cuts
from mirtools.llvm.resume.dumps import misfits
from mirtools.llvm.toolchain import find_toolchain

LOSSLESS_CUTS = ["postmisched", "si-pre-emit-peephole", "amdgpu-lower-vgpr-encoding"]
EARLY_CUTS = ["si-fold-operands,1", "machine-scheduler", "greedy,2"]
SAMPLE = [
    kernel("gfx1250/gemm_f16_64x64x128_w4_s2"),
    kernel("gfx950/attn_f16_128x32_d64_w4_s1_dbg"),
]
FEATURES = sorted([*INPUTS.glob("features/*.ll"), *INPUTS.glob("reports/*.ll")])


def cpu_of(path):
    return "gfx950" if "gfx950" in str(path.relative_to(path.parents[1])) else "gfx1250"


def essence(assembly):
    """Instructions, descriptors and metadata, without comments, labels and debug sections."""
    lines = [re.sub(r"\s*(;|/\*).*", "", line).strip() for line in assembly.splitlines()]
    start, end = lines.index(".amdgpu_metadata"), lines.index(".end_amdgpu_metadata")
    code = [line for line in lines[:start] if re.match(r"[a-z]\w*_|\.amdhsa_", line)]
    return code + lines[start:end]


def _is_directive(line):
    return line.startswith((".", "-"))


def straight(path):
    return llc(path.read_text(), cpu_of(path), "-enable-ipra=0")


def resume(dump, path, cut):
    options = CompileOptions(cpu=cpu_of(path), passes=[], start_before=cut, language="mir")
    return compile_text(dump, options)


def assert_resumes_like_straight_run(path, dump, cut):
    result = resume(dump, path, cut)
    ours, theirs = essence(result.output.decode()), essence(straight(path))
    if ours != theirs and any("alias scopes" in remark.message for remark in result.remarks):
        assert list(filter(_is_directive, ours)) == list(filter(_is_directive, theirs))
    else:
        assert ours == theirs


def stopped_by_us(path, cut):
    options = CompileOptions(cpu=cpu_of(path), passes=[], stop_before=cut, filetype="mir")
    return compile_file(path, options).output.decode()


@pytest.mark.parametrize("cut", LOSSLESS_CUTS)
@pytest.mark.parametrize("path", FEATURES + SAMPLE, ids=lambda path: path.name)
def test_a_dump_of_plain_llc_resumes_without_loss(path, cut):
    dump = llc(path.read_text(), cpu_of(path), "-enable-ipra=0", f"-stop-before={cut}")
    assert_resumes_like_straight_run(path, dump, cut)


@pytest.mark.parametrize("path", [*SAMPLE, INPUTS / "features/fence_mmra.ll"], ids=lambda p: p.name)
def test_our_own_dump_resumes_without_loss(path):
    assert_resumes_like_straight_run(path, stopped_by_us(path, "postmisched"), "postmisched")


@pytest.mark.corpus
@pytest.mark.parametrize("cut", LOSSLESS_CUTS)
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_kernel_resumes_without_loss(path, cut):
    result = resume(stopped_by_us(path, cut), path, cut)
    assert essence(result.output.decode()) == essence(straight(path))


@pytest.mark.parametrize("cut", EARLY_CUTS)
@pytest.mark.parametrize("name", ["fence_mmra.ll", "named_barrier.gfx1250.ll", "call.ll"])
def test_an_early_cut_keeps_descriptor_and_fence_scope(name, cut):
    path = INPUTS / "features" / name
    ours, theirs = resume(stopped_by_us(path, cut), path, cut).output.decode(), straight(path)
    kept = r"\.amdhsa_(?:named_barrier_count|group_segment_fixed_size) .*|global_(?:wb|inv).*"
    assert re.findall(kept, ours) == re.findall(kept, theirs)
    assert ours.count("s_wait_storecnt") == theirs.count("s_wait_storecnt")


@pytest.mark.parametrize("cut", ["machine-scheduler", "postmisched"])
@pytest.mark.parametrize("path", FEATURES, ids=lambda path: path.name)
def test_plain_llc_reads_what_opt_writes(path, cut):
    cpu = cpu_of(path)
    dump = llc(path.read_text(), cpu, "-enable-ipra=0", f"-stop-before={cut}")
    written = mirtools("opt", f"-mcpu={cpu}", input=dump)
    assert written.returncode == 0, written.stderr
    flags = ["-x=mir", "-enable-ipra=0", "-verify-machineinstrs", f"-start-before={cut}"]
    assembly = llc(written.stdout, cpu, *flags)
    assert assembly.count("global_wb") == straight(path).count("global_wb")


def test_a_dump_made_with_ipra_is_refused():
    path = INPUTS / "features/call_clobber.ll"
    dumps = {
        ipra: llc(path.read_text(), "gfx1250", f"-enable-ipra={ipra}", "-stop-before=postmisched")
        for ipra in (0, 1)
    }
    assert resume(dumps[0], path, "postmisched").output
    with pytest.raises(CompileError, match="made with IPRA"):
        resume(dumps[1], path, "postmisched")


def test_an_unknown_pseudo_source_value_is_refused():
    path = INPUTS / "syntax/unknown_pseudo_source.mir"
    with pytest.raises(MirError, match=r'5:5: .* pseudo source value custom "BufferResource"'):
        resume(path.read_text(), path, "postmisched")
    assert resume(path.read_text().replace("Buffer", "GWS"), path, "postmisched").output


@pytest.mark.parametrize(
    ("dumped", "resumed", "evidence"),
    [
        ("postmisched", "shrink-wrap", ["already has its stack frame"]),
        ("prologepilog", "machine-latecleanup", ["has no stack frame yet"]),
        ("postmisched", "si-insert-waitcnts", ["still holds ATOMIC_FENCE"]),
        ("postmisched", "block-placement", []),
    ],
)
def test_a_start_that_does_not_fit_the_dump_is_warned_of(dumped, resumed, evidence):
    path = INPUTS / "faults/fence_wait_dropped_in_loop.ll"
    dump = parse_mir(stopped_by_us(path, dumped))
    found = [remark.message for remark in misfits(dump, cuts.before(resumed))]
    assert [re.search("which (.*?):", message)[1] for message in found] == evidence


@pytest.mark.parametrize("name", ["realign", "named_barrier_indirect", "convergence"])
@pytest.mark.parametrize("cut", ["machine-scheduler", "postmisched"])
def test_a_resumed_dump_has_the_descriptors_of_a_straight_run(name, cut):
    path = INPUTS / "faults" / f"{name}.ll"
    ours = resume(stopped_by_us(path, cut), path, cut).output.decode()
    assert unexplained_difference(straight(path), ours, is_reallocated=False) == ""


def test_a_whole_wave_function_is_resumed():
    path = INPUTS / "faults/whole_wave.ll"
    assert b"v_mul_lo_u32" in resume(stopped_by_us(path, "postmisched"), path, "postmisched").output


@pytest.mark.parametrize(
    ("old", "new", "is_reallocated", "is_explained"),
    [
        (r"(\.amdhsa_next_free_vgpr|\.sgpr_count:) .*", r"\1 77", False, True),
        (r"\ts_waitcnt.*", "\ts_nop 3", False, True),
        (r"(private_segment_fixed_size:?) .*", r"\1 144", True, True),
        (r"(private_segment_fixed_size:?) .*", r"\1 144", False, False),
        (r"(\.amdhsa_float_denorm_mode_32) 3", r"\1 0", True, False),
        (r".*hidden_block_count_x\n", "", True, False),
        (r"\t\.hidden\t.*\n", "", True, False),
    ],
)
def test_only_what_a_rewrite_explains_may_differ(old, new, is_reallocated, is_explained):
    theirs = llc((INPUTS / "faults/realign.ll").read_text(), "gfx950")
    ours, count = re.subn(old, new, theirs)
    assert count
    assert (unexplained_difference(theirs, ours, is_reallocated) == "") == is_explained


@pytest.mark.parametrize(
    ("cut", "reason"),
    [
        ("virtregrewriter,2", "llc crashes when it resumes between greedy,2 and virtregrewriter,2"),
        ("greedy,7", "llc would ignore the cut"),
        ("si-wqm", "llc crashes when it resumes at si-wqm"),
        ("postmished", "such as postmisched"),
    ],
)
def test_cuts_that_crash_or_do_nothing_are_refused(cut, reason):
    with pytest.raises(MirError) as error:
        cuts.user_cut("start", cut, None)
    assert reason in str(error.value)


def test_a_dump_from_another_stage_is_refused():
    path = INPUTS / "features/fence_mmra.ll"
    with pytest.raises(MirError, match="so it was not dumped before postmisched"):
        resume(stopped_by_us(path, "machine-scheduler"), path, "postmisched")


def test_our_list_of_passes_is_in_the_order_of_llc():
    command = [find_toolchain().llc, "-O3", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250"]
    listed = subprocess.run(
        [*command, "-debug-pass=Arguments"], input="", text=True, capture_output=True, timeout=60
    )
    theirs = iter(word[1:] for word in listed.stderr.split())
    assert [name for name in cuts.PASSES if name not in theirs] == []
