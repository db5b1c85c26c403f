"""Less work in loops: fewer copies, spills, invariants and shifts, and packed arithmetic."""

from mirtools.passes.trim.copies import CoalesceCopies
from mirtools.passes.trim.hoist import HoistInvariants
from mirtools.passes.trim.packing import PackF32
from mirtools.passes.trim.shifts import FoldShifts
from mirtools.passes.trim.spills import PromoteSpills

__all__ = ["CoalesceCopies", "FoldShifts", "HoistInvariants", "PackF32", "PromoteSpills"]
