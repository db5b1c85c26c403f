"""`mirtools report` and `report_file`: figures, formats, comparisons and bad input."""

import functools
import json
import re
from html.parser import HTMLParser

import pytest
from support import dump_text, kernel, llc, mir_text

from mirtools.cli import main
from mirtools.mir import MirError
from mirtools.passes.stage import Stage
from mirtools.report import Comparison, report_file

WMMA = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]"
LOOP = f"ds_load_b128 v[8:11], v24\ns_wait_dscnt 0x0\n{WMMA}\nv_nop"
DEBUG_KERNEL = kernel("gfx950/attn_f16_128x32_d64_w4_s1_dbg")
MARKUP = "</title></script><img src=x onerror=alert(1)>&amp;'$body"


def assembly(loop=LOOP, name="k", after="", cpu="gfx1250"):
    return (
        f'.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"\n.type "{name}",@function\n"{name}":\n'
        f"s_mov_b32 s0, 8\n.L{len(name)}:\n{loop}\ns_cbranch_scc1 .L{len(name)}\n"
        f"s_endpgm\n{after}\n"
    )


@functools.cache
def compiled(path):
    return llc(path.read_text(), path.parent.name)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).write_bytes(text.encode("utf-8", "surrogateescape"))
        return name

    return write


@pytest.fixture
def report(capfd):
    def run(*arguments):
        return main(["report", *arguments]), *capfd.readouterr()

    return run


def test_figures_of_a_small_loop(save):
    (function,) = report_file(save("k.s", assembly())).functions
    (loop,) = function.loops
    counted = {kind: count for kind, count in loop.mix.items() if count}
    assert counted == {"lds": 1, "waits": 1, "matrix": 1, "nops": 1, "control": 1}
    assert function.instructions == 7
    assert function.loop_cycles == loop.cycles == sum(loop.stalls.values()) + 4 + 9
    assert loop.stalls["lds-wait"] == 49
    assert loop.matrix_utilisation == 8 / loop.cycles
    assert 8 <= loop.bound <= loop.cycles
    assert loop.pressure.vgpr == function.registers.vgpr == 25
    assert (function.occupancy, function.spills, function.unknown) == (16, None, {})
    assert loop.longest_stalls[0][0].text == "s_wait_dscnt 0x0"


def test_latency_scale_multiplies_memory_latencies(save, report):
    _, out, _ = report(save("k.s", assembly()), "--json", "--latency-scale=2")
    assert json.loads(out)["functions"][0]["stalls"]["lds-wait"] == 99


@pytest.mark.parametrize("path", [DEBUG_KERNEL, kernel("gfx1250/mx_fp8_mixed_4x2")])
def test_counts_agree_with_llcs_text_with_or_without_its_comments(save, path):
    text = compiled(path)
    (function,) = report_file(save("k.s", text)).functions
    code = re.findall(r"^\t([a-z]\w+)", text, re.MULTILINE)
    assert function.instructions == len(code)
    assert function.mix["matrix"] == sum(bool(re.match("v_(wmma|mfma)", name)) for name in code)
    assert function.mix["delays"] == code.count("s_delay_alu")
    assert f"; Occupancy: {function.occupancy}\n" in text
    assert f"; NumVgprs: {function.registers.vgpr}\n" in text
    assert function.pressure.vgpr <= function.registers.vgpr
    (bare,) = report_file(save("bare.s", re.sub(";.*", "", text))).functions
    assert (bare.occupancy, bare.registers.vector) == (
        function.occupancy,
        function.registers.vector,
    )
    assert bare.loop_cycles == function.loop_cycles > 0


def test_assembly_and_mir_name_the_same_source_lines(save):
    def sources(name, text):
        (function,) = report_file(save(name, text)).functions
        return {line.source for line in function.lines if line.kind == "matrix"}

    from_assembly = sources("k.s", compiled(DEBUG_KERNEL))
    assert from_assembly == sources("k.mir", dump_text(DEBUG_KERNEL, Stage.PRE_SCHED))
    assert {source.file for source in from_assembly} == {"triton_kernels.py"}


