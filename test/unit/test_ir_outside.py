"""LLVM's own IR tests compile, with llc's descriptors and metadata apart from register counts."""

import csv
import random
import re

import pytest
from support import SHARED, llc

from mirtools import CompileOptions, MirError, compile_file

FOLDER = SHARED / "llvm-tests" / "ir"
SAMPLE_SIZE, LARGEST_SAMPLED = 30, 20_000
COUNTS = re.compile(r"next_free_[sv]gpr|accum_offset|inst_pref_size|\.[avs]gpr_count")


def runs():
    if not FOLDER.is_dir():
        return []
    with open(FOLDER / "runs.tsv") as table:
        return [tuple(row.values()) for row in csv.DictReader(table, delimiter="\t")]


def sample():
    small = [run for run in runs() if (FOLDER / run[0]).stat().st_size <= LARGEST_SAMPLED]
    return random.Random(0).sample(small, min(SAMPLE_SIZE, len(small)))


def stated(assembly):
    """The descriptors and the metadata."""
    parts = re.findall(r"\.amdhsa_kernel .*?\.end_amdhsa_kernel", assembly, re.DOTALL)
    parts += re.findall(r"\t\.amdgpu_(?:pal_)?metadata.*", assembly, re.DOTALL)
    return [line for line in "\n".join(parts).splitlines() if not COUNTS.search(line)]


def assert_compiles_like_llc(name, cpu, triple, flag):
    path, flags = FOLDER / name, [flag] if flag else []
    try:
        ours = compile_file(path, CompileOptions(cpu=cpu, triple=triple, llc_flags=flags))
    except MirError as error:
        if "amdhsa" in triple or "graphics triple" not in error.message:
            raise
        return
    theirs = llc(path.read_text(), cpu, f"-mtriple={triple}", "-enable-ipra=0", *flags)
    unnamed = re.compile(r"__unnamed.\d+")
    assert stated(unnamed.sub("", ours.output.decode())) == stated(unnamed.sub("", theirs))


@pytest.mark.outside
@pytest.mark.parametrize("run", sample(), ids=" ".join)
def test_a_sample(run):
    assert_compiles_like_llc(*run)


@pytest.mark.corpus
@pytest.mark.parametrize("run", runs(), ids=" ".join)
def test_every_run(run):
    assert_compiles_like_llc(*run)
