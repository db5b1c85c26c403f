"""Waits, from final code to `SYNC`s and back. docs/waits.md has the rules."""

from mirtools.passes.lower.waits.insertion import AddedWait, insert_waits
from mirtools.passes.lower.waits.lifting import lift_waits
from mirtools.passes.lower.waits.replay import drop_replay_waits

__all__ = ["AddedWait", "drop_replay_waits", "insert_waits", "lift_waits"]
