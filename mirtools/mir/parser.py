"""Parse one instruction. This knows MIR's syntax and no opcode's meaning.

Operands repeat heavily, so each spelling is parsed once and its immutable value shared.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from mirtools.mir.errors import SyntaxFault
from mirtools.mir.instr import Content, MachineInstr
from mirtools.mir.operands import (
    ROLE_WORDS,
    STATE_WORDS,
    BlockRef,
    Imm,
    MemOperand,
    Operand,
    Reg,
    RegFlag,
    Symbolic,
)
from mirtools.mir.text import MAX_NESTING

T = TypeVar("T")

_FLAG_BITS = ROLE_WORDS | STATE_WORDS
_ANNOTATIONS = (
    "debug-location ",
    "debug-instr-number ",
    "pre-instr-symbol ",
    "post-instr-symbol ",
    "heap-alloc-marker ",
    "pcsections ",
    "mmra ",
    "cfi-type ",
    "deactivation-symbol ",
)
_NAME = r'(?:[-\w$.]+|"[^"]*")'
_SYMBOLIC = re.compile(
    rf"""(?P<subreg>%subreg\.\w+)
      | (?P<stack>%(?:fixed-)?stack\.\d+(?:\.\S+)?)
      | (?P<symbol>(?:target-flags\([^()]*\)\s*)?
          (?:[@&]{_NAME}|<mcsymbol\ .*>|%const\.\d+|%jump-table\.\d+|%bb\.\d+|-?\d+
            |(?:blockaddress|target-index)\(.*\))
          (?:\s*[-+]\s*\d+)?)
      | (?P<metadata>(?:distinct\ )?!(?:\d+|\w+\(.*\)|\{{.*\}}|".*")|<0x\w+>)
      | (?P<regmask>(?:csr|amdgpu)_\w+|(?:CustomRegMask|liveout)\(.*\))
      | (?P<mnemonic>\.\w+)
      | (?P<constant>(?:[isp]\d+|half|bfloat|float|double|fp128)\s+[-+\w.]+)
      | (?P<other>(?:intrinsic|intpred|floatpred|shufflemask|dbg-instr-ref|lanemask)\s*\(.*\)
          |(?:(?:sideeffect|mayload|maystore|isconvergent|alignstack|unwind)\ )*(?:att|intel)dialect
          |(?:reguse|regdef|regdef-ec|clobber|imm|mem|func)\b[-\w:$\ ]*)""",
    re.VERBOSE | re.ASCII,
)
_REGISTER = re.compile(
    r"""((?:[a-z-]+\s+)*)
        (%(?!bb\.|stack\.|fixed-stack\.|subreg\.|const\.|jump-table\.)(?:\d{1,9}|[a-zA-Z_$-][-\w$]*)
          |\$[a-z][a-z0-9_]*|_)
        (?:\.(\w+))?
        (?:\s*:\s*(\w+))?
        (?:\s*\(tied-def\ (\d{1,9})\))?
        (?:\s*\(([\w<>\ ]{1,40})\))?""",
    re.VERBOSE | re.ASCII,
)
_INTEGER = re.compile(r"-?\d{1,40}", re.ASCII)
_BLOCK = re.compile(r"%bb\.(\d{1,9})(?:\..*)?", re.ASCII)
_OPCODE = re.compile(r"\s*+(?:[a-z][a-z-]*+\s++)*+[A-Z]\w*+(?:\s++|$)", re.ASCII)
_MEMORY = re.compile(
    r"""\(\s*((?:(?:[a-z_-]+|"[^"]*"|syncscope\("[^"]*"\))\s+)+?)
        (?:\(([\w<>\ ]{1,40})\)|unknown-size|(\d{1,9}))
        (?:\s*(?:from|into|on)\s+((?:"[^"]*"|`[^`]*`|[^\s,"`]|\s(?=[^-+\s,]))+))?
        (?:\s*([-+])\s*(\d{1,20}))?
        \s*(?:,(.*))?\)""",
    re.VERBOSE | re.ASCII,
)
_NUMERIC_ATTRIBUTE = re.compile(r"(?:addrspace|align|basealign) \d{1,20}", re.ASCII)
_QUOTED = re.compile(r'"[^"]*"|`[^`]*`')
_QUOTED_OR_COMMENT = re.compile(r'("[^"]*"|`[^`]*`)|/\*.*?(?:\*/|$)|;.*')
_PARENTHESISED = re.compile(r"\([^()]*\)")
_MOST_REMEMBERED = 1 << 17


class _Memo(dict[str, T]):
    """Parses a spelling when it is first looked up. Twice as quick as `lru_cache` on a hit."""

    def __init__(self, parse: Callable[[str], T]) -> None:
        self._parse = parse

    def __missing__(self, text: str) -> T:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        value = self[text] = self._parse(text)
        return value


def parse_instruction(text: str) -> MachineInstr:
    """An instruction from its MIR spelling, such as `$vgpr0 = V_MOV_B32_e32 1, implicit $exec`."""
    try:
        return MachineInstr(*parse_content(strip_comments(text).strip()))
    except SyntaxFault as fault:
        raise fault.at("<instruction>", 1, text) from None


def strip_comments(line: str) -> str:
    return _QUOTED_OR_COMMENT.sub(r"\1", line) if ";" in line or "/*" in line else line


def hide_quoted(text: str) -> str:
    """`text` with each quoted string replaced by as many underscores."""
    if '"' not in text and "`" not in text:
        return text
    hidden = _QUOTED.sub(_underscores, text)
    for quote in '"`':
        if quote in hidden:
            raise SyntaxFault(f"expected a closing {quote}", text[hidden.index(quote) :])
    return hidden


def split_list(text: str) -> list[str]:
    """Split at the commas that are outside quotes and parentheses."""
    hidden = hide_quoted(text)
    if "(" in hidden or ")" in hidden:
        for _ in range(MAX_NESTING):
            hidden, found = _PARENTHESISED.subn(_underscores, hidden)
            if not found or "(" not in hidden:
                break
        else:
            raise SyntaxFault(f"parentheses nest deeper than the limit of {MAX_NESTING}", "(")
        for bracket in "()":
            if bracket in hidden:
                raise SyntaxFault(f"this '{bracket}' has no partner", text[hidden.index(bracket) :])
    pieces = []
    start = 0
    for piece in hidden.split(","):
        pieces.append(text[start : start + len(piece)])
        start += len(piece) + 1
    return pieces


def parse_content(code: str) -> Content:
    """The parts of an instruction that has no comment and no brace."""
    quoted = '"' in code or "`" in code
    hidden = hide_quoted(code) if quoted else code
    memory: tuple[MemOperand, ...] = ()
    if "::" in hidden:
        cut = hidden.index("::")
        memory = _memory_operands(code[cut + 2 :])
        code, hidden = code[:cut], hidden[:cut]

    cut = hidden.find("=")
    results = _results(code[:cut]) if cut >= 0 else ()
    head = _OPCODE.match(code, cut + 1)
    if head is None:
        raise SyntaxFault("expected a machine instruction", code[cut + 1 :].strip())
    opcode, flags = _heads(head[0])

    rest = code[head.end() :]
    pieces = split_list(rest) if quoted or "(" in rest else rest.split(",")
    annotations: tuple[str, ...] = ()
    if pieces[-1] not in _OPERANDS:
        if not pieces[-1].strip():
            pieces.pop()
        while pieces and pieces[-1].lstrip().startswith(_ANNOTATIONS):
            annotations = (pieces.pop().strip(), *annotations)
    if opcode == "CFI_INSTRUCTION":
        operands: tuple[Operand, ...] = (*results, Symbolic("cfi", ",".join(pieces).strip()))
    else:
        operands = (*results, *map(_operands, pieces))
    return opcode, operands, flags, annotations, memory


def _underscores(match: re.Match[str]) -> str:
    return "_" * len(match[0])


def _parse_head(text: str) -> tuple[str, tuple[str, ...]]:
    *flags, opcode = text.split()
    return opcode, tuple(flags)


def _parse_results(text: str) -> tuple[Reg, ...]:
    return tuple(map(_parse_result, text.split(","))) if "," in text else (_parse_result(text),)


def _parse_result(piece: str) -> Reg:
    match = _REGISTER.fullmatch(piece.strip())
    if match is None:
        raise SyntaxFault("expected a register before '='", piece.strip())
    return _register(match, RegFlag.DEF)


def _parse_operand(piece: str) -> Operand:
    text = piece.strip()
    if match := _REGISTER.fullmatch(text):
        return _register(match, 0)
    if _INTEGER.fullmatch(text):
        return Imm(int(text))
    if match := _BLOCK.fullmatch(text):
        return BlockRef(int(match[1]))
    if (match := _SYMBOLIC.fullmatch(text)) and not text.lstrip("-").isdigit():
        return Symbolic(str(match.lastgroup), text)
    hint = ": MIR takes decimal integers" if text.startswith("0x") else ""
    found = f"'{text[:60]}'" if text else "nothing"
    raise SyntaxFault(f"expected a machine operand, found {found}{hint}", text)


def _register(match: re.Match[str], flags: int) -> Reg:
    words, name, subreg, reg_class, tied_def, low_level_type = match.groups("")
    for word in words.split():
        if word not in _FLAG_BITS:
            raise SyntaxFault(f"'{word}' is not a register flag", word)
        flags |= _FLAG_BITS[word]
    name = "$noreg" if name == "_" else name
    tie = int(tied_def) if tied_def else None
    return tuple.__new__(Reg, (name, flags, subreg, reg_class, low_level_type, tie))


def _parse_memory_operands(text: str) -> tuple[MemOperand, ...]:
    several = ")," in text or ") ," in text
    pieces = split_list(text) if several else [text]
    return tuple(_parse_memory_operand(piece.strip()) for piece in pieces)


def _parse_memory_operand(text: str) -> MemOperand:
    match = _MEMORY.fullmatch(text)
    if match is None or not ("load" in match[1] or "store" in match[1]):
        raise SyntaxFault("expected a memory operand such as '(load (s32), addrspace 1)'", text)
    words, low_level_type, size, base, sign, offset, attributes = match.groups("")
    return MemOperand(
        tuple(words.split()),
        f"s{8 * int(size)}" if size else low_level_type,
        base,
        int(sign + offset) if offset else 0,
        _parse_memory_attributes(attributes),
    )


@lru_cache(maxsize=1 << 10)
def _parse_memory_attributes(text: str) -> tuple[str, ...]:
    attributes = tuple(" ".join(piece.split()) for piece in split_list(text)) if text else ()
    for attribute in attributes:
        if not (attribute.startswith("!") or _NUMERIC_ATTRIBUTE.fullmatch(attribute)):
            raise SyntaxFault("expected 'align N', 'addrspace N' or metadata", attribute)
    return attributes


_OPERANDS = _Memo(_parse_operand)
_operands = _OPERANDS.__getitem__
_results = _Memo(_parse_results).__getitem__
_heads = _Memo(_parse_head).__getitem__
_memory_operands = _Memo(_parse_memory_operands).__getitem__
