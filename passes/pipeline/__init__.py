"""Software pipelining: overlap the end of one iteration with the start of the next."""

from mirtools.passes.pipeline.pipeline import PipelineLoops

__all__ = ["PipelineLoops"]
