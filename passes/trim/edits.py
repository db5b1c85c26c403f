"""Edits to a surveyed function, made in virtual registers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from mirtools.mir import Imm, MachineFunction, MachineInstr, Operand, Reg, RegFlag
from mirtools.passes.registers import VirtualCode
from mirtools.passes.registers.accesses import Span, Step
from mirtools.passes.registers.operands import SGPR
from mirtools.passes.registers.virtual import Join
from mirtools.passes.trim.survey import Slot, Survey
from mirtools.target import Target


class Edits:
    """`instead[step]` takes the place of a step, and `appended[block]` precedes its branches."""

    def __init__(self, survey: Survey, joins: Mapping[int, Join] | None = None) -> None:
        self.survey = survey
        self.code = VirtualCode(survey.function, survey.target, survey.blocks, joins, survey.webs)
        pairs = zip(survey.function.walk(), self.code.function.walk(), strict=True)
        self._copies = dict(pairs)
        self.instead: dict[Step, list[MachineInstr]] = {}
        self.appended: dict[int, list[MachineInstr]] = {}

    def virtual(self, step: Step) -> MachineInstr:
        return self._copies[step.instr]

    def operand(self, slot: Slot) -> Reg:
        web, register = slot
        bank = self.survey.webs.webs[web].bank
        name = self.code.names.name(web, Span(bank, register, register, register + 1, 3))
        assert name, "every dword has a sub-register index"
        return name

    def edited(self) -> MachineFunction:
        instead = {self.virtual(step): new for step, new in self.instead.items()}
        blocks = []
        for block in self.code.function.blocks:
            code = [new for instr in block for new in instead.get(instr, (instr,))]
            end = len(code)
            while end and "Terminator" in self.survey.target.desc(code[end - 1]).flags:
                end -= 1
            code[end:end] = self.appended.get(block.number, ())
            blocks.append(replace(block, instructions=code))
        return replace(self.code.function, blocks=blocks, _registers=None)

    def commit(self, function: MachineFunction) -> bool:
        """Give `function` the edited code, if there are registers for it."""
        allocated = self.code.allocated(self.edited())
        if allocated:
            function.blocks = allocated.blocks
        return allocated is not None


def build(
    like: MachineInstr, opcode: str, result: Reg, sources: Iterable[Operand], target: Target
) -> MachineInstr:
    """An instruction with no modifier set, at the source line of `like`."""
    desc = target.opcode(opcode)
    named = {
        f"src{place}": plain(source) if type(source) is Reg else source
        for place, source in enumerate(sources)
    }
    operands = [plain(result).with_flags(RegFlag.DEF)]
    implicit = [Reg(name, RegFlag.IMPLICIT | RegFlag.DEF) for name in desc.implicit_defs]
    implicit += [Reg(name, RegFlag.IMPLICIT) for name in desc.implicit_uses]
    explicit = [named.get(operand.name, Imm(0)) for operand in desc.operands[1:]]
    instr = like.derive(opcode, [*operands, *explicit, *implicit])
    instr.flags = ()
    return instr


def move(
    like: MachineInstr, result: Reg, source: Operand, bank: int, target: Target
) -> MachineInstr:
    """The copy of a dword. The assigner chooses the opcode for AGPRs."""
    return build(like, "S_MOV_B32" if bank == SGPR else "V_MOV_B32_e32", result, [source], target)


def plain(register: Reg) -> Reg:
    return register._replace(flags=0, tied_def=None)
