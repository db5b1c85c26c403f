"""Put Triton's AMD kernels through our passes, and confirm the result. See docs/triton.md."""

from mirtools.triton.comparison import Comparison, compare
from mirtools.triton.execute import run
from mirtools.triton.hook import Hook, enable, summary

__all__ = ["Comparison", "Hook", "compare", "enable", "run", "summary"]
