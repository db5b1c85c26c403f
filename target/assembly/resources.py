"""Collect the registers and memory that assembly says each function uses."""

import re
from collections import defaultdict

from mirtools.target.assembly.code import Resources

# A key of llc's comments, of the kernel descriptor or of the metadata, and its field. Where
# several state a field, the one listed first counts.
_FIELDS = {
    "NumVgprs": "vgprs",
    "NumAgprs": "agprs",
    "TotalNumSgprs": "sgprs",
    "NumSgprs": "sgprs",
    "ScratchSize": "scratch_bytes",
    "LDSByteSize": "lds_bytes",
    "Occupancy": "occupancy",
    "codeLenInByte": "code_bytes",
    ".vgpr_count": "vgprs",
    ".agpr_count": "agprs",
    ".sgpr_count": "sgprs",
    ".vgpr_spill_count": "vgpr_spills",
    ".sgpr_spill_count": "sgpr_spills",
    ".private_segment_fixed_size": "scratch_bytes",
    ".group_segment_fixed_size": "lds_bytes",
    ".max_flat_workgroup_size": "workgroup_size",
    ".amdhsa_next_free_vgpr": "vgprs",
    ".amdhsa_next_free_sgpr": "sgprs",
    ".amdhsa_private_segment_fixed_size": "scratch_bytes",
    ".amdhsa_group_segment_fixed_size": "lds_bytes",
}
_STATEMENT = re.compile(r"([\w.:]*\w)(?::| =|\s)\s*(?:(\d{1,12})(?:\s|$))?", re.ASCII)


class StatedResources:
    def __init__(self) -> None:
        self._stated: dict[str, dict[str, int]] = defaultdict(dict)
        # By function: the lines on which each key stands, and the values of its descriptor.
        self.lines: dict[str, dict[str, list[int]]] = defaultdict(dict)
        self.directives: dict[str, dict[str, str]] = defaultdict(dict)

    def note_symbol(self, symbol: str, line: int) -> None:
        """Take in an assignment. llc gives a function's figures names such as `f.num_vgpr`."""
        function, _, key = symbol.rpartition(".")
        for name in dict.fromkeys((function, function.removeprefix(".L"))):
            self.lines[name].setdefault(key, []).append(line)

    def note(self, function: str, text: str, line: int) -> None:
        """Take in a comment, a directive or a line of metadata, if it states a resource."""
        match = _STATEMENT.match(text)
        if match:
            self.lines[function].setdefault(match[1], []).append(line)
        if match and match[2] and match[1] in _FIELDS:
            self._stated[function][match[1]] = int(match[2])

    def note_metadata(self, lines: list[tuple[int, str]]) -> None:
        """Take in the YAML of `.amdgpu_metadata`, which is too slow to load whole."""
        kernels: list[dict[int, str]] = []
        margin = None
        for number, line in lines:
            entry = line.lstrip(" \t-")
            indent = len(line) - len(entry)
            if not entry.startswith("."):
                continue
            margin = indent if margin is None else margin
            if indent == margin:
                if "-" in line[:indent] or not kernels:
                    kernels.append({})
                kernels[-1][number] = entry.strip()
        for entries in kernels:
            names = [
                entry[6:].strip(" \t'\"")
                for entry in entries.values()
                if entry.startswith(".name:")
            ]
            for number, entry in entries.items() if names else ():
                self.note(names[0], entry, number)

    def of(self, function: str) -> Resources:
        stated = self._stated[function]
        keys = [key for key in reversed(_FIELDS) if key in stated]
        return Resources(**{_FIELDS[key]: stated[key] for key in keys})
