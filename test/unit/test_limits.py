"""Every command refuses input past a limit, and a machine at its limits, with exit code 2."""

import resource
import subprocess

import pytest
from support import mir_text, mirtools

TARGET = '.amdgcn_target "amdgcn-amd-amdhsa--gfx950"\nk:\n'
ON_ASSEMBLY = ["lint FILE", "report FILE", "run FILE", "check FILE FILE", "compile FILE -o OUT"]
ON_MIR = [
    "opt -run-pass=coexec-scheduler FILE",
    "compile -start-after=postmisched FILE -o OUT",
    "check FILE FILE",
    "lint FILE",
    "report FILE",
]


def run(command, path, **options):
    names = {"FILE": path, "OUT": path.with_name("out.s")}
    return mirtools(*(names.get(word, word) for word in command.split()), "-mcpu=gfx950", **options)


def nested_assembly(depth):
    heads = [f".L{number}:\ns_nop 0\n" for number in range(depth)]
    tails = [f"s_cbranch_scc1 .L{number}\n" for number in reversed(range(depth))]
    return "".join([TARGET, *heads, *tails, "s_endpgm\n"])


def nested_mir(depth):
    heads = [f"bb.{number}:\n  S_NOP 0\n" for number in range(depth + 1)]
    tails = [
        f"bb.{2 * depth + 1 - number}:\n  S_CBRANCH_SCC1 %bb.{number}, implicit undef $scc\n"
        for number in range(depth, 0, -1)
    ]
    return mir_text("".join([*heads, *tails, f"bb.{2 * depth + 1}:\n  S_ENDPGM 0"]))


def assert_refused(done, reason):
    assert (done.returncode, reason in done.stderr) == (2, True), done.stderr[-500:]
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("command", ON_ASSEMBLY)
def test_assembly_past_a_limit(command, tmp_path):
    path = tmp_path / "k.s"
    path.write_text(TARGET + "s_nop 0\n" * 500_001)
    assert_refused(run(command, path), "limit of 500,000 lines")
    path.write_text(nested_assembly(1500))
    assert_refused(run(command, path), "nest deeper than the limit of 64")


@pytest.mark.parametrize("command", ON_MIR)
def test_mir_past_a_limit(command, tmp_path):
    path = tmp_path / "k.mir"
    path.write_text(mir_text("S_ENDPGM 0", header=f"frameInfo: {'[' * 65}{']' * 65}\n"))
    assert_refused(run(command, path), "'frameInfo' nests deeper")
    path.write_text(nested_mir(65))
    assert_refused(run(command, path), "nest deeper than the limit of 64")


def test_loops_at_the_limit_and_side_by_side_are_read(tmp_path):
    path = tmp_path / "k.s"
    beside = "".join(f".L{number}:\ns_cbranch_scc1 .L{number}\n" for number in range(200))
    for text in (nested_assembly(64), f"{TARGET}{beside}s_endpgm\n"):
        path.write_text(text)
        assert run("lint FILE", path).returncode == 0


@pytest.mark.parametrize("command", ["lint FILE", "report FILE", "opt FILE", "check FILE FILE"])
def test_a_full_standard_output(command, tmp_path):
    path = tmp_path / "k.mir"
    path.write_text(mir_text("S_ENDPGM 0"))
    with open("/dev/full", "w") as full:
        done = run(command, path, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert_refused(done, "No space left on device")


def test_too_little_memory(tmp_path):
    path = tmp_path / "k.mir"
    path.write_text(mir_text("S_NOP 0\n" * 1000).replace("    S_NOP 0\n", "    S_NOP 0\n" * 4000))

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))

    assert_refused(run("lint FILE", path, preexec_fn=limit), "not enough memory")
