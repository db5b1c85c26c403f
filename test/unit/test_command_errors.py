"""Whatever goes wrong gets a short message that says what to do, and spoils no output."""

import os
import shlex
import subprocess
import sys

import pytest
from support import INPUTS, mir_text, mirtools

from mirtools.llvm.toolchain import find_toolchain

SMALL = INPUTS / "features" / "fence_mmra.ll"
ALLOCATED = mir_text("$vgpr0 = V_MOV_B32_e32 0, implicit $exec\nS_ENDPGM 0")
VIRTUAL = mir_text("%0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec\nS_ENDPGM 0")
DELAYS = "-run-pass=amdgpu-insert-delay-alu"


@pytest.fixture
def fails(tmp_path):
    """Run a command that must fail, and return its message."""

    def run(code, *arguments, **options):
        output = tmp_path / "out.s"
        output.write_text("precious")
        before = sorted(tmp_path.iterdir())
        done = mirtools(*arguments, "-o", output, **options)
        assert (done.returncode, done.stdout) == (code, ""), done.stderr
        assert "Traceback" not in done.stderr
        assert len(done.stderr.splitlines()) <= 10
        assert output.read_text() == "precious"
        assert sorted(tmp_path.iterdir()) == before
        return done.stderr

    return run


def fake_llc(folder, action, version="22.1.0", name="llc"):
    path = folder / name
    path.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "LLVM version {version}" && exit\n{action}\n'
    )
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("arguments", "text", "expected"),
    [
        (["-mcpu=gfx1250"], mir_text("S_NOP 0,, 1"), "<stdin>:5:"),
        (["-mcpu=gfx1250", "-run-pass=amdgpu-insert-delay"], ALLOCATED, "did you mean"),
        (["-mcpu=gfx900", DELAYS], ALLOCATED, "gfx1250"),
        (["-mcpu=gfx950", DELAYS], ALLOCATED, "is for gfx1250, but the CPU is gfx950"),
        ([DELAYS], ALLOCATED, "add -mcpu="),
        (["-mcpu=gfx1250", DELAYS], VIRTUAL, "llc -stop-before=amdgpu-lower-vgpr-encoding"),
        (["-mcpu=gfx1250", DELAYS, "-amdgpu-delay-alu-rules=x"], ALLOCATED, "llvm22"),
        (["-mcpu=gfx1250", DELAYS, "-amdgpu-delay-alu-rule=x"], ALLOCATED, "did you mean"),
        (["-mcpu=gfx1250"], "define void @f( {", "<stdin>:"),
        (["missing.mir"], "", "missing.mir: error: cannot read the file"),
    ],
)
def test_bad_input_to_opt(fails, arguments, text, expected):
    assert expected in fails(2, "opt", *arguments, input=text)


@pytest.mark.parametrize(
    ("arguments", "text", "expected"),
    [
        ([], ALLOCATED, "-start-before"),
        ([], "define void @f() {\n  ret i32\n}\n", "<stdin>:3:1: error:"),
        (["-start-before=postmisched"], "define void @f() { ret void }", "cannot be resumed"),
        (["-start-before=postmisched"], VIRTUAL, "so it was not dumped before postmisched"),
        (["-x", "ir"], "\n", "the file is empty"),
        (["-passes=none,coexec-scheduler"], ALLOCATED, "'none' alone"),
        (["-passes=amdgpu-unpack-mfma-shadow", "-start-before=postmisched"], ALLOCATED, "gfx950"),
        (
            ["-passes=si-materialize-wmma-scale", "-start-before=postmisched"],
            ALLOCATED,
            "-stop-after=si-fold-operands,1",
        ),
        (["-stop-before=postmisched"], "define void @f() { ret void }", "writes MIR"),
    ],
)
def test_bad_input_to_compile(fails, arguments, text, expected):
    assert expected in fails(2, "compile", "-mcpu=gfx1250", *arguments, input=text)


def test_the_cpu_of_the_input_is_not_overridden(fails):
    path = INPUTS / "features" / "tile_gemm.gfx950.ll"
    assert "use -mcpu=gfx950" in fails(2, "compile", path, "-mcpu=gfx1250")


def test_missing_and_old_llc(fails, tmp_path):
    fake_llc(tmp_path, "", "14.0.6")
    bare = {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    message = fails(1, "compile", SMALL, "-mcpu=gfx1250", env=bare)
    assert "llc is LLVM 14.0.6, not 22" in message
    assert "mirtools toolchain install" in message
    assert "is not a program" in fails(1, "compile", SMALL, "-mcpu=gfx1250", "--llc=/no/llc")


def test_an_old_llc_on_the_path_is_skipped(tmp_path):
    fake_llc(tmp_path, "", "14.0.6", name="llc-22")
    (tmp_path / "llc").symlink_to(find_toolchain().llc)
    done = mirtools("toolchain", env={"PATH": str(tmp_path), "HOME": os.environ["HOME"]})
    assert f"llc: {tmp_path / 'llc'}" in done.stdout


def test_a_crash_keeps_the_input_and_a_command_that_repeats_it(fails, tmp_path):
    llc = fake_llc(tmp_path, "cat >/dev/null; kill -SEGV $$")
    message = fails(1, "compile", SMALL, "-mcpu=gfx1250", f"--llc={llc}")
    assert "llc crashed (Segmentation fault)" in message
    *command, _, kept = shlex.split(message.partition("reproduce with: ")[2])
    with open(kept) as stream:
        assert stream.read() == SMALL.read_text()
        assert subprocess.run(command, stdin=stream, timeout=60).returncode == -11


def test_a_hanging_llc_is_stopped(fails, tmp_path):
    llc = fake_llc(tmp_path, "sleep 1000")
    message = fails(1, "compile", SMALL, "-mcpu=gfx1250", f"--llc={llc}", "--timeout=2")
    assert "did not finish within 2 s" in message


def test_an_output_never_replaces_its_input(tmp_path):
    path = tmp_path / "k.mir"
    path.write_text(ALLOCATED)
    flags = ["-mcpu=gfx1250", "-start-before=postmisched", "-stop-after=block-placement"]
    done = mirtools("compile", path, *flags)
    assert (done.returncode, path.read_text()) == (2, ALLOCATED)
    assert "would replace an input" in done.stderr


def test_an_unwritable_json_file_keeps_the_old_output(fails, tmp_path):
    nowhere = tmp_path / "no" / "log.json"
    assert "cannot write" in fails(2, "opt", f"--json={nowhere}", input=ALLOCATED)
    assert "cannot write" in fails(2, "compile", SMALL, "-mcpu=gfx1250", f"--json={nowhere}")


def test_opt_on_mir_imports_nothing_heavy():
    program = (
        "import sys; from mirtools.cli import main; "
        f"main(['opt', '-mcpu=gfx1250', '{DELAYS}', '-o', '/dev/null']); print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], input=ALLOCATED, text=True, capture_output=True, timeout=60
    )
    assert "mirtools.passes.delay_alu" in done.stdout.split()
    assert not {"numpy", "numba", "llvmlite", "rattler"} & set(done.stdout.split())


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n\n; café\n" + text.rstrip(),
    ],
)
def test_ir_compiles_alike_however_it_was_saved(save):
    flags = ["compile", "-mcpu=gfx1250", "-q"]
    clean = mirtools(*flags, input=SMALL.read_bytes(), text=False)
    saved = mirtools(*flags, input=save(SMALL.read_text()).encode(), text=False)
    assert b"s_endpgm" in clean.stdout
    assert saved.stdout == clean.stdout