def test_the_listing_quotes_the_source_that_it_finds(save, report):
    save("k.py", "\ufeffdef k():\r\n    acc = dot(a, b)\r\n")
    loop = f'.file 1 "/moved" "k.py"\n.file 2 "gone.py"\n.loc 1 2 5\n{LOOP}\n.loc 2 9 1'
    _, out, _ = report(save("k.s", assembly(loop)), "--annotate")
    assert re.search(r"; k.py:2: acc = dot\(a, b\)\n.* lds .*ds_load_b128", out)
    assert re.search(r"\n +10 +\d+ +49 lds-wait +waits +25 +0 +s_wait_dscnt 0x0\n", out)
    assert "; gone.py:9\n" in out


def test_json_keys_are_stable(save, report):
    _, out, _ = report(save("k.s", assembly()), "--json", "--annotate")
    data = json.loads(out)
    assert data == report_file("k.s").to_json(timeline=True)
    (function,) = data.pop("functions")
    assert data == {"version": 1, "file": "k.s", "cpu": "gfx1250", "input": "assembly"}
    shared = "bound matrix_utilisation stalls copy_exposure instructions mix pressure "
    shared += "matrix_efficiency matrix_limit waves_per_simd measured_clocks "
    own = "name loop_cycles registers occupancy spills scratch_bytes lds_bytes unknown loops "
    own += "loop_clocks waves_per_workgroup fitted_latency_scale warnings"
    assert set(function) == set((shared + own).split())
    (loop,) = function["loops"]
    own = "header blocks depth cycles bound_by longest_stalls timeline "
    own += "clocks limit limit_by measured_iterations advice"
    assert set(loop) == set((shared + own).split())
    step = "line text source unit issue busy latency stall cause pressure clocks measured_clocks"
    assert [list(item) for item in loop["timeline"]] == [step.split()] * 5


def test_an_unknown_instruction_is_named_and_costs_a_cycle_everywhere(save, report):
    known = report_file(save("known.s", assembly("s_mov_b32 s1, 0"))).functions[0]
    name = save("k.s", assembly("s_mov_b32 s1, 0\nv_future_op v1, v2\nv_future_op v3, v4"))
    (function,) = report_file(name).functions
    assert function.unknown == {"v_future_op": 2}
    assert function.loop_cycles >= known.loop_cycles + 2
    for flags in ([], ["--annotate"], ["--html", "-"]):
        assert re.search(r"unknown to the model.*v_future_op \(2\)", report(name, *flags)[1])


def test_nested_loops_count_each_block_once(save, report):
    name = save("k.s", assembly(f"s_nop 3\n.Linner:\n{LOOP}\ns_cbranch_vccz .Linner"))
    (function,) = report_file(name).functions
    outer, inner = function.loops
    assert (outer.depth, outer.instructions, inner.depth, inner.instructions) == (1, 2, 2, 5)
    assert function.loop_cycles == outer.cycles + inner.cycles
    assert "depth 2" in report(name)[1]


@pytest.mark.parametrize("body", ["S_ENDPGM 0", "bb.0:", "bb.0:\n  successors: %bb.0"])
@pytest.mark.parametrize("flags", [[], ["--json"], ["--annotate"], ["--html", "-"]])
def test_functions_with_next_to_nothing_in_them(save, report, body, flags):
    name = save("k.mir", mir_text(body, "tiny"))
    code, out, _ = report(name, name, "-mcpu=gfx950", *flags)
    assert code == 0 and "tiny" in out


def test_files_as_people_save_them_give_the_same_table(save, report):
    clean = report(save("k.s", assembly()))
    assert report(save("k.s", "\ufeff" + assembly().replace("\n", " ; caf\udce9\r\n"))) == clean


STATED = "; NumVgprs: 25\n; Occupancy: {}\n; ScratchSize: {}"
SLOWER = LOOP.replace("0x0\n", "0x0\ns_nop 1\n")


