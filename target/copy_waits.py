"""The waits that an asynchronous copy needs in expert scheduling mode, and llc 22 leaves out.

In that mode hardware does not order a memory access against the VALU. llc 22 takes a copy between
LDS and global memory for a VALU instruction, so it waits neither for the copy's address to be
written nor, before overwriting it, for it to be read. Its waits for other accesses are too short by
the copies, tensor ones included, that they count. LLVM's PR #203292 gives copies their right class.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from mirtools.mir import Imm, MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.target.description import Target
from mirtools.target.footprint import VECTOR_REGISTERS, spell_registers
from mirtools.target.issued import Issued, IssuedCode
from mirtools.target.kernel import Kernel
from mirtools.target.opcodes import InstrDesc

_WAIT = "S_WAITCNT_DEPCTR"
_NO_WAIT = 0xFF9F
_VA_VDST, _VM_VSRC = 0xF000, 0x1C
_MOST_IN_FLIGHT = 15  # VALU instructions, which is what `va_vdst` can count
# These may run in the double-precision or the matrix pipe, going by the waits that llc 22 inserts.
_OFF_CORE = re.compile(r"_F64|_DOT")


class MissingWait(NamedTuple):
    """Because of `first`, `second` needs this `counter` of `s_wait_alu` to fall to `allowed`."""

    first: Issued
    second: Issued
    counter: int
    registers: int
    allowed: int

    def describe(self) -> str:
        registers = spell_registers(self.registers)
        if self.counter == _VA_VDST:
            return f"reads {registers} with no wait for the VALU instruction that writes it"
        return f"overwrites {registers} with no wait for the asynchronous copy that reads it"


def find_missing_waits(code: IssuedCode) -> Iterator[MissingWait]:
    """The first fault on each path from each writer and each copy."""
    if not any(map(_is_miscounted, code)) or not Kernel.of(code.function, code.target).is_expert:
        return
    accessed = 0
    for item in code:
        if _is_access(item):
            accessed |= item.reads & VECTOR_REGISTERS
    for place, block in enumerate(code.blocks):
        for index, item in enumerate(block):
            if _is_copy(item) or (_is_valu(item.desc) and item.writes & accessed):
                yield from _follow(code, place, index)


def _follow(code: IssuedCode, place: int, index: int) -> Iterator[MissingWait]:
    first = code.blocks[place][index]
    is_copy = _is_copy(first)
    watched = (first.reads if is_copy else first.writes) & VECTOR_REGISTERS
    pipe = _pipe(first)
    # Each pipe finishes in order: the writer is done if no more are pending than are `behind` it.
    paths, seen = [(place, index + 1, 0, False)], set()
    while paths:
        place, start, behind, has_copied = paths.pop()
        for item in code.blocks[place][start:]:
            if is_copy:
                if _count(item.instr, _VM_VSRC) == 0 or _ends_copies(item):
                    break
                shared = item.writes & watched
            else:
                if _is_valu(item.desc) and not item.desc.name.startswith("V_NOP"):
                    behind += pipe != "" and _pipe(item) == pipe
                if min(_MOST_IN_FLIGHT, _count(item.instr, _VA_VDST)) <= behind:
                    break
                has_copied |= _is_miscounted(item)
                shared = item.reads & watched if has_copied and _is_access(item) else 0
            if shared:
                yield MissingWait(first, item, _VM_VSRC if is_copy else _VA_VDST, shared, behind)
                break
        else:
            for successor in code.successors[place]:
                if (successor, behind, has_copied) not in seen:
                    seen.add((successor, behind, has_copied))
                    paths.append((successor, 0, behind, has_copied))


def _pipe(item: Issued) -> str:
    """The pipe of a VALU instruction, or '' where we rely on no order."""
    if item.desc.is_wmma or _OFF_CORE.search(item.desc.name):
        return ""
    return "trans" if "TRANS" in item.desc.flags else "core"


def _is_copy(item: Issued) -> bool:
    return "ASYNC_CNT" in item.desc.flags and "VMEM" in item.desc.flags


def _is_miscounted(item: Issued) -> bool:
    return "VALU" in item.desc.flags and not _is_valu(item.desc)


def _is_access(item: Issued) -> bool:
    return "VMEM" in item.desc.flags or "DS" in item.desc.flags


def _is_valu(desc: InstrDesc) -> bool:
    return "VALU" in desc.flags and desc.flags.isdisjoint(("MayLoad", "MayStore"))


def _ends_copies(item: Issued) -> bool:
    return item.desc.name == "S_WAIT_ASYNCCNT" and item.instr.operands[0] == Imm(0)


def _count(instr: MachineInstr, counter: int) -> int:
    """What an instruction waits for a counter to fall to; its largest value if it does not wait."""
    operand = instr.operands[0] if instr.opcode == _WAIT else None
    return (counter & (operand.value if type(operand) is Imm else -1)) // (counter & -counter)


def add_missing_waits(function: MachineFunction, target: Target) -> list[tuple[MachineInstr, str]]:
    """Put a wait before each instruction that needs one. Returns those, each with the reason."""
    if not target.hardware.has_expert_mode:
        return []
    added = []
    # Each path shows only its first fault, and a wait may serve later ones; so go in rounds.
    while missing := list(find_missing_waits(IssuedCode(function, target))):
        faults = defaultdict(list)
        for fault in missing:
            faults[fault.second.instr].append(fault)
        for block in function.blocks:
            # For each counter that has got a wait in this block, the instructions since.
            since: dict[int, set[MachineInstr]] = {}
            for whole in list(block):
                own = [fault for instr in whole.walk() for fault in faults.get(instr, ())]
                for fault in sorted(own, key=lambda fault: fault.allowed):
                    if fault.counter not in since or fault.first.instr in since[fault.counter]:
                        _wait_before(block, _anchor(whole, fault, target), fault)
                        added.append((fault.second.instr, fault.describe()))
                        since[fault.counter] = set()
                for instrs in since.values():
                    instrs.update(whole.walk())
    return added


def _anchor(whole: MachineInstr, fault: MissingWait, target: Target) -> MachineInstr:
    """A wait would end a clause, so it goes in front, unless what it counts is inside."""
    for instr in takewhile(lambda instr: instr is not fault.second.instr, whole.walk()):
        if instr is fault.first.instr or _is_valu(target.desc(instr)):
            return fault.second.instr
    return whole


def _wait_before(block: MachineBasicBlock, anchor: MachineInstr, fault: MissingWait) -> None:
    """Tighten the wait that stands there, or add one."""
    place = block.instructions.index(anchor) if anchor in block.instructions else 0
    wait = block.instructions[place - 1]
    if not (place and wait.opcode == _WAIT and type(wait.operands[0]) is Imm):
        wait = anchor.derive(_WAIT, [Imm(_NO_WAIT)])
        wait.flags = ()
        block.insert_before(anchor, wait)
    count, bits = min(fault.allowed, _count(wait, fault.counter)), wait.operands[0]
    assert type(bits) is Imm
    wait.set_operand(0, Imm(bits.value & ~fault.counter | count * (fault.counter & -fault.counter)))
