"""The header that loads a kernel's arguments where the firmware does not preload them.

Firmware that does enters 256 bytes further on, where llc's header leads with a branch.
"""

from mirtools.mir import MachineFunction
from mirtools.target.assembly import Code


def header_length(function: MachineFunction, code: Code) -> int:
    """The number of its blocks, if the function starts with a header as llc writes it."""
    texts = code.bodies[function.name].blocks
    first = function.blocks[0]
    if not first.instructions or first.instructions[-1].opcode != "S_BRANCH":
        return 0
    numbers = [block.number for block in function.blocks]
    length = numbers.index(first.successors[0].number) if first.successors else 0
    asides = [aside for text in texts[1 : length + 1] for aside in text.heading]
    is_aligned = any(aside.code.split()[:2] == [".p2align", "8"] for aside in asides)
    is_skipped = not any(block.instructions for block in function.blocks[1:length])
    return length if is_aligned and is_skipped else 0


def has_hidden_entry(function: MachineFunction, code: Code) -> bool:
    """Whether firmware enters at a place that only counting bytes would find."""
    preloads = code.descriptors.get(function.name, {}).get("user_sgpr_kernarg_preload_length")
    is_skipped = code.target.hardware.skips_preload_header
    return bool(preloads and is_skipped and not header_length(function, code))
