"""Compare what surrounds the instructions: the frame, the register classes and the edges."""

from collections.abc import Iterator

from mirtools.check.findings import Finding, refuted, undecided
from mirtools.check.program import Block, Program
from mirtools.mir import MachineFunction

# What operands refer to, and the state that the function starts in.
_TABLES = ("stack", "fixedStack", "constants", "jumpTable")
_SETTINGS = (
    "mode",
    "argumentInfo",
    "ldsSize",
    "isEntryFunction",
    "stackPtrOffsetReg",
    "frameOffsetReg",
    "scratchRSrcReg",
    "wwmReservedRegs",
)
_INFO = "machineFunctionInfo"


def compare_frames(before: MachineFunction, after: MachineFunction) -> Iterator[Finding]:
    def is_edited(key: str) -> bool:
        old, new = (function.header.entries.get(key) for function in (before, after))
        return (old and old.text) != (new and new.text)

    for key in filter(is_edited, _TABLES):
        if (before.header.get(key) or None) != (after.header.get(key) or None):
            yield undecided(f"the function's '{key}' has changed")
    if is_edited(_INFO):
        old, new = before.header.mapping(_INFO), after.header.mapping(_INFO)
        for key in _SETTINGS:
            if key in old and old[key] != new.get(key):
                yield undecided(f"'{key}' has changed in the function's {_INFO}")


def has_same_classes(before: MachineFunction, after: MachineFunction) -> bool:
    """Whether each virtual register that both functions have is of the same class in both."""
    old, new = before.virtual_registers, after.virtual_registers
    return old == new or all(
        old[name].reg_class == new[name].reg_class for name in old.keys() & new.keys()
    )


def compare_edges(before: Program, after: Program) -> Finding | None:
    """The branches of each block must lead to the same places, in the same order."""
    for old, new in zip(before.blocks, after.blocks, strict=True):
        if old.targets == new.targets:
            continue
        was, now = _describe(old, before), _describe(new, after)
        reason = f"bb.{new.source.number} now leads to {now}, and led to {was}"
        # Reordered blocks and inverted branches may well be right, but we cannot follow them.
        is_inverted = sorted(old.targets) == sorted(new.targets) and _exits(old) != _exits(new)
        layouts = [[block.source.number for block in side.blocks] for side in (before, after)]
        if is_inverted or layouts[0] != layouts[1] or _listed(old) != _listed(new):
            return undecided(f"the control flow has changed: {reason}")
        return refuted(reason)
    return None


def _describe(block: Block, program: Program) -> str:
    names = [f"bb.{program.blocks[target].source.number}" for target in block.targets]
    return " or ".join(names) or "no block"


def _exits(block: Block) -> list[str]:
    return [part.instrs[-1].opcode for part in block.stretches[:-1] if part.instrs]


def _listed(block: Block) -> set[int]:
    return {successor.number for successor in block.source.successors or ()}
