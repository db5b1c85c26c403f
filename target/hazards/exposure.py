"""What the spacing rules see of an instruction, and what they ask of a pair."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from mirtools.mir import Imm, MachineInstr, Operand, Reg, RegFlag
from mirtools.target.description import Target
from mirtools.target.footprint import (
    EXEC,
    M0,
    VCC,
    VECTOR_REGISTERS,
    register_set,
    spell_registers,
)
from mirtools.target.hazards.rule import SCALAR_RESULTS, Role, Rule, Slot, When
from mirtools.target.hazards.traits import HW_SCRATCH_BASE, Trait, hardware_register, traits_of
from mirtools.target.opcodes import InstrDesc
from mirtools.target.unstated import keeps_result

ALU_WAIT = "S_WAITCNT_DEPCTR"

_ANY_GAP = 1 << 10
_SLOTS = tuple(Slot)
_RESULTS = Role.RESULTS  # looking up a member of an enum is slow
_NOT_REGISTERS = (Role.ANY, Role.HARDWARE_REGISTER, Role.SCRATCH_BASE)
_OPERANDS = {Role.A: "src0", Role.B: "src1", Role.C: "src2", Role.DATA: "vdata"}
_SCRATCH_BASE = {"_lo": "$sgpr102", "_hi": "$sgpr103", "": "$sgpr102_sgpr103"}
# The parts of an opcode's name that say where its operands are, and not what it does.
_OPERAND_FORM = re.compile("_mac|_[av]gprcd|_e64")

_SLOT_NAMES = {
    Slot.SGPR_WRITE: "SGPR write",
    Slot.VALU: "vector instruction",
    Slot.WAIT_STATE: "wait state",
}
_ROLE_NAMES = {
    Role.RESULTS: "the result",
    Role.SOURCES: "a source",
    Role.A: "matrix A",
    Role.B: "matrix B",
    Role.C: "matrix C",
    Role.DATA: "the data",
}
_TRAIT_NAMES = {
    Trait.SETREG: "an s_setreg",
    Trait.SETVSKIP: "an s_setvskip",
    Trait.TRANS: "a transcendental",
    Trait.DOT: "a dot product",
    Trait.VALU: "a VALU",
    Trait.SALU: "an SALU",
    Trait.STORE: "a store",
    Trait.ISSUED: "a load",
}


class Guard(NamedTuple):
    """A rule as one instruction raises it."""

    rule: Rule
    registers: int
    gap: int


class _Profile:
    """An instruction on physical registers.

    Its `guards` can apply only to an instruction that has `touched` one of the `guarded`
    registers, or has a `watched` trait. `fills` and `reaches` have an entry for each `Slot`: what
    it adds to the distance between its neighbours, and the longest gap that it asks for.
    """

    def __init__(self, instr: MachineInstr, target: Target) -> None:
        self.instr = instr
        self.desc = desc = target.desc(instr)
        self.traits = traits = traits_of(instr, desc)
        results, inputs = _implicit_registers(desc)
        sources = inputs & VCC
        skipped = 0 if traits & Trait.UNKNOWN else RegFlag.IMPLICIT
        for operand in instr.operands:
            if type(operand) is Reg and not operand.flags & skipped:
                if operand.flags & RegFlag.DEF:
                    results |= register_set(operand.name)
                else:
                    sources |= register_set(operand.name)
        if keeps_result(desc.name):
            sources |= results
        if traits & Trait.UNKNOWN and desc.is_unknown:
            results = sources = results | sources
        self.results, self.sources, self.inputs = results, sources, sources | inputs
        self.touched = results | sources | inputs
        self.fills = _fills(self)
        self.guards: list[Guard] = []
        self.guarded = self.watched = 0
        self.reaches = [0] * len(_SLOTS)
        for rule, gap in raised_rules(target, traits, _latency(instr, traits, target)):
            own = results if rule.guarded is _RESULTS else self.registers(rule.guarded)
            if registers := own & rule.among:
                self.guards.append(Guard(rule, registers, gap))
                self.reaches[rule.slot] = max(gap, self.reaches[rule.slot])
                if rule.touched in _NOT_REGISTERS:
                    self.watched |= rule.second
                else:
                    self.guarded |= registers

    @property
    def is_nop(self) -> bool:
        return self.desc.name == "S_NOP" or self.traits & Trait.V_NOP != 0

    @property
    def is_bookkeeping(self) -> bool:
        """Whether a compiler adds this after it has ordered the code."""
        return self.desc.name.startswith(("S_WAIT", "S_DELAY_ALU", "S_SET_VGPR_MSB", "S_CLAUSE"))

    def registers(self, role: Role) -> int:
        if role is Role.RESULTS:
            return self.results
        if role is Role.SOURCES:
            return self.sources
        if role is Role.NAMED:
            return self.results | self.sources
        if role is Role.INPUTS:
            return self.inputs
        if role in _OPERANDS:
            return self._named(_OPERANDS[role])
        if role is Role.FACTORS and self.desc.is_wmma:
            return self._named("src0", "src1", "src2" if "IsSWMMAC" in self.desc.flags else "")
        if role is Role.FACTORS or role is Role.ALL_BUT_C:
            return self._named(*_sources_but_c(self.desc))
        if role is Role.HARDWARE_REGISTER:
            return 1 << hardware_register(self.instr, self.desc)
        if role is Role.SCRATCH_BASE:
            return self._scratch_base()
        if role is Role.ZERO_FLAGS:
            flags = [use.name for use in self.instr.uses() if use.name.endswith("z")]
            return sum(map(register_set, set(flags))) if self.traits & Trait.VALU else 0
        return -1

    def waits_for(self, fields: int) -> bool:
        """Whether this is an `s_wait_alu` that drains these fields."""
        operand = self.instr.operands[0] if self.desc.name == ALU_WAIT else None
        return type(operand) is Imm and not operand.value & fields

    def clash(self, guard: Guard, second: "_Profile") -> int:
        """The registers for which one of our guards applies to a later instruction; 0 if none."""
        rule = guard.rule
        if not rule.second & second.traits:
            return 0
        shared = guard.registers & second.registers(rule.touched)
        return shared if shared and self._meets(rule.when, second) else 0

    def describe(self, guard: Guard, second: "_Profile", distance: int) -> str:
        rule, shared = guard.rule, self.clash(guard, second)
        if rule.message:
            return rule.message
        kind = "a WMMA" if self.desc.is_wmma else "an MFMA" if self.desc.is_mfma else ""
        kind = kind or next(name for bits, name in _TRAIT_NAMES.items() if bits & self.traits)
        slots = f"{_SLOT_NAMES[rule.slot]}{'s' * (guard.gap > 1)}"
        shortfall = f"after {distance} of the {guard.gap} {slots} that must lie between"
        if rule.guarded not in _ROLE_NAMES:
            return f"follows {kind} {shortfall}"
        is_index = rule.guarded is Role.C and self.traits & Trait.SPARSE
        role = "the index" if is_index else _ROLE_NAMES[rule.guarded]
        verb = _verb(rule.touched, bool(shared & second.inputs))
        return f"{verb} {spell_registers(shared)}, {role} of {kind}, {shortfall}"

    def _meets(self, when: When, second: "_Profile") -> bool:
        if when is When.ALWAYS:
            return True
        if when is When.OTHER_OPCODE:
            return second.desc is not self.desc
        is_whole = second.registers(Role.C) == self.results
        if when is When.WHOLE_RESULT_OTHER_OPCODE:
            return is_whole and _operation(second.desc) != _operation(self.desc)
        return is_whole == (when is When.WHOLE_RESULT)

    def _named(self, *names: str) -> int:
        found = 0
        for name in names:
            if register := self.desc.reg(self.instr, name):
                found |= register_set(register.name)
        return found

    def _scratch_base(self) -> int:
        if self.traits & Trait.GETREG:
            is_low = hardware_register(self.instr, self.desc) == HW_SCRATCH_BASE[0]
            return register_set(_SCRATCH_BASE["_lo" if is_low else "_hi"])
        halves = {use.name.removeprefix("$src_flat_scratch_base") for use in self.instr.uses()}
        found = 0
        for half in halves & _SCRATCH_BASE.keys():
            found |= register_set(_SCRATCH_BASE[half])
        return found


class Exposure(_Profile):
    """A profile at one place. Equal instructions, which each stage meets again, share the work."""

    def __init__(self, instr: MachineInstr, target: Target) -> None:
        self.__dict__ = vars(_profile(target, instr.opcode, instr.operands)).copy()
        self.instr = instr


@lru_cache(maxsize=1 << 14)
def _profile(target: Target, opcode: str, operands: tuple[Operand, ...]) -> _Profile:
    return _Profile(MachineInstr(opcode, operands), target)


def _fills(item: _Profile) -> tuple[int, ...]:
    name, traits = item.desc.name, item.traits
    if name.startswith("INLINEASM"):
        return (0,) * len(_SLOTS)  # it may be empty
    count = item.instr.operands[0] if name == "S_NOP" else None
    states = (count.value & 15) + 1 if type(count) is Imm else 1
    is_vector = traits & Trait.VALU != 0
    writes_sgpr = item.results > VECTOR_REGISTERS and (is_vector or traits & Trait.SALU != 0)
    sgpr_writes = _ANY_GAP if item.waits_for(SCALAR_RESULTS) else writes_sgpr
    return sgpr_writes, is_vector and not traits & Trait.V_NOP, 1, is_vector, states


def gap_between(first: Exposure, second: Exposure, slot: Slot) -> int:
    """How many slots must lie between two instructions."""
    guards = (guard for guard in first.guards if guard.rule.slot is slot)
    return max((guard.gap for guard in guards if first.clash(guard, second)), default=0)


def rules_of(instr: MachineInstr, target: Target) -> tuple[tuple[Rule, int], ...]:
    """The rules that an instruction raises, each with its gap. Its registers may be virtual."""
    traits = traits_of(instr, target.desc(instr))
    return raised_rules(target, traits, _latency(instr, traits, target))


@cache
def raised_rules(target: Target, traits: int, latency: int) -> tuple[tuple[Rule, int], ...]:
    rules = (rule for rule in target.hardware.hazards.rules if rule.first & traits)
    gaps = (
        (rule, rule.gap if isinstance(rule.gap, int) else rule.gap.get(latency, 0))
        for rule in rules
    )
    return tuple((rule, gap) for rule, gap in gaps if gap)


def _latency(instr: MachineInstr, traits: int, target: Target) -> int:
    sched = target.sched(instr) if traits & Trait.MATRIX else None
    return sched.latency if sched else 0


def _verb(touched: Role, is_read: bool) -> str:
    if touched is Role.FACTORS:
        return "multiplies"
    if touched is Role.C:
        return "accumulates onto"
    if touched is Role.RESULTS or (touched is Role.NAMED and not is_read):
        return "overwrites"
    return "reads"


@cache
def _implicit_registers(desc: InstrDesc) -> tuple[int, int]:
    results, inputs = (
        sum(map(register_set, set(names))) & (VCC | EXEC | M0)
        for names in (desc.implicit_defs, desc.implicit_uses)
    )
    return results, inputs


@cache
def _sources_but_c(desc: InstrDesc) -> tuple[str, ...]:
    sources = desc.operands[desc.num_defs :]
    return tuple(source.name for source in sources if source.reg_class and source.name != "src2")


@cache
def _operation(desc: InstrDesc) -> str:
    return _OPERAND_FORM.sub("", desc.name)
