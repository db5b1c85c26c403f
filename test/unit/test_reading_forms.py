"""Code objects, bundles, listings and macros give what their plain assembly gives."""

import random
import subprocess
import textwrap

import pytest
from support import INPUTS, ROOT, TIME_LIMIT, llc, mirtools, tool

from mirtools import MirError, lint_file, report_file
from mirtools.llvm.reading import load_code, load_codes
from mirtools.target.assembly import parse_assembly

EXAMPLES = {"gfx1250": "gemm.ll", "gfx950": "gemm.gfx950.ll"}
HEAD = '.amdgcn_target "amdgcn-amd-amdhsa--gfx950"\n.text\n.type tile,@function\ntile:\n'
# A loop that multiplies what it has not waited for.
FAULTY_LOOP = """\
again:
    ds_read_b128 v[8:11], v1
    v_mfma_f32_16x16x32_f16 a[0:3], v[8:11], v[8:11], a[0:3]
    s_cbranch_scc0 again
    s_endpgm
"""


def output_of(*command, **options):
    return subprocess.check_output(list(map(str, command)), timeout=TIME_LIMIT, **options)


def assembled(text, cpu, path):
    command = [tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-filetype=obj"]
    output_of(*command, "-o", path, input=text.encode())
    return path


def written(folder, text, name="k.s"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def operations(code):
    """Alignment becomes nops, and blocks get other numbers."""
    return [
        (instr.opcode, [str(item) for item in instr.operands if "%bb" not in str(item)])
        for function in code.module.functions
        for instr in function.walk()
        if instr.opcode != "S_NOP"
    ]


def faults(path, cpu=None):
    return [(item.rule, item.position.line) for item in lint_file(path, cpu)]


@pytest.mark.parametrize("cpu", EXAMPLES)
def test_an_object_a_code_object_and_a_listing_read_as_their_assembly(cpu, tmp_path):
    text = llc((ROOT / "examples" / EXAMPLES[cpu]).read_text(), cpu)
    plain = written(tmp_path, text)
    relocatable, linked = assembled(text, cpu, tmp_path / "k.o"), tmp_path / "k.hsaco"
    output_of(tool("ld.lld"), "-shared", relocatable, "-o", linked)
    listing = written(tmp_path, output_of(tool("llvm-objdump"), "-d", linked).decode(), "k.txt")
    expected = load_code(relocatable)
    assert [name for name, _ in operations(expected)] == [
        name for name, _ in operations(parse_assembly(text))
    ]
    assert operations(load_code(linked)) == operations(expected)
    assert operations(load_code(listing, cpu)) == operations(expected)
    (binary,), (original,) = report_file(linked).functions, report_file(plain).functions
    assert (binary.name, len(binary.loops)) == (original.name, len(original.loops))
    assert (binary.occupancy, binary.lds_bytes) == (original.occupancy, original.lds_bytes)


def test_a_fault_has_the_line_of_the_listing(tmp_path):
    path = assembled(HEAD + FAULTY_LOOP, "gfx950", tmp_path / "k.o")
    for flags in ([], ["--symbolize-operands"]):
        text = output_of(tool("llvm-objdump"), "-d", *flags, path).decode()
        line = next(place for place, item in enumerate(text.split("\n"), 1) if "v_mfma" in item)
        saved = written(tmp_path, "\ufeff" + text.replace("\n", "\r\n"))
        assert faults(saved, "gfx950") == [("load-wait", line)]
        assert flags or faults(path) == [("load-wait", line)]


def test_a_listing_that_is_cut_short_is_refused(tmp_path):
    path = assembled(HEAD + FAULTY_LOOP, "gfx950", tmp_path / "k.o")
    lines = output_of(tool("llvm-objdump"), "-d", path).decode().split("\n")
    cut = written(tmp_path, "\n".join(line for line in lines if "ds_read" not in line))
    with pytest.raises(MirError, match="leads to no instruction"):
        load_code(cut, "gfx950")


@pytest.mark.parametrize(("wait", "expected"), [("", [("load-wait", 15)]), ("WAIT", [])])
def test_macros_and_symbols_are_expanded_and_keep_their_lines(wait, expected, tmp_path):
    written(tmp_path, ".macro WAIT\ns_waitcnt lgkmcnt(0)\n.endm\n", "waits.inc")
    text = f"""\
        .include "waits.inc"
        .set vA, 8
        .macro STEP c
            v_mfma_f32_16x16x32_f16 acc[\\c:\\c+3], v[vA:vA+3], v[vA:vA+3], acc[\\c:\\c+3]
        .endm
        .rept 2
            s_nop 0
        .endr
        ds_read_b128 v[vA:vA+3], v1
        {wait}
        STEP 0
        s_endpgm
        """
    assert faults(written(tmp_path, HEAD + textwrap.dedent(text))) == expected


def test_the_assembler_s_error_names_the_line_that_calls_the_macro(tmp_path):
    path = written(tmp_path, HEAD + ".macro BAD\nv_mov_b32 v0\n.endm\ns_nop 0\nBAD\n")
    done = mirtools("lint", path)
    assert done.returncode == 2
    assert done.stderr.startswith(f"{path}:9:1: error: too few operands")


def test_without_llvm_the_message_says_what_would_help(tmp_path, monkeypatch):
    monkeypatch.setenv("MIRTOOLS_LLC", str(tmp_path / "missing"))
    done = mirtools("lint", written(tmp_path, HEAD + ".macro M\ns_endpgm\n.endm\nM\n"))
    assert (done.returncode, "llvm-mc could expand" in done.stderr) == (2, True)


def test_words_are_decoded_or_else_counted(tmp_path, monkeypatch):
    words = ".long 0xD9FE0000\n.long 0x08000001\n.long 0xD3D48000, 0x04021108\ns_endpgm\n"
    path = written(tmp_path, HEAD + words)
    assert faults(path) == [("load-wait", 7)]
    monkeypatch.setenv("MIRTOOLS_LLC", str(tmp_path / "missing"))
    (finding,) = lint_file(path)
    assert (finding.severity, finding.rule) == ("warning", "unknown-instruction")
    assert "3" in finding.message


def test_a_damaged_object_is_read_or_refused(tmp_path):
    text = llc((INPUTS / "features" / "call.ll").read_text(), "gfx950")
    data = assembled(text, "gfx950", tmp_path / "k.o").read_bytes()
    chance, refused = random.Random(1), 0
    for _ in range(40):
        damaged = bytearray(data[: chance.choice([len(data), chance.randrange(4, len(data))])])
        for _ in range(8):
            damaged[chance.randrange(4, len(damaged))] = chance.randrange(256)
        (tmp_path / "bad.o").write_bytes(damaged)
        try:
            load_codes(tmp_path / "bad.o")
        except MirError:
            refused += 1
    assert refused > 10


def hip(name, *flags):
    command = ["clang++-22", "-x", "hip", "-nogpulib", "-nogpuinc", "-O3", "-fPIC", "-c"]
    output_of(*command, f"-DKERNEL={name}", INPUTS / "forms" / "sum.hip", *flags)


def contents(path, cpu=None):
    codes = load_codes(path, cpu)
    return {code.target.cpu: [item.name for item in code.module.functions] for code in codes}


@pytest.mark.hip
@pytest.mark.parametrize("flags", [[], ["--offload-compress"]], ids=["plain", "compressed"])
def test_bundles_host_objects_and_libraries(flags, tmp_path):
    cpus = [f"--offload-arch={cpu}" for cpu in ("gfx950:xnack-", "gfx942", "gfx1030")]
    hip("first", *cpus, *flags, "-o", tmp_path / "a.o")
    hip("second", cpus[1], *flags, "-o", tmp_path / "b.o")
    hip("first", *cpus, *flags, "--cuda-device-only", "-o", tmp_path / "a.co")
    output_of(tool("ld.lld"), "-shared", "a.o", "b.o", "-o", "both.so", cwd=tmp_path)
    for name in ("a.o", "a.co"):
        assert contents(tmp_path / name) == {"gfx950": ["first"], "gfx942": ["first"]}
    assert contents(tmp_path / "both.so", "gfx942") == {"gfx942": ["first", "second"]}
    with pytest.raises(MirError, match="holds code for gfx950 and gfx942"):
        load_code(tmp_path / "a.o")
    with pytest.raises(MirError, match="holds code for gfx1030, gfx942, gfx950"):
        load_code(tmp_path / "a.o", "gfx1250")


@pytest.mark.hip
def test_relocatable_device_code_is_refused_with_the_reason(tmp_path):
    hip("first", "--offload-arch=gfx950", "-fgpu-rdc", "-o", tmp_path / "a.o")
    with pytest.raises(MirError, match="no final GPU code"):
        load_code(tmp_path / "a.o")
