"""What a compile gives."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mirtools.driver.measure import Figures
from mirtools.mir import MirError
from mirtools.passes import Remark


class FunctionResult(NamedTuple):
    """A function as its compiler wrote it and as we did, and the plan that the guard kept."""

    name: str
    plan: str
    before: Figures
    after: Figures


@dataclass(frozen=True)
class CompileResult:
    """Only the default pipeline fills `functions`. In a batch, a failure is an `error`."""

    path: str
    output: bytes = b""
    remarks: list[Remark] = field(default_factory=list)
    functions: list[FunctionResult] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    error: MirError | None = None
    source: str = "input"  # whose code the figures `before` are of

    def to_json(self) -> dict[str, Any]:
        functions = [
            {"name": name, "plan": plan, "before": before.to_json(), "after": after.to_json()}
            for name, plan, before, after in self.functions
        ]
        return {
            "path": self.path,
            "error": self.error and str(self.error),
            "functions": functions,
            "remarks": [remark.to_json() for remark in self.remarks],
            "seconds": self.seconds,
        }
