"""A function as steps: its blocks, the edges that leave them, and what is live on each."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from mirtools.check.findings import UnsupportedError
from mirtools.check.locations import Location, Locations
from mirtools.check.rules import Rules
from mirtools.check.steps import (
    WRITES_INACTIVE,
    Builder,
    Step,
)
from mirtools.check.translation import Translations, Translator
from mirtools.check.values import Value
from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction, MachineInstr, Reg

# These change no value. Switches and padding have checks of their own.
_HINTS = frozenset(
    {"BUNDLE", "S_DELAY_ALU", "S_CLAUSE", "S_SET_VGPR_MSB", "S_BRANCH", "PHI", "CFI_INSTRUCTION"}
    | {"SCHED_BARRIER", "SCHED_GROUP_BARRIER", "IGLP_OPT", "FAKE_USE", "PSEUDO_PROBE"}
    | {"DBG_VALUE", "DBG_VALUE_LIST", "DBG_INSTR_REF", "DBG_PHI", "DBG_LABEL"}
)


class Stretch(NamedTuple):
    """Steps, each with its instruction, after which control may go to the blocks `targets`."""

    steps: list[Step]
    instrs: list[MachineInstr]
    targets: list[int]
    code: list[MachineInstr]  # those without steps too


@dataclass(eq=False)
class Block:
    """Blocks are named by their place in the layout. `phis` is by predecessor, then by result."""

    source: MachineBasicBlock
    stretches: list[Stretch] = field(default_factory=list)
    phis: dict[int, dict[Location, Location]] = field(default_factory=dict)
    constants: dict[Location, Value] = field(default_factory=dict)
    live: list[Location] = field(default_factory=list)  # after the PHIs

    @property
    def targets(self) -> list[int]:
        return [target for stretch in self.stretches for target in stretch.targets]


class Program:
    """`pair` is both functions: a call or a return concerns the registers of either."""

    def __init__(
        self,
        function: MachineFunction,
        pair: tuple[MachineFunction, MachineFunction],
        locations: Locations,
        translations: Translations,
        rules: Rules,
    ) -> None:
        self.function, self.locations, self.rules = function, locations, rules
        self.opcodes = {instr.opcode for instr in function.walk()}
        self.builder = Builder(function, locations, rules.keeps_inactive_lanes)
        self._translator = Translator(self.builder, pair, translations, rules)
        self._places = {block.number: place for place, block in enumerate(function.blocks)}
        self.blocks = [self._translate_block(block) for block in function.blocks]
        self.is_kernel = self._translator.is_kernel

    def steps(self) -> Iterable[Step]:
        return (step for block in self.blocks for part in block.stretches for step in part.steps)

    def changes_lanes(self) -> bool:
        """Whether any write may reach other lanes than those that are active on entry."""
        mask = set(self.locations.exec)
        return any(
            step.inactive & WRITES_INACTIVE or not mask.isdisjoint(step.results)
            for step in self.steps()
        )

    def _translate_block(self, source: MachineBasicBlock) -> Block:
        block, place = Block(source), self._places[source.number]
        describe = self.locations.target.desc
        stretch = Stretch([], [], [], [])
        block.stretches.append(stretch)
        listed = [self._place_of(successor.number) for successor in source.successors or ()]
        for header in source:
            for instr in header.walk() if header.bundled else (header,):
                desc = describe(instr)
                if instr.opcode == "PHI":
                    self._add_phi(block, instr)
                    continue
                if instr.opcode != "BUNDLE":
                    stretch.code.append(instr)
                if instr.opcode not in _HINTS:
                    steps = self._translator.steps_of(instr, desc, header)
                    stretch.steps.extend(steps)
                    stretch.instrs.extend([instr] * len(steps))
                if "Terminator" not in desc.flags and "Variadic" not in desc.flags:
                    continue
                named = [self._place_of(op.number) for op in instr.operands if type(op) is BlockRef]
                stretch.targets.extend(listed if "IndirectBranch" in desc.flags else named)
                if "Barrier" in desc.flags or "Return" in desc.flags:
                    return block
                if named:
                    stretch = Stretch([], [], [], [])
                    block.stretches.append(stretch)
        if place + 1 < len(self.function.blocks) and source.successors != ():
            stretch.targets.append(place + 1)
        stretch.targets.extend([other for other in listed if other not in block.targets])
        if not stretch.targets:
            stretch.steps.extend(self._translator.end_of_fragment())
            stretch.instrs.append(MachineInstr("the end of the code"))
        return block

    def _place_of(self, number: int) -> int:
        if number not in self._places:
            raise self.function.error(None, f"@{self.function.name} has no bb.{number}")
        return self._places[number]

    def _add_phi(self, block: Block, instr: MachineInstr) -> None:
        result, *rest = instr.operands
        for source, origin in zip(rest[::2], rest[1::2], strict=False):
            if not (type(result) is Reg and type(source) is Reg and type(origin) is BlockRef):
                raise self.function.error(instr, "a PHI takes pairs of a register and a block")
            place, sources = self.builder.place(result), self.builder.read(source)
            if self.builder.finish():
                sources = self.builder.place(source).dwords
            if len(sources) != len(place.dwords) or self.builder.place(source).half != place.half:
                raise UnsupportedError(f"the operands of '{instr}' differ in size")
            moves = block.phis.setdefault(self._place_of(origin.number), {})
            moves.update(zip(place.dwords, sources, strict=True))
