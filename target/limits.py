"""The limits on machine code, past which every command refuses it before any slow work."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mirtools.mir import MachineFunction, MirError, Position
from mirtools.mir.text import MAX_NESTING
from mirtools.target.description import Target
from mirtools.target.issued import IssuedCode

MAX_ASSEMBLY_BYTES = 64 << 20
MAX_ASSEMBLY_LINES = 500_000


def require_small_assembly(text: str, path: str) -> None:
    note = "split it, such as into one file for each kernel"
    if len(text) > MAX_ASSEMBLY_BYTES:
        limit = f"{MAX_ASSEMBLY_BYTES >> 20} MiB"
        raise MirError(f"the assembly is over the limit of {limit}", Position(path), note)
    if max(text.count("\n"), text.count("\r")) > MAX_ASSEMBLY_LINES:
        limit = f"{MAX_ASSEMBLY_LINES:,} lines"
        raise MirError(f"the assembly is over the limit of {limit}", Position(path), note)


def require_shallow_loops(function: MachineFunction, target: Target) -> None:
    """The analyses of loops take time that grows with the square of their depth."""
    if len(function.blocks) <= MAX_NESTING:
        return
    code = IssuedCode(function, target)
    depths: Counter[int] = Counter()
    for loop in _loops(code.successors, code.predecessors):
        depths.update(loop)
        deepest = max(loop, key=depths.__getitem__)
        if depths[deepest] > MAX_NESTING:
            message = f"the loops of @{function.name} nest deeper than the limit of {MAX_NESTING}"
            raise MirError(message, Position(function.path, function.blocks[deepest].line))


def _loops(
    successors: Sequence[list[int]], predecessors: Sequence[list[int]]
) -> Iterator[list[int]]:
    """For each block, the descendants in a depth-first search that lead back to it."""
    entered, stack = {0: 0}, [(0, iter(successors[0]))]
    while stack:
        header, rest = stack[-1]
        if (place := next((item for item in rest if item not in entered), None)) is not None:
            entered[place] = len(entered)
            stack.append((place, iter(successors[place])))
            continue
        stack.pop()
        body, seen = [header], set()
        for member in body:
            for source in predecessors[member]:
                if entered.get(source, -1) >= entered[header] and source not in seen:
                    seen.add(source)
                    body += [source] * (source != header)
        if seen:
            yield body
