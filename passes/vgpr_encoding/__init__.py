"""The pass `amdgpu-lower-vgpr-encoding`, and its switch count as a score for other passes."""

from mirtools.passes.vgpr_encoding.demands import count_switches
from mirtools.passes.vgpr_encoding.lowering import LowerVgprEncoding

__all__ = ["LowerVgprEncoding", "count_switches"]
