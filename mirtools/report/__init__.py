"""Where a kernel's cycles go: counts, pressure, occupancy and modelled cycles, per loop."""

from mirtools.report.comparison import Comparison, Regression
from mirtools.report.figures import FunctionReport, LoopReport, Report
from mirtools.report.gather import report_file

__all__ = ["Comparison", "FunctionReport", "LoopReport", "Regression", "Report", "report_file"]
