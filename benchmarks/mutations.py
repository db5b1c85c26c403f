"""Seeded changes to a function: harmless ones that must be proved, and harmful ones."""

import random
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from late_witness import Observed, observe_late
from witness import observe

from mirtools.analysis import Analyses
from mirtools.mir import Imm, LiveIn, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target import Target

_REACH = 40  # how far a register is looked for, or an instruction moved
_PATHS = 4
_ATTEMPTS = 30


def reordered(function: MachineFunction, target: Target, rng: random.Random) -> MachineFunction:
    """A random order that the dependence graph allows."""
    function = function.clone()
    analyses = Analyses.of(function, target)
    for block in function.blocks:
        for region in list(analyses.regions(block)):
            graph = analyses.dependences(region)
            waiting = [len(edges) for edges in graph.predecessors]
            ready, order = [node for node, count in enumerate(waiting) if not count], []
            while ready:
                order.append(ready.pop(rng.randrange(len(ready))))
                for edge in graph.successors[order[-1]]:
                    waiting[edge.after] -= 1
                    if not waiting[edge.after]:
                        ready.append(edge.after)
            analyses.reorder(region, order)
    return function


def renamed(function: MachineFunction, target: Target, rng: random.Random) -> MachineFunction:
    """Virtual registers shuffled, and runs of physical ones that no tuple joins moved about."""
    function = function.clone()
    virtual = list(function.virtual_registers)
    names = dict(zip(virtual, rng.sample(virtual, len(virtual)), strict=True))
    classes = {name: function.reg_class(name) for name in virtual}
    named = {op.name for instr in function.walk() for op in instr.operands if isinstance(op, Reg)}
    named |= {live_in.name for block in function.blocks for live_in in block.live_ins}
    registers = {name: found for name in sorted(named) if (found := target.register(name))}
    inputs = [registers[live_in.name] for live_in in function.blocks[0].live_ins]
    for bank, step in (("vgpr", 2), ("sgpr", 4)):
        own = [register for register in registers.values() if register.bank == bank]
        joined = {r.first + offset for r in own for offset in range(1, r.dwords)}
        fixed = max((r.first + r.dwords for r in inputs if r.bank == bank), default=0)
        limit = 256 if bank == "vgpr" else 96
        cuts = [cut for cut in range(0, limit + 1, step) if cut >= fixed and cut not in joined]
        runs = list(map(range, cuts, cuts[1:]))
        shuffled = [number for run in rng.sample(runs, len(runs)) for number in run]
        moved = {number: place for place, number in enumerate(shuffled, cuts[0])}
        for name, register in registers.items():
            if register.bank == bank and register.first in moved:
                names[name] = register._replace(first=moved[register.first]).name
    for block in function.blocks:
        block.live_ins = tuple(LiveIn(names.get(n, n), lanes) for n, lanes in block.live_ins)
        for instr in block.walk():
            instr.operands = tuple(
                op._replace(name=names.get(op.name, op.name), reg_class=classes.get(op.name, ""))
                if isinstance(op, Reg)
                else op
                for op in instr.operands
            )
    function.header.entries.pop("registers", None)
    return MachineFunction(function.name, function.blocks, function.header, function.ir)


class Site(NamedTuple):
    """The instruction `code[place]`, in a copy of the function that may be edited."""

    code: list[MachineInstr]
    place: int
    function: MachineFunction
    target: Target
    rng: random.Random

    @property
    def instr(self) -> MachineInstr:
        return self.code[self.place]

    def shape(self, operand: Reg) -> object:
        if operand.is_virtual:
            return self.function.reg_class(operand.name), operand.subreg
        register = self.target.register(operand.name)
        return register and (register.bank, register.dwords)

    def explicit_registers(self) -> list[tuple[int, Reg]]:
        operands = enumerate(self.instr.operands)
        return [(at, op) for at, op in operands if isinstance(op, Reg) and not op.is_implicit]

    def modifiers(self) -> list[int]:
        index = self.target.desc(self.instr).index
        return [at for name, at in index.items() if name.endswith("_modifiers")]

    def flip(self, place: int, bits: int) -> None:
        operand = self.instr.operands[place]
        assert isinstance(operand, Imm)
        self.instr.set_operand(place, Imm(operand.value ^ bits))

    def move_across(self, is_obstacle: Callable[[MachineInstr], bool]) -> bool:
        """Move the instruction up or down, just past the nearest obstacle."""
        step = self.rng.choice((-1, 1))
        for there in range(self.place + step, self.place + step * _REACH, step):
            if not 0 <= there < len(self.code) or _is_fixed(self.code[there], self.target):
                break
            if is_obstacle(self.code[there]):
                self.code.insert(there, self.code.pop(self.place))
                return True
        return False


