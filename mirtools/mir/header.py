"""The YAML keys of a function, kept as text and parsed one key at a time.

Loading whole documents is many times slower than llc and rejects files that llc reads.
Every scalar is a string, so that `name: on` does not become a boolean.
"""

import re
from typing import Any, NamedTuple

from mirtools.mir.errors import MirError, Position
from mirtools.mir.text import MAX_NESTING

_PLAIN_SCALAR = re.compile(r"[\w.$@-]+", re.ASCII)
_OPENING_OR_CLOSING = re.compile(r"[\[\]{}]")


class Entry(NamedTuple):
    """The lines of one top-level key. `line` is 0 once it has been edited."""

    text: str
    line: int = 0


class Header:
    """The keys of a function other than `body`, in order. Unknown keys are kept."""

    def __init__(self, path: str = "", entries: dict[str, Entry] | None = None) -> None:
        self.path = path
        self.entries = entries or {}

    def get(self, key: str) -> Any:
        """The value of a key as strings, lists and dicts, or None if it is absent."""
        entry = self.entries.get(key)
        if entry is None:
            return None
        value = entry.text.partition(":")[2].strip()
        return value if _PLAIN_SCALAR.fullmatch(value) else self._load(key, entry)

    def mapping(self, key: str) -> dict[str, Any]:
        """The value of a key such as `machineFunctionInfo`; empty if it is absent."""
        value = self.get(key) or {}
        if not isinstance(value, dict):
            raise self.error(key, f"expected '{key}' to hold keys and values")
        return value

    def records(self, key: str) -> list[dict[str, Any]]:
        """The value of a key such as `stack` or `liveins`; empty if it is absent."""
        value = self.get(key) or []
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise self.error(key, f"expected '{key}' to hold a list of {{ key: value }}")
        return value

    def flag(self, key: str) -> bool | None:
        """The value of a boolean key, or None if it is absent."""
        value = self.get(key)
        return None if value is None else str(value).lower() in ("true", "on", "yes", "y")

    def set(self, key: str, value: Any) -> None:
        """Give a key a new value, made of strings, integers, booleans, lists and dicts."""
        import yaml

        text = yaml.dump({key: value}, Dumper=yaml.CSafeDumper, sort_keys=False, width=1 << 20)
        self.entries[key] = Entry(text)

    def error(self, key: str, message: str, offset: int = 0) -> MirError:
        """An error at a key, or `offset` lines below it."""
        text, line = self.entries[key]
        lines = text.splitlines()
        offset = min(offset, len(lines) - 1)
        return MirError(message, Position(self.path, line and line + offset, 1, lines[offset]))

    def require_shallow(self) -> None:
        """libyaml and llc both recurse on the C stack."""
        for key, entry in self.entries.items():
            if _nesting(entry.text) > MAX_NESTING:
                raise self.error(key, f"'{key}' nests deeper than the limit of {MAX_NESTING}")

    def clone(self) -> "Header":
        return Header(self.path, dict(self.entries))

    def _load(self, key: str, entry: Entry) -> Any:
        import yaml

        lines = ["" if line.lstrip().startswith("#") else line for line in entry.text.splitlines()]
        try:
            document = yaml.load("\n".join(lines).expandtabs(), Loader=yaml.CBaseLoader)
        except (yaml.YAMLError, UnicodeError) as error:
            problem = getattr(error, "problem", "unreadable character")
            offset = getattr(getattr(error, "problem_mark", None), "line", 0)
            raise self.error(key, f"'{key}' is not valid YAML: {problem}", offset) from None
        if not isinstance(document, dict) or key not in document:
            raise self.error(key, f"expected a space after '{key}:'")
        return document[key]


def _nesting(text: str) -> int:
    """An upper bound on how deep YAML text nests: by brackets, then by indentation and dashes."""
    depth = deepest = 0
    for bracket in _OPENING_OR_CLOSING.findall(text):
        depth = depth + 1 if bracket in "[{" else max(0, depth - 1)
        deepest = max(deepest, depth)
    margins = {len(line) - len(line.lstrip(" \t-?:")) for line in text.splitlines()}
    return max(deepest, len(margins), max(margins) // 4)
