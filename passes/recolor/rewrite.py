"""Rename the operands of a function, and bring its bookkeeping up to date."""

from functools import cache

from mirtools.mir import LiveIn, MachineInstr, Reg, RegFlag
from mirtools.passes.recolor.accesses import Step, Stretch, is_debug, vgpr_span
from mirtools.passes.recolor.webs import Webs
from mirtools.target.registers import numbered_register

_HEADER_FLAGS = RegFlag.DEF | RegFlag.UNDEF


def rename_operands(timeline: list[Stretch], distances: list[int]) -> None:
    """Move the operands of each web by its distance."""
    for stretch in timeline:
        for step in stretch.steps:
            operands = list(step.instr.operands)
            for access in step.accesses:
                operand = operands[access.place]
                assert type(operand) is Reg
                name = _moved(operand.name, distances[access.web])
                operands[access.place] = operand.renamed(name)
            step.instr.operands = tuple(operands)


def update_bookkeeping(
    timeline: list[Stretch], webs: Webs, distances: list[int], reserved: set[int]
) -> None:
    for stretch in timeline:
        block = stretch.block
        entering = {
            register: distances[web] for register, web in webs.live_in[block.number].items()
        }
        entering |= dict.fromkeys(reserved, 0)
        if stretch is not timeline[0]:
            block.live_ins = _live_ins(block.live_ins, entering)
        for step in stretch.steps:
            _spare_bystanders(step)
        for instr in block:
            if instr.opcode == "BUNDLE":
                _rebuild_header(instr)
    _follow_debug_values(timeline, webs, distances, reserved)


@cache
def _moved(name: str, distance: int) -> str:
    register = numbered_register(name)
    assert register is not None
    return register._replace(first=register.first + distance).name


def _spare_bystanders(step: Step) -> None:
    """An `undef` operand may now name another value's register, and must not end its life."""
    for access in step.accesses:
        if not (access.reads or access.writes or access.partner):
            operand = step.instr.operands[access.place]
            assert type(operand) is Reg
            step.instr.set_operand(access.place, operand.with_flags(remove=RegFlag.KILL))


def _live_ins(live_ins: tuple[LiveIn, ...], entering: dict[int, int]) -> tuple[LiveIn, ...]:
    """Tuples are listed by dword, since their parts may have gone different ways."""
    others = []
    registers = set()
    for live_in in live_ins:
        span = vgpr_span(live_in.name)
        if span is None:
            others.append(live_in)
            continue
        for register in range(span.first, span.stop):
            is_listed = live_in.lanes is None or live_in.lanes >> 2 * (register - span.first) & 3
            if is_listed and register in entering:
                registers.add(register + entering[register])
    return (*others, *(LiveIn(f"$vgpr{register}") for register in sorted(registers)))


def _rebuild_header(header: MachineInstr) -> None:
    """A header lists what its members write, then what they read from outside the bundle."""
    summary = {
        Reg(operand.name, operand.flags & _HEADER_FLAGS | RegFlag.IMPLICIT): None
        for member in header.bundled
        if not is_debug(member)
        for operand in member.operands
        if type(operand) is Reg and vgpr_span(operand.name) and not operand.flags & RegFlag.INTERNAL
    }
    others = [op for op in header.operands if not (type(op) is Reg and vgpr_span(op.name))]
    operands = [*summary, *others]
    header.operands = tuple(sorted(operands, key=lambda op: not (type(op) is Reg and op.is_def)))


def _follow_debug_values(
    timeline: list[Stretch], webs: Webs, distances: list[int], reserved: set[int]
) -> None:
    """A debug value follows the value that is live in its register, and is dropped if none is."""
    debug = [found for stretch in timeline for found in _debug_times(stretch)]
    if not debug:
        return
    tenants: dict[int, list[tuple[int, int, int]]] = {}
    for web, distance in zip(webs.webs, distances, strict=True):
        for first, stop, start, end in web.pieces:
            for register in range(first, stop):
                tenants.setdefault(register, []).append((start, end, distance))
    tenants |= {register: [(0, timeline[-1].stop, 0)] for register in reserved}
    for instr, time in debug:
        for place, operand in enumerate(instr.operands):
            if type(operand) is Reg and (span := vgpr_span(operand.name)):
                registers = range(span.first, span.stop)
                moved, *others = {_distance_at(tenants.get(at, []), time) for at in registers}
                if moved is None or others or moved % min(len(registers), 2):
                    instr.set_operand(place, operand.renamed("$noreg"))
                else:
                    instr.set_operand(place, operand.renamed(_moved(operand.name, moved)))


def _debug_times(stretch: Stretch) -> list[tuple[MachineInstr, int]]:
    """Each debug instruction, with the time of the instruction before it."""
    found = []
    time = stretch.start
    for instr in stretch.block.walk():
        if is_debug(instr):
            found.append((instr, time))
        elif instr.opcode != "BUNDLE":
            time += 1
    return found


def _distance_at(tenants: list[tuple[int, int, int]], time: int) -> int | None:
    return next((distance for start, end, distance in tenants if start <= time < end), None)
