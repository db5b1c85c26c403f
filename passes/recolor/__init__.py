"""The pass `amdgpu-vgpr-recolor`."""

from mirtools.passes.recolor.recolor import VgprRecolor

__all__ = ["VgprRecolor"]
