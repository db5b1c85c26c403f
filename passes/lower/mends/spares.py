"""The mends that need a few registers for a moment, and where to find those."""

import re
from functools import cached_property

from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag, Symbolic
from mirtools.target import PhysReg, Target
from mirtools.target.calls import TEMPORARIES
from mirtools.target.footprint import EXEC, Footprint, register_set
from mirtools.target.kernel import Kernel
from mirtools.target.opaque import zero_bytes

_DISTANCE = re.compile(r"(?:lit64\()?\(?([\w.$]+)-(\.Lpost_addpc\w*)\)?\)?")
_EXEC = Reg("$exec", RegFlag.IMPLICIT)

# Arguments may pass, unnamed, through the lower registers; s102 and s103 have a hazard.
_UNNAMED = {"vgpr": range(32, 256), "sgpr": range(40, 102)}
_MAY_KEEP_PART = re.compile("16(?!X)|sdwa|dpp|LANE|^(?!V_)")  # of the registers that it writes


class Spares:
    def __init__(
        self, function: MachineFunction, target: Target, kernel: Kernel, is_called: bool
    ) -> None:
        self.function, self.target = function, target
        self._kernel, self._is_called = kernel, is_called

    def unnamed(self, bank: str, dwords: int) -> PhysReg | None:
        """The lowest aligned registers that the function may use, and does not."""
        is_kernel = self._kernel.is_entry_point
        if self._is_called and not is_kernel:
            return None
        free = ~(self._named | self._kernel.reserved) & (-1 if is_kernel else TEMPORARIES)
        return _lowest(bank, dwords, _UNNAMED[bank], free)

    def overwritten_after(self, instr: MachineInstr, dwords: int) -> PhysReg | None:
        """VGPRs that the block writes, under the same EXEC, before anything reads them."""
        block = next(block for block in self.function.blocks if instr in block.instructions)
        code = list(block.walk())
        own = Footprint.of(instr)
        needed, dead = own.reads | own.writes, 0
        for later in code[code.index(instr) + 1 :]:
            desc, (reads, writes) = self.target.desc(later), Footprint.of(later)
            if writes & EXEC or desc.is_unknown or "Call" in desc.flags:
                break
            needed |= reads
            if not _MAY_KEEP_PART.search(desc.name):
                dead |= writes & ~needed
        return _lowest("vgpr", dwords, range(256), dead)

    @cached_property
    def _named(self) -> int:
        named = 0
        for instr in self.function.walk():
            is_unread = self.target.desc(instr).is_unknown and zero_bytes(instr) is None
            if is_unread or "GPR_IDX" in instr.opcode or "MOVREL" in instr.opcode:
                return -1
            for operand in instr.operands:
                named |= register_set(operand.name) if type(operand) is Reg else 0
        return named


def _lowest(bank: str, dwords: int, allowed: range, free: int) -> PhysReg | None:
    for first in allowed:
        register = PhysReg(bank, first, dwords)
        is_allowed = first % 2 == 0 and first + dwords - 1 in allowed
        if is_allowed and not register_set(register.name) & ~free:
            return register
    return None


def jump_through_sgprs(jump: MachineInstr, spares: Spares) -> list[MachineInstr]:
    """`s_add_pc_i64` as llc writes it, with a label behind it. The new code keeps SCC."""
    distance = _DISTANCE.fullmatch(str(jump.operands[0]))
    pair = spares.unnamed("sgpr", 2)
    if not (distance and pair):
        return [jump]
    address, result = Reg(pair.name), Reg(pair.name, RegFlag.DEF)
    get = jump.derive("S_GETPC_B64", [result])
    # The addition counts from its own address, so nothing may come between the two.
    offset = Symbolic("symbol", f"{distance[1]}-.")
    get.bundled = (jump.derive("S_ADD_U64", [result, address, offset]),)
    return [get, jump.derive("S_SETPC_B64", [address])]


def convert_elsewhere(instr: MachineInstr, spares: Spares) -> list[MachineInstr]:
    """Convert into other registers, and move the result home."""
    result = spares.target.register(instr.defs()[0].name)
    assert result is not None
    spare = spares.overwritten_after(instr, result.dwords) or spares.unnamed("vgpr", result.dwords)
    if spare is None:
        return [instr]
    convert = instr.derive(instr.opcode, [instr.defs()[0].renamed(spare.name), *instr.operands[1:]])
    moves = [
        instr.derive("V_MOV_B32_e32", [Reg(f"$vgpr{to}", RegFlag.DEF), Reg(f"$vgpr{at}"), _EXEC])
        for to, at in enumerate(range(spare.first, spare.first + spare.dwords), result.first)
    ]
    return [convert, *moves]
