"""LLVM's own AMDGPU tests, of which llc 22 accepts 1,022."""

import csv
import functools
import re
import subprocess

import pytest
from support import SHARED, TIME_LIMIT, tool

from mirtools.cli import main

pytestmark = pytest.mark.outside

FOLDER = SHARED / "llvm-tests"
PARTS = 8


@functools.cache
def accepted():
    with (FOLDER / "accepts.tsv").open() as table:
        rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["accepted"] == "1"]


def opt(row, style, output):
    assert main(["opt", style, str(FOLDER / row["file"]), "-o", str(output)]) == 0, row["file"]
    return output.read_bytes()


def as_llc_reads(row, data):
    flags = [f"-{key}={row[key]}" for key in ("mtriple", "mcpu", "mattr") if row[key]]
    command = [tool("llc"), *flags, "-x=mir", "-run-pass=none", "-o", "-"]
    done = subprocess.run(command, input=data, capture_output=True, timeout=TIME_LIMIT)
    # llc prints metadata that has no number as its address.
    text = re.sub(rb"<0x[0-9a-f]+>", b"<>", done.stdout)
    if b"isWholeWaveFunction: true" in text:  # `opt` pins its registers, or llc could not resume
        text = text.replace(b"renamable ", b"")
    return done.returncode, text


def test_all_are_here():
    assert len({row["file"] for row in accepted()}) == 1022


@pytest.mark.parametrize("part", range(PARTS))
def test_exact_gives_back_every_byte(part, tmp_path):
    changed = [
        row["file"]
        for row in accepted()[part::PARTS]
        if opt(row, "--exact", tmp_path / "out") != (FOLDER / row["file"]).read_bytes()
    ]
    assert changed == []


@pytest.mark.parametrize(
    "part", [2, *(pytest.param(n, marks=pytest.mark.corpus) for n in range(PARTS) if n != 2)]
)
def test_llc_reads_the_reprint_as_the_same_functions(part, tmp_path):
    changed = []
    for row in accepted()[part::PARTS]:
        original = as_llc_reads(row, (FOLDER / row["file"]).read_bytes())
        if original[0] or as_llc_reads(row, opt(row, "--reprint", tmp_path / "out")) != original:
            changed.append(row["file"])
    assert changed == []
