"""Apply the mend of each erratum that the CPU has. What cannot be mended stays for lint to report.

Run this before waits and nops are added: a mend may bring new instructions and registers.
"""

from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from mirtools.mir import Imm, MachineBasicBlock, MachineFunction, MachineInstr, Successor
from mirtools.passes.lower.mends.constants import mend_bf16_constants
from mirtools.passes.lower.mends.spares import Spares, convert_elsewhere, jump_through_sgprs
from mirtools.passes.lower.pairs import split_pair
from mirtools.passes.unpack.split import Split, split_packed
from mirtools.target import InstrDesc, Target, errata
from mirtools.target.entry import entry_sequence, find_entry_sequence, sets_replay_mode
from mirtools.target.errata import Erratum
from mirtools.target.issued import IssuedCode
from mirtools.target.kernel import Kernel
from mirtools.target.vopd import wide_pair_fault


class Mended(NamedTuple):
    instr: MachineInstr
    reason: str


def mend_instructions(
    function: MachineFunction, target: Target, is_called: bool = True
) -> list[Mended]:
    """A function that `is_called` from its own file gets no further register."""
    kernel, listed = Kernel.of(function, target), target.hardware.hazards.errata
    spares = Spares(function, target, kernel, is_called)

    def mend(instr: MachineInstr, desc: InstrDesc) -> tuple[list[MachineInstr], str]:
        if desc.vopd_halves and wide_pair_fault(desc, instr.operands):
            return split_pair(instr, target), "split a VOPD whose first half has 64 bits"
        if Erratum.BF16_CONSTANT in listed and errata.bf16_sources(desc):
            mended = mend_bf16_constants(instr, desc, kernel.expects_low_bf16)
            return [mended], "took a BF16 constant from where hardware puts it"
        if Erratum.ADD_PC in listed and desc.name == errata.ADD_PC:
            return jump_through_sgprs(instr, spares), "replaced s_add_pc_i64"
        if Erratum.ENDLESS_SLEEP in listed and errata.sleeps_for_ever(instr):
            return [instr.derive(instr.opcode, [Imm(errata.LONGEST_SLEEP)])], "limited a sleep"
        if Erratum.CONVERT_OVERLAP in listed and errata.converts_onto_source(instr, desc):
            return convert_elsewhere(instr, spares), "moved a conversion's result off its sources"
        if Erratum.PACKED_OP_SEL in listed and errata.has_bad_op_sel(instr, desc):
            return _avoid_op_sel(instr, function, target), "avoided an op_sel that may go wrong"
        return [instr], ""

    mended = [each for block in function.blocks for each in _rewrite(block, target, mend)]
    if Erratum.ENTRY_SEQUENCE in listed and kernel.is_whole_kernel:
        mended += _add_entry_sequence(function, target)
    return mended


def _rewrite(
    block: MachineBasicBlock,
    target: Target,
    mend: Callable[[MachineInstr, InstrDesc], tuple[list[MachineInstr], str]],
) -> list[Mended]:
    mended = []
    instructions = []
    for instr in block:
        new, reason = ([instr], "") if instr.bundled else mend(instr, target.desc(instr))
        instructions += new
        if new != [instr]:
            mended.append(Mended(instr, reason))
    block.instructions = instructions
    return mended


def _avoid_op_sel(
    instr: MachineInstr, function: MachineFunction, target: Target
) -> list[MachineInstr]:
    """Exchange the first two sources, which is free; failing that, compute each half alone."""
    desc = target.desc(instr)
    exchanged = instr.derive(instr.opcode, instr.operands)
    for one, other in (("src0", "src1"), ("src0_modifiers", "src1_modifiers")):
        exchanged.set_operand(desc.index[one], instr.operands[desc.index[other]])
        exchanged.set_operand(desc.index[other], instr.operands[desc.index[one]])
    if not errata.has_bad_op_sel(exchanged, desc):
        return [exchanged]
    halves = split_packed(instr, function, target)
    return [halves.first, halves.second] if isinstance(halves, Split) else [instr]


def _add_entry_sequence(function: MachineFunction, target: Target) -> list[Mended]:
    code = IssuedCode(function, target)
    first = next((item.instr for item in code), None)
    if first is None or find_entry_sequence(item.instr for item in code):
        return []
    if code.predecessors[0]:
        number = max(block.number for block in function.blocks) + 1
        onward = (Successor(function.blocks[0].number),)
        function.blocks.insert(0, MachineBasicBlock(number, successors=onward))
        replay = []
    else:
        settings = takewhile(lambda item: item.desc.name.startswith("S_SETREG_IMM"), code.blocks[0])
        replay = [item.instr for item in settings if sets_replay_mode(item.instr)][:1]
    entry = function.blocks[0]
    others = [instr for instr in entry if instr not in replay]
    entry.instructions = [*replay, *entry_sequence(), *others]
    return [Mended(first, "added the entry sequence")]
