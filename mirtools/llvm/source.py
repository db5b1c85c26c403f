"""An input of `opt` or `compile`: LLVM IR as text or bitcode, or MIR."""

import re
from typing import Literal, NamedTuple

from mirtools.mir import MirError, Module, Position, parse_mir
from mirtools.mir.ir import IRModule
from mirtools.mir.text import BOM, decode, encode, split_lines

Language = Literal["ir", "mir", "asm"]

# ELF, an offload bundle, and a compressed one.
BINARY_MAGIC = (b"\x7fELF", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB")

_EXTENSIONS: dict[str, Language] = {"ll": "ir", "mir": "mir"}
_EXTENSIONS |= dict.fromkeys(("s", "S", "asm", "amdgcn"), "asm")
_LISTING, _LOOKED_AT = re.compile(rb"^(?:Disassembly of section |\w{16} <.*>:)", re.MULTILINE), 4096
# After comments, a directive or an instruction, with or without a label.
_STARTS_AS_ASSEMBLY = re.compile(
    r"(?:\s|;.*+|//.*+|[\w.$]++:(?=\s))*+(?:\.[a-z]|(?:[sv]|ds|global|buffer|flat|scratch)_\w+\s)"
)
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

    def with_generic_triple(self) -> "Source":
        """IR whose triple names its CPU, as a later LLVM's does. LLVM 22 may read all the rest."""
        triple = self.ir.triple
        if generic_triple(triple) == triple:
            return self
        text = self.ir.text.replace(f'"{triple}"', f'"{generic_triple(triple)}"')
        return Source(self.path, IRModule(text), encode(text))


def generic_triple(triple: str) -> str:
    return re.sub(r"^amdgpu[\w.]*", "amdgcn", triple)


def language_of(name: str, data: bytes, given: Language | None) -> Language:
    """The given language, else that of the file's extension, else that of how the file starts."""
    if data.startswith(_BITCODE_MAGIC):
        return "ir"
    if data.startswith(BINARY_MAGIC) or _LISTING.search(data, 0, _LOOKED_AT):
        raise MirError(
            "a code object, or a listing of one, cannot be rewritten",
            Position(name),
            "give its assembly, from 'clang -S --cuda-device-only' or Triton's"
            " kernel.asm['amdgcn'], or build with 'mirtools cc'",
        )
    if language := given or _EXTENSIONS.get(name.rpartition(".")[2]):
        return language
    text = decode(data).removeprefix(BOM)
    if _STARTS_AS_ASSEMBLY.match(text):
        return "asm"
    return "ir" if _STARTS_AS_IR.match(text) else "mir"


def parse_source(name: str, data: bytes, language: Language | None, time_limit: float) -> Source:
    """Read IR or MIR."""
    if data.startswith(_BITCODE_MAGIC):
        return _as_llvm_prints_it(name, data, time_limit)
    text = decode(data)
    if language_of(name, data, language) == "mir":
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
