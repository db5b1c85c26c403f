"""Execute final code on the CPU, as hardware would but hostile about time.

This shares the reader and the tables with the rest of mirtools, and no semantics.
"""

from mirtools.execute.faults import Fault, Inconclusive, KernelFault
from mirtools.execute.outcome import Outcome
from mirtools.execute.search import RunOptions
from mirtools.execute.trial import Trial, find_bank_conflicts, run_codes

__all__ = [
    "Fault",
    "Inconclusive",
    "KernelFault",
    "Outcome",
    "RunOptions",
    "Trial",
    "find_bank_conflicts",
    "run_codes",
]
