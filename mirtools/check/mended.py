"""Take out of a comparison the differences that mending an erratum makes.

Hardware does not do what a faulty instruction's author meant, so a mend cannot be equal to it.
Both functions are compared by what was meant, and lint judges whether the second will do that.
"""

import re
from itertools import takewhile

from mirtools.mir import Imm, MachineFunction, MachineInstr, Reg, RegFlag
from mirtools.target import InstrDesc, Target, errata
from mirtools.target.calls import TEMPORARIES
from mirtools.target.entry import find_entry_sequence, sets_replay_mode
from mirtools.target.errata import SELECTS_UPPER, Erratum
from mirtools.target.footprint import register_set
from mirtools.target.issued import IssuedCode
from mirtools.target.kernel import Kernel


def may_be_mended(before: MachineFunction, after: MachineFunction, target: Target) -> bool:
    """A quick test, which saves copying most functions."""
    old, new = (find_entry_sequence(side.walk()) for side in (before, after))
    return bool(new and not old) or any(
        errata.bf16_sources(target.desc(instr)) or errata.sleeps_for_ever(instr)
        for instr in before.walk()
    )


def state_as_meant(
    before: MachineFunction, after: MachineFunction, target: Target, is_called: bool
) -> None:
    """Edit two copies, which are then no longer fit to print."""
    listed, kernel = target.hardware.hazards.errata, Kernel.of(before, target)
    if Erratum.ENTRY_SEQUENCE in listed and kernel.is_entry_point:
        _drop_new_entry_sequence(before, after, target)
    if not (kernel.is_entry_point or is_called):
        _give_up_new_temporaries(before, after)
    for instr in (*before.walk(), *after.walk()):
        desc = target.desc(instr)
        if Erratum.BF16_CONSTANT in listed and errata.bf16_sources(desc):
            _spell_out_constants(instr, desc, kernel.expects_low_bf16)
        elif Erratum.ENDLESS_SLEEP in listed and errata.sleeps_for_ever(instr):
            instr.set_operand(0, Imm(errata.LONGEST_SLEEP))


def _drop_new_entry_sequence(
    before: MachineFunction, after: MachineFunction, target: Target
) -> None:
    """Run once and first, it overwrites only SGPRs that hold nothing yet."""
    old, new = (find_entry_sequence(side.blocks[0]) for side in (before, after))
    if old or not new or IssuedCode(after, target).predecessors[0]:
        return
    entry = after.blocks[0]
    leading = entry.instructions[0]
    entry.instructions = [instr for instr in entry if instr not in new]
    if not entry.instructions and len(after.blocks) > len(before.blocks):
        del after.blocks[0]
    for block in (before.blocks[0], after.blocks[0]):
        settings = list(takewhile(lambda instr: instr.opcode.startswith("S_SETREG_IMM"), block))
        registers = {getattr(instr.operands[1], "value", 0) & 63 for instr in settings}
        if len(registers) == len(settings):  # then their order does not matter
            block.instructions[: len(settings)] = sorted(settings, key=sets_replay_mode)
    if sets_replay_mode(leading):
        # The sequence stood between this write of MODE and any switch.
        entry.insert_after(leading, MachineInstr("S_NOP", [Imm(0)]))


def _give_up_new_temporaries(before: MachineFunction, after: MachineFunction) -> None:
    """A caller from elsewhere expects nothing of the temporaries that a mend has taken."""
    old, new = (
        {result.name for instr in side.walk() for result in instr.defs()}
        for side in (before, after)
    )
    lost = [Reg(name, RegFlag.DEF) for name in sorted(new - old) if _is_temporary(name)]
    for block in (*before.blocks, *after.blocks) if lost else ():
        last = block.instructions[-1:]
        if last and not block.successors and last[0].opcode.startswith("S_SETPC"):
            block.instructions[-1:-1] = [last[0].derive("IMPLICIT_DEF", [each]) for each in lost]


def _is_temporary(name: str) -> bool:
    return register_set(name) & TEMPORARIES == register_set(name) != 0


def _spell_out_constants(instr: MachineInstr, desc: InstrDesc, expects_low: bool) -> None:
    """Put the halves that each constant source is meant to give in one plain number."""
    meant = {each.source: each.meant(expects_low) for each in errata.bf16_constants(instr, desc)}
    is_packed = desc.name.startswith("V_PK_")
    for source in errata.bf16_sources(desc):
        bits = f"{source}_modifiers"
        modifiers, value = desc.imm(instr, bits) or 0, _number(instr, desc, source)
        if value is None or ("_MIX" in desc.name and source not in meant):
            continue
        selectors = SELECTS_UPPER[: 1 + is_packed]
        halves = meant.get(source) or [value >> 16 * bool(modifiers & bit) for bit in selectors]
        number = sum((half & 0xFFFF) << 16 * place for place, half in enumerate(halves))
        modifiers &= ~sum(selectors)
        if "VOP3P" not in desc.flags:  # absolute value, then negation
            number = number & ~(0x4000 * (modifiers & 2)) ^ 0x8000 * (modifiers & 1)
            modifiers &= ~3
        instr.set_operand(desc.index[source], Imm(number))
        if bits in desc.index:
            instr.set_operand(desc.index[bits], Imm(modifiers))


def _number(instr: MachineInstr, desc: InstrDesc, source: str) -> int | None:
    text = str(desc.operand(instr, source))
    is_forced_literal = re.fullmatch(r"lit\(0x[\da-f]+\)", text)
    return int(text[4:-1], 16) if is_forced_literal else desc.imm(instr, source)
