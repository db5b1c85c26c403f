"""`mirtools run` and `run_kernel`, as users call them."""

import json
import subprocess

import numpy as np
import pytest
from handwritten import kernel_text
from support import INPUTS, TIME_LIMIT, llc, tool

import mirtools
from mirtools.cli import main
from mirtools.execute import run_codes
from mirtools.target import CPUS
from mirtools.target.assembly import parse_assembly

# y = x + n
ADD = """
    global_load_dword v2, v1, s[4:5]
    s_waitcnt vmcnt(0)
    v_add_u32 v2, s8, v2
    global_store_dword v1, v2, s[6:7]"""
RARE_LOOP = f"""
    s_cmp_lg_u32 s8, 12345
    s_cbranch_scc1 2f
    1:
    s_sub_u32 s8, s8, 1000
    s_cbranch_scc0 1b
    2:{ADD}"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*bodies, flags=()):
        names = ["a.s", "b.s"][: len(bodies)]
        for name, body in zip(names, bodies, strict=True):
            (tmp_path / name).write_text(kernel_text(body))
        status = main(["run", *names, *flags])
        return status, "".join(capsys.readouterr())

    return run


def test_equal_stores_are_clean_whatever_the_registers(run):
    status, text = run(ADD, ADD.replace("v2", "v7"))
    assert (status, text.splitlines()[0]) == (0, "@k: clean and equal")


def test_the_first_difference_is_shown_with_both_lines(run):
    status, text = run(ADD, ADD.replace("v_add_u32", "s_nop 0\n    v_subrev_u32"), flags=["--json"])
    (kernel,) = json.loads(text)["kernels"]
    difference = kernel["difference"]
    assert (status, json.loads(text)["version"], kernel["status"]) == (1, 1, "different")
    assert (difference["argument"], difference["offset"], difference["lines"]) == (1, 0, [10, 11])
    assert (
        difference["values"][0] - difference["values"][1]
        == 2 * difference["inputs"]["arguments"]["2"]
    )


def test_a_missing_store_is_a_difference(run):
    status, text = run(ADD, "s_nop 0")
    assert status == 1
    assert "b.s stores nothing" in text


def test_a_fault_shows_both_lines(run):
    status, text = run(ADD.replace("vmcnt(0)", "vmcnt(1)"))
    assert status == 1
    assert text.startswith(
        "a.s:9: error: v2 is read while the load of line 7 is in flight [load-in-flight]\n"
        "       9 | v_add_u32 v2, s8, v2\n"
        "       7 | global_load_dword v2, v1, s[4:5]\n"
    )


def test_an_unreached_loop_is_inconclusive_until_an_argument_leads_into_it(run):
    status, text = run(RARE_LOOP)
    assert status == 3
    assert "no filling reached the loop at a.s:10" in text
    assert run(RARE_LOOP, flags=["--arg", "n=12345"])[0] == 0
    assert run(RARE_LOOP, flags=["--arg", "2=0x3039"])[0] == 0


def test_an_unknown_instruction_is_named_with_its_line(run):
    for name in ("v_cubeid_f32", "v_from_the_future"):
        status, text = run(f"{name} v2, v0, v0, v0{ADD}")
        assert status == 3
        assert f"a.s:7: the instruction {name} is not modelled" in text


def test_an_endless_run_stops(run):
    status, text = run("1:\ns_add_u32 s12, s12, 1\ns_branch 1b", flags=["--max-steps=5000"])
    assert status == 3
    assert "has not ended after 5000 instructions" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--arg=m=1", "has no argument 'm'"),
        ("--arg=n=many", "'many' is not a number"),
        ("--arg=n=4294967296", "does not fit in 4 bytes"),
        ("--arg=x=4", "this is a pointer"),
        ("--kernel=other", "there is no kernel 'other'"),
        ("--lds-bytes=200000", "can add 0 to 163840 bytes"),
        ("--workgroup=65", "has 1 to 64 threads"),
    ],
)
def test_bad_usage_is_explained(run, flags, message):
    status, text = run(ADD, flags=[flags])
    assert status == 2
    assert message in text


def test_arrays_are_updated_in_place_through_views_that_alias():
    whole = np.arange(200, dtype=np.int32)
    mirtools.run_kernel(kernel_text(ADD), 1, [whole[:80], whole[10:], -1])
    assert whole.tolist() == [*range(10), *range(-1, 63), *range(74, 200)]


def test_a_fault_leaves_the_arrays_as_they_were():
    x, y = np.ones(64, np.int32), np.zeros(63, np.int32)
    with pytest.raises(mirtools.KernelFault, match="252 to 255 are outside argument 1") as caught:
        mirtools.run_kernel(kernel_text(ADD), 1, [x, y, 1])
    assert [(fault.kind, fault.place.line) for fault in caught.value.faults] == [
        ("out-of-bounds", 10)
    ]
    assert not y.any()


@pytest.mark.parametrize(
    ("grid", "change", "message"),
    [
        (1, lambda x: [x, x], "takes 3 arguments, not 2"),
        (1, lambda x: [x, [1], 0], "argument 1 of @k: expected a NumPy array"),
        (1, lambda x: [x, x, x], "argument 2 of @k: expected a number"),
        (1, lambda x: [x, np.frombuffer(bytes(256)), 0], "argument 1, which is read-only"),
        ((1, -1), lambda x: [x, x, 0], "the grid must be"),
    ],
)
def test_bad_arguments_are_explained(grid, change, message):
    with pytest.raises(mirtools.MirError, match=message):
        mirtools.run_kernel(kernel_text(ADD), grid, change(np.zeros(64, np.int32)))


@pytest.fixture(scope="module", params=CPUS)
def hip_kernels(request):
    return llc((INPUTS / "execute" / "arguments.ll").read_text(), request.param)


def test_no_recipe_is_needed_for_structures_index_arrays_or_tables_of_pointers(hip_kernels):
    outcomes = run_codes(parse_assembly(hip_kernels))
    assert [(each.status, each.doubt) for each in outcomes] == [("clean", "")] * 4
    changed = parse_assembly(hip_kernels.replace("v_mul_f32", "v_add_f32"))
    assert {each.status for each in run_codes(parse_assembly(hip_kernels), changed)} == {
        "different"
    }


def test_a_call_reaches_lds_scratch_and_constants_through_flat_pointers(hip_kernels):
    lane, out = np.arange(8), np.zeros(8, np.float32)
    mirtools.run_kernel(hip_kernels, 1, [out], kernel="calls", workgroup=8)
    assert out.tolist() == (np.where(lane & 1, lane, 100) * np.array([2, 3, 5, 7] * 2)).tolist()


def test_a_code_object_runs_as_its_assembly_does(tmp_path):
    (tmp_path / "k.s").write_text(llc((INPUTS / "execute" / "arguments.ll").read_text(), "gfx950"))
    command = [tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx950", "-filetype=obj"]
    subprocess.run([*command, "k.s", "-o", "k.o"], cwd=tmp_path, check=True, timeout=TIME_LIMIT)
    assert main(["run", str(tmp_path / "k.s"), str(tmp_path / "k.o"), "--kernel=rows"]) == 0


def test_products_that_all_come_out_the_same_prove_nothing(run):
    body = """
        global_load_dwordx2 v[2:3], v1, s[4:5]
        s_waitcnt vmcnt(0)
        v_mfma_f32_16x16x16_f16 v[4:7], v[2:3], v[2:3], 0
        v_mul_f32 v4, {}, v4
        global_store_dword v1, v4, s[6:7]"""
    assert run(body.format("0x7fc00000"))[0] == 3
    assert run(body.format("2.0"))[0] == 0


def test_a_file_saved_on_windows_runs_the_same(tmp_path):
    (tmp_path / "a.s").write_text(kernel_text(ADD))
    (tmp_path / "b.s").write_text(kernel_text(ADD), encoding="utf-8-sig", newline="\r\n")
    assert main(["run", str(tmp_path / "b.s"), str(tmp_path / "a.s")]) == 0
