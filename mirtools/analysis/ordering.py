"""The order that memory accesses, side effects and scheduling barriers must keep.

Each function yields pairs of indices into a region, earlier first. A pair that follows from
others may be left out, which keeps their number linear.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mirtools.analysis.lds_spans import recorded_span
from mirtools.mir import Imm, MachineInstr, MemOperand
from mirtools.target import InstrDesc, Target
from mirtools.target.counters import is_copy, writes_lds
from mirtools.target.sync import SYNC, WRITES, Sync, Traffic, observed_by, traffic_of
from mirtools.target.unstated import may_store_flag

Pair = tuple[int, int]

LDS, GLOBAL, SCRATCH = "lds", "global", "scratch"
_ANYWHERE = (LDS, GLOBAL, SCRATCH)
# LDS again, as copies see it: they store to it and all other accesses load. So addresses can free
# an access from a copy, but not from another access: that may be a flag, and rely on the order.
_COPIED_LDS = "copied lds"
_COPIES = "copies"  # keep their order, so that a count of the youngest keeps its meaning
_SPACES = {1: (GLOBAL,), 3: (LDS,), 4: (GLOBAL,), 5: (SCRATCH,), 6: (GLOBAL,)}
# A buffer's memory operand names the resource, not the address.
_BUFFER_SPACES = (7, 8, 9)
# Two stack objects never overlap. Fixed ones, such as incoming arguments, may.
_STACK = "%stack."
# Such a load lets the cache discard what it has read, so it counts as a store.
_LAST_USE = '"amdgpu-last-use"'
_SCHEDULING_HINTS = ("SCHED_BARRIER", "SCHED_GROUP_BARRIER", "IGLP_OPT")
_PASSED_BY_COPIES = ("S_BARRIER_SIGNAL", "S_BARRIER_WAIT", "WAVE_BARRIER", "ATOMIC_FENCE")

# With more unordered accesses than this before it, a store is ordered with all of them.
_MOST_UNORDERED = 48


class Touch(NamedTuple):
    """A use of one kind of memory. `places` has bases and their bytes, if all are known."""

    space: str
    is_store: bool
    places: tuple[tuple[str, range], ...] = ()

    def is_apart_from(self, other: "Touch") -> bool:
        return bool(self.places and other.places) and all(
            mine.stop <= theirs.start or theirs.stop <= mine.start
            if base == other_base
            else base.startswith(_STACK) and other_base.startswith(_STACK)
            for base, mine in self.places
            for other_base, theirs in other.places
        )


class Reach(NamedTuple):
    """What an instruction, or a bundle, does beyond its registers."""

    is_side_effect: bool = False
    touches: tuple[Touch, ...] = ()
    may_trap: bool = False
    may_release: bool = False  # the global accesses before it


def reach_of(instr: MachineInstr, target: Target) -> Reach:
    if not instr.bundled:
        return _own_reach(instr, target.desc(instr))
    parts = [_own_reach(member, target.desc(member)) for member in instr.walk()]
    stores: dict[str, bool] = {}
    for space, is_store, _ in (touch for part in parts for touch in part.touches):
        stores[space] = is_store or stores.get(space, False)
    return Reach(
        any(part.is_side_effect for part in parts),
        tuple(Touch(*item) for item in stores.items()),
        any(part.may_trap for part in parts),
        any(part.may_release for part in parts),
    )


def _own_reach(instr: MachineInstr, desc: InstrDesc) -> Reach:
    flags, described = desc.flags, instr.memory_operands
    if desc.name in _SCHEDULING_HINTS or desc.name == SYNC:
        return Reach()
    if "SideEffects" in flags or desc.name.startswith("INLINEASM"):
        return Reach(is_side_effect=True)
    is_store = "MayStore" in flags or any(_LAST_USE in operand.words for operand in described)
    if not is_store and "MayLoad" not in flags:
        return Reach(may_trap="MayRaiseFPException" in flags and "nofpexcept" not in instr.flags)
    # An access that does not describe itself may be volatile.
    if not described or any(operand.is_ordered for operand in described):
        return Reach(is_side_effect=True)
    if "IsAtomicRet" in flags or ("IsAtomicNoRet" in flags and "MayLoad" in flags):
        return Reach(is_side_effect=True)
    span = recorded_span(instr)
    in_lds = ((LDS, span),) if span else ()
    if is_copy(desc):
        other = Touch(SCRATCH if "FlatScratch" in flags else GLOBAL, not writes_lds(desc))
        return Reach(touches=(other, Touch(_COPIED_LDS, True, in_lds), Touch(_COPIES, True)))
    if not is_store and all(operand.is_invariant for operand in described):
        return Reach()
    spaces = dict.fromkeys(space for operand in described for space in _spaces_of(operand))
    places = tuple(place for operand in described if (place := _place_of(operand)))
    known = places if len(places) == len(described) else ()
    touches = tuple(Touch(space, is_store, known) for space in spaces)
    touches += (Touch(_COPIED_LDS, False, in_lds),) * (LDS in spaces)
    # An operand that was made up for assembly has no size, and cannot say what is atomic.
    return Reach(touches=touches, may_release=may_store_flag(desc) and not described[0].size)


def _spaces_of(operand: MemOperand) -> tuple[str, ...]:
    space = operand.address_space
    return (GLOBAL,) if space in _BUFFER_SPACES else _SPACES.get(space, _ANYWHERE)


def _place_of(operand: MemOperand) -> tuple[str, range] | None:
    if not operand.size or operand.address_space in _BUFFER_SPACES:
        return None
    if not operand.base.startswith(("%ir.", _STACK, "%fixed-stack.", "@")):
        return None
    base = operand.base
    if base.startswith(_STACK):
        base = _STACK + base.split(".")[1]  # the name after the number is optional
    return base, range(operand.offset, operand.offset + operand.size)


class _Space:
    """The accesses to one kind of memory since the last store that waited for all before it."""

    def __init__(self) -> None:
        self.anchor: list[int] = []
        self.loads: dict[int, Touch] = {}
        self.stores: dict[int, Touch] = {}

    def conflicts(self, index: int, touch: Touch) -> list[int]:
        """Record an access, and return the earlier ones that it must follow."""
        others = self.stores | self.loads if touch.is_store else self.stores
        if touch.is_store and (not touch.places or len(others) > _MOST_UNORDERED):
            earlier = [*self.anchor, *others]
            self.anchor, self.loads, self.stores = [index], {}, {}
            return earlier
        earlier = [other for other, theirs in others.items() if not touch.is_apart_from(theirs)]
        (self.stores if touch.is_store else self.loads)[index] = touch
        return self.anchor + earlier


def memory_order(accesses: Sequence[Reach]) -> Iterator[Pair]:
    """Two accesses, one of them a store, that may overlap and have no side effect between them.

    Also a global access and a later store that may release it.
    """
    spaces: dict[str, _Space] = defaultdict(_Space)
    unreleased: list[int] = []
    for index, access in enumerate(accesses):
        if access.is_side_effect:
            spaces.clear()
        if access.may_release:
            yield from ((earlier, index) for earlier in unreleased)
            unreleased = []
        elif [touch.space for touch in access.touches] == [GLOBAL]:
            unreleased.append(index)
        for touch in access.touches:
            for earlier in spaces[touch.space].conflicts(index, touch):
                yield earlier, index


def side_effect_order(accesses: Sequence[Reach]) -> Iterator[Pair]:
    """A side effect with another one, with an access, or with arithmetic that may trap."""
    last: list[int] = []
    since: list[int] = []
    for index, access in enumerate(accesses):
        if access.is_side_effect:
            yield from ((earlier, index) for earlier in last + since)
            last, since = [index], []
        elif access.touches or access.may_trap:
            yield from ((earlier, index) for earlier in last)
            since.append(index)


def sync_order(
    code: Sequence[MachineInstr], accesses: Sequence[Reach], target: Target
) -> Iterator[Pair]:
    """A `SYNC` with the accesses that it names, and with what could tell that they are late."""
    if not any(member.opcode == SYNC for instr in code for member in instr.walk()):
        return
    naming: dict[Traffic, int] = {}
    counting: dict[Traffic, int] = {}
    since: dict[Traffic, list[int]] = {traffic: [] for traffic in Traffic}
    side_effect: list[int] = []
    for index, (instr, access) in enumerate(zip(code, accesses, strict=True)):
        for member in instr.walk():
            desc = target.desc(member)
            named = Sync.of(member).limits if desc.name == SYNC else {}
            own = traffic_of(desc, target.hardware.counters)
            observed = observed_by(member, desc) | (WRITES if own else frozenset())
            earlier = [naming[traffic] for traffic in (*own, *named) if traffic in naming]
            earlier += [sync for traffic, sync in counting.items() if traffic in observed]
            for traffic in own:
                since[traffic].append(index)
            for traffic, count in named.items():
                earlier += since[traffic] + side_effect
                naming[traffic], since[traffic] = index, []
                if count is not None:
                    counting[traffic] = index
            yield from ((before, index) for before in earlier)
        if access.is_side_effect:
            side_effect = [index]


def is_sinkable_copy(instr: MachineInstr, target: Target) -> bool:
    is_volatile = any(operand.is_ordered for operand in instr.memory_operands)
    return target.desc(instr).name.startswith("GLOBAL_LOAD_ASYNC_TO_LDS") and not is_volatile


def sinking_copy_order(
    code: Sequence[MachineInstr], accesses: Sequence[Reach], target: Target
) -> Iterator[Pair]:
    """An asynchronous copy follows what any store would, but later barriers and DS may pass it."""
    last: list[int] = []
    since: list[int] = []
    for index, (instr, access) in enumerate(zip(code, accesses, strict=True)):
        if is_sinkable_copy(instr, target):
            yield from ((earlier, index) for earlier in last + since)
            last, since = [index], []
        elif access.is_side_effect or access.touches:
            since.append(index)
            if not all(_passes_copies(target.desc(member)) for member in instr.bundled or [instr]):
                yield from ((earlier, index) for earlier in last)


def _passes_copies(desc: InstrDesc) -> bool:
    if "DS" in desc.flags:
        return "ASYNC_CNT" not in desc.flags and "SideEffects" not in desc.flags
    return desc.name.startswith((*_PASSED_BY_COPIES, "S_WAIT_DSCNT"))


def scheduling_barrier_order(
    code: Sequence[MachineInstr], accesses: Sequence[Reach], target: Target
) -> Iterator[Pair]:
    """`SCHED_BARRIER m` with each instruction whose class is not in the mask m."""
    masks = {
        index: mask.value if isinstance(mask := instr.operands[0], Imm) else 0
        for index, instr in enumerate(code)
        if instr.opcode == "SCHED_BARRIER"
    }
    if not masks:
        return
    classes = [
        0 if access.is_side_effect else _barrier_classes(instr, target)
        for instr, access in zip(code, accesses, strict=True)
    ]
    for bits in dict.fromkeys(classes):
        last: list[int] = []
        since: list[int] = []
        for index in range(len(code)):
            if index in masks and not masks[index] & bits:
                yield from ((earlier, index) for earlier in last + since)
                last, since = [index], []
            elif classes[index] == bits and code[index].opcode != SYNC:
                yield from ((earlier, index) for earlier in last)
                since.append(index)


def _barrier_classes(instr: MachineInstr, target: Target) -> int:
    """The bits of a barrier's mask, any of which lets an instruction cross."""
    classes = -1
    for member in instr.bundled if instr.opcode == "BUNDLE" else instr.walk():
        classes &= _own_barrier_classes(target.desc(member))
    return max(classes, 0)


def _own_barrier_classes(desc: InstrDesc) -> int:
    flags = desc.flags
    loads, stores = "MayLoad" in flags, "MayStore" in flags
    if desc.name in _SCHEDULING_HINTS or is_copy(desc):
        return 0
    if "DS" in flags:
        return 128 | (256 if loads and not stores else 0) | (512 if stores and not loads else 0)
    if "VMEM" in flags:
        return 16 | (32 if loads and not stores else 0) | (64 if stores and not loads else 0)
    if loads or stores:
        return 0
    if desc.is_matrix:
        return 1 | 8
    if "TRANS" in flags:
        return 1 | 1024
    return 1 | (2 if "VALU" in flags else 0) | (4 if "SALU" in flags else 0)
