"""Where registers are written and read, and which writes reach a read."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from mirtools.analysis.control_flow import ControlFlow
from mirtools.analysis.lanes import RegisterLanes, is_debug
from mirtools.mir import BlockRef, MachineBasicBlock, MachineInstr, Reg


class Site(NamedTuple):
    """The operand `instr.operands[place]`. `instr` may be a member of a bundle."""

    block: MachineBasicBlock
    instr: MachineInstr
    place: int

    @property
    def operand(self) -> Reg:
        operand = self.instr.operands[self.place]
        assert isinstance(operand, Reg)
        return operand


class DefUse:
    """The operands of each register in layout order, without debug uses and `BUNDLE` headers.

    A physical register matches every operand that overlaps it.
    """

    def __init__(self, flow: ControlFlow, lanes: RegisterLanes) -> None:
        self._flow = flow
        self._lanes = lanes
        self._defs: dict[str | tuple[str, int], list[Site]] = defaultdict(list)
        self._uses: dict[str | tuple[str, int], list[Site]] = defaultdict(list)
        self._places: dict[MachineInstr, int] = {}
        self._spans: dict[int, range] = {}
        for block in flow.blocks.values():
            start = len(self._places)
            for instr in block.walk():
                self._places[instr] = len(self._places)
                if not is_debug(instr) and instr.opcode != "BUNDLE":
                    self._record(block, instr)
            self._spans[block.number] = range(start, len(self._places))

    def defs(self, name: str) -> list[Site]:
        return self._sites(self._defs, name)

    def uses(self, name: str) -> list[Site]:
        return self._sites(self._uses, name)

    def place(self, instr: MachineInstr) -> int:
        """The index of an instruction in `function.walk()`."""
        return self._places[instr]

    def only_def(self, name: str) -> Site | None:
        """The definition of a register that has exactly one, as all have in SSA form."""
        sites = self.defs(name)
        return sites[0] if len(sites) == 1 else None

    def reaching_defs(self, use: Site) -> list[Site]:
        """The writes whose value `use` may read, lane by lane. A live-in has none."""
        register = use.operand
        wanted = self._lanes.of(register.name, register.subreg)
        if wanted is None or register.is_undef:
            return []
        sites = self.defs(register.name)
        places = [self._places[site.instr] for site in sites]
        pending = [(use.block.number, self._places[use.instr], wanted.mask)]
        source = use.instr.operands[use.place + 1] if use.instr.opcode == "PHI" else None
        if isinstance(source, BlockRef):
            pending = [(source.number, self._spans[source.number].stop, wanted.mask)]
        found = set()
        searched: dict[int, int] = defaultdict(int)
        while pending:
            number, stop, mask = pending.pop()
            first = bisect_left(places, self._spans[number].start)
            for index in reversed(range(first, bisect_left(places, stop))):
                written = sites[index].operand
                lanes = self._lanes.of(written.name, written.subreg)
                if lanes and lanes.mask & mask:
                    found.add(index)
                    mask &= ~lanes.mask
                if not mask or (written.is_undef and written.subreg):
                    break
            else:
                for earlier in self._flow.predecessors[number]:
                    if fresh := mask & ~searched[earlier]:
                        searched[earlier] |= fresh
                        pending.append((earlier, self._spans[earlier].stop, fresh))
        return [sites[index] for index in sorted(found)]

    def _record(self, block: MachineBasicBlock, instr: MachineInstr) -> None:
        for place, operand in enumerate(instr.operands):
            if type(operand) is Reg:
                table = self._defs if operand.is_def else self._uses
                site = Site(block, instr, place)
                for key in self._keys(operand.name):
                    table[key].append(site)

    def _keys(self, name: str) -> list[str | tuple[str, int]]:
        if name[0] == "%":
            return [name]
        lanes = self._lanes.of(name)
        if lanes is None:
            return []
        return [(lanes.key, dword) for dword in range(lanes.start // 2, (lanes.stop + 1) // 2)]

    def _sites(self, table: dict[str | tuple[str, int], list[Site]], name: str) -> list[Site]:
        if name[0] == "%":
            return table.get(name, [])
        wanted = self._lanes.of(name)
        sites = {
            (self._places[site.instr], site.place): site
            for key in self._keys(name)
            for site in table.get(key, ())
            if wanted and (lanes := self._lanes.of(site.operand.name)) and lanes.mask & wanted.mask
        }
        return [sites[place] for place in sorted(sites)]
