"""What an instruction does beyond its registers, and which two such effects keep their order."""

from typing import Final, NamedTuple

from mirtools.mir import Imm, MachineInstr, MemOperand
from mirtools.target import Cpu, InstrDesc
from mirtools.target.counters import is_copy, is_flat
from mirtools.target.unstated import may_store_flag

LOAD: Final = "load"
STORE: Final = "store"
ORDERED: Final = "ordered"  # keeps its order with every other effect
WAIT: Final = "wait"  # ORDERED, and one more does no harm

LDS: Final = 1
GLOBAL: Final = 2
SCRATCH: Final = 4
ANYWHERE: Final = LDS | GLOBAL | SCRATCH
_SPACES = {3: LDS, 5: SCRATCH} | dict.fromkeys((1, 4, 6, 7, 8, 9), GLOBAL)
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
_ONE_COUNTER = 0xFFFF  # hardware may not ignore the bits above the count
# The bits of `cpol` (LLVM's CPol).
_SC0_SC1, _SCOPE, _HINT, _HINT_LAST_USE = 0x11, 0x18, 0x7, 3


class Effect(NamedTuple):
    """It touches the kinds of memory in `spaces`, and writes those in `written`."""

    kind: str
    spaces: int = ANYWHERE
    written: int = ANYWHERE
    described: tuple[MemOperand, ...] = ()
    is_async_copy: bool = False
    passes_copies: bool = False
    may_release: bool = False  # the global accesses before it

    @property
    def family(self) -> "Effect":
        """An effect that conflicts with all that this one does, whatever its address."""
        return Effect(self.kind, self.spaces, self.written, may_release=self.may_release)


def effect_of(instr: MachineInstr, desc: InstrDesc, cpu: Cpu, by_opcode: bool) -> Effect | None:
    """None if the results depend on the operands alone."""
    name, flags = desc.name, desc.flags
    described = () if by_opcode else instr.memory_operands
    is_ordered = not _CONTROL.isdisjoint(flags) or name.startswith(_STAY_IN_PLACE)
    if not (is_ordered or "MayLoad" in flags or "MayStore" in flags):
        return None
    passes = name.startswith(_PASS_COPIES) or ("DS" in flags and not (is_copy(desc) or is_ordered))
    if name.startswith(("S_WAITCNT", "S_WAIT_", "S_SETPRIO")):
        return Effect(WAIT, passes_copies=passes)
    is_volatile = any(operand.is_ordered for operand in described)
    is_async = name.startswith("GLOBAL_LOAD_ASYNC_TO_LDS") and not is_volatile
    # In MIR, an access that does not describe itself may be volatile.
    if is_ordered or is_volatile or not (described or by_opcode):
        return Effect(ORDERED, is_async_copy=is_async, passes_copies=passes)
    if by_opcode or is_copy(desc):
        return access_of(instr, desc, cpu)._replace(is_async_copy=is_async, passes_copies=passes)
    # A load that is marked as the last use lets the cache discard what it has read.
    stores = "MayStore" in flags or any(_LAST_USE in operand.words for operand in described)
    if not stores and all(operand.is_invariant for operand in described):
        return None
    spaces = 0
    for operand in described:
        spaces |= _SPACES.get(operand.address_space, ANYWHERE)
    return Effect(STORE if stores else LOAD, spaces, spaces * stores, described, False, passes)


def access_of(instr: MachineInstr, desc: InstrDesc, cpu: Cpu) -> Effect:
    """What the opcode and cache bits of an access say. Atomic and volatile ones name a scope."""
    flags, policy = desc.flags, desc.imm(instr, "cpol") or 0
    if policy & (_SCOPE if cpu.has_split_counters else _SC0_SC1):
        return Effect(ORDERED)
    spaces = SCRATCH if "FlatScratch" in flags else GLOBAL
    if is_copy(desc):
        return Effect(STORE, LDS | spaces, LDS if "LOAD" in desc.name else LDS | spaces)
    if "MayLoad" in flags and "MayStore" in flags:
        return Effect(ORDERED)
    spaces = LDS if "DS" in flags else ANYWHERE if is_flat(desc) else spaces
    is_last_use = cpu.has_split_counters and policy & _HINT == _HINT_LAST_USE
    if "MayStore" in flags or is_last_use:
        return Effect(STORE, spaces, spaces, may_release=may_store_flag(desc))
    return Effect(LOAD, spaces, 0)


def must_precede(first: Effect, second: Effect, copies_sink: bool) -> bool:
    """Whether `second`, which follows `first`, must go on following it."""
    if copies_sink and first.is_async_copy and second.passes_copies:
        return False
    if first.kind in (ORDERED, WAIT) or second.kind in (ORDERED, WAIT):
        return True
    if second.may_release and first.spaces == GLOBAL:
        return True
    if not (first.written & second.spaces or second.written & first.spaces):
        return False
    if not (first.described and second.described):
        return True
    return not all(_are_apart(a, b) for a in first.described for b in second.described)


def waits_longer(new: MachineInstr, old: MachineInstr, cpu: Cpu) -> bool:
    """Whether one wait lets no more accesses stay unfinished than another does."""
    name = old.opcode.removesuffix("_soft")
    if new.opcode != old.opcode or not name.endswith("CNT"):
        return False
    match new.operands[:1], old.operands[:1]:
        case (Imm(value=now),), (Imm(value=was),):
            fields = list(cpu.counters.waits.get(name, {}).values())
            fields += [_ONE_COUNTER] * (len(fields) < 2)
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
