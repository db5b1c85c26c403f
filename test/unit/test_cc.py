"""The compiler launcher, with Debian's clang."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, TIME_LIMIT, mirtools

from mirtools import lint_file, report_file, run_kernel
from mirtools.cc.jobs import parse_jobs

pytestmark = pytest.mark.hip

EXAMPLE = ROOT / "examples" / "hip"
INCLUDE = EXAMPLE / "without-rocm" / "include"
FLAGS = ["-x", "hip", "-nogpulib", "-nogpuinc", "-O3", f"-I{INCLUDE}", "-c", EXAMPLE / "gemm.hip"]
CLANG = ["clang++-22", "-fuse-cuid=none", *FLAGS]


def run(*command, **options):
    options = {"capture_output": True, "text": True, "timeout": TIME_LIMIT, **options}
    return subprocess.run(list(map(str, command)), **options)


def efficiency(path, cpu):
    return report_file(path, cpu, execute=False).functions[0].matrix_efficiency


def assert_improved(ours, plain, cpu):
    assert efficiency(ours, cpu) > efficiency(plain, cpu)
    assert [str(item) for item in lint_file(ours, cpu) if item.severity == "error"] == []
    done = mirtools("run", f"-mcpu={cpu}", plain, ours)
    assert done.returncode == 0, done.stdout + done.stderr


def both(folder, *flags, compiler=CLANG):
    plain = run(*compiler, *flags, "-o", "plain.o", cwd=folder)
    ours = mirtools("cc", *compiler, *flags, "-o", "ours.o", cwd=folder)
    return plain, ours


@pytest.mark.parametrize(
    "flags",
    [["-g"], ["--offload-new-driver"], ["-save-temps"], ["--offload-compress"]],
    ids=lambda flags: flags[0],
)
def test_the_host_object_holds_our_code(flags, tmp_path):
    cpus = [f"--offload-arch={cpu}" for cpu in ("gfx950:xnack-", "gfx90a")]
    plain, ours = both(tmp_path, *cpus, *flags, "-MD", "-MT", "target")
    assert (ours.returncode, ours.stderr) == (0, plain.stderr)
    assert_improved(tmp_path / "ours.o", tmp_path / "plain.o", "gfx950")
    if flags != ["-save-temps"]:
        assert "hip_runtime.h" in (tmp_path / "ours.d").read_text()
        assert (tmp_path / "ours.d").read_text() == (tmp_path / "plain.d").read_text()


def test_other_cpus_and_line_tables_are_the_compiler_s(tmp_path):
    cpus = ["--offload-arch=gfx942", "--offload-arch=gfx90a", "--cuda-device-only"]
    both(tmp_path, *cpus, "-g")
    images = {}
    for name in ("plain", "ours"):
        for cpu in ("gfx90a", "gfx942"):
            target, path = f"hipv4-amdgcn-amd-amdhsa--{cpu}", tmp_path / f"{name}.{cpu}"
            flags = [f"-targets={target}", f"-input={tmp_path / name}.o", f"-output={path}"]
            run("clang-offload-bundler-22", "-unbundle", "-type=o", *flags, check=True)
            images[name, cpu] = path.read_bytes()
    assert images["ours", "gfx90a"] == images["plain", "gfx90a"]
    assert images["ours", "gfx942"] != images["plain", "gfx942"]
    assert "gemm.hip:54" in run("llvm-objdump-22", "-dl", tmp_path / "ours.gfx942").stdout


def test_a_wrapper_such_as_hipcc_and_awkward_names(tmp_path):
    wrapper, folder = tmp_path / "hipcc", tmp_path / 'a "b" $c\\'
    wrapper.write_text('#!/bin/sh\nexec clang++-22 --offload-arch=gfx950 "$@"\n')
    wrapper.chmod(0o755)
    folder.mkdir()
    _, ours = both(folder, "-DTEXT=two\nlines", compiler=[wrapper, *FLAGS])
    assert ours.returncode == 0
    assert efficiency(folder / "ours.o", "gfx950") > efficiency(folder / "plain.o", "gfx950")


def test_device_assembly_is_ours_too(tmp_path):
    both(tmp_path, "--offload-arch=gfx950", "--cuda-device-only", "-S")
    done = mirtools(
        "check",
        *((tmp_path / f"{name}.o").rename(tmp_path / f"{name}.s") for name in ("plain", "ours")),
    )
    assert (done.returncode, done.stdout) == (0, "@gemm: proved\n")
    assert efficiency(tmp_path / "ours.s", "gfx950") > efficiency(tmp_path / "plain.s", "gfx950")


@pytest.mark.parametrize(
    "flags",
    [
        ["--offload-arch=gfx90a"],
        ["--offload-arch=gfx950", "-E"],
        ["--offload-arch=gfx950", "--cuda-host-only"],
        ["--offload-arch=gfx950", "--cuda-device-only", "-emit-llvm"],
    ],
    ids=" ".join,
)
def test_commands_without_code_for_us_pass_through(flags, tmp_path):
    plain, ours = both(tmp_path, *flags)
    assert (ours.returncode, ours.stderr) == (0, plain.stderr)
    assert (tmp_path / "ours.o").read_bytes() == (tmp_path / "plain.o").read_bytes()


def test_another_program_runs_once_with_its_own_arguments():
    done = mirtools("cc", "sh", "-c", 'echo "$@"; exit 7', "sh", "-std=c++17", "--remarks", "-h")
    assert (done.returncode, done.stdout) == (7, "-std=c++17 --remarks -h\n")
    assert mirtools("cc", "no-such-compiler").returncode == 2


@pytest.mark.parametrize(
    ("ours", "theirs", "reason"),
    [(["--passes=nonsense"], [], "unknown pass"), ([], ["-fgpu-rdc"], "-fgpu-rdc")],
)
def test_our_failure_leaves_the_compiler_s_result_and_one_warning(ours, theirs, reason, tmp_path):
    command = [*CLANG, "--offload-arch=gfx950", "--offload-arch=gfx942", *theirs, "-o"]
    run(*command, tmp_path / "plain.o", check=True)
    done = mirtools("cc", *ours, *command, tmp_path / "ours.o")
    (warning,) = done.stderr.splitlines()
    assert (done.returncode, "warning" in warning, reason in warning) == (0, True, True)
    assert (tmp_path / "ours.o").read_bytes() == (tmp_path / "plain.o").read_bytes()


def test_the_compiler_s_errors_and_warnings_are_its_own(tmp_path):
    for flag, code in (("-DTILES=4", 1), ("-Wsign-conversion", 0)):
        plain, ours = both(tmp_path, "--offload-arch=gfx950", flag)
        assert plain.stderr
        assert (ours.returncode, ours.stderr) == (code, plain.stderr)


def test_the_cmake_example(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = {"check": True, "env": {**os.environ, "PATH": path}}
    flags = ["-DCMAKE_HIP_ARCHITECTURES=gfx942;gfx950", "-DCMAKE_BUILD_TYPE=Release"]
    toolchain = EXAMPLE / "without-rocm" / "toolchain.cmake"
    run("cmake", "-S", EXAMPLE, "-B", tmp_path, "--toolchain", toolchain, *flags, **settings)
    assert run("cmake", "--build", tmp_path, **settings).stderr == ""
    run(*CLANG, "--offload-arch=gfx942", "--offload-arch=gfx950", "-o", tmp_path / "plain.o")
    for cpu in ("gfx942", "gfx950"):
        assert_improved(tmp_path / "CMakeFiles/gemm.dir/gemm.hip.o", tmp_path / "plain.o", cpu)


def test_the_example_multiplies(tmp_path):
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 128, 192)).astype(np.float16)
    c = np.zeros((128, 128), np.float32)
    mirtools("cc", *CLANG, "--offload-arch=gfx942", "-o", tmp_path / "ours.o")
    run_kernel(tmp_path / "ours.o", (1,), [c, a, b, np.int32(128), np.int32(192)])
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.T.astype(np.float32))


def test_jobs_are_unquoted_as_clang_quotes_them():
    jobs, warnings = parse_jobs('clang: warning: odd\n (in-process)\n "a b" "\\"\\$\\\\" "c\nd"\n')
    assert ([job.words for job in jobs], warnings) == (
        [("a b", '"$\\', "c\nd")],
        "clang: warning: odd\n",
    )
