"""The values of one block, a dword at a time: who writes each, who reads it, and if it lives on.

Every order that keeps the register dependences has the same values, so the search can work out the
pressure of an order from the places of each value's readers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from mirtools.analysis.cycles.footprints import Numbering
from mirtools.mir import MachineInstr, Reg, RegFlag

LIVE_IN: Final = -1


@dataclass(eq=False, slots=True)
class Value:
    dword: int
    is_vector: bool
    writer: int
    readers: list[int] = field(default_factory=list)
    is_live_out: bool = False


class BlockValues(NamedTuple):
    """`operands` has, for each instruction, the values of each register operand by its index."""

    values: list[Value]
    operands: list[dict[int, list[Value]]]


def trace_values(
    instrs: Sequence[MachineInstr], numbering: Numbering, live_out: dict[int, bool]
) -> BlockValues:
    """`live_out` has each dword that is live after the block, and whether it is a vector's."""
    current: dict[int, Value] = {}
    values: list[Value] = []

    def new_value(dword: int, is_vector: bool, writer: int) -> Value:
        value = current[dword] = Value(dword, is_vector, writer)
        values.append(value)
        return value

    def read(dword: int, is_vector: bool, reader: int) -> Value:
        value = current.get(dword) or new_value(dword, is_vector, LIVE_IN)
        if not value.readers or value.readers[-1] != reader:
            value.readers.append(reader)
        return value

    operands = []
    for index, instr in enumerate(instrs):
        accessed: dict[int, list[Value]] = {}
        written = []
        for place, operand in enumerate(instr.operands):
            if type(operand) is not Reg:
                continue
            dwords, is_vector = numbering.locate(operand.name, operand.subreg)
            if operand.flags & RegFlag.DEF:
                written.append((place, dwords, is_vector))
                if is_vector and _may_keep_old_bits(operand):
                    for dword in dwords:
                        if dword in current or operand.is_physical:
                            read(dword, is_vector, index)
            elif not operand.flags & RegFlag.UNDEF:
                accessed[place] = [read(dword, is_vector, index) for dword in dwords]
        for place, dwords, is_vector in written:
            accessed[place] = [
                value
                if (value := current.get(dword)) and value.writer == index
                else new_value(dword, is_vector, index)
                for dword in dwords
            ]
        operands.append(accessed)
    for dword, is_vector in live_out.items():
        (current.get(dword) or new_value(dword, is_vector, LIVE_IN)).is_live_out = True
    return BlockValues(values, operands)


def _may_keep_old_bits(operand: Reg) -> bool:
    """An implicit definition often only tells the verifier about the rest of a tuple."""
    return operand.is_implicit or (operand.name + operand.subreg).endswith(("lo16", "hi16"))
