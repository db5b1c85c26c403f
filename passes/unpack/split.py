"""Turn one packed instruction into two ordinary ones that compute the same bits.

The packed form reads all its sources before it writes, so the half that goes first must not
overwrite what the other reads. Nothing here edits a function.
"""

from typing import NamedTuple

from mirtools.mir import Imm, MachineFunction, MachineInstr, Operand, Reg, RegFlag
from mirtools.target import Target, packed
from mirtools.target.constant_bus import INLINE_F16, INLINE_F32, INLINE_INTEGERS, fits_constant_bus
from mirtools.target.footprint import Numbering
from mirtools.target.packed import Halves
from mirtools.target.registers import subreg_name

LOW, HIGH = 0, 1

SWAPPED = "overlap: each half overwrites a source of the other"
CONSTANT_BUS = "constant bus: one half would read two different scalar registers"

_LIFE_ENDS = RegFlag.KILL | RegFlag.DEAD


class Split(NamedTuple):
    """The two halves in the order to issue them. `slots` counts a nop that llc puts between."""

    first: MachineInstr
    second: MachineInstr
    high_first: bool
    slots: int


def split_packed(instr: MachineInstr, function: MachineFunction, target: Target) -> Split | str:
    """The halves of a packed instruction, or the rule that keeps it whole."""
    if target.desc(instr).name not in packed.UNPACKED:
        return "opcode: only arithmetic with a known, exact equivalent is split"
    whole = Packed(instr, function, target)
    if objection := whole.objection():
        return objection
    for first, second in ((LOW, HIGH), (HIGH, LOW)):
        if not whole.writes(first) & whole.reads(second):
            return whole.split(first, second)
    return SWAPPED


