"""Find the places of llc's soft waits in the assembly or MIR that it went on to write.

No pass after `si-insert-waitcnts` reorders blocks or memory accesses. So labels and these
*landmarks* come in the same order in a listing from before that pass and in the output.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from mirtools.llvm.process import CompileError
from mirtools.mir import parse_instruction
from mirtools.target.counters import Counters

# Stands for a counter in `S_WAITCNT_lds_direct`, which waits until the last LDS DMA is done.
DMA = "LDS DMA"

_LISTED = re.compile(r"^# Machine code for function .*\n((?:.*\n)*?)# End machine code", re.M)
_ASSEMBLY = re.compile(r"; -- Begin function .*\n((?:.*\n)*?)\.Lfunc_end\d+:")
_MIR = re.compile(r"^body: .*\n((?:.*\n)*?)\.\.\.$", re.MULTILINE)
_LABEL = re.compile(r" *bb\.\d|\.LBB\d+_\d+:|; %bb\.\d+:")
_MIR_OPCODE = re.compile(r' +(?:[^"=\n]* = )?(?:[a-z][-a-z]* )*([A-Z]\w*)')
_MNEMONIC = re.compile(r"\t(\w+|;;#ASMSTART|;;#ASMEND)")
_LANDMARK = re.compile(
    r"(ds|global|flat|scratch|t?buffer|image|tensor|cluster|s_load|s_buffer|s_barrier)(?:_|$)"
    r"|(si_call|s_swap_?pc)|(inlineasm|;;#asmstart)"
)
# A wait goes as late as it can, but before any of these.
_STOP = re.compile(
    r"s_c?branch|s_(?:set|add|get)_?pc|s_endpgm|si_(?:tc)?return|s_sendmsg|s_trap|s_wakeup"
    r"|s_clause|bundle"
)


class Place(NamedTuple):
    """The line before which a wait can go, and that of the `s_clause` that it would split."""

    line: int
    clause: int | None


@dataclass
class _Gap:
    """The code after a landmark. Each label in it starts a new place, with its soft waits."""

    landmark: str
    places: list[Place] = field(default_factory=list)
    soft: list[list[str]] = field(default_factory=lambda: [[]])


def counters_of_soft_wait(text: str, counters: Counters) -> set[str]:
    """The counters of memory accesses that a soft wait empties."""
    if "lds_direct" in text:
        return {DMA}
    return set(counters.counts(parse_instruction(text.partition(",")[0].strip()))) - {"xcnt"}


def find_soft_waits(
    text: str, listing: str, is_mir: bool, counters: Counters
) -> dict[Place, set[str]]:
    """The counters of each soft wait, by its place in the output."""
    asked: dict[Place, set[str]] = {}
    bodies = list((_MIR if is_mir else _ASSEMBLY).finditer(text))
    listed = _LISTED.findall(listing)
    if len(bodies) != len(listed):
        raise _lost()
    for body, original in zip(bodies, listed, strict=True):
        if not _has_loop(original) or not ("_soft" in original or "_lds_direct" in original):
            continue
        theirs = _gaps(original, 0, is_mir=True)
        ours = _gaps(body[1], text.count("\n", 0, body.start(1)), is_mir)
        if len(ours) > len(theirs):
            # Loads of preloaded arguments, for old firmware, and a block of padding after them.
            ours = ours[-len(theirs) :]
            del ours[0].places[0]
        if [gap.landmark for gap in theirs[1:]] != [gap.landmark for gap in ours[1:]]:
            raise _lost()
        for source, gap in zip(theirs, ours, strict=True):
            waits = source.soft
            if len(waits) != len(gap.places):  # a long branch has split a block
                waits = [[wait for own in waits for wait in own]] * len(gap.places)
            for place, own in zip(gap.places, waits, strict=True):
                for wait in own:
                    asked.setdefault(place, set()).update(counters_of_soft_wait(wait, counters))
    return asked


def _lost() -> CompileError:
    return CompileError("cannot find the places of the fences in what llc wrote")


def _has_loop(listing: str) -> bool:
    seen = set()
    for label, successors in re.findall(r"^bb\.(\d+)|^  successors: (.*)", listing, re.MULTILINE):
        seen.add(label)
        if not seen.isdisjoint(re.findall(r"%bb\.(\d+)", successors)):
            return True
    return False


def _gaps(body: str, first_line: int, is_mir: bool) -> list[_Gap]:
    gaps = [_Gap("")]
    stop: Place | None = None
    clause, clause_left, is_inline = None, 0, False
    lines = body.split("\n")
    for number, line in enumerate(lines, first_line):
        match = (_MIR_OPCODE if is_mir else _MNEMONIC).match(line)
        name = match[1].lower() if match else ""
        if is_inline:
            is_inline = name != ";;#asmend"
            continue
        here = Place(number, clause if clause_left > 0 else None)
        clause_left -= bool(name) and not name.startswith("dbg_")
        landmark = _LANDMARK.match(name)
        if landmark or _LABEL.match(line) or number == first_line + len(lines) - 1:
            gaps[-1].places.append(stop or here)
            stop, is_inline = None, name == ";;#asmstart"
            if landmark:
                gaps.append(_Gap(landmark[1] or ("call" if landmark[2] else "asm")))
            elif line:
                gaps[-1].soft.append([])
        elif name.endswith(("_soft", "_lds_direct")):
            gaps[-1].soft[-1].append(line)
        elif _STOP.match(name):
            stop = stop or here
            if name == "s_clause":
                clause, clause_left = number, int(line.split()[1].rstrip(","), 0) % 64 + 1
    return gaps
