"""Choose the steps for each instruction, with what calls, returns and unknown opcodes may use."""

from collections.abc import Hashable

from mirtools.check.effects import ORDERED, WAIT, Effect, effect_of
from mirtools.check.forms import form_of
from mirtools.check.locations import Location, physical
from mirtools.check.moves import translator_of
from mirtools.check.operations import Fields, stray_operands, translate_operation
from mirtools.check.packed import has_halves, translate_halves
from mirtools.check.rules import Rules
from mirtools.check.spills import (
    find_reloads,
    has_only_slots,
    lane_of,
    translate_lane,
    translate_slot_access,
)
from mirtools.check.steps import (
    CALLERS_LANES,
    COMPUTE,
    EFFECT,
    READS_INACTIVE,
    Builder,
    Sources,
    Step,
)
from mirtools.check.vopd import translate_pair
from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target import InstrDesc
from mirtools.target.kernel import Kernel
from mirtools.target.opaque import is_opaque
from mirtools.target.sync import SYNC
from mirtools.target.unstated import keeps_high_half

PADDING = frozenset({"S_NOP", "V_NOP_e32", "V_NOP_e64"})
INACTIVE_LANES = "the lanes that its caller had off"

# What a callee preserves in LLVM's C calling convention, and what more in `amdgpu_gfx`.
_CALLEE_SAVED = frozenset(
    [physical("vgpr", number) for number in range(40, 256) if number % 16 >= 8]
    + [physical("agpr", number) for number in range(32, 256)]
    + [physical("sgpr", number) for number in range(30, 106)]
)
_GRAPHICS_SAVED = frozenset(physical("sgpr", number) for number in range(4, 30))
_STACK_POINTER = physical("sgpr", 32)  # which a call reads without naming it

_EXPERT_MODE, _REPLAY_MODE = 0x81A, 0x641  # hwreg(SCHED_MODE, 0, 2) and hwreg(MODE, 25, 1)

_RELOAD: Fields = (("reload", True),)

Translations = dict[Hashable, list[Step]]


