"""Read assembly with macros, symbolic registers or instructions written as words.

LLVM assembles it and disassembles the result. A label on each line tells which line of the
user's file an instruction came from; for a macro that is the line which calls it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from mirtools.llvm.process import DEFAULT_TIME_LIMIT, CompileError, run_tool
from mirtools.llvm.reading.listing import listed_instructions
from mirtools.llvm.toolchain import find_toolchain
from mirtools.mir import MirError, Position
from mirtools.mir.text import BOM, encode, split_lines
from mirtools.target.assembly import Code, parse_assembly

_INLINE_ASSEMBLY = re.compile(r";;#ASMSTART.*?;;#ASMEND", re.DOTALL)
# A compiler's own symbols have a dot in their names.
_NEEDS_ASSEMBLER = re.compile(
    r"^[ \t]*(?:\.(?:macro|rept|irpc?|include|if\w*)\b|\.(?:set|equ)[ \t]+\w+[ \t]*,|\w+[ \t]*=)",
    re.MULTILINE,
)
_TARGET = re.compile(r'[ \t]*\.amdgcn_target[ \t]+"[^"]*?(gfx[\w-]+)([^"]*)"')
_OPENS = re.compile(r"\.(?:macro|rept|irpc?|amdhsa_kernel|amdgpu_\w*metadata|amd_kernel_code_t)\b")
_CLOSES = re.compile(r"\.(?:endm|endmacro|endr|end_amd\w+)\b")
_CONDITION = re.compile(r"\.(?:if\w*|else|elseif|endif)\b")
_LINE_LABEL = ".Lmirtools_line_"
_ERROR = re.compile(r"^(.*):(\d+):(\d+): error: (.*)", re.MULTILINE)
_CALLER = re.compile(r"^<stdin>:(\d+):\d+", re.MULTILINE)


def needs_assembler(text: str) -> bool:
    own = _INLINE_ASSEMBLY.sub("", text.removeprefix(BOM))
    return bool(_NEEDS_ASSEMBLER.search(own))


def holds_data_words(code: Code) -> bool:
    functions = code.module.functions
    return any(instr.opcode[0] == "." for function in functions for instr in function.walk())


def expanded_code(text: str, path: str, cpu: str | None) -> Code:
    """Raises CompileError if there is no LLVM, and MirError if it refuses the text."""
    from mirtools.llvm.reading.code_object import CodeObject, assembly_of

    lines = [line.rstrip("\r\n") for line in split_lines(text.removeprefix(BOM), path)]
    stated = next(filter(None, map(_TARGET.match, lines)), None)
    target = parse_assembly(stated[0] if stated else "", path, cpu).target
    features = [f"{item[-1]}{item[:-1]}" for item in stated[2].split(":")[1:]] if stated else []
    command = [find_toolchain().tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-filetype=obj"]
    command += [f"-mcpu={target.cpu}", f"-mattr={','.join(features)}", f"-I={Path(path).parent}"]
    # Later LLVMs spell the target in a way that this one refuses.
    source = ["" if _TARGET.match(line) else line for line in lines]
    plain = CodeObject.read(_assemble(command, source, lines, path), path)
    labelled = _assemble([*command, "-save-temp-labels"], list(_labelled(source)), lines, path)
    starts = sorted(
        (address, int(name.removeprefix(_LINE_LABEL)))
        for name, address in CodeObject.read(labelled, path).symbols_of_code.items()
        if name.startswith(_LINE_LABEL)
    )
    code = parse_assembly(assembly_of([plain], path), path, target.cpu)
    origins = {
        item.line: starts[bisect_right(starts, (item.address, len(lines))) - 1][1]
        for item in listed_instructions(plain.listing(path).splitlines())
    }
    for function in code.module.functions:
        for instr in function.walk():
            if instr.source and (line := origins.get(instr.line)):
                instr.source = instr.source._replace(line=line, text=lines[line - 1])
        for block in function.blocks:
            block.line = next((instr.line for instr in block), 0)
        function.line = function.blocks[0].line
    return code


def _labelled(lines: list[str]) -> Iterator[str]:
    """A label within a macro or a repetition would be defined many times."""
    depth = 0
    for number, line in enumerate(lines, 1):
        statement = line.lstrip()
        is_plain = statement[:1] not in "#" and not _CONDITION.match(statement)
        yield f"{_LINE_LABEL}{number}: {line}" if is_plain and not depth else line
        depth += bool(_OPENS.match(statement)) - bool(_CLOSES.match(statement))


def _assemble(command: list[str], source: list[str], lines: list[str], path: str) -> bytes:
    outcome = run_tool([*command, "-o", "-"], encode("\n".join(source) + "\n"), DEFAULT_TIME_LIMIT)
    if not outcome.failure:
        return outcome.output
    error = _ERROR.search(outcome.messages)
    if error is None:
        raise CompileError(f"llvm-mc {outcome.failure}", Position(path))
    if error[1] == "<stdin>":
        line, column = int(error[2]), int(error[3])
    else:
        caller = _CALLER.search(outcome.messages)
        line, column = int(caller[1]) if caller else 0, 1
    raise MirError(error[4], Position(path, line, column, "".join(lines[line - 1 : line])))
