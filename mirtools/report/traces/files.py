"""Read a `ui_output_*` folder or a `stats_*.csv` file.

The formats are those of rocprofiler-sdk's "Using thread trace", in version 3 of the decoder.
"""

import csv
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mirtools.mir import MirError, Position
from mirtools.mir.text import BOM, StrPath, decode, read_bytes, split_lines

_COLUMNS = ("instruction", "codeobj", "vaddr", "hitcount", "latency", "idle")


class Row(NamedTuple):
    """An instruction, or after '; ' a kernel's name. `clocks` is summed over its `hits`."""

    line: int
    text: str
    code_object: int
    address: int
    hits: int
    clocks: int
    source: str


class Wave(NamedTuple):
    """`steps` has the time at which each instruction was reached, and its line."""

    simd: tuple[str, int, int]
    begin: int
    end: int
    steps: list[tuple[int, int]]


class Trace(NamedTuple):
    """A CSV file has sums only, and so no `waves`."""

    path: str
    rows: list[Row]
    waves: list[Wave]


def is_trace(path: StrPath) -> bool:
    return os.path.isdir(path) or Path(path).suffix.lower() == ".csv"


def read_trace(path: StrPath) -> Trace:
    if not os.path.isdir(path):
        return Trace(str(path), list(_csv_rows(str(path))), [])
    folder = Path(path)
    if not (folder / "code.json").exists():
        inner = ", ".join(sorted(item.name for item in folder.glob("ui_output_*"))[:3])
        note = f"give one dispatch, such as {inner}" if inner else "rocprofv3 --att writes one"
        raise MirError("the folder holds no thread trace: no code.json", Position(str(path)), note)
    rows = _parsed(folder / "code.json", _json_rows)
    waves = [_parsed(file, _wave) for file in sorted(folder.glob("se*_sm*_sl*_wv*.json"))]
    return Trace(str(path), rows, [wave for wave in waves if wave.steps])


def _parsed(file: Path, convert: Any) -> Any:
    try:
        return convert(json.loads(read_bytes(file)))
    except json.JSONDecodeError as error:
        raise MirError(error.msg, Position(str(file), error.lineno, error.colno)) from None
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        message = f"this is not the format of rocprofv3's thread traces: {error!r:.100}"
        raise MirError(message, Position(str(file))) from None


def _json_rows(document: dict[str, Any]) -> list[Row]:
    return [
        Row(
            int(number),
            str(text),
            int(owner),
            int(address),
            int(hits),
            int(latency) + int(idle),
            str(source or ""),
        )
        for text, _, number, source, owner, address, hits, latency, _, idle, *_ in document["code"]
    ]


def _wave(document: dict[str, Any]) -> Wave:
    wave = document["wave"]
    steps = [(int(step[0]), int(step[4])) for step in wave["instructions"] or ()]
    simd = str(document["name"]), int(wave["cu"]), int(wave["simd"])
    return Wave(simd, int(wave["begin"]), int(wave["end"]), steps)


def _csv_rows(path: str) -> Iterator[Row]:
    lines = split_lines(decode(read_bytes(path)).removeprefix(BOM), path)
    heading = next((line for line in lines if line.strip()), "")
    # A spreadsheet may have saved it with another separator.
    reader = csv.reader(lines, delimiter=max(",;\t", key=heading.count))
    try:
        records = (record for record in reader if any(cell.strip() for cell in record))
        names = [name.strip().lower() for name in next(records, [])]
        if missing := [name for name in _COLUMNS if name not in names]:
            note = "expected the stats_*.csv that rocprofv3 --att writes"
            raise MirError(
                f"there is no column '{missing[0]}'", Position(path, 1, 1, heading), note
            )
        for record in records:
            cells = dict(zip(names, map(str.strip, record), strict=False))
            text, *numbers = (cells[name] for name in _COLUMNS)
            owner, address, hits, latency, idle = (int(number or "0", 0) for number in numbers)
            source = cells.get("source", "")
            yield Row(reader.line_num, text, owner, address, hits, latency + idle, source)
    except (csv.Error, KeyError, ValueError) as error:
        where = Position(path, reader.line_num, 1, lines[reader.line_num - 1])
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        raise MirError(f"cannot read the row: {problem}", where) from None
