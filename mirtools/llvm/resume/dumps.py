"""Judge a dump that the user wants resumed: refuse what would crash llc or give wrong code."""

import re
from collections.abc import Iterator

from mirtools.llvm.process import CompileError
from mirtools.llvm.resume.cuts import ALLOCATED, FRAME_LOWERED, Cut, after, before
from mirtools.mir import MachineFunction, Module, Reg
from mirtools.passes import Remark
from mirtools.passes.stage import Stage, possible_stages
from mirtools.target import Target
from mirtools.target.registers import numbered_register

_LOCAL_DEFINITION = re.compile(r"define (?:internal|private) ")
_NOT_COMPUTED = "4294967295"
_KNOWN_CUSTOM = 'custom "GWSResource"'
# Opcodes that a pass of llc removes, and that one adds.
_REMOVED_BY = {
    "PHI$|SI_(?:IF|ELSE|LOOP|END_CF)$": "phi-node-elimination",
    "SI_SPILL_[AV]+[0-9]+_|ADJCALLSTACK": "prologepilog",
    "COPY$": "postrapseudos",
    "ATOMIC_FENCE": "si-memory-legalizer",
    "S_WAIT.*_soft": "si-insert-waitcnts",
    "SI_RETURN$": "si-late-branch-lowering",
}
_ADDED_BY = {
    "V_DUAL_": "gcn-create-vopd",
    "S_CLAUSE": "si-insert-hard-clauses",
    "S_SET_VGPR_MSB": "amdgpu-lower-vgpr-encoding",
    "S_DELAY_ALU": "amdgpu-insert-delay-alu",
}


def check_resumable(module: Module, start: Cut, target: Target) -> None:
    """Raise MirError unless the functions can have been dumped at `start`."""
    for function in module.functions:
        stages, evidence = possible_stages(function, target)
        too_early = max(stages) <= Stage.PRE_RA and start >= ALLOCATED
        too_late = min(stages) >= Stage.PRE_HAZARD and start <= before("si-insert-waitcnts")
        unwaited = stages == [Stage.POST_RA] and start >= after("si-insert-waitcnts")
        ssa_fault = (stages == [Stage.SSA] and start > after("twoaddressinstruction")) or (
            Stage.SSA not in stages and start <= before("livevars")
        )
        if too_early or unwaited or ssa_fault or (too_late and _was_compiled(function)):
            message = f"@{function.name} {evidence}, so it was not dumped {_words(start)}"
            raise function.error(None, message, "start at the pass that llc stopped at")
        has_spills = any(instr.opcode.startswith("SI_SPILL_S") for instr in function.walk())
        if has_spills and after("virtregrewriter,0") <= start < before("greedy,2"):
            message = f"@{function.name} spills SGPRs, so llc crashes resuming {_words(start)}"
            raise function.error(None, message, "cut before greedy,0 or before greedy,2")
        _refuse_unknown_memory(function)
        if start >= FRAME_LOWERED and (register := _unsaved_register(function)):
            raise CompileError(
                f"@{function.name} overwrites {register}, which its callers expect it to save",
                function.position(None),
                "the dump was made with IPRA; make it again with llc -enable-ipra=0",
            )


def misfits(module: Module, start: Cut) -> Iterator[Remark]:
    """Warnings that a function seems to have been dumped elsewhere than at `start`."""
    for function in module.functions:
        if evidence := next(_evidence_against(function, start), ""):
            message = f"{start.start_flag} does not fit this dump, which {evidence}"
            yield Remark("warning", "llc", function.name, message)


def _evidence_against(function: MachineFunction, start: Cut) -> Iterator[str]:
    for opcode in dict.fromkeys(instr.opcode for instr in function.walk()):
        for pattern, name in _REMOVED_BY.items():
            if start >= after(name) and re.match(pattern, opcode):
                yield f"still holds {opcode}: {name} would be skipped"
        for pattern, name in _ADDED_BY.items():
            if start <= before(name) and re.match(pattern, opcode):
                yield f"already holds {opcode}: {name} would run twice"
    call_frame = function.header.mapping("frameInfo").get("maxCallFrameSize")
    if not _was_compiled(function):
        return
    if call_frame not in (None, _NOT_COMPUTED) and start < FRAME_LOWERED:
        yield "already has its stack frame: prologepilog would run twice"
    if call_frame == _NOT_COMPUTED and start >= FRAME_LOWERED:
        yield "has no stack frame yet: prologepilog would be skipped"


def _refuse_unknown_memory(function: MachineFunction) -> None:
    """A release build of llc takes any other name for GWS, whose accesses alias nothing else."""
    for instr in function.walk():
        for access in instr.memory_operands:
            if access.base.startswith("custom ") and access.base != _KNOWN_CUSTOM:
                message = f"llc 22 does not know the pseudo source value {access.base}"
                raise function.error(instr, message, "name an IR value there, or nothing")


def _words(cut: Cut) -> str:
    return cut.spelling.replace("=", " ")


def _was_compiled(function: MachineFunction) -> bool:
    """Whether llc selected this function from IR. One written by hand may start anywhere."""
    accesses = (access for instr in function.walk() for access in instr.memory_operands)
    return any(access.base.startswith("%ir.") for access in accesses)


def may_skip_saves(function: MachineFunction) -> bool:
    """Whether IPRA lets this function use callee-saved registers without saving them."""
    definition = function.ir.definitions.get(function.name, "")
    is_local = _LOCAL_DEFINITION.match(definition) and " amdgpu_kernel " not in definition
    return bool(is_local) and "norecurse" in function.attributes


def _unsaved_register(function: MachineFunction) -> str:
    """A callee-saved register that is written before anything has read it to save it."""
    if not may_skip_saves(function):
        return ""
    read: set[tuple[str, int]] = set()
    for instr in function.walk():
        read.update(_dwords(instr.uses()))
        for bank, number in _dwords(instr.defs()):
            if _is_callee_saved(bank, number) and (bank, number) not in read:
                return f"${bank}{number}"
    return ""


def _dwords(operands: list[Reg]) -> Iterator[tuple[str, int]]:
    for operand in operands:
        if register := numbered_register(operand.name):
            for offset in range(register.dwords):
                yield register.bank, register.first + offset


def _is_callee_saved(bank: str, number: int) -> bool:
    """LLVM 22's default convention: stripes of eight VGPRs from v40, and of SGPRs from s48."""
    if bank == "vgpr":
        return 40 <= number < 256 and number % 16 >= 8
    if bank == "sgpr":
        return 34 <= number < 40 or (number >= 48 and number % 16 < 8) or number >= 96
    return bank == "agpr" and number >= 32
