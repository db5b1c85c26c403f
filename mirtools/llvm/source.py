"""An input of `opt` or `compile`: LLVM IR as text or bitcode, or MIR."""

import re
from typing import NamedTuple

from mirtools.mir import MirError, Module, Position, parse_mir
from mirtools.mir.ir import IRModule
from mirtools.mir.text import BOM, decode, encode, split_lines

_BITCODE_MAGIC = b"BC\xc0\xde"
# The first word of an IR file, after comments. MIR starts with a YAML comment, marker or key.
_STARTS_AS_IR = re.compile(r"\s*(?:;|[@%!$]|(?:source_filename|target|define|declare|module)\b)")
# `IRModule` reads the layout that LLVM prints. Asking LLVM takes a process, so it is left for a
# definition, attribute group or triple that is wrapped, shares its line, or has a comment.
_TYPED_FREELY = re.compile(
    r"^(?!define [^;\n]*\{$|attributes #\d+ = \{[^;\\\n]*\}$|target triple = \"[-\w.]*\"$)"
    r"[^;\"\n]*(?<![-\w$.%@!])(?:define|attributes|triple)(?![-\w$.:])",
    re.MULTILINE,
)
_UNNAMED_FUNCTION = re.compile(r"^[ \t]*define [^@\n]*@(\d+)\(", re.MULTILINE)
_STRING_COMMENT_OR_NUMBERED = re.compile(r'"[^"]*"|;.*|@(\d+)')


class Source(NamedTuple):
    """`mir` is the module if the input is MIR; otherwise `data` is IR for LLVM."""

    path: str
    ir: IRModule
    data: bytes = b""
    mir: Module | None = None

    @classmethod
    def of(cls, module: Module) -> "Source":
        return cls(module.path, module.ir, mir=module)


def parse_source(name: str, data: bytes, language: str | None, time_limit: float) -> Source:
    """`language` (ir or mir) overrides the file's extension, which overrides how it starts."""
    if data.startswith(_BITCODE_MAGIC):
        return _as_llvm_prints_it(name, data, time_limit)
    text = decode(data)
    by_extension = {"ll": "ir", "mir": "mir"}.get(name.rpartition(".")[2])
    by_look = "ir" if _STARTS_AS_IR.match(text.removeprefix(BOM)) else "mir"
    if (language or by_extension or by_look) == "mir":
        return Source.of(parse_mir(text, name))
    lines = split_lines(text.removeprefix(BOM), name)
    text = "".join([line.rstrip("\r\n") + "\n" for line in lines])
    if not text.strip():
        raise MirError("the file is empty", Position(name))
    if _TYPED_FREELY.search(text):
        return _as_llvm_prints_it(name, encode(text), time_limit)
    return _with_named_functions(Source(name, IRModule(text), encode(text)))


def _as_llvm_prints_it(name: str, data: bytes, time_limit: float) -> Source:
    from mirtools.llvm.embedded import reprint_ir

    return _with_named_functions(Source(name, IRModule(reprint_ir(data, name, time_limit)), data))


def _with_named_functions(source: Source) -> Source:
    """llc dumps a function such as `@0` with no name, and then cannot find it."""
    unnamed = _UNNAMED_FUNCTION.findall(source.ir.text)
    if not unnamed:
        return source
    text = _STRING_COMMENT_OR_NUMBERED.sub(
        lambda found: f"@__unnamed.{found[1]}" if found[1] in unnamed else found[0], source.ir.text
    )
    return Source(source.path, IRModule(text), encode(text))
