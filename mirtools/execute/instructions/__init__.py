"""What each instruction does. A module for each family turns operands into an action."""

from mirtools.execute.faults import NotModelled
from mirtools.execute.instructions import (
    control,
    conversions,
    copies,
    lanes,
    loads,
    matrix,
    packed,
    scalar,
    vector,
)
from mirtools.execute.operands import Operands
from mirtools.execute.wave import Action

_FAMILIES = (control, scalar, lanes, matrix, packed, conversions, vector, copies, loads)


def decode(operands: Operands) -> Action:
    if not operands.desc.is_unknown and operands.words.keys() <= {"dpp8", "fi"}:
        for family in _FAMILIES:
            action: Action | None = family.decode(operands)
            if action:
                return action
    raise NotModelled
