"""Helpers shared by the unit tests."""

import functools
import subprocess
import sys
import textwrap
from pathlib import Path

from mirtools.driver.runner import PassRunner
from mirtools.llvm.toolchain import find_toolchain
from mirtools.mir import parse_mir
from mirtools.passes.registry import Registry
from mirtools.target.prepare import prepare

ROOT = Path(__file__).resolve().parents[2]
INPUTS = ROOT / "test" / "inputs"
CORPUS = ROOT / "benchmarks" / "corpus"
SHARED = ROOT.parent / "shared"
KERNELS = sorted(CORPUS.glob("kernels/*/*.ll"))
TIME_LIMIT = 300


def kernel(name):
    """The path of a corpus kernel such as 'gfx950/attn_bf16_128x64_d64_w4_s1'."""
    return CORPUS / "kernels" / f"{name}.ll"


def tool(name):
    """The path of an LLVM 22 tool such as llvm-mc."""
    return find_toolchain().tool(name)


def llc(text, cpu, *flags):
    """What plain llc prints for IR, or for MIR if the flags include -x=mir."""
    command = [find_toolchain().llc, "-O3", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={cpu}"]
    done = subprocess.run(
        [*command, *flags, "-o", "-"],
        input=text,
        capture_output=True,
        text=True,
        timeout=TIME_LIMIT,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@functools.cache
def dump_text(path, stage):
    return llc(path.read_text(), path.parent.name, "-enable-ipra=0", stage.stop_flag)


def dump(path, stage):
    """The (function, target) of a corpus kernel at a stage, fresh for each call."""
    module = parse_mir(dump_text(path, stage), path.name)
    return module.functions[0], prepare(module, path.parent.name)


def mir_text(body, name="f", header=""):
    """A MIR file with one function. A body with no label becomes bb.0."""
    body = textwrap.dedent(body).strip("\n")
    if not body.lstrip().startswith("bb."):
        body = "bb.0:\n" + textwrap.indent(body, "  ")
    return f"---\nname: {name}\n{header}body: |\n{textwrap.indent(body, '  ')}\n...\n"


def function_of(body, cpu="gfx1250", header=""):
    """The (function, target) for a body."""
    module = parse_mir(mir_text(body, header=header))
    return module.functions[0], prepare(module, cpu)


def run_pass(name, function, target, stage, options=None, check=True):
    """Run a pass in place and return its remarks. The checker must not have dropped it."""
    runner = PassRunner(target, check)
    runner.run(Registry().build([name], options or {})[0], function, stage)
    assert not [str(remark) for remark in runner.remarks if remark.kind == "warning"]
    return runner.remarks


def mirtools(*arguments, **options):
    """Run the command line in a new process."""
    command = [sys.executable, "-m", "mirtools", *map(str, arguments)]
    options = {"capture_output": True, "text": True, "timeout": TIME_LIMIT, **options}
    return subprocess.run(command, **options)
