"""Gather a file's labels and instructions into functions, and note the text of each."""

import re
from bisect import bisect_left
from pathlib import PurePath

from mirtools.mir import MachineFunction, MachineInstr
from mirtools.target.assembly.blocks import Label, branch_label
from mirtools.target.assembly.code import Aside, BlockText
from mirtools.target.description import Target

_ALIGNMENT = re.compile(r"\.(p2|b)?align[lw]?\s+(\d{1,4})\b")

Item = Label | MachineInstr


def gather_functions(
    items: list[Item], declared: set[str], path: str, target: Target
) -> list[tuple[Label, list[Item]]]:
    """Code before any function is named after its first label, or else after the file."""
    starts = declared or _undeclared_functions(items, target)
    file_name = PurePath(path).stem
    if file_name in declared:
        file_name = f"<{file_name}>"
    functions: list[tuple[Label, list[Item]]] = []
    for item in items:
        if isinstance(item, Label) and item.name in starts:
            functions.append((item, []))
        elif not functions:
            is_named = isinstance(item, Label) and item.name[:1].isalpha()
            name = getattr(item, "name", "") if is_named else file_name
            functions.append((Label(name, item.line), []))
        functions[-1][1].append(item)
    for label, own in functions:
        _drop_trailing_data(own, label.name in declared, target)
    return [
        (label, own)
        for label, own in functions
        if any(isinstance(item, MachineInstr) for item in own)
    ]


def _is_data(item: Item) -> bool:
    return isinstance(item, MachineInstr) and item.opcode[0] == "."


def _drop_trailing_data(items: list[Item], is_declared: bool, target: Target) -> None:
    """Data after the last instruction are code only if control can reach them."""
    code = [place for place, item in enumerate(items) if type(item) is not Label]
    known = [place for place in code if not _is_data(items[place])]
    if len(known) == len(code):
        return
    instrs = [item for item in items if isinstance(item, MachineInstr)]
    branched_to = {branch_label(instr, target) for instr in instrs}
    start, is_reached = (known[-1], False) if known else (0, is_declared)
    kept = items[:start]
    for item in items[start:]:
        if isinstance(item, Label):
            is_reached |= item.name in branched_to
        elif not _is_data(item):
            is_reached = "Barrier" not in target.desc(item).flags and item.opcode != "S_CODE_END"
        elif not is_reached:
            continue
        kept.append(item)
    items[:] = kept


def _undeclared_functions(items: list[Item], target: Target) -> set[str]:
    """With no `.type`, a function starts at a label that nothing runs into or branches to."""
    starts, branched_to = set(), set()
    is_reached = False
    for item in items:
        if isinstance(item, Label):
            if not is_reached and (item.name[:1].isalpha() or item.name.startswith("_")):
                starts.add(item.name)
                is_reached = True
        elif not _is_data(item):
            branched_to.add(branch_label(item, target))
            flags = target.desc(item).flags
            is_reached = "Return" not in flags and "IndirectBranch" not in flags
    return starts - branched_to


def asides_within(asides: list[Aside], lines: range) -> list[Aside]:
    first, stop = (bisect_left(asides, (line,)) for line in (lines.start, lines.stop))
    return asides[first:stop]


def block_texts(
    function: MachineFunction, labels: dict[int, str], asides: list[Aside], lines: range
) -> list[BlockText]:
    """Share out the asides. Those after a block's last instruction head and align the next."""
    texts = []
    start = lines.start
    limits = [block.line for block in function.blocks[1:]] + [lines.stop]
    for block, limit in zip(function.blocks, limits, strict=True):
        code = block.instructions
        middle, stop = (code[0].line + 1, code[-1].line + 1) if code else (limit, limit)
        heading, inner = (
            asides_within(asides, range(*at)) for at in ((start, middle), (middle, stop))
        )
        block.attributes = _alignment(heading)
        texts.append(BlockText(block.number, labels.get(block.number, ""), heading, inner))
        start = stop
    return texts


def _alignment(heading: list[Aside]) -> tuple[str, ...]:
    """As MIR states it, in bytes."""
    directives = (_ALIGNMENT.match(aside.code) for aside in heading if aside.kind == "directive")
    sizes = [1 << min(int(d[2]), 16) if d[1] == "p2" else int(d[2]) for d in directives if d]
    return (f"align {max(sizes)}",) if sizes else ()
