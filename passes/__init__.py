"""The pass interface. Each built-in pass is a sub-package, imported on demand."""

from mirtools.passes.base import Context, Pass, Remark, option
from mirtools.passes.stage import Stage

__all__ = ["Context", "Pass", "Remark", "Stage", "option"]
