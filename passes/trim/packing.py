"""Turn two F32 operations of a loop into one packed instruction, which gives the same bits.

llc packs only what the IR has as vectors, and unpacks what stands behind an MFMA in its own order.
Two operations can be packed whenever each of their operands can be given a pair of registers. The
scheduler then places the packed instruction, and it is split again if it lands in an MFMA's shadow.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from mirtools.mir import Imm, MachineFunction, Operand, Reg, RegFlag
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.registers.accesses import Span, Step
from mirtools.passes.registers.operands import SGPR, VGPR
from mirtools.passes.stage import Stage
from mirtools.passes.trim.edits import Edits
from mirtools.passes.trim.shuffles import find_shuffled, unshuffle
from mirtools.passes.trim.survey import Slot, Survey, has_loop_with
from mirtools.passes.unpack.loops import shared_loops
from mirtools.target import cpus_where
from mirtools.target.constant_bus import INLINE_F32
from mirtools.target.footprint import NUMBERED_REGISTERS, Footprint
from mirtools.target.packed import NEGATES, READS_HIGH, VOP3_NEGATE

T = TypeVar("T")

_PACKED = {
    f"V_{name}_F32_{form}": f"V_PK_{name}_F32"
    for name in ("ADD", "MUL", "FMA")
    for form in ("e32", "e64")
}
_OPCODES = {*_PACKED, *_PACKED.values()}
_FENCES = ("SCHED_", "IGLP", "S_SETPRIO", "INLINEASM")
_REACH = 48  # instructions that the first of a pair may sink


class _Half(NamedTuple):
    """`operands` has the result and then the sources: a slot, or an inline constant."""

    step: Step
    opcode: str
    operands: tuple[Slot | Imm, ...]
    negated: tuple[bool, ...]


class _Node(NamedTuple):
    """A step, with its slots and the units of its special registers."""

    step: Step
    reads: set[Slot | int]
    writes: set[Slot | int]


@dataclass(frozen=True)
class PackF32(Pass):
    """Pack two F32 additions, multiplications or FMAs of a loop into one instruction."""

    name = "amdgpu-pack-f32"
    stage = Stage.POST_RA
    cpus = cpus_where(lambda cpu: cpu.has_mfma)

    by_model: bool = option(True, "unpack instead, in loops where the cycle model finds that free")

    def run(self, function: MachineFunction, context: Context) -> None:
        if not has_loop_with(function, lambda instr: instr.opcode in _OPCODES):
            return
        survey = Survey(function, context.target)
        is_stale = False
        if shuffled := find_shuffled(survey):
            edits = Edits(survey)
            if is_stale := bool((count := unshuffle(shuffled, edits)) and edits.commit(function)):
                context.applied(None, f"{count} packed operations are split, to spare moves")
        unpacked = _unpack_shared_loops(function, context) if self.by_model else set()
        if unpacked.issuperset(block for loop in survey.loops for block in loop.blocks):
            return
        if is_stale or unpacked:
            survey = Survey(function, context.target)
        pairs = _Pairs(survey)
        for stretch in survey.webs.timeline:
            if survey.loops.depth(stretch.block.number) and stretch.block.number not in unpacked:
                pairs.add_block(stretch.steps)
        if not pairs.found:
            return
        edits = Edits(survey)
        pairs.apply(edits)
        if edits.commit(function):
            context.applied(None, f"{len(pairs.found)} pairs of operations in loops are packed")
        else:
            context.missed(None, "the pairs of registers do not fit")


def _unpack_shared_loops(function: MachineFunction, context: Context) -> set[int]:
    """Where the vector ALU has time to spare, halves cost nothing. Returns those blocks."""
    blocks: set[int] = set()
    for choice in list(shared_loops(function, context.target)):
        if choice.has_spare_alu():
            blocks.update(block.number for block in choice.blocks)
            if count := choice.unpack():
                subject = f"the loop at bb.{choice.blocks[0].number}"
                context.applied(
                    None, f"{subject}: {count} are split, to run beside any wave's MFMAs"
                )
    return blocks


class _Pairs:
    """`_places` has the single values that now form pairs: the pair's number and which half."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._places: dict[int, tuple[int, int]] = {}
        self._orders: dict[Step, list[_Node]] = {}  # by the first step of each block
        self._hosts: set[Step] = set()  # the later step of each pair
        self.found: list[tuple[_Half, _Half]] = []

    def add_block(self, steps: list[Step]) -> None:
        halves = {step: half for step in steps if (half := self._half(step))}
        if len(halves) < 2 or any(self._survey.is_bundled(step) for step in steps):
            return
        self._orders[steps[0]] = order = [_node(step, self._survey) for step in steps]
        for place in range(len(order)):
            while (first := halves.pop(order[place].step, None)) and self._sink(
                first, order, place, halves
            ):
                pass

    def _sink(
        self, first: _Half, order: list[_Node], place: int, halves: dict[Step, _Half]
    ) -> bool:
        """Move an operation down to a partner, and the arithmetic that needs it behind both."""
        own = order[place]
        passed: list[_Node] = []
        trailing: list[_Node] = []
        reads, writes = set[Slot | int](), set(own.writes)
        for end, node in enumerate(order[place + 1 : place + _REACH], place + 2):
            depends = bool(writes & node.reads or writes & node.writes or reads & node.writes)
            second = None if depends else halves.get(node.step)
            if second and (self._pair(first, second) or self._pair(second, first)):
                del halves[node.step]
                self._hosts.add(node.step)
                both = _Node(node.step, own.reads | node.reads, own.writes | node.writes)
                order[place:end] = [*passed, _Node(own.step, set(), set()), both, *trailing]
                return True
            if depends or own.reads & node.writes:
                if not self._survey.is_pure(node.step):
                    return False
                trailing.append(node)
                reads, writes = reads | node.reads, writes | node.writes
            elif node.step.desc.name.startswith(_FENCES) or "Call" in node.step.desc.flags:
                return False
            else:
                passed.append(node)
        return False

    def apply(self, edits: Edits) -> None:
        webs = self._survey.webs.webs
        registers = {pair: edits.code.new(webs[pair].bank, 2) for pair, _ in self._places.values()}
        for web, (pair, half) in self._places.items():
            for step, access in self._survey.webs.webs[web].accesses:
                instr = edits.virtual(step)
                flags = getattr(instr.operands[access.place], "flags", 0)
                instr.set_operand(
                    access.place, edits.code.part(registers[pair], half).with_flags(flags)
                )

        def whole(slot: Slot) -> Reg:
            if slot[0] in self._places:
                return registers[self._places[slot[0]][0]]
            name = edits.code.names.name(slot[0], _pair_span(slot))
            assert name
            return name

        for low, high in self.found:
            named: dict[str, Operand] = {}
            for number, (one, other) in enumerate(zip(low.operands, high.operands, strict=True)):
                name = f"src{number - 1}" if number else "vdst"
                bits = NEGATES[0] * low.negated[number] | NEGATES[1] * high.negated[number]
                named[f"{name}_modifiers"] = Imm(bits | READS_HIGH[1] * (one != other))
                named[name] = (
                    one
                    if isinstance(one, Imm)
                    else whole(one).with_flags(RegFlag.DEF * (not number))
                )
            earlier, later = (
                (low.step, high.step) if high.step in self._hosts else (high.step, low.step)
            )
            layout = self._survey.target.opcode(low.opcode).operands
            operands = [named.get(operand.name, Imm(0)) for operand in layout]
            implicit = later.instr.operands[len(later.desc.operands) :]
            packed = later.instr.derive(low.opcode, [*operands, *implicit])
            packed.flags = tuple(flag for flag in packed.flags if flag in earlier.instr.flags)
            edits.instead[earlier], edits.instead[later] = [], [packed]
        for first, order in self._orders.items():
            code = [
                new
                for step, _, _ in order
                for new in edits.instead.get(step, [edits.virtual(step)])
            ]
            edits.instead |= {step: [] for step, _, _ in order} | {first: code}

    def _half(self, step: Step) -> _Half | None:
        instr, desc = step.instr, step.desc
        if instr.opcode not in _PACKED or desc.imm(instr, "clamp") or desc.imm(instr, "omod"):
            return None
        names = [name for name in ("vdst", "src0", "src1", "src2") if name in desc.index]
        modifiers = [desc.imm(instr, f"{name}_modifiers") or 0 for name in names]
        if any(bits & ~VOP3_NEGATE for bits in modifiers) or not self._survey.is_pure(step):
            return None
        operands: list[Slot | Imm] = []
        for name in names:
            access, operand = step.access_at(desc.index[name]), desc.operand(instr, name)
            if access and not access.kept:
                operands.append((access.web, access.first))
            elif type(operand) is Imm and operand.value % (1 << 32) in INLINE_F32 | {0}:
                operands.append(operand)
            else:
                return None
        return _Half(step, _PACKED[instr.opcode], tuple(operands), tuple(map(bool, modifiers)))

    def _pair(self, low: _Half, high: _Half) -> bool:
        """The sources of both halves may come in either order."""
        swapped = high._replace(operands=_commuted(high.operands), negated=_commuted(high.negated))
        for other in (high, swapped) if low.opcode == high.opcode else ():
            places: dict[int, tuple[int, int]] = {}
            if all(
                self._place(*both, places)
                for both in zip(low.operands, other.operands, strict=True)
            ):
                self._places |= places
                self.found.append((low, other))
                return True
        return False

    def _place(self, low: Slot | Imm, high: Slot | Imm, new: dict[int, tuple[int, int]]) -> bool:
        """Whether a pair of registers holds `low`, and `high` after it or in the same register."""
        if isinstance(low, Imm) or isinstance(high, Imm):
            return low == high
        web = self._survey.webs.webs[low[0]]
        if low != high and SGPR in (web.bank, self._survey.webs.webs[high[0]].bank):
            return False  # the constant bus carries one
        placed = [new.get(web) or self._places.get(web) for web, _ in (low, high)]
        if placed[0] or placed[1]:
            return (
                placed[0] is not None
                and placed[0][1] == 0
                and placed[1] == (placed[0][0], int(low != high))
            )
        if self._is_single(low[0]) and self._is_single(high[0]):
            new |= {high[0]: (low[0], 1), low[0]: (low[0], 0)}
            return True
        is_pair = high in (low, (low[0], low[1] + 1)) and low[1] % 2 == 0 and low[1] + 2 <= web.stop
        return (
            is_pair
            and web.stride > 1
            and self._survey.names.name(low[0], _pair_span(low)) is not None
        )

    def _is_single(self, number: int) -> bool:
        web = self._survey.webs.webs[number]
        is_whole = all(access.halves.bit_count() == 2 for _, access in web.accesses)
        return web.width == 1 and is_whole and number in self._survey.names


def _node(step: Step, survey: Survey) -> _Node:
    """A web that keeps its registers counts by their numbers, which others may hold too."""
    sides: list[set[Slot | int]] = []
    for footprint, writes in zip(Footprint.of(step.instr), (False, True), strict=True):
        special = footprint >> NUMBERED_REGISTERS.bit_length()
        accesses = (at for at in step.accesses if at.writes == writes)
        sides.append(
            {
                (at.web if at.web in survey.names else -1, register)
                for at in accesses
                for register in at.used
            }
        )
        sides[-1].update(unit for unit in range(special.bit_length()) if special >> unit & 1)
    return _Node(step, *sides)


def _commuted(parts: tuple[T, ...]) -> tuple[T, ...]:
    return parts[0], parts[2], parts[1], *parts[3:]


def _pair_span(slot: Slot) -> Span:
    return Span(VGPR, slot[1], slot[1], slot[1] + 2, 0b1111)
