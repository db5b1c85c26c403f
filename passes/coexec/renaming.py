"""Lift a loop's short-lived VGPR values out of their registers, and give them new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mirtools.analysis.cycles.footprints import Numbering
from mirtools.analysis.lanes import LaneSet, is_debug
from mirtools.mir import MachineFunction, Reg
from mirtools.passes.coexec.approach import approach
from mirtools.passes.coexec.assign import Frame, Registers
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.hints import MOVES, is_spill
from mirtools.passes.coexec.problem import Demand, Order
from mirtools.passes.coexec.values import LIVE_IN, Value
from mirtools.passes.coexec.webs import VGPRS, Web, find_webs
from mirtools.target import PhysReg, Target
from mirtools.target.registers import subreg_name

_CLASS_DWORDS = (*range(1, 13), 16, 32)


class Fit(NamedTuple):
    """An order, and the first register of each web."""

    order: Order
    registers: Registers


class Renaming:
    """`lifted` is the body with a virtual register for each web that fits below `budget`."""

    def __init__(self, body: Body, live_out: dict[int, LaneSet], budget: int, top: int) -> None:
        self.body = body
        function, target = body.function, body.target
        reserved = _reserved_registers(function, target)
        is_kernel = function.header.mapping("machineFunctionInfo").get("isEntryFunction") == "true"
        traces = body.trace(Numbering(function, target), live_out)
        self._frames: list[Frame] = []
        self.demands: list[Demand] = []  # the values that compete for the usable registers
        for span, traced in zip(body.spans, traces, strict=True):
            instrs = body.instrs[span.start : span.stop]
            webs = find_webs(instrs, traced, target, reserved) if _is_plain(body, span) else []
            is_cramped = any(map(is_spill, instrs))
            if is_cramped:
                # These copies split a long life between the few places that it could have.
                webs = [web for web in webs if instrs[web.values[0].writer].opcode not in MOVES]
            usable = {value.dword for value in traced.values if value.writer != LIVE_IN}
            if is_kernel:  # a callee has saved only the registers that it already writes
                usable.update(range(budget))
            usable = {register for register in usable - reserved if register < VGPRS}
            is_load = ["MayLoad" in target.desc(instr).flags for instr in instrs]
            clobbers = body.clobbers[span.start : span.stop]
            frame = Frame(traced, webs, usable, top, clobbers, is_load)
            staying = _without_idle_gaps(frame) if is_cramped else frame.fixed
            claims = [value for web in webs for value in _claims(web)]
            self._frames.append(frame)
            self.demands.append(Demand(span.start, staying + claims))
        self.capacity = max(len(frame.usable) for frame in self._frames)
        self.webs = sum(len(frame.webs) for frame in self._frames)
        homes = {web: web.first for frame in self._frames for web in frame.webs}
        self.original = Fit(body.order, homes)
        self.lifted = body.with_operands(self._virtual_operands())

    def openings(self) -> Iterator[tuple[int, int]]:
        """The first write of each web with each of the others, which `demands` expect to follow."""
        for span, frame in zip(self.body.spans, self._frames, strict=True):
            for web in frame.webs:
                opener, *others = dict.fromkeys(value.writer for value in web.values)
                yield from ((span.start + opener, span.start + other) for other in others)

    def fit(self, wanted: Order, start: Fit, predecessors: Sequence[Sequence[int]]) -> Fit:
        """Registers for the wanted order, or for the nearest that can be reached from `start`."""
        order: list[int] = []
        registers: Registers = {}
        for span, frame in zip(self.body.spans, self._frames, strict=True):
            local = [index - span.start for index in wanted[span.start : span.stop]]
            if (assigned := frame.assign(local)) is None:
                local, assigned = approach(
                    frame,
                    local,
                    [index - span.start for index in start.order[span.start : span.stop]],
                    {web: start.registers[web] for web in frame.webs},
                    [[i - span.start for i in predecessors[at] if i in span] for at in span],
                )
            order += (span.start + index for index in local)
            registers |= assigned
        return Fit(tuple(order), registers)

    def realise(self, order: Order, registers: Registers) -> Body:
        """A new body with this order and these registers."""
        edits: dict[int, dict[int, Reg]] = {}
        for web, index, at, operand, register in self._operands():
            moved = register._replace(first=register.first + registers[web] - web.first)
            edits.setdefault(index, {})[at] = operand.renamed(moved.name)
        renamed = self.body.with_operands(edits)
        renamed.apply(order)
        self._forget_variables(renamed)
        return Body(self.body.function, self.body.target, renamed.blocks)

    def _operands(self) -> Iterator[tuple[Web, int, int, Reg, PhysReg]]:
        for span, frame in zip(self.body.spans, self._frames, strict=True):
            for web in frame.webs:
                for index, at in web.operands:
                    operand = self.body.instrs[span.start + index].operands[at]
                    assert isinstance(operand, Reg)
                    register = self.body.target.register(operand.name)
                    assert register
                    yield web, span.start + index, at, operand, register

    def _virtual_operands(self) -> dict[int, dict[int, Reg]]:
        names: dict[Web, str] = {}
        edits: dict[int, dict[int, Reg]] = {}
        for web, index, at, operand, register in self._operands():
            dwords = next(size for size in _CLASS_DWORDS if size >= web.width)
            part = subreg_name(register.first - web.first, register.dwords)
            edits.setdefault(index, {})[at] = Reg(
                names.setdefault(web, f"%web{len(names)}"),
                operand.flags,
                "" if register.dwords == dwords else part,
                f"vreg_{32 * dwords}" if dwords > 1 else "vgpr_32",
            )
        return edits

    def _forget_variables(self, renamed: Body) -> None:
        """A debugger is better told nothing about a variable than sent to the wrong register."""
        target = self.body.target
        for block, frame in zip(renamed.blocks, self._frames, strict=True):
            vacated = {value.dword for web in frame.webs for value in web.values}
            for instr in filter(is_debug, block):
                for at, operand in enumerate(instr.operands):
                    register = target.register(operand.name) if type(operand) is Reg else None
                    if register and any(unit // 2 in vacated for unit in register.units):
                        instr.set_operand(at, Reg("$noreg"))


def _claims(web: Web) -> Iterator[Value]:
    """A tuple takes all its registers with its first write: little else fits in the gaps."""
    opener = web.values[0].writer
    seen = set()
    for value in web.values:
        yield value if value.dword in seen else replace(value, writer=opener)
        seen.add(value.dword)


def _without_idle_gaps(frame: Frame) -> list[Value]:
    """The values that stay, each lasting until the next unless a web lived between them.

    A register that llc left idle although it had to spill is the wrong shape for anything.
    """
    movable = {value for web in frame.webs for value in web.values}
    joined: list[Value] = []
    last = None
    for value in sorted([*frame.fixed, *movable], key=lambda value: (value.dword, value.writer)):
        if value in movable:
            last = None
        elif last and last.dword == value.dword:
            last.readers, last.is_live_out = value.readers or [value.writer], value.is_live_out
        else:
            last = replace(value)
            joined.append(last)
    return joined


def _is_plain(body: Body, span: range) -> bool:
    """Whether liveness tells the whole truth about this block's registers.

    It does not where EXEC changes between two vector instructions, which leaves old values in the
    lanes that a write skips, or where an instruction may reach registers that it does not name.
    """
    exec_mask = body.lanes.of("$exec")
    assert exec_mask
    has_begun = has_ended = False
    for instr in body.instrs[span.start : span.stop]:
        desc = body.target.desc(instr)
        if desc.flags & {"Call", "Unknown"} or desc.name.startswith(("INLINEASM", "S_SET_")):
            return False
        reads, writes, _ = body.lanes.effects(instr)
        if any(lanes.key == "vgpr" for lanes in reads + writes):
            if has_ended:
                return False
            has_begun = True
        if any(lanes.key == exec_mask.key and lanes.mask & exec_mask.mask for lanes in writes):
            # Threads that rejoin at the top of a block follow the control flow that liveness sees.
            has_ended |= has_begun or not desc.name.startswith(("S_OR_B32", "S_OR_B64"))
    return True


def _reserved_registers(function: MachineFunction, target: Target) -> set[int]:
    """VGPRs that hold SGPR spills or whole-wave values, whose inactive lanes are live."""
    info = function.header.mapping("machineFunctionInfo")
    names: Sequence[object] = [
        *info.get("wwmReservedRegs", ()),
        *info.get("spillPhysVGPRs", ()),
        info.get("vgprForAGPRCopy"),
    ]
    registers = filter(None, (target.register(str(name)) for name in names))
    return {unit // 2 for register in registers for unit in register.units if unit // 2 < VGPRS}
