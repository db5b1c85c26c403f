"""Many files at once: from the command line, and on executors."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import INPUTS, mirtools

from mirtools import CompileOptions, MirError, compile_file, compile_files

GOOD = [INPUTS / "features" / name for name in ("fence_mmra.ll", "wave32_vcc.gfx1250.ll")]
OPTIONS = CompileOptions(cpu="gfx1250")


@pytest.fixture
def mixed(tmp_path):
    (tmp_path / "bad.ll").write_text("define void @f( {")
    return [GOOD[0], tmp_path / "bad.ll", tmp_path / "missing.ll", GOOD[1]]


def assert_only_the_bad_failed(results):
    assert [result.error is None for result in results] == [True, False, False, True]
    assert results[1].error.position.line == 2
    assert [results[0].output, results[3].output] == [compile_file(p, OPTIONS).output for p in GOOD]


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_one_bad_file_does_not_stop_the_rest(mixed, tmp_path, jobs):
    out, log = tmp_path / "out", tmp_path / "log.json"
    done = mirtools("compile", *mixed, "-mcpu=gfx1250", jobs, "-o", out, "--json", log)
    assert done.returncode == 2
    assert "[4/4]" in done.stderr
    assert "2 of 4 files failed" in done.stderr
    assert {path.name: path.read_bytes() for path in out.iterdir()} == {
        path.with_suffix(".s").name: compile_file(path, OPTIONS).output for path in GOOD
    }
    files = json.loads(log.read_text())["files"]
    assert [(item["path"], bool(item["error"])) for item in files] == [
        (str(path), path not in GOOD) for path in mixed
    ]


def test_inputs_of_one_name_keep_their_folders(tmp_path):
    for folder, path in zip("ab", GOOD, strict=True):
        (tmp_path / folder).mkdir()
        shutil.copy(path, tmp_path / folder / "k.ll")
    flags = ["-mcpu=gfx1250", "-passes=none", "-filetype=hsaco", "-o", "out"]
    assert mirtools("compile", "a/k.ll", "b/k.ll", *flags, cwd=tmp_path).returncode == 0
    assert [(tmp_path / "out" / name / "k.hsaco").read_bytes()[:4] for name in "ab"] == [
        b"\x7fELF"
    ] * 2


def test_two_inputs_never_share_an_output(tmp_path):
    done = mirtools("compile", "k.ll", "k.bc", cwd=tmp_path)
    assert done.returncode == 2
    assert "both k.ll and k.bc would be written here" in done.stderr


def test_on_threads(mixed):
    seen = []
    with ThreadPoolExecutor(2) as executor:
        results = compile_files(mixed, OPTIONS, executor=executor, on_result=seen.append)
    assert_only_the_bad_failed(results)
    assert len(seen) == 4


def test_on_a_dask_cluster(mixed):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        results = compile_files(mixed, OPTIONS, executor=client.get_executor())
    assert_only_the_bad_failed(results)


def test_bad_options_are_raised_once():
    with pytest.raises(MirError, match="unknown pass"):
        compile_files(GOOD, CompileOptions(passes=["nonsense"]))


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("jobs", "number"),
    [
        *((jobs, number) for jobs in (1, 2) for number in (signal.SIGINT, signal.SIGHUP)),
        (2, signal.SIGTERM),
        (2, signal.SIGKILL),
    ],
)
def test_an_interrupt_leaves_no_process_and_no_file(tmp_path, jobs, number):
    llc, pids = tmp_path / "llc", tmp_path / "pids"
    pids.touch()
    llc.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo "LLVM version 22.1.0" && exit\n'
        f"sleep 1000 &\necho $! $$ $PPID >> {pids}\nwait\n"
    )
    llc.chmod(0o755)
    flags = ["-mcpu=gfx1250", f"--llc={llc}", f"-j{jobs}", "-o", tmp_path / "out"]
    command = [sys.executable, "-m", "mirtools", "compile", *GOOD, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as parent:
        assert wait_until(lambda: len(pids.read_text().splitlines()) == jobs)
        os.kill(parent.pid, number)
        message = parent.communicate(timeout=60)[1]
    assert message == ("" if number == signal.SIGKILL else "mirtools: interrupted\n")
    assert wait_until(lambda: not any(map(is_running, pids.read_text().split())))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["llc", "pids"]
