"""The live ranges of virtual VGPRs, in the slot indexes of llc's allocator."""

from collections import defaultdict
from dataclasses import dataclass, field

from mirtools.analysis import Analyses
from mirtools.analysis.lanes import LaneSet, is_debug
from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target import Target
from mirtools.target.registers import RegClass

# Each block start and each instruction has this many slots. Operands are read and written in
# the register slot, early-clobber results one before it, and a dead result ends one after.
SLOTS_PER_INSTR = 4
_REGISTER_SLOT = 2
_PHYSICAL = "vgpr"

Segment = tuple[int, int]


@dataclass(eq=False)
class Value:
    """A virtual VGPR. `parts` gives when each of its dwords is live, `segments` when any is."""

    name: str
    reg_class: RegClass
    parts: dict[int, list[Segment]] = field(default_factory=dict)
    segments: list[Segment] = field(default_factory=list)
    # The registers that llc hints it to because of a COPY, the most often copied first;
    # or else the one that it already prefers.
    partners: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.reg_class.dwords

    @property
    def takes_hint(self) -> bool:
        """Whether llc would keep a hint of ours. MIR can give one only to a numbered register."""
        return not self.partners and self.name[1:].isdecimal()

    @property
    def has_physical_partner(self) -> bool:
        return any(partner[0] == "$" for partner in self.partners)


class LiveRanges:
    """`values` by name, and when each physical VGPR that the code names is live (`fixed`)."""

    def __init__(self, function: MachineFunction, target: Target) -> None:
        self._function, self._target = function, target
        self._analyses = Analyses.of(function, target)
        self._lanes = self._analyses.lanes
        self._found: dict[str, dict[int, list[Segment]]] = defaultdict(lambda: defaultdict(list))
        self._written = self._written_lanes()
        self.block_starts: list[int] = []
        self.length = 0
        for block in function.blocks:
            instrs = [instr for instr in block if not is_debug(instr)]
            self.block_starts.append(self.length)
            self.length += (len(instrs) + 1) * SLOTS_PER_INSTR
            self._scan(instrs, self._analyses.liveness.live_out[block.number])
        self.fixed = dict(self._found.pop(_PHYSICAL, {}))
        self.values: dict[str, Value] = {}
        for name, parts in self._found.items():
            if reg_class := target.reg_class(function.reg_class(name)):
                joined = {dword: _joined(segments) for dword, segments in parts.items()}
                whole = _joined([segment for part in joined.values() for segment in part])
                self.values[name] = Value(name, reg_class, joined, whole)
        self._find_partners()

    def _written_lanes(self) -> LaneSet:
        """The VGPR lanes that are ever written. One that is only read holds nothing."""
        written = {_PHYSICAL: -1}
        for instr in self._function.walk():
            for key, mask, _, _ in self._lanes.effects(instr).writes:
                if self._lanes.bank(key) == _PHYSICAL:
                    written[key] = written.get(key, 0) | mask
        return written

    def _scan(self, instrs: list[MachineInstr], live_out: LaneSet) -> None:
        """Walk the last block so far backwards, keeping where each live dword's segment ends."""
        ends = {
            (key, dword): self.length
            for key, mask in live_out.items()
            for dword in self._dwords(key, mask)
        }
        slot = self.length + _REGISTER_SLOT
        for instr in reversed(instrs):
            slot -= SLOTS_PER_INSTR
            reads, writes, discards = self._lanes.effects(instr)
            early = _early_clobbers(instr)
            for key, mask, _, _ in writes:
                start = slot - (key in early)
                for dword in self._dwords(key, mask):
                    self._found[key][dword].append((start, ends.get((key, dword), slot + 1)))
                    # The other half of a 16-bit write may be live above.
                    if mask >> 2 * dword & 3 == 3:
                        ends.pop((key, dword), None)
            for key, mask, _, _ in discards:
                for dword in self._dwords(key, mask):
                    ends.pop((key, dword), None)
            for key, mask, _, _ in reads:
                for dword in self._dwords(key, mask):
                    ends.setdefault((key, dword), slot)
        for (key, dword), end in ends.items():
            self._found[key][dword].append((self.block_starts[-1], end))

    def _dwords(self, key: str, mask: int) -> list[int]:
        mask &= self._written.get(key, 0)
        return [dword for dword in range((mask.bit_length() + 1) // 2) if mask >> 2 * dword & 3]

    def _find_partners(self) -> None:
        weights: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for block in self._function.blocks:
            frequency = self._analyses.frequencies[block.number]
            for instr in block.walk():
                if instr.opcode != "COPY":
                    continue
                result, source = instr.operands[:2]
                assert type(result) is Reg and type(source) is Reg
                for own, other in ((result, source), (source, result)):
                    if own.name in self.values and self._is_copy_hint(own, other):
                        weights[own.name][other.name] += frequency
        for name, partners in weights.items():
            self.values[name].partners = sorted(
                partners, key=lambda other: (other[0] == "%", -partners[other], len(other), other)
            )
        for name, value in self.values.items():
            preferred = self._function.virtual_registers[name].preferred
            if preferred and not value.partners:
                value.partners = [preferred]

    def _is_copy_hint(self, own: Reg, other: Reg) -> bool:
        if other.is_virtual:
            return own.subreg == other.subreg
        return self.values[own.name].reg_class.contains(other.name)


def _early_clobbers(instr: MachineInstr) -> list[str]:
    return [
        operand.name if operand.is_virtual else _PHYSICAL
        for operand in instr.operands
        if type(operand) is Reg and operand.flags & RegFlag.EARLY_CLOBBER
    ]


def _joined(segments: list[Segment]) -> list[Segment]:
    joined: list[Segment] = []
    for start, stop in sorted(segments):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(stop, joined[-1][1]))
        else:
            joined.append((start, stop))
    return joined
