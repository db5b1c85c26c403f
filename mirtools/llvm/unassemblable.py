"""Rewrite what llc 22 prints but llvm-mc cannot read. The encoding stays that of llc's objects."""

import re

_BARE_KERNEL_NAME = re.compile(r'^(\t\.amdhsa_kernel )(?![A-Za-z_.][\w.$]*$|")(.+)$', re.MULTILINE)
_MIXED_FORMATS = re.compile(r"^\tv_(?:mfma|wmma)\w*_f8f6f4 .*", re.MULTILINE)
_TUPLE = re.compile(r"([av])\[(\d+):(\d+)\]")
# The bits of an element of each format, as MFMAs and WMMAs name them.
_BITS = {"2": 6, "3": 6, "4": 4, "FP6": 6, "BF6": 6, "FP4": 4}
_FORMATS = [
    re.compile(rf"\b(?:{mfma}:|matrix_{wmma}_fmt:MATRIX_FMT_)(\w+)")
    for mfma, wmma in (("cbsz", "a"), ("blgp", "b"))
]


def for_assembler(assembly: str) -> str:
    assembly = _BARE_KERNEL_NAME.sub(_quote_name, assembly)
    return _MIXED_FORMATS.sub(_narrow_matrices, assembly)


def _quote_name(match: re.Match[str]) -> str:
    name = match[2].replace("\\", "\\\\").replace('"', '\\"')
    return f'{match[1]}"{name}"'


def _narrow_matrices(match: re.Match[str]) -> str:
    """IR may give a matrix of narrow elements more registers than the instruction reads."""
    operands = match[0].split(", ")
    dwords_per_bit = 2 if "v_wmma" in operands[0] else 1
    for place, pattern in enumerate(_FORMATS, 1):
        stated = pattern.search(match[0])
        size = _BITS.get(stated[1] if stated else "", 8) * dwords_per_bit
        for whole in _TUPLE.finditer(operands[place]):
            first, last = int(whole[2]), int(whole[3])
            narrow = f"{whole[1]}[{first}:{min(last, first + size - 1)}]"
            operands[place] = operands[place].replace(whole[0], narrow)
    return ", ".join(operands)
