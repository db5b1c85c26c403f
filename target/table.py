"""The stored form of a generated description.

Line 0 is a JSON index from names to line numbers. Each other line is one distinct record,
parsed when it is first asked for, because parsing all of them would triple `opt`'s start-up.
"""

import gzip
import json
from pathlib import Path
from typing import Any

_SECTIONS = ("opcodes", "classes", "mnemonics")


def table_path(cpu: str) -> Path:
    return Path(__file__).with_name("tables") / f"{cpu}.jsonl.gz"


class Table:
    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines
        self.index: dict[str, Any] = json.loads(lines[0])

    def record(self, section: str, name: str) -> dict[str, Any] | None:
        line = self.index[section].get(name)
        return None if line is None else dict(json.loads(self.lines[line]))

    @classmethod
    def load(cls, path: Path) -> "Table":
        return cls(gzip.decompress(path.read_bytes()).split(b"\n"))

    def save(self, path: Path) -> None:
        path.write_bytes(gzip.compress(b"\n".join(self.lines), mtime=0))

    @classmethod
    def pack(cls, description: dict[str, Any]) -> "Table":
        records: dict[bytes, int] = {}
        index = dict(description)
        for section in _SECTIONS:
            index[section] = {
                name: records.setdefault(_compact(record), len(records) + 1)
                for name, record in description[section].items()
            }
        return cls([_compact(index), *records])


def _compact(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
