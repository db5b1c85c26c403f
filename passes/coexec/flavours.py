"""The kinds of instruction that the top-down strategy tells apart, and what each costs."""

from enum import IntEnum
from typing import NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target import InstrDesc, Target
from mirtools.target.counters import is_copy
from mirtools.target.timing import alu_timing

_FENCES = ("ATOMIC_FENCE", "S_BARRIER_WAIT", "S_BARRIER_SIGNAL_IMM")


class Flavour(IntEnum):
    """Each flavour is one unit. The order breaks ties between units."""

    WMMA = 0
    SINGLE = 1
    TRANS = 2
    MULTI = 3
    VMEM = 4
    SMEM = 5
    DS = 6
    SALU = 7
    DMA = 8
    FENCE = 9
    OTHER = 10


_BY_FLAG = {"SMRD": Flavour.SMEM, "DS": Flavour.DS, "VMEM": Flavour.VMEM, "SALU": Flavour.SALU}


class Profile(NamedTuple):
    """`cost` is the latency of a memory access, and otherwise how long the unit is held."""

    flavour: Flavour
    cost: int
    latency: int | None = None  # where later LLVM differs from the dependence graph's
    window: str = ""


def profile_of(instr: MachineInstr, target: Target) -> Profile:
    """A bundle counts as its first member."""
    if instr.opcode == "BUNDLE" and instr.bundled:
        instr = instr.bundled[0]
    desc = target.desc(instr)
    sched = target.sched(instr)
    flavour = _flavour(desc)
    if sched is None or "Meta" in desc.flags:
        return Profile(Flavour.OTHER if "Meta" in desc.flags else flavour, 0)
    if "MayLoad" in desc.flags or "MayStore" in desc.flags:
        return Profile(flavour, sched.latency)
    held = max(sched.resources.values(), default=0)
    timing = alu_timing(target, instr) if "VALU" in desc.flags else None
    if timing is None:
        return Profile(flavour, held)
    if flavour is Flavour.WMMA:
        # The window of a scaled WMMA admits the next one a cycle early.
        early = desc.name.startswith("V_WMMA_SCALE")
        busy = timing.busy - early if timing.window else held
        return Profile(flavour, busy, timing.latency, timing.window)
    if flavour is Flavour.SINGLE and timing.busy > 1:
        flavour = Flavour.MULTI
    return Profile(flavour, timing.busy, timing.latency)


def _flavour(desc: InstrDesc) -> Flavour:
    is_wait_count = desc.name.startswith("S_WAIT") and "CNT" in desc.name
    if desc.name in _FENCES or is_wait_count:
        return Flavour.FENCE
    if is_copy(desc):
        return Flavour.DMA
    if desc.is_matrix:
        return Flavour.WMMA
    if "VALU" in desc.flags:
        return Flavour.TRANS if "TRANS" in desc.flags else Flavour.SINGLE
    return next((_BY_FLAG[flag] for flag in _BY_FLAG if flag in desc.flags), Flavour.OTHER)
