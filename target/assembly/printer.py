"""Print assembly that was read, with the edits that were made to its functions.

A function that is unchanged keeps every byte. In any other, an instruction keeps its text, its
comments and its `.loc` wherever it moves. A label or directive stays behind as many of the
block's instructions as it followed, so it keeps its place unless they were reordered.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.mir.errors import SyntaxFault
from mirtools.target.assembly.code import INLINE_ASM, Aside, BlockText, Code, Statement
from mirtools.target.assembly.comments import indented
from mirtools.target.assembly.descriptor import restated_lines
from mirtools.target.assembly.groups import SWITCH
from mirtools.target.assembly.locations import LineTable
from mirtools.target.assembly.sizes import require_reachable_branches
from mirtools.target.assembly.spelling import spell_instruction, spelling_of

_GROUP_COMMENT = re.compile(r" ?/\*v[^*]*\*/")
# These name registers or places that a rewrite outdates.
_OUTDATED = ("implicit-def:", "kill:", "DEBUG_VALUE:", "meta instruction")
# These say where something happens; other comments describe the instruction after them.
_POSITIONAL = ("sched_", "iglp_opt", "wave barrier", "asyncmark", "wait_asyncmark")


def format_assembly(code: Code, functions: Sequence[MachineFunction]) -> str:
    """The text of `code` with `functions` in the place of those that have their names."""
    lines = ["", *code.lines]
    newline = code.lines[0][len(code.lines[0].rstrip("\r\n")) :] or "\n" if code.lines else "\n"
    originals = {function.name: function for function in code.module.functions}
    dialect = _Dialect(code)
    for function in functions:
        if _outline(function) == _outline(originals[function.name]):
            continue
        require_reachable_branches(function, code.target)
        restated = restated_lines(code, originals[function.name], function)
        for number, text in restated.items():
            lines[number] = text + newline
        span = code.bodies[function.name].lines
        lines[span.start : span.stop] = [""] * len(span)
        printer = _FunctionPrinter(code, dialect, function, restated)
        lines[span.start] = "".join(text + newline for text in printer.lines())
    return "".join(lines)


def _outline(function: MachineFunction) -> list[object]:
    return [
        (block.number, [(instr.opcode, instr.operands) for instr in block.walk()])
        for block in function.blocks
    ]


class _Dialect:
    """What the printing of one function must know of the others."""

    def __init__(self, code: Code) -> None:
        bodies = code.bodies.values()
        self.places = {name: place for place, name in enumerate(code.bodies)}
        self.labels = {aside.code for body in bodies for aside in body.asides}
        # A file that leaves its groups to the switches is read that way throughout.
        self.states_groups = code.states_groups or not any(
            statement.opcode == SWITCH for body in bodies for statement in body.statements.values()
        )


class _FunctionPrinter:
    def __init__(
        self, code: Code, dialect: _Dialect, function: MachineFunction, restated: dict[int, str]
    ) -> None:
        self.dialect, self.function, self.target = dialect, function, code.target
        self.body = code.bodies[function.name]

        def current(asides: list[Aside]) -> list[Aside]:
            return [aside._replace(text=restated.get(aside.line, aside.text)) for aside in asides]

        self.texts = {
            text.number: text._replace(heading=current(text.heading), inner=current(text.inner))
            for text in self.body.blocks
        }
        self.line_table = LineTable(self.body.asides)
        self.fresh_labels = self._fresh_labels()
        self.labels = {text.number: text.label for text in self.body.blocks} | self.fresh_labels

    def _fresh_labels(self) -> dict[int, str]:
        """For each block that is branched to and has no label that would do."""
        wanted = {
            operand.number
            for instr in self.function.walk()
            for operand in instr.operands
            if type(operand) is BlockRef
        } - {text.number for text in self.body.blocks if text.label}
        place, taken = self.dialect.places[self.function.name], self.dialect.labels
        labels = {}
        for number in sorted(wanted):
            label = f".LBB{place}_{number}"
            while label in taken:
                label += "_"
            labels[number] = label
        return labels

    def lines(self) -> Iterator[str]:
        entry = self.texts[self.body.blocks[0].number]
        opening = self._opening(entry)
        yield from (aside.text for aside in entry.heading[:opening])
        yield from self.line_table.opening(entry.heading[:opening])
        self.texts[entry.number] = entry._replace(heading=entry.heading[opening:])
        present = {block.number for block in self.function.blocks}
        orphans = self._orphans(present)
        for block in self.function.blocks:
            yield from orphans.pop(block.number, ())
            yield from self._block(block)
        yield from orphans.get(None, ())
        yield from self.line_table.closing()

    def _opening(self, entry: BlockText) -> int:
        """How many asides start the function rather than its first block."""
        for place, aside in enumerate(entry.heading):
            name = aside.code if aside.kind == "label" else self.function.name
            if name != self.function.name and (name == entry.label or name[:1] in "%0123456789"):
                return place
        return len(entry.heading)

    def _orphans(self, present: set[int]) -> dict[int | None, list[str]]:
        """The labels and directives of deleted blocks, by the next block that is left."""
        orphans: dict[int | None, list[str]] = {}
        pending: list[str] = []
        for text in self.texts.values():
            if text.number in present:
                orphans[text.number], pending = pending, []
            else:
                asides = text.heading + text.inner
                pending += [a.text for a in asides if _is_kept(a) and a.text.lstrip()[:1] != ";"]
        return orphans | {None: pending}

    def _block(self, block: MachineBasicBlock) -> Iterator[str]:
        text = self.texts.get(block.number) or BlockText(block.number, "", [], [])
        if block.number not in self.texts and block.number not in self.fresh_labels:
            yield f"; %bb.{block.number}:"
        fresh = [f"{self.labels[block.number]}:"] if block.number in self.fresh_labels else []
        for aside in filter(_is_kept, text.heading):
            if fresh and aside.code.startswith("%bb."):
                yield fresh.pop()
            else:
                yield aside.text
        yield from fresh
        instrs = [instr for instr in block.walk() if self._is_printed(instr)]
        after_count, before_line = _place_asides(text.inner, instrs)
        yield from after_count.pop(0, ())
        count, in_inline_asm = 0, False
        for instr in instrs:
            if (INLINE_ASM in instr.flags) != in_inline_asm:
                in_inline_asm = not in_inline_asm
                yield "\t;;#ASMSTART" if in_inline_asm else "\t;;#ASMEND"
            yield from before_line.pop(instr.line, ())
            yield from self.line_table.before(instr)
            yield self._instruction(instr)
            if instr.line:
                count += 1
                yield from after_count.pop(count, ())
        if in_inline_asm:
            yield "\t;;#ASMEND"

    def _is_printed(self, instr: MachineInstr) -> bool:
        return "Meta" not in self.target.desc(instr).flags and instr.opcode != "BUNDLE"

    def _instruction(self, instr: MachineInstr) -> str:
        statement = self.body.statements.get(instr.line)
        is_same = statement and (statement.opcode, statement.operands) == instr.content[:2]
        if (
            statement
            and is_same
            and statement.text
            and "Branch" not in self.target.desc(instr).flags
        ):
            return statement.text
        try:
            text = self._spell(instr, statement)
        except SyntaxFault as fault:
            raise self.function.error(instr, f"cannot print {instr}: {fault.message}") from None
        if not self.dialect.states_groups:
            text = _GROUP_COMMENT.sub("", text)
        comment = statement.comment if statement and "msbs:" not in statement.comment else ""
        if instr.opcode == SWITCH:
            comment = _switch_comment(getattr(instr.operands[0], "value", 0))
        return indented(text, comment)

    def _spell(self, instr: MachineInstr, statement: Statement | None) -> str:
        is_known = not self.target.desc(instr).is_unknown
        if statement and statement.opcode == instr.opcode and is_known:
            spelling = spelling_of(statement.code, self.target)
            if text := spelling and spelling.applied_to(instr):
                return text
        return spell_instruction(instr, self.target, self.labels)


def _is_kept(aside: Aside) -> bool:
    if aside.kind == "comment":
        return not aside.code.startswith(_OUTDATED)
    return not LineTable.owns(aside)


def _place_asides(
    asides: list[Aside], instrs: list[MachineInstr]
) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
    """Texts by how many of the input's instructions they follow, and by the line they precede."""
    lines = sorted(instr.line for instr in instrs if instr.line)
    after_count: dict[int, list[str]] = defaultdict(list)
    before_line: dict[int, list[str]] = defaultdict(list)
    for aside in filter(_is_kept, asides):
        count = bisect_left(lines, aside.line)
        if (
            aside.kind == "comment"
            and count < len(lines)
            and not aside.code.startswith(_POSITIONAL)
        ):
            before_line[lines[count]].append(aside.text)
        else:
            after_count[count].append(aside.text)
    return after_count, before_line


def _switch_comment(mode: int) -> str:
    groups = [mode >> shift & 3 for shift in (6, 0, 2, 4)]
    return "  msbs: dst={} src0={} src1={} src2={}".format(*groups)
