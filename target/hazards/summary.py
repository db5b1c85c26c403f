"""The longest distances that an instruction asks for, by the kind of use, for pricing nops."""

from functools import cache
from typing import NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target.description import Target
from mirtools.target.footprint import VGPRS, register_set
from mirtools.target.hazards.exposure import rules_of
from mirtools.target.hazards.rule import Role, Rule, Slot
from mirtools.target.hazards.traits import Trait


class Spacing(NamedTuple):
    """In the slots of the CPU's rule book. Accumulating onto a result is left out."""

    vector_read: int = 0  # before a vector instruction reads the result
    vector_write: int = 0  # before one overwrites the result
    source_write: int = 0  # before one overwrites a source; of an MFMA, only C
    matrix_read: int = 0
    memory_read: int = 0
    lane_read: int = 0  # before a lane swap or a DPP instruction reads the result
    scalar_read: int = 0  # before a vector instruction reads a result in an SGPR
    trans_read: int = 0  # before a transcendental reads the result
    m0_read: int = 0  # before an access that needs M0 follows a write of it


_RESULT = (Role.RESULTS,)
_SOURCE = (Role.SOURCES, Role.A, Role.B, Role.C, Role.DATA)
_READ = (Role.SOURCES, Role.INPUTS, Role.NAMED, Role.FACTORS, Role.ALL_BUT_C)
_WRITE = (Role.RESULTS, Role.NAMED)


def spacing(target: Target, instr: MachineInstr) -> Spacing:
    return _summarise(rules_of(instr, target), target.hardware.hazards.slot)


@cache
def _summarise(rules: tuple[tuple[Rule, int], ...], slot: Slot) -> Spacing:
    def longest(
        guarded: tuple[Role, ...], second: int, touched: tuple[Role, ...], registers: int = VGPRS
    ) -> int:
        gaps = (
            gap
            for rule, gap in rules
            if rule.slot is slot and rule.guarded in guarded and rule.touched in touched
            if rule.second & second and rule.among & registers
        )
        return max(gaps, default=0)

    return Spacing(
        vector_read=longest(_RESULT, Trait.PLAIN, _READ),
        vector_write=longest(_RESULT, Trait.PLAIN, _WRITE),
        source_write=longest(_SOURCE, Trait.PLAIN, _WRITE),
        matrix_read=longest(_RESULT, Trait.XDL, _READ),
        memory_read=longest(_RESULT, Trait.DS, _READ),
        lane_read=longest(_RESULT, Trait.PLAIN | Trait.DPP | Trait.PERMLANE, _READ),
        scalar_read=longest(_RESULT, Trait.PLAIN, _READ, register_set("$sgpr0")),
        trans_read=longest(_RESULT, Trait.TRANS, _READ),
        m0_read=longest(_RESULT, Trait.NEEDS_M0, (Role.ANY,), register_set("$m0")),
    )
