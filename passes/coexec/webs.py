"""Find the allocated VGPR values that a block may rename.

llc's allocator reuses a register as soon as it is free, which ties unrelated instructions together
and leaves nothing to schedule. A *web* is a set of values that must move together because operands
name them as one tuple. A web that is born and dies inside the block can live anywhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from mirtools.mir import MachineInstr, Reg, RegFlag
from mirtools.passes.coexec.values import LIVE_IN, BlockValues, Value
from mirtools.target import InstrDesc, Target

VGPRS: Final = 1024  # dwords below this are VGPRs
WIDEST: Final = 32

_PLAIN: Final = frozenset({"VALU", "DS", "VMEM"})
_FIXED: Final = frozenset({"Unknown", "VOPD", "Terminator", "Call", "MIMG", "VIMAGE", "VSAMPLE"})


@dataclass(eq=False)
class Web:
    """Values that keep their distance from `first`, and the operands that name them."""

    values: list[Value]
    first: int
    width: int
    operands: list[tuple[int, int]] = field(default_factory=list)  # instruction, operand
    is_aligned: bool = False  # it holds tuples, which start on even registers
    highest: int = VGPRS  # the last place for `first` that every operand can encode


class _Partition:
    def __init__(self) -> None:
        self._parents: dict[Value, Value] = {}

    def find(self, value: Value) -> Value:
        root = value
        while root in self._parents:
            root = self._parents[root]
        while value is not root:
            self._parents[value], value = root, self._parents[value]
        return root

    def join(self, values: Sequence[Value]) -> None:
        root = self.find(values[0])
        for value in values[1:]:
            if (other := self.find(value)) is not root:
                self._parents[other] = root


def find_webs(
    instrs: Sequence[MachineInstr], traced: BlockValues, target: Target, reserved: set[int]
) -> list[Web]:
    """The webs that may be renamed. Those that touch a `reserved` register may not."""
    partition = _Partition()
    pinned = [
        value
        for value in traced.values
        if value.writer == LIVE_IN or value.is_live_out or value.dword in reserved
    ]
    named: list[tuple[int, int, list[Value]]] = []
    for index, (instr, accessed) in enumerate(zip(instrs, traced.operands, strict=True)):
        desc = target.desc(instr)
        vectors = {at: values for at, values in accessed.items() if _are_vgprs(values)}
        if not _can_rename(instr, desc, list(vectors)):
            pinned += [value for values in vectors.values() for value in values]
        for use, definition in tied_operands(instr, desc):
            if definition in vectors:
                partition.join(vectors[definition][:1] + vectors.get(use, []))
                vectors.setdefault(use, vectors[definition])
        for at, values in vectors.items():
            partition.join(values)
            named.append((index, at, values))
    pinned += _partly_overwritten(traced)
    fixed = {partition.find(value) for value in pinned}
    members: dict[Value, list[Value]] = {}
    for value in traced.values:
        if value.dword < VGPRS and (root := partition.find(value)) not in fixed:
            members.setdefault(root, []).append(value)
    webs = {root: _new_web(values) for root, values in members.items()}
    for index, at, values in named:
        if web := webs.get(partition.find(values[0])):
            web.operands.append((index, at))
            web.is_aligned |= len(values) > 1
            last = _last_start(target, target.desc(instrs[index]), at, len(values))
            web.highest = min(web.highest, last - (values[0].dword - web.first))
    return [web for web in webs.values() if web.width < WIDEST]


def tied_operands(instr: MachineInstr, desc: InstrDesc) -> list[tuple[int, int]]:
    """(use, definition) pairs that have to stay one register; accumulating in place counts."""
    ties = [(at, item.tied_to) for at, item in enumerate(desc.operands) if item.tied_to is not None]
    if desc.is_matrix and not ties:
        result, addend = desc.reg(instr, "vdst"), desc.reg(instr, "src2")
        if result and addend and result.name == addend.name:
            return [(desc.index["src2"], desc.index["vdst"])]
    return ties


def clobbers_sources(instr: MachineInstr, desc: InstrDesc) -> bool:
    """Whether a result could take the registers of a source that dies, but must not."""
    ties = [instr.operands[use] for use, _ in tied_operands(instr, desc)]
    if ties and all(type(tie) is Reg and not tie.is_undef for tie in ties):
        return False
    early = any(operand.flags & RegFlag.EARLY_CLOBBER for operand in instr.defs())
    return early or desc.is_matrix


def _are_vgprs(values: list[Value]) -> bool:
    return bool(values) and values[0].dword < VGPRS


def _can_rename(instr: MachineInstr, desc: InstrDesc, vector_operands: list[int]) -> bool:
    if not desc.flags & _PLAIN or desc.flags & _FIXED or instr.bundled or "MOVREL" in desc.name:
        return False
    for at in vector_operands:
        operand = instr.operands[at]
        assert isinstance(operand, Reg)
        if at >= len(desc.operands) or operand.is_implicit or operand.name.endswith("16_"):
            return False
        if operand.name.endswith(("lo16", "hi16")) or operand.tied_def is not None:
            return False
    return True


def _partly_overwritten(traced: BlockValues) -> list[Value]:
    """Values that an instruction keeps a part of without naming them as a source."""
    return [
        value
        for value in traced.values
        for reader in value.readers
        if value.dword < VGPRS
        and not any(value in values for values in traced.operands[reader].values())
    ]


def _new_web(values: list[Value]) -> Web:
    dwords = [value.dword for value in values]
    return Web(values, min(dwords), max(dwords) - min(dwords) + 1)


def _last_start(target: Target, desc: InstrDesc, at: int, dwords: int) -> int:
    reg_class = target.reg_class(desc.operands[at].reg_class)
    runs = reg_class.runs if reg_class else ()
    fitting = (run.last for run in runs if (run.bank, run.dwords, run.half) == ("vgpr", dwords, ""))
    return max(fitting, default=-1)
