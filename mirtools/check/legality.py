"""Check that a rewrite's operands can be encoded.

llc encodes what it is given: an SGPR in a field that takes only VGPRs becomes the VGPR of that
number. A kind of fault that the original has with the same opcode is not the rewrite's.
"""

from collections.abc import Iterator
from functools import cache

from mirtools.check.findings import Finding, quote, refuted, shorten, undecided
from mirtools.mir import Imm, MachineFunction, MachineInstr, Reg
from mirtools.target import Cpu, InstrDesc, Target
from mirtools.target.constant_bus import (
    INLINE_F16,
    INLINE_F32,
    INLINE_INTEGERS,
    is_scalar,
)
from mirtools.target.occupancy import Occupancy
from mirtools.target.registers import PhysReg, SubReg

Fault = tuple[str, str]  # a kind, and its description

# The trap handler and the hardware keep their own state in these.
_RESERVED = ("$ttmp", "$tba", "$tma", "$flat_scr", "$xnack_mask")
_USES_BUS = frozenset({"VOP1", "VOP2", "VOP3", "VOP3P", "VOPC", "SDWA"})
_LONG_ENCODINGS = frozenset({"VOP3", "VOP3P", "SDWA"})
_WIDE_SHIFTS = ("V_LSHLREV_B64", "V_LSHRREV_B64", "V_ASHRREV_I64")
_DWORD_TYPES = (13, 16)
_INLINE_DWORDS = INLINE_F32 | {value & 0xFFFFFFFF for value in INLINE_INTEGERS}
# In an operand of another type, any type's spelling of an inline constant is given the benefit.
_INLINE_OTHERS = (
    _INLINE_DWORDS
    | INLINE_F16
    | {value >> 16 for value in INLINE_F32}
    | {value & 0xFFFF for value in INLINE_INTEGERS}
    | {sign | value << 52 for sign in (0, 1 << 63) for value in range(0x3FE, 0x402)}
    | {0x3FC45F306DC9C882}
)


def compare_operands(
    before: MachineFunction, after: MachineFunction, target: Target, same_classes: bool
) -> Iterator[Finding]:
    known = {(instr.opcode, instr.operands) for instr in before.walk()} if same_classes else ()
    changed = [instr for instr in after.walk() if (instr.opcode, instr.operands) not in known]
    tolerated: dict[str, set[str]] = {}
    for instr in changed:
        for kind, why in _faults(instr, after, target):
            if instr.opcode not in tolerated:
                like = (old for old in before.walk() if old.opcode == instr.opcode)
                tolerated[instr.opcode] = {k for i in like for k, _ in _faults(i, before, target)}
            if kind not in tolerated[instr.opcode]:
                yield refuted(f"{quote(instr)} {why}")
                return
    yield from _compare_registers(before, after, changed, target)


def _faults(instr: MachineInstr, function: MachineFunction, target: Target) -> Iterator[Fault]:
    desc = target.desc(instr)
    literals = set()
    for operand, slot in zip(instr.operands, desc.operands, strict=False):
        if not slot.reg_class:
            continue
        if type(operand) is Reg:
            held = function.reg_class(operand.name) if operand.is_virtual else operand.name
            if not _fits(held, operand.subreg, slot.reg_class, target):
                name = shorten(operand.name)
                yield slot.name, f"cannot encode {name} in {slot.name}, a {slot.reg_class} operand"
        elif type(operand) is Imm and not slot.takes_inline_constant:
            yield slot.name, f"cannot encode a constant in {slot.name}"
        elif type(operand) is Imm and not _is_inline(operand.value, slot.type):
            literals.add(operand.value & 0xFFFFFFFF)
            is_long = not (
                target.hardware.has_vop3_literals or _LONG_ENCODINGS.isdisjoint(desc.flags)
            )
            if is_long or not slot.takes_literal:
                yield slot.name, f"cannot encode the literal {operand} in {slot.name}"
    if len(literals) > 1 and "Meta" not in desc.flags and desc.size:
        yield "literals", "has room for only one literal"
    if limit := _bus_limit(desc, target.hardware):
        count = len(literals) + len(_scalar_sources(instr, desc, function, target))
        if count > limit:
            yield "bus", f"reads {count} scalar values, and the constant bus carries {limit}"


