"""Pad code until every spacing rule holds on every path."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from mirtools.mir import Imm, MachineFunction, MachineInstr, Operand, Reg, RegFlag
from mirtools.passes.lower.nops.flow import Encounter, ExposedCode, Run
from mirtools.target import Target
from mirtools.target.footprint import VGPRS
from mirtools.target.hazards.exposure import ALU_WAIT, Exposure
from mirtools.target.hazards.rule import EVERY_FIELD, SCALAR_RESULTS, Role, Slot

_LONGEST_NOP = 16
_EXEC = Reg("$exec", RegFlag.IMPLICIT)

# The instructions that go before each index of a block, by the block's place.
_Additions = dict[int, dict[int, list[MachineInstr]]]


def insert_nops(function: MachineFunction, target: Target) -> list[tuple[MachineInstr, str]]:
    """Add what is missing, and nothing else. Returns the instructions padded, each with why.

    Padding is a nop, but for the few rules that need a move or an `s_wait_alu`. What only the
    way into a loop needs goes in front of the loop.
    """
    code = ExposedCode(function, target)
    reasons = _add_alu_waits(code)
    for slot in code.slots_in_use():
        replayed = code.replayed if slot is Slot.WAIT_STATE else 0
        padding = _Padding(code, slot, replayed)
        code.sweep(slot, padding.visit, replayed, padding.forget)
        _add(code, padding.additions())
        reasons += padding.reasons.items()
    return reasons


class _Padding:
    def __init__(self, code: ExposedCode, slot: Slot, replayed: int) -> None:
        self._code, self._slot, self._replayed = code, slot, replayed
        self._slots: dict[Exposure, tuple[int, int, int]] = {}  # place, index, how many
        # What each instruction needs at the end of a preheader.
        self._debts: dict[Exposure, list[Encounter]] = {}
        self._runs: dict[Exposure, Run] = {}  # that end with each access
        self.reasons: dict[MachineInstr, str] = {}

    def visit(self, place: int, index: int, encounters: list[Encounter]) -> int:
        item = self._code.blocks[place][index]
        slots = self._slots[item][2] if item in self._slots else 0
        can_hoist = self._slot >= Slot.VALU
        for encounter in encounters:
            if encounter.missing > slots and (encounter.preheader is None or not can_hoist):
                slots = encounter.missing
                self._explain(item, encounter)
        if item.traits & self._replayed:
            run = self._run_before(place, index)
            if not slots and run.refuses(item):
                slots = 1
                self.reasons[item.instr] = "would spoil a run of accesses that XNACK may replay"
            self._runs[item] = (Run() if slots else run).joined(item)
        if slots:
            self._slots[item] = place, index, slots
        self._debts[item] = [
            encounter._replace(distance=encounter.distance + slots)
            for encounter in encounters
            if encounter.missing > slots
        ]
        return slots

    def forget(self, place: int) -> None:
        for item in self._code.blocks[place]:
            self._slots.pop(item, None)
            self._debts.pop(item, None)
            self.reasons.pop(item.instr, None)

    def additions(self) -> _Additions:
        blocks = self._code.blocks
        additions: _Additions = defaultdict(dict)
        for item, (place, index, slots) in self._slots.items():
            additions[place][index] = _filler(item, self._slot, slots)
        owed: dict[int, tuple[int, Exposure]] = {}
        for item, encounters in self._debts.items():
            for encounter in encounters:
                assert encounter.preheader is not None
                if encounter.missing > owed.get(encounter.preheader, (0, item))[0]:
                    owed[encounter.preheader] = encounter.missing, item
                    self._explain(item, encounter)
        for place, (slots, item) in owed.items():
            body = takewhile(lambda member: "Terminator" not in member.desc.flags, blocks[place])
            end = len(list(body))
            additions[place].setdefault(end, []).extend(_filler(item, self._slot, slots))
        return additions

    def _explain(self, item: Exposure, encounter: Encounter) -> None:
        first, guard, distance, _ = encounter
        self.reasons[item.instr] = first.describe(guard, item, distance)

    def _run_before(self, place: int, index: int) -> Run:
        kind = self._code.blocks[place][index].traits & self._replayed
        previous = next(self._code.run_before(place, index, kind), None)
        return self._runs[previous] if previous else Run()


def _filler(anchor: Exposure, slot: Slot, slots: int) -> list[MachineInstr]:
    if slot is Slot.WAIT_STATE:
        lengths = (min(left, _LONGEST_NOP) for left in range(slots, 0, -_LONGEST_NOP))
        return [_derive(anchor, "S_NOP", Imm(length - 1)) for length in lengths]
    if slot is Slot.SGPR_WRITE:
        return [_derive(anchor, ALU_WAIT, Imm(EVERY_FIELD & ~SCALAR_RESULTS))]
    if slot is Slot.WORKING_VALU:
        # Hardware discards `v_nop` too early for this rule; a move onto itself is as harmless.
        operand = "src0" if anchor.registers(Role.A) & VGPRS else "vdst"
        register = anchor.desc.reg(anchor.instr, operand)
        assert register is not None
        source = Reg(register.name, RegFlag.UNDEF if register.is_def or register.is_undef else 0)
        return [_derive(anchor, "V_MOV_B32_e32", Reg(register.name, RegFlag.DEF), source, _EXEC)]
    return [_derive(anchor, "V_NOP_e32", _EXEC) for _ in range(slots)]


def _derive(anchor: Exposure, opcode: str, *operands: Operand) -> MachineInstr:
    instr = anchor.instr.derive(opcode, operands)
    instr.flags = ()
    return instr


def _add_alu_waits(code: ExposedCode) -> list[tuple[MachineInstr, str]]:
    reasons = []
    for rule in code.target.hardware.hazards.alu_waits:
        additions: _Additions = defaultdict(dict)
        for place, block in enumerate(code.blocks):
            for index, item in enumerate(block):
                if not item.traits & rule.traits:
                    continue
                side = block[index + 1 :] if rule.is_after else reversed(block[:index])
                beside = takewhile(lambda other: other.is_bookkeeping, side)
                if not any(other.waits_for(rule.fields) for other in beside):
                    wait = _derive(item, ALU_WAIT, Imm(EVERY_FIELD & ~rule.fields))
                    additions[place][index + rule.is_after] = [wait]
                    reasons.append((item.instr, rule.describe()))
        _add(code, additions)
    return reasons


def _add(code: ExposedCode, additions: _Additions) -> None:
    for place, added in additions.items():
        block, old = code.function.blocks[place], code.blocks[place]
        before = {old[index].instr: new for index, new in added.items() if index < len(old)}
        for whole in block:
            if whole.bundled:
                if whole.opcode == "BUNDLE" and whole.bundled[0] in before:
                    before[whole] = before.pop(whole.bundled[0])
                whole.bundled = tuple(_with(before, whole.bundled))
        block.instructions = _with(before, block.instructions) + added.get(len(old), [])
        code.blocks[place] = []
        for index in range(len(old) + 1):
            code.blocks[place] += [Exposure(new, code.target) for new in added.get(index, ())]
            code.blocks[place] += old[index : index + 1]


def _with(
    before: dict[MachineInstr, list[MachineInstr]], instrs: Iterable[MachineInstr]
) -> list[MachineInstr]:
    return [each for instr in instrs for each in (*before.get(instr, ()), instr)]
