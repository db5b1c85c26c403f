"""Compare what two files of assembly hold besides instructions. The text is read afresh here."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from mirtools.check.findings import Finding, refuted, undecided
from mirtools.target.assembly import Code

_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|/\*.*?\*/|(?:;|//)[^\n]*|^[ \t]*#[^\n]*', re.S | re.M)
_LABEL = re.compile(r'\s*([\w.$@]+|"[^"]*")\s*:(?!:)')
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\w.$@]+|\S')
# Debug information, and alignment that pads with nops, may stand anywhere among instructions.
_FREE_IN_CODE = re.compile(r"\.loc |\.cfi_|\.(?:p2|b)?align \w+(?: , , \w+)?$")
_ASSIGNED = re.compile(r"(?:\.set|\.equ) (\S+) ,|(\S+) =")
# A rewrite may change these figures; `descriptor.py` says how far.
_COUNT = re.compile(
    r"\.amdhsa_(?:next_free_[vs]gpr|accum_offset|reserve_vcc|inst_pref_size)\b"
    r"|\.amdhsa_(?:private_segment_fixed_size|enable_private_segment)\b"
    r'|\.set [^,]*\.(?:(?:max_)?num_[vas]gpr|numbered_sgpr|uses_vcc|private_seg_size)"? ?,'
    r"|(?:- )?\.(?:[vas]gpr_count|[vs]gpr_spill_count|private_segment_fixed_size) :"
)


class Line(NamedTuple):
    """A label with its colon, or a directive with one space between its tokens."""

    number: int
    text: str


class Listing:
    def __init__(self, code: Code) -> None:
        self.labels: dict[str, int] = {}
        self.fixed: list[Line] = []  # outside the code, or among it and not free to move
        self.among_code: dict[str, list[Line]] = {}
        self.files: set[str] = set()
        owners: dict[int, str] = {}
        instructions: set[int] = set()
        for function in code.module.functions:
            lines = [instr.line for instr in function.walk()]
            instructions.update(lines)
            owners |= dict.fromkeys(range(function.line + 1, max(lines) + 1), function.name)
            self.among_code[function.name] = []
        margin = False
        for number, line in enumerate(_without_comments(code.lines), 1):
            if number in instructions and ":" not in line:
                continue
            while not margin and (label := _LABEL.match(line)):
                self.labels[label[1]], line = number, line[label.end() :]
                if number not in owners and not label[1].startswith((".Ltmp", ".LBB", ".Lpost")):
                    self.fixed.append(Line(number, label[1] + ":"))
            text = " ".join(_TOKEN.findall(line)) if number not in instructions else ""
            if text.startswith((".amdgpu_metadata", ".end_amdgpu_metadata")):
                margin = not text.startswith(".end")
            elif margin and text and not _COUNT.match(text):
                text = " " * (len(line) - len(line.lstrip())) + text  # in YAML, indents count
            if text.startswith(".file"):
                self.files.add(text)
            elif text and number in owners:
                self.among_code[owners[number]].append(Line(number, text))
                self.fixed += [] if _FREE_IN_CODE.match(text) else [Line(number, text)]
            elif text and not text.startswith(".loc"):
                self.fixed.append(Line(number, text))

    def is_reassigned(self, line: Line) -> bool:
        """Whether a directive may give the instructions after it another meaning."""
        if _FREE_IN_CODE.match(line.text):
            return False
        names = [_assigned(other.text) for other in self.fixed]
        return not _assigned(line.text) or names.count(_assigned(line.text)) > 1


def _assigned(text: str) -> str:
    match = _ASSIGNED.match(text)
    return match[1] or match[2] if match else ""


def _without_comments(lines: list[str]) -> list[str]:
    text = "\n".join(line.rstrip("\r\n") for line in lines)
    return _COMMENT.sub(lambda m: m[1] or " " + "\n" * m[0].count("\n"), text).split("\n")


def compare_listings(before: Listing, after: Listing) -> Iterator[Finding]:
    was, now = (
        [(count[0] if (count := _COUNT.match(text)) else text) for _, text in side.fixed]
        for side in (before, after)
    )
    if was != now:
        opcodes = SequenceMatcher(None, was, now, autojunk=False).get_opcodes()
        kind, old, _, new, _ = next(item for item in opcodes if item[0] != "equal")
        if kind == "delete":
            yield refuted(f"{_quote(before.fixed[old])} is gone")
        elif kind == "insert":
            yield refuted(f"{_quote(after.fixed[new])} is new")
        else:
            yield refuted(f"{_quote(after.fixed[new])} stands for {_quote(before.fixed[old])}")
    if before.files != after.files:
        yield undecided("the .file directives differ")


def compare_directives(before: Listing, name: str) -> Iterator[Finding]:
    for line in filter(before.is_reassigned, before.among_code[name]):
        yield undecided(f"{_quote(line)} stands among the instructions, and may change their sense")
        return


def _quote(line: Line) -> str:
    return f"'{line.text.strip().replace(' ,', ',').replace(' :', ':')[:120]}' (line {line.number})"
