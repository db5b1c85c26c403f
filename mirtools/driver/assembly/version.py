"""A text of assembly, and what the judges say of it. They see only what is printed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from mirtools.check.assembly import FilePair
from mirtools.check.equivalence import Verdict
from mirtools.check.lint import Finding
from mirtools.check.lint.linter import lint_function
from mirtools.driver.measure import Figures, measure
from mirtools.driver.runner import PassRunner
from mirtools.llvm.process import CompileError
from mirtools.mir import MachineFunction, MirError
from mirtools.passes.lower.relative import counted_distances
from mirtools.target.assembly import Code, parse_assembly
from mirtools.target.assembly.printer import format_assembly
from mirtools.target.kernel import HEADER_KEY

T = TypeVar("T")


@dataclass(eq=False)
class Version:
    """`edited` holds the functions that were printed into the text."""

    code: Code
    runner: PassRunner
    edited: dict[str, MachineFunction] = field(default_factory=dict)
    _findings: dict[str, list[Finding]] = field(default_factory=dict)
    _faults: dict[str, str] = field(default_factory=dict)
    _pair: FilePair | None = None

    @property
    def text(self) -> str:
        return "".join(self.code.lines)

    @cached_property
    def functions(self) -> dict[str, MachineFunction]:
        return {function.name: function for function in self.code.module.functions}

    def with_functions(self, functions: Sequence[MachineFunction]) -> "Version":
        """This text with other functions in it, read again. Raises MirError."""
        if not functions:
            return self
        text = self._timed("printing", lambda: format_assembly(self.code, functions))
        path, cpu = "<our assembly>", self.code.target.cpu
        try:
            code = self._timed("reading assembly", lambda: parse_assembly(text, path, cpu))
        except MirError as error:
            message = f"cannot read our own assembly to check it: {error.message}"
            raise CompileError(message, error.position) from None
        version = Version(code, self.runner, {function.name: function for function in functions})
        if version.functions.keys() != self.functions.keys():
            raise CompileError("our own assembly does not hold the functions of the input")
        for name, function in version.functions.items():
            function.header.entries[HEADER_KEY] = self.functions[name].header.entries[HEADER_KEY]
        return version

    @cached_property
    def figures(self) -> dict[str, Figures]:
        return self._timed("cycle model", lambda: measure(self.code))

    def findings(self, name: str) -> list[Finding]:
        if name not in self._findings:
            function, target = self.functions[name], self.code.target
            self._findings[name] = self._timed("lint", lambda: lint_function(function, target))
        return self._findings[name]

    def errors(self, name: str) -> list[Finding]:
        return [finding for finding in self.findings(name) if finding.severity == "error"]

    def fault(self, name: str, source: "Version") -> str:
        """Why a function of this version cannot stand for that of `source`; '' if it can."""
        if name not in self._faults:
            self._faults[name] = self._first_fault(name, source)
        return self._faults[name]

    def _first_fault(self, name: str, source: "Version") -> str:
        if counted_distances(self.functions[name]) != counted_distances(source.functions[name]):
            return "it would change a distance that an address counts on"
        for error in self.errors(name)[:1]:
            return f"it breaks the rule {error.rule}: {error.message}"
        if not self.runner.check:
            return ""
        verdict = self._timed("check", lambda: self._verdict(name, source))
        is_proved = verdict.status == "proved"
        return "" if is_proved else f"its check is {verdict.status}: {verdict.reason}"

    def _verdict(self, name: str, source: "Version") -> Verdict:
        self._pair = self._pair or FilePair(source.code, self.code)
        return self._pair.verdict(name, frozenset(self.runner.assumptions))

    def _timed(self, account: str, work: Callable[[], T]) -> T:
        started = time.perf_counter()
        try:
            return work()
        finally:
            self.runner.charge(account, started)