@cache
def _fits(held: str, subreg: str, wanted: str, target: Target) -> bool:
    """Whether a physical register, or a part of any register of a class, is of class `wanted`."""
    outer, inner = target.reg_class(wanted), target.reg_class(held)
    if outer is None or held == "$noreg":
        return True
    if inner is None:
        return outer.contains(held)
    part = target.subreg(subreg) or SubReg(0, inner.bits)
    if part.bits < 32:
        return set(inner.banks) <= set(outer.banks)
    return all(
        outer.contains(PhysReg(run.bank, first + part.offset // 32, part.bits // 32).name)
        for run in inner.runs
        for first in (run.first, min(run.first + run.stride, run.last), run.last)
    )


def _is_inline(value: int, operand_type: int) -> bool:
    if operand_type in _DWORD_TYPES:
        return value & 0xFFFFFFFF in _INLINE_DWORDS
    return not _INLINE_OTHERS.isdisjoint(value & (1 << bits) - 1 for bits in _widths(value))


def _widths(value: int) -> list[int]:
    """The sizes in which a number can be written, with or without a sign."""
    return [bits for bits in (16, 32, 64) if -(1 << bits - 1) <= value < 1 << bits]


@cache
def _bus_limit(desc: InstrDesc, cpu: Cpu) -> int:
    """0 if there is none. The lane number of `v_writelane` may come in M0, beside the bus."""
    if _USES_BUS.isdisjoint(desc.flags) or "WRITELANE" in desc.name:
        return 0
    return 1 if desc.name.startswith(_WIDE_SHIFTS) else cpu.constant_bus_limit


def _scalar_sources(
    instr: MachineInstr, desc: InstrDesc, function: MachineFunction, target: Target
) -> set[tuple[str, str]]:
    sources = {(name, "") for name in desc.implicit_uses if name in ("$vcc", "$m0")}
    for operand in instr.operands[desc.num_defs : len(desc.operands)]:
        if type(operand) is not Reg or operand.name.startswith("$sgpr_null"):
            continue
        if is_scalar(operand, function, target):
            sources.add((operand.name.replace("$vcc_lo", "$vcc"), operand.subreg))
    return sources


def _compare_registers(
    before: MachineFunction, after: MachineFunction, changed: list[MachineInstr], target: Target
) -> Iterator[Finding]:
    """A register that only the rewrite writes must be one that the function may have."""
    writers = {result.name: instr for instr in changed for result in instr.defs()}
    files = target.hardware.registers
    sizes = {"vgpr": files.vgprs, "agpr": files.agprs, "sgpr": files.sgprs}
    # Without this attribute llc assumes the largest workgroup, which no small test means.
    is_limited = "amdgpu-flat-work-group-size" in after.attributes
    limit = Occupancy.of(after, target).vgpr_limit if is_limited else None
    for name, instr in writers.items():
        if (register := target.register(name)) is None:
            continue
        stop, written = register.first + register.dwords, f"{quote(instr)} writes {shorten(name)}"
        if stop > sizes.get(register.bank, stop):
            finding = refuted(f"{written}, which {target.cpu} does not have")
        elif name.startswith(_RESERVED) or (name == "$exec_hi" and target.wave_size == 32):
            finding = refuted(f"{written}, which is reserved")
        elif limit and register.is_vector and stop > limit:
            finding = undecided(f"{written}, but the function is limited to {limit} registers")
        else:
            continue
        old = (target.register(op.name) for other in before.walk() for op in other.defs())
        if not any(other and other.overlaps(register) for other in old):
            yield finding
            return
