"""Interrupt batches at random moments, and count hangs and processes left behind."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Stands in for an llc that takes long, and notes its process id.
SLOW_LLC = """#!/bin/sh
[ "$1" = --version ] && echo "LLVM version 22.1.0" && exit
echo $$ >> pids
exec sleep 60
"""
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
JOBS = 4


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def interrupt_once(folder, chance):
    """Whether the batch hung, and how many of its processes outlived it."""
    pids = folder / "pids"
    pids.write_text("")
    command = [sys.executable, "-m", "mirtools", "compile", "-mcpu=gfx950", "--llc=./llc"]
    command += [f"-j{JOBS}", *(f"k{number}.ll" for number in range(JOBS)), "-o", "out"]
    batch = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, process_group=0)
    started = chance.randint(1, JOBS)
    while len(pids.read_text().split()) < started and batch.poll() is None:
        time.sleep(0.002)
    time.sleep(chance.choice([0, 0.002, 0.05]))
    workers = Path(f"/proc/{batch.pid}/task/{batch.pid}/children").read_text().split()
    chance.choice([os.kill, os.killpg])(batch.pid, chance.choice(SIGNALS))
    try:
        batch.wait(20)
    except subprocess.TimeoutExpired:
        os.killpg(batch.pid, signal.SIGKILL)
        return True, 0
    ours = [*workers, *pids.read_text().split()]
    deadline = time.monotonic() + 2  # a killed process takes a moment to go
    while any(map(is_running, ours)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return False, sum(map(is_running, ours))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    runs = parser.parse_args().runs
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "llc").write_text(SLOW_LLC)
        (folder / "llc").chmod(0o755)
        for number in range(JOBS):
            (folder / f"k{number}.ll").write_text("define amdgpu_kernel void @k() {\nret void\n}\n")
        outcomes = [interrupt_once(folder, chance) for _ in range(runs)]
    hung, left = map(sum, zip(*outcomes, strict=True))
    print(f"{runs} interrupted batches: {hung} hung, {left} processes left")
    return int(bool(hung or left))


if __name__ == "__main__":
    sys.exit(main())