def _is_fixed(instr: MachineInstr, target: Target) -> bool:
    return instr.opcode == "PHI" or "Terminator" in target.desc(instr).flags


def _wrong_register(site: Site) -> bool:
    nearby = site.code[max(0, site.place - _REACH) : site.place + _REACH]
    for at, operand in site.rng.sample(found := site.explicit_registers(), min(1, len(found))):
        others = [
            other
            for instr in nearby
            for other in instr.defs()
            if other.name != operand.name and site.shape(other) == site.shape(operand)
        ]
        if others:
            site.instr.set_operand(at, operand.renamed(site.rng.choice(others).name))
            return True
    return False


def _wrong_immediate(site: Site) -> bool:
    desc = site.target.desc(site.instr)
    names = [n for n in ("offset", "src0", "src1", "src2") if desc.imm(site.instr, n) is not None]
    if names:
        site.flip(desc.index[site.rng.choice(names)], 4)
    return bool(names)


def _lost_negation(site: Site) -> bool:
    if not (places := site.modifiers()) or not re.search("_F32", site.instr.opcode):
        return False
    site.flip(
        site.rng.choice(places), site.rng.choice((1, 2)) if "_PK_" in site.instr.opcode else 1
    )
    return True


def _swapped_halves(site: Site) -> bool:
    if site.instr.opcode.startswith("V_PK_"):
        site.flip(site.rng.choice(site.modifiers()), site.rng.choice((4, 8, 12)))
    elif site.instr.opcode.startswith("V_CVT_PK_"):
        desc = site.target.desc(site.instr)
        first, second = desc.index["src0"], desc.index["src1"]
        operands = site.instr.operands
        site.instr.set_operand(first, operands[second])
        site.instr.set_operand(second, operands[first])
    else:
        return False
    return True


def _dropped_instruction(site: Site) -> bool:
    del site.code[site.place]
    return True


def _clobbered_value(site: Site) -> bool:
    uses = [operand for _, operand in site.explicit_registers() if operand.is_use]
    if not uses or site.instr.opcode == "PHI":
        return False
    victim = site.rng.choice(uses)
    if register := site.target.register(victim.name):
        if register.bank == "special":
            return False
        first = register.first + site.rng.randrange(register.dwords)
        result, is_vector = Reg(register._replace(first=first, dwords=1).name), register.is_vector
    elif reg_class := victim.is_virtual and site.target.reg_class(
        site.function.reg_class(victim.name)
    ):
        part = victim.subreg.split("_")[0] or ("sub0" if reg_class.dwords > 1 else "")
        result, is_vector = Reg(victim.name, subreg=part), not reg_class.is_scalar
    else:
        return False
    operands = [result.with_flags(RegFlag.DEF), Imm(0x1234)]
    mask = [Reg("$exec", RegFlag.IMPLICIT)] if is_vector else []
    clobber = MachineInstr("V_MOV_B32_e32" if is_vector else "S_MOV_B32", operands + mask)
    site.code.insert(site.place, clobber)
    return True


def _across_dependence(site: Site) -> bool:
    def touch(first: Reg, second: Reg) -> bool:
        one, other = site.target.register(first.name), site.target.register(second.name)
        return one.overlaps(other) if one and other else first.name == second.name

    def depends(other: MachineInstr) -> bool:
        pairs = ((site.instr, other), (other, site.instr))
        return any(touch(d, op) for a, b in pairs for d in a.defs() for op in b.defs() + b.uses())

    return not _is_fixed(site.instr, site.target) and site.move_across(depends)


def _across_fence(site: Site) -> bool:
    is_access = any(not operand.is_invariant for operand in site.instr.memory_operands)
    return is_access and site.move_across(lambda other: bool(_FENCE.match(other.opcode)))


def _across_store(site: Site) -> bool:
    """A load and a store of one address space, with nothing to say that they are apart."""

    def may_overlap(other: MachineInstr) -> bool:
        pairs = [(a, b) for a in site.instr.memory_operands for b in other.memory_operands]
        return any(
            a.is_store != b.is_store
            and a.address_space == b.address_space == 3
            and a.base != b.base
            for a, b in pairs
        )

    return site.move_across(may_overlap)


