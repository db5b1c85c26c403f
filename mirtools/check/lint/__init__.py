"""Find faults in final code, as assembly or as MIR. docs/lint.md lists the rules.

An error is code that computes wrong values on some path. Anything less certain is a warning.
"""

from mirtools.check.lint.findings import Finding
from mirtools.check.lint.linter import lint_code, lint_function

__all__ = ["Finding", "lint_code", "lint_function"]
