"""Install a wheel outside the checkout, and use it in each of the ways that the README shows."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT
from test_docs import BLOCK, COMMAND, assert_shows

COMPARE = """
import numpy as np
import mirtools.triton
from examples.triton_attention import attention

q, k, v = np.random.default_rng(0).standard_normal((3, 128, 64)).astype(np.float16)
mirtools.triton.compare(attention, (1,), q, k, v, np.zeros_like(q), 128, ROWS=128, D=64)
"""


@pytest.mark.install
def test_an_installed_copy_works_in_every_way(tmp_path):
    tools = tmp_path / "venv" / "bin"
    settings = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    settings |= {"PATH": f"{tools}:{os.environ['PATH']}", "TRITON_HOME": str(tmp_path)}
    settings.pop("MIRTOOLS_LLC", None)

    def run(*command, **variables):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(
            command, cwd=tmp_path, env=settings | variables, timeout=900, **options
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    run(sys.executable, "-m", "venv", "venv")
    run("pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}")
    [wheel] = tmp_path.glob("*.whl")
    run("pip", "install", "--no-compile", f"{wheel}[triton]")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")

    # With nothing but Python on the machine.
    flags = ["--fetch-llvm", "-verify-machineinstrs", "-o", "gemm.hsaco"]
    table = run("mirtools", "compile", "examples/gemm.ll", *flags, PATH=str(tools))
    assert "@gemm: all passes" in table
    assert (tmp_path / "gemm.hsaco").read_bytes()[:4] == b"\x7fELF"
    assert "from cache" in run("mirtools", "toolchain", PATH=str(tools))

    for page in ("README.md", "docs/hip.md"):
        for _, text in BLOCK.findall((ROOT / page).read_text()):
            for command, expected in COMMAND.findall(text):
                assert_shows(expected, run("bash", "-o", "pipefail", "-c", command))
    assert "<style>" in (tmp_path / "gemm.html").read_text()

    # CMake's object has the code that `cc` gave, which is not the compiler's.
    built, plain = "build/CMakeFiles/gemm.dir/gemm.hip.o", "plain.o"
    flags = ["-x", "hip", "-O3", "-nogpulib", "-nogpuinc", "-Iexamples/hip/without-rocm/include"]
    run("clang++-22", *flags, "--offload-arch=gfx942", "-c", "examples/hip/gemm.hip", "-o", plain)
    reports = [run("mirtools", "report", "-mcpu=gfx942", name) for name in (built, "gemm.o", plain)]
    figures = [text.partition("\n")[2].partition("longest")[0] for text in reports]
    assert figures[0] == figures[1] != figures[2]

    assert_shows(
        "outputs equal, bit for bit\n...nothing was timed...", run("python", "-c", COMPARE)
    )
    shutil.rmtree(tmp_path)  # over 2 GB
