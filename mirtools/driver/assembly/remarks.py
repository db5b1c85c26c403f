"""What a compile says of lint's findings, and of functions that it leaves alone."""

from collections.abc import Iterator

from mirtools.check.lint import Finding
from mirtools.mir import MachineFunction
from mirtools.passes import Remark
from mirtools.passes.lower import Lift
from mirtools.passes.lower.obstacles import Obstacle


def lint_remark(finding: Finding, prefix: str = "") -> Remark:
    message = f"{prefix}{finding.message} [{finding.rule}]"
    return Remark("warning", "lint", finding.function, message, finding.position.text.strip())


def mend_remarks(before: list[Finding], after: list[Finding]) -> Iterator[Remark]:
    """One for each rule that the input breaks, and the output does not."""
    left = {finding.rule for finding in after}
    mended = [item for item in before if item.severity == "error" or item.rule not in left]
    for rule in dict.fromkeys(item.rule for item in mended):
        first, *others = (item for item in mended if item.rule == rule)
        more = f", and {len(others)} more" if others else ""
        message = f"mended a fault of the input: {first.message}{more} [{rule}]"
        path, line, _, text = first.position
        yield Remark("applied", "lint", first.function, message, text.strip(), path, line)


def obstacle_remark(function: MachineFunction, outcome: str, obstacle: Obstacle) -> Remark:
    path, line, _, text = function.position(obstacle.instr)
    message = f"{outcome}, because {obstacle.reason}"
    return Remark("missed", Lift.name, function.name, message, text.strip(), path, line)
