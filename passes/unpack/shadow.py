"""Fill the shadow of one MFMA, given the instructions from it to the next MFMA.

Time is counted in issue slots. The MFMA takes slot 0 and its shadow is slots 1 to N - 1. A
packed instruction there would wait for slot N, so it is split if its halves finish no later.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from mirtools.mir import Imm, MachineInstr, Symbolic
from mirtools.passes.base import Context
from mirtools.passes.unpack.split import Split, split_packed
from mirtools.target import InstrDesc, Target
from mirtools.target.footprint import Numbering
from mirtools.target.hazards.summary import spacing
from mirtools.target.packed import mfma_passes, never_coissued

# The usual shadow of the small shapes. Remarks reach at least this far.
_SHORTEST_REACH = 4


class Decision(NamedTuple):
    instr: MachineInstr
    is_split: bool
    reason: str


class Hazard(NamedTuple):
    """Registers of an MFMA, and the first slot in which llc lets an instruction touch them."""

    units: int
    ready: int
    only_writes: bool


@dataclass
class Shadow:
    """Takes instructions one by one, and leaves the rewritten run in `instructions`.

    Members of bundles are given too, and are in `bundled`. `hazards` holds those of earlier
    MFMAs, with slots counted from this one.
    """

    mfma: MachineInstr
    context: Context
    numbering: Numbering
    bundled: set[MachineInstr]
    hazards: list[Hazard]
    hoist: bool
    last_slot: bool
    decisions: list[Decision] = field(default_factory=list)

    def __post_init__(self) -> None:
        target = self.context.target
        self.passes = mfma_passes(self.mfma, target)
        self._reach = max(_SHORTEST_REACH, _longest_passes(self.mfma, target))
        # What issues beside the MFMA, then the first instruction that cannot and all after it.
        self._beside: list[MachineInstr] = []
        self._behind: list[MachineInstr] = []
        self._slot = 1  # the next one that is free for `_beside`
        self._given = 1  # the place of the next instruction in the input
        self._padded = 1  # its place in the output, with the nops that llc will add
        self._closed = ""  # why `_behind` cannot issue
        self.hazards = [*self.hazards, *self._own_hazards()]

    @property
    def instructions(self) -> list[MachineInstr]:
        return self._beside + self._behind

    def remaining_hazards(self) -> list[Hazard]:
        """The hazards that outlast this run, for the MFMA that follows it."""
        shifted = [hazard._replace(ready=hazard.ready - self._padded) for hazard in self.hazards]
        return [hazard for hazard in shifted if hazard.ready > 1]

    def add(self, instr: MachineInstr) -> None:
        is_near = self._given < self._reach
        slots = issue_slots(instr, self.context.target)
        self._given += slots
        if is_near and self._is_candidate(instr) and self._try_split(instr):
            return
        if slots:
            self._padded = self._start(instr, self._padded) + slots
        if is_near and not self._closed:
            self._pass_time(instr, slots)
        (self._beside if is_near and not self._closed else self._behind).append(instr)

    def _is_candidate(self, instr: MachineInstr) -> bool:
        desc = self.context.target.desc(instr)
        return desc.name.startswith("V_PK_") and never_coissued(desc)

    def _try_split(self, instr: MachineInstr) -> bool:
        split = split_packed(instr, self.context.function, self.context.target)
        objection = split if isinstance(split, str) else self._objection(instr, split)
        if objection or isinstance(split, str):
            self.decisions.append(Decision(instr, False, objection))
            return False
        start = self._start(instr, self._slot)
        reason = f"split at slot {start} of an MFMA of {self.passes} passes"
        if split.high_first:
            reason += ", high half first"
        if self._behind:
            reason += f", ahead of {self._behind[0].opcode}"
        self.decisions.append(Decision(instr, True, reason))
        self._beside += [split.first, split.second]
        self._slot = start + split.slots
        self._padded = max(self._padded + split.slots, self._slot)
        return True

    def _objection(self, instr: MachineInstr, split: Split) -> str:
        """The rule of timing or order that keeps a splittable instruction packed; or ''."""
        if instr in self.bundled or instr.bundled:
            return "bundle: its members stay as they are"
        if self._closed and (obstacle := self._obstacle(instr)):
            return f"{self._closed}{obstacle}"
        start = self._start(instr, self._slot)
        if start > self._slot and start >= self.passes:
            return "dependence: it waits for the registers of an MFMA until the shadow is over"
        if start >= self.passes:
            return f"shadow over: the {self.passes - 1} slots beside the MFMA are taken"
        if start + split.slots > self.passes + self.last_slot:
            return f"no room: its halves take {split.slots} slots, from slot {start}"
        return ""

    def _obstacle(self, instr: MachineInstr) -> str:
        """Why the halves cannot go ahead of what waits for the MFMA, as a clause; or ''."""
        if not self.hoist:
            return ", and hoisting is off"
        access = self.numbering.footprint(instr)
        for other in self._behind:
            if other.opcode.startswith("DBG_"):
                continue
            is_alone = other not in self.bundled and not other.bundled
            if not (is_alone and _is_plain_vector(self.context.target.desc(other))):
                return f", and nothing is moved above {other.opcode}"
            if access.conflicts(self.numbering.footprint(other)):
                return f", and it depends on {other.opcode}"
        return ""

    def _start(self, instr: MachineInstr, start: int) -> int:
        """The first slot from `start` in which llc lets an instruction issue."""
        if pending := [hazard for hazard in self.hazards if hazard.ready > start]:
            reads, writes = self.numbering.footprint(instr)
            for hazard in pending:
                if hazard.units & (writes if hazard.only_writes else reads | writes):
                    start = max(start, hazard.ready)
        return start

    def _pass_time(self, instr: MachineInstr, slots: int) -> None:
        """Account for an instruction that stays as it is."""
        desc = self.context.target.desc(instr)
        if never_coissued(desc):
            self._closed = f"never co-issued: {instr.opcode} before it waits for the MFMA to end"
        elif desc.is_unknown or "Call" in desc.flags or _has_assembly(instr):
            self._closed = f"unknown time: {instr.opcode} before it may outlast the MFMA"
        elif slots:
            start = self._start(instr, self._slot)
            if start > self._slot and start >= self.passes:
                self._closed = f"dependence: {instr.opcode} before it waits for an MFMA's registers"
            else:
                self._slot = start + slots

    def _own_hazards(self) -> list[Hazard]:
        target = self.context.target
        gaps = spacing(target, self.mfma)
        result = self.numbering.registers(self.mfma.defs())
        hazards = [Hazard(result, 1 + gaps.vector_read, only_writes=False)]
        desc = target.desc(self.mfma)
        if "XDL" in desc.flags:
            addend = self.numbering.registers([desc.operand(self.mfma, "src2")])
            hazards.append(Hazard(addend, 1 + gaps.source_write, only_writes=True))
        return hazards


def issue_slots(instr: MachineInstr, target: Target) -> int:
    """The least number of slots that an instruction takes."""
    if instr.opcode == "S_NOP" and isinstance(count := instr.operands[0], Imm):
        return max(count.value, 0) + 1
    may_be_empty = instr.opcode.startswith(("BUNDLE", "INLINEASM"))
    return 0 if may_be_empty or "Meta" in target.desc(instr).flags else 1


def _longest_passes(mfma: MachineInstr, target: Target) -> int:
    """The passes of this opcode with 8-bit inputs, which its mnemonic does not rule out."""
    zeroed = [Imm(0) if isinstance(operand, Imm) else operand for operand in mfma.operands]
    return mfma_passes(mfma.derive(mfma.opcode, zeroed), target)


def _has_assembly(instr: MachineInstr) -> bool:
    text = instr.operands[0] if instr.opcode.startswith("INLINEASM") and instr.operands else None
    return isinstance(text, Symbolic) and text.text != '&""'


def _is_plain_vector(desc: InstrDesc) -> bool:
    """Whether all that an instruction does is shown by its register operands."""
    hidden = {"SideEffects", "MayLoad", "MayStore", "Terminator", "Convergent"}
    indexed = "$m0" in desc.implicit_uses
    return "VALU" in desc.flags and hidden.isdisjoint(desc.flags) and not indexed
