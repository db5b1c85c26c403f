"""Tell the forms of final code apart, and read each."""

import re
from collections import defaultdict

from mirtools.llvm.process import CompileError
from mirtools.llvm.reading.expansion import expanded_code, holds_data_words, needs_assembler
from mirtools.llvm.reading.listing import assembly_of_listing, is_listing
from mirtools.llvm.source import BINARY_MAGIC
from mirtools.mir import MirError, Position
from mirtools.mir.text import StrPath, decode, display_name, read_bytes
from mirtools.target import CPUS
from mirtools.target.assembly import Code, parse_assembly, parse_code
from mirtools.target.limits import require_small_assembly

_IS_MIR = re.compile(r"[\r\n] {0,8}body:\s+\|")


def load_code(path: StrPath, cpu: str | None = None) -> Code:
    """The code in a file. `cpu` chooses among those of a bundle. Raises MirError."""
    return code_of(read_bytes(path), display_name(path), cpu)


def code_of(data: bytes, name: str, cpu: str | None = None) -> Code:
    """The same for a file's contents."""
    code, *others = _codes_of(data, name, cpu)
    if others:
        cpus = [item.target.cpu for item in (code, *others)]
        message = f"the file holds code for {' and '.join(cpus)}"
        raise MirError(message, Position(code.module.path), f"choose one, as in -mcpu={cpus[0]}")
    return code


def load_codes(path: StrPath, cpu: str | None = None) -> list[Code]:
    """The code in a file, for `cpu` or else for each supported CPU that it has code for."""
    return _codes_of(read_bytes(path), display_name(path), cpu)


def _codes_of(data: bytes, name: str, cpu: str | None) -> list[Code]:
    if data.startswith(BINARY_MAGIC):
        return _binary_codes(data, name, cpu)
    return [_text_code(decode(data), name, cpu)]


def _text_code(text: str, path: str, cpu: str | None) -> Code:
    if _IS_MIR.search(text):
        return parse_code(text, path, cpu)
    require_small_assembly(text, path)
    if is_listing(text):
        return parse_assembly(assembly_of_listing(text, path), path, cpu)
    if needs_assembler(text):
        try:
            return expanded_code(text, path, cpu)
        except CompileError as no_assembler:
            try:
                return parse_code(text, path, cpu)
            except MirError as error:
                error.note = f"llvm-mc could expand this file, but: {no_assembler.message}"
                raise
    code = parse_code(text, path, cpu)
    if holds_data_words(code):
        try:
            return expanded_code(text, path, cpu)
        except MirError:
            pass  # the words stay unknown instructions, which every command reports
    return code


def _binary_codes(data: bytes, path: str, cpu: str | None) -> list[Code]:
    from mirtools.llvm.reading.bundles import code_objects
    from mirtools.llvm.reading.code_object import CodeObject, assembly_of

    by_cpu = defaultdict(list)
    for image in code_objects(data, path):
        item = CodeObject.read(image, path)
        by_cpu[item.cpu].append(item)
    wanted = [name for name in CPUS if name in by_cpu and cpu in (None, name)]
    if not wanted:
        held = ", ".join(sorted(by_cpu)) or "no AMD GPU"
        note = f"drop -mcpu={cpu}" if cpu else f"mirtools supports {', '.join(CPUS)}"
        raise MirError(f"the file holds code for {held}", Position(path), note)
    return [parse_assembly(assembly_of(by_cpu[name], path), path, name) for name in wanted]
