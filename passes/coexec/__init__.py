"""The co-execution scheduler."""

from mirtools.passes.coexec.scheduler import CoexecScheduler

__all__ = ["CoexecScheduler"]
