"""The pass `amdgpu-vgpr-msb-affinity`."""

from mirtools.passes.affinity.affinity import VgprMsbAffinity

__all__ = ["VgprMsbAffinity"]