def _across_exec_write(site: Site) -> bool:
    if _is_fixed(site.instr, site.target) or not any(
        op.name == "$exec" for op in site.instr.uses()
    ):
        return False
    return site.move_across(lambda other: any(op.name[:5] == "$exec" for op in other.defs()))


def _is_wait(instr: MachineInstr) -> bool:
    return instr.opcode.startswith("S_WAIT") and "DEPCTR" not in instr.opcode


def _dropped_wait(site: Site) -> bool:
    return _is_wait(site.instr) and _dropped_instruction(site)


def _weaker_wait(site: Site) -> bool:
    if not _is_wait(site.instr):
        return False
    has_two_counts = site.instr.opcode.endswith(("WAITCNT", "CNT_DSCNT"))
    step = site.rng.choice((1, 256)) if has_two_counts else 1
    site.instr.set_operand(0, Imm(site.instr.operands[0].value + step))
    return True


def _across_wait(site: Site) -> bool:
    return not _is_fixed(site.instr, site.target) and site.move_across(_is_wait)


def _swapped_loads(site: Site) -> bool:
    """Both keep their side of every wait, but another is now the younger."""

    def is_load(instr: MachineInstr) -> bool:
        return any(not operand.is_store for operand in instr.memory_operands)

    following = site.code[site.place + 1 : site.place + 2]
    if not (following and is_load(site.instr) and is_load(following[0])):
        return False
    site.code.insert(site.place, site.code.pop(site.place + 1))
    return True


_FENCE = re.compile(r"ATOMIC_FENCE|S_BARRIER")
KINDS: dict[str, Callable[[Site], bool]] = {
    "wrong register": _wrong_register,
    "wrong immediate": _wrong_immediate,
    "lost negation": _lost_negation,
    "swapped halves": _swapped_halves,
    "dropped instruction": _dropped_instruction,
    "clobbered live value": _clobbered_value,
    "move across a dependence": _across_dependence,
    "move across a store": _across_store,
    "move across a fence": _across_fence,
    "move across an EXEC write": _across_exec_write,
}
WAIT_KINDS: dict[str, Callable[[Site], bool]] = {
    "dropped wait": _dropped_wait,
    "weaker wait": _weaker_wait,
    "move across a wait": _across_wait,
    "loads swapped under a wait": _swapped_loads,
}


class Mutator:
    """Makes changes that are harmful: on some path, the witness sees the function misbehave."""

    def __init__(self, function: MachineFunction, target: Target, rng: random.Random) -> None:
        self.function, self.target, self.rng = function, target, rng
        self._expected: dict[int, list[int]] = {}
        self._expected_late: dict[int, Observed] = {}

    def harmful(self, kind: str) -> MachineFunction | None:
        """None if the function offers no place for such a change. Waits must be in place for
        a change of `WAIT_KINDS`.
        """
        judge = self._misbehaves_late if kind in WAIT_KINDS else self._misbehaves
        return next(filter(judge, self._candidates(kind)), None)

    def _candidates(self, kind: str) -> Iterator[MachineFunction]:
        copy = self._flat_copy()
        places = [(b, at) for b, block in enumerate(copy.blocks) for at, _ in enumerate(block)]
        attempts = 0
        for number, place in self.rng.sample(places, len(places)):
            code = copy.blocks[number].instructions
            if (KINDS | WAIT_KINDS)[kind](Site(code, place, copy, self.target, self.rng)):
                yield copy
                copy, attempts = self._flat_copy(), attempts + 1
                if attempts == _ATTEMPTS:
                    return

    def _flat_copy(self) -> MachineFunction:
        copy = self.function.clone()
        for block in copy.blocks:
            block.instructions = [instr for instr in block.walk() if instr.opcode != "BUNDLE"]
        return copy

    def _misbehaves(self, mutant: MachineFunction) -> bool:
        for seed in range(_PATHS):
            if seed not in self._expected:
                self._expected[seed] = observe(self.function, self.target, seed)
            if observe(mutant, self.target, seed) != self._expected[seed]:
                return True
        return False

    def _misbehaves_late(self, mutant: MachineFunction) -> bool:
        for seed in range(_PATHS):
            if seed not in self._expected_late:
                self._expected_late[seed] = observe_late(self.function, self.target, seed)
            if observe_late(mutant, self.target, seed).departs_from(self._expected_late[seed]):
                return True
        return False
