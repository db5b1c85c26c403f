"""Which parts of which registers an instruction reads and writes.

A *lane* is a 16-bit half of a register, as in LLVM's lane masks; it is not a thread of the wave.
A set of lanes maps a key to a bit mask. The key of a virtual register is its name, and bit 0 is
its lowest half. Physical registers are keyed by bank, with bits 2n and 2n + 1 for register n.
"""

from collections.abc import Iterable
from typing import NamedTuple

from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target import Target
from mirtools.target.registers import BANK_START

LaneSet = dict[str, int]

# Operands that read another register under a name of their own.
_VIEWS = {"$src_scc": "$scc", "$src_vccz": "$vcc", "$src_execz": "$exec"}
_LOW_HALVES = int("01" * 1024, 2)


class Lanes(NamedTuple):
    """The lanes from `start` up to `stop` of one key, and the same as a mask."""

    key: str
    mask: int
    start: int
    stop: int


class Effects(NamedTuple):
    """What an instruction, or a whole bundle, does to registers.

    `discards` holds the whole of each register that is written by `undef %1.sub0 = ...`: its other
    lanes lose their values.
    """

    reads: tuple[Lanes, ...]
    writes: tuple[Lanes, ...]
    discards: tuple[Lanes, ...]


def is_debug(instr: MachineInstr) -> bool:
    return instr.opcode.startswith("DBG_")


def count_dwords(mask: int) -> int:
    """How many 32-bit registers have a lane in a mask."""
    return ((mask | mask >> 1) & _LOW_HALVES).bit_count()


class RegisterLanes:
    """Maps the operands and instructions of one function to lanes."""

    def __init__(self, function: MachineFunction, target: Target) -> None:
        self._function = function
        self._target = target
        self._lanes: dict[tuple[str, str], Lanes | None] = {}
        self._effects: dict[MachineInstr, Effects] = {}
        self._banks = {bank: bank for bank in BANK_START}

    def of(self, name: str, subreg: str = "") -> Lanes | None:
        """The lanes of a register or sub-register; None for `$noreg` and the null register."""
        try:
            return self._lanes[name, subreg]
        except KeyError:
            lanes = self._lanes[name, subreg] = self._locate(name, subreg)
            return lanes

    def bank(self, key: str) -> str:
        """vgpr, agpr, sgpr, ttmp or special. A class of both VGPRs and AGPRs counts as vgpr."""
        if key not in self._banks:
            reg_class = self._target.reg_class(self._function.reg_class(key))
            banks = reg_class.banks if reg_class else ()
            self._banks[key] = banks[0] if len(banks) == 1 else "vgpr"
        return self._banks[key]

    def effects(self, instr: MachineInstr) -> Effects:
        """`undef` operands, debug instructions and values made inside a bundle are not reads."""
        effects = self._effects.get(instr)
        if effects is None:
            effects = self._bundle_effects(instr) if instr.bundled else self._own_effects(instr)
            self._effects[instr] = effects
        return effects

    def forget(self, edited: Iterable[MachineInstr]) -> None:
        for instr in edited:
            self._effects.pop(instr, None)

    def _own_effects(self, instr: MachineInstr) -> Effects:
        if is_debug(instr):
            return Effects((), (), ())
        reads, writes, discards = [], [], []
        for operand in instr.operands:
            if type(operand) is not Reg or not (lanes := self.of(operand.name, operand.subreg)):
                continue
            if operand.flags & RegFlag.DEF:
                writes.append(lanes)
                if operand.flags & RegFlag.UNDEF and operand.subreg:
                    discards.append(self.of(operand.name) or lanes)
            elif not operand.flags & RegFlag.UNDEF:
                reads.append(lanes)
        return Effects(tuple(reads), tuple(writes), tuple(discards))

    def _bundle_effects(self, header: MachineInstr) -> Effects:
        reads: list[Lanes] = []
        writes: list[Lanes] = []
        discards: list[Lanes] = []
        written: LaneSet = {}
        for member in header.bundled if header.opcode == "BUNDLE" else header.walk():
            own = self._own_effects(member)
            for lanes in own.reads:
                reads += _runs(lanes.key, lanes.mask & ~written.get(lanes.key, 0))
            for lanes in own.writes:
                written[lanes.key] = written.get(lanes.key, 0) | lanes.mask
            writes += own.writes
            discards += own.discards
        return Effects(tuple(reads), tuple(writes), tuple(discards))

    def _locate(self, name: str, subreg: str) -> Lanes | None:
        target = self._target
        if name[0] == "%":
            reg_class = target.reg_class(self._function.reg_class(name))
            key, start, count = name, 0, max(1, reg_class.bits // 16) if reg_class else 2
        else:
            register = target.register(_VIEWS.get(name, name))
            if register is None or name.startswith("$sgpr_null"):
                return None
            key, count = register.bank, len(register.units)
            start = register.units.start - 2 * BANK_START[key]
        if subreg and (part := target.subreg(subreg)):
            start, count = start + part.halves.start, len(part.halves)
        return _span(key, start, count)


def _span(key: str, start: int, count: int) -> Lanes:
    return Lanes(key, ((1 << count) - 1) << start, start, start + count)


def _runs(key: str, mask: int) -> list[Lanes]:
    runs = []
    while mask:
        lowest = mask & -mask
        run = mask & ~(mask + lowest)
        runs.append(_span(key, lowest.bit_length() - 1, run.bit_count()))
        mask ^= run
    return runs
