"""Run the guarded default pipeline inside Triton's compiles. See docs/triton.md."""

from mirtools.triton.hook import Hook, enable, summary

__all__ = ["Hook", "enable", "summary"]
