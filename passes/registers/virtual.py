"""From allocated code to virtual registers, and back."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from mirtools.mir import MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.passes.registers import operands as o
from mirtools.passes.registers.accesses import FIRST_VIRTUAL, Access, Span
from mirtools.passes.registers.assigner import Assigner
from mirtools.passes.registers.budget import Budget
from mirtools.passes.registers.kernels.packing import NONE
from mirtools.passes.registers.pressure import Pressure
from mirtools.passes.registers.recent import carry_over, webs_of
from mirtools.passes.registers.rewrite import half_of, physical_operand, with_bases, with_names
from mirtools.passes.registers.webs import Webs
from mirtools.target import Target
from mirtools.target.registers import subreg_name

_CLASS_DWORDS = (*range(1, 13), 16, 32)
_CLASSES = {o.VGPR: ("vgpr", "vreg"), o.AGPR: ("agpr", "areg"), o.SGPR: ("sgpr", "sgpr")}
_SELF_MOVES = o.VECTOR_MOVES | {"V_MOV_B64_e32", "S_MOV_B32", "S_MOV_B64"}


class Join(NamedTuple):
    """A web shares the registers of `leader`: its own, moved by `distance`."""

    leader: int
    distance: int


class VirtualCode:
    """`function` is a copy of allocated code in which each value that can move has its own name.

    Edit it freely: move, clone and add instructions and blocks. It is not in SSA form; a name is
    a variable, whose separate lives get separate registers. Values that cannot move keep their
    physical registers. Moves and MFMAs get the opcode that suits the banks that they end up in.
    """

    def __init__(
        self,
        allocated: MachineFunction,
        target: Target,
        blocks: Iterable[int] | None = None,
        joins: Mapping[int, Join] | None = None,
        webs: Webs | None = None,
    ) -> None:
        """With `blocks`, only the values that those name become virtual, which saves time."""
        self.target = target
        self.budget = Budget.of(allocated, target)
        webs = webs or webs_of(allocated, target)
        self._reserved = webs.reserved
        self.names = VirtualNames(webs, webs.named_in(blocks), joins)
        self._count = len(webs.webs)
        self.function = with_names(webs, self.names.name, self.names)
        for instr in self.function.walk():
            forget_kills(instr)

    def fresh(self, like: Reg) -> Reg:
        """The same operand in a new virtual register of the same class."""
        self._count += 1
        return like.renamed(f"%{self._count}")

    def new(self, bank: int, dwords: int = 1) -> Reg:
        """A use of a new virtual register."""
        return self.fresh(Reg("%", reg_class=class_for(bank, dwords)))

    def part(self, register: Reg, dword: int) -> Reg:
        """One dword of a whole virtual register."""
        return register._replace(
            subreg="" if register.reg_class.endswith("_32") else subreg_name(dword)
        )

    def webs(self, function: MachineFunction | None = None) -> Webs:
        """The webs of `function` as it is now, or of an edited clone of it."""
        return Webs(function or self.function, self.target, reserved=self._reserved)

    def allocated(self, edited: MachineFunction | None = None) -> MachineFunction | None:
        """A copy with physical registers, changed as little as may be; None if they do not fit."""
        webs = self.webs(edited)
        vector, scalar = (max(Pressure.of_file(webs, kind).held) for kind in (False, True))
        if vector > self.budget.vgprs + self.budget.agprs or scalar > self.budget.sgprs:
            return None
        starts = {
            origin: self.names.homes.get(name) for name, origin in webs.locator.origins.items()
        }
        homes = []
        for web in webs.webs:
            origin = web.accesses[0][1].origin
            start = starts[origin] if origin >= FIRST_VIRTUAL else origin
            homes.append(NONE if start is None else start + web.first - origin)
        for budget in dict.fromkeys(
            [self.budget.without_agprs(webs.function, self.target), self.budget]
        ):
            assigner = Assigner(webs, budget, homes)
            if bases := assigner.assign() or assigner.assign(assigner.pinned_only):
                function = with_bases(webs, bases)
                if any(map(_moves_to_itself, function.walk())):
                    for block in function.blocks:
                        block.instructions = [i for i in block if not _moves_to_itself(i)]
                else:
                    carry_over(webs, bases, function)
                return function
        return None


class VirtualNames:
    """A virtual register for each of some webs, unless it is pinned or has an odd shape."""

    def __init__(
        self, webs: Webs, numbers: Iterable[int], joins: Mapping[int, Join] | None = None
    ) -> None:
        self._webs = webs
        self._named: dict[int, tuple[str, str, int, int]] = {}  # name, class, origin and dwords
        self.homes: dict[str, int] = {}
        for number in [*numbers, *(join.leader for join in (joins or {}).values())]:
            web = webs.webs[number]
            origin = web.first - web.first % web.stride
            dwords = next((size for size in _CLASS_DWORDS if size >= web.stop - origin), 0)
            if dwords and not web.is_pinned:
                self._named[number] = f"%{number}", class_for(web.bank, dwords), origin, dwords
                if dwords > 1 and not self.can_name(number):
                    del self._named[number]
                else:
                    self.homes[f"%{number}"] = origin
        for number, (leader, distance) in (joins or {}).items():
            if leader in self._named:
                name, reg_class, origin, dwords = self._named[leader]
                self._named[number] = name, reg_class, origin - distance, dwords

    def __contains__(self, number: object) -> bool:
        return number in self._named

    def __len__(self) -> int:
        return len(self._named)

    def name(self, number: int, span: Access | Span) -> Reg | None:
        if number not in self._named:
            return physical_operand(span.first, span.stop - span.first, half_of(span))
        name, reg_class, origin, dwords = self._named[number]
        offset, width = span.first - origin, span.stop - span.first
        part = part_of(self._webs.target, dwords, offset, width, half_of(span))
        return None if part is None else Reg(name, 0, part, reg_class)

    def can_name(self, number: int) -> bool:
        return all(self.name(number, access) for _, access in self._webs.webs[number].accesses)


@cache
def class_for(bank: int, dwords: int) -> str:
    """The smallest class that holds so many registers; '' if there is none."""
    size = next((size for size in _CLASS_DWORDS if size >= dwords), 0)
    return f"{_CLASSES[bank][size > 1]}_{32 * size}" if size else ""


@cache
def part_of(target: Target, dwords: int, offset: int, width: int, half: str) -> str | None:
    """The sub-register index for a part of a register, '' for all of it; None if there is none."""
    index = subreg_name(offset, width) if width < dwords else ""
    if half:
        index = f"{index}_{half}" if offset else half
    return index if not index or target.subreg(index) else None


def forget_kills(instr: MachineInstr) -> None:
    for place, operand in enumerate(instr.operands):
        if type(operand) is Reg and operand.flags & RegFlag.KILL:
            instr.set_operand(place, operand.with_flags(remove=RegFlag.KILL))


def _moves_to_itself(instr: MachineInstr) -> bool:
    if instr.opcode not in _SELF_MOVES or instr.bundled:
        return False
    result, source, *rest = instr.operands
    is_plain = all(getattr(operand, "name", "") == "$exec" for operand in rest)
    return is_plain and type(source) is Reg and source.name == getattr(result, "name", "")
