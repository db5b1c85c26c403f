"""Turn MIR or assembly into directives that both LLVM's FileCheck and PyPI's filecheck accept."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mirtools.mir import MirError, parse_mir

_VIRTUAL = re.compile(r"%\d+\b")
_DEFINITION = re.compile(r"([^=\"]*) = (?:[a-z][\w-]* )*([A-Z]\w*)")
# What FileCheck would take for its own syntax, alone or before a capture.
_RESERVED = r"\{(?=\{)|\[(?=\[|%\d)"
_ASSEMBLY_FUNCTION = re.compile(r"^(\S+):[ \t]*; @(.+)\n((?:.*\n)*?)\.Lfunc_end\d+:", re.MULTILINE)


class Directive(NamedTuple):
    """`suffix` follows the prefix: '', '-LABEL', '-NEXT' or '-EMPTY'."""

    suffix: str
    pattern: str


def directives_by_function(output: str) -> dict[str, list[Directive]]:
    """The checks for each function that a tool printed; none if it is not MIR or assembly."""
    try:
        functions = parse_mir(output).functions
    except MirError:
        return {
            name.strip('"'): _directives("{{^}}" + _literal(label) + ":", body.splitlines(), {})
            for label, name, body in _ASSEMBLY_FUNCTION.findall(output)
        }
    found = {}
    for function in functions:
        assert function.original is not None
        lines, keys = function.original.lines, function.original.keys
        if span := keys.get("body"):
            body = [lines[index].rstrip("\r\n") for index in span[1:]]
            label = " ".join(lines[keys["name"].start].split())
            # A label must not also match a longer name.
            anchored = _literal(label) + "{{$}}"
            found[function.name] = _directives(anchored, body, _capture_names(body))
    return found


def _directives(label: str, body: list[str], names: dict[str, str]) -> list[Directive]:
    filled = [index for index, line in enumerate(body) if line.strip()] or [0]
    directives = [Directive("-LABEL", label)]
    for pattern in _patterns(body[filled[0] : filled[-1] + 1], names):
        suffix = "" if len(directives) == 1 else "-NEXT" if pattern else "-EMPTY"
        directives.append(Directive(suffix, pattern))
    return directives


def _patterns(body: list[str], names: dict[str, str]) -> Iterator[str]:
    captured = set()

    def capture(match: re.Match[str]) -> str:
        register = match[0]
        if register not in names:
            return register
        is_new = register not in captured
        captured.add(register)
        return f"[[{names[register]}:%[0-9]+]]" if is_new else f"[[{names[register]}]]"

    for line in body:
        if not line.strip():
            yield line and "{{ $}}"
            continue
        is_label = line.lstrip().startswith("bb.") or not line[0].isspace()
        indent = "" if is_label else "  "
        yield indent + _VIRTUAL.sub(capture, _literal(" ".join(line.split())))


def _literal(text: str) -> str:
    return re.sub(_RESERVED, lambda match: "{{\\" + match[0] + "}}", text)


def _capture_names(body: list[str]) -> dict[str, str]:
    """Name each virtual register after the opcode that first defines it: COPY, COPY1, ..."""
    names: dict[str, str] = {}
    counts: dict[str, int] = {}
    for line in body:
        if match := _DEFINITION.match(line):
            stem = "DEF" if match[2] == "IMPLICIT_DEF" else match[2]
            stem += "_" * stem[-1].isdigit()
            for register in _VIRTUAL.findall(match[1]):
                if register not in names:
                    count = counts[stem] = counts.get(stem, -1) + 1
                    names[register] = f"{stem}{count or ''}"
    return names
