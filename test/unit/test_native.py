"""Compiling integer code once, and loading it from the cache."""

from array import array

import pytest

from mirtools.mir import MirError
from mirtools.native import Ints, Record, Rows, ints, record, rows
from mirtools.native import function as native


def total(arrays):
    return arrays[0][0] + arrays[1][0]


def allocates(arrays):
    return len([arrays[0][0]])


def run_total():
    arrays = [array("q", [40]), array("q", [2])]
    function = native.NativeFunction(total, [])
    return function.bind(arrays)()


def test_code_is_cached_and_a_damaged_copy_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert run_total() == 42
    [cached] = tmp_path.glob("mirtools/*.o")
    stored = cached.read_bytes()
    compiles = []
    code = stored[32:]
    monkeypatch.setattr(native, "_compile_in_child", lambda *_: compiles.append(1) or code)
    assert (run_total(), compiles) == (42, [])
    cached.write_bytes(stored[:-20])
    assert (run_total(), compiles) == (42, [1])
    assert cached.read_bytes() == stored


def test_code_that_needs_a_runtime_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(MirError, match="could not be compiled"):
        native.NativeFunction(allocates, [])


@record
class Point(Record):
    x: int
    y: int


@record
class Drawing(Record):
    count: int
    origin: Point
    points: Rows[Point]
    weights: Ints


def shift(drawing: Drawing):
    drawing.origin = drawing.points[0]
    for index in range(drawing.count):
        drawing.points[index].x += drawing.origin.y * drawing.weights[index]
    drawing.points[0] = drawing.points[1]
    drawing.weights[0] = -1
    return drawing.origin.x


def test_records_behave_alike_compiled_and_interpreted(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for run in (shift, native.NativeFunction(shift, [])):
        points = rows(Point, [Point(1, 2), Point(3, 4)])
        drawing = Drawing(count=2, points=points, weights=ints([10, 100]))
        assert run(drawing) == 1
        assert [(point.x, point.y) for point in points] == [(203, 4), (203, 4)]
        assert drawing.weights[0] == -1