@pytest.mark.parametrize(
    ("after", "flags", "figures"),
    [
        (assembly(after=STATED.format(8, 0)), [], []),
        (assembly("v_nop", after=STATED.format(9, 0)), [], []),
        (assembly(name="renamed", after=STATED.format(8, 0)), [], []),
        (assembly(SLOWER), [], ["loop_cycles"]),
        (assembly(SLOWER), ["--tolerance=1"], ["loop_cycles"]),
        (assembly(SLOWER), ["--tolerance=5%"], []),
        (assembly(after=STATED.format(7, 16)), ["--tolerance=50"], ["occupancy", "scratch_bytes"]),
        (assembly(name="a") + assembly(name="bb"), [], ["missing"]),
    ],
)
def test_regressions(save, report, after, flags, figures):
    paths = save("a.s", assembly(after=STATED.format(8, 0))), save("b.s", after)
    code, out, err = report(*paths, "--json", "--fail-on-regression", *flags)
    assert [item["figure"] for item in json.loads(out)["regressions"]] == figures
    assert (code, err.count("regression: ")) == (int(bool(figures)), len(figures))
    assert report(*paths, *flags)[0] == 0


def test_more_spills_are_a_regression(save):
    def spilling(count):
        metadata = f".amdgpu_metadata\n  - .name: k\n    .vgpr_spill_count: {count}\n"
        return report_file(save("k.s", assembly(after=f"{metadata}.end_amdgpu_metadata")))

    (regression,) = Comparison(spilling(0), spilling(3)).regressions
    assert str(regression) == "k: spills went from 0 to 3"


def test_side_by_side(save, report):
    before = save("a.s", assembly() + assembly(name="old"))
    after = save("b.s", assembly(name="fresh") + assembly(SLOWER))
    _, out, _ = report(before, after)
    old, new = map(int, re.search(r"loop cycles \(modelled\) +(\d+) +(\d+) +\+2 \(", out).groups())
    assert new == old + 2
    assert re.search(r"nops +1 +2 +\+1 \(\+100.0%\)", out)
    assert "function old (only before)" in out and "function fresh (only after)" in out
    assert report(before, after, "--function=k")[1].count("function ") == 1


def test_markup_and_escapes_in_names_stay_text(save, report):
    class Page(HTMLParser):
        tags, text = (), ""

        def handle_starttag(self, tag, attributes):
            self.tags += (tag,)

        def handle_data(self, data):
            self.text += data

    name = save("<i>.s", assembly(f'.file 1 "<b>.py"\n.loc 1 1 1\n{LOOP}', MARKUP + "\x1b[2J"))
    page = Page()
    page.feed(report(name, "--html", "-")[1])
    assert MARKUP in page.text and "<i>.s" in page.text
    assert "img" not in page.tags and page.tags.count("script") == 1
    for flags in ([], ["--annotate"], ["--json"]):
        assert "\x1b" not in report(name, *flags)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.s"], "missing.s: error: cannot read the file"),
        (["k.ll"], "expected assembly or MIR"),
        (["empty.s", "-mcpu=gfx950"], "there is no function"),
        (["k.s", "broken.s"], "broken.s:6:1: error: v_mov_b32 takes 2 operands"),
        (["k.s", "other.s"], "k.s is for gfx1250, but other.s is for gfx950"),
        (["k.s", "--function=nobody"], "there is no function @nobody"),
        (["k.s", "--fail-on-regression"], "needs two inputs"),
        (["k.s", "-o", "./k.s"], "would be overwritten"),
        (["k.s", "-o", "nowhere/out.txt"], "cannot write the file"),
    ],
)
def test_bad_input_writes_nothing(save, report, tmp_path, arguments, message):
    save("k.s", assembly())
    save("k.ll", "")
    save("empty.s", "")
    save("broken.s", assembly("v_mov_b32 v0"))
    save("other.s", assembly("s_nop 0", cpu="gfx950"))
    code, out, err = report(*arguments, "--html", "page.html")
    assert (code, out) == (2, "") and message in err
    assert not (tmp_path / "page.html").exists()


@pytest.mark.parametrize("scale", [0, -1, float("nan"), float("inf")])
def test_a_latency_scale_must_be_positive(save, scale):
    with pytest.raises(MirError, match="latency scale"):
        report_file(save("k.s", assembly()), latency_scale=scale)
