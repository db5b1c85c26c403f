"""One way of compiling an input, taken through to final assembly and judged there."""

import time
from dataclasses import dataclass
from functools import cached_property

from mirtools.check.lint import Finding, lint_code
from mirtools.driver.measure import Figures, measure
from mirtools.driver.runner import PassRunner
from mirtools.llvm.process import CompileError
from mirtools.llvm.resume.run import LlcRun
from mirtools.mir import MirError
from mirtools.passes import Remark
from mirtools.target.assembly import Code, parse_assembly


@dataclass(eq=False)
class Candidate:
    """`build` stands where the user asked to stop, or earlier. `runner` keeps the time."""

    title: str
    build: LlcRun
    assembly: str
    remarks: list[Remark]
    runner: PassRunner

    @cached_property
    def code(self) -> Code:
        started = time.perf_counter()
        try:
            code = parse_assembly(self.assembly, "<final assembly>", self.runner.target.cpu)
        except MirError as error:
            message = f"cannot read the final assembly to check it: {error.message}"
            raise CompileError(message, error.position) from None
        self.runner.charge("reading assembly", started)
        return code

    @cached_property
    def figures(self) -> dict[str, Figures]:
        code, started = self.code, time.perf_counter()
        figures = measure(code)
        self.runner.charge("cycle model", started)
        return figures

    @cached_property
    def findings(self) -> list[Finding]:
        code, started = self.code, time.perf_counter()
        findings = lint_code(code)
        self.runner.charge("lint", started)
        return findings

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]
