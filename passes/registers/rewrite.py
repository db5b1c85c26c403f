"""Copy a function with other registers, and bring its bookkeeping up to date."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import cache

from mirtools.analysis.lanes import is_debug
from mirtools.mir import LiveIn, MachineBasicBlock, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.passes.registers import operands as o
from mirtools.passes.registers.accesses import Access, Span, Step, Stretch, physical_span
from mirtools.passes.registers.webs import Webs
from mirtools.target import PhysReg, Target
from mirtools.target.registers import BANK_START

# The operand for a span of a web, but for its flags; None if there is no such register.
Namer = Callable[[int, Access | Span], Reg | None]

_HEADER_FLAGS = RegFlag.DEF | RegFlag.UNDEF
_NO_REGISTER = Reg("$noreg")


def with_bases(webs: Webs, bases: Sequence[int]) -> MachineFunction:
    """A copy of the function in which each web starts at its base."""
    distances = [base - web.first for base, web in zip(bases, webs.webs, strict=True)]

    def name(web: int, span: Access | Span) -> Reg | None:
        return physical_operand(span.first + distances[web], span.stop - span.first, half_of(span))

    function = with_names(webs, name, {web for web, distance in enumerate(distances) if distance})
    for block in function.blocks:
        if block is not function.blocks[0]:
            live = webs.live_in[block.number].items()
            entering = {register + distances[web] for register, web in live}
            block.live_ins = _live_ins(block.live_ins, entering, webs)
        for instr in block:
            if instr.opcode == "BUNDLE":
                _rebuild_header(instr, webs.banks)
            for member in instr.walk() if instr.bundled else (instr,):
                if member.opcode.startswith(("V_MFMA", "V_MOV_B32", "V_ACCVGPR")):
                    _follow_banks(member, webs.target)
    return function


def with_names(webs: Webs, name: Namer, changed: Container[int]) -> MachineFunction:
    """`name` gives the webs that are not `changed` the registers that they have."""
    debug = _Debug(webs, name)
    blocks = [renamed_block(stretch, name, changed, debug.follow) for stretch in webs.timeline]
    return replace(
        webs.function, blocks=blocks, header=webs.function.header.clone(), _registers=None
    )


def renamed_block(
    stretch: Stretch,
    name: Namer,
    changed: Container[int],
    follow: Callable[[MachineInstr, int], None] | None = None,
) -> MachineBasicBlock:
    """`follow` is given each debug instruction, with the time of the instruction before it."""
    block, steps, time = stretch.block.clone(), iter(stretch.steps), stretch.start
    for instr in block.walk():
        if is_debug(instr):
            if follow:
                follow(instr, time)
        elif instr.opcode != "BUNDLE":
            _rename(instr, next(steps), name, changed)
            time += 1
    return block


def half_of(span: Access | Span) -> str:
    if span.halves & span.halves - 1:
        return ""
    return "lo16" if span.halves.bit_length() & 1 else "hi16"


def _rename(instr: MachineInstr, step: Step, name: Namer, changed: Container[int]) -> None:
    operands = list(instr.operands)
    for access in step.accesses:
        if access.web not in changed and not access.unread and (access.reads or access.writes):
            continue
        operand, new = operands[access.place], name(access.web, access)
        assert type(operand) is Reg and new
        flags = operand.flags
        if access.writes:
            flags &= ~RegFlag.UNDEF
        elif access.unread or not (access.reads or access.partner):
            # It may now name another value's register, and must not end its life.
            flags &= ~RegFlag.KILL
        operands[access.place] = Reg(new.name, flags, new.subreg, new.reg_class, *operand[4:])
    instr.operands = tuple(operands)


@cache
def physical_operand(first: int, dwords: int, half: str = "") -> Reg | None:
    bank = [bank for bank in o.BANKS if BANK_START[bank] <= first][-1]
    register = PhysReg(bank, first - BANK_START[bank], dwords, half)
    return None if dwords > 1 and register.first % 2 else Reg(register.name)


def _follow_banks(instr: MachineInstr, target: Target) -> None:
    """Take the form of the opcode that suits the banks of its operands."""
    if instr.opcode in o.VECTOR_MOVES:
        result, source = (getattr(op, "name", "").startswith("$agpr") for op in instr.operands[:2])
        instr.opcode = o.MOVES[o.AGPR if result else o.VGPR, source]
    elif other := o.other_accumulator_form(target.desc(instr), target):
        is_misfit = instr.defs()[0].name.startswith("$agpr") == ("_vgprcd" in instr.opcode)
        instr.opcode = other if is_misfit else instr.opcode


def _live_ins(listed: tuple[LiveIn, ...], entering: set[int], webs: Webs) -> tuple[LiveIn, ...]:
    """Tuples are listed by dword, since their parts may have gone different ways."""
    others = []
    for live_in in listed:
        span = physical_span(live_in.name)
        if span is None or not span.bank & webs.banks:
            others.append(live_in)
        else:
            entering |= webs.reserved.intersection(range(span.first, span.stop))
    registers = filter(None, (physical_operand(register, 1) for register in sorted(entering)))
    return (*others, *(LiveIn(register.name) for register in registers))


def _rebuild_header(header: MachineInstr, banks: int) -> None:
    """A header lists what its members write, then what they read from outside the bundle."""

    def is_renamed(operand: Reg) -> bool:
        span = physical_span(operand.name)
        return span is not None and span.bank & banks != 0

    summary = {
        Reg(operand.name, operand.flags & _HEADER_FLAGS | RegFlag.IMPLICIT): None
        for member in header.bundled
        if not is_debug(member)
        for operand in member.operands
        if type(operand) is Reg and is_renamed(operand) and not operand.flags & RegFlag.INTERNAL
    }
    others = [op for op in header.operands if not (type(op) is Reg and is_renamed(op))]
    operands = [*summary, *others]
    header.operands = tuple(sorted(operands, key=lambda op: not (type(op) is Reg and op.is_def)))


class _Debug:
    """A debug value follows the value that is live in its register, and is dropped if none is."""

    def __init__(self, webs: Webs, name: Namer) -> None:
        self._webs, self._name = webs, name
        self._tenants: dict[int, list[tuple[int, int, int]]] = {}

    def follow(self, instr: MachineInstr, time: int) -> None:
        for place, operand in enumerate(instr.operands):
            span = self._webs.locator.span(operand) if type(operand) is Reg else None
            if span is None or self._webs.reserved.issuperset(range(span.first, span.stop)):
                continue
            assert type(operand) is Reg
            web, *others = {self._tenant(at, time) for at in range(span.first, span.stop)}
            new = None if web is None or others else self._name(web, span)
            instr.set_operand(place, (new or _NO_REGISTER).with_flags(operand.flags))

    def _tenant(self, register: int, time: int) -> int | None:
        if not self._tenants:
            for number, web in enumerate(self._webs.webs):
                for first, stop, start, end in web.pieces:
                    for at in range(first, stop):
                        self._tenants.setdefault(at, []).append((start, end, number))
        tenants = self._tenants.get(register, ())
        return next((web for start, end, web in tenants if start <= time < end), None)