class Packed:
    """A packed instruction, seen as a low and a high half."""

    def __init__(self, instr: MachineInstr, function: MachineFunction, target: Target) -> None:
        self.instr, self.function, self.target = instr, function, target
        self._numbering = Numbering(function, target)
        desc = target.desc(instr)
        self.form = packed.UNPACKED[desc.name]
        names = [name for name in ("src0", "src1", "src2") if name in desc.index]
        self.sources = [instr.operands[desc.index[name]] for name in names]
        self.modifiers = [desc.imm(instr, f"{name}_modifiers") or 0 for name in names]
        self.clamp = desc.imm(instr, "clamp") or 0
        self.result = instr.defs()[0]
        self.implicit = [op for op in instr.operands if isinstance(op, Reg) and op.is_implicit]
        self._halves_of = {
            register: self._half_units(register)
            for register in (self.result, *self.sources)
            if isinstance(register, Reg)
        }
        # By the half of the result: which half of each source it reads, and the dword of that.
        self._selections = [
            [HIGH if bits & packed.READS_HIGH[half] else LOW for bits in self.modifiers]
            for half in (LOW, HIGH)
        ]
        self._sources_of = [
            [
                self._part(source, selected) if isinstance(source, Reg) else source
                for source, selected in zip(self.sources, selections, strict=True)
            ]
            for selections in self._selections
        ]

    def objection(self) -> str:
        """The rule, other than overlap, that the operands break; or ''."""
        form = self.form
        if self.clamp and not form.clamps:
            return "clamp: the ordinary instruction is not known to saturate in the same way"
        if not form.is_float and any(bits & sum(packed.NEGATES) for bits in self.modifiers):
            return "negation: the ordinary integer instruction has no such modifier"
        for source, bits in zip(self.sources, self.modifiers, strict=True):
            if not isinstance(source, Reg) and (objection := self._constant_fault(source, bits)):
                return objection
        if not all(map(self._has_halves, self._halves_of)):
            return "operands: a register cannot be named half by half"
        if self.exceeds_constant_bus():
            return CONSTANT_BUS
        # It would stand on the first half and seem to overwrite the sources of the second.
        overwritten = self._units(*(op for op in self.implicit if op.is_def))
        kept = self._units(*(op for op in self.implicit if op.is_use))
        if overwritten and overwritten & ~kept & self._units(*self.sources):
            return "overlap: an implicit definition covers a source"
        return ""

    def exceeds_constant_bus(self) -> bool:
        """A pair of SGPRs counts once when packed, but its two dwords count separately."""
        return not all(
            fits_constant_bus(self._sources_of[half], self.function, self.target)
            for half in (LOW, HIGH)
        )

    def reads(self, half: int) -> int:
        """What one half of the result is computed from."""
        found = 0
        for source, selected in zip(self.sources, self._selections[half], strict=True):
            found |= self._halves_of[source][selected] if isinstance(source, Reg) else 0
        return found

    def writes(self, half: int) -> int:
        return self._halves_of[self.result][half]

    def split(self, first: int, second: int) -> Split:
        # `undef` says that the rest of the register is dead, which only the first half may say.
        starts_life = self.result.is_virtual and (self.result.is_undef or not self.result.subreg)
        results = [self._part(self.result, half) for half in (first, second)]
        results = [result.with_flags(remove=RegFlag.UNDEF) for result in results]
        read_later = any(
            isinstance(source, Reg) and source.name == self.result.name and not source.is_undef
            for source in self.sources
        )
        if starts_life and results[0].subreg and not read_later:
            results[0] = results[0].with_flags(RegFlag.UNDEF)
        shares_dword = self.form.halves is not Halves.DWORDS
        spares_source = shares_dword and bool(self.writes(second) & self.reads(second))
        keeps_other = spares_source or (shares_dword and first == HIGH)
        # gfx950 cannot forward a selected word to the next vector instruction.
        needs_nop = keeps_other and (self.form.halves is Halves.SDWA or first == HIGH)
        implicit = [op.with_flags(remove=_LIFE_ENDS) for op in self.implicit]
        return Split(
            self._build(first, results[0], implicit, keeps_other),
            self._build(second, results[1], [op for op in implicit if op.is_use], shares_dword),
            high_first=first == HIGH,
            slots=3 if needs_nop else 2,
        )

    def _build(
        self, half: int, result: Reg, implicit: list[Reg], keeps_other: bool
    ) -> MachineInstr:
        """One half. With `keeps_other` it leaves the other 16 bits of its dword as they are."""
        named: dict[str, Operand | int] = {
            "vdst": result,
            "clamp": self.clamp,
            "dst_sel": packed.SDWA_WORD[half] if keeps_other else packed.SDWA_DWORD,
            "dst_unused": packed.SDWA_PRESERVE if keeps_other else packed.SDWA_PAD,
        }
        parts = zip(self._sources_of[half], self.modifiers, self._selections[half], strict=True)
        for number, (source, bits, selected) in enumerate(parts):
            modifiers = packed.VOP3_NEGATE if bits & packed.NEGATES[half] else 0
            if self.form.halves is Halves.OP_SEL:
                modifiers |= packed.VOP3_READ_HIGH if selected and isinstance(source, Reg) else 0
                modifiers |= packed.VOP3_WRITE_HIGH if number == 0 and half == HIGH else 0
            named[f"src{number}"] = source
            named[f"src{number}_modifiers"] = modifiers
            named[f"src{number}_sel"] = packed.SDWA_WORD[selected]
        layout = self.target.opcode(self.form.opcode).operands
        values = [named.get(operand.name, 0) for operand in layout]
        operands = [Imm(value) if isinstance(value, int) else value for value in values]
        operands += implicit
        if keeps_other:
            flags = RegFlag.IMPLICIT | result.flags & RegFlag.RENAMABLE
            operands.append(Reg(result.name, flags, result.subreg, tied_def=0))
        return self.instr.derive(self.form.opcode, operands)

    def _part(self, register: Reg, half: int) -> Reg:
        """The dword that holds a half. It loses `killed`, as the other half may still read it."""
        register = register.with_flags(remove=_LIFE_ENDS)
        if self.form.halves is not Halves.DWORDS:
            return register
        if register.is_virtual:
            pair = self.target.subreg(register.subreg)
            return register._replace(subreg=subreg_name((pair.offset // 32 if pair else 0) + half))
        physical = self.target.register(register.name)
        if physical is None or physical.bank == "special":
            return register.renamed(register.name + ("_lo", "_hi")[half])
        return register.renamed(physical._replace(first=physical.first + half, dwords=1).name)

    def _has_halves(self, register: Reg) -> bool:
        units = 2 if self.form.halves is Halves.DWORDS else 1
        named = register.is_virtual or self.target.register(self._part(register, HIGH).name)
        return bool(named) and all(half.bit_count() == units for half in self._halves_of[register])

    def _half_units(self, register: Reg) -> tuple[int, int]:
        units = self._units(register.with_flags(remove=RegFlag.UNDEF))
        low = units & (1 << units.bit_length() - units.bit_count() // 2) - 1
        return low, units ^ low

    def _units(self, *operands: Operand) -> int:
        return self._numbering.registers(operands)

    def _constant_fault(self, source: Operand, bits: int) -> str:
        if self.form.halves is Halves.SDWA:
            return "constant: an SDWA instruction takes only registers"
        if not isinstance(source, Imm) or not self._is_inline(source.value):
            return "constant: it is not an inline constant of the ordinary instruction"
        if source.value and bits & sum(packed.READS_HIGH):
            return "constant: what the hardware reads as its high half is not known"
        return ""

    def _is_inline(self, value: int) -> bool:
        if value in INLINE_INTEGERS:
            return True
        if self.form.halves is not Halves.DWORDS:
            return self.form.is_float and value in INLINE_F16
        # llc prints a 32-bit pattern with or without its sign.
        return value % (1 << 32) in INLINE_F32 or value - (1 << 32) in range(-16, 0)
