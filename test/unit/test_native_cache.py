"""The cache of machine code: built once, announced, and pruned."""

import os
import threading

import pytest

from mirtools.cli import summary
from mirtools.native.cache import cached_code


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "mirtools"


def test_a_build_is_announced_and_made_once(folder, caplog):
    assert cached_code("search", "1", "a pass", lambda: b"code") == b"code"
    assert cached_code("search", "1", "a pass", lambda: b"other") == b"code"
    assert ["building the machine code of a pass" in line for line in caplog.messages] == [True]


def test_a_cache_that_cannot_be_written_is_named(folder, caplog):
    folder.write_text("not a folder")
    assert cached_code("search", "1", "a pass", lambda: b"code") == b"code"
    assert f"cannot write the cache in {folder}" in caplog.messages[-1]


def test_entries_go_when_long_unused_or_too_many(folder):
    for name in ("unused", "used"):
        cached_code(name, "1", "", lambda: b"code")
    os.utime(folder / "unused-1.o", (0, 0))
    for version in range(10):
        cached_code("search", str(version), "", lambda: b"code")
        path = folder / f"search-{version}.o"
        os.utime(path, (0, path.stat().st_mtime - 100 + version))
    kept = sorted(path.stem for path in folder.glob("*.o"))
    assert kept == [*(f"search-{version}" for version in range(2, 10)), "used-1"]


def test_a_log_names_the_step_that_is_slow_and_not_the_next(monkeypatch, capsys):
    progress = summary.Progress()
    progress("quick")
    monkeypatch.setattr(summary, "_LONG_STEP_SECONDS", 0)
    progress("slow")
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    progress("")
    assert capsys.readouterr().err == "running slow\n"
