"""Lift final code to what llc holds before its last scheduler, so that passes can rewrite it."""

from dataclasses import dataclass

from mirtools.analysis import Analyses
from mirtools.mir import Imm, LiveIn, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.lower.lowering import strip_encoding
from mirtools.passes.lower.marks import PHASE_HINTS
from mirtools.passes.lower.nops import lift_nops
from mirtools.passes.lower.pairs import split_pairs
from mirtools.passes.lower.waits import lift_waits
from mirtools.passes.stage import LIFTED_KEY, Stage
from mirtools.target import Target
from mirtools.target.assembly import INLINE_ASM
from mirtools.target.opaque import opaque_words
from mirtools.target.prepare import mark_early_clobbers
from mirtools.target.unstated import hides_mode

_NO_EXCEPTION = "nofpexcept"
# The hardware registers in which arithmetic records its exceptions.
_EXCEPTION_FLAGS = (3, 17, 18)


@dataclass(frozen=True)
class Lift(Pass):
    """Take waits, nops, clauses, VOPD pairs, switches and delays out of final code."""

    name = "amdgpu-lift"
    stage = Stage.PRE_EMIT

    keep_phases: bool = option(
        True, "obey the sched_barrier, sched_group_barrier and iglp_opt that the author asked for"
    )

    def run(self, function: MachineFunction, context: Context) -> None:
        for block in () if self.keep_phases else function.blocks:
            block.instructions = [instr for instr in block if instr.opcode not in PHASE_HINTS]
        lift(function, context.target)


def lift(function: MachineFunction, target: Target) -> None:
    """Remove all that `lower` can derive again. What our rules do not explain stays in place."""
    lift_nops(function, target)
    strip_encoding(function, target)
    if target.hardware.has_vopd:
        split_pairs(function, target)
    lift_waits(function, target)
    _fence_unread(function, target)
    _state_mode_reads(function, target)
    _free_arithmetic(function, target)
    mark_early_clobbers(function, target)
    _list_live_ins(function, target)
    function.header.set(LIFTED_KEY, True)


def _fence_unread(function: MachineFunction, target: Target) -> None:
    """Nothing passes inline assembly, or an instruction with a word that we cannot read."""
    for block in function.blocks:
        result: list[MachineInstr] = []
        for instr in block:
            flags = target.desc(instr).flags
            is_unread = INLINE_ASM in instr.flags or _has_unknown_word(instr)
            if is_unread and flags.isdisjoint(("Meta", "Terminator")):
                has_fence = bool(result) and result[-1].content == _fence().content
                result += [instr, _fence()] if has_fence else [_fence(), instr, _fence()]
            else:
                result.append(instr)
        block.instructions = result


def _has_unknown_word(instr: MachineInstr) -> bool:
    return any(not word.startswith(("dpp8:", "fi:")) for word in opaque_words(instr))


def _fence() -> MachineInstr:
    return MachineInstr("SCHED_BARRIER", [Imm(0)])


def _state_mode_reads(function: MachineFunction, target: Target) -> None:
    mode = Reg("$mode", RegFlag.IMPLICIT)
    for instr in function.walk():
        if hides_mode(target.desc(instr)) and mode not in instr.operands:
            instr.operands += (mode,)


def _free_arithmetic(function: MachineFunction, target: Target) -> None:
    """Unless the program looks at the exception flags, arithmetic may pass a side effect."""
    for instr in function.walk():
        if instr.opcode.startswith(("S_GETREG", "S_SETREG")):
            selector = target.desc(instr).imm(instr, "simm16")
            if selector is None or selector & 63 in _EXCEPTION_FLAGS:
                return
    for instr in function.walk():
        if "MayRaiseFPException" in target.desc(instr).flags and _NO_EXCEPTION not in instr.flags:
            instr.flags += (_NO_EXCEPTION,)


def _list_live_ins(function: MachineFunction, target: Target) -> None:
    live_in = Analyses.of(function, target).liveness.live_in
    for block in function.blocks:
        block.live_ins = block.live_ins or tuple(
            LiveIn(f"${bank}{number}")
            for bank in ("sgpr", "vgpr", "agpr")
            for halves in [live_in[block.number].get(bank, 0)]
            for number in range((halves.bit_length() + 1) // 2)
            if halves >> 2 * number & 3
        )
