"""The waits that an asynchronous copy needs in expert scheduling mode, and llc 22 leaves out.

In that mode hardware does not order a memory access against the VALU. llc 22 takes a copy between
LDS and global memory for a VALU instruction, so it waits neither for the copy's address to be
written nor, before overwriting it, for it to be read. Its waits for other accesses are too short by
the copies that they count. LLVM's PR #203292 gives the copies their right class.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mirtools.mir import Imm, MachineFunction, MachineInstr
from mirtools.target.description import Target
from mirtools.target.issued import VECTOR_REGISTERS, Issued, IssuedCode, spell_registers

_WAIT = "S_WAITCNT_DEPCTR"
_NO_WAIT = 0xFF9F
_VA_VDST, _VM_VSRC = 0xF000, 0x1C
_MOST_IN_FLIGHT = 15  # VALU instructions, which is what `va_vdst` can count
_SCHED_MODE, _REGISTER_ID = 26, 0x3F


class MissingWait(NamedTuple):
    """`second` needs the field `counter` of `s_wait_alu` to be 0, because of `first`."""

    first: Issued
    second: Issued
    counter: int
    registers: int

    def describe(self) -> str:
        registers = spell_registers(self.registers)
        if self.counter == _VA_VDST:
            return f"reads {registers} with no wait for the VALU instruction that writes it"
        return f"overwrites {registers} with no wait for the asynchronous copy that reads it"


def find_missing_waits(code: IssuedCode) -> Iterator[MissingWait]:
    """The first fault on each path from each writer and each copy."""
    if not any(map(_sets_expert_mode, code)) or not any(map(_is_copy, code)):
        return
    accessed = 0
    for item in code:
        if _is_access(item):
            accessed |= item.reads & VECTOR_REGISTERS
    for place, block in enumerate(code.blocks):
        for index, item in enumerate(block):
            if _is_copy(item) or (_is_valu(item) and item.writes & accessed):
                yield from _follow(code, place, index)


def _follow(code: IssuedCode, place: int, index: int) -> Iterator[MissingWait]:
    first = code.blocks[place][index]
    is_copy = _is_copy(first)
    watched = (first.reads if is_copy else first.writes) & VECTOR_REGISTERS
    paths, seen = [(place, index + 1, 0, False)], set()
    while paths:
        place, start, later, has_copied = paths.pop()
        for item in code.blocks[place][start:]:
            if is_copy:
                if _count(item, _VM_VSRC) == 0 or _ends_copies(item):
                    break
                shared = item.writes & watched if "VMEM" not in item.desc.flags else 0
            else:
                later += _is_valu(item) and not item.desc.name.startswith("V_NOP")
                if min(_count(item, _VA_VDST), _MOST_IN_FLIGHT) <= later:
                    break
                has_copied |= _is_copy(item)
                shared = item.reads & watched if has_copied and _is_access(item) else 0
            if shared:
                yield MissingWait(first, item, _VM_VSRC if is_copy else _VA_VDST, shared)
                break
        else:
            for successor in code.successors[place]:
                if (successor, later, has_copied) not in seen:
                    seen.add((successor, later, has_copied))
                    paths.append((successor, 0, later, has_copied))


def _is_copy(item: Issued) -> bool:
    return "ASYNC_CNT" in item.desc.flags and "VMEM" in item.desc.flags


def _is_access(item: Issued) -> bool:
    return "VMEM" in item.desc.flags or "DS" in item.desc.flags


def _is_valu(item: Issued) -> bool:
    return "VALU" in item.desc.flags and item.desc.flags.isdisjoint(("MayLoad", "MayStore"))


def _sets_expert_mode(item: Issued) -> bool:
    if item.desc.name != "S_SETREG_IMM32_B32":
        return False
    register = (item.desc.imm(item.instr, "simm16") or 0) & _REGISTER_ID
    return register == _SCHED_MODE and bool(item.desc.imm(item.instr, "imm"))


def _ends_copies(item: Issued) -> bool:
    return item.desc.name == "S_WAIT_ASYNCCNT" and item.instr.operands[0] == Imm(0)


def _count(item: Issued, counter: int) -> int:
    """What an instruction waits for a counter to fall to; its largest value if it does not wait."""
    operand = item.instr.operands[0] if item.desc.name == _WAIT else None
    return (counter & (operand.value if type(operand) is Imm else -1)) // (counter & -counter)


def add_missing_waits(function: MachineFunction, target: Target) -> list[tuple[MachineInstr, str]]:
    """Put a wait before each instruction that needs one. Returns those, each with the reason."""
    if target.cpu != "gfx1250":
        return []
    added = []
    # Each path shows only its first fault, so a second round may find more.
    while missing := list(find_missing_waits(IssuedCode(function, target))):
        faults = defaultdict(list)
        for fault in missing:
            faults[fault.second.instr].append(fault)
        for block in function.blocks:
            # For each counter that has got a wait in this block, the instructions since.
            since: dict[int, set[MachineInstr]] = {}
            for instr in list(block.walk()):
                for fault in faults.get(instr, ()):
                    if fault.counter not in since or fault.first.instr in since[fault.counter]:
                        wait = instr.derive(_WAIT, [Imm(_NO_WAIT & ~fault.counter)])
                        wait.flags = ()
                        block.insert_before(instr, wait)
                        added.append((instr, fault.describe()))
                        since[fault.counter] = set()
                for instrs in since.values():
                    instrs.add(instr)
    return added
