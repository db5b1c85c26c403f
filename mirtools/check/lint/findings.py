"""What a rule reports."""

from typing import Any, Literal, NamedTuple

from mirtools.mir import MachineFunction, MachineInstr, Position
from mirtools.target.assembly import INLINE_ASM

Severity = Literal["error", "warning"]


class Fault(NamedTuple):
    """A rule that `instr` breaks. `cause` is the earlier instruction that has a part in it."""

    severity: Severity
    rule: str
    instr: MachineInstr
    message: str
    cause: MachineInstr | None = None


class Finding(NamedTuple):
    """A fault in the function of this name, with the places of its instructions."""

    severity: Severity
    rule: str
    function: str
    instr: MachineInstr
    message: str
    position: Position
    cause: MachineInstr | None = None

    @classmethod
    def of(cls, fault: Fault, function: MachineFunction) -> "Finding":
        severity, rule, instr, message, cause = fault
        if any(INLINE_ASM in item.flags for item in (instr, cause) if item):
            # Its author may know more than our rules do, and no compiler can mend it.
            severity, message = "warning", message + " (inline assembly)"
        return cls(severity, rule, function.name, instr, message, function.position(instr), cause)

    def __str__(self) -> str:
        lines = [
            f"{self.position}: {self.severity}: @{self.function}: {self.message} [{self.rule}]",
            f"    {_as_written(self.instr)}",
        ]
        if self.cause:
            where = f", line {self.cause.line}" if self.cause.line else ""
            lines.append(f"  after{where}: {_as_written(self.cause)}")
        return "\n".join(_printable(line) for line in lines)

    def to_json(self) -> dict[str, Any]:
        cause = self.cause and {"line": self.cause.line, "instruction": _as_written(self.cause)}
        return {
            "severity": self.severity,
            "rule": self.rule,
            "file": self.position.path,
            "line": self.position.line,
            "function": self.function,
            "instruction": _as_written(self.instr),
            "message": self.message,
            "cause": cause,
        }


def _as_written(instr: MachineInstr) -> str:
    source = instr.source
    return source.code if source and source.code else str(instr)


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)
