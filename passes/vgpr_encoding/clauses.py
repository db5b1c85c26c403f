"""Keep each `s_clause` covering the same instructions as switches come and go."""

from typing import NamedTuple

from mirtools.mir import Imm, MachineBasicBlock, MachineInstr
from mirtools.passes.vgpr_encoding.demands import Role, role_of
from mirtools.target import Target
from mirtools.target.msb import SWITCH

# Bits 5:0 of the immediate are the length less one, at most 62; bits 11:8 are the break span.
_LENGTH_BITS = 63
_BREAK_BITS = 15 << 8
_LONGEST = 63


class Clause(NamedTuple):
    """An `s_clause` and the instructions that it covers, switches aside."""

    marker: MachineInstr
    immediate: int
    members: list[MachineInstr]

    @property
    def has_breaks(self) -> bool:
        return self.immediate & _BREAK_BITS != 0

    def cover(self, switched: set[MachineInstr], block: MachineBasicBlock) -> None:
        """Set the length, given the instructions that now have a switch before them."""
        if self.has_breaks and not switched.isdisjoint(self.members):
            # A switch could start a group, which hardware forbids.
            block.remove(self.marker)
            return
        length = 0
        for member in self.members:
            longer = length + 1 + (member in switched)
            if longer > _LONGEST:
                break
            length = longer
        if length:
            self.marker.set_operand(0, Imm(self.immediate & ~_LENGTH_BITS | length - 1))


def find_clauses(block: MachineBasicBlock, target: Target) -> list[Clause]:
    instrs = list(block.walk())
    clauses = []
    for place, marker in enumerate(instrs):
        if marker.opcode != "S_CLAUSE":
            continue
        immediate = target.desc(marker).imm(marker, "simm16") or 0
        remaining = (immediate & _LENGTH_BITS) + 1
        members = []
        for instr in instrs[place + 1 :]:
            if not remaining:
                break
            if role_of(target.desc(instr)) is not Role.INVISIBLE:
                members.append(instr)
                remaining -= 1
            elif instr.opcode == SWITCH:
                remaining -= 1
        clauses.append(Clause(marker, immediate, members))
    return clauses
