"""Turn an instruction's operands into functions that read and write a wave's registers.

A VGPR's number is its 8-bit field plus the group that the wave's mode gives its slot, whatever
the comment beside it says.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mirtools.execute.faults import Fatal, NotModelled
from mirtools.execute.memory import PRIVATE_BASE, SHARED_BASE
from mirtools.execute.numbers import Array
from mirtools.execute.wave import (
    ALL_LANES,
    EXEC,
    M0,
    NULL,
    SCALARS,
    SCC,
    TTMP,
    VCC,
    Flow,
    Mode,
    Slots,
    Wave,
    lane_mask,
)
from mirtools.mir import BlockRef, Imm, MachineFunction, MachineInstr, Reg
from mirtools.target.errata import Erratum, bf16_constants
from mirtools.target.opaque import opaque_words
from mirtools.target.registers import numbered_register

if TYPE_CHECKING:
    from mirtools.execute.program import Program

Read = Callable[[Wave], Array]
Write = Callable[[Wave, Array], None]
ReadScalar = Callable[[Wave], int]
WriteScalar = Callable[[Wave, int], None]

_SPECIAL = {
    "$vcc": (VCC, 2),
    "$vcc_lo": (VCC, 1),
    "$vcc_hi": (VCC + 1, 1),
    "$exec": (EXEC, 2),
    "$exec_lo": (EXEC, 1),
    "$exec_hi": (EXEC + 1, 1),
    "$m0": (M0, 1),
    "$src_scc": (SCC, 1),
    "$sgpr_null": (NULL, 1),
}
_CONSTANT_REGISTERS = {
    "$sgpr_null": 0,
    "$src_shared_base": SHARED_BASE,
    "$src_private_base": PRIVATE_BASE,
    "$src_flat_scratch_base": PRIVATE_BASE,
    "$src_flat_scratch_base_lo": PRIVATE_BASE,
    "$src_flat_scratch_base_hi": PRIVATE_BASE >> 32,
}
_INDEXED = {"src0": 1, "src1": 2, "src2": 4, "vdst": 8}  # the bits of `gpr_idx(...)`


class Register(NamedTuple):
    is_vector: bool
    first: int  # in `Wave.v` or `Wave.s`
    dwords: int
    half: str = ""

    @property
    def slots(self) -> Slots:
        start = self.first + SCALARS * self.is_vector
        return tuple(range(start, start + self.dwords))


class Operands:
    """Whatever is asked of it, it records in `flow`."""

    def __init__(
        self, program: Program, function: MachineFunction, instr: MachineInstr, mode: Mode
    ) -> None:
        self.program = program
        self.function = function
        self.instr = instr
        self.mode = mode
        self.desc = program.target.desc(instr)
        self.hardware = program.target.hardware
        self.lanes = program.target.wave_size
        self.index = self.desc.index
        self.flow = Flow(plain_name(instr.opcode))
        self.flows = [self.flow]
        self.queue = ""
        self.words = dict(word.partition(":")[::2] for word in opaque_words(instr))

    @property
    def name(self) -> str:
        return self.flow.name

    def has(self, name: str) -> bool:
        return name in self.index

    def imm(self, name: str, default: int = 0) -> int:
        if name not in self.index:
            return default
        operand = self.instr.operands[self.index[name]]
        if isinstance(operand, Imm):
            if Erratum.BF16_CONSTANT in self.hardware.hazards.errata:
                for constant in bf16_constants(self.instr, self.desc):
                    if constant.source == name:
                        return constant.value << 16
            return operand.value
        if isinstance(operand, Reg) and operand.name in _CONSTANT_REGISTERS:
            return _CONSTANT_REGISTERS[operand.name]
        if isinstance(operand, BlockRef):
            return self.program.starts[self.function.name, operand.number]
        return self.program.evaluate(str(operand), self.function)

    def register(self, name: str) -> Register | None:
        """None for a constant. `vcc`, `exec`, `scc` and `m0` name the implicit operands."""
        if name not in self.index:
            first = {"vcc": VCC, "exec": EXEC, "scc": SCC, "m0": M0}[name]
            return Register(False, first, self.lanes // 32 if first in (VCC, EXEC) else 1)
        operand = self.instr.operands[self.index[name]]
        if not isinstance(operand, Reg) or operand.name in _CONSTANT_REGISTERS:
            return None
        if operand.name in _SPECIAL:
            return Register(False, *_SPECIAL[operand.name])
        named = numbered_register(operand.name)
        if named is None:
            raise NotModelled(f"the register {operand.name[1:]}")
        first = named.first
        if named.bank == "ttmp":
            return Register(False, TTMP + first, named.dwords)
        if named.bank == "vgpr":
            first = first % 256 + 256 * self._group(self.index[name])
            first += self.mode.shift * bool(self.mode.indexed & _INDEXED.get(name, 0))
        allowed = self.program.launch.registers[named.bank]
        if first + named.dwords > allowed:
            message = f"{named.bank[0]}{first + named.dwords - 1} is beyond the {allowed}"
            raise Fatal("descriptor", f"{message} {named.bank.upper()}s of the kernel descriptor")
        first += self.program.launch.registers["vgpr"] * (named.bank == "agpr")
        return Register(named.is_vector, first, named.dwords, named.half)

    def _group(self, place: int) -> int:
        described = self.desc.operands
        tied = [at for at, operand in enumerate(described) if operand.tied_to == place]
        for candidate in (place, described[place].tied_to, *tied):
            for slot, places in enumerate(self.desc.msb_slots):
                if candidate in places:
                    return self.mode.groups >> 2 * slot & 3
        return 0

    def is_vector(self, name: str) -> bool:
        register = self.register(name)
        return register is not None and register.is_vector

    def source(self, name: str, part: int | None = None) -> Register | None:
        """A register that is read: all of it, or its dword `part`."""
        register = self.register(name)
        if register and part is not None:
            register = register._replace(first=register.first + part, dwords=1)
        self.flow.sources.append(register.slots if register else ())
        return register

    def mark(self, uses: list[Slots]) -> None:
        """Say what the last source is used as."""
        uses.append(self.flow.sources[-1])

    def scalar(self, name: str, bits: int = 32, part: int | None = None) -> ReadScalar:
        register = self.source(name, part)
        if register is None:
            value = self.imm(name) & (1 << bits) - 1
            return lambda wave: value
        first, last = register.first, register.first + min(register.dwords, bits // 32 or 1)
        if last == first + 1:
            return lambda wave: wave.s[first]
        if last == first + 2:
            return lambda wave: wave.s[first] | wave.s[first + 1] << 32
        return lambda wave: sum(word << 32 * at for at, word in enumerate(wave.s[first:last]))

    def mask(self, name: str) -> ReadScalar:
        """A bit for each lane."""
        return self.scalar(name, self.lanes)

    def set_scalar(self, name: str, bits: int | None = None) -> WriteScalar:
        register = self.register(name)
        if register is None:
            return lambda wave, value: None
        register = register._replace(dwords=bits // 32 if bits else register.dwords)
        self.flow.results.append(register.slots)
        first, dwords = register.first, register.dwords
        is_exec = first in (EXEC, EXEC + 1)

        def write(wave: Wave, value: int) -> None:
            for at in range(dwords):
                wave.s[first + at] = value >> 32 * at & 0xFFFFFFFF
            if is_exec:
                wave.follow_exec()

        return write

    def set_mask(self, name: str) -> Write:
        """Write a flag for each lane; those that EXEC turns off get 0."""
        write = self.set_scalar(name, self.lanes)
        return lambda wave, flags: write(wave, lane_mask(flags) & wave.exec)

    def dword(self, name: str, part: int | None = None) -> Read:
        """32 bits for each lane. What it returns may be the register itself."""
        if self.is_vector(name):
            register = self.source(name, part)
            assert register
            row = register.first
            return lambda wave: wave.v[row]
        return self._spread(name, self.scalar(name, 32, part), np.uint32)

    def qword(self, name: str) -> Read:
        if self.is_vector(name):
            read = self.rows(name)
            return lambda wave: np.ascontiguousarray(read(wave).T).view(np.uint64)[:, 0]
        return self._spread(name, self.scalar(name, 64), np.uint64)

    def _spread(self, name: str, read: ReadScalar, dtype: type) -> Read:
        zeros: Array = np.zeros(self.lanes, dtype)
        if self.register(name):
            return lambda wave: zeros + read(wave)
        constant = zeros + self.imm(name) % (1 << 8 * zeros.itemsize)
        return lambda wave: constant

    def rows(self, name: str) -> Read:
        """A tuple of vector registers, a row each."""
        register = self.source(name)
        if register is None or not register.is_vector:
            raise NotModelled(f"a scalar as {name}")
        rows = slice(register.first, register.first + register.dwords)
        return lambda wave: wave.v[rows]

    def result(self, name: str) -> Register:
        register = self.register(name)
        assert register
        self.flow.results.append(register.slots)
        return register

    def set_rows(self, name: str) -> Write:
        """Write the lanes that EXEC turns on, of one register or several."""
        register = self.result(name)
        first = register.first
        rows = first if register.dwords == 1 else slice(first, first + register.dwords)

        def write(wave: Wave, values: Array) -> None:
            if wave.active is ALL_LANES:
                wave.v[rows] = values
            else:
                np.copyto(wave.v[rows], values, "unsafe", wave.enabled)

        return write


def plain_name(opcode: str) -> str:
    """LLVM's opcode without the words in lower case, which tell only its encoding."""
    words = opcode.split("_")
    return "_".join(word for word in words if word == word.upper())
