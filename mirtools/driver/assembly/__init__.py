"""Assembly in, better assembly out: read, lift, run passes, lower, print, read again, prove."""

from mirtools.driver.assembly.compile import compile_assembly, default_passes, read_launched
from mirtools.driver.assembly.improve import Improved, improve

__all__ = ["Improved", "compile_assembly", "default_passes", "improve", "read_launched"]
