"""Code that runs though no branch leads to it: the second entry of a kernel, and subroutines."""

from collections.abc import Iterator
from itertools import takewhile

from mirtools.check.findings import Finding, quote, refuted, undecided
from mirtools.check.listing import Listing
from mirtools.mir import MachineFunction, MachineInstr
from mirtools.target import Target

_HEADER_ALIGNMENT = ".p2align 8"
_FILLERS = ("S_NOP", "S_CODE_END", "S_ENDPGM")


def compare_preload_headers(
    pair: tuple[MachineFunction, MachineFunction], listings: tuple[Listing, Listing]
) -> Iterator[Finding]:
    """Firmware that preloads arguments skips 256 bytes, so those must lead to the same place."""
    was, now = (_preload_header(*side) for side in zip(pair, listings, strict=True))
    if not was:
        yield undecided(
            "firmware that preloads arguments enters it 256 bytes in, and no branch over a"
            f" '{_HEADER_ALIGNMENT}' says where that is"
        )
    elif was != now:
        yield refuted("the first 256 bytes differ, which firmware that preloads arguments skips")


def _preload_header(function: MachineFunction, listing: Listing) -> list[object]:
    """The code up to the alignment that makes the second entry, if it branches to just there."""
    directives = listing.among_code[function.name]
    end = next((line.number for line in directives if line.text == _HEADER_ALIGNMENT), 0)
    code = list(takewhile(lambda instr: instr.line < end, function.walk()))
    if not code or code[-1].opcode != "S_BRANCH":
        return []
    entered = next((instr for instr in function.walk() if instr.line > end), None)
    numbers = [block.number for block in function.blocks]
    following = function.blocks[numbers.index(getattr(code[-1].operands[0], "number", 0)) :]
    if next((instr for block in following for instr in block), None) is not entered:
        return []
    padding = [line.text for line in directives if line.number < end and "align" in line.text]
    return [[(instr.opcode, instr.operands) for instr in code[:-1]], padding]


def find_subroutines(function: MachineFunction, target: Target) -> Iterator[Finding]:
    """The proof follows branches alone. Far jumps must have been made branches."""
    leaving = ("Call", "IndirectBranch")
    if all(target.desc(instr).flags.isdisjoint(leaving) for instr in function.walk()):
        return
    if stray := next(_unreached(function), None):
        yield undecided(f"no branch leads to {quote(stray)}, but a call or a computed jump may")


def _unreached(function: MachineFunction) -> Iterator[MachineInstr]:
    left = {block.number: block for block in function.blocks}
    reached = [left.pop(function.blocks[0].number)]
    for block in reached:
        reached += [left.pop(edge.number) for edge in block.successors or () if edge.number in left]
    return (i for block in left.values() for i in block if not i.opcode.startswith(_FILLERS))
