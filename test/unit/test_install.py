"""Install mirtools outside the checkout, and compile with nothing but Python on the machine."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.install
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_fetches_llvm_and_compiles(origin, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    tools, package = tmp_path / "venv" / "bin", f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(tools / "pip", "wheel", "--no-deps", "-w", tmp_path, package)
        [package] = tmp_path.glob("*.whl")
    run(tools / "pip", "install", "--no-compile", package)
    shutil.copy(ROOT / "examples" / "gemm.ll", tmp_path)
    bare = {**os.environ, "PATH": str(tools), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    bare.pop("MIRTOOLS_LLC", None)
    flags = ["--fetch-llvm", "-verify-machineinstrs", "-o", "gemm.hsaco"]
    table = run(tools / "mirtools", "compile", "gemm.ll", *flags, cwd=tmp_path, env=bare)
    assert "@gemm: all passes" in table
    assert (tmp_path / "gemm.hsaco").read_bytes()[:4] == b"\x7fELF"
    assert "from cache" in run(tools / "mirtools", "toolchain", cwd=tmp_path, env=bare)
    run(
        tools / "mirtools",
        "report",
        "--html",
        "page.html",
        ROOT / "test/opt/print.mir",
        "-mcpu=gfx1250",
        cwd=tmp_path,
    )
    assert "<style>" in (tmp_path / "page.html").read_text()
    shutil.rmtree(tmp_path)  # over 1 GB
