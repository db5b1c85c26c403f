"""The code that ran in a trace, as functions that the model can take.

Instructions that never ran are left out, so that the model walks the path that was measured.
"""

import re
from collections.abc import Iterator

from mirtools.mir import MirError, Position
from mirtools.report.traces.files import Row, Trace
from mirtools.target import CPUS
from mirtools.target.assembly import Code, Location, parse_assembly
from mirtools.target.limits import MAX_ASSEMBLY_LINES

_BRANCH = re.compile(r"(s_c?branch\w*)\s+(-?\d{1,6})\b")
_SOURCE = re.compile(r"(.+?):(\d{1,9})(?::(\d{1,9}))?")


def traced_code(trace: Trace, cpu: str | None) -> tuple[Code, list[str]]:
    """A trace names no CPU. Also returns the others whose instructions fit it as well."""
    text = _assembly(trace)
    readings, errors = [], []
    for name in [cpu] if cpu else CPUS:
        try:
            readings.append(parse_assembly(text, trace.path, name))
        except MirError as error:
            errors.append(error)
    if not readings:
        raise errors[-1]
    fewest = min(map(_unknown_count, readings))
    code, *rivals = (reading for reading in readings if _unknown_count(reading) == fewest)
    rows = {row.line: row for row in trace.rows}
    for function in code.module.functions:
        for instr in function.walk():
            row = rows[instr.line]
            assert instr.source
            instr.source = instr.source._replace(text=row.text, code=row.text)
            if place := _SOURCE.fullmatch(row.source):
                code.locations[row.line] = Location(place[1], int(place[2]), int(place[3] or 0))
    return code, [rival.target.cpu for rival in rivals]


def _unknown_count(code: Code) -> int:
    functions = code.module.functions
    return sum(code.target.desc(instr).is_unknown for item in functions for instr in item.walk())


def _assembly(trace: Trace) -> str:
    """Each instruction stands on the line of its row."""
    lines: dict[int, str] = {}
    names: dict[str, None] = {}
    for name, rows in _kernels(trace.rows):
        if ran := [row for row in rows if row.hits]:
            name = re.sub(r'["\s]', "_", name)
            name += f".{ran[0].line}" * (name in names)
            names[name] = None
            lines |= _with_labels(rows)
            lines[ran[0].line] = f'"{name}": {lines[ran[0].line]}'
    if not lines:
        raise MirError("no instruction ran in this trace", Position(trace.path))
    if not 0 < min(lines) <= max(lines) <= MAX_ASSEMBLY_LINES:
        message = f"the rows must be numbered from 1 to the limit of {MAX_ASSEMBLY_LINES:,}"
        raise MirError(message, Position(trace.path))
    body = [lines.get(number, "") for number in range(1, max(lines) + 1)]
    return "\n".join([*body, *(f'.type "{name}",@function' for name in names)]) + "\n"


def _kernels(rows: list[Row]) -> Iterator[tuple[str, list[Row]]]:
    name, own = "kernel", list[Row]()
    for row in rows:
        if row.text.startswith(";"):
            yield name, own
            name, own = row.text[1:].strip() or "kernel", []
        else:
            own.append(row)
    yield name, own


def _with_labels(rows: list[Row]) -> dict[int, str]:
    ran = {(row.code_object, row.address): row for row in rows if row.hits}
    lines, destinations = {}, set()
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        if not row.hits:
            continue
        lines[row.line] = " ".join(row.text.split())
        if branch := _BRANCH.match(row.text):
            # The number counts words from the next instruction, as 16 bits with a sign.
            words = (int(branch[2]) & 0xFFFF ^ 0x8000) - 0x8000
            destination = ran.get((row.code_object, row.address + 4 + 4 * words))
            if destination is None:
                lines[row.line] = "s_nop 0"  # never taken, so it costs an issue slot
                continue
            mnemonic = branch[1] if following and following.hits else "s_branch"
            lines[row.line] = f"{mnemonic} .L{destination.line}"
            destinations.add(destination.line)
    return {line: f".L{line}: " * (line in destinations) + text for line, text in lines.items()}
