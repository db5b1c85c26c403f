"""How many VGPRs SSA code occupies once its copies are coalesced.

Instruction selection carries an accumulator round a loop dword by dword, so that plain register
pressure counts it twice: as a tuple, and as the copies of its parts. This counts values instead.
It also lets a load sink towards its first use, as llc's scheduler does when it is short of room.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate

from mirtools.analysis import Analyses
from mirtools.analysis.lanes import Lanes
from mirtools.mir import MachineBasicBlock, MachineInstr, Operand, Reg, Symbolic

# A register or bank, and a dword of it.
Dword = tuple[str, int]

# llc does not sink loads all the way, and wide tuples leave gaps. On scaled GEMMs near limits of
# 128 to 1,024 VGPRs, it took one more WMMA operand, or a sixteenth of the limit, not to spill.
_LEAST_MARGIN = 16
_MARGIN_SHARE = 16


class Occupied:
    def __init__(self, analyses: Analyses) -> None:
        self._analyses = analyses
        self._origins: dict[Dword, Dword] = {}
        self._curves: dict[int, list[int]] = {}
        flow = analyses.control_flow
        # This order sees a definition before its uses.
        for number in flow.order:
            for instr in flow.blocks[number]:
                for copy, source in self._copied_dwords(instr):
                    self._origins[copy] = self._origins.get(source, source)

    def curve(self, block: MachineBasicBlock) -> list[int]:
        """For each instruction, the values that it reads or writes or that are live across it."""
        if block.number not in self._curves:
            margin = max(_LEAST_MARGIN, self._analyses.occupancy.vgpr_limit // _MARGIN_SHARE)
            in_order = list(self._walk_back(block))[::-1]
            self._curves[block.number] = [
                count - max(0, early - margin)
                for count, early in zip(in_order, self._loaded_early(block), strict=False)
            ]
        return self._curves[block.number]

    def _loaded_early(self, block: MachineBasicBlock) -> Iterator[int]:
        """For each instruction, the loaded values that are not needed yet and could come later."""
        changes = [0] * len(block.instructions)
        waiting: dict[Dword, int] = {}
        for position, instr in enumerate(block):
            flags = self._analyses.target.desc(instr).flags
            effects = self._analyses.lanes.effects(instr)
            if not {"MayStore", "SideEffects", "Call", "Unknown"}.isdisjoint(flags):
                waiting.clear()
            elif instr.opcode not in ("COPY", "REG_SEQUENCE"):
                for dword in self._dwords(effects.reads):
                    loaded = waiting.pop(self._origins.get(dword, dword), None)
                    if loaded is not None:
                        changes[loaded] += 1
                        changes[position] -= 1
                if "MayLoad" in flags:
                    waiting.update(dict.fromkeys(self._dwords(effects.writes), position))
        return accumulate(changes)

    def _walk_back(self, block: MachineBasicBlock) -> Iterator[int]:
        lanes = self._analyses.lanes
        live: set[Dword] = set()
        holders: Counter[Dword] = Counter()

        def add(dwords: Iterable[Dword]) -> None:
            fresh = set(dwords) - live
            live.update(fresh)
            holders.update(self._origins.get(dword, dword) for dword in fresh)

        add(
            (key, half // 2)
            for key, mask in self._analyses.liveness.live_out[block.number].items()
            if lanes.bank(key) == "vgpr"
            for half in range(mask.bit_length())
            if mask >> half & 1
        )
        for instr in reversed(block.instructions):
            effects = lanes.effects(instr)
            reads = [] if instr.opcode == "PHI" else self._dwords(effects.reads)
            writes = self._dwords(effects.writes)
            add(reads + writes)
            yield len(holders)
            for dword in set(writes).difference(reads):
                live.remove(dword)
                origin = self._origins.get(dword, dword)
                holders[origin] -= 1
                if not holders[origin]:
                    del holders[origin]

    def _copied_dwords(self, instr: MachineInstr) -> Iterator[tuple[Dword, Dword]]:
        if instr.opcode == "COPY":
            yield from zip(*map(self._virtual_dwords, instr.operands[:2]), strict=False)
        elif instr.opcode == "REG_SEQUENCE":
            whole = self._virtual_dwords(instr.operands[0])
            for source, index in zip(instr.operands[1::2], instr.operands[2::2], strict=False):
                name = index.text.removeprefix("%subreg.") if isinstance(index, Symbolic) else ""
                if part := self._analyses.target.subreg(name):
                    copies = whole[part.offset // 32 :]
                    yield from zip(copies, self._virtual_dwords(source), strict=False)

    def _virtual_dwords(self, operand: Operand) -> list[Dword]:
        if not isinstance(operand, Reg) or not operand.is_virtual or operand.is_undef:
            return []
        lanes = self._analyses.lanes.of(operand.name, operand.subreg)
        return self._dwords([lanes] if lanes else [])

    def _dwords(self, spans: Iterable[Lanes]) -> list[Dword]:
        return [
            (span.key, dword)
            for span in spans
            if self._analyses.lanes.bank(span.key) == "vgpr"
            for dword in range(span.start // 2, (span.stop + 1) // 2)
        ]
