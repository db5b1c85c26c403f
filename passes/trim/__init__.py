"""Less work in loops: fewer copies, invariants and spills, within the registers that are free."""

from mirtools.passes.trim.copies import CoalesceCopies
from mirtools.passes.trim.hoist import HoistInvariants
from mirtools.passes.trim.packing import PackF32
from mirtools.passes.trim.spills import PromoteSpills

__all__ = ["CoalesceCopies", "HoistInvariants", "PackF32", "PromoteSpills"]
