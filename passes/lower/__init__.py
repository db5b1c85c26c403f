"""Lift final code for the passes, and lower it again. docs/assembly.md has the rules."""

from mirtools.passes.lower.lifting import Lift, lift
from mirtools.passes.lower.lowering import Lower, lower, mend

__all__ = ["Lift", "Lower", "lift", "lower", "mend"]
