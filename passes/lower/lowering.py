"""Finish allocated code: VOPD pairs, waits, nops, clauses, mode switches and delays."""

from collections.abc import Callable
from dataclasses import dataclass

from mirtools.mir import MachineFunction
from mirtools.passes.base import Context, Pass
from mirtools.passes.delay_alu import InsertDelayAlu
from mirtools.passes.lower.accesses import describe_accesses
from mirtools.passes.lower.clauses import CLAUSE, insert_clauses, note_clauses
from mirtools.passes.lower.mends import mend_instructions
from mirtools.passes.lower.nops import insert_nops
from mirtools.passes.lower.pairs import join_pairs
from mirtools.passes.lower.relative import bundle_relative_runs
from mirtools.passes.lower.waits import drop_replay_waits, insert_waits
from mirtools.passes.stage import LIFTED_KEY, Stage
from mirtools.passes.vgpr_encoding import LowerVgprEncoding
from mirtools.target import Target
from mirtools.target.delay import DELAY
from mirtools.target.msb import SWITCH

# Runs the passes of a stage, and says whether any changed the function.
StageHook = Callable[[Stage], bool]


@dataclass(frozen=True)
class Lower(Pass):
    """Give allocated code its VOPD pairs, waits, nops, clauses, switches and delays."""

    name = "amdgpu-lower"
    stage = Stage.POST_RA

    def run(self, function: MachineFunction, context: Context) -> None:
        lower(function, context.target)


def lower(function: MachineFunction, target: Target, at_stage: StageHook | None = None) -> None:
    """The inverse of `lift`. `at_stage` is called where llc would stand at each later stage."""
    function.header.entries.pop(LIFTED_KEY, None)
    mend_instructions(function, target)
    if target.hardware.has_vopd:
        join_pairs(function, target)
    insert_waits(function, target)
    if at_stage and at_stage(Stage.PRE_HAZARD):
        insert_waits(function, target)
    insert_nops(function, target)
    if at_stage and at_stage(Stage.PRE_EMIT):
        insert_waits(function, target)
        insert_nops(function, target)
    _encode(function, target)


def mend(function: MachineFunction, target: Target, is_called: bool = True) -> None:
    """Add to final code what it lacks, leaving its order, its registers and its waits alone."""
    strip_encoding(function, target)
    mend_instructions(function, target, is_called)
    insert_waits(function, target)
    insert_nops(function, target)
    _encode(function, target)


def strip_encoding(function: MachineFunction, target: Target) -> None:
    """Remove what counts or describes the instructions around it, and describe the accesses."""
    describe_accesses(function, target)
    note_clauses(function, target)
    bundle_relative_runs(function)
    for block in function.blocks:
        block.instructions = [i for i in block if i.opcode not in (CLAUSE, DELAY, SWITCH)]


def _encode(function: MachineFunction, target: Target) -> None:
    hardware = target.hardware
    if hardware.has_hard_clauses:
        insert_clauses(function, target)
    if hardware.has_vgpr_groups:
        _run(LowerVgprEncoding(), function, target)
        drop_replay_waits(function, target)
    if hardware.has_delay_alu:
        _run(InsertDelayAlu(), function, target)
    if any(instr.opcode.startswith("V_PERM_PK16") for instr in function.walk()):
        insert_nops(function, target)  # a switch or a delay may have parted one from its follower


def _run(step: Pass, function: MachineFunction, target: Target) -> None:
    step.run(function, Context(step.name, function, target, Stage.PRE_EMIT))
