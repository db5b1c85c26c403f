"""What a release offers: names with their parameters, flags, passes and JSON keys.

To record one, run this with that release's Python, from its checkout, and name a folder.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import re
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import mirtools
from mirtools.cli import COMMANDS, main

MODULES = [
    "mirtools",
    "mirtools.analysis",
    "mirtools.analysis.cycles",
    "mirtools.mir",
    "mirtools.passes",
    "mirtools.passes.vgpr_encoding",
    "mirtools.report",
    "mirtools.target",
    "mirtools.target.assembly",
    "mirtools.target.prepare",
    "mirtools.triton",
]
# The MIR to keep: the input in test/inputs/features, its CPU, and where llc stops.
DUMPS = [
    ("fence_mmra.ll", "gfx1250", "postmisched"),
    ("fence_mmra.ll", "gfx950", "machine-scheduler"),
    ("wave32_vcc.gfx1250.ll", "gfx1250", "branch-relaxation"),
    ("call.ll", "gfx950", "postmisched"),
]


def command(*words):
    """What `mirtools` prints."""
    output = io.TextIOWrapper(io.BytesIO(), write_through=True)
    with contextlib.redirect_stdout(output), contextlib.suppress(SystemExit):
        main([str(word) for word in words])
    return output.buffer.getvalue().decode()


def names(is_wanted=lambda word: True):
    """The parameters of each public name and member, with '=' after those that may be left out."""
    found = {}
    for module in map(import_module, MODULES):
        for name in filter(is_wanted, dir(module)):
            value = getattr(module, name)
            if name[0] == "_" or not getattr(value, "__module__", "").startswith("mirtools"):
                continue
            is_made = not inspect.isclass(value) or name in ("CompileOptions", "Comparison", "Imm")
            found[f"{module.__name__}.{name}"] = parameters(value) if is_made else []
            for member in filter(is_wanted, members(value)):
                found[f"{module.__name__}.{name}.{member}"] = parameters(getattr(value, member, 0))
    return found


def members(value):
    if not inspect.isclass(value):
        return []
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return sorted(name for name in {*dir(value), *(f.name for f in fields)} if name[0] != "_")


def parameters(value):
    if not callable(value) or inspect.isbuiltin(value):
        return []
    with contextlib.suppress(ValueError):
        return [
            "*" * (item.kind == item.KEYWORD_ONLY) + name + "=" * (item.default is not item.empty)
            for name, item in inspect.signature(value).parameters.items()
        ]
    return []


def flags():
    found = {
        f"{name} {flag}"
        for name in COMMANDS
        for flag in re.findall(r"(?:^  |, |\[)(--?[A-Za-z][\w-]*)", command(name, "--help"), re.M)
    }
    return sorted(
        found | set(re.findall(r"^ *(-?[a-z][\w-]+)(?:=| \(gfx)", command("passes"), re.M))
    )


def json_keys():
    """The path and type of every value that the commands write for the example."""
    example = Path("examples/gemm.gfx950.ll").resolve()
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        command("compile", example, "-o", "ours.s", "--json=compile.json")
        command("compile", example, "-passes=none", "-stop-after=postmisched", "-o", "a.mir")
        command("opt", "a.mir", "-run-pass=coexec-scheduler", "-o", "b.mir", "--json=opt.json")
        Path("faulty.s").write_text(Path("ours.s").read_text().replace("\ts_waitcnt", "\t;"))
        command("compile", example, "-passes=none", "-o", "llc.s")
        texts = {
            "compile": Path("compile.json").read_text(),
            "opt": Path("opt.json").read_text(),
            "check": command("check", "a.mir", "b.mir", "--json"),
            "lint": command("lint", "faulty.s", "--json"),
            "report": command("report", "ours.s", "--json", "--annotate"),
            "reports": command("report", "ours.s", "llc.s", "--json"),
        }
    return sorted({key for name, text in texts.items() for key in paths(json.loads(text), name)})


def paths(value, path):
    # The keys of these name what was found, and are no part of the format.
    if isinstance(value, dict) and not path.endswith((".seconds", ".stalls", ".unknown")):
        for key, item in value.items():
            yield from paths(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from paths(item, f"{path}[]")
    if path.endswith(".version"):
        yield f"{path} = {value}"
    elif value is not None:
        yield f"{path}: {type(value).__name__}"


def record(folder):
    manual = "".join(page.read_text() for page in Path("docs").rglob("*.md"))
    code = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))))
    surface = {"names": names(code.__contains__), "flags": flags(), "json": json_keys()}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "surface.json").write_text(json.dumps(surface, indent=0) + "\n")
    for source, cpu, stop in DUMPS:
        options = mirtools.CompileOptions(cpu=cpu, stop_before=stop, filetype="mir")
        result = mirtools.compile_file(Path("test/inputs/features", source), options)
        (folder / f"{source.split('.')[0]}.{cpu}.{stop}.mir").write_bytes(result.output)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
