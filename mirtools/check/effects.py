"""What an instruction does beyond its registers, and which two such effects keep their order."""

from typing import Final, NamedTuple

from mirtools.mir import Imm, MachineInstr, MemOperand
from mirtools.target import InstrDesc

ASYNC_COPIES_MAY_SINK: Final = "async-copies-may-sink"

LOAD: Final = "load"
STORE: Final = "store"
ORDERED: Final = "ordered"  # keeps its order with every other effect
WAIT: Final = "wait"  # ORDERED, and one more does no harm

_LDS, _GLOBAL, _SCRATCH = 1, 2, 4
_ANYWHERE = _LDS | _GLOBAL | _SCRATCH
_SPACES = {3: _LDS, 5: _SCRATCH} | dict.fromkeys((1, 4, 6, 7, 8, 9), _GLOBAL)
_BUFFERS = (7, 8, 9)  # their memory operands name the resource, not the address
_LAST_USE = '"amdgpu-last-use"'
_CONTROL = frozenset({"SideEffects", "Call", "Return", "Branch", "Terminator", "Trap"})
_STAY_IN_PLACE = ("INLINEASM", "S_GETPC", "LIFETIME_")
_PASS_COPIES = (
    "S_BARRIER_SIGNAL",
    "S_BARRIER_WAIT",
    "WAVE_BARRIER",
    "ATOMIC_FENCE",
    "S_WAIT_DSCNT",
)
_ONE_COUNTER = (0x3F, 0xFFFF)  # whether or not hardware ignores the high bits
# The bits of each counter, in the waits that have several.
_COUNTER_BITS = {
    "S_WAITCNT": (0xC00F, 0x70, 0xF00),
    "S_WAIT_LOADCNT_DSCNT": (0x3F00, 0x3F),
    "S_WAIT_STORECNT_DSCNT": (0x3F00, 0x3F),
}


class Effect(NamedTuple):
    kind: str
    spaces: int = _ANYWHERE
    described: tuple[MemOperand, ...] = ()
    is_async_copy: bool = False
    passes_copies: bool = False

    @property
    def family(self) -> "Effect":
        """An effect that conflicts with all that this one does, whatever its address."""
        return Effect(self.kind, self.spaces)


def effect_of(instr: MachineInstr, desc: InstrDesc) -> Effect | None:
    """None if the results depend on the operands alone."""
    name, flags, described = desc.name, desc.flags, instr.memory_operands
    is_ordered = not _CONTROL.isdisjoint(flags) or name.startswith(_STAY_IN_PLACE)
    if not (is_ordered or "MayLoad" in flags or "MayStore" in flags):
        return None
    is_volatile = any(operand.is_ordered for operand in described)
    is_counted = "ASYNC_CNT" in flags or "TENSOR_CNT" in flags
    passes = name.startswith(_PASS_COPIES) or ("DS" in flags and not (is_counted or is_ordered))
    is_copy = name.startswith("GLOBAL_LOAD_ASYNC_TO_LDS") and not is_volatile
    if name.startswith(("S_WAITCNT", "S_WAIT_", "S_SETPRIO")):
        return Effect(WAIT, passes_copies=passes)
    # An access that does not describe itself may be volatile.
    if is_ordered or is_volatile or not described:
        return Effect(ORDERED, is_async_copy=is_copy, passes_copies=passes)
    if is_counted or ("VALU" in flags and "Spill" not in flags):
        spaces = _ANYWHERE if "FlatScratch" in flags else _LDS | _GLOBAL
        return Effect(STORE, spaces, is_async_copy=is_copy)
    # A load that is marked as the last use lets the cache discard what it has read.
    stores = "MayStore" in flags or any(_LAST_USE in operand.words for operand in described)
    if not stores and all(operand.is_invariant for operand in described):
        return None
    spaces = 0
    for operand in described:
        spaces |= _SPACES.get(operand.address_space, _ANYWHERE)
    return Effect(STORE if stores else LOAD, spaces, described, False, passes)


def must_precede(first: Effect, second: Effect, copies_sink: bool) -> bool:
    """Whether `second`, which follows `first`, must go on following it."""
    if copies_sink and first.is_async_copy and second.passes_copies:
        return False
    if first.kind in (ORDERED, WAIT) or second.kind in (ORDERED, WAIT):
        return True
    if first.kind == second.kind == LOAD or not first.spaces & second.spaces:
        return False
    if not (first.described and second.described):
        return True
    return not all(_are_apart(a, b) for a in first.described for b in second.described)


def waits_longer(new: MachineInstr, old: MachineInstr) -> bool:
    """Whether one wait lets no more accesses stay unfinished than another does."""
    name = old.opcode.removesuffix("_soft")
    if new.opcode != old.opcode or not name.endswith("CNT"):
        return False
    match new.operands[:1], old.operands[:1]:
        case (Imm(value=now),), (Imm(value=was),):
            fields = _COUNTER_BITS.get(name, _ONE_COUNTER)
            return all(now & bits <= was & bits for bits in fields)
    return False


def _are_apart(first: MemOperand, second: MemOperand) -> bool:
    if first.base != second.base:
        slots = [item.base.split(".")[1] for item in (first, second) if item.base[:7] == "%stack."]
        return len(set(slots)) == 2
    is_object = first.base.startswith(("%ir.", "%stack.", "%fixed-stack.", "@"))
    if not (is_object and first.size and second.size) or first.address_space in _BUFFERS:
        return False
    return first.offset + first.size <= second.offset or second.offset + second.size <= first.offset
