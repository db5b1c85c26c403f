"""Edit the instructions that hardware gets wrong, where no wait or nop would help."""

from mirtools.passes.lower.mends.mending import mend_instructions

__all__ = ["mend_instructions"]
