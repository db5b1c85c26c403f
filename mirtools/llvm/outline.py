"""Compare what assembly holds besides its instructions: descriptors, metadata, symbols and data.

A cut of llc can silently change any of that, so only what a rewrite explains may differ.
"""

import re
from collections import Counter
from collections.abc import Iterator

# What follows from the instructions themselves.
_REGISTER_COUNTS = re.compile(
    r"\.amdhsa_(?:next_free_[sv]gpr|accum_offset|reserve_vcc|inst_pref_size)\b"
    r'|\.set .*?[._](?:num_[avs]gpr|numbered_sgpr|uses_vcc)"?,'
    r"|(?:- +)?\.[avs]gpr_count:"
)
# What follows from the allocation, if llc has made another.
_FRAME = re.compile(
    r"\.amdhsa_(?:private_segment_fixed_size|enable_private_segment)\b"
    r'|\.set .*?\.(?:private_seg_size|uses_flat_scratch)"?,'
    r"|\.(?:private_segment_fixed_size|[sv]gpr_spill_count):"
)
# llc writes an unresolved field as a formula over its whole word, which holds the prefetch size.
_PREFETCH_BITS = re.compile(r"(?<=&~4080\)\|)\d+")
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|;.*')
_FUNCTION = re.compile(r"; -- Begin function (.*)")
_SECTION = re.compile(r"\.(?:section\s+([^,\s]*)|text$|data$|bss$|amdgpu_metadata$)")
# Lines of the source and sizes of code, which move with the instructions.
_FOLLOWS_CODE = re.compile(r'"?\.(?:debug_|eh_frame|stack_sizes)')
_CODE_MARKS = re.compile(r"\.(?:loc|file|cfi_\w+)\b|\.L\w+:")


def unexplained_difference(straight: str, ours: str, is_reallocated: bool) -> str:
    """The first difference from llc's straight run that rewriting does not explain, or ''."""
    theirs, own = (Counter(_outline(text, is_reallocated)) for text in (straight, ours))
    lost, gained = list(theirs - own), list(own - theirs)
    if lost and gained:
        return f"it has '{gained[0][1]}' where llc has '{lost[0][1]}'"
    if lost or gained:
        return f"it lacks '{lost[0][1]}'" if lost else f"it has '{gained[0][1]}', and llc has not"
    return ""


def _outline(assembly: str, is_reallocated: bool) -> Iterator[tuple[object, str]]:
    """Each line with its owner. A line of metadata is owned by its position."""
    section, function, in_code, place = "", "", False, 0
    for raw in assembly.split("\n"):
        if begun := _FUNCTION.search(raw):
            function = begun[1]
        line = " ".join(_STRING_OR_COMMENT.sub(lambda found: found[1] or "", raw).split())
        if switch := _SECTION.match(line):
            section, place = switch[1] or switch[0], 0
            continue
        if line.endswith(":") and line[:-1].strip('"') == function:
            in_code = True
        elif line.startswith(".Lfunc_end"):
            in_code = False
        if not line or _FOLLOWS_CODE.match(section) or _CODE_MARKS.match(line):
            continue
        if in_code and section.startswith((".text", '".text')):
            continue
        if _REGISTER_COUNTS.match(line) or (is_reallocated and _FRAME.match(line)):
            continue
        line = _PREFETCH_BITS.sub("N", line) if line.startswith(".amdhsa_") else line
        place += 1
        owner = function if line.startswith(".amdhsa_") else section
        yield (place if section == ".amdgpu_metadata" else owner), line
