"""Decide whether two functions compute the same."""

from typing import Literal, NamedTuple

from mirtools.mir import MachineFunction
from mirtools.target import Target


class Verdict(NamedTuple):
    """The outcome for one function. `reason` explains any status but `proved`."""

    function: str
    status: Literal["proved", "refuted", "undecided"]
    reason: str = ""


def check_function(before: MachineFunction, after: MachineFunction, target: Target) -> Verdict:
    if before.fingerprint() == after.fingerprint():
        return Verdict(before.name, "proved")
    return Verdict(before.name, "undecided", "the functions differ")
