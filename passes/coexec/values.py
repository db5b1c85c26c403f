"""The values of a block before allocation: who writes each, who reads it, and if it lives on."""

from collections.abc import Sequence

from mirtools.analysis.lanes import LaneSet
from mirtools.mir import MachineInstr, Reg, RegFlag
from mirtools.passes.registers.accesses import Locator
from mirtools.passes.registers.operands import BANKS, SGPR
from mirtools.passes.registers.reordering import LIVE_IN, Value

__all__ = ["LIVE_IN", "Value", "trace_values"]


def trace_values(instrs: Sequence[MachineInstr], locator: Locator, live: LaneSet) -> list[Value]:
    """A dword at a time. `live` is what is live after the block."""
    current: dict[int, tuple[bool, int, list[int]]] = {}  # is it a vector's; writer; readers
    ended = []
    for index, instr in enumerate(instrs):
        written = []
        for operand in instr.operands:
            if type(operand) is not Reg or not (span := locator.span(operand)):
                continue
            dwords, is_vector = range(span.first, span.stop), span.bank != SGPR
            if operand.is_def:
                written += [(dword, is_vector) for dword in dwords]
            for dword in dwords:
                if _reads(operand, is_vector, dword in current):
                    readers = current.setdefault(dword, (is_vector, LIVE_IN, []))[2]
                    readers += [] if index in readers[-1:] else [index]
        for dword, is_vector in dict.fromkeys(written):
            ended += [(dword, current[dword], False)] if dword in current else []
            current[dword] = is_vector, index, []
    leaving = _dwords_of(live, locator)
    for dword, is_vector in leaving.items():
        current.setdefault(dword, (is_vector, LIVE_IN, []))
    ended += ((dword, life, dword in leaving) for dword, life in current.items())
    return [
        Value(dword, 0, 1, is_vector, writer, tuple(readers), is_live_out)
        for dword, (is_vector, writer, readers), is_live_out in ended
    ]


def _reads(operand: Reg, is_vector: bool, is_defined: bool) -> bool:
    """An implicit definition often only tells the verifier about the rest of a tuple."""
    if operand.is_use:
        return not operand.flags & RegFlag.UNDEF
    is_partial = operand.is_implicit or (operand.name + operand.subreg).endswith(("lo16", "hi16"))
    return is_vector and is_partial and (is_defined or operand.is_physical)


def _dwords_of(live: LaneSet, locator: Locator) -> dict[int, bool]:
    dwords = {}
    for key, mask in live.items():
        span = locator.span(Reg(f"${key}0" if key in BANKS else key))
        for dword in range((mask.bit_length() + 1) // 2) if span else ():
            if span and mask >> 2 * dword & 3:
                dwords[span.first + dword] = span.bank != SGPR
    return dwords
