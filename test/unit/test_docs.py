"""Run every command and example in the docs.

In a `console` block each `$ command` must succeed and print the lines shown, in order, where `...`
stands for anything. The blocks of a page share a scratch folder, and its `python` blocks a scope.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, SHARED, TIME_LIMIT

from mirtools.cli import COMMANDS
from mirtools.llvm.toolchain import find_toolchain

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*[\\|]\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
BENCHMARKS = sorted(
    {
        name
        for page in PAGES
        for name in re.findall(r"python benchmarks/(\w+)\.py", page.read_text())
    }
)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture
def run(tmp_path):
    for folder in ("examples", "test", "benchmarks"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    tools = tmp_path / ".bin"
    tools.mkdir()
    (tools / "llc-22").symlink_to(find_toolchain().llc)
    path = os.pathsep.join([str(Path(sys.executable).parent), str(tools), os.environ["PATH"]])

    def run_in_scratch_folder(*command):
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIME_LIMIT,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}"
        return done.stdout

    return run_in_scratch_folder


def assert_shows(expected, output):
    remaining = iter(" ".join(line.split()) for line in output.splitlines())
    for line in (" ".join(line.split()) for line in expected.splitlines()):
        pattern = re.compile(".*".join(re.escape(part.strip()) for part in line.split("...")))
        assert line in ("", "...") or any(map(pattern.fullmatch, remaining)), f"{line}\n{output}"


def pages_with_examples():
    for page in filter(lambda page: BLOCK.search(page.read_text()), PAGES):
        marks = [getattr(pytest.mark, page.stem)] if page.stem in ("triton", "hip") else []
        yield pytest.param(page, id=name_of(page), marks=marks)


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_examples(page, run, tmp_path):
    blocks = BLOCK.findall(page.read_text())
    for language, text in blocks:
        if language == "console":
            assert text.startswith("$ ")
            for command, expected in COMMAND.findall(text):
                assert_shows(expected, run("bash", "-o", "pipefail", "-c", command))
    if program := "\n".join(text for language, text in blocks if language == "python"):
        (tmp_path / "page.py").write_text(program)
        run(sys.executable, "page.py")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_documented(command, run):
    manual = "".join(page.read_text() for page in PAGES)
    flags = set(re.findall(r"(?<![\w-])--([a-zA-Z][\w-]+)", run("mirtools", command, "--help")))
    assert [flag for flag in sorted(flags - {"help"}) if f"-{flag}" not in manual] == []


def test_every_pass_option_is_documented(run):
    manual = "".join(page.read_text() for page in PAGES)
    flags = re.findall(r"^  (-[\w-]+)=", run("mirtools", "passes"), re.MULTILINE)
    assert flags
    assert [flag for flag in flags if flag not in manual] == []


def test_the_public_api_is_documented():
    import mirtools

    page = (ROOT / "docs" / "api.md").read_text()
    assert all(getattr(mirtools, name) for name in mirtools.__all__)
    assert [name for name in mirtools.__all__ if f"`{name}" not in page] == []


def test_the_tutorial_shows_the_example_pass():
    source = (ROOT / "examples" / "loads_first.py").read_text()
    assert len(source.splitlines()) < 30
    assert source in (ROOT / "docs" / "tutorial.md").read_text()


# What makes each benchmark small.
SMALL_RUNS = {
    "assembly_mutations": "mx_fp8_divergent --mutations=4",
    "batch": "mx_fp8_unpaired mx_fp8_mixed",
    "calibration": "gemm_f16_128x128",
    "checker": "mx_fp8_unpaired --mutations=5",
    "coissue": "mx_fp8_mixed gfx950/attn_bf16_128x64",
    "execute": "mx_fp8_mixed --tries=1",
    "fuzz_assembly": "--count=200",
    "fuzz_execute": "--first=6 --count=2",
    "fuzz_mir": "--count=200",
    "interrupts": "--runs=6",
    "measured": "gluon",
    "reading": "--instructions=2000",
    "recolor": "gemm_f16_128x128x64_w2",
    "trim": "gfx950/attn_bf16_128x64",
    "scaling": "gfx950/attn_bf16_128x64 --sizes 1 2",
    "spacing": "--count=50",
    "switches": "gemm_f16_128x128x64_w2",
    "triton_hook": "gemm_f16_64x64x128",
}


@pytest.mark.benchmarks
@pytest.mark.parametrize("name", BENCHMARKS)
def test_benchmarks_run(name, run):
    if name == "measured" and not SHARED.exists():
        pytest.skip("the measurements are not part of this project")
    arguments = SMALL_RUNS.get(name, "mx_fp8_mixed").split()
    assert re.search(r"\d", run("python", f"benchmarks/{name}.py", *arguments))