class Translator:
    """`pair` is both functions: a call or a return concerns the registers of either."""

    def __init__(
        self,
        builder: Builder,
        pair: tuple[MachineFunction, MachineFunction],
        translations: Translations,
        rules: Rules,
    ) -> None:
        self.builder, self.locations, self.rules = builder, builder.locations, rules
        self._pair, self._translations = pair, translations
        target = builder.target
        opcodes = {instr.opcode for side in pair for instr in side.walk()}
        self.is_kernel = not rules.is_from_assembly or Kernel.of(pair[0], target).is_entry_point
        self._is_alone = self.is_kernel and not any(
            _leaves(target.opcode(name)) for name in opcodes
        )
        has_scratch = any(name.startswith("SCRATCH_") for name in opcodes)
        self._has_slots = self._is_alone and has_scratch and has_only_slots(pair, target)
        self._reloads = find_reloads(builder) if "V_WRITELANE_B32" in opcodes else set()
        self._registers: list[Location] | None = None

    def steps_of(self, instr: MachineInstr, desc: InstrDesc, header: MachineInstr) -> list[Step]:
        extra: Fields = ()
        if header.bundled and desc.name.startswith("S_GETPC"):
            # The rest of its bundle holds offsets from it.
            extra = (("bundle", tuple(member.opcode for member in header.bundled)),)
        if instr in self._reloads:
            extra = _RELOAD
        key = instr.opcode, instr.operands, instr.memory_operands, extra
        steps = self._translations.get(key)
        if steps is None:
            self._translate(instr, desc, extra)
            steps = self._translations[key] = self.builder.finish()
        if _returns(desc):
            self.is_kernel = False
        return steps

    def _translate(self, instr: MachineInstr, desc: InstrDesc, extra: Fields) -> None:
        builder, rules = self.builder, self.rules
        cpu = builder.target.hardware
        if rules.is_relowered and (instr.opcode == SYNC or cpu.counters.is_wait(instr.opcode)):
            return
        if self._is_alone and cpu.has_expert_mode and (setting := _issue_setting(instr, desc)):
            builder.add(EFFECT, (), (), builder.shape(setting)).effect = Effect(WAIT)
            return
        if instr.opcode in PADDING and not any(map(is_opaque, instr.operands)):
            implicit = [op for op in instr.operands if type(op) is Reg]
            # Tests give a nop operands to make it stand for any producer or consumer.
            if stray_operands(builder, instr, desc, implicit):
                translate_operation(builder, instr, desc, Effect(ORDERED), extra)
            return
        translator = translate_pair if desc.vopd_halves else translator_of(desc)
        if has_halves(desc, cpu) and not (rules.is_from_assembly and keeps_high_half(desc.name)):
            translator = translate_halves
        if self._has_slots and "FlatScratch" in desc.flags:
            translator = translate_slot_access
        if any(map(is_opaque, instr.operands)):
            translator = None
        if translator and translator(builder, instr, desc):
            implicit = [op for op in instr.defs() if op.flags & RegFlag.IMPLICIT]
            if implicit and "Meta" not in desc.flags:
                for stray in stray_operands(builder, instr, desc, implicit):
                    builder.discard_late(builder.write(stray))
            return
        builder.finish()
        if (lane := lane_of(builder, instr)) and (extra or instr.opcode == "V_WRITELANE_B32"):
            translate_lane(builder, instr, lane)
            if extra == _RELOAD:
                return
        is_opaque_write = desc.is_unknown or form_of(desc).indexes_registers
        is_foreign = rules.is_from_assembly and (_leaves(desc) or is_opaque_write)
        cause = self._observe_unnamed(instr, desc) if is_foreign else ()
        if _returns(desc):
            self._observe_callers_registers()
        if "Call" in desc.flags:
            self._observe("the stack pointer", [_STACK_POINTER])
        # The address that a bundle computes from the program counter is the same anywhere.
        effect = None if extra else effect_of(instr, desc, cpu, rules.is_from_assembly)
        effect = Effect(ORDERED) if is_foreign else effect
        translate_operation(builder, instr, desc, effect, extra, rules.is_from_assembly)
        if is_foreign and is_opaque_write and "MOVRELS_" not in desc.name:
            self._overwrite(self._within_reach(instr, desc), cause)
        elif "Call" in desc.flags:
            kept = {dword for result in instr.defs() for dword in builder.place(result).dwords}
            kept.update(self.locations.exec)
            self._overwrite([at for at in self._named_registers() if at not in kept], cause)

    def _within_reach(self, instr: MachineInstr, desc: InstrDesc) -> list[Location]:
        """Assembly does not say what a call, a return, an index or an unknown opcode uses."""
        if form_of(desc).indexes_registers and not desc.is_unknown:
            bank = "vgpr" if "VALU" in desc.flags else "sgpr"
            reach = range(physical(bank, 0), physical("agpr" if bank == "vgpr" else "ttmp", 0))
            return [dword for dword in self._named_registers() if dword in reach]
        if not desc.is_unknown or instr.opcode.startswith("."):
            return self._named_registers()
        places = [self.builder.place(op).dwords for op in instr.operands if type(op) is Reg]
        places += map(self.locations.implicit, ("$vcc", "$scc", "$m0"))
        return sorted({dword for place in places for dword in place})

    def _observe_unnamed(self, instr: MachineInstr, desc: InstrDesc) -> Sources:
        shape, result = (
            self.builder.shape("the registers that it may use"),
            self.builder.temporary(),
        )
        step = self.builder.add(
            EFFECT, self._within_reach(instr, desc), result, shape, READS_INACTIVE
        )
        step.effect = Effect(ORDERED)
        return result

    def _observe(self, description: str, dwords: list[Location]) -> None:
        step = self.builder.add(EFFECT, dwords, (), self.builder.shape(description))
        step.effect = Effect(ORDERED)

    def _observe_callers_registers(self) -> None:
        """A caller also counts on the lanes that it had off, in every vector register."""
        builder, named = self.builder, self._named_registers()
        kept = _CALLEE_SAVED | _GRAPHICS_SAVED if _is_graphics(self._pair[0]) else _CALLEE_SAVED
        self._observe("the callee-saved registers", [dword for dword in named if dword in kept])
        vectors = [dword for dword in named if dword & 1]
        lanes = builder.temporary(len(vectors))
        for dword, result in zip(vectors, lanes, strict=True):
            builder.add(CALLERS_LANES, (dword,), (result,), inactive=READS_INACTIVE)
        self._observe(INACTIVE_LANES, list(lanes))

    def end_of_fragment(self) -> list[Step]:
        """Code that just stops is a fragment, whose results are the registers that it leaves."""
        self._observe("the registers at the end", self._named_registers())
        return self.builder.finish()

    def _overwrite(self, dwords: list[Location], cause: Sources) -> None:
        """Whether a register survives depends on which it is, so its new value says which."""
        for dword in dwords:
            shape = self.builder.shape(("perhaps overwritten", dword))
            self.builder.add(COMPUTE, (dword, *cause), (dword,), shape)

    def _named_registers(self) -> list[Location]:
        if self._registers is None:
            names = {
                operand.name
                for function in self._pair
                for instr in function.walk()
                for operand in instr.operands
                if type(operand) is Reg and operand.name not in ("$asynccnt", "$tensorcnt")
            }
            places = map(self.locations.of_physical, names)
            self._registers = sorted({dword for place in places for dword in place.dwords})
        return self._registers


def _returns(desc: InstrDesc) -> bool:
    return "Return" in desc.flags and not desc.name.startswith("S_ENDPGM")


def _leaves(desc: InstrDesc) -> bool:
    return _returns(desc) or "Call" in desc.flags or "IndirectBranch" in desc.flags


def _issue_setting(instr: MachineInstr, desc: InstrDesc) -> Hashable:
    """A write of the expert or the replay mode, which decide only what waits the code needs."""
    if not desc.name.startswith("S_SETREG_IMM32"):
        return None
    field, value = desc.imm(instr, "simm16") or 0, desc.imm(instr, "imm") or 0
    if field == _EXPERT_MODE and value & 3 in (0, 2):
        return "expert mode", value & 3
    return "replay mode" if field == _REPLAY_MODE and value & 1 else None


def _is_graphics(function: MachineFunction) -> bool:
    return "amdgpu_gfx" in function.ir.definitions.get(function.name, "").partition("@")[0]
