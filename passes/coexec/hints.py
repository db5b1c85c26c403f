"""Take out of an allocated block what llc put there only for its own scheduler and verifier.

llc bundles neighbouring memory accesses. Where it splits the spill or copy of a tuple into pieces,
each piece also names the whole tuple as an implicit operand. Neither changes the machine code, but
both tie instructions and registers down.
"""

from collections.abc import Sequence
from typing import Final

from mirtools.analysis.lanes import is_debug
from mirtools.mir import MachineBasicBlock, MachineInstr, Operand, Reg, RegFlag
from mirtools.target import Target

MOVES: Final = frozenset({"V_MOV_B32_e32", "V_MOV_B64_e32", "V_PK_MOV_B32"})


def without_hints(block: MachineBasicBlock, target: Target) -> MachineBasicBlock:
    """A copy of a block that gives the same machine code."""
    copy = block.clone()
    copy.instructions = [member for instr in copy for member in _unbundled(instr, target)]
    bare = {
        instr: operands
        for instr in copy
        if len(operands := _real_operands(instr, target)) < len(instr.operands)
    }
    if bare and _defines_as_much(copy, bare, target):
        for instr, operands in bare.items():
            instr.operands = operands
    return copy


def is_spill(instr: MachineInstr) -> bool:
    """Whether an instruction stores to a stack slot or loads from one."""
    accesses = instr.memory_operands
    return bool(accesses) and all(access.base.startswith("%stack.") for access in accesses)


def _unbundled(header: MachineInstr, target: Target) -> Sequence[MachineInstr]:
    members = [member for member in header.bundled if not is_debug(member)]
    if header.opcode != "BUNDLE" or not members:
        return [header]
    if not all(_is_bundled_as_a_hint(member, target) for member in members):
        return [header]
    for member in members:
        for at, operand in enumerate(member.operands):
            if type(operand) is Reg and operand.flags & RegFlag.INTERNAL:
                member.set_operand(at, operand.with_flags(remove=RegFlag.INTERNAL))
    return header.bundled


def _is_bundled_as_a_hint(instr: MachineInstr, target: Target) -> bool:
    flags = target.desc(instr).flags
    return instr.opcode == "KILL" or bool(flags & {"DS", "VMEM", "SMRD"} and "GWS" not in flags)


def _real_operands(instr: MachineInstr, target: Target) -> tuple[Operand, ...]:
    is_piece = is_spill(instr) or instr.opcode in MOVES or instr.opcode.startswith("V_ACCVGPR_")
    # With M0, a move may be indexed, and then it does reach the whole tuple.
    if not is_piece or instr.bundled or any(operand.name == "$m0" for operand in instr.uses()):
        return instr.operands
    return tuple(
        operand
        for operand in instr.operands
        if not (type(operand) is Reg and operand.is_implicit and _vector_units(operand, target))
    )


def _defines_as_much(
    block: MachineBasicBlock, bare: dict[MachineInstr, tuple[Operand, ...]], target: Target
) -> bool:
    """Whether the verifier can do without the hints, which also excuse partly undefined tuples."""
    defined = {
        unit
        for live in block.live_ins
        for lane, unit in enumerate(_vector_units(Reg(live.name), target))
        if live.lanes is None or live.lanes >> lane & 1
    }
    promised: set[int] = set()
    for instr in block:
        if is_debug(instr):
            continue
        registers = [item for item in bare.get(instr, instr.operands) if type(item) is Reg]
        for operand in registers:
            is_read = not operand.flags & (RegFlag.DEF | RegFlag.UNDEF)
            units = _vector_units(operand, target)
            was_excused = instr in bare or not promised.isdisjoint(units)
            if is_read and was_excused and not defined.issuperset(units):
                return False
        for operand in instr.defs():
            real = instr not in bare or operand in registers
            (defined if real else promised).update(_vector_units(operand, target))
    return promised <= defined


def _vector_units(operand: Reg, target: Target) -> Sequence[int]:
    register = target.register(operand.name)
    return register.units if register and register.is_vector else ()
