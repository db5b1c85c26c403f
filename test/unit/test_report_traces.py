"""Thread traces: the clocks read from them are those that they were made with."""

import csv
import json

import pytest
from support import SHARED, mirtools

from mirtools import MirError, report_file

# The text and size of each instruction, and the clocks that it takes. One block never runs.
KERNEL = [
    ("s_mov_b32 s0, 5", 4, 4),
    ("global_load_dwordx4 v[0:3], v8, s[4:5]", 8, 8),
    ("s_cbranch_execz 5", 4, 4),
    ("s_waitcnt vmcnt(0)", 4, 1500),
    ("v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[0:3], a[0:3]", 8, 4),
    ("s_cbranch_scc0 65529", 4, 20),
    ("s_endpgm", 4, 4),
    ("v_exp_f32_e32 v9, v9", 4, 0),
    ("s_endpgm", 4, 0),
]
LOOP = range(1, 6)
ITERATION = sum(KERNEL[place][2] for place in LOOP)
TRIPS = 5
COLUMNS = ["CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"]


def rows():
    yield [1, 256, "; tile", 0, 0, 0, 0, ""]
    address = 256
    for place, (text, size, clocks) in enumerate(KERNEL):
        hits = bool(clocks) * (TRIPS if place in LOOP else 1)
        yield [1, address, text, hits, hits * (clocks - 2), 0, hits * 2, f"tile.py:{place + 10}"]
        address += size


def write_folder(folder, slowdowns=(1,)):
    """A wave for each slowdown. The first has its SIMD to itself, and the others share one."""
    code = [
        [text, 0, number, source, owner, address, *sums]
        for number, (owner, address, text, *sums, source) in enumerate(rows())
    ]
    (folder / "code.json").write_text(json.dumps({"version": "3.0.0", "code": code}))
    for slot, slowdown in enumerate(slowdowns):
        time, steps = 0, []
        for place in [0, *[*LOOP] * TRIPS, LOOP.stop]:
            steps.append([time, 0, 0, KERNEL[place][2] * slowdown, place + 1])
            time += KERNEL[place][2] * slowdown
        wave = {"begin": 0, "end": time, "cu": 1, "simd": min(slot, 1), "instructions": steps}
        path = folder / f"se0_sm{wave['simd']}_sl{slot}_wv0.json"
        path.write_text(json.dumps({"name": "SE0", "wave": wave}))
    return folder


def write_csv(path, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([COLUMNS, *rows(), []])
    return path


def function_in(path, **options):
    (function,) = report_file(path, "gfx950", **options).functions
    return function


def test_a_folder_gives_each_loop_and_instruction_its_clocks(tmp_path):
    function = function_in(write_folder(tmp_path))
    (loop,) = function.to_json(timeline=True)["loops"]
    assert (function.name, function.waves_per_simd) == ("tile", 1)
    assert (loop["measured_clocks"], loop["measured_iterations"]) == (ITERATION, TRIPS - 1)
    assert [(item["text"], item["measured_clocks"]) for item in loop["timeline"]] == [
        (text, clocks) for text, _, clocks in KERNEL[1:6]
    ]
    assert loop["timeline"][2]["source"] == {"file": "tile.py", "line": 13, "column": 0}


def test_the_fitted_scale_makes_the_model_agree(tmp_path):
    scale = function_in(write_folder(tmp_path)).fitted_latency_scale
    assert scale > 1
    assert function_in(tmp_path, latency_scale=scale).loop_clocks == pytest.approx(ITERATION, 0.03)
    assert f"--latency-scale {scale:g} fits" in mirtools("report", tmp_path).stdout
    assert function_in(write_folder(tmp_path, [100])).fitted_latency_scale is None


def test_only_iterations_at_one_occupancy_count(tmp_path):
    write_folder(tmp_path, [1, 2, 2])
    commonest, alone = function_in(tmp_path), function_in(tmp_path, waves_per_simd=1)
    assert (commonest.waves_per_simd, commonest.measured_clocks) == (2, 2 * ITERATION)
    assert (alone.waves_per_simd, alone.measured_clocks) == (1, ITERATION)


@pytest.mark.parametrize(
    "style",
    [{}, {"encoding": "utf-8-sig", "delimiter": ";"}, {"lineterminator": "\n", "quoting": 1}],
)
def test_a_csv_file_gives_the_same_however_it_was_saved(style, tmp_path):
    path = write_csv(tmp_path / "stats_1.csv", **style)
    function = function_in(path, waves_per_simd=1)
    assert (function.measured_clocks, function.warnings) == (ITERATION, ())
    assert "--waves-per-simd" in function_in(path).warnings[0]


def test_every_view_shows_measured_beside_modelled(tmp_path):
    (tmp_path / "trace").mkdir()
    trace, page = write_folder(tmp_path / "trace"), tmp_path / "page.html"
    table = " ".join(mirtools("report", trace, "--html", page).stdout.split())
    assert f"clocks (measured) {ITERATION:,}" in table
    assert "1500.0 clocks measured" in page.read_text()
    listing = mirtools("report", trace, "--annotate").stdout.splitlines()
    assert next(line for line in listing if "s_waitcnt" in line).split()[0] == "1500.0"


def test_a_damaged_trace_is_refused_with_its_place(tmp_path):
    with pytest.raises(MirError, match=r"no code\.json"):
        report_file(tmp_path)
    path = write_csv(tmp_path / "stats.csv")
    path.write_text(path.read_text().replace("7490", "lots"))
    with pytest.raises(MirError, match=r"stats\.csv:6:1"):
        report_file(path)
    for text, reason in (('{"code": [', r"code\.json:1:11"), ('{"code": [[1]]}', "not the format")):
        (tmp_path / "code.json").write_text(text)
        with pytest.raises(MirError, match=reason):
            report_file(tmp_path)


@pytest.mark.outside
def test_real_traces_give_the_clocks_that_were_read_from_them_independently():
    with (SHARED / "measured" / "loops.tsv").open() as file:
        records = list(csv.DictReader(file, delimiter="\t"))
    folders = {path.name: path for path in (SHARED / "measured" / "traces").iterdir()}
    known = [item for item in records if item["loop"].removeprefix("att_") in folders]
    assert known
    for record in known:
        folder, waves = folders[record["loop"][4:]], int(record["waves_per_simd"])
        loops = function_in(folder, waves_per_simd=waves).loops
        measured = max(loop.measured_clocks or 0 for loop in loops)
        assert measured == pytest.approx(int(record["clocks"]), 0.05), record["loop"]
