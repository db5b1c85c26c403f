"""Lifting final code for the passes, and lowering it again."""
